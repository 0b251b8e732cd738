"""The prediction for one turn: its slot updates, each with its mechanism, confidence and evidence."""

from typing import Any, NamedTuple

from trippy_dst.core.dialogue import Act, BeliefState
from trippy_dst.core.gates import Mechanism

N_BEST_COUNT = 5


class Evidence(NamedTuple):
    """The span that a value was taken from: `utterance[start:end]`."""

    speaker: str
    utterance: str
    start: int
    end: int

    @property
    def surface_form(self) -> str:
        return self.utterance[self.start : self.end]


class SlotUpdate(NamedTuple):
    """A new value for one slot."""

    slot_key: str
    value: str
    """'' removes the slot's value."""
    mechanism: Mechanism
    source: str
    """user or system, or for `refer` the slot that was copied."""
    confidence: float
    evidence: Evidence | None = None
    alternatives: tuple[tuple[str, float], ...] = ()
    """The other candidate values, each with its probability given that `value` is wrong."""

    def get_n_best(self) -> list[dict[str, Any]]:
        """Return `value` and then its most probable alternatives, as JSON data. The confidences sum to at most 1."""
        alternatives = sorted(self.alternatives, key=lambda alternative: -alternative[1])[: N_BEST_COUNT - 1]
        ranked = [
            (self.value, self.confidence),
            *((value, (1 - self.confidence) * ratio) for value, ratio in alternatives),
        ]
        return [{"value": value, "confidence": round(confidence, 3)} for value, confidence in ranked]


class TurnPrediction(NamedTuple):
    """The state after a turn, the updates that changed it, and the user's acts and intent."""

    state: BeliefState
    changes: list[SlotUpdate]
    user_acts: list[Act]
    intent: str | None
    previous_state: BeliefState

    def to_info_dict(self, with_n_best: bool = False) -> dict[str, Any]:
        """Return the changes and the intent as JSON data. With `with_n_best`, each change lists its n-best values."""
        changes = {
            change.slot_key: {
                "value": change.value,
                "previous": self.previous_state.get(change.slot_key, ""),
                "mechanism": change.mechanism.value,
                "source": change.source,
                "confidence": round(change.confidence, 3),
                "evidence": change.evidence and change.evidence._asdict(),
                **({"n_best": change.get_n_best()} if with_n_best else {}),
            }
            for change in self.changes
        }
        return {"changes": changes, "intent": self.intent}
