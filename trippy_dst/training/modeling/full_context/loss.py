"""The papers' losses: weighted sums of the cross entropies of the heads that have a target."""

from torch import Tensor
from torch.nn import functional

from trippy_dst.core.gates import Mechanism
from trippy_dst.inference.full_context.config import HeadLayout
from trippy_dst.training.modeling.examples import IGNORE_INDEX
from trippy_dst.training.modeling.full_context.network import FullContextLogits


def compute_full_context_loss(logits: FullContextLogits, batch: dict[str, Tensor], layout: HeadLayout) -> Tensor:
    """Return the loss of `logits`, summed over `batch` and averaged over the slots of `layout`."""
    options, categorical_count = layout.options, len(layout.categorical_slot_keys)
    span_loss = _sum_cross_entropy(logits.spans, batch["span_targets"]) / 2
    refer_loss = _sum_cross_entropy(logits.refers, batch["refer_targets"])
    copy_loss = (span_loss + refer_loss) / (2 if Mechanism.REFER in layout.gates else 1)
    slot_loss = _mix_losses(options.gate_weight, _sum_cross_entropy(logits.gates, batch["gate_targets"]), copy_loss)
    slot_loss = slot_loss / max(len(layout.slot_keys) - categorical_count, 1)

    intent_loss = _sum_cross_entropy(logits.intents, batch["intent_targets"])
    bdst_i_loss = _mix_losses(options.intent_weight, intent_loss, slot_loss)
    value_loss = _sum_cross_entropy(logits.values, batch["value_targets"]) / max(categorical_count, 1)
    bdst_c_loss = _mix_losses(categorical_count / len(layout.slot_keys), value_loss, slot_loss)
    # Without categorical slots, `bdst_c_loss` equals `slot_loss`. Every head stays in the sum, as DDP requires.
    bdst_i_weight = (options.joint_weight if categorical_count else 1.0) if options.intent_token else 0.0
    return _mix_losses(bdst_i_weight, bdst_i_loss, bdst_c_loss)


def _mix_losses(first_weight: float, first_loss: Tensor, second_loss: Tensor) -> Tensor:
    return first_weight * first_loss + (1 - first_weight) * second_loss


def _sum_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    rows = logits.float().flatten(0, -2)
    return functional.cross_entropy(rows, targets.flatten(), ignore_index=IGNORE_INDEX, reduction="sum")
