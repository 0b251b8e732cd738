"""The storage format of keys and values: int8, with one scale per token and tensor.

Every pass reads its `pastN` inputs from this format, so its outputs do not depend on whether they were cached.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trippy_dst.inference.tokenization import Chunk

_MAX_LEVEL = np.float32(127)
_MIN_SCALE = np.float32(1e-30)
_CHUNK_OVERHEAD_BYTES, _TOKEN_OVERHEAD_BYTES = 2048, 160
"""Estimates of the Python objects around the arrays: array headers, the cache entry, token ids and offsets."""


@dataclass(frozen=True, eq=False, slots=True)
class EncodedChunk:
    """A chunk with its keys and values. It is immutable and hashed by identity, so attention windows share it."""

    chunk: Chunk
    values: list[np.ndarray]
    """For each group of tensors with equal shapes, (tensors, heads, tokens, head_dim)."""
    scales: list[np.ndarray]
    """For each group, (tensors, 1, tokens)."""

    def estimate_size(self) -> int:
        """Return the memory that this object references, in bytes."""
        chunk = self.chunk
        text_bytes = chunk.system.text.__sizeof__() + chunk.user.text.__sizeof__()
        array_bytes = sum(array.nbytes for array in (*self.values, *self.scales))
        return array_bytes + text_bytes + _CHUNK_OVERHEAD_BYTES + _TOKEN_OVERHEAD_BYTES * len(chunk.input_ids)


class KVQuantizer:
    """Converts between `EncodedChunk` and the cache tensors of a network, whose shapes `empty_kv_cache` gives.

    A tensor with a head_dim of 1, such as token ids, is stored exactly. Tensors with equal shapes are stacked, since
    the time per NumPy call dominates at the size of a chunk.
    """

    def __init__(self, empty_kv_cache: Mapping[str, np.ndarray]) -> None:
        self._empty_kv_cache = dict(empty_kv_cache)
        names_by_shape = defaultdict(list)
        for name, array in empty_kv_cache.items():
            names_by_shape[array.shape].append(name)
        self._groups = list(names_by_shape.values())

    def quantize_chunk(self, chunk: Chunk, present: Sequence[np.ndarray], start: int) -> EncodedChunk:
        """Return `chunk` with its keys and values, which begin at token `start` of the network's `present` outputs."""
        tensors, end = dict(zip(self._empty_kv_cache, present, strict=True)), start + len(chunk.input_ids)
        groups = [
            _quantize_tensors(np.concatenate([tensors[name][:, :, start:end] for name in names]))
            for names in self._groups
        ]
        return EncodedChunk(chunk, [values for values, _ in groups], [scales for _, scales in groups])

    def dequantize_chunks(self, chunks: Sequence[EncodedChunk]) -> dict[str, np.ndarray]:
        """Return the `pastN` inputs for `chunks`, each (1, heads, tokens, head_dim) in float32."""
        if not chunks:
            return self._empty_kv_cache
        past: dict[str, np.ndarray] = {}
        for index, names in enumerate(self._groups):
            values = np.concatenate([chunk.values[index] for chunk in chunks], axis=2).astype(np.float32)
            scales = np.concatenate([chunk.scales[index] for chunk in chunks], axis=2)
            rows = _flatten_tokens(values)
            rows *= scales.repeat(values.shape[3], axis=2)
            past.update(zip(names, values[:, None], strict=True))
        return past


def _quantize_tensors(tensors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and scales of `tensors` (tensors, heads, tokens, head_dim), which is overwritten."""
    tensor_count, _, token_count, head_dim = tensors.shape
    if head_dim == 1:
        return tensors, np.ones((tensor_count, 1, token_count), np.float32)
    scales = np.maximum(np.abs(tensors).max(axis=1, keepdims=True).max(axis=3) / _MAX_LEVEL, _MIN_SCALE)
    rows = _flatten_tokens(tensors)
    rows /= scales.repeat(head_dim, axis=2)
    return np.rint(tensors, out=tensors).astype(np.int8), scales


def _flatten_tokens(tensors: np.ndarray) -> np.ndarray:
    """Return a view (tensors, heads, tokens * head_dim). Broadcasting over a short last axis takes twice as long."""
    return tensors.reshape(*tensors.shape[:2], -1, copy=False)
