"""The intents of one user turn: the model's general acts, checked against the text, and commands found by keywords."""

import re
from collections.abc import Collection
from enum import Enum, auto

from trippy_dst.core.normalization import split_words


class UserIntent(Enum):
    """What a turn does besides giving values."""

    AFFIRM = auto()
    """An acceptance without a negation, a condition or a question."""
    NEGATE = auto()
    REQUEST_ALTS = auto()
    THANK = auto()
    BYE = auto()
    GREET = auto()
    BOOK = auto()
    """An explicit request to book, without a negation or a condition."""
    DISCUSS_BOOKING = auto()
    """Any other interest in booking. It never books without a confirmation."""
    DEFER = auto()
    CANCEL = auto()
    QUESTION = auto()
    REQUEST_STATUS = auto()
    REQUEST_OPTIONS = auto()
    REQUEST_DETAILS = auto()
    PREVIOUS = auto()
    EARLIER = auto()
    LATER = auto()
    SKIP = auto()


GENERAL_INTENTS = ("affirm", "negate", "request_alts", "thank", "bye", "greet")

# All patterns match the output of `split_clauses`.
_START = r"^(?:(?:oh|ah|um+|hm+|erm?|well|actually|sorry|wait|and|so|also|then|now|ok|okay|yes|yeah|sure|great|fine) )*"
_REQUEST = (
    rf"(?:{_START}|\b(?:never ?mind|forget it) )(?:(?:please|just|do(?! (?:i|we)\b)|go ahead(?: and)?|lets"
    r"|(?:can|could|would|will) (?:you|i|we)"
    r"|(?:i|we)(?:d| would)? (?:like|want|need)(?: you)? to) )*"
)
_CHANGE_REQUEST = rf"{_REQUEST}(?:change|make|move|switch|update)\b"
_BOOKING_WORD = r"(?:book|reserve|reservation|booking)"
_KEYWORD_PATTERNS = {
    UserIntent.BOOK: rf"{_REQUEST}(?:book|reserve|make (?:a|the) (?:reservation|booking))\b",
    UserIntent.DISCUSS_BOOKING: rf"\b{_BOOKING_WORD}\b",
    UserIntent.DEFER: (
        r"\b(?:not (?:now|yet|right now)|just looking|never ?mind|forget it|(?:maybe|book(?: it)?) later|think about it"
        rf"|(?:dont|do not|no need|not looking|no)(?: (?:need|want|to|for|make|a))* {_BOOKING_WORD})\b"
    ),
    UserIntent.CANCEL: rf"(?:{_REQUEST}|^no )cancel+\b(?!.{{0,60}}\b(?:later|if|free)\b)",
    UserIntent.BYE: r"\b(?:(?:thats|that is|that will be) (?:all|everything)|nothing (?:else|more))\b",
    UserIntent.REQUEST_STATUS: (
        r"\b(?:is|are|was|am|has|have|did) (?:it|that|this|we|i|you|the|my|our|anything)\b.{0,60}"
        r"\b(?:booked|reserved|confirmed|go(?:ne)? through)\b"
        r"|\bdid you (?:book|reserve)\b|\bwhat (?:did i book|is booked)"
    ),
    UserIntent.REQUEST_OPTIONS: (
        r"\b(?:what|which|list|show|any|give|tell)\b.{0,60}\b(?:options|choices)\b|^options$"
        r"|\b(?:list|show(?: me)?) (?:them|all)\b"
        r"|\b(?:what|which)s?(?: \w+){0,3} (?:do you have|have you got|(?:is|are) there|available)$"
    ),
    UserIntent.REQUEST_DETAILS: (
        r"\b(?:tell me (?:more|about)|(?:more|the|their|its|contact) (?:details|info|information))\b"
    ),
    UserIntent.PREVIOUS: r"\b(?:previous|one before|go back)\b",
    UserIntent.EARLIER: r"\b(?:earlier|sooner|too late)\b",
    UserIntent.LATER: r"\b(?:later|too early)\b",
    UserIntent.SKIP: rf"{_REQUEST}(?:skip\b|leave (?:it|that) (?:empty|blank|out))|^(?:none|nothing|n a)$",
}
_PROPERTY_QUESTION = (
    rf"{_START}(?:(?:do|does|is|are|has|have) (?:it|they|that|this|their|its|the)\b(?! possible| ok)"
    r"|(?:is|are) there (?!an? |one|any|some))"
)
_QUESTION = (
    rf"{_PROPERTY_QUESTION}|{_START}(?:(?:what|where|when|who|how|which|why)s?\b(?! about| not| ever)"
    r"|(?:do|does|is|are|can|could|will|would|should) (?:i|we|you|there|it|they)\b)"
)
_AFFIRMATIVE_IDIOM = r"\b(?:no (?:problem|worries)|why not|never ?mind|cant wait|not bad)\b"
_NEGATION = (
    r"\b(?:no+|nope|nah|not|never|none|nothing|neither|cannot"
    r"|(?:do|does|did|is|are|was|wo|would|ca|could|should|have)nt)\b"
)
_OBJECTION = (
    rf"{_NEGATION}|\b(?:but|if|unless|provided|as long as|except|wait|hold|hang on|stop|wrong|incorrect|rather|instead"
    r"|maybe|perhaps|myself|else|elsewhere|other|another|different|change|cancel|hate|too \w+|cheaper)\b"
    r"|\b(?:let me|unsure|dunno|i guess|i wonder)\b|^(?:(?:hm+|m+|um+|uh+|er+m?|oh|ah|ugh|meh|well|so|huh|i see) ?)*+$"
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def split_clauses(text: str) -> list[str]:
    """Return the clauses of `text`, each as lower-case words without punctuation."""
    clauses = re.split(r"[,;!?\n]|\.(?!\w)|\s[-–—]\s|(?=\bbut\b)", text.lower())
    return [" ".join(words).removeprefix("but ") for clause in clauses if (words := split_words(clause))]


def detect_intents(text: str, act_intents: Collection[str]) -> set[UserIntent]:
    """Return the intents of the utterance `text`, for which a model predicted the general acts `act_intents`.

    The model may be wrong, so any objection in `text` removes AFFIRM and BOOK. A literal `yes` or `no` needs no model.
    """
    clauses, words = split_clauses(text), " ".join(split_words(text))
    intents = {UserIntent[name.upper()] for name in GENERAL_INTENTS if name in act_intents}
    if literal := re.fullmatch(r"(?:(yes|y)|no|n)(?: please| thanks| thank you)?", words):
        return {UserIntent.AFFIRM if literal[1] else UserIntent.NEGATE}
    positions = {
        intent: (index, match.end())
        for index, clause in enumerate(clauses)
        for intent, pattern in _KEYWORD_PATTERNS.items()
        if (match := re.search(pattern, clause))
    }
    # In "never mind, book it" and "book it, no, not yet", the later command holds.
    if positions.get(UserIntent.BOOK, (-1, 0)) > positions.get(UserIntent.DEFER, (-1, 0)):
        positions.pop(UserIntent.DEFER, None)
    intents |= positions.keys()
    commands = f"{_KEYWORD_PATTERNS[UserIntent.BOOK]}|{_KEYWORD_PATTERNS[UserIntent.CANCEL]}|{_CHANGE_REQUEST}"
    other_clauses = [clause for clause in clauses if not re.search(commands, clause)]
    if any(re.search(_QUESTION, clause) for clause in other_clauses) or ("?" in text and other_clauses == clauses):
        intents.add(UserIntent.QUESTION)

    if intents & {UserIntent.DEFER, UserIntent.CANCEL, UserIntent.REQUEST_STATUS}:
        intents -= {UserIntent.BOOK, UserIntent.DISCUSS_BOOKING, UserIntent.LATER, UserIntent.AFFIRM}
    if intents & {UserIntent.THANK, UserIntent.BYE} and not re.search(_OBJECTION, words):
        intents.discard(UserIntent.REQUEST_ALTS)
    objections = {UserIntent.NEGATE, UserIntent.REQUEST_ALTS, UserIntent.EARLIER, UserIntent.LATER, UserIntent.PREVIOUS}
    is_open_question = UserIntent.QUESTION in intents and not words.startswith("yes ")
    if (
        intents & objections
        or is_open_question
        or (text and re.search(_OBJECTION, re.sub(_AFFIRMATIVE_IDIOM, "ok", words)))
    ):
        intents -= {UserIntent.AFFIRM, UserIntent.BOOK}
    return intents


def refers_to_offer(text: str) -> bool:
    """Return whether `text` asks to book the current offer by a pronoun, or with no object."""
    pattern = rf"\b{_BOOKING_WORD}(?: (?:it|that|this|them|those)\b|(?: please| now)?$)"
    return any(re.search(pattern, clause) for clause in split_clauses(text))


def contains_negation(text: str) -> bool:
    """Return whether `text` has a negation word."""
    return re.search(_NEGATION, " ".join(split_words(text))) is not None


def split_property_questions(text: str) -> tuple[str, str]:
    """Return the clauses of `text` that ask about an offer ("do they do vegetarian?"), and the other clauses."""
    clauses = split_clauses(text)
    questions = [clause for clause in clauses if re.search(_PROPERTY_QUESTION, clause)]
    return ", ".join(questions), ", ".join(clause for clause in clauses if clause not in questions)


def find_ordinal_index(text: str) -> int | None:
    """Return the list index that `text` selects, as 1 for "the second one" and -1 for "the last one"."""
    pattern = (
        rf"\b({'|'.join(_ORDINALS)}|last) (?:one|place|option|suggestion)\b|\bthe ({'|'.join(_ORDINALS)})(?: please)?$"
    )
    match = re.search(pattern, " ".join(re.findall(r"\w+", text.lower())))
    return None if match is None else -1 if match[1] == "last" else _ORDINALS.index(match[1] or match[2])


def contains_phrase(text: str, *phrases: str) -> bool:
    """Return whether `text` contains one of `phrases` as whole words, in any letter case."""
    words = f" {' '.join(split_words(text))} "
    return any(f" {' '.join(split_words(phrase))} " in words for phrase in phrases)
