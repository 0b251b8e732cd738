"""Renaming the tensors of model format 1 to the module names of format 2."""

import re

from torch import Tensor

_RENAMED_MODULES = {
    r"\.encoder": {
        "words": "word_embeddings",
        "positions": "position_embeddings",
        "speakers": "token_type_embeddings",
        "norm": "embedding_norm",
        "project": "embedding_proj",
    },
    r"\.attention": {"project": "qkv_proj", "output": "out_proj"},
    r"\.layers\.\d+": {
        "widen": "up_proj",
        "narrow": "down_proj",
        "ask": "q_proj",
        "remember": "kv_proj",
        "answer": "out_proj",
    },
    r"^network": {
        "queries": "query_embeddings",
        "marks": "act_feature_embeddings",
        "summary": "utterance_proj",
        "piece_norm": "token_norm",
        "layers": "decoder_layers",
        "norm": "decoder_norm",
        "classes": "gate_head",
        "touched": "mention_head",
        "pointer_queries": "span_q_proj",
        "pointer_keys": "span_k_proj",
        "pointer_recency": "span_recency_head",
        "acts": "act_head",
        "intent": "intent_head",
        "tasks": "task_embeddings",
        "gates": "gate_head",
        "refer": "refer_head",
        "gates_by_features": "gate_feature_proj",
        "refer_by_features": "refer_feature_proj",
        "pointers": "span_head",
        "values": "value_head",
    },
}
"""For each pattern of a parent module's path, the new names of its children. The order of the patterns matters."""


def migrate_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the format-1 state dict `weights` with format-2 names. Format-2 names are unchanged."""
    return {_migrate_name(name): weight for name, weight in weights.items()}


def _migrate_name(name: str) -> str:
    for parent_pattern, new_names in _RENAMED_MODULES.items():
        if match := re.search(rf"{parent_pattern}\.({'|'.join(new_names)})\.", name):
            name = name[: match.start(1)] + new_names[match[1]] + name[match.end(1) :]
    return name
