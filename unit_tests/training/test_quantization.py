"""Preparing weights for int8."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst.data.registry import load_corpus
from trippy_dst.training.recipe import Recipe
from unit_tests.helpers import toy

torch = pytest.importorskip("torch", reason="needs the train extra")
onnx = pytest.importorskip("onnx", reason="needs the train extra")

from trippy_dst.training.export.onnx_export import MAX_QUANTIZED_WEIGHT, write_onnx_graph  # noqa: E402
from trippy_dst.training.export.quantization import prepare_for_int8, round_with_gptq  # noqa: E402
from trippy_dst.training.modeling.trainable_model import TrainableModel  # noqa: E402


@settings(max_examples=15)
@given(st.integers(0, 2**31), st.sampled_from([48, 300]))
def test_gptq_has_less_output_error_than_rounding_to_nearest(seed, in_features):
    torch.manual_seed(seed)
    inputs, weight = torch.randn(400, 8) @ torch.randn(8, in_features), torch.randn(20, in_features)
    scales = weight.abs().amax(1, keepdim=True) / MAX_QUANTIZED_WEIGHT
    compensated, nearest = round_with_gptq(weight, inputs.T @ inputs), (weight / scales).round() * scales
    torch.testing.assert_close(compensated / scales, (compensated / scales).round(), atol=1e-3, rtol=0)
    assert (inputs @ (compensated - weight).T).norm() < 0.8 * (inputs @ (nearest - weight).T).norm()


def test_export_stores_the_prepared_weights_exactly(toy_data, tmp_path):
    corpus = load_corpus(str(toy_data))
    recipe = Recipe(encoder=str(toy.write_encoder(tmp_path / "encoder", hidden_size=128)))
    original = TrainableModel.from_pretrained(corpus.schema, recipe)
    prepared = prepare_for_int8(original, corpus.get_split("train")[:10])
    write_onnx_graph(prepared.module.build_export_graph(), tmp_path / "model.onnx", "int8")
    graph = onnx.load(tmp_path / "model.onnx").graph
    initializers = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    name = next(node.input[1] for node in graph.node if node.op_type == "MatMulInteger" and "0/up_proj" in node.name)
    weight = initializers[name] * initializers[name.replace("_quantized", "_scale")]
    np.testing.assert_allclose(weight, prepared.module.network.encoder.layers[0].up_proj.weight.detach().T, atol=1e-6)

    dialogue = corpus.get_split("test")[0]
    (expected,), (actual,) = (
        model.to_inference_model().predict_dialogue(dialogue)[0] for model in (original, prepared)
    )
    np.testing.assert_allclose(actual.gate_probabilities, expected.gate_probabilities, atol=0.01)
