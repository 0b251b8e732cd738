"""The interfaces between a model, its predictor and the backend that runs its network."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from trippy_dst.core.dialogue import Act, BeliefState
from trippy_dst.core.errors import InputError
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.schema import Schema
from trippy_dst.inference.outputs import TurnOutput
from trippy_dst.inference.streaming.kv_cache import SessionKVCache
from trippy_dst.inference.tokenization import UtterancePair as UtterancePair


class InferenceBackend(Protocol):
    """Runs a network on numpy arrays: an exported graph, or the torch module that it is exported from."""

    @property
    def empty_kv_cache(self) -> dict[str, np.ndarray]:
        """The `pastN` inputs of a dialogue's first chunk, each (1, heads, 0, head_dim).

        The KV cache rounds these tensors to int8, except those with a head_dim of 1.
        """

    def run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Return the network's outputs, in order, for `inputs` by name. All have a leading batch dimension of 1."""


class Predictor(Protocol):
    """Builds one method's network inputs and converts its outputs to `TurnOutput`. Subclass it for the defaults."""

    max_history_turns: int
    """The number of earlier turns that `predict_turn` reads. Older turns never affect its outputs."""
    supports_calibration: bool = False
    """Whether the gate outputs are full distributions, on which thresholds and confidences can be tuned."""

    def build_inform_memory(self, acts: tuple[Act, ...], schema: Schema) -> InformMemory:
        """Return the inform memory of the system's `acts` for the slots of `schema`."""
        return InformMemory.from_acts(acts, schema)

    def predict_turn(
        self,
        history: list[UtterancePair],
        utterances: UtterancePair,
        memory: InformMemory,
        state: BeliefState,
        kv_cache: SessionKVCache,
        /,
    ) -> list[TurnOutput]:
        """Return the outputs of each chunk of one turn that is to be decoded.

        Args:
            history: the preceding turns, oldest first; at most `max_history_turns`.
            utterances: the turn.
            memory: the inform memory of the turn's system acts.
            state: the belief state before the turn.
            kv_cache: the session's cache, which is updated. The result does not depend on its content.
        """

    def predict_dialogue(
        self, turns: Sequence[UtterancePair], memories: Sequence[InformMemory]
    ) -> Iterator[list[TurnOutput]] | None:
        """Return the outputs of all `turns`, given their `memories`, or None if turns cannot be batched."""
        return None

    def check_network(self, schema: Schema) -> None:
        """Run a minimal input, and raise InputError unless the output shapes match `schema`."""


def check_output_sizes(sizes: dict[str, tuple[int, int]]) -> None:
    """Raise InputError unless the two `sizes` of each output, in the graph and in the config, are equal.

    An output that the config does not use has size 1 in the graph.
    """
    for name, (actual, expected) in sizes.items():
        if actual != max(expected, 1):
            raise InputError(f"the graph has {actual} {name} and the config has {expected}")
