"""Random values for open slots, such as film titles, in which users will name values that training never shows."""

import random
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from tokenizers import Tokenizer

from trippy_dst.core.dialogue import DONTCARE, Dialogue
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema
from trippy_dst.labeling.mention_finder import MentionFinder

_WHOLE_WORD = re.compile("Ġ?([a-z]{2,})")
_FUNCTION_WORD_COUNT = 100
"""The most frequent words of a vocabulary (`the`, `of`, `my`) occur inside a name, and rarely end it."""
_WORD_COUNTS = (1, 1, 2, 2, 2, 3, 3, 4, 5)
_SAME_PATTERN_PROBABILITY, _NONWORD_PROBABILITY = 0.4, 0.15


class RandomValueAugmenter:
    """Replaces values by random words of `tokenizer`. `ratios` maps a slot key to the probability for each value."""

    def __init__(self, schema: Schema, tokenizer: Tokenizer, ratios: Mapping[str, float]) -> None:
        self._ratios = {slot_key.strip().lower(): ratio for slot_key, ratio in ratios.items()}
        open_keys = [slot.key for slot in schema.slots if slot.kind == "text" and not slot.values]
        if invalid_keys := [slot_key for slot_key in self._ratios if slot_key not in open_keys]:
            raise InputError(f"cannot invent values for slot {invalid_keys[0]!r}; choose from {', '.join(open_keys)}")
        self._mention_finder, self._tokenizer = MentionFinder(schema), tokenizer

    def augment(self, dialogue: Dialogue, rng: random.Random) -> Dialogue:
        """Return `dialogue` with values replaced in its text, acts and states alike."""
        for slot_key, ratio in self._ratios.items():
            labels = {label for state in dialogue.states for label in state.items()}
            # A mention of a value that fills two slots could belong to either.
            excluded = {DONTCARE, *(value for key, value in labels if key != slot_key)}
            for value in sorted({value for key, value in labels if key == slot_key} - excluded):
                if rng.random() < ratio:
                    dialogue = self._replace_value(dialogue, slot_key, value, self._sample_value(value, rng))
        return dialogue

    def _replace_value(self, dialogue: Dialogue, slot_key: str, old_value: str, new_value: str) -> Dialogue:
        def replace_mentions(text: str) -> str:
            for start, end in reversed(self._mention_finder.find_spans(slot_key, old_value, text)):
                text = text[:start] + new_value + text[end:]
            return text

        def replace_label(key: str, value: str) -> str:
            return new_value if key == slot_key and self._mention_finder.is_same_value(key, value, old_value) else value

        turns = tuple(
            replace(
                turn.replace_values(replace_label),
                system=replace_mentions(turn.system),
                user=replace_mentions(turn.user),
            )
            for turn in dialogue.turns
        )
        return replace(dialogue, turns=turns)

    def _sample_value(self, old_value: str, rng: random.Random) -> str:
        if rng.random() < _SAME_PATTERN_PROBABILITY:
            function_words = self._words[:_FUNCTION_WORD_COUNT]
            words = [
                word if word in function_words or len(word) < 3 else self._sample_word(rng, _FUNCTION_WORD_COUNT)
                for word in old_value.lower().split()[:-1]
            ]
        else:
            words = [self._sample_word(rng, 1) for _ in range(rng.choice(_WORD_COUNTS) - 1)]
        return " ".join([*words, self._sample_word(rng, _FUNCTION_WORD_COUNT)])

    def _sample_word(self, rng: random.Random, min_rank: int) -> str:
        """Sample a word of rank `min_rank` or more by Zipf's law, or a nonword."""
        if rng.random() < _NONWORD_PROBABILITY:
            return rng.choice(self._words)[:4] + rng.choice(self._words)[-4:]
        word_count = len(self._words)
        min_rank = min(min_rank, word_count)
        return self._words[int(min_rank * (word_count / min_rank) ** rng.random()) - 1]

    @cached_property
    def _words(self) -> list[str]:
        """The whole words of the vocabulary, whose token ids are in descending order of frequency."""
        vocabulary = self._tokenizer.get_vocab()
        matches = (_WHOLE_WORD.fullmatch(token) for token in sorted(vocabulary, key=vocabulary.__getitem__))
        return [match[1] for match in matches if match]
