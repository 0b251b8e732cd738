"""Tokenizes turns into chunks. Character offsets are kept, so that a span is sliced from the original text."""

from dataclasses import dataclass
from typing import NamedTuple

from tokenizers import Tokenizer

MAX_SEGMENT_TOKENS = 80
"""A longer utterance is split into several chunks, each about as long as the training examples."""
_MIN_SEGMENT_TOKENS = MAX_SEGMENT_TOKENS // 4

UtterancePair = tuple[str, str]
"""A system utterance and the user's reply."""
Offsets = list[tuple[int, int]]
"""Each token's start and end character."""


class Segment(NamedTuple):
    """One speaker's tokens in a chunk, `input_ids[start_index:end_index]`. Their offsets index `text`."""

    speaker: str
    text: str
    start_index: int
    end_index: int

    @property
    def token_indices(self) -> range:
        return range(self.start_index, self.end_index)


@dataclass(frozen=True)
class Chunk:
    """One encoder input, `[CLS] system [SEP] user [SEP]`: a whole turn, unless it exceeds MAX_SEGMENT_TOKENS."""

    input_ids: list[int]
    offsets: Offsets
    system: Segment
    user: Segment


class SpecialTokenIds(NamedTuple):
    cls: int
    sep: int
    unk: int


class _Tokens(NamedTuple):
    ids: list[int]
    offsets: Offsets


_NO_TOKENS = _Tokens([], [])


class TurnTokenizer:
    """Wraps a Hugging Face tokenizer, and lays out turns as chunks."""

    def __init__(self, backend_tokenizer: Tokenizer, special_token_ids: SpecialTokenIds) -> None:
        self.backend_tokenizer = backend_tokenizer
        self.special_token_ids = special_token_ids

    def tokenize_turn(self, system: str, user: str) -> list[Chunk]:
        """Return the chunks of a turn. The last segment of `system` and the first of `user` form one chunk."""
        *leading_segments, last_system_segment = self._split_utterance(system)
        first_user_segment, *trailing_segments = self._split_utterance(user)
        pairs = [
            *((segment, _NO_TOKENS) for segment in leading_segments),
            (last_system_segment, first_user_segment),
            *((_NO_TOKENS, segment) for segment in trailing_segments),
        ]
        return [self._build_chunk(system, user, *pair) for pair in pairs]

    def _build_chunk(self, system: str, user: str, system_tokens: _Tokens, user_tokens: _Tokens) -> Chunk:
        cls_id, sep_id, _ = self.special_token_ids
        input_ids = [cls_id, *system_tokens.ids, sep_id, *user_tokens.ids, sep_id]
        sep_index = len(system_tokens.ids) + 1
        return Chunk(
            input_ids,
            [(0, 0), *system_tokens.offsets, (0, 0), *user_tokens.offsets, (0, 0)],
            Segment("system", system, 1, sep_index),
            Segment("user", user, sep_index + 1, len(input_ids) - 1),
        )

    def _split_utterance(self, text: str) -> list[_Tokens]:
        if not text:
            return [_NO_TOKENS]
        # A lone surrogate is not valid UTF-8. Replacing it by "?" preserves the offsets.
        encoding = self.backend_tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False)
        ids, offsets = encoding.ids, encoding.offsets
        segments, start = [], 0
        while len(ids) - start > MAX_SEGMENT_TOKENS:
            end = _find_split_index(text, offsets, start)
            segments.append(_Tokens(ids[start:end], offsets[start:end]))
            start = end
        return [*segments, _Tokens(ids[start:], offsets[start:])]


def _find_split_index(text: str, offsets: Offsets, start: int) -> int:
    """Return the end of the segment that begins at token `start`: its last sentence, else clause, else word end."""

    def rank_boundary(index: int) -> tuple[int, int]:
        end = offsets[index - 1][1]
        if not text[end : end + 1].isspace():
            return 0, index
        return (3 if text[end - 1] in ".?!" or text[end] == "\n" else 2 if text[end - 1] in ",;" else 1), index

    # The final segment has a minimum length too, since a long message often ends with its constraint.
    max_index = min(start + MAX_SEGMENT_TOKENS, len(offsets) - _MIN_SEGMENT_TOKENS)
    return max(range(start + _MIN_SEGMENT_TOKENS, max_index + 1), key=rank_boundary)
