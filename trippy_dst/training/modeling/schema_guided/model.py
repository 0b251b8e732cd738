"""The schema-guided method: its network with its examples, loss and export graph."""

import random
from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.schema import Schema
from trippy_dst.inference.network_config import StreamingNetworkConfig
from trippy_dst.inference.schema_guided.backend import HEAD_OUTPUT_COUNT, build_placeholder_inputs
from trippy_dst.inference.schema_guided.query_groups import complete_schema
from trippy_dst.inference.streaming.attention_window import pack_chunks
from trippy_dst.inference.tokenization import TurnTokenizer
from trippy_dst.training.modeling.examples import Example
from trippy_dst.training.modeling.layers import KeyValueCache
from trippy_dst.training.modeling.schema_guided.features import SchemaGuidedExampleBuilder
from trippy_dst.training.modeling.schema_guided.network import EncodedTokens, SchemaGuidedNetwork
from trippy_dst.training.modeling.streaming.loss import compute_streaming_loss
from trippy_dst.training.modeling.streaming.model import StreamingModel
from trippy_dst.training.modeling.torch_backend import TorchBackend
from trippy_dst.training.modeling.trainable_module import ExportGraph, TrainableModule
from trippy_dst.training.recipe import Recipe, StreamingOptions

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_DYNAMIC_AXES = {
    "pieces": {2: "new_tokens"},
    "distance": {1: "chunks", 2: "tokens"},
    "marks": {1: "chunks", 2: "slots"},
    "schema_tokens": {2: "schema_tokens"},
    "query_indices": {1: "queries"},
    "option_queries": {1: "options"},
    "class_indices": {1: "slots", 2: "classes"},
    "intent_indices": {1: "intents"},
    "act_indices": {1: "acts"},
}


class SchemaGuidedModel(TrainableModule[StreamingNetworkConfig]):
    """The schema-guided method. `schema` applies to the dialogues that have no schema of their own."""

    def __init__(
        self, schema: Schema, tokenizer: TurnTokenizer, config: StreamingNetworkConfig, recipe: Recipe
    ) -> None:
        super().__init__(schema, tokenizer, config, recipe)
        self.network = SchemaGuidedNetwork(config.encoder, recipe.dropout)
        self.network.encoder.freeze_layers(recipe.get_options(StreamingOptions).frozen_layers)
        self._value_dropout = recipe.value_dropout

    @staticmethod
    def convert_pretrained(model: PreTrainedModel, recipe: Recipe) -> tuple[StreamingNetworkConfig, dict[str, Tensor]]:
        config, weights = StreamingModel.convert_pretrained(model, recipe)
        token_types = "network.encoder.token_type_embeddings.weight"
        weights[token_types] = weights[token_types][[0, 1, 0, 0]]
        weights["network.mean_embedding"] = weights["network.encoder.word_embeddings.weight"].mean(0)
        # A query starts out distributed like the inputs of the first layer that it passes through.
        last_local_norm = f"network.encoder.layers.{max(config.encoder.num_local_layers - 1, 0)}.output_norm"
        weights |= {f"network.query_norm.{name}": weights[f"{last_local_norm}.{name}"] for name in ("weight", "bias")}
        return config, weights

    def build_examples(self, dialogue: Dialogue, rng: random.Random) -> list[Example]:
        return self.build_shard_examples([dialogue], rng)

    def build_shard_examples(self, dialogues: Iterable[Dialogue], rng: random.Random) -> list[Example]:
        examples: list[Example] = []
        for own_schema, group in groupby(dialogues, lambda dialogue: dialogue.schema):
            schema = complete_schema(own_schema or self.schema)
            builder = SchemaGuidedExampleBuilder(schema, self.tokenizer, self._value_dropout, own_schema is not None)
            examples += builder.build_examples(group, rng)
        return examples

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        schema_cache = KeyValueCache()
        descriptions = self.network.encode(batch["schema_pieces"], batch["schema_distance"], schema_cache)
        logits, _ = self.network(batch, descriptions, schema_cache.present, KeyValueCache())
        return compute_streaming_loss(
            logits._replace(gates=logits.gates[..., : batch["gate_targets"].shape[-1]]), batch
        )

    def build_export_graph(self) -> ExportGraph:
        config, chunks = self.network.encoder.config, self.tokenizer.tokenize_turn("how can i help", "a turn") * 2
        head_shape = (1, config.num_attention_heads, 0, config.hidden_size // config.num_attention_heads)
        key_values = [np.zeros(head_shape)] * (2 * (config.num_hidden_layers - config.num_local_layers))
        inputs = {name: array[None] for name, array in pack_chunks(chunks).items()}
        inputs |= build_placeholder_inputs(self.tokenizer, key_values)
        inputs["marks"] = np.zeros((1, len(chunks), inputs["class_indices"].shape[1]), np.int64)
        # The first pass produces the KV cache of the sample inputs.
        outputs = TorchBackend(ExportGraph(_SchemaGuidedGraph(self.network, inputs), inputs, {})).run(inputs)
        inputs |= {f"past{index}": array for index, array in enumerate(outputs[HEAD_OUTPUT_COUNT:-1])}
        inputs["distance"] = pack_chunks(chunks, [len(chunk.input_ids) for chunk in chunks])["distance"][None]
        dynamic_axes = {
            name: _DYNAMIC_AXES.get(name) or {2: "cached_tokens" if name.startswith("past") else "schema_tokens"}
            for name in inputs
        }
        return ExportGraph(_SchemaGuidedGraph(self.network, inputs), inputs, dynamic_axes)


class _SchemaGuidedGraph(nn.Module):
    """Takes the tensors of `input_names` in order; `inference.schema_guided.backend` describes inputs and outputs."""

    def __init__(self, network: SchemaGuidedNetwork, input_names: Iterable[str]) -> None:
        super().__init__()
        self.network, self._input_names = network, list(input_names)
        self.eval()

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self._input_names, tensors, strict=True))
        hidden_states, *schema_cache = (inputs[name] for name in inputs if name.removeprefix("schema").isdecimal())
        cache = KeyValueCache(tuple(inputs[name] for name in inputs if name.startswith("past")))
        logits, tokens = self.network(inputs, EncodedTokens(*hidden_states.unbind(1)), schema_cache, cache)
        gates, spans, mentions, acts, intents = logits
        heads = gates.softmax(-1), spans, mentions.sigmoid(), acts.sigmoid(), intents
        return *heads, *cache.present, torch.stack(tokens, dim=1)
