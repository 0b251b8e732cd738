"""The data of the recipe `multiwoz-robust`, and a training run with it at toy size."""

import random
from dataclasses import replace

import pytest

from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.readers.markup import read_markup
from trippy_dst.inference.model import load_model
from trippy_dst.inference.streaming.kv_cache import SessionKVCache
from trippy_dst.labeling.slot_labels import SlotLabeler
from trippy_dst.multiwoz.written_dialogues import WRITTEN_DIRECTORY, load_written_dialogues
from trippy_dst.training.datasets.multiwoz_sampler import MultiwozSampler
from trippy_dst.training.datasets.out_of_domain import (
    insert_turns,
    sample_out_of_domain_turns,
    select_filler_sentences,
    select_out_of_domain,
)
from trippy_dst.training.recipe import apply_overrides, load_recipe
from unit_tests.helpers.small_multiwoz import CORPUS, SCHEMA

LABELER = SlotLabeler(SCHEMA)
HEADER = """@domain town | a town
@slot hotel_book_day | date | first day
@slot hotel_book_stay | number | nights
@slot hotel_book_people | number | guests
@slot train_day | date | day of travel
"""
HOTEL_DIALOGUE = Dialogue(
    "hotel",
    (
        Turn("a cheap hotel", state={"hotel-price range": "cheap"}, user_acts=()),
        Turn("north", "Which area?", state={"hotel-price range": "cheap", "hotel-area": "north"}, user_acts=()),
    ),
)
SMALL_CORPUS = replace(CORPUS, schema=SCHEMA, splits={"train": [HOTEL_DIALOGUE], "validation": [HOTEL_DIALOGUE]})


def load_states(directory, *lines):
    path = directory / "dialogues.txt"
    path.write_text(HEADER + "\n".join(["---", *lines]))
    return [dialogue.states for dialogue in load_written_dialogues(LABELER, path)]


def load_small_recipe(*overrides):
    return apply_overrides(load_recipe("multiwoz-robust"), ["multiwoz.synthetic=0", *overrides])


def build_other_dialogue(domain, user):
    turn = Turn(user, state={f"{domain}-day": "friday"}, user_acts=())
    return Dialogue(domain, (turn,), Schema((Slot(f"{domain}-day"),)))


def test_marked_words_become_values(tmp_path):
    ((first, second, third),) = load_states(
        tmp_path,
        "U: [hotel_book_day|Thurs] [hotel_book_stay|until Saturday], [hotel_book_people|my son and I]",
        "U: [hotel_book_people|one more guest], and a train that day ## train_day=@hotel_book_day",
        "U: [hotel_book_people|one more guest] again",
    )
    assert first == {"hotel-book day": "thursday", "hotel-book stay": "2", "hotel-book people": "2"}
    assert second == first | {"hotel-book people": "3", "train-day": "thursday"}
    assert third == second | {"hotel-book people": "4"}


@pytest.mark.parametrize("marked", ["[hotel_book_people|2 adults and the triplets]", "[train_day|the next day]"])
def test_dialogue_with_an_uncomputable_label_is_omitted(tmp_path, marked):
    assert load_states(tmp_path, f"U: {marked}") == []


def test_nearly_all_written_dialogues_are_converted():
    assert len(load_written_dialogues(LABELER)) > 0.94 * len(read_markup(WRITTEN_DIRECTORY).get_split("train"))


def test_out_of_domain_dialogue_names_a_task_that_multiwoz_lacks():
    dialogues = [
        build_other_dialogue("piano_tuning", "Tune my piano on Friday"),
        build_other_dialogue("piano_tuning", "Friday please"),
        build_other_dialogue("piano_tuning", "Tune the piano at my hotel"),
        build_other_dialogue("rail_tickets", "Two tickets for Friday"),
    ]
    assert select_out_of_domain(dialogues) == dialogues[:1]


def test_filler_has_no_topic_or_value_of_multiwoz():
    system = (
        "We are glad that you asked. We could fit you in on sunday. The taxi is waiting for you. Understood, thanks."
    )
    dialogue = Dialogue(1, (Turn("hello", system, user_acts=()),))
    assert select_filler_sentences([dialogue]) == ["We are glad that you asked."]


@pytest.mark.parametrize("seed", range(6))
def test_inserted_turns_leave_the_state_unchanged(seed):
    rng = random.Random(seed)
    inserted = sample_out_of_domain_turns(build_other_dialogue("piano_tuning", "Tune my piano on Friday"), rng)
    dialogue = insert_turns(HOTEL_DIALOGUE, inserted, rng)
    index = next(index for index, turn in enumerate(dialogue.turns) if "piano" in turn.user)
    assert dialogue.states[index] == [{}, *HOTEL_DIALOGUE.states][index]
    assert dialogue.turns[:index] + dialogue.turns[index + 1 :] == HOTEL_DIALOGUE.turns


@pytest.mark.parametrize("override", ["written=-1", "out_of_domain=0.5", "interrupted=2", "padded=1.5"])
def test_invalid_setting_is_rejected(override):
    with pytest.raises(InputError, match=override.partition("=")[0]):
        load_small_recipe(f"multiwoz.{override}")


def test_sampled_labels_are_reachable():
    recipe = load_small_recipe("multiwoz.written=300", "multiwoz.out_of_domain=20", "multiwoz.padded=0.5")
    dialogues = MultiwozSampler(SMALL_CORPUS, recipe.get_multiwoz_settings()).sample_shard(0, random.Random(0))
    assert len(dialogues) == 321
    assert not any(state for dialogue in dialogues[-20:] for state in dialogue.states)
    assert any(len(turn.system.split()) > 80 for dialogue in dialogues for turn in dialogue.turns)
    labels = [label for one in dialogues for turn in LABELER.label_dialogue(one) for label in turn.values()]
    assert [label for label in labels if label.changed and not label.classes] == []


def count_encoded_chunks(model):
    turn = Turn("thanks", "We are glad to help. " * 40)
    memory = model.build_inform_memory(turn)
    (output,) = model.predictor.predict_turn([], (turn.system, turn.user), memory, {}, SessionKVCache())
    return len(output.chunks)


def test_only_a_model_trained_on_padded_turns_reads_them_whole(toy_encoder, tmp_path):
    from trippy_dst.training.run import train_model

    sizes = "multiwoz.written=4", "multiwoz.out_of_domain=2", "epochs=1", "options.dropped_layers=0"
    train_model(SMALL_CORPUS, tmp_path / "model", load_small_recipe(*sizes, f"encoder={toy_encoder}"))
    assert count_encoded_chunks(load_model(tmp_path / "model")) > 1
    assert count_encoded_chunks(load_model()) == 1
