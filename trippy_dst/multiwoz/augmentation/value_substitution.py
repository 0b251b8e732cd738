"""Substitution of open-vocabulary values, which trains a model to copy values instead of memorizing them."""

import random
import re
import string
from dataclasses import dataclass, field, replace

from trippy_dst.core.dialogue import DONTCARE, Dialogue
from trippy_dst.core.normalization import make_match_key, split_words
from trippy_dst.labeling.mention_finder import MentionFinder, Span
from trippy_dst.multiwoz.augmentation.time_formatting import format_minutes, parse_minutes, sample_time_expression
from trippy_dst.multiwoz.augmentation.value_pools import POOL_BY_SLOT, ValuePools

_TIME_KEYS = ("restaurant-book time", "taxi-leave at", "taxi-arrive by", "train-leave at", "train-arrive by")
_NORMALIZED_TIME = re.compile(r"\d\d:\d\d")
_UNAMBIGUOUS_TIME = re.compile(r"\d[:.]\d|[ap]\.? ?m\b|clock|noon|\d{4}", re.IGNORECASE)
_COMMON_WORD_TEXT = (
    "ask place none cambridge hotel guest house guesthouse restaurant museum college park centre city town street "
    "road station airport food cuisine gallery theatre cinema pool swimming church club breakfast north south east "
    "west from home good with unit department hospital chinese indian italian"
)
_COMMON_WORDS = frozenset(_COMMON_WORD_TEXT.split())


@dataclass
class _ValueOccurrences:
    """All occurrences of one value. Text index 2n is the system utterance of turn n, 2n + 1 its user utterance."""

    values_by_slot: dict[str, str] = field(default_factory=dict)
    act_text_indices: set[int] = field(default_factory=set)
    first_state_index: int | None = None
    spans: list[tuple[int, Span]] = field(default_factory=list)
    nested_values: list[_ValueOccurrences] = field(default_factory=list, repr=False, compare=False)
    """The values with a span that overlaps a longer span of this value."""
    is_ambiguous: bool = False
    replacement: str = ""

    @property
    def slot_key(self) -> str:
        """The first slot key in sorted order, which ranks venue slots before taxi slots."""
        return min(self.values_by_slot)

    @property
    def original(self) -> str:
        return self.values_by_slot[self.slot_key]


def substitute_values(
    dialogue: Dialogue, mention_finder: MentionFinder, pools: ValuePools, rng: random.Random
) -> Dialogue:
    """Return a copy of `dialogue` with values replaced consistently in its texts, acts and states.

    Args:
        dialogue: A labelled dialogue. A value is kept unless all of its mentions can be located.
        mention_finder: Locates and normalizes values.
        pools: The replacement values.
        rng: The source of randomness.
    """
    texts = [text for turn in dialogue.turns for text in (turn.system, turn.user)]
    values = _collect_values(dialogue, mention_finder)
    _assign_spans(list(values.values()), texts, mention_finder)
    _sample_replacements(values, texts, pools, rng)

    def get_replacement(slot_key: str, surface_form: str) -> str:
        value = values.get(_get_value_id(slot_key, surface_form, mention_finder))
        return value.replacement if value and value.replacement else surface_form

    edits = [(index, span, value) for value in values.values() if value.replacement for index, span in value.spans]
    for index, (start, end), value in sorted(edits, key=lambda edit: edit[:2], reverse=True):
        texts[index] = (
            texts[index][:start]
            + _format_replacement(value, texts[index][start:end], index % 2 == 1, rng)
            + texts[index][end:]
        )
    turns = [
        replace(turn.replace_values(get_replacement), system=texts[2 * index], user=texts[2 * index + 1])
        for index, turn in enumerate(dialogue.turns)
    ]
    return replace(dialogue, turns=tuple(turns))


def _get_value_id(slot_key: str, surface_form: str, mention_finder: MentionFinder) -> str:
    """Return an identifier that is equal across slots and spellings, or '' for a value that is never replaced."""
    if not surface_form or (slot_key not in POOL_BY_SLOT and slot_key not in _TIME_KEYS):
        return ""
    value = mention_finder.normalize_value(slot_key, surface_form)
    if slot_key in _TIME_KEYS:
        return value if _NORMALIZED_TIME.fullmatch(value) else ""
    return "" if value == DONTCARE else make_match_key(value)


def _collect_values(dialogue: Dialogue, mention_finder: MentionFinder) -> dict[str, _ValueOccurrences]:
    values: dict[str, _ValueOccurrences] = {}

    def register_value(slot_key: str, surface_form: str) -> _ValueOccurrences:
        value_id = _get_value_id(slot_key, surface_form, mention_finder)
        if not value_id:
            return _ValueOccurrences()
        value = values.setdefault(value_id, _ValueOccurrences())
        value.values_by_slot.setdefault(slot_key, mention_finder.normalize_value(slot_key, surface_form))
        return value

    seen_labels = set()
    for turn_index, turn in enumerate(dialogue.turns):
        for text_index, acts in enumerate((turn.system_acts, turn.user_acts or ()), start=2 * turn_index):
            for act in acts:
                register_value(act.slot_key, act.value).act_text_indices.add(text_index)
        for slot_key, label in (turn.state or {}).items():
            if (slot_key, label) in seen_labels:
                continue
            seen_labels.add((slot_key, label))
            for surface_form in (alternatives := re.split("[|>]", label)):
                value = register_value(slot_key, surface_form)
                value.is_ambiguous |= len(alternatives) > 1
                value.first_state_index = value.first_state_index or 2 * turn_index + 1
    return values


def _assign_spans(values: list[_ValueOccurrences], texts: list[str], mention_finder: MentionFinder) -> None:
    """Assign each span to its longest match, so that `cambridge` in `cambridge belfry` is not the station."""
    for text_index, text in enumerate(texts):
        candidates = []
        has_time = _UNAMBIGUOUS_TIME.search(text)
        for value in values:
            if value.slot_key not in _TIME_KEYS:
                spans = mention_finder.find_spans(value.slot_key, value.original, text)
                candidates += [
                    (span, value) for span in spans if not _is_common_word_match(text[span[0] : span[1]], value)
                ]
            elif has_time:
                spans = mention_finder.find_spans(value.slot_key, value.original, text)
                candidates += [(span, value) for span in spans if _UNAMBIGUOUS_TIME.search(text, *span)]
        assigned_spans: list[tuple[Span, _ValueOccurrences]] = []
        for (start, end), value in sorted(candidates, key=lambda item: item[0][0] - item[0][1]):
            owners = [
                owner for (other_start, other_end), owner in assigned_spans if start < other_end and end > other_start
            ]
            for owner in owners:
                owner.nested_values.append(value)
            if not owners:
                assigned_spans.append(((start, end), value))
                value.spans.append((text_index, (start, end)))


def _is_common_word_match(surface_form: str, value: _ValueOccurrences) -> bool:
    """Return whether `surface_form` is a common word that only abbreviates `value` (`cambridge`, Cambridge Belfry)."""
    return make_match_key(surface_form) in _COMMON_WORDS and make_match_key(surface_form) != make_match_key(
        value.original
    )


def _sample_replacements(
    values: dict[str, _ValueOccurrences], texts: list[str], pools: ValuePools, rng: random.Random
) -> None:
    masked_texts = list(texts)
    for value in values.values():
        for text_index, (start, end) in value.spans:
            masked_texts[text_index] = (
                masked_texts[text_index][:start] + " " * (end - start) + masked_texts[text_index][end:]
            )
    other_words = set(split_words(" ".join(masked_texts))) - _COMMON_WORDS
    # A single offset for all times preserves their order and intervals.
    offset_minutes = rng.randrange(-180, 181, rng.choice([1, 5, 15, 15, 60]))
    used_ids = set(values)
    for value in values.values():
        # Keep `modern european` if it contains the only mention of the label `european`.
        supports_label = any(
            nested.first_state_index and not _is_fully_located(nested) for nested in value.nested_values
        )
        if supports_label or not _is_fully_located(value):
            continue
        if value.slot_key in _TIME_KEYS:
            replacement = value_id = (
                format_minutes(parse_minutes(value.original) + offset_minutes) if pools.shift_times else value.original
            )
        elif any(len(word) > 3 and word in other_words for word in split_words(value.original)):
            continue  # an abbreviated mention would remain, such as `london` for `london kings cross`
        elif (
            value.slot_key.endswith(("name", "taxi-departure", "taxi-destination"))
            and make_match_key(value.original) in _COMMON_WORDS
        ):
            continue  # names such as The Place and Ask are indistinguishable from common words
        else:
            replacement = pools.sample_value(value.slot_key, rng)
            value_id = make_match_key(replacement)
        if value_id not in used_ids:
            used_ids.add(value_id)
            value.replacement = replacement


def _is_fully_located(value: _ValueOccurrences) -> bool:
    """Return whether `value` has a span in every text where its acts and states require one."""
    text_indices = {text_index for text_index, _ in value.spans}
    if value.is_ambiguous or not text_indices or not value.act_text_indices <= text_indices:
        return False
    return value.first_state_index is None or min(text_indices) <= value.first_state_index


def _format_replacement(value: _ValueOccurrences, surface_form: str, is_user_text: bool, rng: random.Random) -> str:
    if value.slot_key in _TIME_KEYS:
        # The expression must parse to the same time whether or not the slot treats a bare hour as p.m.
        return (
            sample_time_expression(value.replacement, (0, 12), rng)
            if is_user_text and rng.random() < 0.35
            else value.replacement
        )
    return string.capwords(value.replacement) if surface_form[0].isupper() else value.replacement
