"""The full-context method: its network with examples, loss and export graph."""

import random
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.errors import InputError
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.json_fields import serialize_settings
from trippy_dst.core.schema import Schema
from trippy_dst.inference.full_context.config import (
    MIN_SEQUENCE_TOKENS,
    FullContextNetworkConfig,
    FullContextOptions,
    HeadLayout,
)
from trippy_dst.inference.full_context.features import ContextFeatureBuilder
from trippy_dst.inference.tokenization import TurnTokenizer
from trippy_dst.training.modeling.examples import Example
from trippy_dst.training.modeling.full_context.features import FullContextExampleBuilder
from trippy_dst.training.modeling.full_context.loss import compute_full_context_loss
from trippy_dst.training.modeling.full_context.network import FullContextNetwork
from trippy_dst.training.modeling.hf_loading import convert_encoder
from trippy_dst.training.modeling.trainable_module import ExportGraph, TrainableModule
from trippy_dst.training.recipe import Recipe

if TYPE_CHECKING:
    from transformers import PreTrainedModel


class FullContextModel(TrainableModule[FullContextNetworkConfig]):
    """TripPy, BERT-DST or a task-conditioned variant, as `config.options` selects.

    Its `schema` omits the acts and intents for which it has no head.
    """

    def __init__(
        self, schema: Schema, tokenizer: TurnTokenizer, config: FullContextNetworkConfig, recipe: Recipe
    ) -> None:
        schema = replace(
            schema,
            # The papers decode each slot independently.
            slots=tuple(replace(slot, differs_from=()) for slot in schema.slots),
            acts=schema.acts if config.checkpoint_config else (),
            intents=schema.intents if config.options.intent_token else (),
        )
        super().__init__(schema, tokenizer, config, recipe)
        self.layout = HeadLayout(schema, config)
        _validate_layout(self.layout, recipe)
        self.network = FullContextNetwork(config.encoder, self.layout, recipe.dropout)
        self.row_names = {f"network.{module}": names for module, names in self.network.row_names.items()}
        self._example_builder = FullContextExampleBuilder(self.layout, tokenizer, recipe.value_dropout)

    @staticmethod
    def convert_pretrained(
        model: PreTrainedModel, recipe: Recipe
    ) -> tuple[FullContextNetworkConfig, dict[str, Tensor]]:
        options = recipe.get_options(FullContextOptions)
        encoder, encoder_weights = convert_encoder(model, options.max_tokens)
        if (position_count := len(encoder_weights["position_embeddings.weight"])) < options.max_tokens:
            raise InputError(f"max_pieces is {options.max_tokens}, but the encoder has {position_count} positions")
        weights = {f"network.encoder.{name}": weight for name, weight in encoder_weights.items()}
        if getattr(model, "pooler", None) is not None:
            weights |= model.pooler.dense.state_dict(prefix="network.pooler.")
        return FullContextNetworkConfig(encoder=encoder, options=options), weights

    @torch.no_grad()
    def load_pretrained_weights(self, weights: dict[str, Tensor]) -> None:
        """Load `weights`, and initialize the intent token with the embedding of [CLS]."""
        super().load_pretrained_weights(weights)
        if self.layout.options.intent_token:
            cls_token_id = self.tokenizer.special_token_ids.cls
            self.network.task_embeddings.weight[0] = self.network.encoder.word_embeddings.weight[cls_token_id]

    def build_examples(self, dialogue: Dialogue, rng: random.Random) -> list[Example]:
        return self._example_builder.build_examples(dialogue, rng)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        return compute_full_context_loss(self.network(batch["pieces"], batch["features"]), batch, self.layout)

    def build_export_graph(self) -> ExportGraph:
        context = ContextFeatureBuilder(self.layout, self.tokenizer).build_features(
            [], ("how can i help", "a sample turn"), InformMemory.from_acts((), self.schema), {}
        )
        inputs = {name: array[None] for name, array in context.inputs.items()}
        return ExportGraph(self.network.eval(), inputs, {"pieces": {2: "tokens"}})


def _validate_layout(layout: HeadLayout, recipe: Recipe) -> None:
    """Raise InputError if the options of `layout` differ from those that `recipe` sets, or do not fit the schema."""
    options = layout.options
    if recipe.options:
        recipe_options = serialize_settings(recipe.get_options(FullContextOptions))
        for name, value in serialize_settings(options).items():
            if recipe_options[name] != value:
                raise InputError(f"the starting model has options.{name}={value}; set the same value in the recipe")
    if options.intent_token and not layout.schema.intents:
        raise InputError("options.intent_token needs intents, and the schema has none")
    if options.categorical_tokens and not layout.categorical_slot_keys:
        raise InputError('options.categorical_tokens needs slots with "values", and the schema has none')
    if len(layout.task_tokens) > options.max_tokens - MIN_SEQUENCE_TOKENS // 2:
        raise InputError(f"{len(layout.task_tokens)} task tokens leave too few for text: increase options.max_pieces")
