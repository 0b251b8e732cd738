"""The project's own format: JSON Lines, one dialogue per line."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from trippy_dst.adapters.acts import parse_acts, read_acts
from trippy_dst.core.date_context import prefers_past
from trippy_dst.core.date_parsing import parse_date
from trippy_dst.core.dialogue import DONTCARE, BeliefState, Dialogue, Turn, parse_reference_time, validate_text
from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import format_label, get_non_null_fields, normalize_field_names
from trippy_dst.core.normalization import ValueNormalizer, make_match_key
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.core.schema_formats import load_schema
from trippy_dst.data.archives import find_split_files
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.json_lines import read_json_records
from trippy_dst.data.readers.chat_messages import convert_messages
from trippy_dst.data.schema_inference import infer_acts_and_intents

JSONL_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TURN_FIELDS = ("user", "system", "system_acts", "state", "user_acts", "intent", "meta")


def read_dialogues(stream: BinaryIO, name: str, schema: Schema, with_labels: bool = True) -> Iterator[Dialogue]:
    """Yield the dialogues of `stream` as they arrive. `name` is its name in errors; see also `parse_dialogue`."""
    for record in read_json_records(stream, name):
        try:
            yield parse_dialogue(record.content, str(record.number), schema, with_labels)
        except InputError as error:
            raise InputError(f"{record.location}: {error}") from None


def parse_dialogue(record: Any, default_id: str, schema: Schema, with_labels: bool = True) -> Dialogue:
    """Validate one decoded JSON record and return it as a dialogue.

    Args:
        record: The JSON value.
        default_id: The ID of a record without an `id` field.
        schema: The slots and intents that labels may name.
        with_labels: Whether to read and validate `state`, `user_acts` and `intent`.
    """
    record = get_non_null_fields(record, "a dialogue")
    if "turns" not in record and isinstance(record.get("messages"), list):
        record["turns"] = convert_messages(record["messages"])
    if not isinstance(record.get("turns"), list):
        raise InputError(
            'a dialogue needs "turns", a list such as [{"user": "a cheap hotel, please"}], '
            'or "messages", a list such as [{"role": "user", "content": "a cheap hotel, please"}]'
        )
    turns = []
    for turn_number, turn in enumerate(record["turns"], start=1):
        try:
            turns.append(_parse_turn(get_non_null_fields(turn, "a turn", _TURN_FIELDS), schema, with_labels))
        except InputError as error:
            raise InputError(f"turn {turn_number}: {error}") from None
    if type(dialogue_id := record.get("id", default_id)) not in (str, int):
        raise InputError(f'"id" must be a string or an integer, not {type(dialogue_id).__name__}')
    reference_time = parse_reference_time(record["reference_time"]) if "reference_time" in record else None
    return Dialogue(dialogue_id, tuple(turns), reference_time=reference_time)


def _parse_turn(fields: dict[str, Any], schema: Schema, with_labels: bool) -> Turn:
    if "user" not in fields:
        raise InputError('the field "user" is missing')
    user, system = validate_text(fields["user"], '"user"'), validate_text(fields.get("system", ""), '"system"')
    # The domain of a Booking act depends on the tracked state, so it is resolved when the turn is tracked.
    system_acts = parse_acts(fields.get("system_acts"), schema)
    if not with_labels:
        return Turn(user, system, system_acts)
    intent = validate_text(fields.get("intent", ""), '"intent"').strip().lower()
    if intent and schema.intents and intent not in schema.intents:
        raise InputError(f"unknown intent {intent!r}; the schema has {', '.join(schema.intents)}")
    state = _parse_state(fields["state"], schema) if "state" in fields else None
    user_acts = read_acts(fields["user_acts"], schema) if "user_acts" in fields else None
    return Turn(user, system, system_acts, state, user_acts, intent or None)


def _parse_state(content: Any, schema: Schema) -> BeliefState:
    # The key of a verbatim slot may have capitals.
    state, slots_by_key = {}, {slot.key.lower(): slot for slot in schema.slots}
    for key, value in flatten_state(content).items():
        if (slot := slots_by_key.get(key)) is None:
            raise InputError(f"unknown slot {key!r:.80}; the schema has {', '.join(schema.slot_indices)}")
        if isinstance(value, (list, dict)):
            raise InputError(f"the value of {key!r} must be a string, not {type(value).__name__}")
        if label := format_label(value, keep_case=slot.verbatim):
            state[slot.key] = validate_text(label, f"the value of {key!r}")
    return state


def flatten_state(content: Any) -> dict[str, Any]:
    """Return the values by slot key, from a state that is flat or nested by domain."""
    values: dict[str, Any] = {}
    for name, value in normalize_field_names(content, '"state"').items():
        entries = {name: value}
        if isinstance(value, dict) and "-" not in name:
            entries = {f"{name}-{slot}": label for slot, label in normalize_field_names(value, name).items()}
        if duplicate_keys := entries.keys() & values.keys():
            raise InputError(f'"state" gives {min(duplicate_keys)!r} twice')
        values.update(entries)
    return values


def read_jsonl(path: Path, schema: Schema | None, split: str) -> Corpus:
    """Read a labelled corpus and normalize its labels.

    Args:
        path: A directory of `train.jsonl`, `validation.jsonl` and `test.jsonl`, or one file.
        schema: The corpus's schema; None loads `schema.json` from the same directory.
        split: The split that a single file becomes.
    """
    schema_path = (path if path.is_dir() else path.parent) / "schema.json"
    if schema is None and not schema_path.is_file():
        raise InputError(f"{path} needs a schema: pass --schema FILE, or put schema.json in the same directory")
    schema = schema or load_schema(schema_path)
    normalizers = {slot.key: (slot, ValueNormalizer(slot)) for slot in schema.slots}
    splits = {}
    for name, file in find_split_files(path, JSONL_SUFFIXES, split).items():
        with file.open("rb") as stream:
            splits[name] = [
                _normalize_labels(dialogue, normalizers) for dialogue in read_dialogues(stream, str(file), schema)
            ]
        if splits[name] and all(turn.state is None for dialogue in splits[name] for turn in dialogue.turns):
            raise InputError(f'{file}: no turn has a "state", which training and evaluation require')
    return Corpus(str(path), infer_acts_and_intents(schema, splits.get("train", [])), splits)


def _normalize_labels(dialogue: Dialogue, normalizers: dict[str, tuple[Slot, ValueNormalizer]]) -> Dialogue:
    def normalize_state(state: BeliefState) -> BeliefState:
        return {
            key: _normalize_label(label, *normalizers[key], dialogue.reference_time) for key, label in state.items()
        }

    turns = (replace(turn, state=turn.state and normalize_state(turn.state)) for turn in dialogue.turns)
    return replace(dialogue, turns=tuple(turns))


def _normalize_label(label: str, slot: Slot, normalizer: ValueNormalizer, reference_time: datetime | None) -> str:
    """Return `label` in the tracker's output form (`19:00` for `7 pm`), without fuzzy matching to known values.

    A date in words is resolved against `reference_time`, and stays in words if that is None.
    """
    forms = []
    for form in label.split("|"):
        value = normalizer.normalize_value(form)
        if slot.kind == "date" and reference_time:
            day = parse_date(value, reference_time.date(), prefer_past=prefers_past(slot))
            value = day.isoformat() if day else value
        is_equivalent = (
            value == DONTCARE
            or make_match_key(value) == make_match_key(form)
            or make_match_key(form) in map(make_match_key, slot.aliases)
        )
        forms.append(value if value and (is_equivalent or slot.kind != "text") else form)
    return "|".join(forms)
