"""`belief_state_probs`, the state key from which ConvLab's `VectorUncertainty` reads each slot's confidence."""

from collections.abc import Iterable

from trippy_dst.adapters.state import PROBABILITIES_KEY, DialogueState
from trippy_dst.core.predictions import SlotUpdate


def record_probabilities(state: DialogueState, changes: Iterable[SlotUpdate] = ()) -> None:
    """Set `state["belief_state_probs"][domain][slot]` to `{"inform": probability, "value": value}` for every slot.

    The probability is 0 for an empty slot and the confidence for a slot in `changes`. Another slot keeps its
    probability, or gets 1 if the stored entry is not for its value, as after an edit by the caller.
    """
    confidences = {change.slot_key: round(change.confidence, 3) for change in changes}
    previous_entries = state.get(PROBABILITIES_KEY, {})

    def get_probability(domain: str, name: str, value: str) -> float:
        match previous_entries.get(domain, {}).get(name):
            case {"inform": float(probability), "value": previous_value} if previous_value == value:
                return confidences.get(f"{domain}-{name}", probability)
        return confidences.get(f"{domain}-{name}", 1.0)

    state[PROBABILITIES_KEY] = {
        domain: {
            name: {"inform": get_probability(domain, name, value) if value else 0.0, "value": value}
            for name, value in slots.items()
        }
        for domain, slots in state["belief_state"].items()
    }
