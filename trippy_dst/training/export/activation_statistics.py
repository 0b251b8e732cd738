"""Statistics of the inputs of linear layers on sample dialogues, for pruning and quantization."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.training.export.progress import report_progress
from trippy_dst.training.modeling.trainable_model import TrainableModel

DAMPING_RATIO = 0.01


def collect_activations(
    model: TrainableModel,
    dialogues: list[Dialogue],
    layers: Iterable[nn.Linear],
    callback: Callable[[nn.Linear, Tensor], None],
    stage: str,
) -> None:
    """Run `model` on `dialogues`, and call `callback` with each of `layers` and its input, (rows, in_features).

    `stage` names the pass in the progress report.
    """
    inference_model = model.to_inference_model()
    hooks = [
        layer.register_forward_pre_hook(lambda module, inputs: callback(module, inputs[0].flatten(0, -2)))
        for layer in layers
    ]
    for dialogue in report_progress(dialogues, stage, "dialogue"):
        inference_model.predict_dialogue(dialogue)
    for hook in hooks:
        hook.remove()


def compute_hessians(
    model: TrainableModel, dialogues: list[Dialogue], layers: Iterable[nn.Linear]
) -> dict[nn.Linear, Tensor]:
    """Return `X.T @ X` for the inputs X of each of `layers` while `model` runs on `dialogues`.

    Each is (in_features + 1, in_features + 1): X has a last column of ones, for the bias.
    """
    hessians: dict[nn.Linear, Tensor] = {}

    def accumulate_hessian(layer: nn.Linear, inputs: Tensor) -> None:
        inputs = nn.functional.pad(inputs, (0, 1), value=1.0)
        hessians[layer] = inputs.T @ inputs + hessians.get(layer, 0)

    collect_activations(model, dialogues, layers, accumulate_hessian, "collecting activation statistics")
    return hessians


def invert_damped_hessian(hessian: Tensor) -> Tensor:
    """Invert `hessian` in float64, after adding DAMPING_RATIO times its mean diagonal to the diagonal.

    Damping bounds the weights of input channels that the samples never activate.
    """
    damping = DAMPING_RATIO * hessian.diagonal().mean() * torch.eye(len(hessian), device=hessian.device)
    return torch.cholesky_inverse(torch.linalg.cholesky((hessian + damping).double()))
