import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst.core.normalization import ValueNormalizer
from trippy_dst.core.schema import Slot
from trippy_dst.core.time_number_parsing import NUMBER_WORDS, parse_number, parse_time
from trippy_dst.labeling.mention_finder import MentionFinder
from unit_tests.helpers.small_multiwoz import SCHEMA

MENTION_FINDER = MentionFinder(SCHEMA)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
slot_keys = st.sampled_from([slot.key for slot in SCHEMA.slots])
hours, minutes = st.integers(0, 23), st.integers(0, 59)


@pytest.mark.parametrize(
    ("key", "surface_form", "expected"),
    [
        ("hotel-area", "Center", "centre"),
        ("hotel-area", "don't care", "dontcare"),
        ("hotel-type", "guest house", "guesthouse"),
        ("attraction-type", "night club", "nightclub"),
        ("hotel-book people", "two", "2"),
        ("hotel-book people", "just me", "1"),
        ("hotel-name", "the Maple", "maple guest house"),
        ("restaurant-name", "the restaurant Golden Ladle", "golden ladle"),
        ("restaurant-name", "Restaurant Zed", "restaurant zed"),
        ("hotel-name", "Mapel Guesthouse", "maple guest house"),
        ("hotel-name", "city center west bed & breakfast", "city centre west b and b"),
        ("hotel-name", "Cambridge", "cambridge"),
        ("hotel-name", "The Unheard-Of Inn.", "unheard-of inn"),
        ("restaurant-name", "St. Peters Grill", "saint peter's grill"),
        ("restaurant-food", "Chinese food", "chinese"),
        ("train-departure", "Peterbrough train station", "peterborough"),
        ("restaurant-book time", "7", "19:00"),
        ("train-leave at", "7", "07:00"),
    ],
)
def test_normalize_value(key: str, surface_form: str, expected: str) -> None:
    assert MENTION_FINDER.normalize_value(key, surface_form) == expected


def test_different_digit_is_not_corrected() -> None:
    assert (
        ValueNormalizer(Slot("flight-gate", known_values=("terminal 12",))).normalize_value("terminal 13")
        == "terminal 13"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5pm", "17:00"),
        ("5:30 p.m.", "17:30"),
        ("12 am", "00:00"),
        ("12:15 pm", "12:15"),
        ("20:30 pm", "20:30"),
        ("9.45", "09:45"),
        ("1730", "17:30"),
        ("17:30:00", "17:30"),
        ("930", "09:30"),
        ("24:30", "24:30"),
        ("noon", "12:00"),
        ("half past six in the evening", "18:30"),
        ("quarter to nine", "08:45"),
        ("seven forty-five", "07:45"),
        ("eight o'clock at night", "20:00"),
        ("a table at14:00", "14:00"),
        ("soon", None),
        ("99:00", None),
        ("9:75", None),
    ],
)
def test_parse_time(text: str, expected: str | None) -> None:
    assert parse_time(text) == expected


@seeded
@given(hours, minutes)
def test_12_and_24_hour_formats_parse_equally(hour: int, minute: int) -> None:
    time = f"{hour:02}:{minute:02}"
    assert parse_time(time, earliest_hour=10) == time
    assert parse_time(f"{hour % 12 or 12}:{minute:02} {'am' if hour < 12 else 'pm'}", earliest_hour=10) == time


@seeded
@given(st.sampled_from(sorted(NUMBER_WORDS)))
def test_number_words_become_digits(word: str) -> None:
    assert parse_number(f"for {word} people") == str(NUMBER_WORDS[word])


@seeded
@given(slot_keys, st.text(max_size=30) | st.text("0123456789:. apm", max_size=10))
def test_normalization_is_idempotent(key: str, text: str) -> None:
    normalized = MENTION_FINDER.normalize_value(key, text)
    assert MENTION_FINDER.normalize_value(key, normalized) == normalized


@pytest.mark.parametrize(
    ("slot_settings", "text", "expected"),
    [
        ({"verbatim": True}, " The  O'Neill Group, ", "The O'Neill Group"),
        ({"verbatim": True, "known_values": ("McAllister",)}, "mcalister", "McAllister"),
        ({"verbatim": True, "values": ("C", "C++", "C#")}, "c++", "C++"),
        ({"verbatim": True, "values": ("Mb", "MB")}, "Mb", "Mb"),
        ({"strict": True, "values": ("small",), "aliases": {"little": "small"}}, "Little", "small"),
        ({"strict": True, "values": ("small",)}, "huge", ""),
        ({"strict": True, "values": ("small",)}, "don't care", "dontcare"),
        ({"strict": True, "values": ("1", "2"), "kind": "number"}, "two", "2"),
        ({"strict": True, "values": ("1", "25"), "kind": "number"}, "2.5", ""),
    ],
)
def test_verbatim_and_strict_slots(slot_settings, text, expected):
    assert ValueNormalizer(Slot("order-item", **slot_settings)).normalize_value(text) == expected


def test_date_slot_matches_only_valid_iso_dates():
    normalizer = ValueNormalizer(Slot("order-date", "date"))
    assert list(map(normalizer.match_value, ["2028-02-29", "2027-02-29", "20270101"])) == ["2028-02-29", None, None]
