"""Invented names in place of a slot's values."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst import InputError
from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, ModelConfig, load_tokenizer
from trippy_dst.labeling.slot_labels import SlotLabeler
from trippy_dst.training.datasets.random_values import RandomValueAugmenter
from trippy_dst.training.recipe import Recipe, apply_overrides

SCHEMA = Schema((Slot("film-title"), Slot("film-cinema"), Slot("film-seats", values=("1", "2"))))
TOKENIZER = load_tokenizer(BUNDLED_MODEL_DIRECTORY, ModelConfig.load(BUNDLED_MODEL_DIRECTORY)).backend_tokenizer
DIALOGUE = Dialogue(
    "",
    (
        Turn("2 for The Third Man, please", state={"film-title": "the third man", "film-seats": "2"}),
        Turn(
            "yes, at the rex",
            "The third man is sold out. Vertigo?",
            (Act("offer", "film", "title", "Vertigo"),),
            {"film-title": "vertigo", "film-seats": "2", "film-cinema": "rex"},
        ),
    ),
)


@given(st.integers())
def test_random_value_keeps_the_mechanism_labels(seed):
    augmented = RandomValueAugmenter(SCHEMA, TOKENIZER, {"Film-Title": 1}).augment(DIALOGUE, random.Random(seed))
    first, second = (state["film-title"] for state in augmented.states)
    assert augmented.turns[0].user == f"2 for {first}, please"
    assert augmented.turns[1].system == f"{first} is sold out. {second}?"
    assert augmented.states[1] == {**DIALOGUE.states[1], "film-title": second}
    assert [turn["film-title"].classes for turn in SlotLabeler(SCHEMA).label_dialogue(augmented)] == [
        (("span", ""),),
        (("inform", ""),),
    ]
    assert (first, second) != ("the third man", "vertigo")


def test_value_of_two_slots_is_not_replaced():
    both = Dialogue("", (Turn("rex at the rex", state={"film-title": "rex", "film-cinema": "rex"}),))
    assert RandomValueAugmenter(SCHEMA, TOKENIZER, {"film-title": 1}).augment(both, random.Random(0)) == both


@pytest.mark.parametrize("key", ["film-name", "film-seats"])
def test_only_an_open_text_slot_gets_invented_values(key):
    with pytest.raises(InputError, match="choose from film-title, film-cinema"):
        RandomValueAugmenter(SCHEMA, TOKENIZER, {key: 0.5})


@pytest.mark.parametrize("ratio", ["80", "often"])
def test_ratio_outside_0_to_1_is_rejected(ratio):
    with pytest.raises(InputError, match="'invented' of the recipe is invalid"):
        apply_overrides(Recipe(), [f"invented.film-title={ratio}"])
