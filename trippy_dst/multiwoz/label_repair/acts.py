"""Repair of dialogue acts that are missing or contradict the text, which is common in model-labelled acts."""

import re
from dataclasses import replace

from trippy_dst.core.dialogue import Act
from trippy_dst.core.normalization import make_match_key
from trippy_dst.data.multiwoz.ontology import REQUESTABLE_SLOTS
from trippy_dst.multiwoz.label_repair.annotated_dialogue import AnnotatedDialogue, AnnotatedTurn, get_domain
from trippy_dst.multiwoz.label_repair.constraint_extraction import is_negated

_HOW_MUCH_MONEY = r"\bhow much\b(?! time| longer)"
_COST_QUESTION = rf"{_HOW_MUCH_MONEY}|\b(?:the|total|ticket|and) cost\b|\bwhat (?:do|will|would)[^.?]*\bcost\b"
_TIME_QUESTION = r"\b(?:what time|when) (?:does|will|would|do|is) (?:(?!and |you )\w+ ){1,4}"
_REQUEST_PATTERNS = {
    "address": re.compile(r"\baddress\b|\bwhere (?:is|are) (?:it|this|that|they)\b|\bwhere it is\b"),
    "phone": re.compile(r"\b(?:(?:tele)?phone|contact number)\b"),
    "postcode": re.compile(r"\bpost ?(?:al )?code\b"),
    "entrance fee": re.compile(rf"\b(?:entrance|entry|admission) fee\b(?! is not| does)|{_COST_QUESTION}"),
    "price": re.compile(rf"{_COST_QUESTION}|\b(?:price|fare)\b(?! range)"),
    "price range": re.compile(_HOW_MUCH_MONEY),
    "duration": re.compile(r"\b(?:travel time|how long|how much time)\b"),
    "arrive by": re.compile(rf"{_TIME_QUESTION}arrive\b|\barrival time(?:\?|,| and)"),
    "leave at": re.compile(rf"{_TIME_QUESTION}(?:leave|depart)\b|\bdeparture time(?:\?|,| and)"),
    "train id": re.compile(r"\btrain (?:id|number)\b"),
    "ref": re.compile(r"\breference\b"),
}
"""A pattern applies only in domains that have its slot, which disambiguates the three price slots."""
_FULFILLED_REQUEST_PREFIX = re.compile(r"\b(?:needed|thanks? (?:you )?for)\b[^.?!,]*$")
_CONTINUATION = re.compile(r"\?|\b(?:also|too|as well|looking|find|book)\b")
_THANKS = re.compile(r"\bthank")
_FAREWELL = re.compile(r"\b(?:good ?)?bye\b")


def repair_system_acts(dialogue: AnnotatedDialogue) -> None:
    """Make the venue names in the system acts of `dialogue` match its system utterances, and drop truncated times."""
    for turn in dialogue.turns:
        acts = [act for act in turn.raw_turn.system_acts if _is_act_grounded(dialogue, turn, act)]
        if not any(act.domain == "taxi" for act in acts):
            for entity_type, name, start, end in turn.system_entities:
                if entity_type.endswith("-name"):
                    _upsert_name_act(dialogue, acts, entity_type, name, turn.raw_turn.system[start:end])
        turn.raw_turn = replace(turn.raw_turn, system_acts=tuple(acts))


def repair_user_acts(dialogue: AnnotatedDialogue) -> None:
    """Add missing `request`, `bye` and `thank` acts to the turns of `dialogue` that have user act labels."""
    for turn in dialogue.turns:
        if turn.raw_turn.user_acts is None:
            continue
        acts = list(turn.raw_turn.user_acts)
        acts += _find_missing_requests(turn, {act.slot for act in acts if act.intent == "request"})
        # MultiWOZ labels `thank` and `bye` only on turns without other acts.
        if not acts and not turn.changes and not _CONTINUATION.search(turn.user):
            if _FAREWELL.search(turn.user):
                acts.append(Act("bye", "general"))
            elif _THANKS.search(turn.user):
                acts.append(Act("thank", "general"))
        turn.raw_turn = replace(turn.raw_turn, user_acts=tuple(acts))


def _is_act_grounded(dialogue: AnnotatedDialogue, turn: AnnotatedTurn, act: Act) -> bool:
    system = turn.raw_turn.system
    if act.value and act.slot in ("leave at", "arrive by", "book time"):
        return not act.value.startswith(":")  # the minutes of a time that was split at the colon
    if act.slot != "name" or make_match_key(act.value) in make_match_key(system):
        return True
    return act.slot_key in dialogue.mention_finder.schema.slot_indices and bool(
        dialogue.mention_finder.find_spans(act.slot_key, act.value, system)
    )


def _upsert_name_act(dialogue: AnnotatedDialogue, acts: list[Act], slot_key: str, name: str, surface_form: str) -> None:
    for index, act in enumerate(acts):
        value = make_match_key(act.value)
        if act.slot == "name" and dialogue.mention_finder.is_same_value(slot_key, act.value, name):
            acts[index] = act._replace(domain=get_domain(slot_key))
            return
        if act.slot == "name" and value and value in make_match_key(surface_form):
            acts[index] = act._replace(domain=get_domain(slot_key), value=surface_form)
            return
        if make_match_key(surface_form) in value:  # a substring of an address or of a longer name
            return
    acts.append(Act("inform", get_domain(slot_key), "name", surface_form))


def _find_missing_requests(turn: AnnotatedTurn, requested_slots: set[str]) -> list[Act]:
    named_domains = {
        get_domain(entity.entity_type) for entity in turn.user_entities if entity.entity_type.endswith("-name")
    }
    requests = []
    for slot, pattern in _REQUEST_PATTERNS.items():
        match = pattern.search(turn.user)
        if not match or slot in requested_slots:
            continue
        domain = turn.get_domain_at(match.start())
        is_declined = is_negated(turn.user, match.start()) or _FULFILLED_REQUEST_PREFIX.search(
            turn.user[: match.start()]
        )
        is_about_other_venue = named_domains and domain not in named_domains and domain != "taxi"
        if slot in REQUESTABLE_SLOTS.get(domain, ()) and not is_declined and not is_about_other_venue:
            requests.append(Act("request", domain, slot))
    return requests
