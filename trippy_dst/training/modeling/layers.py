"""Transformer layers with a KV cache."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trippy_dst.inference.network_config import EncoderConfig

MASKED = -1e4
"""The bias of a masked logit. It is finite, so that a fully masked row gives no NaN."""


class KeyValueCache:
    """Appends new keys and values to `past_key_values`, in call order, and collects the results in `present`.

    Every tensor is (batch, heads, tokens, head_dim).
    """

    def __init__(self, past_key_values: tuple[Tensor, ...] = ()) -> None:
        self._past = past_key_values
        self.present: list[Tensor] = []

    def extend(self, states: Tensor) -> Tensor:
        """Return the next cached tensor with `states` appended along the token dimension."""
        self.present.append(torch.cat([self._past[len(self.present)], states], dim=2) if self._past else states)
        return self.present[-1]


def split_heads(hidden_states: Tensor, num_heads: int, head_dim: int) -> Tensor:
    """Reshape `hidden_states` (batch, ..., num_heads * head_dim) to (batch, num_heads, tokens, head_dim)."""
    return hidden_states.reshape(hidden_states.shape[0], -1, num_heads, head_dim).transpose(1, 2)


def compute_attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return the attention output, (batch, queries, heads * head_dim).

    Args:
        queries: (batch, heads, queries, head_dim), already scaled.
        keys: (batch, heads, tokens, head_dim).
        values: (batch, heads, tokens, head_dim).
        bias: added to the scores; broadcasts to (batch, heads, queries, tokens).
    """
    if queries.is_cuda:
        output = functional.scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)
    else:
        # In bf16 on a CPU, this is twice as fast as the fused kernel.
        scores = queries @ keys.transpose(2, 3)
        if bias is not None:
            scores += bias
        output = scores.softmax(-1) @ values
    return output.transpose(1, 2).flatten(2)


def compute_recency_slopes(num_heads: int, max_slope: float) -> Tensor:
    """Return ALiBi-style slopes (1, num_heads, 1, 1), which rise quadratically from 0 to `max_slope`."""
    return (torch.linspace(0, 1, num_heads) ** 2 * max_slope).view(1, num_heads, 1, 1)


class SelfAttention(nn.Module):
    """Multi-head self-attention with one fused projection for queries, keys and values."""

    def __init__(self, hidden_size: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads, self.head_dim = num_heads, hidden_size // num_heads
        self.qkv_proj = nn.Linear(hidden_size, 3 * hidden_size)
        self.out_proj = nn.Linear(hidden_size, hidden_size)

    def forward(self, hidden_states: Tensor, bias: Tensor | None = None, cache: KeyValueCache | None = None) -> Tensor:
        """Attend from `hidden_states` (batch, tokens, hidden_size) to `cache` and to themselves, adding `bias`."""
        projected = split_heads(self.qkv_proj(hidden_states), 3 * self.num_heads, self.head_dim)
        queries, keys, values = projected.split(self.num_heads, dim=1)
        if cache:
            keys, values = cache.extend(keys), cache.extend(values)
        return self.out_proj(compute_attention(queries * self.head_dim**-0.5, keys, values, bias))


class EncoderLayer(nn.Module):
    """BERT's post-norm layer."""

    def __init__(self, config: EncoderConfig, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(config.hidden_size, config.num_attention_heads)
        self.attention_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.up_proj = nn.Linear(config.hidden_size, config.intermediate_size)
        self.down_proj = nn.Linear(config.intermediate_size, config.hidden_size)
        self.output_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.dropout = nn.Dropout(dropout)

    def forward(self, hidden_states: Tensor, bias: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        """Transform `hidden_states` (batch, tokens, hidden_size); `bias` and `cache` go to `SelfAttention`."""
        hidden_states = self.attention_norm(hidden_states + self.dropout(self.attention(hidden_states, bias, cache)))
        feed_forward_output = self.down_proj(functional.gelu(self.up_proj(hidden_states)))
        return self.output_norm(hidden_states + self.dropout(feed_forward_output))


class Encoder(nn.Module):
    """The pretrained parameters of a BERT-like encoder. Each method's subclass defines `forward`."""

    def __init__(self, config: EncoderConfig, max_positions: int, dropout: float, type_vocab_size: int = 2) -> None:
        super().__init__()
        self.config, embedding_size = config, config.embedding_size
        self.word_embeddings = nn.Embedding(config.vocab_size, embedding_size)
        self.position_embeddings = nn.Embedding(max_positions, embedding_size)
        self.token_type_embeddings = nn.Embedding(type_vocab_size, embedding_size)
        self.embedding_norm = nn.LayerNorm(embedding_size, config.layer_norm_eps)
        self.embedding_proj = (
            nn.Identity() if embedding_size == config.hidden_size else nn.Linear(embedding_size, config.hidden_size)
        )
        self.layers = nn.ModuleList(EncoderLayer(config, dropout) for _ in range(config.num_hidden_layers))

    def embed_tokens(self, word_embeddings: Tensor, token_type_ids: Tensor, position_ids: Tensor) -> Tensor:
        """Add the embeddings of `token_type_ids` and `position_ids` to `word_embeddings`, and normalize the sum."""
        return self.embedding_norm(
            word_embeddings + self.token_type_embeddings(token_type_ids) + self.position_embeddings(position_ids)
        )


class DecoderLayer(nn.Module):
    """A pre-norm layer in which each query attends to the tokens, then to the other queries of its chunk."""

    def __init__(self, hidden_size: int, num_heads: int, encoder_size: int, query_count: int, dropout: float) -> None:
        super().__init__()
        self.hidden_size, self.query_count = hidden_size, query_count
        self.num_heads, self.head_dim = num_heads, hidden_size // num_heads
        self.q_proj, self.out_proj = nn.Linear(hidden_size, hidden_size), nn.Linear(hidden_size, hidden_size)
        self.kv_proj = nn.Linear(encoder_size, 2 * hidden_size)
        self.attention = SelfAttention(hidden_size, num_heads)
        self.up_proj, self.down_proj = nn.Linear(hidden_size, 2 * hidden_size), nn.Linear(2 * hidden_size, hidden_size)
        self.norms = nn.ModuleList(nn.LayerNorm(hidden_size) for _ in range(3))
        self.dropout = nn.Dropout(dropout)

    def forward(self, hidden_states: Tensor, encoder_states: Tensor, bias: Tensor, cache: KeyValueCache) -> Tensor:
        """Return the transformed `hidden_states`.

        Args:
            hidden_states: (batch, chunks * query_count, hidden_size).
            encoder_states: (batch, new tokens, encoder_size).
            bias: the cross-attention bias, (batch, heads, chunks * query_count, cached + new tokens).
            cache: the cached tokens' keys and values; it receives the new ones.
        """
        projected = split_heads(self.kv_proj(encoder_states), 2 * self.num_heads, self.head_dim)
        keys, values = projected.split(self.num_heads, dim=1)
        queries = split_heads(self.q_proj(self.norms[0](hidden_states)), self.num_heads, self.head_dim)
        context = compute_attention(queries * self.head_dim**-0.5, cache.extend(keys), cache.extend(values), bias)
        hidden_states = hidden_states + self.dropout(self.out_proj(context))
        chunk_states = self.norms[1](hidden_states).reshape(-1, self.query_count, self.hidden_size)
        hidden_states = hidden_states + self.dropout(self.attention(chunk_states).reshape(hidden_states.shape))
        feed_forward_output = self.down_proj(functional.relu(self.up_proj(self.norms[2](hidden_states))))
        return hidden_states + self.dropout(feed_forward_output)
