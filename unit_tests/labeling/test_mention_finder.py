"""Finding the spans of a value in an utterance."""

from collections.abc import Callable

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst.labeling.mention_finder import MentionFinder
from unit_tests.helpers.small_multiwoz import SCHEMA

MENTION_FINDER = MentionFinder(SCHEMA)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
slot_keys = st.sampled_from([slot.key for slot in SCHEMA.slots])
known_values = st.sampled_from(
    [
        (slot.key, value)
        for slot in SCHEMA.slots
        if slot.kind != "boolean"
        for value in (*slot.known_values, *slot.values)
    ]
)


@pytest.mark.parametrize(
    ("key", "value", "text", "expected"),
    [
        ("train-leave at", "17:30", "After 5:30 pm, not 5:30.", ["5:30 pm"]),
        ("hotel-book people", "2", "Two of us at 2:30 for 12 nights.", ["Two"]),
        ("hotel-area", "east", "At least on the eastern side.", ["eastern"]),
        ("train-departure", "peterborough", "From Peterbrough, please.", ["Peterbrough"]),
        ("hotel-name", "the cambridge lantern", "A train to Cambridge.", []),
        ("hotel-name", "city centre west b and b", "In the city centre.", []),
        ("hotel-parking", "yes", "Yes, with parking.", []),
        ("hotel-area", "north", "İİ North", ["North"]),
    ],
)
def test_find_spans(key: str, value: str, text: str, expected: list[str]) -> None:
    assert [text[start:end] for start, end in MENTION_FINDER.find_spans(key, value, text)] == expected


@seeded
@given(known_values, st.sampled_from([str.lower, str.upper, str.title]))
def test_span_of_known_value_normalizes_to_it(
    key_and_value: tuple[str, str], convert_case: Callable[[str], str]
) -> None:
    key, value = key_and_value
    text = f"Well, {convert_case(value)}, please."
    [(start, end)] = MENTION_FINDER.find_spans(key, value, text)
    assert MENTION_FINDER.normalize_value(key, text[start:end]) == value


@seeded
@given(slot_keys, st.text(max_size=8), st.text(max_size=40))
def test_spans_are_ordered_and_inside_the_text(key: str, value: str, text: str) -> None:
    text = f"{text} {value} {text}"
    previous_end = 0
    for start, end in MENTION_FINDER.find_spans(key, value, text):
        assert previous_end <= start < end <= len(text)
        previous_end = end
