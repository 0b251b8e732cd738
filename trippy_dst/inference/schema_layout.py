"""The order of slots, classes, acts and intents in a graph's inputs and outputs, and checks of a schema against it."""

import json
import zlib
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np

from trippy_dst.core.dialogue import Act
from trippy_dst.core.errors import InputError
from trippy_dst.core.gates import build_slot_classes
from trippy_dst.core.schema import Schema


class SlotLayout(TypedDict):
    """The order of one slot's refer sources and categorical values."""

    key: str
    refers_to: list[str]
    values: list[str]


class SchemaLayout(TypedDict):
    """The `layout` section of `config.json`."""

    slots: list[SlotLayout]
    acts: list[list[str]]
    intents: list[str]
    checksum: int


def build_layout(schema: Schema) -> SchemaLayout:
    """Return the order of `schema` as JSON lists, which sorting the keys of `config.json` does not change."""
    layout: SchemaLayout = {
        "slots": [
            {"key": slot.key, "refers_to": _get_source_keys(schema, index), "values": list(slot.values)}
            for index, slot in enumerate(schema.slots)
        ],
        "acts": [list(act[:3]) for act in schema.acts],
        "intents": list(schema.intents),
        "checksum": 0,
    }
    return {**layout, "checksum": _compute_checksum(layout)}


def apply_layout(schema: Schema, layout: SchemaLayout) -> Schema:
    """Return `schema` in the order of `layout`. Raise InputError if it adds or removes an entry."""
    if layout["checksum"] != _compute_checksum(layout):
        raise InputError('"layout" was edited')
    entries, acts = layout["slots"], tuple(Act(*act) for act in layout["acts"])
    _check_same_entries("slots", schema.slot_indices, [entry["key"] for entry in entries])
    _check_same_entries("acts", [" ".join(act).strip() for act in schema.acts], [" ".join(act).strip() for act in acts])
    _check_same_entries("intents", schema.intents, layout["intents"])
    ordered = replace(schema, slots=tuple(schema.slots[schema.slot_indices[entry["key"]]] for entry in entries))
    slots = []
    for index, (slot, entry) in enumerate(zip(ordered.slots, entries, strict=True)):
        source_keys = _get_source_keys(ordered, index)
        _check_same_entries(f"values of {slot.key!r}", slot.values, entry["values"])
        _check_same_entries(f"slots that {slot.key!r} refers to", source_keys, entry["refers_to"])
        refers_to = slot.refers_to if source_keys == entry["refers_to"] else tuple(entry["refers_to"])
        slots.append(replace(slot, values=tuple(entry["values"]), refers_to=refers_to))
    return replace(schema, slots=tuple(slots), acts=acts, intents=tuple(layout["intents"]))


def _get_source_keys(schema: Schema, slot_index: int) -> list[str]:
    return [schema.slots[source].key for source in schema.refer_source_indices[slot_index]]


def _compute_checksum(layout: SchemaLayout) -> int:
    return zlib.crc32(json.dumps([layout["slots"], layout["acts"], layout["intents"]], sort_keys=True).encode())


def _check_same_entries(description: str, actual: Collection[str], expected: Collection[str]) -> None:
    if added := set(actual) - set(expected):
        raise InputError(f"{min(added)!r} was added to the {description}")
    if removed := set(expected) - set(actual):
        raise InputError(f"{min(removed)!r} was removed from the {description}")


class RowIndices(NamedTuple):
    """The rows of the streaming network's weights that each slot, class and act uses."""

    row_names: dict[str, list[str]]
    """For each module that depends on the schema, the name of each row."""
    queries: list[list[int]]
    """(slots + 1, 3): the rows that are summed into each slot's query, then into the turn's."""
    classes: list[list[int]]
    """(slots, classes), padded with 0."""
    acts: list[list[int]]
    """(acts, 3): the rows that are summed into each act's weights."""


def build_row_indices(schema: Schema) -> RowIndices:
    """Assign the streaming network's rows to the entries of `schema`.

    Slots and acts with a common name part, such as `hotel`, `area` or the value `north`, share its row.
    """
    queries = [[f"domain {slot.domain}", f"name {slot.name}", f"slot {slot.key}"] for slot in schema.slots]
    acts = [[" ".join(act), f"domain {act[1]}", f"{act[0]} any {act[2]}"] for act in schema.acts]
    tables = {
        "query_embeddings": [*queries, ["turn"] * 3],
        "gate_head": [[" ".join(name) for name in names] for names in build_slot_classes(schema)],
        "act_head": acts or [[""] * 3],
    }
    row_names, indices = {}, {}
    for module, table in tables.items():
        row_names[module] = sorted({name for names in table for name in names})
        row_index, width = {name: index for index, name in enumerate(row_names[module])}, max(map(len, table))
        indices[module] = [[row_index[name] for name in names] + [0] * (width - len(names)) for names in table]
    return RowIndices({**row_names, "intent_head": list(schema.intents) or [""]}, *indices.values())


def check_row_indices(schema: Schema, graph: bytes) -> None:
    """Raise InputError unless the serialized streaming `graph` holds the row indices of `schema` as constants."""
    indices = build_row_indices(schema)
    tables = {"slots": indices.queries, "values or refers_to lists": indices.classes, "acts": indices.acts}
    for description, table in tables.items():
        if _encode_raw_data(table) not in graph:
            raise InputError(f"the {description} were reordered, added to or removed from")


def _encode_raw_data(table: list[list[int]]) -> bytes:
    """Serialize ONNX's `TensorProto.raw_data`: the tag of field 9, a varint length, and little-endian int64 values."""
    data = np.array(table, "<i8").tobytes()
    header, length = bytearray([9 << 3 | 2]), len(data)
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + data
