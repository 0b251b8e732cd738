"""The descriptions, index arrays and query groups of a schema."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst import InputError
from trippy_dst.core.dialogue import Act
from trippy_dst.core.gates import GATES, Mechanism, build_slot_classes
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, ModelConfig, load_tokenizer
from trippy_dst.inference.schema_guided.queries import (
    GENERAL_ACTS,
    Description,
    build_schema_inputs,
    describe_queries,
    tokenize_description,
)
from trippy_dst.inference.schema_guided.query_groups import MAX_GROUP_SLOTS, complete_schema, split_schema

TOKENIZER = load_tokenizer(BUNDLED_MODEL_DIRECTORY, ModelConfig.load(BUNDLED_MODEL_DIRECTORY))
WORDS = st.lists(st.sampled_from(["red", "green", "navy blue", "large", "small"]), unique=True, max_size=4).map(tuple)


@st.composite
def generate_schema(draw, max_slot_count):
    slot_settings = st.tuples(st.sampled_from("abcd"), st.sampled_from(["text", "date"]), WORDS)
    slot_count = draw(st.integers(1, max_slot_count))
    settings = draw(st.lists(slot_settings, min_size=slot_count, max_size=slot_count))
    slots = tuple(Slot(f"{domain}-s{index}", kind, values) for index, (domain, kind, values) in enumerate(settings))
    return complete_schema(Schema(slots, (Act("cancel", "a"),), draw(WORDS), (Slot("b-price"),)))


def test_descriptions_name_the_domain_kind_and_options():
    slots = (
        Slot("hotels_2-checkInDate", "date", description="first night"),
        Slot("hotels_2-has_wifi", "boolean", ("true", "false")),
    )
    schema = Schema(slots, intents=("find_hotel", "book"), intent_descriptions={"book": "reserve a room"})
    assert describe_queries(complete_schema(schema)) == [
        Description("what the user wants to do", ("find hotel", "reserve a room", "none")),
        Description("hotels, check in date (date): first night"),
        Description("hotels, has wifi", ("yes", "no")),
    ]


@given(generate_schema(8))
def test_index_arrays_follow_the_class_and_act_order(schema):
    descriptions = describe_queries(schema)
    inputs = build_schema_inputs(schema, [tokenize_description(one, TOKENIZER) for one in descriptions])
    token_ids, _, token_options = inputs["schema_tokens"]
    for classes, indices in zip(build_slot_classes(schema), inputs["class_indices"], strict=True):
        for (mechanism, argument), (query, option) in zip(classes[len(GATES) :], indices, strict=False):
            if mechanism == Mechanism.REFER:
                assert (schema.slots[query - 1].key, option) == (argument, -1)
            else:
                assert TOKENIZER.backend_tokenizer.decode(token_ids[token_options == option]).strip(" |") == argument
        assert (indices[len(classes) - len(GATES) :] == -1).all()
    for act, index in zip(schema.acts, inputs["act_indices"], strict=True):
        query, column = np.divmod(index, 1 + len(GENERAL_ACTS))
        if act in GENERAL_ACTS:
            assert (query, GENERAL_ACTS[column - 1]) == (0, act)
        else:
            assert column == 0
            assert descriptions[query].text.startswith(f"{act.domain}, {act.slot or act.intent}")


@given(generate_schema(3 * MAX_GROUP_SLOTS))
def test_groups_partition_the_slots_and_acts_and_keep_their_classes(schema):
    groups = split_schema(schema)
    assert all(0 < len(group.slots) <= MAX_GROUP_SLOTS for group in groups)
    assert sorted(act for group in groups for act in group.acts) == sorted(schema.acts)
    classes = [pair for group in groups for pair in zip(group.slot_indices, build_slot_classes(group), strict=True)]
    assert sorted(classes) == sorted(zip(schema.slot_indices, build_slot_classes(schema), strict=True))


def test_too_many_listed_values_are_rejected_with_the_slot_name():
    with pytest.raises(InputError, match=r"shop, item.*limit"):
        tokenize_description(Description("shop, item", tuple(f"item {index}" for index in range(2000))), TOKENIZER)
