"""Conversion of a chat log, a list of `{"role": ..., "content": ...}` messages, to turns."""

from itertools import groupby
from typing import Any

from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import format_label, get_non_null_fields

_SPEAKER_ROLES = ("user", "assistant")
_SKIPPED_ROLES = ("system", "developer", "tool", "function")
_TEXT_PART_TYPES = ("text", "input_text", "output_text")


def convert_messages(messages: list[Any]) -> list[dict[str, str]]:
    """Return one `{"system": ..., "user": ...}` turn for each run of user messages in `messages`.

    Messages without text, such as tool calls and their results, are skipped, as is a final assistant message.
    """
    utterances = []
    for message_number, message in enumerate(messages, start=1):
        try:
            role, text = _parse_message(message)
        except InputError as error:
            raise InputError(f"message {message_number}: {error}") from None
        if text.strip():
            utterances.append((role, text))
    turns, system = [], ""
    for role, run in groupby(utterances, key=lambda utterance: utterance[0]):
        text = "\n".join(text for _, text in run)
        if role == "user":
            turns.append({"system": system, "user": text})
        else:
            system = text
    return turns


def _parse_message(message: Any) -> tuple[str, str]:
    fields = get_non_null_fields(message, "a message")
    role, content = format_label(fields.get("role")), fields.get("content", "")
    if role in _SKIPPED_ROLES:
        return role, ""
    if role not in _SPEAKER_ROLES:
        raise InputError(f'"role" must be one of {", ".join(_SPEAKER_ROLES + _SKIPPED_ROLES)}, not {role!r:.80}')
    if role == "user" and "content" not in map(format_label, message):
        raise InputError('the field "content" is missing')
    parts = content if isinstance(content, list) else [content]
    return role, "\n".join(filter(None, map(_get_part_text, parts)))


def _get_part_text(part: Any) -> str:
    if isinstance(part, dict):
        fields = get_non_null_fields(part, "a content part")
        part = fields.get("text") if format_label(fields.get("type", "text")) in _TEXT_PART_TYPES else ""
    if not isinstance(part, str):
        raise InputError('"content" must be a string, null, or a list of parts such as {"type": "text", "text": "hi"}')
    return part
