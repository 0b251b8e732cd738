"""An edited config.json gives the original model or a ModelError at load."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst import ModelError, TripPyDST
from trippy_dst.core.schema import flatten_belief_state
from trippy_dst.core.schema_formats import parse_schema, serialize_schema
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, ModelConfig
from trippy_dst.inference.schema_layout import apply_layout, build_layout
from unit_tests.helpers.paths import FIXTURES

WITHOUT_LAYOUT = FIXTURES / "model-format-1"
SCHEMA = ModelConfig.load(BUNDLED_MODEL_DIRECTORY).schema
STRUCTURAL_EDITS = {
    "add slot": lambda schema: schema["slots"].update({"spa-day": {}}),
    "remove slot": lambda schema: schema["slots"].popitem(),
    "add value": lambda schema: find_values(schema).append("huge"),
    "remove value": lambda schema: find_values(schema).pop(),
    "add act": lambda schema: schema["acts"].append(["request", "spa", "phone"]),
    "remove act": lambda schema: schema["acts"].pop(),
    "add intent": lambda schema: schema["intents"].append("complain"),
    "remove intent": lambda schema: schema["intents"].pop(),
}


def find_values(schema):
    return next(slot["values"] for slot in schema["slots"].values() if "values" in slot)


def copy_with_edit(source, tmp_path, edit=lambda schema: None, sort_keys=False):
    directory = shutil.copytree(source, tmp_path / "model")
    config = json.loads((directory / "config.json").read_bytes())
    edit(config["schema"])
    (directory / "config.json").write_text(json.dumps(config, sort_keys=sort_keys))
    return directory


def test_sorted_keys_give_the_same_state(tmp_path, dst):
    utterance = "A cheap hotel in the north, and a train to Ely on Friday"
    assert TripPyDST(copy_with_edit(BUNDLED_MODEL_DIRECTORY, tmp_path, sort_keys=True)).update(utterance) == dst.update(
        utterance
    )


@given(st.randoms(use_true_random=True))
def test_layout_restores_any_order(rng):
    def shuffle(items):
        return rng.sample(list(items), len(items))

    content = serialize_schema(SCHEMA)
    for slot in content["slots"].values():
        slot.update({name: shuffle(slot[name]) for name in ("values", "refers_to") if name in slot})
    slots = dict(shuffle(content["slots"].items()))
    shuffled = {"slots": slots, "acts": shuffle(content["acts"]), "intents": shuffle(content["intents"])}
    assert apply_layout(parse_schema(shuffled, "config"), build_layout(SCHEMA)) == SCHEMA


@pytest.mark.parametrize("source", [BUNDLED_MODEL_DIRECTORY, WITHOUT_LAYOUT], ids=["layout", "no layout"])
@pytest.mark.parametrize("edit", STRUCTURAL_EDITS)
def test_added_or_removed_entry_fails_at_load(tmp_path, source, edit):
    with pytest.raises(ModelError, match=r"config\.json"):
        TripPyDST(copy_with_edit(source, tmp_path, STRUCTURAL_EDITS[edit]))


@pytest.mark.parametrize(
    "change",
    [
        {"sort_keys": True},
        {"edit": lambda schema: find_values(schema).reverse()},
        {"edit": lambda schema: schema["acts"].reverse()},
    ],
)
def test_reordering_without_a_layout_fails_at_load(tmp_path, change):
    with pytest.raises(ModelError, match="reordered"):
        TripPyDST(copy_with_edit(WITHOUT_LAYOUT, tmp_path, **change))


def test_edited_layout_fails_at_load(tmp_path):
    config = json.loads((BUNDLED_MODEL_DIRECTORY / "config.json").read_bytes())
    config["layout"]["intents"].reverse()
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match='"layout" was edited'):
        ModelConfig.load(tmp_path)


@pytest.mark.parametrize(
    ("source", "key", "utterance", "word"),
    [
        (BUNDLED_MODEL_DIRECTORY, "train-destination", "A train to Ely", "ely"),
        (WITHOUT_LAYOUT, "pizza-topping", "a large pizza with tuna", "tuna"),
    ],
)
def test_known_values_aliases_and_descriptions_are_editable(tmp_path, source, key, utterance, word):
    def edit(schema):
        schema["slots"][key].update(known=["other"], aliases={word: "other"}, description="edited")

    state = TripPyDST(copy_with_edit(source, tmp_path, edit)).update(utterance)
    assert flatten_belief_state(state["belief_state"])[key] == "other"
