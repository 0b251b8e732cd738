"""Typing noise for user utterances: letter case, punctuation, typos, abbreviations and emoji."""

import random
import re
from dataclasses import dataclass, replace

from trippy_dst.core.dialogue import DONTCARE, BeliefState, Dialogue, Turn
from trippy_dst.core.time_number_parsing import NUMBER_WORDS
from trippy_dst.labeling.mention_finder import MentionFinder, Span
from trippy_dst.multiwoz.augmentation.value_pools import POOL_BY_SLOT

_TIME_SLOT_SUFFIXES = ("-book time", "-leave at", "-arrive by")
_KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_ADJACENT_KEYS = {
    letter: row[max(index - 1, 0) : index] + row[index + 1 : index + 2]
    for row in _KEYBOARD_ROWS
    for index, letter in enumerate(row)
}
_ABBREVIATIONS = {
    "please": ("pls", "plz"),
    "thanks": ("thx", "thanx", "ty"),
    "you": ("u",),
    "your": ("ur",),
    "are": ("r",),
    "people": ("ppl",),
    "and": ("&", "n", "+"),
    "with": ("w/", "w"),
    "without": ("w/o",),
    "nights": ("nites", "nts"),
    "okay": ("ok", "k"),
    "number": ("num", "nr"),
    "something": ("smth", "sth"),
    "restaurant": ("resturant", "restaraunt", "resto"),
    "address": ("addr", "adress"),
    "about": ("abt",),
    "actually": ("actualy", "acc"),
    "before": ("b4",),
    "at": ("@",),
    "the": ("the", "teh", "da"),
    "to": ("to", "to", "2"),
    "from": ("frm", "form"),
    "what": ("wat", "wot"),
    "would": ("wud",),
    "could": ("cud",),
    "need": ("need", "nd"),
    "somewhere": ("somewere", "sumwhere"),
    "really": ("rly",),
    "because": ("cos", "bc"),
    "tickets": ("tix",),
    "minutes": ("mins",),
    "reservation": ("res", "resevation"),
    "accommodation": ("accomodation", "accom"),
}
_EMOJI = (" 🙂", " 🙏", " 😊😊", " :)", " ✨", "!!", "!!!", "...", " x", " lol")
_WORD = re.compile(r"[A-Za-z]+")
_PUNCTUATION = re.compile(r"[,.!?;:]+(?=\s|$)")


@dataclass(frozen=True)
class _NoiseProfile:
    """The noise settings, sampled once per dialogue."""

    case: str
    punctuation: str
    apostrophes: str
    emoji_rate: float
    typo_rate: float
    abbreviation_rate: float


def add_typing_noise(dialogue: Dialogue, mention_finder: MentionFinder, rng: random.Random) -> Dialogue:
    """Return a copy of `dialogue` with noise in its user utterances.

    Args:
        dialogue: A labelled dialogue. Its labels and system utterances are unchanged.
        mention_finder: Verifies that every value with a span in the original text still has one.
        rng: The source of randomness.
    """
    profile = _NoiseProfile(
        case=rng.choices(["unchanged", "lower", "upper"], [30, 67, 3])[0],
        punctuation=rng.choices(["unchanged", "no final", "none", "spaced"], [25, 30, 35, 10])[0],
        apostrophes=rng.choices(["unchanged", "none", "curly", "split"], [35, 40, 15, 10])[0],
        emoji_rate=rng.choice([0, 0, 0, 0, 0.4]),
        typo_rate=rng.choice([0, 0, 0.06, 0.18]),
        abbreviation_rate=rng.choice([0, 0, 0, 0.6]),
    )
    turns = []
    for previous_state, turn in zip([{}, *dialogue.states], dialogue.turns, strict=False):
        turns.append(
            replace(
                turn,
                user=_perturb_utterance(
                    turn.user, _get_span_values(previous_state, turn), profile, mention_finder, rng
                ),
            )
        )
    return replace(dialogue, turns=tuple(turns))


def _get_span_values(previous_state: BeliefState, turn: Turn) -> list[tuple[str, str]]:
    informed_values = {(key, value) for key, value in (turn.state or {}).items() if previous_state.get(key) != value}
    informed_values |= {
        (act.slot_key, act.value) for act in turn.user_acts or () if act.value and act.slot_key in (turn.state or {})
    }
    return sorted(
        (key, value)
        for key, value in informed_values
        if value != DONTCARE and (key in POOL_BY_SLOT or key.endswith(_TIME_SLOT_SUFFIXES))
    )


def _perturb_utterance(
    text: str,
    span_values: list[tuple[str, str]],
    profile: _NoiseProfile,
    mention_finder: MentionFinder,
    rng: random.Random,
) -> str:
    value_spans = sorted(
        (span, key, value) for key, value in span_values for span in _find_value_spans(key, value, text, mention_finder)
    )
    parts, offset = [], 0
    for (start, end), slot_key, value in value_spans:
        if start < offset:
            parts.append(text[offset:end])
        else:
            surface_form = text[start:end]
            if slot_key in POOL_BY_SLOT and len(surface_form) > 5 and rng.random() < 2 * profile.typo_rate:
                misspelled = _add_typo(surface_form, rng)
                surface_form = (
                    misspelled if mention_finder.normalize_value(slot_key, misspelled) == value else surface_form
                )
            parts += [_perturb_non_value_text(text[offset:start], profile, rng), surface_form]
        offset = max(offset, end)
    noisy_text = "".join([*parts, _perturb_non_value_text(text[offset:], profile, rng)])
    if profile.punctuation == "no final":
        noisy_text = noisy_text.rstrip(".!?")
    if rng.random() < profile.emoji_rate:
        noisy_text = noisy_text.rstrip(".") + rng.choice(_EMOJI)
    noisy_text = {"lower": noisy_text.lower(), "upper": noisy_text.upper()}.get(profile.case, noisy_text)
    # Discard noise that changes a value: without its comma, `at 7, two people` parses as 7:02.
    has_all_values = noisy_text.strip() and all(
        _find_value_spans(key, value, noisy_text, mention_finder) for _, key, value in value_spans
    )
    return noisy_text if has_all_values else text


def _find_value_spans(slot_key: str, value: str, text: str, mention_finder: MentionFinder) -> list[Span]:
    """Return spans of `value` in `text`. An exact match skips the pattern compilation of `find_spans`."""
    start = text.lower().find(value) if slot_key in POOL_BY_SLOT and text.isascii() else -1
    end = start + len(value)
    if start >= 0 and not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
        return [(start, end)]
    return mention_finder.find_spans(slot_key, value, text)


def _perturb_non_value_text(text: str, profile: _NoiseProfile, rng: random.Random) -> str:
    def perturb_word(match: re.Match[str]) -> str:
        word = match[0]
        if word.lower() in _ABBREVIATIONS and rng.random() < profile.abbreviation_rate:
            return rng.choice(_ABBREVIATIONS[word.lower()])
        # Numbers above 8 are not categorical, and a misspelled span (`thirtern`) cannot be parsed.
        is_protected = len(word) < 5 or NUMBER_WORDS.get(word.lower(), 0) > 8
        return _add_typo(word, rng) if not is_protected and rng.random() < profile.typo_rate else word

    text = _WORD.sub(perturb_word, text)
    if profile.apostrophes == "split":
        text = text.replace("n't", " n't")
    text = text.replace("'", {"none": "", "curly": "’"}.get(profile.apostrophes, "'"))
    if profile.punctuation == "none":
        return _PUNCTUATION.sub("", text)
    return _PUNCTUATION.sub(r" \g<0>", text) if profile.punctuation == "spaced" else text


def _add_typo(word: str, rng: random.Random) -> str:
    """Delete, duplicate, transpose or substitute one letter of `word`, other than the first."""
    index = rng.randrange(1, len(word) - 1)
    letter, next_letter = word[index], word[index + 1]
    adjacent_key = rng.choice(_ADJACENT_KEYS.get(letter, letter))
    replacement = rng.choice([next_letter, letter * 2 + next_letter, next_letter + letter, adjacent_key + next_letter])
    return word[:index] + replacement + word[index + 2 :]
