"""The record of one simulated dialogue, and its JSON Lines format. `field(name=)` gives the stored keys."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import jsonlines
from msgspec import Struct, ValidationError, convert, field, to_builtins

from trippy_dst.core.dialogue import BeliefState
from trippy_dst.core.errors import InputError
from trippy_dst.core.files import write_atomically

ActList = list[list[str]]
"""Unified acts, each `[intent, domain, slot, value]`."""
Attribution = Literal["tracker", "policy", "nlg", "error"]
DivergenceKind = Literal["missed value", "wrong value", "unsaid value", "missed request"]


class SimulatedTurn(Struct, kw_only=True, frozen=True):
    """A user utterance, its gold and predicted interpretations, and the system's response."""

    user_utterance: str = field(name="user")
    gold_acts: ActList = field(name="user_acts")
    """The simulator's acts, with coreferences resolved."""
    gold_state: BeliefState = field(name="said")
    predicted_acts: ActList = field(name="tracked_acts")
    predicted_state: BeliefState = field(name="tracked")
    system_utterance: str = field(name="system")
    system_acts: ActList


class DialogueResult(Struct, kw_only=True, frozen=True):
    """The evaluator's metrics for one dialogue. A rate is None if the goal has no booking or no request."""

    complete: bool = False
    success: bool = False
    strict_success: bool = False
    book_rate: float | None = None
    inform_f1: float | None = None
    turn_count: int | None = field(default=None, name="turns")
    success_by_domain: dict[str, bool] = field(default_factory=dict, name="domains")
    """Strict success in each domain of the goal."""
    error: str | None = None
    traceback: str | None = None

    @property
    def failed_domains(self) -> list[str]:
        return [domain for domain, succeeded in self.success_by_domain.items() if not succeeded]


class StateDivergence(Struct, kw_only=True, frozen=True):
    """A difference between the predicted and the gold value or request of one slot in one turn."""

    turn_number: int = field(name="turn")
    """One-based."""
    slot_key: str = field(name="slot")
    kind: DivergenceKind
    gold_value: str = field(default="", name="said")
    predicted_value: str = field(default="", name="tracked")

    def __str__(self) -> str:
        values = f" (gold {self.gold_value!r}, predicted {self.predicted_value!r})"
        return f"turn {self.turn_number}: {self.kind}, {self.slot_key}{'' if self.kind == 'missed request' else values}"


class Failure(Struct, kw_only=True, frozen=True):
    """The diagnosis of a dialogue without strict success."""

    attribution: Attribution = field(name="blame")
    """The responsible component. It is `nlg` if the user's utterance contained a value that its acts did not."""
    first_divergence: StateDivergence | None = field(name="first_departure")
    cause: StateDivergence | None
    """The first divergence that the policy acted on, in a failed domain or so that the user ended the dialogue."""


class Transcript(Struct, kw_only=True, frozen=True):
    """One dialogue with its goal and results."""

    id: int
    goal: dict[str, dict[str, Any]]
    """ConvLab's goal for each domain."""
    turns: list[SimulatedTurn]
    result: DialogueResult = field(name="verdict")
    oracle_result: DialogueResult = field(name="ceiling")
    """The result for the same goal with `OracleTracker`."""
    failure: Failure | None


def read_transcripts(path: Path) -> list[Transcript]:
    """Read the file at `path`, which `write_transcripts` wrote."""
    try:
        with path.open("rb") as stream:
            return convert(list(jsonlines.Reader(stream).iter(skip_empty=True)), list[Transcript])
    except (jsonlines.InvalidLineError, ValidationError) as error:
        raise InputError(f"{path} is not the output of `simulate --transcripts`: {error}") from None


def write_transcripts(path: Path, transcripts: Iterable[Transcript]) -> None:
    """Write `transcripts` to `path` as JSON Lines, atomically."""
    with write_atomically(path) as temporary_path, jsonlines.open(temporary_path, "w", dumps=json.dumps) as writer:
        # Goals contain NumPy strings.
        writer.write_all(to_builtins(transcript, enc_hook=str) for transcript in transcripts)
