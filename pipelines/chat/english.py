"""English phrases that both NLGs use."""

import re
from collections.abc import Sequence

from trippy_dst.core.schema import Slot, split_identifier

MAX_LISTED_CHOICES = 8
_DESCRIPTION_END = re.compile(
    r"(?<!\b[A-Za-z])\.(?:\s|$)|[;\n]|\s\(|,?\s(?:e\.g\.|i\.e\.|such as|for example|in \S+ format)"
)
_DESCRIPTION_PREFIX = re.compile(
    r"^(?:(?:optional|required)\W+|(?:specif(?:y|ies)|indicates?|enter|provide|this is)\s+)*", re.IGNORECASE
)


def build_question(slot: Slot) -> str:
    """Return a question for `slot`, built from its description or else its name, with its listed values."""
    phrase = _DESCRIPTION_END.split(_DESCRIPTION_PREFIX.sub("", slot.description.strip()))[0].strip(" ,:")
    phrase = re.sub(r"\b(?:the )?(?:user|customer|caller)['’]s\b", "your", phrase, flags=re.IGNORECASE)
    phrase = re.sub(
        r"^(?:(?:set to )?true )?if\b", "whether", phrase or split_identifier(slot.name), flags=re.IGNORECASE
    )
    choices = ["yes", "no"] if slot.kind == "boolean" else [value.replace("_", " ") for value in slot.values]
    suffix = f" ({join_items(choices, 'or')})" if 1 < len(choices) <= MAX_LISTED_CHOICES else ""
    if "?" in phrase:
        return f"{capitalize_sentence(phrase.partition('?')[0])}?{suffix}"
    phrase = phrase if phrase[1:2].isupper() else phrase[:1].lower() + phrase[1:]
    if re.match(r"(?:whether|what|where|when|who|whom|which|why|how)\b", phrase):
        return f"Please tell me {phrase}{suffix}."
    if slot.kind == "boolean":
        return f"{capitalize_sentence(phrase)}{suffix}?"
    return f"What is {phrase if phrase.startswith('your ') else 'the ' + re.sub(r'^(?:the|an?) ', '', phrase)}{suffix}?"


def capitalize_sentence(sentence: str) -> str:
    """Return `sentence` with its first letter in upper case."""
    return sentence[:1].upper() + sentence[1:]


def join_items(items: Sequence[str], conjunction: str) -> str:
    """Return `items` as `a, b or c`, where `or` is `conjunction`."""
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
