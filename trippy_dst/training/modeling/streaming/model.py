"""The default method: the streaming network with its examples, loss and export graph."""

import random
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor, nn

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.errors import InputError
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.schema import Schema
from trippy_dst.inference.network_config import StreamingNetworkConfig
from trippy_dst.inference.streaming.attention_window import pack_chunks
from trippy_dst.inference.tokenization import TurnTokenizer
from trippy_dst.training.modeling.examples import Example
from trippy_dst.training.modeling.hf_loading import convert_encoder
from trippy_dst.training.modeling.layers import KeyValueCache
from trippy_dst.training.modeling.streaming.features import StreamingExampleBuilder
from trippy_dst.training.modeling.streaming.loss import compute_streaming_loss
from trippy_dst.training.modeling.streaming.network import MAX_POSITIONS, StreamingLogits, StreamingNetwork
from trippy_dst.training.modeling.torch_backend import TorchBackend
from trippy_dst.training.modeling.trainable_module import ExportGraph, TrainableModule
from trippy_dst.training.recipe import Recipe, StreamingOptions

if TYPE_CHECKING:
    from transformers import PreTrainedModel


class StreamingModel(TrainableModule[StreamingNetworkConfig]):
    """The streaming method. One example holds a whole dialogue."""

    def __init__(
        self, schema: Schema, tokenizer: TurnTokenizer, config: StreamingNetworkConfig, recipe: Recipe
    ) -> None:
        super().__init__(schema, tokenizer, config, recipe)
        self.network = StreamingNetwork(schema, config.encoder, recipe.dropout)
        self.network.encoder.freeze_layers(recipe.get_options(StreamingOptions).frozen_layers)
        self.row_names = {f"network.{module}": names for module, names in self.network.row_names.items()}
        self._example_builder = StreamingExampleBuilder(schema, tokenizer, recipe.value_dropout)

    @staticmethod
    def convert_pretrained(model: PreTrainedModel, recipe: Recipe) -> tuple[StreamingNetworkConfig, dict[str, Tensor]]:
        encoder, weights = convert_encoder(model, MAX_POSITIONS)
        layer_count = encoder.num_hidden_layers - recipe.get_options(StreamingOptions).dropped_layers
        if layer_count < 1:
            raise InputError(f"dropped_layers must be from 0 to {encoder.num_hidden_layers - 1}")
        dropped_prefixes = tuple(f"layers.{index}." for index in range(layer_count, encoder.num_hidden_layers))
        weights = {name: weight for name, weight in weights.items() if not name.startswith(dropped_prefixes)}
        encoder = replace(encoder, num_hidden_layers=layer_count)
        window_count = layer_count - encoder.num_local_layers + 1
        config = StreamingNetworkConfig(encoder=encoder, receptive_field_windows=window_count)
        return config, {f"network.encoder.{name}": weight for name, weight in weights.items()}

    def build_examples(self, dialogue: Dialogue, rng: random.Random) -> list[Example]:
        return [self._example_builder.build_example(dialogue, rng)]

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        return compute_streaming_loss(self.network(batch["pieces"], batch["distance"], batch["marks"]), batch)

    def build_export_graph(self) -> ExportGraph:
        module = _StreamingGraph(self.network).eval()
        chunks = self.tokenizer.tokenize_turn("how can i help", "a sample turn") * 2
        act_features = np.stack([InformMemory.from_acts((), self.schema).act_features] * 2)
        inputs = {name: array[None] for name, array in {**pack_chunks(chunks), "marks": act_features}.items()}
        # The first pass produces the KV cache of the sample inputs.
        present = TorchBackend(ExportGraph(module, inputs, {})).run(inputs)[len(StreamingLogits._fields) :]
        cache = {f"past{index}": array for index, array in enumerate(present)}
        inputs["distance"] = pack_chunks(chunks, [len(chunk.input_ids) for chunk in chunks])["distance"][None]
        dynamic_axes = {"pieces": {2: "new_tokens"}, "distance": {1: "chunks", 2: "tokens"}, "marks": {1: "chunks"}}
        return ExportGraph(module, inputs | cache, dynamic_axes | {name: {2: "cached_tokens"} for name in cache})


class _StreamingGraph(nn.Module):
    """Returns the arrays of `TurnOutput` with batch and chunk dimensions, followed by the new KV cache."""

    def __init__(self, network: StreamingNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, packed_inputs: Tensor, distance: Tensor, act_features: Tensor, *past_key_values: Tensor
    ) -> tuple[Tensor, ...]:
        cache = KeyValueCache(past_key_values)
        gates, spans, mentions, acts, intents = self.network(packed_inputs, distance, act_features, cache)
        return gates.float().softmax(-1), spans, mentions.sigmoid(), acts.sigmoid(), intents, *cache.present
