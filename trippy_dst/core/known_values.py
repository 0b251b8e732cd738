"""Replacing the known values of a trained model's slots, so that it normalizes to another database."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import format_label
from trippy_dst.core.normalization import make_match_key
from trippy_dst.core.schema import Schema, Slot

KnownValues = dict[str, tuple[str, ...]]
"""Values by slot key."""


def parse_known_values(content: Any, schema: Schema) -> KnownValues:
    """Validate the `known_values` argument against `schema`, and normalize its values. None is empty."""
    if content is None:
        return {}
    if not isinstance(content, Mapping):
        raise InputError(f"known_values must map slots to lists of strings, not be a {type(content).__name__}")
    known_values = {}
    for key, values in content.items():
        if key not in schema.slot_indices:
            raise InputError(
                f"known_values has the unknown slot {key!r:.80}; choose from {', '.join(schema.slot_indices)}"
            )
        if (kind := schema.get_slot(key).kind) != "text":
            raise InputError(f"known_values applies to text slots, but {key!r} is a {kind} slot")
        if not isinstance(values, (list, tuple)) or not all(isinstance(value, str) for value in values):
            raise InputError(f"known_values[{key!r}] must be a list of strings, not {values!r:.80}")
        known_values[key] = tuple(
            dict.fromkeys(
                format_label(value, schema.get_slot(key).verbatim) for value in values if make_match_key(value)
            )
        )
    return known_values


def replace_known_values(schema: Schema, known_values: KnownValues) -> Schema:
    """Return `schema` with `known_values`. A slot with known values that `refers_to` a replaced slot follows it."""
    slots = []
    for slot in schema.slots:
        sources = [key for key in slot.refers_to or () if key in known_values]
        if slot.key in known_values:
            slot = _replace_slot_values(slot, known_values[slot.key])
        elif sources and slot.known_values:
            removed = {value for key in sources for value in schema.get_slot(key).known_values}
            kept = (value for value in slot.known_values if value not in removed)
            slot = _replace_slot_values(slot, (*kept, *(value for key in sources for value in known_values[key])))
        slots.append(slot)
    return replace(schema, slots=tuple(slots))


def _replace_slot_values(slot: Slot, known_values: tuple[str, ...]) -> Slot:
    """Set `slot.known_values`, and drop the aliases of removed values."""
    targets = {make_match_key(value): value for value in (*known_values, *slot.values)}
    aliases = {
        alias: targets[make_match_key(value)]
        for alias, value in slot.aliases.items()
        if make_match_key(value) in targets
    }
    return replace(slot, known_values=known_values, aliases=aliases)
