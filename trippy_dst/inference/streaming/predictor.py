"""The predictor of the streaming encoder: each turn is encoded once, against the KV cache of earlier turns."""

import weakref
from collections.abc import Iterator, Sequence

import numpy as np

from trippy_dst.core.dialogue import BeliefState
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.schema import Schema
from trippy_dst.inference.outputs import TurnOutput
from trippy_dst.inference.protocols import InferenceBackend, Predictor, check_output_sizes
from trippy_dst.inference.streaming.attention_window import (
    MAX_WINDOW_CHUNKS,
    MAX_WINDOW_TOKENS,
    find_window_start,
    pack_chunks,
)
from trippy_dst.inference.streaming.kv_cache import CacheKey, EncodedWindow, SessionKVCache
from trippy_dst.inference.streaming.kv_quantization import KVQuantizer
from trippy_dst.inference.tokenization import Chunk, TurnTokenizer, UtterancePair

MAX_BATCH_TOKENS = 160
"""The limit of a forward pass over several chunks, since attention is quadratic in its length."""


class StreamingPredictor(Predictor):
    """Runs a streaming network chunk by chunk, with a sliding attention window."""

    supports_calibration = True

    def __init__(
        self,
        backend: InferenceBackend,
        tokenizer: TurnTokenizer,
        receptive_field_windows: int,
        *,
        truncate_system_turns: bool = True,
        base_backend: InferenceBackend | None = None,
    ) -> None:
        """Create a predictor for the network of `backend` and its `tokenizer`.

        Args:
            receptive_field_windows: the number of layers that attend to a whole window, including the decoder.
            truncate_system_turns: encode only the last chunk of a long system turn. A network that was not trained
                on long turns treats a cached chunk as an earlier turn that the user accepted, and fills slots from it.
            base_backend: the backend that `backend` wraps without changing its keys and values. All predictors of one
                base backend share cache entries.
        """
        self._backend, self._tokenizer = backend, tokenizer
        self._receptive_field_windows, self._truncate_system_turns = receptive_field_windows, truncate_system_turns
        self._quantizer = KVQuantizer(backend.empty_kv_cache)
        # Weak references, so that cache entries do not keep an unloaded model in memory.
        self._network_key = weakref.ref(base_backend or backend), weakref.ref(tokenizer), truncate_system_turns
        self._max_key_turns = receptive_field_windows * MAX_WINDOW_CHUNKS
        # The additional turns give the keys of earlier windows, from which a replay can resume.
        self.max_history_turns = self._max_key_turns + MAX_WINDOW_CHUNKS

    def predict_turn(
        self,
        history: list[UtterancePair],
        utterances: UtterancePair,
        memory: InformMemory,
        state: BeliefState,
        kv_cache: SessionKVCache,
    ) -> list[TurnOutput]:
        """Encode `utterances`, after replaying the turns of `history` that `kv_cache` lacks. See `Predictor`."""
        cached_key, window, missing_chunks = self._find_cached_window(history, kv_cache)
        chunks, outputs = self._tokenize_turn(*utterances), []
        first_index = _count_system_only_chunks(chunks)
        if context := [*missing_chunks, *chunks[:first_index]]:
            window = self._encode_context(window, context, chunks[first_index], memory.act_features)
        for chunk in chunks[first_index:]:
            (output,), window = self._run_network(window, [chunk], [memory.act_features])
            outputs.append(output)
        kv_cache.store_window(self._build_cache_key([*history, utterances]), window, cached_key)
        return outputs

    def predict_dialogue(
        self, turns: Sequence[UtterancePair], memories: Sequence[InformMemory]
    ) -> Iterator[list[TurnOutput]]:
        """Return the outputs of `turns`, given their `memories`, with several chunks in each forward pass."""
        turn_chunks = [self._tokenize_turn(*utterances) for utterances in turns]
        outputs = self._run_batches(
            [chunk for chunks in turn_chunks for chunk in chunks],
            [memory.act_features for chunks, memory in zip(turn_chunks, memories, strict=True) for _ in chunks],
        )
        return ([next(outputs) for _ in chunks][_count_system_only_chunks(chunks) :] for chunks in turn_chunks)

    def check_network(self, schema: Schema) -> None:
        """Run an empty turn, and raise InputError unless the output shapes match `schema`."""
        act_features = self.build_inform_memory((), schema).act_features
        (output,), _ = self._run_network((), self._tokenize_turn("", ""), [act_features])
        check_output_sizes({"intents": (len(output.intent_logits), len(schema.intents))})

    def _tokenize_turn(self, system: str, user: str) -> list[Chunk]:
        chunks = self._tokenizer.tokenize_turn(system, user)
        return chunks[_count_system_only_chunks(chunks) :] if self._truncate_system_turns else chunks

    def _run_batches(self, chunks: list[Chunk], act_features: list[np.ndarray]) -> Iterator[TurnOutput]:
        window: EncodedWindow = ()
        start, token_count = 0, 0
        for end, chunk in enumerate(chunks, start=1):
            token_count += len(chunk.input_ids)
            if end == len(chunks) or token_count + len(chunks[end].input_ids) > MAX_BATCH_TOKENS:
                outputs, window = self._run_network(window, chunks[start:end], act_features[start:end])
                yield from outputs
                start, token_count = end, 0

    def _build_cache_key(self, history: list[UtterancePair]) -> CacheKey:
        return CacheKey.from_history(self._network_key, history[-self._max_key_turns :])

    def _find_cached_window(
        self, history: list[UtterancePair], kv_cache: SessionKVCache
    ) -> tuple[CacheKey | None, EncodedWindow, list[Chunk]]:
        """Return the key and window of the longest cached prefix of `history`, and the chunks after that prefix.

        Without such a prefix in the receptive field, return None, an empty window and chunks that cover the field.
        """
        chunks: list[Chunk] = []
        for end in range(len(history), 0, -1):
            key = self._build_cache_key(history[:end])
            if (window := kv_cache.get_window(key)) is not None:
                return key, window, chunks
            chunks[:0] = self._tokenize_turn(*history[end - 1])
            if sum(len(chunk.input_ids) for chunk in chunks) >= self._receptive_field_windows * MAX_WINDOW_TOKENS:
                break
        return None, (), chunks

    def _encode_context(
        self, window: EncodedWindow, chunks: list[Chunk], next_chunk: Chunk, act_features: np.ndarray
    ) -> EncodedWindow:
        """Return the window that `next_chunk` attends to after `window` and `chunks`, whose outputs are not needed.

        Only the chunks in the receptive field of `next_chunk` are encoded. Each gets its own pass, as in a live
        session, since dynamic quantization depends on the whole pass. Keys and values do not depend on `act_features`.
        """
        lengths = [len(chunk.input_ids) for chunk in (*(encoded.chunk for encoded in window), *chunks, next_chunk)]
        starts = [len(lengths) - 1]
        for _ in range(self._receptive_field_windows):
            starts.append(find_window_start(lengths, starts[-1]))
        first_index = len(window)
        if starts[-1] > first_index:
            window = ()
        for index in range(max(starts[-1], first_index), starts[0]):
            chunk = chunks[index - first_index]
            if index < starts[-2]:
                # Only the lowest cached layer of this chunk is read, and its input does not depend on earlier chunks.
                window += self._run_network((), [chunk], [act_features])[1]
            else:
                window = self._run_network(window, [chunk], [act_features])[1]
        return window

    def _run_network(
        self, window: EncodedWindow, chunks: Sequence[Chunk], act_features: Sequence[np.ndarray]
    ) -> tuple[list[TurnOutput], EncodedWindow]:
        """Run one forward pass over `chunks`, each with (slots,) `act_features`. Return outputs and the new window."""
        lengths = [len(encoded.chunk.input_ids) for encoded in window]
        start = find_window_start([*lengths, len(chunks[0].input_ids)], len(lengths))
        window, lengths = window[start:], lengths[start:]
        inputs = {name: array[None] for name, array in pack_chunks(chunks, lengths).items()}
        inputs["marks"] = np.array(act_features)[None]
        inputs |= self._quantizer.dequantize_chunks(window)
        gates, spans, mentions, acts, intents, *present = self._backend.run(inputs)
        token_index = sum(lengths)
        for chunk in chunks:
            window += (self._quantizer.quantize_chunk(chunk, present, token_index),)
            token_index += len(chunk.input_ids)
        window_chunks = tuple(encoded.chunk for encoded in window)
        rows = zip(gates[0], spans[0], mentions[0], acts[0], intents[0], strict=True)
        return [TurnOutput._make((*row, window_chunks)) for row in rows], window


def _count_system_only_chunks(chunks: list[Chunk]) -> int:
    """Return the number of a turn's `chunks` that precede the user's reply. Their outputs are never decoded."""
    return next((index for index, chunk in enumerate(chunks) if chunk.user.token_indices), len(chunks) - 1)
