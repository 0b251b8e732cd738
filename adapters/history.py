"""Reading ConvLab's `history`, which the tracker, an agent or an environment may append to."""

from collections.abc import Callable
from typing import Any, NamedTuple

from trippy_dst.core.errors import InputError

SYSTEM_SPEAKER, USER_SPEAKER = "sys", "user"
_SYSTEM_SPEAKERS = ("sys", "system")
_ENVIRONMENT_USER_SPEAKER = "usr"
_NULL_UTTERANCE = "null"
"""The system entry with which ConvLab's agent starts every dialogue."""

History = list[list[Any]]
"""Entries of [speaker, content]. Content is text, or acts where a pipeline has no NLG."""


class TurnPosition(NamedTuple):
    """Where the current turn starts in the history, and which of its two entries the history already has."""

    start_index: int
    has_system: bool
    has_user: bool


def validate_entry(entry: Any) -> tuple[str, Any]:
    """Return the speaker and content of the history entry `entry`; raise InputError if it is malformed."""
    if (
        not isinstance(entry, (list, tuple))
        or len(entry) != 2
        or not isinstance(entry[0], str)
        or not (entry[1] is None or isinstance(entry[1], (str, list, tuple, dict)))
    ):
        raise InputError(f"each entry of state['history'] must be [speaker, text or acts], not {entry!r:.80}")
    return entry[0], entry[1]


def is_system_entry(entry: Any) -> bool:
    """Return whether the speaker of `entry` is the system; raise InputError if `entry` is malformed."""
    return validate_entry(entry)[0] in _SYSTEM_SPEAKERS


def get_entry_content(entry: Any) -> Any:
    """Return the text or acts of the validated `entry`; '' for None and for the system's `null`."""
    speaker, content = entry
    return "" if content is None or (content == _NULL_UTTERANCE and speaker in _SYSTEM_SPEAKERS) else content


def locate_turn(history: History, user: Any, system: str | None, has_new_entries: bool) -> TurnPosition:
    """Return the position of the current turn in `history`.

    Args:
        history: the state's history.
        user: the user's utterance or acts.
        system: the system's utterance, or None to accept any trailing system entry.
        has_new_entries: whether the caller appended to `history`, so that its last entry may be the current turn's.
    """
    has_user = (
        has_new_entries
        and len(history) > 0
        and not is_system_entry(history[-1])
        and (not isinstance(user, str) or history[-1][1] == user)
    )
    index = len(history) - has_user
    has_system = (
        index > 0 and is_system_entry(history[index - 1]) and system in (None, get_entry_content(history[index - 1]))
    )
    return TurnPosition(index - has_system, has_system, has_user)


def get_recent_utterance_pairs(
    history: History, end_index: int, max_turns: int, format_content: Callable[[Any], str]
) -> list[tuple[str, str]]:
    """Return the (system, user) texts of the last `max_turns` turns in `history[:end_index]`, oldest first.

    `format_content` converts an entry's text or acts to text. ConvLab's `Environment` appends each turn a second
    time, with the speaker `usr`; that duplicate is skipped.
    """
    pairs: list[tuple[str, str]] = []
    index = end_index
    while index > 0 and len(pairs) < max_turns:
        index -= 1
        user_entry = history[index]
        if is_system_entry(user_entry):
            continue
        system_text = ""
        if index > 0 and is_system_entry(history[index - 1]):
            index -= 1
            original_entries = [history[index], [USER_SPEAKER, user_entry[1]]]
            if user_entry[0] == _ENVIRONMENT_USER_SPEAKER and history[max(index - 2, 0) : index] == original_entries:
                continue
            system_text = format_content(get_entry_content(history[index]))
        pairs.append((system_text, format_content(get_entry_content(user_entry))))
    return pairs[::-1]
