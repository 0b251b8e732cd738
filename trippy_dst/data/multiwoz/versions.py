"""MultiWOZ 2.1, 2.2 and 2.4, each with ConvLab's slot names and our schema."""

from dataclasses import replace
from pathlib import Path

from trippy_dst.core.dialogue import BeliefState, Dialogue, split_slot_key
from trippy_dst.core.errors import InputError
from trippy_dst.core.normalization import ValueNormalizer
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.archives import load_json, report_format_errors
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.multiwoz.ontology import BARE_SCHEMA, TABLES
from trippy_dst.data.multiwoz.original_format import attach_acts, read_release_states, to_state_key
from trippy_dst.data.multiwoz.schema import build_multiwoz_schema
from trippy_dst.data.readers.sgd import find_companion_file, find_dialogue_files, read_sgd
from trippy_dst.data.readers.unified import read_unified


def is_multiwoz(schema: Schema) -> bool:
    """Return whether `schema` has every slot of MultiWOZ's state, under any version's names."""
    return {to_state_key(slot.domain, slot.name) for slot in schema.slots} >= BARE_SCHEMA.slot_indices.keys()


def attach_multiwoz_schema(corpus: Corpus) -> Corpus:
    """Return `corpus` with the MultiWOZ schema. Without databases, the name slots have no known values."""
    databases = {table: corpus.databases.get(table, []) for table in TABLES}
    return replace(corpus, schema=build_multiwoz_schema(replace(corpus, schema=BARE_SCHEMA, databases=databases)))


def read_multiwoz21(directory: Path) -> Corpus:
    """Read ConvLab's unified archive in `directory`."""
    return attach_multiwoz_schema(read_unified(_require_file(directory / "data.zip")))


def read_multiwoz24(directory: Path) -> Corpus:
    """Return 2.1's validation and test dialogues with the corrected states of the archive in `directory`."""
    archive = _require_file(directory / "MULTIWOZ2.4.zip")
    corpus, states = read_multiwoz21(directory.parent / "multiwoz21"), read_release_states(archive)
    with report_format_errors("the format of MultiWOZ 2.4's labels", archive):
        splits = {
            split: [_replace_states(dialogue, states[str(dialogue.id)]) for dialogue in corpus.get_split(split)]
            for split in ("validation", "test")
        }
    return replace(corpus, splits=splits)


def read_multiwoz22(directory: Path) -> Corpus:
    """Read the published files of MultiWOZ 2.2 in `directory`."""
    if not find_dialogue_files(directory, "train"):
        raise InputError(f"{directory} has no dialogues: run `trippy-dst data fetch multiwoz22`")
    return convert_multiwoz22(read_sgd(directory), directory)


def _require_file(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path} is missing: run `trippy-dst data fetch {path.parent.name}`, or set TRIPPY_DST_DATA")
    return path


def convert_multiwoz22(corpus: Corpus, path: Path) -> Corpus:
    """Return `corpus`, read from `path` by `read_sgd`, with ConvLab's slot names and the acts of `dialog_acts.json`."""
    acts_file = find_companion_file(find_dialogue_files(path, "train").popitem()[1][0], "dialog_acts.json")
    acts = load_json(acts_file) if acts_file else {}
    time_normalizers = {
        slot.key: ValueNormalizer(slot) for slot in attach_multiwoz_schema(corpus).schema.slots if slot.kind == "time"
    }

    def convert_dialogue(dialogue: Dialogue) -> Dialogue:
        # MultiWOZ is scored per turn, so its frames are not kept as `domains`.
        turns = tuple(
            replace(turn, state=_convert_state(turn.state or {}, time_normalizers), domains=())
            for turn in dialogue.turns
        )
        acts_by_turn = acts.get(f"{dialogue.id}.json", {})
        annotations = [acts_by_turn.get(str(index), {}).get("dialog_act") for index in range(2 * len(turns))]
        return attach_acts(replace(dialogue, turns=turns), annotations)

    with report_format_errors("the format of MultiWOZ 2.2's acts", acts_file or path):
        splits = {split: list(map(convert_dialogue, dialogues)) for split, dialogues in corpus.splits.items()}
    renamed = attach_multiwoz_schema(replace(corpus, splits=splits))
    return replace(renamed, schema=_set_categorical_values(renamed.schema, list(corpus.schema.slots)))


def _convert_state(state: BeliefState, time_normalizers: dict[str, ValueNormalizer]) -> BeliefState:
    """Return `state` with ConvLab's slot keys, and with HH:MM as the first form of each time."""
    renamed = {key: value for name, value in state.items() if (key := to_state_key(*split_slot_key(name)))}
    for key in renamed.keys() & time_normalizers.keys():
        forms = renamed[key].split("|")
        renamed[key] = "|".join(dict.fromkeys([time_normalizers[key].normalize_value(forms[0]), *forms]))
    return renamed


def _set_categorical_values(schema: Schema, source_slots: list[Slot]) -> Schema:
    """Return `schema` with the normalized categorical values of `source_slots`, which are those of 2.2's schema."""
    values_by_key = {to_state_key(slot.domain, slot.name): slot.values for slot in source_slots}
    slots = (
        replace(
            slot,
            values=tuple(dict.fromkeys(map(ValueNormalizer(slot).normalize_value, values_by_key.get(slot.key, ())))),
        )
        for slot in schema.slots
    )
    return replace(schema, slots=tuple(slots))


def _replace_states(dialogue: Dialogue, states: list[BeliefState]) -> Dialogue:
    if len(states) != len(dialogue.turns):
        raise ValueError(f"{dialogue.id} has {len(dialogue.turns)} turns, not {len(states)}")
    turns = (replace(turn, state=state) for turn, state in zip(dialogue.turns, states, strict=True))
    return replace(dialogue, turns=tuple(turns))
