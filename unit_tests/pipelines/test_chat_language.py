"""The chat's text analysis: intents, negation, relative times, short answers and questions."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.core.relative_values import WEEKDAYS
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.pipelines.chat.english import build_question
from trippy_dst.pipelines.chat.negation import find_excluded_values
from trippy_dst.pipelines.chat.relative_time import apply_replacements, find_replacements, restore_span
from trippy_dst.pipelines.chat.short_answer import parse_short_answer
from trippy_dst.pipelines.chat.slot_changes import reparse_shared_spans
from trippy_dst.pipelines.chat.user_intents import detect_intents

TUESDAY_NIGHT = datetime(2027, 3, 2, 22, 50)
TEXT, TIME = Slot("a-place"), Slot("a-time", "time", earliest_hour=8)
NAME, DATE, COUNT = Slot("a-full_name", verbatim=True), Slot("a-date", "date"), Slot("a-people", "number")
DAY, SIZE = Slot("a-day", values=WEEKDAYS), Slot("a-size", values=("small", "large"))
BOOLEAN = Slot("a-gift", "boolean", ("yes", "no"))


@pytest.mark.parametrize(
    ("text", "acts", "expected"),
    [
        ("Yeah, that works!", ["affirm"], "AFFIRM"),
        ("sure, why not", ["affirm"], "AFFIRM"),
        ("sure, why not", [], ""),
        ("Yes please.", ["negate"], "AFFIRM"),
        ("No thanks", ["affirm"], "NEGATE"),
        ("OK, but a quieter one", ["affirm"], ""),
        ("ok?", ["affirm"], "QUESTION"),
        ("Can you book it?", [], "BOOK DISCUSS_BOOKING"),
        ("my wife will book", [], "DISCUSS_BOOKING"),
        ("Don't book it", ["affirm"], "DEFER"),
        ("Please don't cancel", [], ""),
        ("no, cancel it", [], "CANCEL"),
        ("How do I cancel?", [], "QUESTION"),
        ("which hotels do you have", [], "QUESTION REQUEST_OPTIONS"),
    ],
)
def test_detect_intents(text, acts, expected):
    assert {intent.name for intent in detect_intents(text, acts)} == set(expected.split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Any cuisine but Thai", {"thai"}),
        ("I don't really fancy Greek food", {"greek"}),
        ("no Thai, Greek or French", {"thai", "greek", "french"}),
        ("not Thai, Greek please", {"thai"}),
        ("Greek instead of Thai", {"thai"}),
        ("French is out", {"french"}),
        ("no, Thai", set()),
        ("no Thai instead", set()),
        ("no I want Thai", set()),
        ("I don't mind Thai", set()),
        ("why not Greek", set()),
        ("nothing but French", set()),
        ("cheap but French", set()),
    ],
)
def test_find_excluded_values(text, expected):
    assert find_excluded_values(text, ["thai", "greek", "french"]) == expected


@pytest.mark.parametrize(
    ("text", "slot", "expected"),
    [
        ("a table tonight", None, "a table on Tuesday evening"),
        ("from the day after tomorrow", None, "from Thursday"),
        ("a cab now, back in 20 minutes", None, "a cab at 10:50 pm, back at 11:10 pm"),
        ("I need it now", TIME, "I need it at 10:50 pm"),
        ("the fifth", DAY, "on Friday"),
        *(
            (text, None, text)
            for text in ("now I need a hotel", "not right now", "book it now", "that's all for today")
        ),
        *((text, None, text) for text in ("the fifth", "in three weeks", "next Friday", "in the north")),
    ],
)
def test_relative_expressions_are_rewritten(text, slot, expected):
    assert apply_replacements(text, find_replacements(text, TUESDAY_NIGHT, slot)) == expected


@given(st.permutations(["tomorrow,", "in ten minutes,", "tonight,", "york,", "asap,"]))
def test_restore_span_maps_to_the_original_words(phrases):
    text = " ".join(phrases)
    replacements = find_replacements(text, TUESDAY_NIGHT, None)
    rewritten = apply_replacements(text, replacements)
    for words, expected in (("york", "york"), ("Wednesday", "tomorrow"), ("11:00", "in ten minutes")):
        start, end = restore_span(rewritten.index(words), rewritten.index(words) + len(words), replacements)
        assert text[start:end] == expected


@pytest.mark.parametrize(
    ("slot", "text", "acts", "expected"),
    [
        (TEXT, "Like I said, from the ferry port, please", [], "the ferry port"),
        (NAME, "My name is Ana de Souza.", [], "Ana de Souza"),
        (TEXT, "whatever", [], "dontcare"),
        (DATE, "the day after tomorrow", [], "2027-03-04"),
        (TIME, "half past 3", [], "15:30"),
        (TIME, "in five minutes", [], "22:55"),
        (COUNT, "me and my son", [], "2"),
        (DAY, "tomorrow", [], "wednesday"),
        (SIZE, "a large one", [], "large"),
        (BOOLEAN, "it is", ["affirm"], "yes"),
        (BOOLEAN, "no", [], "no"),
        (TEXT, "why do you ask", [], None),
        (TEXT, "I'd rather not say", [], None),
        (TEXT, "hang on a second", [], None),
        (TEXT, "I need a hotel", [], None),
        (TEXT, "cheers mate", ["thank"], None),
        (TEXT, "anything but the airport", [], None),
        (TEXT, "word " * 13, [], None),
        (Slot("a-food", known_values=("thai",)), "my sister always picks for us", [], None),
        (DATE, "soonish", [], None),
        (TIME, "3 people", [], None),
        (COUNT, "7pm", [], None),
        (SIZE, "small or large", [], None),
        (SIZE, "enormous", [], None),
    ],
)
def test_parse_short_answer(slot, text, acts, expected):
    assert parse_short_answer(slot, text, detect_intents(text, acts), TUESDAY_NIGHT) == expected


@pytest.mark.parametrize(
    ("slot", "expected"),
    [
        (Slot("a-pickupAddress"), "What is the pickup address?"),
        (Slot("a-x", description="The user's postcode, e.g. CB1 2AB. Required."), "What is your postcode?"),
        (Slot("a-x", description="Where the parcel goes"), "Please tell me where the parcel goes."),
        (Slot("a-x", description="IBAN of the payee"), "What is the IBAN of the payee?"),
        (
            Slot("a-x", description="cup size", values=("tall", "extra_tall")),
            "What is the cup size (tall or extra tall)?",
        ),
        (
            Slot("a-x", "boolean", description="True if it is a gift"),
            "Please tell me whether it is a gift (yes or no).",
        ),
        (Slot("a-x", description="which floor?"), "Which floor?"),
    ],
)
def test_build_question(slot, expected):
    assert build_question(slot) == expected


@pytest.mark.parametrize(("text", "expected"), [("at 6 for me and two colleagues", "3"), ("at 6 for 2 nights", None)])
def test_number_that_shares_a_span_is_parsed_from_the_other_words(text, expected):
    evidence = {"utterance": text, "start": 3, "end": 4}
    changes = {
        TIME.key: {"value": "18:00", "confidence": 0.9, "evidence": evidence},
        COUNT.key: {"value": "6", "confidence": 0.8, "evidence": evidence},
    }
    replacements = reparse_shared_spans(Schema((TIME, COUNT)), changes)
    assert {key: change and change["value"] for key, change in replacements.items()} == {COUNT.key: expected}
