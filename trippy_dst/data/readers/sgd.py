"""The schema-guided format of SGD and MultiWOZ 2.2: a directory of `dialogues_*.json` for each split."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from trippy_dst.core.dialogue import DONTCARE, Act, BeliefState, Dialogue, Turn, split_slot_key
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema, Slot, to_snake_case
from trippy_dst.data.archives import (
    JSON_SUFFIXES,
    find_file,
    find_split_directories,
    list_files,
    load_json,
    report_format_errors,
)
from trippy_dst.data.corpus import SPLITS, Corpus

NO_INTENT = "none"
FORMAT_NAME = "the schema-guided format"
_GENERAL_INTENTS = {"thank_you": "thank", "goodbye": "bye"}


def find_dialogue_files(path: Path, split: str) -> dict[str, list[Path]]:
    """Return the files of each split under `path`. One split's directory, or a single file, becomes `split`."""
    if not path.is_dir():
        return {split: [path]}
    files_by_split = {
        name: [file for file in list_files(directory, JSON_SUFFIXES) if file.name.startswith("dialogues_")]
        for name, directory in find_split_directories(path, split).items()
    }
    return {name: files for name, files in files_by_split.items() if files}


def find_companion_file(file: Path, name: str) -> Path | None:
    """Return the file `name`, plain or gzipped, from the directory of `file` (SGD) or its parent (MultiWOZ 2.2)."""
    return next(filter(None, (find_file(directory / name) for directory in file.absolute().parents[:2])), None)


def find_schema_file(dialogue_file: Path) -> Path:
    """Return the `schema.json` that describes `dialogue_file`; raise InputError if there is none."""
    if (path := find_companion_file(dialogue_file, "schema.json")) is None:
        raise InputError(f"{dialogue_file} needs the data set's schema.json, in its directory or the parent directory")
    return path


def read_sgd(path: Path, split: str = "train", splits: Collection[str] = SPLITS) -> Corpus:
    """Read the `splits` of `find_dialogue_files(path, split)`. The schema has only the ontology's slots."""
    slots: dict[str, Slot] = {}
    dialogues: dict[str, list[Dialogue]] = {}
    for name, files in find_dialogue_files(path, split).items():
        for slot in _read_slots(find_schema_file(files[0])):
            if name == "train" or slot.key not in slots:
                slots[slot.key] = slot
        for file in files if name in splits else ():
            with report_format_errors(FORMAT_NAME, file):
                dialogues.setdefault(name, []).extend(map(_parse_dialogue, load_json(file)))
    return Corpus(str(path), Schema(tuple(slots[key] for key in sorted(slots))), dialogues)


def _read_slots(ontology: Path) -> list[Slot]:
    with report_format_errors(FORMAT_NAME, ontology):
        return [
            Slot(_make_slot_key(service["service_name"], slot["name"]), values=_parse_categorical_values(slot))
            for service in load_json(ontology)
            for slot in service["slots"]
        ]


def select_turn_intents(active_intents: list[list[str]]) -> list[str]:
    """Return one intent per turn: of its `active_intents`, the one that becomes inactive first."""

    def count_remaining_turns(intent: str, turn_index: int) -> int:
        return len(list(takewhile(lambda intents: intent in intents, active_intents[turn_index:])))

    return [
        min(intents, key=lambda intent: count_remaining_turns(intent, turn_index), default=NO_INTENT)
        for turn_index, intents in enumerate(active_intents)
    ]


def _parse_categorical_values(slot: dict[str, Any]) -> tuple[str, ...]:
    values = slot["possible_values"] if slot["is_categorical"] else []
    return tuple(value.lower() for value in values if value != DONTCARE)


def _make_slot_key(service: str, slot: str) -> str:
    """MultiWOZ 2.2 names the service in each slot; SGD does not."""
    return f"{service}-{slot.removeprefix(f'{service}-')}".lower()


def _parse_dialogue(record: dict[str, Any]) -> Dialogue:
    turns, active_intents = [], []
    system, system_acts = "", tuple(_parse_acts([]))
    state: BeliefState = {}
    for entry in record["turns"]:
        frames = entry["frames"]
        if entry["speaker"] == "USER":
            state = _update_state(frames, state)
            acts, domains = tuple(_parse_acts(frames)), tuple(frame["service"].lower() for frame in frames)
            turns.append(Turn(entry["utterance"], system, system_acts, state, acts, domains=domains))
            # A turn that ends one task and starts another has the intent of the new one.
            new_tasks = {act.domain for act in acts if act.intent == "inform_intent"} or domains
            intents = (
                to_snake_case(frame["state"]["active_intent"])
                for frame in frames
                if frame["service"].lower() in new_tasks
            )
            active_intents.append([intent for intent in intents if intent != NO_INTENT])
        else:
            system, system_acts = entry["utterance"], tuple(_parse_acts(frames))
    labelled_turns = (
        replace(turn, intent=intent) for turn, intent in zip(turns, select_turn_intents(active_intents), strict=True)
    )
    return Dialogue(record["dialogue_id"].removesuffix(".json"), tuple(labelled_turns))


def _update_state(frames: list[dict[str, Any]], previous_state: BeliefState) -> BeliefState:
    """Return the state after a user turn. The services without a frame in the turn keep their values."""
    active_services = {frame["service"].lower() for frame in frames}
    state = {key: value for key, value in previous_state.items() if split_slot_key(key).domain not in active_services}
    for frame in frames:
        for name, values in frame["state"]["slot_values"].items():
            key = _make_slot_key(frame["service"], name)
            # Training uses the first form. It must stay first, or a new surface form would count as a state change.
            first_form = previous_state.get(key, "").partition("|")[0]
            state[key] = "|".join(sorted((form.lower() for form in values), key=lambda form: form != first_form))
    return state


def _parse_acts(frames: list[dict[str, Any]]) -> Iterator[Act]:
    for frame in frames:
        for action in frame["actions"]:
            intent = action["act"].lower()
            if intent in _GENERAL_INTENTS:
                yield Act(_GENERAL_INTENTS[intent], "general")
            else:
                yield from (
                    Act(intent, frame["service"].lower(), action["slot"], value) for value in action["values"] or [""]
                )
