"""Dates in ranges, and the direction in time of a date slot."""

from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst.core.date_context import prefers_past, resolve_dates
from trippy_dst.core.schema import Slot

SATURDAY = date(2027, 1, 9)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("friday to monday", "2027-01-15 2027-01-18"),
        ("saturday to saturday", "2027-01-16 2027-01-23"),
        ("between friday and monday", "2027-01-15 2027-01-18"),
        ("friday or monday", "2027-01-15 2027-01-11"),
        ("move it from friday to monday", "2027-01-15 2027-01-11"),
        ("change march 10 to march 3", "2027-03-10 2027-03-03"),
        ("reschedule from march 20 to the 3rd", "2027-03-20 2027-03-03"),
        ("move it from january 28 to the 3rd", "2027-01-28 2027-02-03"),
        ("monday to friday next week", "2027-01-11 2027-01-15"),
        ("friday until march 20", "2027-01-15 2027-03-20"),
        ("tomorrow until the 9th", "2027-01-10 2027-02-09"),
        ("the 28th to the 12th", "2027-01-28 2027-02-12"),
        ("the 3rd to the 5th of march", "2027-03-03 2027-03-05"),
        ("the 3rd or 5th of march", "2027-03-03 2027-03-05"),
        ("the 28th to the 3rd of april", "2027-03-28 2027-04-03"),
        ("march 28th through the 3rd", "2027-03-28 2027-04-03"),
        ("3-5 march", "2027-03-03 2027-03-05"),
        ("3rd–5th march", "2027-03-03 2027-03-05"),
        ("march 3-5 for two", "2027-03-03 2027-03-05"),
        ("march 3 to 5, 2029", "2029-03-03 2029-03-05"),
        ("december 28 to january 3, 2030", "2029-12-28 2030-01-03"),
        ("december 28 to january 12", "2027-12-28 2028-01-12"),
        ("2027-03-03 to 2027-03-01", "2027-03-03 2027-03-01"),
        ("march 3 - 2 people", "2027-03-03"),
        ("march 3 until 5 pm", "2027-03-03"),
        ("march 3 until 5:30", "2027-03-03"),
        ("february 30 to march 2", "None 2027-03-02"),
    ],
)
def test_dates_of_a_range(text, expected):
    assert list(map(str, resolve_dates(text, SATURDAY, False).values())) == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("friday to monday", "2027-01-01 2027-01-04"),
        ("december 28 to january 3", "2026-12-28 2027-01-03"),
        ("march 3-5", "2026-03-03 2026-03-05"),
        ("monday until yesterday", "2027-01-04 2027-01-08"),
    ],
)
def test_dates_of_a_past_range(text, expected):
    assert list(map(str, resolve_dates(text, SATURDAY, True).values())) == expected.split()


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(
    st.dates(date(2026, 3, 1), date(2027, 2, 20)), st.integers(1, 6), st.sampled_from(["%A", "%B %d"]), st.booleans()
)
def test_range_keeps_its_length(start, length, date_format, prefer_past):
    text = f"from {start:{date_format}} to {start + timedelta(length):{date_format}}".lower()
    first, second = resolve_dates(text, SATURDAY, prefer_past).values()
    assert (second - first).days == length


@pytest.mark.parametrize(
    ("name", "description", "expected"),
    [
        ("dateOfBirth", "", True),
        ("patient_dob", "", True),
        ("birthdate", "", True),
        ("birthday", "", True),
        ("purchase_date", "must be within the warranty", True),
        ("lost_on", "", True),
        ("date", "When the accident happened", True),
        ("date", "the day on which the meter was read", True),
        ("date", "Date of purchase (YYYY-MM-DD)", True),
        ("return_date", "day the parcel was sent back", True),
        ("date", "", False),
        ("return_date", "date to return the item that was bought", False),
        ("return_date", "when the purchase goes back", False),
        ("return_date", "at most 30 days after the purchase date", False),
        ("delivery_date", "delivery date of the purchase", False),
        ("delivery_date", "the date the delivery was scheduled for", False),
        ("delivery_date", "day the sofa that was ordered arrives", False),
        ("purchase_delivery_date", "", False),
        ("repair_date", "day of the repair after the accident", False),
        ("pickup_date", "when the lost item is collected", False),
        ("birthday_party_date", "", False),
        ("date", "day of the birthday", False),
        ("due_date", "expected date of birth", False),
        ("received_on", "day the parcel should be received", False),
    ],
)
def test_direction_is_inferred_and_can_be_overridden(name, description, expected):
    assert prefers_past(Slot(f"order-{name}", "date", description=description)) is expected
    assert (
        prefers_past(Slot(f"order-{name}", "date", description=description, prefer_past=not expected)) is not expected
    )
