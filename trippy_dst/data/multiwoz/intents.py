"""Intent labels in MultiWOZ 2.2's style, derived by rule because 2.1 has none."""

import re
from collections import Counter
from dataclasses import replace

from trippy_dst.core.dialogue import BeliefState, Dialogue, Turn, split_slot_key
from trippy_dst.data.multiwoz.ontology import INTENTS

NO_INTENT = "none"

_DOMAIN_PATTERNS = {
    "attraction": re.compile(r"\b(attractions?|places? to (go|visit)|museums?|something (fun )?to do)\b"),
    "hotel": re.compile(r"\b(hotels?|guest ?houses?|places? to stay|lodging|rooms?)\b"),
    "restaurant": re.compile(r"\b(restaurants?|places? to (eat|dine)|table|food)\b"),
    "taxi": re.compile(r"\b(taxi|cab)\b"),
    "train": re.compile(r"\b(trains?|tickets?)\b"),
    "hospital": re.compile(r"\bhospital\b"),
    "police": re.compile(r"\bpolice\b"),
}
_CLOSING_PATTERN = re.compile(
    r"\b(thanks?|bye|goodbye|that('?s| is| will be| was) (all|it|everything)|all (i|we) need|all set)\b"
)
_BOOKING_PATTERN = re.compile(r"\b(book|booking|reserve|reservation|reference)\b")
_AFFIRM_PATTERN = re.compile(r"^\W*(yes|yeah|yep|sure|please|ok|okay)\b")


def label_intents(dialogue: Dialogue) -> Dialogue:
    """Return `dialogue` with one of `INTENTS` on each turn, inferred from its states, user acts and text."""
    turns = []
    previous_state: BeliefState = {}
    previous_intent = NO_INTENT
    for turn in dialogue.turns:
        intent = _infer_intent(turn, previous_state, previous_intent)
        turns.append(replace(turn, intent=intent))
        previous_state = turn.state or {}
        if intent != NO_INTENT:
            previous_intent = intent
    return replace(dialogue, turns=tuple(turns))


def _infer_intent(turn: Turn, previous_state: BeliefState, previous_intent: str) -> str:
    text = turn.user.lower()
    state = turn.state or {}
    changed_keys = [key for key, value in state.items() if previous_state.get(key) != value]
    previous_domain = previous_intent.partition("_")[2]
    domain = _infer_domain(turn, changed_keys, previous_domain)
    if domain is None:
        return NO_INTENT
    if f"book_{domain}" not in INTENTS:
        return f"find_{domain}"
    domain_keys = [key for key in changed_keys if key.startswith(f"{domain}-")]
    accepts_booking = not domain_keys and bool(
        _BOOKING_PATTERN.search(turn.system.lower()) and _AFFIRM_PATTERN.search(text)
    )
    is_booking = (
        any("-book " in key for key in domain_keys)
        or (previous_intent == f"book_{domain}" and all(key.endswith("-name") for key in domain_keys))
        or (
            domain == previous_domain and (accepts_booking or (not domain_keys and bool(_BOOKING_PATTERN.search(text))))
        )
    )
    return f"book_{domain}" if is_booking else f"find_{domain}"


def _infer_domain(turn: Turn, changed_keys: list[str], previous_domain: str) -> str | None:
    """Return the active domain of `turn`, or None for small talk and farewells."""
    text = turn.user.lower()
    act_domains = [act.domain for act in turn.user_acts or () if act.domain in _DOMAIN_PATTERNS]
    mentioned_domains = [domain for domain, pattern in _DOMAIN_PATTERNS.items() if pattern.search(text)]
    votes = Counter(act_domains + [split_slot_key(key).domain for key in changed_keys])
    if not act_domains and (_CLOSING_PATTERN.search(text) or turn.user_acts) and not _AFFIRM_PATTERN.search(text):
        return None
    if votes:
        return max(votes, key=lambda domain: (votes[domain] + (domain in mentioned_domains), domain == previous_domain))
    if _CLOSING_PATTERN.search(text):
        return None
    return (
        mentioned_domains[0]
        if mentioned_domains and previous_domain not in mentioned_domains
        else previous_domain or None
    )
