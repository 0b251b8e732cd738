"""Structured pruning of the encoder's feed-forward layers, which do two thirds of its arithmetic.

On one domain's text, many units are nearly linear combinations of others. As in Optimal Brain Surgeon, the units with
the lowest saliency are removed, and the weights of the rest are refitted by least squares.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.training.export.activation_statistics import compute_hessians, invert_damped_hessian
from trippy_dst.training.modeling.layers import EncoderLayer
from trippy_dst.training.modeling.trainable_model import TrainableModel

_SAMPLE_DIALOGUE_COUNT = 200
_UNITS_PER_ITERATION = 16


@torch.no_grad()
def prune_feed_forward(model: TrainableModel, unit_count: int, dialogues: list[Dialogue]) -> None:
    """Prune each encoder layer of `model` in place to at most `unit_count` units, by activations on `dialogues`."""
    network_config = model.config.network
    if unit_count >= network_config.encoder.intermediate_size:
        return
    layers = [module for module in model.module.modules() if isinstance(module, EncoderLayer)]
    samples = dialogues[:: max(len(dialogues) // _SAMPLE_DIALOGUE_COUNT, 1)]
    hessians = compute_hessians(model, samples, (layer.down_proj for layer in layers))
    for layer in layers:
        weight_and_bias = torch.cat([layer.down_proj.weight, layer.down_proj.bias[:, None]], 1)
        kept_indices, refitted = _select_units(hessians[layer.down_proj], weight_and_bias, unit_count)
        _replace_parameters(layer.up_proj, layer.up_proj.weight[kept_indices], layer.up_proj.bias[kept_indices])
        _replace_parameters(layer.down_proj, refitted[:, :-1], refitted[:, -1])
    encoder_config = replace(network_config.encoder, intermediate_size=unit_count)
    model.config = replace(model.config, network=replace(network_config, encoder=encoder_config))


def _select_units(hessian: Tensor, weight: Tensor, unit_count: int) -> tuple[Tensor, Tensor]:
    """Return the indices of `unit_count` columns of `weight` and their refitted values. The bias column comes last."""
    inverse, weight = invert_damped_hessian(hessian), weight.double()
    kept_indices = torch.arange(len(hessian), device=hessian.device)
    while (excess_count := len(kept_indices) - 1 - unit_count) > 0:
        saliency = (weight.square().sum(0) / inverse.diagonal())[:-1]
        is_kept = torch.ones_like(kept_indices, dtype=torch.bool)
        is_kept[saliency.argsort()[: min(excess_count, _UNITS_PER_ITERATION)]] = False
        coefficients = torch.linalg.solve(inverse[~is_kept][:, ~is_kept], inverse[~is_kept][:, is_kept])
        weight = weight[:, is_kept] - weight[:, ~is_kept] @ coefficients
        inverse = inverse[is_kept][:, is_kept] - inverse[is_kept][:, ~is_kept] @ coefficients
        kept_indices = kept_indices[is_kept]
    return kept_indices[:-1], weight.float()


def _replace_parameters(linear: nn.Linear, weight: Tensor, bias: Tensor) -> None:
    requires_grad = linear.weight.requires_grad
    linear.weight = nn.Parameter(weight.contiguous(), requires_grad)
    linear.bias = nn.Parameter(bias.contiguous(), requires_grad)
    linear.out_features, linear.in_features = weight.shape
