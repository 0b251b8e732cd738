"""The four names that ConvLab imports from a data set's `preprocess.py`, which its release lacks."""

from typing import Any

from convlab.util import load_ontology

from trippy_dst.adapters.slot_names import LEGACY_SLOTS, to_legacy_acts, to_unified_slot, to_unified_value
from trippy_dst.core.dialogue import Act

__all__ = ["normalize_domain_slot_value", "ontology", "reverse_da", "reverse_da_slot_name_map"]

ontology = load_ontology("multiwoz21")

reverse_da_slot_name_map: dict[str, Any] = {
    **{
        slot: legacy
        for domain, slots in LEGACY_SLOTS.items()
        for slot, legacy in slots.items()
        if legacy != slot.capitalize() and domain != "taxi"
    },
    "taxi": {"type": "Car", "phone": "Phone"},
}


def reverse_da(dialogue_acts: dict[str, list[dict[str, str]]]) -> dict[str, list[list[str]]]:
    """Convert `dialogue_acts` from a unified dict to a `Domain-Intent` dict."""
    acts = [
        Act(act["intent"], act["domain"], act["slot"], act.get("value", ""))
        for group in dialogue_acts.values()
        for act in group
    ]
    legacy_acts: dict[str, list[list[str]]] = {}
    for intent, domain, slot, value in to_legacy_acts(acts):
        legacy_acts.setdefault(f"{domain}-{intent}", []).append([slot, value])
    return legacy_acts


def normalize_domain_slot_value(domain: str, slot: str, value: str) -> tuple[str, str, str]:
    """Convert `domain`, `slot` and `value` from the legacy to the unified format.

    An unknown `slot` raises ValueError, on which the user simulator passes its pseudo-slots through unchanged.
    """
    unified_slot = to_unified_slot(domain.lower(), slot)
    if unified_slot is None:
        raise ValueError(f"{domain} has no slot {slot!r}")
    return domain.lower(), unified_slot, to_unified_value(value)
