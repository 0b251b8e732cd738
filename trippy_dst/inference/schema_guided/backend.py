"""A schema-guided graph bound to one schema, so that the streaming predictor can run it.

The graph takes the streaming graph's inputs, the arrays of `build_schema_inputs`, and the encoded descriptions as
`schema0` (hidden states) to `schemaN` (keys and values). It returns the streaming graph's outputs and then the hidden
states of the new tokens. A description is therefore encoded by the same graph, as if it were a first turn.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trippy_dst.core.schema import Schema, Slot
from trippy_dst.inference.protocols import InferenceBackend
from trippy_dst.inference.schema_guided.queries import (
    Description,
    TokenizedDescription,
    build_schema_inputs,
    describe_queries,
    pack_descriptions,
    tokenize_description,
)
from trippy_dst.inference.schema_guided.query_groups import complete_schema, split_schema
from trippy_dst.inference.tokenization import TurnTokenizer

HEAD_OUTPUT_COUNT = 5
POINTER_CACHE_COUNT = 2
"""The cache's last tensors, the token ids and the span keys, which descriptions do not need."""
_MAX_CACHED_DESCRIPTIONS = 256


def build_placeholder_inputs(tokenizer: TurnTokenizer, key_values: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Return the schema inputs of a small schema, with zeros for its encoding, for passes that only encode tokens.

    `key_values` gives the number and the shapes (1, heads, tokens, head_dim) of the attention keys and values.
    """
    schema = complete_schema(Schema((Slot("a-b", values=("c", "d")), Slot("a-e")), intents=("f",)))
    descriptions = [tokenize_description(description, tokenizer) for description in describe_queries(schema)]
    inputs = {name: array[None] for name, array in build_schema_inputs(schema, descriptions).items()}
    token_count, (_, head_count, _, head_dim) = inputs["schema_tokens"].shape[2], key_values[0].shape
    shapes = [(1, 2, token_count, head_count * head_dim), *[(1, head_count, token_count, head_dim)] * len(key_values)]
    return inputs | {f"schema{index}": np.zeros(shape, np.float32) for index, shape in enumerate(shapes)}


class DescriptionEncoder:
    """Encodes descriptions with `backend`, one per pass, so that an encoding does not depend on the other slots."""

    def __init__(self, backend: InferenceBackend, tokenizer: TurnTokenizer) -> None:
        self.backend, self._tokenizer = backend, tokenizer
        key_values = list(backend.empty_kv_cache.values())[:-POINTER_CACHE_COUNT]
        self._placeholder_inputs = build_placeholder_inputs(tokenizer, key_values) | backend.empty_kv_cache
        self._encode = lru_cache(_MAX_CACHED_DESCRIPTIONS)(self._encode_description)

    def encode_schema(self, schema: Schema) -> dict[str, np.ndarray]:
        """Return all of the graph's inputs that depend on `schema`."""
        descriptions, tensors = zip(*map(self._encode, describe_queries(schema)), strict=True)
        inputs = {name: array[None] for name, array in build_schema_inputs(schema, descriptions).items()}
        by_input = enumerate(zip(*tensors, strict=True))
        return inputs | {f"schema{index}": np.concatenate(parts, axis=2) for index, parts in by_input}

    def _encode_description(self, description: Description) -> tuple[TokenizedDescription, list[np.ndarray]]:
        tokenized = tokenize_description(description, self._tokenizer)
        inputs = {name: array[None] for name, array in pack_descriptions([tokenized]).items()}
        inputs["marks"] = np.zeros(
            (1, len(tokenized.chunks), self._placeholder_inputs["class_indices"].shape[1]), np.int64
        )
        *cache, hidden_states = self.backend.run(self._placeholder_inputs | inputs)[HEAD_OUTPUT_COUNT:]
        return tokenized, [hidden_states, *cache[:-POINTER_CACHE_COUNT]]


class _QueryGroup(NamedTuple):
    inputs: dict[str, np.ndarray]
    slot_indices: list[int]
    act_indices: list[int]


class SchemaBackend:
    """An `InferenceBackend` with the inputs and outputs of a streaming graph for `schema`, a completed schema."""

    def __init__(self, encoder: DescriptionEncoder, schema: Schema) -> None:
        self._backend, self.empty_kv_cache = encoder.backend, encoder.backend.empty_kv_cache
        act_indices = {act: index for index, act in enumerate(schema.acts)}
        self._groups = [
            _QueryGroup(
                encoder.encode_schema(group),
                [schema.slot_indices[slot.key] for slot in group.slots],
                [act_indices[act] for act in group.acts],
            )
            for group in split_schema(schema)
        ]
        self._slot_order = np.argsort([index for group in self._groups for index in group.slot_indices])
        self._act_order = np.argsort([index for group in self._groups for index in group.act_indices])

    def run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Run each group of queries on `inputs`, and return the outputs in schema order."""
        outputs = [
            self._backend.run(inputs | group.inputs | {"marks": inputs["marks"][:, :, group.slot_indices]})[:-1]
            for group in self._groups
        ]
        if len(outputs) == 1:
            return outputs[0]
        gates, spans, mentions, acts, *_ = zip(*outputs, strict=True)
        class_count = max(array.shape[-1] for array in gates)
        gates = tuple(np.pad(array, [(0, 0)] * 3 + [(0, class_count - array.shape[-1])]) for array in gates)
        slot_outputs = [np.concatenate(parts, axis=2)[:, :, self._slot_order] for parts in (gates, spans, mentions)]
        return [*slot_outputs, np.concatenate(acts, axis=2)[:, :, self._act_order], *outputs[0][4:]]
