"""Grounding of labels in user utterances: a label moves to the turn that supports it, or is deleted."""

import re
from collections.abc import Callable, Iterable
from itertools import takewhile

from rapidfuzz import fuzz

from trippy_dst.core.dialogue import DONTCARE
from trippy_dst.core.time_number_parsing import parse_number
from trippy_dst.multiwoz.label_repair.annotated_dialogue import (
    AFFIRMATION_PATTERN,
    REMOVED,
    AnnotatedDialogue,
    AnnotatedTurn,
    get_domain,
    get_opposite_slot,
    get_slot_name,
)
from trippy_dst.multiwoz.label_repair.constraint_extraction import (
    AMENITY_PATTERNS,
    PARTY_SIZE_PATTERN,
    STAY_LENGTH_PATTERN,
)

_NEARBY = r"same|near|close|nearby|walking|next to|around (?:there|the)|that (?:area|part|side)|the area"
# Patterns that imply a value of the slot without containing it.
_PARAPHRASES = {
    name: re.compile(rf"\b(?:{pattern})")
    for name, pattern in {
        "area": rf"{_NEARBY}|cent|middle|heart|down ?town|nort|sout|east|west",
        "price range": r"same|similar|budget|afford|money|cost|expens|pric(?:ed|ey|y)|fancy|nice|best|splurge|luxur"
        r"|mid|reasonabl|average|high|low|econom|mod|cheap|posh|class",
        "book people": r"same (?:\w+ ){0,3}(?:group|people|party|number|amount|guests)"
        r"|(?:(?:just|only)(?: for| be)?|be|is|and) me\b|me and|only (?:guest|one|person)|myself|us\b|alone|solo|wife"
        r"|husband|friend|partner|family|both|couple|everyone|group"
        r"|party|a (?:ticket|seat)|single|people|as well",
        "book stay": r"same (?:length|number|amount|stay|duration)|night|week|days",
        "book day": r"same|that (?:day|night|evening)|today|tomorrow|tonight|the day|as well",
        "day": r"same|that (?:day|night|evening)|today|tomorrow|tonight|the day|as well",
        "stars": r"stars?\b|rat(?:ed|ing)",
        "departure": r"from (?:here|there|town)|leave (?:here|there|town)|out of town|back\b|return",
        "destination": r"(?:get|gets|go|arrives?|arriving|be|train|me|us) (?:here|there)|to town|back\b|return",
        "book time": r"same|noon|\d:?\d\d",
        "arrive by": r"reserv|booking|booked|in time|on time|noon",
        "leave at": r"noon",
        "type": r"fun\b|club|danc|art\b|galler|church|sport|music|show|film|movie|water|school|universit|histor|outdoor"
        r"|building|b ?(?:&|and) ?b|bed and breakfast|guest|punt|play",
        "food": r"pizza|sushi|curry|steak|burger|fish|local|pub\b|americ",
    }.items()
}
_COUNT_PATTERNS = {"book people": PARTY_SIZE_PATTERN, "book stay": STAY_LENGTH_PATTERN}
_OFFER_OR_BOOKING = re.compile(r"@|\btr\d|\b(?:book|reserv|anything else|more info)")
_HOTEL_AS_TYPE = re.compile(
    r"guest ?house|\btype\b|\b(?:be|is|prefer|rather have|actual|proper|real|regular) (?:in )?(?:an? )?hotel"
    r"|(?:stars?|expensive) hotel"
)
_RETRACTION = re.compile(
    r"\b(?:another|different|other|instead|else|any|forget|never ?mind|how about|what about|try|change|actually)\b"
)


def ground_labels(dialogue: AnnotatedDialogue) -> None:
    """Move or delete the labels of `dialogue` that their turn does not mention. Skip names and taxi endpoints."""
    for turn_index, turn in enumerate(dialogue.turns):
        for slot_key, value in list(turn.changes.items()):
            if value in (REMOVED, DONTCARE) or get_slot_name(slot_key) == "name" or _is_taxi_endpoint(slot_key):
                continue
            if value == dialogue.get_value(slot_key, turn_index - 1):
                del turn.changes[slot_key]
            elif not _is_mentioned(dialogue, turn, slot_key, value):
                _relocate_label(dialogue, turn_index, slot_key, value)


def drop_generic_hotel(dialogue: AnnotatedDialogue) -> None:
    """Delete `hotel-type=hotel` from `dialogue` where `hotel` means any lodging.

    MultiWOZ 2.1 labels about one third of such mentions as a type, at random.
    """
    for turn in dialogue.turns:
        is_explicit_type = "guest" in turn.system or _HOTEL_AS_TYPE.search(turn.user)
        if turn.changes.get("hotel-type") == "hotel" and not is_explicit_type:
            del turn.changes["hotel-type"]


def drop_spurious_deletions(dialogue: AnnotatedDialogue) -> None:
    """Keep a deletion in `dialogue` only if the user retracts the value and the next change does not restore it."""
    for turn_index, turn in enumerate(dialogue.turns):
        for slot_key in [key for key, value in turn.changes.items() if value == REMOVED]:
            later_changes = (later.changes for later in dialogue.turns[turn_index + 1 :])
            next_value = next((changes[slot_key] for changes in later_changes if slot_key in changes), None)
            is_retracted = turn.has_domain(get_domain(slot_key)) and (
                _RETRACTION.search(turn.user) or (get_slot_name(slot_key) == "name" and turn.constraints)
            )
            if not is_retracted or next_value == dialogue.get_value(slot_key, turn_index - 1) or "book" in slot_key:
                del turn.changes[slot_key]


def _relocate_label(dialogue: AnnotatedDialogue, turn_index: int, slot_key: str, value: str) -> None:
    turn = dialogue.turns[turn_index]
    earlier_turns = _find_candidate_turns(reversed(dialogue.turns[:turn_index]), slot_key)
    later_turns = _find_candidate_turns(dialogue.turns[turn_index + 1 :], slot_key)

    def find_turn(turns: list[AnnotatedTurn], is_match: Callable[..., bool]) -> AnnotatedTurn | None:
        return next((other for other in turns if is_match(dialogue, other, slot_key, value)), None)

    mention_turn = find_turn(earlier_turns, _is_unambiguously_mentioned)
    if mention_turn is None and _is_implied(dialogue, turn, slot_key, value):
        return
    del turn.changes[slot_key]
    target_turn = (
        mention_turn
        or find_turn(earlier_turns, _is_referenced_or_affirmed)
        or find_turn(later_turns, _is_unambiguously_mentioned)
    )
    if target_turn:
        target_turn.changes[slot_key] = value


def _find_candidate_turns(turns: Iterable[AnnotatedTurn], slot_key: str) -> list[AnnotatedTurn]:
    """Return the `turns` in the domain of `slot_key`, up to the first turn that changes that slot."""
    unchanged_turns = takewhile(lambda turn: slot_key not in turn.changes, turns)
    return [turn for turn in unchanged_turns if turn.has_domain(get_domain(slot_key))]


def _is_mentioned(dialogue: AnnotatedDialogue, turn: AnnotatedTurn, slot_key: str, value: str) -> bool:
    if slot_key in AMENITY_PATTERNS:
        return bool(AMENITY_PATTERNS[slot_key].search(turn.user))
    if value in turn.constraints.get(slot_key, ()):
        return True
    if value in turn.constraints.get(get_opposite_slot(slot_key), ()):
        return False
    return bool(dialogue.mention_finder.find_spans(slot_key, value, turn.user))


def _is_unambiguously_mentioned(dialogue: AnnotatedDialogue, turn: AnnotatedTurn, slot_key: str, value: str) -> bool:
    """Return whether `turn` mentions `value` for `slot_key` and no other slot, as required to move a label there."""
    if value in turn.constraints.get(slot_key, ()):
        return True
    if (
        slot_key in AMENITY_PATTERNS
        or get_slot_name(slot_key) == "area"
        or any(value in values for values in turn.constraints.values())
    ):
        return False
    spans = dialogue.mention_finder.find_spans(slot_key, value, turn.user)
    if value.isdecimal():
        return any(turn.user[:start].endswith("for ") for start, _ in spans)
    return any(not turn.user[:start].endswith("the ") or slot_key != "hotel-type" for start, _ in spans)


def _is_implied(dialogue: AnnotatedDialogue, turn: AnnotatedTurn, slot_key: str, value: str) -> bool:
    if not turn.has_domain(get_domain(slot_key)):
        return False
    paraphrase = _PARAPHRASES.get(get_slot_name(slot_key))
    if paraphrase and paraphrase.search(turn.user) and slot_key not in turn.constraints:
        return True
    return _is_referenced_or_affirmed(dialogue, turn, slot_key, value) or _is_misspelled(turn, slot_key, value)


def _is_referenced_or_affirmed(dialogue: AnnotatedDialogue, turn: AnnotatedTurn, slot_key: str, value: str) -> bool:
    """Return whether the user refers to another slot or affirms a proposal of `value` (`Shall I try the north?`)."""
    if get_slot_name(slot_key) == "area" and re.search(
        r"\bsame (?:area|part|side|location)|\b(?:near|close to) (?:the|my)\b", turn.user
    ):
        return True
    question = turn.system_question
    if slot_key in AMENITY_PATTERNS:
        return bool(AMENITY_PATTERNS[slot_key].search(question)) and not _OFFER_OR_BOOKING.search(question)
    if not AFFIRMATION_PATTERN.search(turn.user):
        return False
    if get_slot_name(slot_key) in _COUNT_PATTERNS:
        return any(
            parse_number(match[0]) == value for match in _COUNT_PATTERNS[get_slot_name(slot_key)].finditer(turn.system)
        )
    if "book" in slot_key or slot_key in ("train-day", "train-departure", "train-destination"):
        return bool(dialogue.mention_finder.find_spans(slot_key, value, turn.system))
    is_proposal = not _OFFER_OR_BOOKING.search(question) and not re.search(r"@|\btr\d", turn.system)
    proposal = question if get_domain(slot_key) == "train" or turn.constraints else turn.system
    return is_proposal and bool(dialogue.mention_finder.find_spans(slot_key, value, proposal))


def _is_misspelled(turn: AnnotatedTurn, slot_key: str, value: str) -> bool:
    """Return whether `turn` has `value` with a typo or number format that the normalizer does not recognize."""
    if re.fullmatch(r"\d\d:\d\d", value):
        hour, minute = int(value[:2]), value[3:]
        return bool(re.search(rf"(?<!\d)0?(?:{hour}|{hour % 12})\W{{0,2}}{minute}", turn.user))
    if value.isdecimal():
        return bool(re.search(rf"(?<![\d:]){value}(?![\d:])", turn.user))
    first_word = value.split()[0]
    return (
        slot_key not in AMENITY_PATTERNS
        and get_slot_name(slot_key) != "area"
        and not any(value in values for values in turn.constraints.values())
        and any(fuzz.ratio(word, first_word, score_cutoff=75) for word in re.findall(r"[a-z]+", turn.user))
    )


def _is_taxi_endpoint(slot_key: str) -> bool:
    return slot_key in ("taxi-departure", "taxi-destination")
