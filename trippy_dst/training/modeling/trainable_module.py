"""The interface that each method implements for training and export."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from torch import Tensor, nn

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.schema import Schema
from trippy_dst.inference.network_config import NetworkConfig
from trippy_dst.inference.tokenization import TurnTokenizer
from trippy_dst.training.modeling.examples import Example
from trippy_dst.training.modeling.layers import Encoder
from trippy_dst.training.recipe import Recipe

if TYPE_CHECKING:
    from transformers import PreTrainedModel


class ExportGraph(NamedTuple):
    """A network as inference runs it."""

    module: nn.Module
    """In evaluation mode. It shares the trainable module's parameters, and takes the inputs by position."""
    sample_inputs: dict[str, np.ndarray]
    dynamic_axes: dict[str, dict[int, str]]
    """For each input, the names of the dimensions whose size varies."""


class TrainableModule[ConfigT: NetworkConfig](nn.Module, ABC):
    """A method's network with its training examples, loss and export graph.

    Args:
        schema: the slots, acts and intents to predict.
        tokenizer: the encoder's tokenizer.
        config: the network's dimensions, from `convert_pretrained` or `config.json`.
        recipe: the training settings, such as dropout.
    """

    row_names: dict[str, list[str]]
    """For each submodule whose rows depend on the schema, the name of each row."""

    def __init__(self, schema: Schema, tokenizer: TurnTokenizer, config: ConfigT, recipe: Recipe) -> None:
        super().__init__()
        self.schema, self.tokenizer, self.row_names = schema, tokenizer, {}

    @staticmethod
    @abstractmethod
    def convert_pretrained(model: PreTrainedModel, recipe: Recipe) -> tuple[ConfigT, dict[str, Tensor]]:
        """Return the network config for `recipe`, and the part of the state dict that comes from `model`."""

    def load_pretrained_weights(self, weights: dict[str, Tensor]) -> None:
        """Load the partial state dict `weights` from `convert_pretrained`."""
        self.load_state_dict({**self.state_dict(), **weights})

    def get_pretrained_parameters(self) -> Iterator[nn.Parameter]:
        """Yield the encoder's parameters, to which the recipe's `head_rate_factor` does not apply."""
        for module in self.modules():
            if isinstance(module, Encoder):
                yield from module.parameters()

    @abstractmethod
    def build_examples(self, dialogue: Dialogue, rng: random.Random) -> list[Example]:
        """Return the training examples of the labeled `dialogue`; `rng` drives slot value dropout."""

    def build_shard_examples(self, dialogues: Iterable[Dialogue], rng: random.Random) -> list[Example]:
        """Return the examples of all `dialogues`. A method may pack several dialogues into one example."""
        return [example for dialogue in dialogues for example in self.build_examples(dialogue, rng)]

    @abstractmethod
    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """Return the summed loss of the collated examples in `batch`."""

    @abstractmethod
    def build_export_graph(self) -> ExportGraph:
        """Return the graph that inference runs."""
