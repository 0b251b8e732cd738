"""Finding the values that an utterance excludes, as in "anything but Chinese"."""

import re
from collections.abc import Iterable

from trippy_dst.core.normalization import split_words

_FILLER = (
    r"(?:a|an|the|any|anything|anywhere|some|something|somewhere|one|place|more|too|very|so|really|that|thats|is|it|be"
    r"|in|on|at|of|to|for|from|into|want|like|fancy|need|eat|eating|stay|go|do|make|have|stand|feel|keen|big|fan|mood) "
)
_PREFIX = (
    r"(?:(?:(?<!why )not|never|nothing|nowhere|neither|dont|doesnt|cant|cannot|wont|except|without|excluding|besides"
    r"|avoid|hates?|dislikes?|(?:other|rather) than|(?:apart|aside|away) from|instead of|(?:sick|tired|bored) of"
    rf"|allergic to|had enough|(?:any|every)\w*(?: \w+){{0,3}}(?: ,)? but) (?:{_FILLER}){{0,6}}|no (?:more )?)"
)
_SUFFIX = (
    r"(?: \w+)? (?:is (?:out|no good|not (?:ok|okay|good|possible|an option))|(?:wont|doesnt|does not) (?:do|work))\b"
)


def find_excluded_values(text: str, values: Iterable[str]) -> set[str]:
    """Return those of `values` that the utterance `text` negates.

    "No Chinese" excludes the value; "no, Chinese" and "no Chinese instead" do not.
    """
    clauses = (" ".join(split_words(f"_ {clause}")[1:]) for clause in re.split(r"[,;.!?\n]", text))
    words = " , ".join(filter(None, clauses))
    forms = {value: form for value in values if (form := " ".join(split_words(value))) and form in words}
    if not forms:
        return set()
    value_pattern = rf"(?:{'|'.join(sorted(forms.values(), key=len, reverse=True))})s?\b"
    item = rf"(?:{_FILLER}){{0,3}}{value_pattern}"
    # A comma continues a list only if the list ends with "or": "not Chinese, Italian" excludes one value.
    value_list = rf"{value_pattern}(?:(?: food)?(?: , {item}){{0,8}}(?: ,)? n?or {item}| and {item})*"
    pattern = rf"\b{_PREFIX}({value_list})(?! instead\b(?! of))|\b({value_pattern}){_SUFFIX}"
    scopes = " , ".join(match[1] or match[2] for match in re.finditer(pattern, words))
    return {value for value, form in forms.items() if re.search(rf"\b{form}s?\b", scopes)}
