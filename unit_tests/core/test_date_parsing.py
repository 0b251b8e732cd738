"""Tests for date expression parsing and span detection."""

import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst.core.date_parsing import find_date_spans, parse_date, parse_relative_time

REFERENCE_DATE = datetime.date(2027, 1, 6)  # a Wednesday
REFERENCE_TIME = datetime.datetime(2027, 1, 6, 23, 0)
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTHS = ["Jan", "February", "March", "Apr", "May", "June", "July", "Aug", "Sept", "October", "Nov", "December"]
DATES = st.dates(datetime.date(1900, 1, 1), datetime.date(2150, 1, 1))
SEEDED = settings(derandomize=True, max_examples=100, deadline=None, database=None)
EXPRESSIONS = {
    "2027-01-06": ["today", "Tonight", "this evening", "this Wednesday", "today, Wednesday", "the 6th"],
    "2027-01-07": ["tomorrow", "Thurs", "thu"],
    "2027-01-08": ["day after tomorrow", "the day after tomorrow", "FRIDAY", "next Friday", "this coming Fri"],
    "2027-01-05": ["yesterday", "last night", "Tuesday this week"],
    "2027-01-04": ["the day before yesterday"],
    "2027-01-01": ["last Friday", "Friday last week"],
    "2027-01-09": ["in 3 days", "three days from now", "in three days' time", "Sat"],
    "2027-01-11": ["11th of this month"],
    "2027-01-12": ["the 12th", "Tuesday the 12th", "Tuesday evening the 12th", "the twelfth", "tues"],
    "2027-01-13": ["Wednesday", "a week today", "in a week"],
    "2027-01-15": ["Friday next week", "next week on Friday", "a week from Friday", "the Friday after next"],
    "2027-01-20": ["in a fortnight", "in a couple of weeks"],
    "2027-01-21": ["the twenty-first", "the twenty first", "January twenty-one"],
    "2027-02-05": ["the 5th of next month", "the 5th", "fifth of next month", "next month on the 5th"],
    "2027-03-03": ["March 3rd", "3 March", "the 3rd of March", "third of March", "Wed, Mar. 3", "03/03"],
    "2027-05-02": ["May second", "2 May", "the second of May"],
    "2027-12-25": ["25/12", "12/25/2027", "25.12.2027", "2027-12-25", "25-12-27", "2027-12-25T10:00:00Z"],
    "2026-12-23": ["two weeks ago", "23 December last year"],
    "2028-02-29": ["February 29"],
    "1985-07-04": ["4 July 1985", "July 4th, 1985", "July fourth nineteen eighty-five", "4-Jul-85", "4 July '85"],
    "2005-07-20": ["July twentieth two thousand and five", "20 July twenty oh five"],
}
CASES = [(text, expected) for expected, texts in EXPRESSIONS.items() for text in texts]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_expression_is_resolved_and_located(text, expected):
    for template in ("{}", "on {}.", " {}, please! ", "{} at 5pm"):
        assert str(parse_date(template.format(text), REFERENCE_DATE)) == expected
    assert find_date_spans(f"İ need it for {text}, thanks") == [(14, 14 + len(text))]


@pytest.mark.parametrize("text", ["Friday evening", "on the Friday", "Fri. ", "the morning of the 8th"])
def test_day_part_and_article_are_ignored(text):
    assert parse_date(text, REFERENCE_DATE) == datetime.date(2027, 1, 8)


@pytest.mark.parametrize(
    "text",
    [
        *("03/04", "3/4/2027", "February 30", "29 Feb 2027", "the 32nd", "the 0th", "2027-13-01", "13/13", "0/15"),
        *("the 30th of next month", "Friday the 12th", "Monday March 3 2027", "tomorrow, Monday", "in 9999 years"),
        *("12", "2027", "twelve", "5pm", "10:15", "10.15", "10-15", "24/7", "3 days", "", "evening", "March 2027"),
        *("next week", "March", "this weekend", "soon", "may", "second", "sat down", "sun roof", "now what"),
    ],
)
def test_text_that_names_no_single_day_gives_none(text):
    assert parse_date(text, REFERENCE_DATE) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("March 3rd", "2026-03-03"),
        ("the 12th", "2026-12-12"),
        ("Friday", "2027-01-01"),
        ("next Friday", "2027-01-08"),
        ("25/12/45", "1945-12-25"),
    ],
)
def test_prefer_past_resolves_backwards(text, expected):
    assert str(parse_date(text, REFERENCE_DATE, prefer_past=True)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I sat in the sun, on the 3rd floor; the second one may do, and 2 may come", []),
        ("open 24/7 next week or in March 2027", []),
        ("from March 3rd to the 12th", ["March 3rd", "the 12th"]),
        ("stay for 3 days from Friday", ["Friday"]),
        ("Friday 5pm or 03/04 or February 30th", ["Friday", "03/04", "February 30th"]),
    ],
)
def test_spans_cover_only_date_expressions(text, expected):
    assert [text[start:end] for start, end in find_date_spans(text)] == expected


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("now", 0),
        ("ASAP!", 0),
        ("in 20 minutes", 20),
        ("in half an hour", 30),
        ("in two hours", 120),
        ("in an hour and a half", 90),
        ("in two and a half hours", 150),
        ("in 1 hour and 5 mins", 65),
        ("forty-five minutes from now", 45),
    ],
)
def test_relative_time_is_resolved(text, minutes):
    assert parse_relative_time(text, REFERENCE_TIME) == REFERENCE_TIME + datetime.timedelta(minutes=minutes)


@pytest.mark.parametrize("text", ["now what", "20 minutes", "in a few minutes", "in 3 days", "in town", "5pm", ""])
def test_other_text_is_not_a_relative_time(text):
    assert parse_relative_time(text, REFERENCE_TIME) is None


def test_relative_time_is_elapsed_time_across_daylight_saving_transition():
    reference_time = datetime.datetime(2027, 3, 28, 0, 30, tzinfo=ZoneInfo("Europe/London"))
    assert parse_relative_time("in an hour", reference_time).isoformat() == "2027-03-28T02:30:00+01:00"


@SEEDED
@given(DATES, DATES)
def test_date_with_year_round_trips(date, reference_date):
    month = MONTHS[date.month - 1]
    for text in (str(date), f"{month} {date.day}, {date.year}", f"{WEEKDAYS[date.weekday()]} {date}"):
        assert parse_date(text, reference_date) == date


@SEEDED
@given(DATES, st.integers(0, 364), st.booleans())
def test_date_without_year_is_nearest_occurrence(reference_date, day_count, prefer_past):
    date = reference_date + datetime.timedelta(days=-day_count if prefer_past else day_count)
    assert parse_date(f"{date.day} {MONTHS[date.month - 1]}", reference_date, prefer_past=prefer_past) == date


@SEEDED
@given(DATES, st.sampled_from(WEEKDAYS), st.sampled_from([("", 1), ("next", 1), ("this", 0), ("last", -7)]))
def test_weekday_is_within_its_seven_day_window(reference_date, weekday, window):
    qualifier, first_offset = window
    date = parse_date(f"{qualifier} {weekday}", reference_date)
    assert WEEKDAYS[date.weekday()] == weekday
    assert first_offset <= (date - reference_date).days < first_offset + 7


@SEEDED
@given(st.lists(st.sampled_from([text for text, _ in CASES]) | st.text(max_size=4), max_size=4).map(" ".join))
def test_arbitrary_text_gives_disjoint_spans_and_no_exception(text):
    spans = find_date_spans(text)
    assert all(0 <= start < end <= len(text) for start, end in spans)
    assert all(previous[1] <= following[0] for previous, following in pairwise(spans))
    assert isinstance(parse_date(text, REFERENCE_DATE), datetime.date | None)
    assert isinstance(parse_relative_time(text, REFERENCE_TIME), datetime.datetime | None)


@pytest.mark.parametrize("text", ["the last Friday of the month", "Monday in two weeks", "Friday week"])
def test_unsupported_expression_is_one_span_and_gives_none(text):
    assert find_date_spans(text) == [(0, len(text))]
    assert parse_date(text, REFERENCE_DATE) is None
