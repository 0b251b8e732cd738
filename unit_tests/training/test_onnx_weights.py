"""Recovering torch weights from an exported graph."""

import shutil

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from trippy_dst import ModelError, TripPyDST  # noqa: E402
from trippy_dst.cli import main  # noqa: E402
from trippy_dst.data.registry import load_corpus  # noqa: E402
from trippy_dst.evaluation.metrics import match_exact  # noqa: E402
from trippy_dst.inference.model import load_model  # noqa: E402
from trippy_dst.inference.onnx_backend import OnnxBackend  # noqa: E402
from trippy_dst.training.export import exporter, onnx_export  # noqa: E402
from trippy_dst.training.modeling.onnx_weights import load_onnx_weights  # noqa: E402
from trippy_dst.training.modeling.torch_backend import TorchBackend  # noqa: E402
from trippy_dst.training.modeling.trainable_model import TrainableModel  # noqa: E402
from trippy_dst.training.modeling.trainable_module import ExportGraph  # noqa: E402
from trippy_dst.training.recipe import apply_overrides, load_recipe  # noqa: E402
from unit_tests.helpers import toy  # noqa: E402
from unit_tests.helpers.paths import FIXTURES  # noqa: E402


@pytest.fixture(scope="module")
def quantizable_encoder(tmp_path_factory):
    return toy.write_encoder(tmp_path_factory.mktemp("encoder"), hidden_size=128)


@pytest.mark.parametrize(
    ("recipe_name", "precision"),
    [
        ("default", "int8"),
        ("default", "fp32"),
        ("bdst-j", "int8"),
        ("trippy", "fp32"),
        ("few-shot", "int8"),
        ("few-shot", "fp32"),
    ],
)
def test_recovered_model_gives_the_graph_outputs(
    recipe_name, precision, quantizable_encoder, toy_data, tmp_path, monkeypatch
):
    monkeypatch.setattr(onnx_export, "MIN_QUANTIZED_EMBEDDING_ROWS", 100)
    # The states of an untrained model depend on near ties.
    monkeypatch.setattr(exporter, "MIN_AGREEMENT", 0)
    corpus, recipe = (
        load_corpus(str(toy_data)),
        apply_overrides(load_recipe(recipe_name), [f"encoder={quantizable_encoder}"]),
    )
    torch.manual_seed(0)
    original = TrainableModel.from_pretrained(corpus.schema, recipe)
    # Outlier channels, so that smoothing has scales far from 1.
    original.module.network.encoder.embedding_norm.weight.data[:4] = 8
    exporter.write_model(original, tmp_path, corpus.get_split("train")[:10], match_exact, precision=precision)
    assert not (tmp_path / "weights.safetensors").exists()

    recovered = TrainableModel.load(tmp_path)
    recovered_weights = recovered.module.state_dict()
    for name, weight in original.module.state_dict().items():
        assert (recovered_weights[name] - weight).norm() <= (0.1 if precision == "int8" else 0) * weight.norm(), name
    graph = recovered.module.build_export_graph()
    expected_outputs = OnnxBackend(tmp_path / "model.onnx").run(graph.sample_inputs)
    for actual, expected in zip(TorchBackend(graph).run(graph.sample_inputs), expected_outputs, strict=True):
        np.testing.assert_allclose(actual, expected, atol=0.1 if precision == "int8" else 1e-4, rtol=1e-5)


class SharedLayerNetwork(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(512, 512)

    def forward(self, tokens, queries):
        return self.layer(tokens), self.layer(queries)


@pytest.mark.parametrize(("precision", "bytes_per_weight"), [("int8", 1), ("fp32", 4)])
def test_layer_called_twice_is_stored_once(precision, bytes_per_weight, tmp_path):
    torch.manual_seed(0)
    original, recovered, path = SharedLayerNetwork(), SharedLayerNetwork(), tmp_path / "model.onnx"
    inputs = {"tokens": torch.randn(1, 5, 512).numpy(), "queries": torch.randn(1, 2, 3, 512).numpy()}
    onnx_export.write_onnx_graph(ExportGraph(original, inputs, {}), path, precision)
    assert path.stat().st_size < 1.1 * bytes_per_weight * original.layer.weight.numel()
    load_onnx_weights(recovered, path)
    torch.testing.assert_close(recovered.state_dict(), original.state_dict(), atol=4e-4, rtol=0)
    actual_outputs = TorchBackend(ExportGraph(recovered, inputs, {})).run(inputs)
    for actual, expected in zip(actual_outputs, OnnxBackend(path).run(inputs), strict=True):
        np.testing.assert_allclose(actual, expected, atol=0.03)


def test_training_starts_from_an_export_without_weights(toy_data, tmp_path, capsys):
    exported, trained = tmp_path / "exported", tmp_path / "trained"
    assert main(["export", str(FIXTURES / "release-0.1.0" / "streamed"), "--out", str(exported)]) == 0
    assert "rounding weights to int8" in capsys.readouterr().err
    # At this learning rate, only the recovered weights can produce the expected state.
    options = ["--epochs", "1", "--limit", "8", "--set", "learning_rate=1e-9"]
    assert main(["train", "--data", str(toy_data), "--from", str(exported), "--out", str(trained), *options]) == 0
    state = TripPyDST(trained).update("a large pizza with tuna")
    assert state["belief_state"]["pizza"] == {"topping": "tuna", "size": "large", "vegan": ""}
    assert load_model(trained).config.provenance["started_from"] == load_model(exported).config.provenance


@pytest.mark.parametrize("method", ["streamed", "paper"])
def test_format_1_graph_without_weights_is_an_error(method, tmp_path):
    directory = shutil.copytree(FIXTURES / "release-0.1.0" / method, tmp_path / "model")
    (directory / "weights.safetensors").unlink()
    with pytest.raises(ModelError, match=r"lacks weights\.safetensors, and the parameter .* cannot be recovered"):
        TrainableModel.load(directory)
