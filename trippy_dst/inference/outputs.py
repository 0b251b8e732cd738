"""The network outputs that all methods produce for a chunk, and span extraction from them."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from trippy_dst.core.predictions import Evidence
from trippy_dst.inference.tokenization import Chunk, Segment

MAX_SPAN_TOKENS = 24
_TOP_K_STARTS = 3
_MIN_START_PROBABILITY = 0.03
_MIN_REPETITION_START_PROBABILITY = 0.01


class TurnOutput(NamedTuple):
    """The outputs of all heads for one chunk of a turn."""

    gate_probabilities: np.ndarray
    """(slots, classes), in the order of `build_slot_classes`."""
    span_logits: np.ndarray
    """(slots, 2, tokens): start and end logits over the concatenated tokens of `chunks`."""
    mention_probabilities: np.ndarray
    """(slots,): the probability that the turn mentions the slot."""
    act_probabilities: np.ndarray
    """(acts,)"""
    intent_logits: np.ndarray
    """(intents,)"""
    chunks: Sequence[Chunk]

    def find_spans(self, slot_index: int) -> list[tuple[Evidence, float]]:
        """Return the most probable spans of a slot with their probabilities. Each lies within one utterance."""
        start_logits, end_logits = self.span_logits[slot_index]
        start_probabilities = np.exp(start_logits - start_logits.max())
        start_probabilities /= start_probabilities.sum()
        spans = []
        for index in (-start_probabilities).argsort()[:_TOP_K_STARTS].tolist():
            chunk, segment, first = self._locate_token(index)
            if start_probabilities[index] < _MIN_START_PROBABILITY or first not in segment.token_indices:
                continue
            valid_end_logits = end_logits[index : index + min(segment.end_index - first, MAX_SPAN_TOKENS)]
            length = int(valid_end_logits.argmax()) + 1
            probability = start_probabilities[index] / np.exp(valid_end_logits - valid_end_logits[length - 1]).sum()
            length = _get_first_mention_length(chunk.input_ids[first : first + length], start_probabilities[index:])
            start, end = _expand_to_words(segment.text, chunk.offsets[first][0], chunk.offsets[first + length - 1][1])
            spans.append((Evidence(segment.speaker, segment.text, start, end), float(probability)))
        return spans

    def iterate_history(self, span: Evidence) -> Iterator[str]:
        """Yield the utterances in `chunks` that precede the utterance of `span`, newest first."""
        texts = (segment.text for chunk in reversed(self.chunks) for segment in (chunk.user, chunk.system))
        earlier_texts = dropwhile(lambda text: text != span.utterance, texts)
        yield from dict.fromkeys(text for text in earlier_texts if text and text != span.utterance)

    def _locate_token(self, index: int) -> tuple[Chunk, Segment, int]:
        """Return the chunk and segment of token `index` of the concatenated chunks, and its index in that chunk."""
        for chunk in self.chunks:
            if index < len(chunk.input_ids):
                break
            index -= len(chunk.input_ids)
        return chunk, chunk.system if index in chunk.system.token_indices else chunk.user, index


def _get_first_mention_length(span_ids: Sequence[int], start_probabilities: np.ndarray) -> int:
    """Return the token count of the first mention in a span that runs from one mention of a value to the next.

    A name such as `face to face` is not truncated, since its last word has a negligible start probability.
    """
    for second_start in range(len(span_ids) // 2 + 1, len(span_ids)):
        length = len(span_ids) - second_start
        is_repetition = span_ids[second_start:] == span_ids[:length]
        if is_repetition and start_probabilities[second_start] >= _MIN_REPETITION_START_PROBABILITY:
            return length
    return len(span_ids)


def _expand_to_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Expand `text[start:end]` to word boundaries. A letter next to a digit, as in `2people`, is a boundary."""

    def is_inside_word(offset: int) -> bool:
        pair = text[offset - 1 : offset + 1]
        return len(pair) == 2 and (pair.isdecimal() or (pair.lower().islower() and pair.isalpha()))

    while start < end and text[start].isspace():
        start += 1
    while is_inside_word(start):
        start -= 1
    while is_inside_word(end):
        end += 1
    return start, end
