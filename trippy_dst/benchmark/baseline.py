"""A timing baseline that reproduces the computation of ConvLab's TripPy, which requires transformers 4.24.

Each turn runs roberta-base in fp32 over the full context, then three heads per slot. The weights are random, which
does not affect latency and needs no download.
"""

import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import RobertaConfig, RobertaModel

from trippy_dst.core.dialogue import Turn

MAX_TOKENS, GATE_COUNT = 512, 8
_BOS_TOKEN_ID, _SEP_TOKEN_ID, _SEP_TOKEN_COUNT = 0, 2, 5


class TripPyBaseline(nn.Module):
    """TripPy's network for `slot_count` slots, on one thread. `tokenizer` determines only the sequence length."""

    def __init__(self, tokenizer: Tokenizer, slot_count: int) -> None:
        super().__init__()
        torch.set_num_threads(1)
        self._tokenizer, self._auxiliary_size = tokenizer, 2 * slot_count
        config = RobertaConfig(vocab_size=50_265, max_position_embeddings=MAX_TOKENS + 2, type_vocab_size=1)
        self.encoder = RobertaModel(config)
        feature_size = config.hidden_size + self._auxiliary_size
        self.auxiliary_projection = nn.Linear(self._auxiliary_size, self._auxiliary_size)
        self.gate_heads = nn.ModuleList(nn.Linear(feature_size, GATE_COUNT) for _ in range(slot_count))
        self.refer_heads = nn.ModuleList(nn.Linear(feature_size, slot_count + 1) for _ in range(slot_count))
        self.span_heads = nn.ModuleList(nn.Linear(config.hidden_size, 2) for _ in range(slot_count))
        self.eval()

    @torch.no_grad()
    def forward(self, turns: tuple[Turn, ...]) -> list[torch.Tensor]:
        """Return each head's argmax for the last of `turns`: (1,) per gate and refer head, (1, 2) per span head."""
        text = " ".join(f"{turn.user} {turn.system}" for turn in reversed(turns))
        text_ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        input_ids = [_BOS_TOKEN_ID, *text_ids, *[_SEP_TOKEN_ID] * _SEP_TOKEN_COUNT][:MAX_TOKENS]
        outputs = self.encoder(torch.tensor([input_ids]) % self.encoder.config.vocab_size)
        auxiliary_features = self.auxiliary_projection(torch.zeros(1, self._auxiliary_size))
        features = torch.cat([outputs.pooler_output, auxiliary_features], dim=1)
        predictions = [head(features).argmax(1) for head in (*self.gate_heads, *self.refer_heads)]
        return predictions + [head(outputs.last_hidden_state).argmax(1) for head in self.span_heads]
