from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst.core.schema import Slot
from trippy_dst.core.span_parser import parse_date_span, parse_number_span, parse_time_span
from trippy_dst.core.time_number_parsing import parse_number

REFERENCE_TIME = datetime(2027, 1, 9, 23, 30)
TOKENS = "a an half hour 7 30 ten to past noon pm - : , . and me week dozen hundred point k"
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def split_marked_span(marked):
    return marked.replace("[", "").replace("]", ""), marked.index("["), marked.index("]") - 1


@pytest.mark.parametrize(
    ("marked", "history", "expected"),
    [
        ("at [8:15]\u00a0PM", [], "20:15"),
        ("at [8:15] \t pm", [], "20:15"),
        ("at [８：１５] pm", [], "20:15"),
        ("at [9p]", [], "21:00"),
        ("Tuesday morning at [8:45]", [], "08:45"),
        ("tonight, say [10:15]", [], "22:15"),
        ("at [11] on Friday night", [], "23:00"),
        ("Good evening! At [11:15] for 3 nights", [], "11:15"),
        ("tonight, or else at [09:30]", [], "09:30"),
        ("out at [8] in the morning and back at 11 at night", [], "08:00"),
        ("in the morning at 8, and in the evening at [11]", [], "23:00"),
        ("around [eleven]", ["What time?", "Sunday evening"], "23:00"),
        ("Monday at [11]", ["Anything else?", "Sunday evening"], "11:00"),
        ("at [11]", ["Morning or evening?"], "11:00"),
        ("five past [noon]", [], "12:05"),
        ("ten to [midnight]", [], "23:50"),
        ("15 minutes before [7:30 pm]", [], "19:15"),
        ("[half] an hour after noon", [], "12:30"),
        ("two hours before [5 pm]", [], "15:00"),
        ("a table for 2 after [7]", [], "19:00"),
        ("at [7] two of us", [], "19:00"),
        ("at [seven] thirty", [], "19:30"),
        ("from [10] to 11 pm", [], "22:00"),
        ("from 5 to [6 pm]", [], "18:00"),
        ("[10]-11pm", [], "22:00"),
        ("between [8] and 9 am", [], "08:00"),
        ("between [11] and 1 pm", [], "11:00"),
        ("on [2028]-04-11", [], None),
        ("on 2028-04-[11]", [], None),
        ("on [11] March", [], None),
        ("[2028-04-11T18:30]", [], "18:30"),
    ],
)
def test_time_span(marked, history, expected):
    parsed = parse_time_span(Slot("table-time", "time", earliest_hour=10), *split_marked_span(marked), history)
    assert (parsed and parsed.value) == expected


@pytest.mark.parametrize(
    ("slot_name", "marked", "expected"),
    [
        ("count", "thirty-[four]", "34"),
        ("count", "a [hundred] and five", "105"),
        ("count", "[three] thousand two hundred and ninety", "3290"),
        ("count", "a [dozen]", "12"),
        ("count", "half a [dozen]", "6"),
        ("count", "[three] dozen", "36"),
        ("count", "a [couple] of them", "2"),
        ("count", "[two] pairs of skis", "2"),
        ("count", "[1],200", "1200"),
        ("count", "2.[5]", "2.5"),
        ("count", "[two] point five", "2.5"),
        ("count", "[two] and a half", "2.5"),
        ("count", "$[40].", "40"),
        ("count", "[3]k", "3000"),
        ("count", "[1.5] million", "1500000"),
        ("count", "at -[4] degrees", "-4"),
        ("count", "[3]m", None),
        ("count", "[1],20", None),
        ("count", "[1] 200", None),
        ("count", "[2]-3", None),
        ("count", "a few [hundred]", None),
        ("count", "at [18]:00", None),
        ("count", "[two] weeks", "2"),
        ("nights", "[three] weeks", "21"),
        ("nights", "a [fortnight]", "14"),
        ("nights", "a couple of [weeks]", "14"),
        ("nights", "a [week] and 2 days", "9"),
        ("nights", "a week and [2] people", None),
        ("people", "[three] couples", "6"),
        ("people", "me and [3] friends", "4"),
        ("people", "me and [two] flatmates", "3"),
        ("people", "[me], my aunt and my grandfather", "3"),
        ("people", "myself plus [two]", "3"),
        ("people", "[2] adults, 2 children and a baby", "5"),
        ("people", "my [wife] and I", "2"),
        ("people", "[3] adults and I need a taxi", "3"),
        ("people", "[5] people, me and 4 friends", "5"),
        ("people", "[4] people and 2 nights", "4"),
        ("people", "[me] and my friends", None),
    ],
)
def test_number_span(slot_name, marked, expected):
    parsed = parse_number_span(Slot(f"order-{slot_name}", "number"), *split_marked_span(marked))
    assert (parsed and parsed.value) == expected


@seeded
@given(st.integers(-(10**12), 10**12))
def test_thousands_separators_round_trip(number):
    assert parse_number(f"about {number:,} items") == str(number)


@seeded
@given(
    st.lists(
        st.sampled_from(TOKENS.split()),
        min_size=1,
        max_size=9,
    ),
    st.sampled_from([" ", ""]),
    st.data(),
)
def test_parsed_span_overlaps_the_input_span(words, separator, data):
    text = separator.join(words)
    start = data.draw(st.integers(0, len(text) - 1))
    for parse, name in ((parse_time_span, "time"), (parse_number_span, "people"), (parse_number_span, "nights")):
        parsed = parse(Slot(f"order-{name}"), text, start, start + 1)
        assert parsed is None or 0 <= parsed.start <= start < parsed.end <= len(text)


@pytest.mark.parametrize(
    ("slot_name", "marked", "expected"),
    [
        ("date", "Make it [March] 3rd, please", ("March 3rd", "2027-03-03")),
        ("date", "the day after [tomorrow]", ("the day after tomorrow", "2027-01-11")),
        ("date", "İ" * 300 + " March 3-[5]", ("5", "2027-03-05")),
        ("date", "on [03/04]", ("03/04", None)),
        ("date", "[soon]", None),
        ("date", "for [3] people", None),
        ("birth_date", "[March 3rd]", ("March 3rd", "2026-03-03")),
    ],
)
def test_date_span(slot_name, marked, expected):
    text, start, end = split_marked_span(marked)
    parsed = parse_date_span(Slot(f"order-{slot_name}", "date"), text, start, end, REFERENCE_TIME)
    assert (parsed and (text[parsed.start : parsed.end], parsed.value)) == expected


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("pick me up [right now]", "23:30"),
        ("[ASAP]!", "23:30"),
        ("In [20 minutes]", "23:50"),
        ("in [20] minutes", "23:50"),
        ("20 minutes from [now]", "23:50"),
        ("in [an hour] and a half", "01:00"),
        ("in [an hour] and 10 minutes", "00:40"),
        ("in about [half] an hour", "00:00"),
        ("I need it at [7 pm] now", "19:00"),
        ("20 minutes before [7 pm]", "18:40"),
        ("in [a few minutes]", None),
    ],
)
def test_relative_time_span(marked, expected):
    parsed = parse_time_span(Slot("taxi-time", "time"), *split_marked_span(marked), reference_time=REFERENCE_TIME)
    assert (parsed and parsed.value) == expected
