"""Augmented dialogues and schemas for the schema-guided model."""

import random
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.core.date_parsing import parse_date
from trippy_dst.core.dialogue import Act, Turn
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.core.time_number_parsing import parse_number, parse_time
from trippy_dst.data.registry import load_corpus
from trippy_dst.training.datasets.schema_guided.corpus_sampler import CorpusSampler
from trippy_dst.training.datasets.schema_guided.dialogue_augmentation import substitute_values
from trippy_dst.training.datasets.schema_guided.surface_forms import sample_surface_form

SCHEMA = Schema((Slot("trip-city"), Slot("trip-day", "date")))


@pytest.fixture(scope="module")
def sampler():
    return CorpusSampler(load_corpus("written"))


def test_sampled_labels_are_in_the_schema_and_in_the_text(sampler):
    rng, is_found = random.Random(0), []
    for dialogues in (sampler.sample(["That is a fine idea."], rng) for _ in range(300)):
        assert len({id(dialogue.schema) for dialogue in dialogues}) == 1
        for dialogue in dialogues:
            text = " ".join(f"{turn.system} {turn.user}" for turn in dialogue.turns).lower()
            for slot_key, value in dialogue.states[-1].items():
                is_found.append(value in (*dialogue.schema.get_slot(slot_key).values, "dontcare") or value in text)
    assert sum(is_found) / len(is_found) > 0.98


@given(st.integers())
def test_substitution_changes_text_acts_and_labels_alike(seed):
    state = {"trip-city": "york", "trip-day": "the 3rd|march 3rd"}
    turn = Turn("York on the 3rd", "York on March 3rd?", (Act("offer", "trip", "city", "York"),), state)
    (new,) = substitute_values([turn], SCHEMA, {"trip-city": ["leeds"]}, random.Random(seed))
    city = new.state["trip-city"]
    assert (new.user.lower(), new.system.lower()) == (f"{city} on the 3rd", f"{city} on march 3rd?")
    assert (new.system_acts[0].value.lower(), new.state["trip-day"]) == (city, state["trip-day"])


@pytest.mark.parametrize(
    ("kind", "parse", "min_ratio"),
    # A random weekday beside a date, and a date such as 3/4, have no single reading.
    [
        ("number", parse_number, 1),
        ("time", parse_time, 1),
        ("date", lambda text: parse_date(text, date(2027, 3, 3)), 0.8),
    ],
)
def test_sampled_surface_forms_are_of_the_slot_kind(kind, parse, min_ratio):
    rng = random.Random(0)
    values = [parse(sample_surface_form(Slot("a-b", kind), {}, rng)) for _ in range(200)]
    assert sum(value is not None for value in values) >= min_ratio * len(values)
