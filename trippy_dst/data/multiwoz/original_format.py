"""MultiWOZ's original format: `data.json` with lists of validation and test IDs, or one file per split."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from trippy_dst.adapters.acts import read_acts
from trippy_dst.adapters.slot_names import to_unified_slot, to_unified_value
from trippy_dst.core.dialogue import BeliefState, Dialogue, Turn, split_slot_key
from trippy_dst.data.archives import (
    JSON_SUFFIXES,
    ArchiveMembers,
    find_split_files,
    load_json,
    load_member,
    open_members,
    report_format_errors,
)
from trippy_dst.data.corpus import SPLITS, Corpus
from trippy_dst.data.multiwoz.ontology import BARE_SCHEMA, TABLES

_FORMAT_NAME = "MultiWOZ's original format"
_ID_LIST_STEMS = {"validation": "vallistfile", "test": "testlistfile"}


def read_release(path: Path) -> Corpus:
    """Read `path`, the archive or directory of an official release: 2.0, 2.1 or 2.4."""
    with report_format_errors(_FORMAT_NAME, path), open_members(path) as members:
        split_by_id = {
            _parse_id(name): split for split, stem in _ID_LIST_STEMS.items() for name in _read_id_list(members, stem)
        }
        # 2.0 has no acts in its log; the system's acts are in a separate file.
        system_acts = load_member(members, "dialogue_acts.json", path) if "dialogue_acts.json" in members else {}
        splits: dict[str, list[Dialogue]] = {split: [] for split in SPLITS}
        for name, record in load_member(members, "data.json", path).items():
            splits[split_by_id.get(_parse_id(name), "train")].append(
                _parse_dialogue(name, record["log"], system_acts.get(_parse_id(name), {}))
            )
        databases = {
            table: load_member(members, f"{table}_db.json", path) for table in TABLES if f"{table}_db.json" in members
        }
    return Corpus(str(path), BARE_SCHEMA, splits, databases)


def read_release_states(path: Path) -> dict[str, list[BeliefState]]:
    """Return the states of each validation and test dialogue of the release at `path`, by ID, without parsing acts."""
    with report_format_errors(_FORMAT_NAME, path), open_members(path) as members:
        dialogue_ids = {_parse_id(name) for stem in _ID_LIST_STEMS.values() for name in _read_id_list(members, stem)}
        return {
            _parse_id(name): [dict(_parse_state(reply["metadata"])) for reply in record["log"][1::2]]
            for name, record in load_member(members, "data.json", path).items()
            if _parse_id(name) in dialogue_ids
        }


def read_split_files(path: Path, split: str) -> Corpus:
    """Read ConvLab's `train.json.zip`, `val.json.zip` and `test.json.zip` in `path`, or one file as `split`."""
    splits = {}
    for name, file in find_split_files(path, JSON_SUFFIXES, split).items():
        with report_format_errors(_FORMAT_NAME, file):
            splits[name] = [_parse_dialogue(key, record["log"], {}) for key, record in load_json(file).items()]
    return Corpus(str(path), BARE_SCHEMA, splits)


def attach_acts(dialogue: Dialogue, annotations: list[Any]) -> Dialogue:
    """Return `dialogue` with acts. `annotations` has one item per utterance, user first; a non-dict is unlabelled."""
    utterance_acts = [acts if isinstance(acts, dict) else None for acts in annotations]
    utterance_acts += [None] * (2 * len(dialogue.turns) - len(utterance_acts))
    turns = []
    previous_state: BeliefState = {}
    recent_domains: list[str] = []
    for turn, system, user in zip(dialogue.turns, [None, *utterance_acts[1::2]], utterance_acts[::2], strict=False):
        system_acts = read_acts(system, BARE_SCHEMA, previous_state, recent_domains)
        user_acts = None if user is None else read_acts(user, BARE_SCHEMA, previous_state, recent_domains)
        turns.append(replace(turn, system_acts=system_acts, user_acts=user_acts))
        changed_domains = [
            split_slot_key(key).domain for key, value in (turn.state or {}).items() if previous_state.get(key) != value
        ]
        recent_domains = list(
            dict.fromkeys([*(act.domain for act in user_acts or ()), *changed_domains, *recent_domains])
        )
        previous_state = turn.state or {}
    return replace(dialogue, turns=tuple(turns))


def to_state_key(domain: str, name: str) -> str | None:
    """Return ConvLab's key of the slot `name` in `domain`, or None if it is not tracked, as the bus domain's are."""
    key = f"{domain}-{to_unified_slot(domain, name)}"
    return key if key in BARE_SCHEMA.slot_indices else None


def _parse_id(name: str) -> str:
    return name.removesuffix(".json")


def _read_id_list(members: ArchiveMembers, stem: str) -> list[str]:
    """Return the lines of the ID list `stem`, which is plain text with the suffix `.txt` or `.json`."""
    return [name for file, read in members.items() if file.startswith(stem) for name in read().decode().split()]


def _parse_dialogue(name: str, log: list[dict[str, Any]], system_acts: dict[str, Any]) -> Dialogue:
    # The state after a user's turn is stored with the system's reply.
    turns = tuple(
        Turn(user["text"], system, state=dict(_parse_state(reply["metadata"])))
        for system, user, reply in zip(["", *(entry["text"] for entry in log[1::2])], log[::2], log[1::2], strict=False)
    )
    annotations = [
        entry.get("dialog_act", system_acts.get(str(index // 2 + 1)) if index % 2 else None)
        for index, entry in enumerate(log)
    ]
    return attach_acts(Dialogue(_parse_id(name), turns), annotations)


def _parse_state(metadata: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for domain, parts in metadata.items():
        booking = {f"book {name}": value for name, value in parts["book"].items() if name != "booked"}
        for name, value in {**parts["semi"], **booking}.items():
            if value and (key := to_state_key(domain, name)) and (label := to_unified_value(value).lower()):
                yield key, label
