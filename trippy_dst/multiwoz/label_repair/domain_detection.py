"""Detection of the domain of each user sentence."""

import re
from collections import Counter

from trippy_dst.multiwoz.label_repair.annotated_dialogue import (
    AnnotatedDialogue,
    AnnotatedTurn,
    find_sentence_spans,
    get_domain,
)

_DOMAIN_KEYWORDS = re.compile(
    r"\b(?:(?P<taxi>taxi|cab|commute)"
    r"|(?P<train>trains?(?! station))"
    r"|(?P<hotel>hotels?|guest ?houses?|(?:place|places|somewhere) to stay|lodgings?|accomm?odations?|rooms?|nights"
    r"|wi-?fi|internet|parking|stars?)"
    r"|(?P<restaurant>rest[au]+rants?|eat|dine|dining|table|food|cuisine)"
    r"|(?P<attraction>attractions?|(?:places?|somewhere) to (?:go|visit|see)|(?:things?|something)(?: fun)? to do"
    r"|museums?|colleges?|night ?clubs?|theat(?:re|er)s?|cinemas?|entertainment|architecture|pools?|parks?))\b"
)
_TAXI = re.compile(r"\b(?:taxi|cab)\b")
# A keyword after this prefix is a landmark (`in the same area as the hotel`) and does not select its domain.
_LANDMARK_PREFIX = re.compile(
    r"\b(?:as|near|nearby|to|from|by|of|after|before|between|around|and) (?:the|my|our|that) (?:\w+ )?$"
)


def detect_domains(dialogue: AnnotatedDialogue) -> None:
    """Set `sentence_domains` and `active_domain` on each turn of `dialogue`."""
    previous_domain = ""
    for turn in dialogue.turns:
        spans = find_sentence_spans(turn.user)
        is_taxi_active = previous_domain == "taxi" or bool(_TAXI.search(turn.user))
        keyword_domains = [
            _find_keyword_domains(turn.user[start:end], is_taxi_active and not _has_non_taxi_changes(turn))
            for start, end in spans
        ]
        label_counts = Counter(get_domain(key) for key in turn.changes)
        label_counts.update(act.domain for act in turn.raw_turn.user_acts or () if act.domain != "general")
        current_domain = _infer_initial_domain(turn, keyword_domains, label_counts, previous_domain)
        for (start, _), domains in zip(spans, keyword_domains, strict=False):
            if domains and not (current_domain == "taxi" and label_counts["taxi"] and not label_counts[domains[0]]):
                current_domain = (
                    "taxi" if "taxi" in domains else max(domains, key=lambda domain: label_counts[domain] > 0)
                )
            turn.sentence_domains.append((start, current_domain))
        turn.active_domain = previous_domain = current_domain


def _has_non_taxi_changes(turn: AnnotatedTurn) -> bool:
    return any(get_domain(key) != "taxi" for key in turn.changes)


def _find_keyword_domains(sentence: str, is_taxi_active: bool = False) -> list[str]:
    """Return the domains of the keywords in `sentence`. If `is_taxi_active`, `the hotel` is an endpoint and skipped."""
    matches = _DOMAIN_KEYWORDS.finditer(sentence)
    domain_prefixes = [(match.lastgroup or "", sentence[: match.start()]) for match in matches]
    return [
        domain
        for domain, prefix in domain_prefixes
        if not _LANDMARK_PREFIX.search(prefix)
        and not (is_taxi_active and domain != "taxi" and prefix.endswith(("the ", "my ")))
    ]


def _infer_initial_domain(
    turn: AnnotatedTurn, keyword_domains: list[list[str]], label_counts: Counter[str], previous_domain: str
) -> str:
    """Return the domain of the user sentences that precede the first domain keyword of `turn`."""
    if label_counts[previous_domain]:
        return previous_domain
    named_domains = [
        get_domain(entity.entity_type) for entity in turn.user_entities if entity.entity_type.endswith("-name")
    ]
    question_domains = _find_keyword_domains(turn.system_question)
    candidates = [domain for domains in keyword_domains for domain in domains] + named_domains + question_domains
    if labeled_candidates := [domain for domain in candidates if label_counts[domain]]:
        return labeled_candidates[0]
    if label_counts and label_counts.most_common(1)[0][1] > 1:
        return label_counts.most_common(1)[0][0]
    return question_domains[0] if len(set(question_domains)) == 1 else previous_domain or next(iter(label_counts), "")
