"""Dialogues that start with another's turns."""

import random

from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.training.datasets.epoch_sampler import splice_dialogues

STATES = st.dictionaries(st.sampled_from(["a-x", "a-y", "a-z"]), st.sampled_from(["1", "2"]))


def build_dialogue(name, states):
    return Dialogue(
        name, tuple(Turn(name, f"{name} {index}" if index else "", state=labels) for index, labels in enumerate(states))
    )


@given(st.lists(STATES, min_size=3, max_size=5), st.lists(STATES, min_size=1, max_size=4), st.integers())
def test_prefix_value_persists_until_its_slot_is_filled_again(first_states, second_states, seed):
    first, second = build_dialogue("first", first_states), build_dialogue("second", second_states)
    joined = splice_dialogues(first, second, random.Random(seed))
    prefix_length = len(joined.turns) - len(second_states)
    assert prefix_length > 0
    assert joined.turns[:prefix_length] == first.turns[:prefix_length]
    assert joined.turns[prefix_length].system == f"first {prefix_length}"
    for index, state in enumerate(joined.states[prefix_length:]):
        filled_keys = {key for labels in second_states[: index + 1] for key in labels}
        assert (
            state
            == {key: value for key, value in first_states[prefix_length - 1].items() if key not in filled_keys}
            | second_states[index]
        )


@given(st.integers())
def test_unlabeled_prefix_is_not_used(seed):
    second = build_dialogue("second", [{"a-x": "1"}])
    assert splice_dialogues(build_dialogue("first", [None] * 3), second, random.Random(seed)) == second
