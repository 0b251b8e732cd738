"""Loading Hugging Face encoders and tokenizers, and converting them to `Encoder` weights and `TurnTokenizer`."""

import json
from typing import TYPE_CHECKING, Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

from trippy_dst.core.errors import InputError
from trippy_dst.inference.network_config import EncoderConfig
from trippy_dst.inference.tokenization import SpecialTokenIds, TurnTokenizer

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_SOURCE_MODULES = {
    "encoder.layer": {
        "attention.qkv_proj": ("attention.self.query", "attention.self.key", "attention.self.value"),
        "attention.out_proj": ("attention.output.dense",),
        "attention_norm": ("attention.output.LayerNorm",),
        "up_proj": ("intermediate.dense",),
        "down_proj": ("output.dense",),
        "output_norm": ("output.LayerNorm",),
    },
    "transformer.layer": {
        "attention.qkv_proj": ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        "attention.out_proj": ("attention.out_lin",),
        "attention_norm": ("sa_layer_norm",),
        "up_proj": ("ffn.lin1",),
        "down_proj": ("ffn.lin2",),
        "output_norm": ("output_layer_norm",),
    },
}
"""By layer prefix (BERT's, DistilBERT's): the Hugging Face modules concatenated into each `EncoderLayer` module."""


def load_pretrained_encoder(name: str) -> PreTrainedModel:
    """Load the Hugging Face model `name`, a hub name or a directory."""
    from transformers import AutoModel

    return _load_from_hub(AutoModel, "encoder", name)


def load_pretrained_tokenizer(name: str) -> TurnTokenizer:
    """Load the tokenizer of the Hugging Face model `name`, a hub name or a directory."""
    from transformers import AutoTokenizer

    tokenizer = _load_from_hub(AutoTokenizer, "tokenizer", name)
    definition = json.loads(tokenizer.backend_tokenizer.to_str())
    # Without added tokens, "[SEP]" in an utterance is tokenized as text.
    definition.update(added_tokens=[], padding=None, truncation=None, post_processor=None)
    special_token_ids = SpecialTokenIds(tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.unk_token_id)
    return TurnTokenizer(Tokenizer.from_str(json.dumps(definition)), special_token_ids)


def _load_from_hub(auto_class: Any, component: str, name: str) -> Any:
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return auto_class.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the {component} {name!r}: {str(error).splitlines()[0]}") from None


def convert_encoder(
    model: PreTrainedModel, max_positions: int, type_vocab_size: int = 2
) -> tuple[EncoderConfig, dict[str, Tensor]]:
    """Return the config and state dict of an `Encoder` that computes the same function as `model`.

    Args:
        model: a Hugging Face model with the architecture of BERT, RoBERTa, ELECTRA or DistilBERT.
        max_positions: the maximum number of position embeddings to keep.
        type_vocab_size: the number of token type embeddings; those of `model` repeat cyclically.
    """
    source, config = model.state_dict(), model.config
    prefix = next(
        (
            prefix
            for prefix, modules in _SOURCE_MODULES.items()
            if f"{prefix}.0.{modules['attention.qkv_proj'][0]}.weight" in source
        ),
        None,
    )
    if prefix is None or "embeddings.position_embeddings.weight" not in source:
        raise InputError(f"unsupported encoder type {config.model_type!r}: use BERT, RoBERTa, ELECTRA or DistilBERT")
    word_embeddings = source["embeddings.word_embeddings.weight"]
    vocab_size, embedding_size = word_embeddings.shape
    padding_index = model.embeddings.position_embeddings.padding_idx
    first_position = 0 if padding_index is None else padding_index + 1
    token_types = source.get("embeddings.token_type_embeddings.weight", torch.zeros(1, embedding_size))
    weights = {
        "word_embeddings.weight": word_embeddings,
        "position_embeddings.weight": source["embeddings.position_embeddings.weight"][first_position:][:max_positions],
        "token_type_embeddings.weight": token_types[torch.arange(type_vocab_size) % len(token_types)],
    }
    for parameter in ("weight", "bias"):
        weights[f"embedding_norm.{parameter}"] = source[f"embeddings.LayerNorm.{parameter}"]
        if f"embeddings_project.{parameter}" in source:
            weights[f"embedding_proj.{parameter}"] = source[f"embeddings_project.{parameter}"]
        for index in range(config.num_hidden_layers):
            for module, source_modules in _SOURCE_MODULES[prefix].items():
                tensors = [source[f"{prefix}.{index}.{name}.{parameter}"] for name in source_modules]
                weights[f"layers.{index}.{module}.{parameter}"] = torch.cat(tensors)
    intermediate_size, hidden_size = weights["layers.0.up_proj.weight"].shape
    encoder_config = EncoderConfig(
        vocab_size=vocab_size,
        embedding_size=embedding_size,
        hidden_size=hidden_size,
        num_attention_heads=config.num_attention_heads,
        intermediate_size=intermediate_size,
        num_hidden_layers=config.num_hidden_layers,
        layer_norm_eps=model.embeddings.LayerNorm.eps,
    )
    return encoder_config, weights
