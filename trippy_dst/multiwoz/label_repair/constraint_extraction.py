"""Extraction of explicit constraints from user utterances. The patterns favor precision over recall."""

import re
from collections.abc import Iterator

from trippy_dst.core.time_number_parsing import TIME_PATTERN, parse_number, parse_time_match
from trippy_dst.multiwoz.label_repair.annotated_dialogue import AnnotatedDialogue, AnnotatedTurn
from trippy_dst.multiwoz.label_repair.gazetteer import VENUE_DOMAINS, Entity

Constraint = tuple[str, str, int]
"""A slot key, its value and the character offset of the mention."""

BOOKABLE_DOMAINS = ("hotel", "restaurant", "train")
DAY_SLOTS = {"hotel": "hotel-book day", "restaurant": "restaurant-book day", "train": "train-day"}
AMENITY_PATTERNS = {
    "hotel-parking": re.compile(r"\bparking\b"),
    "hotel-internet": re.compile(r"\b(?:wi[- ]?fi|internet)\b"),
}

_COUNT = r"(?<![:\d.])\b([1-8]|one|two|three|four|five|six|seven|eight)"
PARTY_SIZE_PATTERN = re.compile(
    rf"{_COUNT} (?:people|persons?|guests?(?! ?house)|adults?|(?:train )?tickets?|seats?|passengers|of us)\b"
    rf"|\b(?:party of|group of|(?:table|reservation|book it|booking|tickets|book that|book) for) {_COUNT}\b"
    r"(?![:.]\d|[ -](?:nights?|days?|stars?|[ap]\.?m|o'?clock|of th|more|rooms?|that|in the))"
)
_SINGLE_PERSON = re.compile(r"\b(?:just|only) (?:for |be )?(?:me|myself)\b(?! and)|\bfor (?:just )?myself\b(?! and)")
STAY_LENGTH_PATTERN = re.compile(rf"{_COUNT}[ -](?:nights?|days?)\b")
_STARS = re.compile(
    r"\b([0-5]|zero|one|two|three|four|five)[ -]?stars?\b|\b(?:stars?|rating) of ([0-5]|zero|one|two|three|four|five)\b"
)
_NEGATION_PREFIX = re.compile(
    r"(?:\b(?:not|no|never|nothing|less|least|without|instead of|rather than|other than|besides|except|if there"
    r"|if that)|n't)\b"
    r"(?:(?!\b(?:but|as long|just|i|i'm|i'd|we|how|what|that|it|please|thanks?)\b)[^,.?!;]){0,40}$"
)
_DEPARTURE_KEYWORD = re.compile(r"\b(?:leav\w*|depart\w*|pick\w*|after|go out)\b")
_ARRIVAL_KEYWORD = re.compile(r"\b(?:ar+iv\w*|get(?:s|ting)?(?: me| us)? (?:there|to|in|into)|be (?:there|in|at))\b")
_DEPARTURE_PREFIX = re.compile(
    r"\b(?:from|out of|leav(?:e|es|ing)|depart(?:s|ing)?|departure (?:site |location )?(?:is|will be)) (?:the )?$"
)
_DESTINATION_PREFIX = re.compile(
    r"\b(?:to|into|towards?|ar+iv(?:e|es|ing)(?: in| at)?|destination (?:is|will be)"
    r"|(?:leav|depart|head)\w* for) (?:the )?$"
)
_CONTINENT_SUFFIX = re.compile(r" (?:americ|afric|india|europ|asia)")
_VENUE_DESCRIPTION_PREFIX = re.compile(
    r"(?:^|[.?!,] *|\b(?:and|but|if) )(?:is (?:it|that|this|the @|@)|(?:it|that) is|does (?:it|that|this))[^.?!]*$"
)
_DEFINITE_PREFIX = re.compile(r"\b(?:the|that|this|my|which|of|these|those) (?:\w+ )?$|@ (?:\w+ )?$")
_HOTEL_TYPE_ALTERNATIVES = re.compile(r"hotels?,? or (?:a )?guest|houses?,? or (?:a )?hotel|\bhotel and not")
_EXPLICIT_HOTEL_TYPE = re.compile(
    r"\bin the type of hotel\b|\bhotel,? (?:and )?(?:not|rather than|instead of|as opposed to) (?:just )?(?:a )?guest"
)
_CLAUSE_BOUNDARY = re.compile(r"[.?!;]|\b(?:but|as long as|so long as|however)\b|, (?=i\b|it\b|just\b)")
_NEGATION_OR_HEDGE = re.compile(r"n't\b|\b(?:not|no|optional|whether|without|regardless|irrelevant)\b")
# Values that are also common words. They match only before `food`, `cuisine` or `restaurant`.
_AMBIGUOUS_VALUES = {
    "pool",
    "pools",
    "swim",
    "concert",
    "entertaining",
    "cheaper",
    "cheapest",
    "world",
    "creative",
    "traditional",
    "unusual",
    "english",
    "christmas",
    "international",
    "bistro",
    "fusion",
    "park",
}


def extract_constraints(dialogue: AnnotatedDialogue) -> None:
    """Set `constraints` on each turn of `dialogue`, skipping negated mentions."""
    for turn in dialogue.turns:
        for extract in (
            _extract_entity_constraints,
            _extract_hotel_type,
            _extract_counts,
            _extract_times,
            _extract_amenities,
        ):
            for slot_key, value, offset in extract(turn):
                if not is_negated(turn.user, offset) and value not in turn.constraints.get(slot_key, ()):
                    turn.constraints.setdefault(slot_key, []).append(value)


def is_negated(text: str, offset: int) -> bool:
    """Return whether the character `offset` of `text` is in the scope of a preceding negation."""
    return bool(_NEGATION_PREFIX.search(text[max(0, offset - 55) : offset]))


def _extract_entity_constraints(turn: AnnotatedTurn) -> Iterator[Constraint]:
    for entity in turn.user_entities:
        slot_key = _infer_slot_key(turn, entity)
        if slot_key and not _VENUE_DESCRIPTION_PREFIX.search(turn.user[: entity.start]):
            yield slot_key, entity.value, entity.start


def _infer_slot_key(turn: AnnotatedTurn, entity: Entity) -> str | None:
    domain = turn.get_domain_at(entity.start)
    prefix, suffix = turn.user[: entity.start], turn.user[entity.end :]
    if turn.user[entity.start : entity.end] in _AMBIGUOUS_VALUES and not re.match(
        r" (food|cuisine|restaurant)", suffix
    ):
        return None
    if entity.entity_type == "area" and domain in VENUE_DOMAINS and not _CONTINENT_SUFFIX.match(suffix):
        return f"{domain}-area"
    if entity.entity_type == "price range" and domain in ("hotel", "restaurant"):
        return f"{domain}-price range"
    if entity.entity_type == "day":
        return DAY_SLOTS.get(domain)
    if entity.entity_type == "food" and domain == "restaurant":
        return "restaurant-food"
    if entity.entity_type == "station" and domain == "train":
        return (
            "train-departure"
            if _DEPARTURE_PREFIX.search(prefix)
            else "train-destination"
            if _DESTINATION_PREFIX.search(prefix)
            else None
        )
    if entity.entity_type == f"{domain}-type" and entity.value != "hotel" and not _DEFINITE_PREFIX.search(prefix):
        return None if _HOTEL_TYPE_ALTERNATIVES.search(turn.user) else entity.entity_type
    return None


def _extract_hotel_type(turn: AnnotatedTurn) -> Iterator[Constraint]:
    """Yield the type `hotel` only where it is explicit or contrasted; otherwise the word means any lodging."""
    if match := _EXPLICIT_HOTEL_TYPE.search(turn.user):
        yield "hotel-type", "hotel", match.start()


def _extract_counts(turn: AnnotatedTurn) -> Iterator[Constraint]:
    for pattern, name, domains in (
        (PARTY_SIZE_PATTERN, "book people", BOOKABLE_DOMAINS),
        (_SINGLE_PERSON, "book people", BOOKABLE_DOMAINS),
        (STAY_LENGTH_PATTERN, "book stay", ("hotel",)),
        (_STARS, "stars", ("hotel",)),
    ):
        for match in pattern.finditer(turn.user):
            if (domain := turn.get_domain_at(match.start())) in domains:
                yield f"{domain}-{name}", parse_number(match[0]) or "1", match.start()


def _extract_times(turn: AnnotatedTurn) -> Iterator[Constraint]:
    for match in re.finditer(r"\b\d\d?:\d\d(?!\d)(?: ?[ap]\.?m\b)?", turn.user):
        domain, time_match = turn.get_domain_at(match.start()), TIME_PATTERN.match(match[0])
        value = time_match and parse_time_match(time_match, 10 if domain == "restaurant" else 0)
        if value and domain == "restaurant" and "leave" not in turn.user:
            yield "restaurant-book time", value, match.start()
        elif value and domain in ("train", "taxi") and (name := _infer_time_slot(turn.user[: match.start()])):
            yield f"{domain}-{name}", value, match.start()


def _infer_time_slot(prefix: str) -> str | None:
    """Return the slot name (`leave at`, `arrive by`) of a time that follows `prefix`, or None if it is ambiguous."""
    clause = re.split(r"[.?!]|\d:\d\d", prefix)[-1]
    departure_offsets, arrival_offsets = (
        [match.end() for match in pattern.finditer(clause)] for pattern in (_DEPARTURE_KEYWORD, _ARRIVAL_KEYWORD)
    )
    if (
        arrival_offsets
        and len(departure_offsets) == 1
        and departure_offsets[0] > arrival_offsets[-1]
        and clause.endswith("after ")
    ) or "taxi to be" in clause:
        return None
    if departure_offsets and (not arrival_offsets or departure_offsets[-1] > arrival_offsets[-1]):
        # A time far from the verb (`leaving on Monday from Ely by 10:00`) may be an arrival time.
        is_ambiguous = len(clause) - departure_offsets[-1] > 22 and clause.endswith(("by ", "before "))
        return None if is_ambiguous else "leave at"
    return "arrive by" if arrival_offsets else None


def _extract_amenities(turn: AnnotatedTurn) -> Iterator[Constraint]:
    for slot_key, pattern in AMENITY_PATTERNS.items():
        for match in pattern.finditer(turn.user):
            prefix, suffix = turn.user[: match.start()], turn.user[match.start() :]
            clause = _CLAUSE_BOUNDARY.split(prefix)[-1] + _CLAUSE_BOUNDARY.split(suffix)[0]
            if not _NEGATION_OR_HEDGE.search(re.sub(r"^\W*no\b(?:,| thank| i\b)", "", clause)):
                yield slot_key, "yes", match.start()
