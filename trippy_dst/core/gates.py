"""The classes of each slot's softmax: five gates, then the slots that it may copy, then its listed values."""

from enum import StrEnum

from trippy_dst.core.dialogue import BeliefState, split_slot_key
from trippy_dst.core.schema import Schema


class Mechanism(StrEnum):
    """How a turn sets a slot's value."""

    NONE = "none"
    DELETE = "delete"
    DONTCARE = "dontcare"
    SPAN = "span"
    INFORM = "inform"
    REFER = "refer"
    CATEGORICAL = "categorical"
    ACT = "act"
    """Taken from a user act that the caller passed. No network predicts it."""


GATES = (Mechanism.NONE, Mechanism.DELETE, Mechanism.DONTCARE, Mechanism.SPAN, Mechanism.INFORM)
NONE_INDEX, DELETE_INDEX, DONTCARE_INDEX, SPAN_INDEX, INFORM_INDEX = range(len(GATES))

SlotClass = tuple[Mechanism, str]
"""A mechanism and its argument: `("span", "")`, `("refer", "hotel-area")`, `("categorical", "north")`."""


def build_slot_classes(schema: Schema) -> list[list[SlotClass]]:
    """Return the classes of each slot of `schema`, in the order of the network's logits."""
    return [
        [
            *((gate, "") for gate in GATES),
            *((Mechanism.REFER, schema.slots[source].key) for source in sources),
            *((Mechanism.CATEGORICAL, value) for value in slot.values),
        ]
        for slot, sources in zip(schema.slots, schema.refer_source_indices, strict=True)
    ]


def get_referred_value(slot_key: str, source_key: str, previous_state: BeliefState, state: BeliefState) -> str:
    """Return the value that `slot_key` copies from `source_key`, or ''.

    Within a domain it comes from `previous_state`, as when a return trip swaps departure and destination.
    Otherwise it comes from `state`.
    """
    is_same_domain = split_slot_key(slot_key).domain == split_slot_key(source_key).domain
    return (previous_state if is_same_domain else state).get(source_key, "")
