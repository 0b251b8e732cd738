"""Normalizing copied text to the form that the database uses. An unknown value stays as it was typed."""

import json
import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from functools import cache, cached_property
from importlib.resources import files

from rapidfuzz import process
from rapidfuzz.distance import OSA

from trippy_dst.core.dialogue import DONTCARE
from trippy_dst.core.number_parser import infer_count_unit
from trippy_dst.core.schema import Slot
from trippy_dst.core.time_number_parsing import parse_number, parse_time

_DONTCARE_KEYS = {"dontcare", "donotcare", "doesntcare"}
_EDGE_PUNCTUATION = " .,;:!?\"'“”‘’"


def split_words(text: str) -> list[str]:
    """Return the words that identify the value `text`: without case, accents, punctuation or a leading `the`."""
    plain_text = re.sub(r"[\u0300-\u036f'’`]", "", unicodedata.normalize("NFKD", text.lower()))
    words = re.findall(r"\w+", plain_text.replace("&", " and "))
    return words[1:] if len(words) > 1 and words[0] == "the" else words


def make_match_key(text: str) -> str:
    """Return a key that is equal for two spellings of one value."""
    return "".join(split_words(text))


def get_max_edit_distance(match_key: str) -> int:
    """Return how many edits of `match_key` still count as a typo."""
    return (len(match_key) >= 6) + (len(match_key) >= 11) + (len(match_key) >= 20)


def _is_iso_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


@cache
def _load_dictionary() -> frozenset[str]:
    """Load common English words and names: the entries of the bundled tokenizer's vocabulary."""
    return frozenset(json.loads(files("trippy_dst").joinpath("bundled/tokenizer.json").read_bytes())["model"]["vocab"])


class ValueNormalizer:
    """Normalizes the values of `slot` by its kind, listed and known values, aliases and suffixes."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot
        self._suffixes = [make_match_key(suffix) for suffix in slot.suffixes]
        self._canonical_values = {make_match_key(value): value for value in (*slot.known_values, *slot.values)}
        self._values_by_key = {make_match_key(alias): value for alias, value in slot.aliases.items()}
        self._values_by_key |= self._canonical_values | dict.fromkeys(_DONTCARE_KEYS, DONTCARE)
        self._surface_forms = {make_match_key(alias): alias for alias in slot.aliases} | self._canonical_values
        # Values such as `C`, `C++` and `C#` share a match key.
        self._values_by_text = {value.lower(): value for value in (*slot.known_values, *slot.values)}

    @cached_property
    def _values_by_prefix(self) -> dict[str, str]:
        """The known values by each sequence of leading words that identifies just one of them."""
        word_lists = {value: split_words(value) for value in self._slot.known_values}
        candidates: dict[str, set[str]] = {}
        for value, words in word_lists.items():
            for length in range(1, len(words)):
                candidates.setdefault("".join(words[:length]), set()).add(value)
        # A word that other names contain too, as `cambridge`, identifies none of them.
        for value, words in word_lists.items():
            for word in candidates.keys() & words:
                candidates[word].add(value)
        return {prefix: min(values) for prefix, values in candidates.items() if len(values) == 1}

    def normalize_value(self, text: str, offers: Iterable[str] = ()) -> str:
        """Return the normalized form of `text`, or '' if the slot is strict and does not list it.

        A name in `offers` is never completed or corrected, and keeps the offer's spelling, as in `Mamma Mia!`.
        """
        slot, text = self._slot, self._clean_text(text)
        surface_form, match_key = text.strip(_EDGE_PUNCTUATION), make_match_key(text)
        if slot.verbatim and surface_form in slot.values:
            return surface_form
        offer = next((self._clean_text(offer) for offer in offers if make_match_key(offer) == match_key), None)
        if offer and slot.kind == "text" and not slot.values and match_key not in _DONTCARE_KEYS:
            # In a verbatim slot, other punctuation makes another value.
            is_same_text = not slot.verbatim or offer.lower().strip(_EDGE_PUNCTUATION) == surface_form.lower()
            return self._find_full_name(match_key) or (offer if is_same_text else surface_form)
        # Stripping the punctuation would turn `.5` into `5`.
        number = self.match_value(text.lower()) if slot.kind == "number" else None
        value = number or self.match_value(surface_form.lower()) or offer
        if slot.strict and value not in (*slot.values, DONTCARE):
            return ""
        if value is None and (slot.known_values or slot.suffixes) and not slot.verbatim:
            return re.sub(r"^(?:the\W+)+(?=\w)", "", surface_form)
        return value or surface_form

    def match_value(self, text: str) -> str | None:
        """Return the value that lower-case `text` stands for by the slot's kind and lists, or None."""
        slot, match_key = self._slot, make_match_key(text)
        if slot.kind == "date":
            return text if _is_iso_date(text) else self._values_by_key.get(match_key)
        if slot.kind == "time":
            return parse_time(text, slot.earliest_hour) or self._values_by_key.get(match_key)
        if slot.kind == "number":
            # A match key drops signs and decimal points, so it would match `2.5` to a listed `25`.
            is_comparable = not re.search(r"[-−.,/]\d", text) or text == self._surface_forms.get(match_key)
            listed_value = self._values_by_key.get(match_key) if is_comparable else None
            return listed_value or parse_number(text, infer_count_unit(slot.name))
        if text in self._values_by_text:
            return self._values_by_text[text]
        stems = [
            match_key,
            *(match_key.removesuffix(suffix) for suffix in self._suffixes if match_key.endswith(suffix)),
        ]
        # A suffix may also come first, as in `the hotel Gonville`.
        stems += [match_key.removeprefix(suffix) for suffix in self._suffixes if match_key.startswith(suffix)]
        for stem in [*stems, *(match_key + suffix for suffix in self._suffixes if match_key)]:
            if stem in self._values_by_key:
                return self._values_by_key[stem]
        for stem in stems:
            if value := self._complete_prefix(stem, match_key.replace(stem, "", 1)) or self._correct_typo(stem, text):
                return value
        return None

    def _clean_text(self, text: str) -> str:
        text = " ".join(unicodedata.normalize("NFC", text).split())
        return text if self._slot.verbatim else text.lower()

    def _find_full_name(self, match_key: str) -> str | None:
        """Return the known value that `match_key` states in full, at most with a suffix or as a longer alias."""
        stems = [match_key, *(match_key.removesuffix(suffix) for suffix in self._suffixes)]
        if (value := self._values_by_key.get(match_key)) and match_key.startswith(make_match_key(value)):
            stems.append(make_match_key(value))
        return next((self._canonical_values[stem] for stem in stems if stem in self._canonical_values), None)

    def _complete_prefix(self, prefix: str, suffix: str) -> str | None:
        """Return the known value that starts with `prefix`: `gonville` is a hotel, but `museum` is no name."""
        value = self._values_by_prefix.get(prefix)
        if value is None or len(prefix) < 4 or prefix in self._suffixes:
            return None
        has_suffix = any(make_match_key(value) == prefix + other for other in self._suffixes)
        return value if has_suffix or not suffix else None

    def _correct_typo(self, match_key: str, text: str) -> str | None:
        """Return the only value whose key is nearest to `match_key`, if `text` is a typo of it."""
        matches = process.extract(
            match_key, self._values_by_key.keys(), scorer=OSA.distance, score_cutoff=get_max_edit_distance(match_key)
        )
        # Another digit makes another value (gate 12, gate 13), not a typo.
        digits = re.sub(r"\D", "", match_key)
        keys = [key for key, distance, _ in matches if distance == matches[0][1] and re.sub(r"\D", "", key) == digits]
        values = {self._values_by_key[key] for key in keys}
        return values.pop() if len(values) == 1 and any(self._is_typo(text, match_key, key) for key in keys) else None

    def _is_typo(self, text: str, match_key: str, candidate_key: str) -> bool:
        """Return whether `text` is a misspelling of the form `candidate_key`, and not a plausible other name.

        It is another name if its initial differs, or if a differing word is in the dictionary (`Golden Horse`).
        """
        form_words = split_words(
            " ".join((self._surface_forms.get(candidate_key, candidate_key), *self._slot.suffixes))
        )
        stems = {word.removesuffix("s") for word in (*form_words, "and", "the")}
        differing = [word for word in split_words(text) if len(word) > 2 and word.removesuffix("s") not in stems]
        has_same_initial = match_key[:1] == candidate_key[:1] or match_key[:2] == candidate_key[1::-1]
        return has_same_initial and _load_dictionary().isdisjoint(differing)
