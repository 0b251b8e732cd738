"""Repair of `dontcare` labels, about half of which are missing in MultiWOZ 2.1."""

import re

from trippy_dst.core.dialogue import DONTCARE
from trippy_dst.multiwoz.label_repair.annotated_dialogue import (
    AnnotatedDialogue,
    AnnotatedTurn,
    get_domain,
    get_slot_name,
)
from trippy_dst.multiwoz.label_repair.constraint_extraction import AMENITY_PATTERNS
from trippy_dst.multiwoz.label_repair.gazetteer import VENUE_DOMAINS

_SLOT_PATTERNS = {
    name: re.compile(rf"\b(?:{pattern})")
    for name, pattern in {
        "area": r"areas?\b|location|located|(?:part|side|section|end) of (?:the )?(?:town|city)|anywhere"
        r"|where (?:it|in town)",
        "price range": r"pric(?:e|ing)|cost|budget|money|cheap or|or expensive|or moderate",
        "food": r"(?:type|kind|sort|style)s? of (?:food|cuisine|restaurant)|cuisine|food (?:type|pref)"
        r"|(?:the|any|what|on|of|particular) food",
        "stars": r"star rating|stars\b|rating",
        "type": r"(?:type|kind|sort)s?\b(?! of (?:food|price|area))|hotel or (?:a )?guest|guest ?house or (?:a )?hotel",
        "parking": r"parking",
        "internet": r"internet|wi-?fi",
        "leave at": r"(?:depart\w*|leav\w*) time|(?:time|when)\b[^.?,]{0,35}\b(?:leave|leaves|depart|departs|leaving"
        r"|departing|departure)\b|leave (?:at )?any ?time",
        "arrive by": r"arriv\w* (?:by )?time|(?:time|when)\b[^.?,]{0,45}\b(?:arriv|get there)|arrive (?:at )?any ?time",
    }.items()
}
_DONTCARE_PATTERN = re.compile(
    r"(?:n't|\bnot|\bno) (?:\w+ ){0,2}?(?:matter|care|picky|particular\b|fussy|concern|difference|important|issue"
    r"|object\b)|(?:n't|\bnot|\bno) (?:\w+ ){0,4}?prefer[ae]nce"
    r"|(?:n't|\bnot) (?:really )?have (?:a|an|any) (?:\w+ ){0,2}?(?:specific|particular|prefer|certain|price range"
    r"|in mind)"
    r"|\bno (?:specific|certain)\b|\bnothing (?:in )?(?:particular|specific)|\bsurprise me|\bopen to (?:any|all)"
    r"|\bi(?:'m| am) (?:\w+ )?(?:flexible|open)\b"
    r"|\b(?:any|either|whatever|whichever)(?:where|thing|time|one)?\b(?: \w+){0,4} (?:is|are|will|would"
    r"|should)(?: be)?(?: just)? (?:fine|ok|okay|good|great|do|work)\b"
    r"|\b(?:any|either)(?:where|thing|time)?(?: \w+){0,3} (?:works|suits)\b"
    r"|\bany (?:area|price|part of|type of (?:food|cuisine))|\bany ?time(?! (?:after|before))(?:[,.]| as long| is)"
    r"|\bup to you\b|\birrelevant|\bunimportant"
)
_NEGATIVE_ANSWER = re.compile(r"^\W*(?:no|nope|not really|nah|i do not|i don't)(?:[,.!]| i | but | just |$)")
_PREFERENCE_QUESTION = re.compile(
    r"\b(?:do you have|is there|are you looking for|did you have|does|any)\b.*\b(?:prefer|particular|specific|certain"
    r"|in mind|matter|time)"
)
_CLAUSE_BOUNDARY = re.compile(r"[.?!;,]|\b(?:but|as long as|so long as|just|however|though|and i)\b")
_UNNEEDED_AMENITY = re.compile(
    r"(?:n't|\bnot) (?:need|have to|require)(?: to)?(?: have| include| offer)?(?: any)?"
    r"(?: (?:or )?(?:free )?(?:parking|internet|wi-?fi))+"
)
_SELECTABLE_SLOTS = {
    *(f"{domain}-area" for domain in VENUE_DOMAINS),
    *("hotel-price range", "restaurant-price range", "restaurant-food", "hotel-type", "attraction-type"),
}
_NON_SLOT_QUESTION = re.compile(r"@|\b(?:anything else|entrance fee|tr\d)")


def add_dontcare(dialogue: AnnotatedDialogue) -> None:
    """Label as `dontcare` the slots for which the user of `dialogue` expresses no preference."""
    for turn_index, turn in enumerate(dialogue.turns):
        explicit_keys, requested_keys = _find_dontcare_slots(dialogue, turn_index)
        for slot_key in [*explicit_keys, *requested_keys]:
            can_overwrite = not turn.changes.get(slot_key) or slot_key in AMENITY_PATTERNS
            if slot_key not in turn.constraints and (
                can_overwrite if slot_key in explicit_keys else not dialogue.get_value(slot_key, turn_index)
            ):
                turn.changes[slot_key] = DONTCARE


def add_unneeded_amenities(dialogue: AnnotatedDialogue) -> None:
    """Label `I don't need parking` in `dialogue` as `no`, its most frequent label in MultiWOZ 2.1 and 2.4."""
    for turn_index, turn in enumerate(dialogue.turns):
        for match in _UNNEEDED_AMENITY.finditer(turn.user):
            for slot_key, pattern in AMENITY_PATTERNS.items():
                if pattern.search(match[0]) and dialogue.get_value(slot_key, turn_index) != DONTCARE:
                    turn.changes[slot_key] = "no"


def drop_ungrounded_dontcare(dialogue: AnnotatedDialogue) -> None:
    """Delete the `dontcare` labels of `dialogue` whose domain is inactive or whose slot is not mentioned."""
    for turn_index, turn in enumerate(dialogue.turns):
        for slot_key in [key for key, value in turn.changes.items() if value == DONTCARE]:
            pattern = _SLOT_PATTERNS.get(get_slot_name(slot_key))
            is_mentioned = _DONTCARE_PATTERN.search(turn.user) or (
                pattern and pattern.search(f"{turn.system} {turn.user}")
            )
            is_domain_active = any(
                other.has_domain(get_domain(slot_key))
                for other in dialogue.turns[max(turn_index - 1, 0) : turn_index + 1]
            )
            if not (is_mentioned and is_domain_active):
                del turn.changes[slot_key]


def _find_dontcare_slots(dialogue: AnnotatedDialogue, turn_index: int) -> tuple[list[str], list[str]]:
    """Return the `dontcare` slot keys that the user names, and those implied by the system's question."""
    turn = dialogue.turns[turn_index]
    previous_domain = dialogue.turns[turn_index - 1].active_domain if turn_index else ""
    explicit_keys: list[str] = []
    answers_question = bool(_NEGATIVE_ANSWER.search(turn.user) and _PREFERENCE_QUESTION.search(turn.system_question))
    for match in _DONTCARE_PATTERN.finditer(turn.user):
        clause = (
            _CLAUSE_BOUNDARY.split(turn.user[: match.start()])[-1]
            + match[0]
            + _CLAUSE_BOUNDARY.split(turn.user[match.end() :])[0]
        )
        clause_keys = _find_mentioned_slots(dialogue, clause, turn.get_domain_at(match.start()))
        explicit_keys += clause_keys
        answers_question = answers_question or not clause_keys
    if not answers_question or _NON_SLOT_QUESTION.search(turn.system_question):
        return explicit_keys, []
    requested_keys = _find_mentioned_slots(dialogue, turn.system_question, previous_domain) or _find_mentioned_slots(
        dialogue, turn.system_question, turn.get_domain_at(0)
    )
    return explicit_keys, requested_keys or _infer_slot_from_options(turn, previous_domain)


def _infer_slot_from_options(turn: AnnotatedTurn, domain: str) -> list[str]:
    """Return the slot of which the system lists several values (`One is in the north and one in the south`)."""
    values_by_type: dict[str, set[str]] = {}
    for entity in turn.system_entities:
        values_by_type.setdefault(entity.entity_type, set()).add(entity.value)
    entity_types = [entity_type for entity_type, options in values_by_type.items() if len(options) > 1]
    if len(entity_types) != 1 or "@" in turn.system:
        return []
    slot_key = entity_types[0] if "-" in entity_types[0] else f"{domain}-{entity_types[0]}"
    return [slot_key] if slot_key in _SELECTABLE_SLOTS and get_domain(slot_key) == domain else []


def _find_mentioned_slots(dialogue: AnnotatedDialogue, text: str, domain: str) -> list[str]:
    slot_keys = [f"{domain}-{name}" for name, pattern in _SLOT_PATTERNS.items() if pattern.search(text)]
    return [key for key in slot_keys if key in dialogue.mention_finder.schema.slot_indices]
