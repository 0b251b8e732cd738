"""Saving and loading a chat as one line of the JSON Lines that `track` and `train` read."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from trippy_dst.core.dialogue import Turn, validate_text
from trippy_dst.core.errors import InputError
from trippy_dst.core.files import check_overwrite, write_atomically
from trippy_dst.core.json_fields import format_label, get_non_null_fields, normalize_field_names, parse_strict_json
from trippy_dst.core.schema import Schema
from trippy_dst.data.readers.jsonl import parse_dialogue
from trippy_dst.pipelines.chat.session import ChatSession

FORMAT_VERSION = 1
_TURN_FIELDS = ("user", "system", "system_acts", "state", "user_acts", "intent")


def save_chat(session: ChatSession, path: Path, overwrite: bool = False) -> None:
    """Write `session` to `path`. An existing file is replaced only with `overwrite`."""
    if path.is_dir():
        raise InputError(f"{path} is a directory: name a file")
    check_overwrite(path, overwrite)
    turns = [{name: getattr(turn, name) for name in _TURN_FIELDS} for turn in session.turns]
    record = {"format": FORMAT_VERSION, "id": path.stem, "turns": turns, "reply": session.reply.text}
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(record, ensure_ascii=False) + "\n", encoding="utf-8")


def load_chat(session: ChatSession, path: Path) -> None:
    """Replace the turns of `session` by those in `path`. An invalid file leaves `session` unchanged."""
    record = parse_strict_json(path.read_bytes(), str(path))
    try:
        fields = get_non_null_fields(record, "a chat")
        _validate_format(fields.get("format", FORMAT_VERSION))
        turns = _parse_turns(fields, session.schema)
        reply = validate_text(fields.get("reply", ""), '"reply"')
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    session.replay_turns(turns, reply)


def _parse_turns(fields: dict[str, Any], schema: Schema) -> list[Turn]:
    """Parse the turns of a chat. The reader lower-cases labels for training, so verbatim ones get their case back."""
    slots = {slot.key.lower(): slot for slot in schema.slots}
    lower_case_schema = replace(schema, slots=tuple(replace(slot, key=key) for key, slot in slots.items()))
    turns = []
    for turn, record in zip(parse_dialogue(fields, "", lower_case_schema).turns, fields["turns"], strict=True):
        stored = normalize_field_names(get_non_null_fields(record, "a turn").get("state", {}), '"state"')
        state = turn.state and {
            slots[key].key: format_label(stored.get(key, value), slots[key].verbatim)
            for key, value in turn.state.items()
        }
        turns.append(replace(turn, state=state))
    return turns


def _validate_format(version: Any) -> None:
    if not re.fullmatch(r"[0-9]{1,9}", number := format_label(version)):
        raise InputError(f'"format" must be an integer, not {version!r:.40}')
    if int(number) > FORMAT_VERSION:
        raise InputError(
            f"this chat has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade trippy-dst"
        )
