"""Writing a method's graph as an ONNX file, in fp32 or with dynamic int8 quantization."""

import io
import logging
import warnings
from collections.abc import Callable, MutableSequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from trippy_dst.training.modeling.onnx_weights import TRANSPOSED_SUFFIX
from trippy_dst.training.modeling.trainable_module import ExportGraph

MIN_QUANTIZED_SIZE = 100
"""Matrices with a smaller dimension stay in fp32: they are output heads, cheap to run and sensitive to rounding."""
MIN_QUANTIZED_EMBEDDING_ROWS = 1001
MAX_QUANTIZED_WEIGHT = 64
"""The largest integer weight in ONNX Runtime's symmetric quantization with `reduce_range`."""


def write_onnx_graph(graph: ExportGraph, path: Path, precision: str) -> None:
    """Write `graph` to `path`, with `precision` "int8" or "fp32", so that `load_onnx_weights` can read it."""
    model = _trace_graph(graph)
    _fold_weight_transposes(model.graph)
    if precision == "int8":
        _write_quantized_model(model, path)
    else:
        onnx.save(model, path)


@torch.no_grad()
def _trace_graph(graph: ExportGraph) -> onnx.ModelProto:
    inputs, buffer = tuple(map(torch.tensor, graph.sample_inputs.values())), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            graph.module,
            inputs,
            buffer,  # type: ignore[arg-type]
            input_names=list(graph.sample_inputs),
            output_names=[f"output{index}" for index in range(len(graph.module(*inputs)))],
            dynamic_axes=graph.dynamic_axes,
            opset_version=17,
            dynamo=False,
            # Folding would drop the parameters' names, and copy the weights of a layer that is called twice.
            do_constant_folding=False,
            # This stops parameters with equal values from being merged.
            keep_initializers_as_inputs=True,
        )
    model = onnx.load_from_string(buffer.getvalue())
    _remove_entries(model.graph.input, lambda graph_input: graph_input.name not in graph.sample_inputs)
    return model


def _fold_weight_transposes(graph: onnx.GraphProto) -> None:
    """Store the weight of each linear layer transposed, once, since only a constant MatMul input is quantized."""
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    matrix_by_transpose: dict[str, str] = {}
    for node in graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "Transpose" and node.input[0] in matrices and attributes["perm"].ints == [1, 0]:
            matrix_by_transpose[node.output[0]] = node.input[0]
        elif node.op_type == "Gemm" and node.input[1] in matrices and "transB" in attributes and attributes["transB"].i:
            attributes["transB"].i = 0
            matrix_by_transpose[node.input[1] + TRANSPOSED_SUFFIX] = node.input[1]
            node.input[1] += TRANSPOSED_SUFFIX
    new_names = {name: matrix + TRANSPOSED_SUFFIX for name, matrix in matrix_by_transpose.items()}
    _remove_entries(graph.node, lambda node: node.output[0] in new_names)
    for node in graph.node:
        node.input[:] = [new_names.get(name, name) for name in node.input]
    for name in dict.fromkeys(matrix_by_transpose.values()):
        transposed = onnx.numpy_helper.to_array(matrices[name]).T
        graph.initializer.append(onnx.numpy_helper.from_array(transposed, name + TRANSPOSED_SUFFIX))
    used_names = {name for node in graph.node for name in node.input}
    _remove_entries(graph.initializer, lambda tensor: tensor.name not in used_names)


def _remove_entries(entries: MutableSequence[Any], predicate: Callable[[Any], bool]) -> None:
    """Delete the `entries` of a repeated protobuf field that satisfy `predicate`."""
    for index in reversed(range(len(entries))):
        if predicate(entries[index]):
            del entries[index]


def _write_quantized_model(model: onnx.ModelProto, path: Path) -> None:
    row_counts = {
        tensor.name: tensor.dims[0]
        for tensor in model.graph.initializer
        if len(tensor.dims) == 2 and min(tensor.dims) >= MIN_QUANTIZED_SIZE
    }
    node_names = [
        node.name
        for node in model.graph.node
        if (node.op_type == "MatMul" and node.input[1] in row_counts)
        or (node.op_type == "Gather" and row_counts.get(node.input[0], 0) >= MIN_QUANTIZED_EMBEDDING_ROWS)
    ]
    disabled_level = logging.root.manager.disable
    logging.disable(logging.WARNING)  # `quantize_dynamic` recommends preprocessing, which has no effect on this graph.
    try:
        # 7-bit weights cannot saturate the accumulator on CPUs without VNNI, so all machines give the same states.
        quantize_dynamic(
            model, path, per_channel=True, reduce_range=True, weight_type=QuantType.QInt8, nodes_to_quantize=node_names
        )
    finally:
        logging.disable(disabled_level)
