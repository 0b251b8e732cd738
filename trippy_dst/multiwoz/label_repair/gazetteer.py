"""Dictionary-based entity recognition: finds all known values in a text, whereas `MentionFinder` finds one."""

import re
from functools import lru_cache
from typing import NamedTuple

from trippy_dst.core.normalization import make_match_key
from trippy_dst.labeling.mention_finder import MentionFinder

VENUE_DOMAINS = ("attraction", "hotel", "restaurant")

_ENTITY_TYPES = {
    **{f"{domain}-name": f"{domain}-name" for domain in VENUE_DOMAINS},
    "train-departure": "station",
    "restaurant-food": "food",
    "attraction-type": "attraction-type",
    "hotel-type": "hotel-type",
    "hotel-area": "area",
    "hotel-price range": "price range",
    "train-day": "day",
}
_WORD = re.compile(r"[a-z0-9]+(?:['’`][a-z]*)?|&")
# Names that are also common words match only when capitalized.
_CASE_SENSITIVE_NAMES = {"place": re.compile(r"\b[Tt]he Place\b"), "ask": re.compile(r"(?<=[a-z,] )Ask\b|\bAsk is\b")}


class Entity(NamedTuple):
    """A known value and its character span. `entity_type` is a slot key, or a type shared by slots (`area`)."""

    entity_type: str
    value: str
    start: int
    end: int


class Gazetteer:
    """An index of the known values and aliases in the schema of `mention_finder`."""

    def __init__(self, mention_finder: MentionFinder) -> None:
        self._entries: dict[str, tuple[str, str]] = {}
        for slot_key, entity_type in _ENTITY_TYPES.items():
            slot = mention_finder.schema.slots[mention_finder.schema.slot_indices[slot_key]]
            forms = {**slot.aliases, **{value: value for value in (*slot.known_values, *slot.values)}}
            self._entries.update({make_match_key(form): (entity_type, value) for form, value in forms.items()})
        self._entries["ask"] = ("restaurant-name", mention_finder.normalize_value("restaurant-name", "ask"))
        self._prefixes = {form[:length] for form in self._entries for length in range(1, len(form) + 1)}

    def find_entities(self, text: str) -> list[Entity]:
        """Return the leftmost-longest matches in `text`, so that `Tang Chinese` is a name and not a cuisine."""
        words = list(_WORD.finditer(text.lower()))
        match_keys = [_make_cached_match_key(word[0]) for word in words]
        entities = []
        start_index = 0
        while start_index < len(words):
            form, longest_match = "", None
            for end_index in range(start_index, len(words)):
                form += match_keys[end_index]
                if form not in self._prefixes:
                    break
                if form in self._entries and (
                    form not in _CASE_SENSITIVE_NAMES or _CASE_SENSITIVE_NAMES[form].search(text)
                ):
                    longest_match = (form, end_index)
            if longest_match:
                entities.append(
                    Entity(*self._entries[longest_match[0]], words[start_index].start(), words[longest_match[1]].end())
                )
                start_index = longest_match[1]
            start_index += 1
        return entities


_make_cached_match_key = lru_cache(maxsize=50_000)(make_match_key)
get_gazetteer = lru_cache(maxsize=2)(Gazetteer)
