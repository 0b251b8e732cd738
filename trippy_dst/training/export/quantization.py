"""Preparing weights for int8 quantization with the least change in the network's outputs.

BERT has outlier channels, with which one activation scale would round all other channels to zero. As in SmoothQuant,
their activations are scaled down and their weights up. As in GPTQ, the rounding error of each weight column is then
compensated in the columns that are rounded after it.
"""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.training.export.activation_statistics import (
    collect_activations,
    compute_hessians,
    invert_damped_hessian,
)
from trippy_dst.training.export.onnx_export import MAX_QUANTIZED_WEIGHT, MIN_QUANTIZED_SIZE
from trippy_dst.training.export.progress import report_progress
from trippy_dst.training.modeling.layers import DecoderLayer, Encoder, EncoderLayer
from trippy_dst.training.modeling.onnx_weights import INPUT_SCALES, ROW_SCALES
from trippy_dst.training.modeling.trainable_model import TrainableModel

_SMOOTHING_STRENGTH = 0.9
"""At 1, the maximum of each outlier channel would equal that of the median channel."""
_GPTQ_BLOCK_SIZE = 128


@torch.no_grad()
def prepare_for_int8(model: TrainableModel, dialogues: list[Dialogue]) -> TrainableModel:
    """Return a copy of `model` that is smoothed and rounded to the int8 grid, by its activations on `dialogues`."""
    model = replace(model, module=deepcopy(model.module))
    outlier_layers: list[nn.Linear] = []
    rounded_layers: list[nn.Linear] = []
    for module in model.module.modules():
        if isinstance(module, Encoder):
            _normalize_rows(module.word_embeddings)
        if isinstance(module, EncoderLayer):
            outlier_layers += filter(_is_quantized, (module.attention.qkv_proj, module.up_proj, module.down_proj))
        if isinstance(module, (EncoderLayer, DecoderLayer)):
            rounded_layers += filter(
                _is_quantized, (child for child in module.modules() if isinstance(child, nn.Linear))
            )
    channel_maxima: dict[nn.Linear, Tensor] = {}

    def update_maxima(layer: nn.Linear, inputs: Tensor) -> None:
        maxima = inputs.abs().amax(0)
        channel_maxima[layer] = torch.maximum(maxima, channel_maxima.get(layer, maxima))

    collect_activations(model, dialogues, outlier_layers, update_maxima, "finding outlier channels")
    for layer, maxima in channel_maxima.items():
        _smooth_inputs(layer, maxima)
    hessians = compute_hessians(model, dialogues, rounded_layers)
    for layer, hessian in report_progress(hessians.items(), "rounding weights to int8", "layer"):
        layer.weight.copy_(round_with_gptq(layer.weight, hessian[:-1, :-1]))
    return model


def _is_quantized(layer: nn.Linear) -> bool:
    return min(layer.weight.shape) >= MIN_QUANTIZED_SIZE


def _smooth_inputs(layer: nn.Linear, channel_maxima: Tensor) -> None:
    """Scale the input channels of `layer` by the new buffer INPUT_SCALES, and its weights by the inverse."""
    scales = (channel_maxima / channel_maxima.median().clamp(min=1e-3)).clamp(min=1) ** _SMOOTHING_STRENGTH
    layer.weight *= scales
    layer.register_buffer(INPUT_SCALES, 1 / scales)
    layer.register_forward_pre_hook(lambda module, inputs: inputs[0] * module.get_buffer(INPUT_SCALES))


def _normalize_rows(embedding: nn.Embedding) -> None:
    """Move each row's magnitude to the new buffer ROW_SCALES, since the whole table is quantized with one scale."""
    scales = embedding.weight.abs().amax(1, keepdim=True).clamp(min=1e-12)
    embedding.weight /= scales
    embedding.register_buffer(ROW_SCALES, scales)
    embedding.register_forward_hook(
        lambda module, inputs, output: output * nn.functional.embedding(inputs[0], module.get_buffer(ROW_SCALES))
    )


def round_with_gptq(weight: Tensor, hessian: Tensor) -> Tensor:
    """Round each row of `weight` (out_features, in_features) to its int8 grid, for inputs with `hessian`."""
    factor = torch.linalg.cholesky(invert_damped_hessian(hessian), upper=True).float()
    row_maxima = weight.abs().amax(1).numpy()
    scales = row_maxima.clip(min=1e-12) / MAX_QUANTIZED_WEIGHT
    columns = weight.T.clone(memory_format=torch.contiguous_format)
    # The column loop runs in numpy, on views, since its small operations have less overhead there.
    original_columns, column_view, factor_view = weight.T.numpy(), columns.numpy(), factor.numpy()
    for start in range(0, len(columns), _GPTQ_BLOCK_SIZE):
        end = min(start + _GPTQ_BLOCK_SIZE, len(columns))
        errors = np.empty_like(column_view[start:end])
        for index in range(start, end):
            column = column_view[index] + np.einsum("i,ij->j", factor_view[start:index, index], errors[: index - start])
            rounded = (column / scales).round().clip(-MAX_QUANTIZED_WEIGHT, MAX_QUANTIZED_WEIGHT) * scales
            # A row's largest weight defines its scale, so it must not change.
            column_view[index] = np.where(
                np.abs(original_columns[index]) == row_maxima, original_columns[index], rounded
            )
            errors[index - start] = (column_view[index] - column) / factor_view[index, index]
        columns[end:].addmm_(factor[start:end, end:].T, torch.from_numpy(errors))
    return columns.T
