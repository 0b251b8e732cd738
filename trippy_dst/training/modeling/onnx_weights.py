"""Recovering a module's weights from its ONNX graph, in which each initializer is named after its parameter."""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from trippy_dst.core.errors import ModelError
from trippy_dst.inference.model_directory import WEIGHTS_NAME

TRANSPOSED_SUFFIX = ".T"
"""Marks an initializer that holds the transpose of a parameter."""
INPUT_SCALES, ROW_SCALES = "input_scales", "row_scales"
"""The buffers that quantization adds to a layer. Their product with the stored `weight` is the original weight."""


def load_onnx_weights(module: nn.Module, path: Path) -> None:
    """Load the dequantized weights of the ONNX file at `path` into `module`, from which it was exported.

    Raises:
        ModelError: the graph lacks a parameter of `module`, as every graph of model format 1 does.
    """
    initializers = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    weights = module.state_dict()
    # An empty parameter is not part of the graph.
    for name in [name for name, weight in weights.items() if weight.numel()]:
        weight = _read_parameter(initializers, name)
        if weight is None:
            raise ModelError(
                f"{path.parent} lacks {WEIGHTS_NAME}, and the parameter {name!r} cannot be recovered from {path.name}, "
                "as with every graph of model format 1: use the directory that `train` wrote"
            )
        layer_name, _, parameter_name = name.rpartition(".")
        for scales_name in (INPUT_SCALES, ROW_SCALES) if parameter_name == "weight" else ():
            weight = weight * initializers.get(f"{layer_name}.{scales_name}", np.float32(1))
        weights[name] = torch.tensor(weight)
    module.load_state_dict(weights)


def _read_parameter(initializers: dict[str, np.ndarray], name: str) -> np.ndarray | None:
    """Return the parameter `name` in fp32 and in torch's orientation, or None if `initializers` lacks it."""
    for stored_name in (name, name + TRANSPOSED_SUFFIX):
        weight = initializers.get(stored_name)
        if weight is None and f"{stored_name}_quantized" in initializers:
            # The suffixes are those of `quantize_dynamic`. A scale is a scalar, or has one entry per column.
            quantized, zero_point, scale = (
                initializers[f"{stored_name}_{suffix}"] for suffix in ("quantized", "zero_point", "scale")
            )
            weight = (quantized.astype(np.float32) - zero_point) * scale
        if weight is not None:
            return weight if stored_name == name else weight.T
    return None
