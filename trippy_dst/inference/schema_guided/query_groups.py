"""Completing a schema for the network, and splitting a large one into groups of queries that run separately.

The queries of a pass attend to each other, so one pass over hundreds of slots would take quadratic time, and would be
far outside the training distribution.
"""

from dataclasses import replace
from itertools import batched

from trippy_dst.core.dialogue import Act
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.inference.schema_guided.queries import GENERAL_ACTS, NO_INTENT

MAX_GROUP_SLOTS = 36
DEFAULT_EARLIEST_HOUR = 7
"""In most domains `at 3` is in the afternoon."""


def complete_schema(schema: Schema) -> Schema:
    """Return `schema` with the acts and the intent that the network always predicts.

    A slot of the result may copy only slots of its own group.
    """
    requests = [Act("request", slot.domain, slot.name) for slot in (*schema.slots, *schema.requestable)]
    groups = _group_slots(schema)
    slots = {
        slot.key: _restrict_sources(slot, group) if len(groups) > 1 else slot for group in groups for slot in group
    }
    return replace(
        schema,
        slots=tuple(_set_earliest_hour(slots[slot_key]) for slot_key in schema.slot_indices),
        acts=tuple(dict.fromkeys([*schema.acts, *requests, *GENERAL_ACTS])),
        intents=tuple(dict.fromkeys([*schema.intents, NO_INTENT])) if schema.intents else (),
    )


def split_schema(schema: Schema) -> list[Schema]:
    """Return one schema per group of `schema`, a result of `complete_schema`. The first has the intents."""
    groups = _group_slots(schema)
    group_indices = {
        name: index for index, group in enumerate(groups) for slot in group for name in (slot.key, slot.domain)
    }
    acts: list[list[Act]] = [[] for _ in groups]
    for act in schema.acts:
        acts[group_indices.get(act.slot_key, group_indices.get(act.domain, 0))].append(act)
    return [
        replace(schema, slots=tuple(group), acts=tuple(acts[index]), intents=() if index else schema.intents)
        for index, group in enumerate(groups)
    ]


def _group_slots(schema: Schema) -> list[list[Slot]]:
    """Fill groups of at most MAX_GROUP_SLOTS with whole domains. A larger domain is cut in schema order."""
    if len(schema.slots) <= MAX_GROUP_SLOTS:
        return [list(schema.slots)]
    by_domain: dict[str, list[Slot]] = {}
    for slot in schema.slots:
        by_domain.setdefault(slot.domain, []).append(slot)
    groups: list[list[Slot]] = [[]]
    for part in (part for slots in by_domain.values() for part in batched(slots, MAX_GROUP_SLOTS, strict=False)):
        if len(groups[-1]) + len(part) > MAX_GROUP_SLOTS:
            groups.append([])
        groups[-1] += part
    return groups


def _set_earliest_hour(slot: Slot) -> Slot:
    return replace(slot, earliest_hour=slot.earliest_hour or DEFAULT_EARLIEST_HOUR) if slot.kind == "time" else slot


def _restrict_sources(slot: Slot, group: list[Slot]) -> Slot:
    sources = (
        other.key
        for other in group
        if other is not slot and (other.kind == slot.kind if slot.refers_to is None else other.key in slot.refers_to)
    )
    return replace(slot, refers_to=tuple(sources))
