"""The streaming network's loss, which marginalizes over all mechanisms that produce the gold value."""

import torch
from torch import Tensor
from torch.nn import functional

from trippy_dst.core.gates import SPAN_INDEX
from trippy_dst.training.modeling.examples import IGNORE_INDEX
from trippy_dst.training.modeling.layers import MASKED
from trippy_dst.training.modeling.streaming.network import StreamingLogits

EVIDENCE_WEIGHT, MENTION_WEIGHT, ACT_WEIGHT, INTENT_WEIGHT = 0.3, 0.5, 0.7, 0.3


def compute_streaming_loss(logits: StreamingLogits, batch: dict[str, Tensor]) -> Tensor:
    """Return the loss of `logits`, summed over `batch`, the collated output of `StreamingExampleBuilder`."""
    gate_targets, has_span = batch["gate_targets"], batch["span_targets"][..., 0, 0] != IGNORE_INDEX
    span_targets = batch["span_targets"][has_span].long().transpose(1, 2)
    span_log_probs = logits.spans[has_span].float().log_softmax(-1).gather(2, span_targets.clamp(min=0)).sum(1)
    span_log_probs = span_log_probs.masked_fill(span_targets[:, 0] == IGNORE_INDEX, MASKED).logsumexp(-1)

    gate_log_probs = logits.gates.float().log_softmax(-1)
    argument_log_probs = torch.zeros_like(gate_log_probs)
    argument_log_probs[..., SPAN_INDEX][has_span] = span_log_probs
    value_log_probs = (gate_log_probs + argument_log_probs).masked_fill(~gate_targets, MASKED).logsumexp(-1)
    slot_loss = -value_log_probs[gate_targets.any(-1)].sum()
    # The span head also learns the mentions of categorical values, to report them and to copy unlisted values.
    evidence_loss = -span_log_probs[~gate_targets[..., SPAN_INDEX][has_span]].sum()
    intent_loss = functional.cross_entropy(
        logits.intents.float().flatten(0, 1),
        batch["intent_targets"].flatten(),
        ignore_index=IGNORE_INDEX,
        reduction="sum",
    )
    return (
        slot_loss
        + EVIDENCE_WEIGHT * evidence_loss
        + MENTION_WEIGHT * _compute_binary_loss(logits.mentions, batch["mention_targets"])
        + ACT_WEIGHT * _compute_binary_loss(logits.acts, batch["act_targets"])
        + INTENT_WEIGHT * intent_loss
    )


def _compute_binary_loss(logits: Tensor, targets: Tensor) -> Tensor:
    is_labeled = targets != IGNORE_INDEX
    labeled_logits = logits[..., : targets.shape[-1]][is_labeled].float()
    return functional.binary_cross_entropy_with_logits(labeled_logits, targets[is_labeled].float(), reduction="sum")
