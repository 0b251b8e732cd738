"""The schema-guided method at toy size: packing, export, and fine-tuning from the bundled model."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

from trippy_dst import InputError, TripPyDST
from trippy_dst.cli import main
from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.registry import load_corpus
from trippy_dst.inference.model import load_model
from trippy_dst.training.recipe import Recipe, load_recipe

torch = pytest.importorskip("torch", reason="needs the train extra")

from trippy_dst.training.datasets.collation import collate_examples  # noqa: E402
from trippy_dst.training.export.exporter import write_model  # noqa: E402
from trippy_dst.training.modeling.trainable_model import TrainableModel  # noqa: E402
from trippy_dst.training.run import train_model  # noqa: E402


@pytest.fixture(scope="module")
def corpus(toy_data):
    return load_corpus(str(toy_data))


@pytest.fixture(scope="module")
def recipe(toy_encoder):
    return Recipe(method="schema-guided", encoder=str(toy_encoder), dropout=0.0, value_dropout=0.0)


@pytest.fixture(scope="module")
def untrained(corpus, recipe):
    torch.manual_seed(0)
    return TrainableModel.from_pretrained(corpus.schema, recipe)


def compute_loss(module, examples):
    return module({name: torch.from_numpy(array) for name, array in collate_examples(examples).items()}).item()


def test_packing_and_padding_do_not_change_the_loss(untrained, corpus):
    other_schema = Schema((Slot("pizza-size", values=("small", "large")),), intents=("order",))
    other = Dialogue("", (Turn("a large pizza", state={"pizza-size": "large"}, intent="order"),), other_schema)
    dialogues, module, rng = [*corpus.get_split("train")[:3], other], untrained.module, random.Random(0)
    packed = module.build_shard_examples(dialogues, rng)
    assert len(packed) == 2
    expected = sum(compute_loss(module, module.build_examples(dialogue, rng)) for dialogue in dialogues)
    assert compute_loss(module, packed) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("slot_count", [1, 5, 50])
def test_exported_graph_equals_torch_for_any_schema(untrained, corpus, tmp_path, slot_count):
    write_model(untrained, tmp_path, [Dialogue("", (Turn("a pizza"),))], str.__eq__, precision="fp32")
    values = ("ham", "tuna", "olives")
    slots = tuple(Slot(f"d{index % 3}-s{index}", values=values[: index % 4]) for index in range(slot_count))
    dialogue = replace(corpus.get_split("test")[0], schema=Schema(slots, intents=("order", "cancel")))
    exported, original = (
        model.predict_dialogue(dialogue) for model in (load_model(tmp_path), untrained.to_inference_model())
    )
    for (actual,), (expected,) in zip(exported, original, strict=True):
        assert len(actual.gate_probabilities) == slot_count
        for actual_array, expected_array in zip(actual[:5], expected[:5], strict=True):
            np.testing.assert_allclose(actual_array, expected_array, atol=5e-3)


def test_model_without_slots_asks_for_a_schema(untrained, recipe, tmp_path):
    dialogue = Dialogue("", (Turn("a pizza"),), untrained.config.schema)
    write_model(untrained.adapt_to_schema(Schema(()), recipe), tmp_path, [dialogue], str.__eq__, precision="fp32")
    with pytest.raises(InputError, match="pass a schema"):
        TripPyDST(tmp_path).update("a pizza")
    assert list(TripPyDST(tmp_path, schema={"slots": ["a-b"]}).update("a pizza")["belief_state"]) == ["a"]


def test_mixture_recipe_trains_on_the_written_dialogues(toy_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("trippy_dst.training.datasets.schema_guided.mixture_sampler.VALIDATION_DIALOGUES_PER_CORPUS", 3)
    overrides = [f"mixture.{name}=0" for name in load_recipe("schema-guided").mixture if name != "written"]
    arguments = ["--recipe", "schema-guided", "--encoder", str(toy_encoder), "--epochs", "1", "--out", str(tmp_path)]
    assert main(["train", *arguments, "--set", "epoch_dialogues=12", *overrides]) == 0
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["provenance"]["data"], config["schema"]["slots"]) == ("written", {})


@pytest.mark.parametrize(("validation_label", "initial_jga"), [("large", 1), ("small", 0)])
def test_fine_tuning_replaces_the_bundled_weights_only_if_validation_holds(tmp_path, validation_label, initial_jga):
    splits = {
        split: [Dialogue("", (Turn("a large pizza, please", state={"pizza-size": label}),))]
        for split, label in (("train", "small"), ("validation", validation_label))
    }
    corpus = Corpus("pizza", Schema((Slot("pizza-size", values=("small", "large")),)), splits)
    recipe = replace(load_recipe("few-shot"), epochs=1, epoch_dialogues=500, batch_pieces=16, learning_rate=3e-4)
    provenance = train_model(corpus, tmp_path, recipe)
    assert (provenance["initial_validation_jga"], provenance["validation_jga_by_epoch"]) == (
        initial_jga,
        [1 - initial_jga],
    )
    assert TripPyDST(tmp_path).update("a large pizza, please")["belief_state"]["pizza"]["size"] == validation_label
