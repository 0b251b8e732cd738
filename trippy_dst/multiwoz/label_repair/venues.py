"""Repair of venue names: a name enters the state when the user requests it or accepts the system's offer."""

import re

from rapidfuzz import fuzz

from trippy_dst.core.dialogue import DONTCARE
from trippy_dst.multiwoz.label_repair.annotated_dialogue import (
    AFFIRMATION_PATTERN,
    REMOVED,
    AnnotatedDialogue,
    AnnotatedTurn,
    get_domain,
)
from trippy_dst.multiwoz.label_repair.constraint_extraction import is_negated
from trippy_dst.multiwoz.label_repair.gazetteer import VENUE_DOMAINS, Entity

_DETAIL_REQUEST = re.compile(
    r"\b(?:add?ress?|phone|telephone|post ?(?:al )?code|postal|zip|entrance|admission|fee|their number|the number"
    r"|contact|more (?:info|about|detail)|what (?:area|type|kind|part|is the (?:area|price|star|attraction|type))"
    r"|how much|located|their|price range (?:for|of)|tell me the"
    r"|(?:is|does|do|are) (?:it|they|that|this|the)\b)"
)
_BOOKING_REQUEST = re.compile(r"\b(?:book|reserv|table for|reference|i'?ll (?:take|try)|go with|try (?:it|that))")
_BOOKING_REFUSAL = re.compile(r"(?:n't|\bnot|\bno)\b[^.?!,]{0,25}\b(?:book|reserv)")
_ALTERNATIVE_REQUEST = re.compile(
    r"\b(?:another|different|other|something else|somewhere else|anything else|instead|rather|are there"
    r"|is there (?:one|any\w+|an? [^.?]*(?:restaurant|hotel|house|place))|any of|one of th"
    r"|do you have (?:any|one|something))"
)
_GENERIC_NAME_WORD = re.compile(r"guest|breakfast|cent|cambridge|\b(?:and|of)\b")
_CLOSING = re.compile(
    r"^\W*no\b|\b(?:bye|goodbye|all (?:i|we) need|that(?:'s| is| will be) (?:all|it|everything)|for (?:all )?your help)"
)
_BOOKING_CONFIRMATION = re.compile(r"\b(?:booked|reference|(?<!un)success)")
_NO_OFFER = re.compile(r"\b(?:unable|unsuccessful|fully booked|(?:not |un)available|there (?:is|are) no|nothing)")
_COMPARISON_PREFIX = re.compile(r"\b(?:as|than|(?<!would )(?<!'d )like|similar to|besides) (?:the )*$")
_LANDMARK_PREFIX = re.compile(r"\b(?:near|close to|next to|as|from|by|around|distance of|to|after|before) (?:the )*$")
_LOOKUP_REQUEST = re.compile(
    r"\b(?:called|named|looking for|about|info\w* (?:on|for)|find|book|reserv|table|room|try|go with|take)"
)


def repair_venue_names(dialogue: AnnotatedDialogue) -> None:
    """Set each venue name of `dialogue` in the turn that selects it, and postpone premature name labels."""
    for domain in VENUE_DOMAINS:
        slot_key = f"{domain}-name"
        offered_name = ""
        for turn_index, turn in enumerate(dialogue.turns):
            names = _get_unique_values(turn.system_entities, slot_key)
            if names and (not turn_index or dialogue.turns[turn_index - 1].active_domain != "taxi"):
                offered_name = names[0] if len(names) == 1 else ""
            elif _NO_OFFER.search(turn.system) and not dialogue.get_value(slot_key, turn_index - 1):
                offered_name = ""
            selected_name = _find_requested_name(turn, domain)
            if (
                not selected_name
                and offered_name
                and _is_offer_accepted(dialogue, turn_index, domain, is_new_offer=bool(names))
            ):
                selected_name = offered_name
            elif selected_name or _is_new_search(dialogue, turn_index, domain):
                offered_name = ""
            if selected_name:
                if not _is_label_in_user_text(dialogue, turn, slot_key):
                    turn.changes[slot_key] = selected_name
            elif turn.changes.get(slot_key, REMOVED) != REMOVED and not _should_keep_label(
                dialogue, turn_index, slot_key
            ):
                _postpone_label(dialogue, turn_index, slot_key)


def _get_unique_values(entities: list[Entity], entity_type: str) -> list[str]:
    return list(dict.fromkeys(entity.value for entity in entities if entity.entity_type == entity_type))


def _find_requested_name(turn: AnnotatedTurn, domain: str) -> str:
    names = _get_unique_values(
        [entity for entity in turn.user_entities if _is_requested_venue(turn, entity, domain)], f"{domain}-name"
    )
    return names[0] if len(names) == 1 else ""


def _is_requested_venue(turn: AnnotatedTurn, entity: Entity, domain: str) -> bool:
    """Return whether the user requests `entity`, as opposed to using it as a taxi endpoint, landmark or comparison."""
    active_domain, prefix = turn.get_domain_at(entity.start), turn.user[: entity.start]
    if active_domain == "taxi" or is_negated(turn.user, entity.start) or _COMPARISON_PREFIX.search(prefix):
        return False
    return active_domain == domain or bool(_LOOKUP_REQUEST.search(prefix) and not _LANDMARK_PREFIX.search(prefix))


def _is_label_in_user_text(dialogue: AnnotatedDialogue, turn: AnnotatedTurn, slot_key: str) -> bool:
    label = turn.changes.get(slot_key)
    return bool(label and dialogue.mention_finder.find_spans(slot_key, label, turn.raw_turn.user))


def _is_new_search(dialogue: AnnotatedDialogue, turn_index: int, domain: str) -> bool:
    """Return whether the user rejects the offer by requesting alternatives or changing a search constraint."""
    turn = dialogue.turns[turn_index]
    if not turn.has_domain(domain):
        return False
    is_booking = _has_booking_slots(turn, domain)
    alternative_match = _ALTERNATIVE_REQUEST.search(turn.user)
    # In a booking request, `another` is usually a fallback: `book it for Monday, or another day`.
    if (
        alternative_match
        and turn.get_domain_at(alternative_match.start()) == domain
        and (not is_booking or " there" in alternative_match[0])
    ):
        return True
    if _DETAIL_REQUEST.search(turn.user):
        return False
    for slot_key in (f"{domain}-{name}" for name in ("area", "food", "price range", "type", "stars")):
        previous_value = dialogue.get_value(slot_key, turn_index - 1)
        if turn.changes.get(slot_key, previous_value) not in (previous_value, DONTCARE) and (
            previous_value not in ("", DONTCARE) or not is_booking
        ):
            return True
    return False


def _has_booking_slots(turn: AnnotatedTurn, domain: str) -> bool:
    return any(key.startswith(f"{domain}-book") for key in (*turn.changes, *turn.constraints))


def _is_offer_accepted(dialogue: AnnotatedDialogue, turn_index: int, domain: str, is_new_offer: bool) -> bool:
    """Return whether the user books, asks about or affirms the offer. Thanks or a domain switch do not accept it."""
    turn = dialogue.turns[turn_index]
    if _is_new_search(dialogue, turn_index, domain):
        return False
    if (
        _BOOKING_CONFIRMATION.search(turn.system)
        and not _DETAIL_REQUEST.search(turn.user)
        and not _has_booking_slots(turn, domain)
    ):
        return False
    if _has_booking_slots(turn, domain):
        return True
    was_domain_active = turn_index > 0 and dialogue.turns[turn_index - 1].has_domain(domain)
    matches = [
        _DETAIL_REQUEST.search(turn.user),
        not _BOOKING_REFUSAL.search(turn.user) and _BOOKING_REQUEST.search(turn.user),
    ]
    if any(match and turn.get_domain_at(match.start()) == domain for match in matches):
        return True
    if "else" in turn.system_question or _CLOSING.search(turn.user):
        return False
    return (
        is_new_offer
        and was_domain_active
        and turn.active_domain == domain
        and bool(AFFIRMATION_PATTERN.search(turn.user))
    )


def _should_keep_label(dialogue: AnnotatedDialogue, turn_index: int, slot_key: str) -> bool:
    """Return whether to keep a name label of MultiWOZ 2.1 in a turn where no selection was detected."""
    turn = dialogue.turns[turn_index]
    value = turn.changes[slot_key]
    domain = get_domain(slot_key)
    if value == DONTCARE:
        return False
    if dialogue.mention_finder.find_spans(slot_key, value, turn.raw_turn.user) or _has_fuzzy_match(
        value, turn.raw_turn.user
    ):
        if not turn.has_domain(domain) and any(
            entity.entity_type.endswith("-name") and entity.entity_type != slot_key for entity in turn.user_entities
        ):
            return False
        return turn.active_domain != "taxi" or turn.sentence_domains[0][1] == domain
    was_mentioned = any(
        dialogue.mention_finder.find_spans(slot_key, value, text)
        for other in dialogue.turns[: turn_index + 1]
        for text in (other.raw_turn.system, other.raw_turn.user)
    )
    if not (was_mentioned or _has_fuzzy_match(value, turn.raw_turn.system)) or _is_new_search(
        dialogue, turn_index, domain
    ):
        return False
    if _BOOKING_CONFIRMATION.search(turn.system) and dialogue.get_value(slot_key, turn_index - 1):
        return True  # replaces the venue whose booking failed
    if turn_index and dialogue.turns[turn_index - 1].active_domain == domain and _DETAIL_REQUEST.search(turn.user):
        return True
    if not turn.has_domain(domain):
        return False
    if _has_booking_slots(turn, domain) or _DETAIL_REQUEST.search(turn.user):
        return True
    is_domain_closed = (
        _CLOSING.search(turn.user) or _BOOKING_CONFIRMATION.search(turn.system) or turn.active_domain != domain
    )
    return not is_domain_closed and (bool(AFFIRMATION_PATTERN.search(turn.user)) or "thank" not in turn.user)


def _has_fuzzy_match(name: str, text: str) -> bool:
    """Return whether `text` has `name` in a form that `MentionFinder` rejects, such as `the Fen Ditton location`."""
    name, text = name.removeprefix("the "), text.lower()
    bigrams = [" ".join(name.split()[-2:]), " ".join(name.split()[:2])]
    distinctive_bigrams = [bigram for bigram in bigrams if len(bigram) > 8 and not _GENERIC_NAME_WORD.search(bigram)]
    return (len(text) > len(name) > 4 and fuzz.partial_ratio(name, text) >= 82) or any(
        bigram in text for bigram in distinctive_bigrams
    )


def _postpone_label(dialogue: AnnotatedDialogue, turn_index: int, slot_key: str) -> None:
    """Move the label of `slot_key` to the next turn, where it is evaluated again."""
    value = dialogue.turns[turn_index].changes.pop(slot_key)
    if turn_index + 1 < len(dialogue.turns):
        dialogue.turns[turn_index + 1].changes.setdefault(slot_key, value)
