"""Mapping the slots of ConvLab's TripPy checkpoints to the unified format."""

from trippy_dst.adapters.slot_names import to_unified_slot
from trippy_dst.core.dialogue import Act, split_slot_key
from trippy_dst.core.schema import Schema

_BINARY_SLOT_VALUES = {"hotel-type": ["hotel", "guesthouse"]}
"""The slots that TripPy predicts as booleans although their values are not yes and no."""


def to_unified_slot_key(slot_key: str, schema: Schema) -> str:
    """Return the unified form of `slot_key`: `train-leaveAt` gives `train-leave at`.

    A key of `schema`, or an unknown one, is only lower-cased.
    """
    if slot_key.lower() in schema.slot_indices:
        return slot_key.lower()
    domain, slot = split_slot_key(slot_key.lower())
    return f"{domain}-{to_unified_slot(domain, slot) or slot}"


def get_boolean_values(schema: Schema) -> dict[str, list[str]]:
    """Return the values of the gates `true` and `false` for each slot of `schema` that they can fill."""
    boolean_values = {slot.key: ["yes", "no"] for slot in schema.slots if slot.kind == "boolean"}
    return boolean_values | {key: values for key, values in _BINARY_SLOT_VALUES.items() if key in schema.slot_indices}


def build_request_act(slot_key: str) -> Act:
    """Return the act for the gate `request` of `slot_key`.

    The pseudo-slot `hotel-none` gives an `inform` without a slot, and `general-bye` gives the act `bye`.
    """
    domain, slot = split_slot_key(slot_key)
    if domain == "general":
        return Act(slot, domain)
    return Act("inform", domain) if slot == "none" else Act("request", domain, slot)
