"""ConvLab's unified format: a `data.zip` with dialogues, an ontology and sometimes databases."""

from pathlib import Path
from typing import Any

from trippy_dst.core.dialogue import DONTCARE, Act, BeliefState, Dialogue, Turn
from trippy_dst.core.schema import Schema, Slot, flatten_belief_state
from trippy_dst.data.archives import load_member, open_members, report_format_errors
from trippy_dst.data.corpus import Corpus


def read_databases(path: Path) -> dict[str, Any]:
    """Return the `*_db.json` tables of the archive at `path`, by domain.

    MultiWOZ's `taxi_db.json` has no rows and is not valid JSON. It is not parsed, and its value is `{}`, not a list.
    """
    with open_members(path) as members:
        return {
            name.removesuffix("_db.json"): {} if name == "taxi_db.json" else load_member(members, name, path)
            for name in members
            if name.endswith("_db.json")
        }


def read_unified(path: Path) -> Corpus:
    """Read the archive or extracted directory `path`. The schema has only the ontology's slots."""
    with report_format_errors("ConvLab's unified format", path), open_members(path) as members:
        slots = _parse_slots(load_member(members, "ontology.json", path))
        splits: dict[str, list[Dialogue]] = {}
        for record in load_member(members, "dialogues.json", path):
            splits.setdefault(record["data_split"], []).append(_parse_dialogue(record))
    return Corpus(str(path), Schema(slots), splits, read_databases(path))


def _parse_dialogue(record: dict[str, Any]) -> Dialogue:
    turns = []
    system, system_acts = "", _parse_acts({})
    for entry in record["turns"]:
        acts = _parse_acts(entry.get("dialogue_acts", {}))
        if entry["speaker"] == "user":
            turns.append(Turn(entry["utterance"], system, system_acts, _parse_state(entry), acts))
            system, system_acts = "", ()
        else:
            system, system_acts = entry["utterance"], acts
    return Dialogue(str(record.get("original_id", record["dialogue_id"])).removesuffix(".json"), tuple(turns))


def _parse_state(entry: dict[str, Any]) -> BeliefState | None:
    """Return a user turn's state in lower case, as the schema is (SGD has `Restaurants_1`), or None if unlabelled."""
    if "state" not in entry:
        return None
    return {key.lower(): value.lower() for key, value in flatten_belief_state(entry["state"]).items()}


def _parse_acts(groups: dict[str, list[dict[str, str]]]) -> tuple[Act, ...]:
    return tuple(
        Act(act["intent"].lower(), act["domain"].lower(), act["slot"].lower(), act.get("value", ""))
        for group in groups.values()
        for act in group
    )


def _parse_slots(ontology: dict[str, Any]) -> tuple[Slot, ...]:
    slots = []
    for domain, names in ontology.get("state", {}).items():
        for name in names:
            definition = ontology["domains"][domain]["slots"][name]
            possible_values = tuple(
                value.lower() for value in definition.get("possible_values", []) if value != DONTCARE
            )
            values = possible_values if definition["is_categorical"] else ()
            slots.append(
                Slot(f"{domain}-{name}".lower(), values=values, known_values=() if values else possible_values)
            )
    return tuple(slots)
