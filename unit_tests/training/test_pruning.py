"""Structured pruning of the encoder's feed-forward layers."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from trippy_dst import TripPyDST  # noqa: E402
from trippy_dst.cli import main  # noqa: E402
from trippy_dst.data.registry import load_corpus  # noqa: E402
from trippy_dst.training.export.pruning import prune_feed_forward  # noqa: E402
from trippy_dst.training.modeling.trainable_model import TrainableModel  # noqa: E402
from trippy_dst.training.recipe import Recipe  # noqa: E402
from unit_tests.helpers.paths import FIXTURES  # noqa: E402


def predict_span_logits(model, dialogue):
    return model.to_inference_model().predict_dialogue(dialogue)[-1][-1].span_logits


def test_pruning_refits_duplicate_units(toy_data, toy_encoder):
    corpus = load_corpus(str(toy_data))
    torch.manual_seed(0)
    original = TrainableModel.from_pretrained(corpus.schema, Recipe(encoder=str(toy_encoder)))
    unit_count = original.config.network.encoder.intermediate_size // 2
    with torch.no_grad():
        for layer in original.module.network.encoder.layers:
            layer.up_proj.weight.normal_(std=0.2)[unit_count:] = layer.up_proj.weight[:unit_count]
            layer.down_proj.weight.normal_(std=0.1)
    pruned, truncated = (replace(original, module=deepcopy(original.module)) for _ in range(2))
    prune_feed_forward(pruned, unit_count, corpus.get_split("train"))
    for layer in truncated.module.network.encoder.layers:
        layer.down_proj.weight.data[:, unit_count:] = 0
    dialogue = corpus.get_split("test")[0]
    pruned_error, truncated_error = (
        np.abs(predict_span_logits(model, dialogue) - predict_span_logits(original, dialogue)).mean()
        for model in (pruned, truncated)
    )
    assert pruned_error < truncated_error / 4


@pytest.mark.parametrize("method", ["streamed", "paper"])
def test_pruned_model_trains_loads_and_tracks_values(method, toy_data, tmp_path):
    paths = ["--data", str(toy_data), "--from", str(FIXTURES / "release-0.1.0" / method), "--out", str(tmp_path)]
    settings = [f"method={method}", "feed_forward_units=24", "learning_rate=1e-6"]
    assert main(["train", *paths, "--epochs", "1", "--limit", "20", "--set", *settings]) == 0
    assert {layer.up_proj.out_features for layer in TrainableModel.load(tmp_path).module.network.encoder.layers} == {24}
    state = TripPyDST(tmp_path).update("a large pizza with tuna")
    assert state["belief_state"]["pizza"] == {"topping": "tuna", "size": "large", "vegan": ""}
