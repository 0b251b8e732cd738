"""The protocol of samplers, which give each epoch's training dialogues, and the sampler of a plain corpus."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from trippy_dst.adapters.acts import read_acts
from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.schema import Schema
from trippy_dst.data.corpus import Corpus
from trippy_dst.training.recipe import Recipe

VALIDATION_RATIO = 0.1
SHARD_DIALOGUES = 1000
_MAX_PREFIX_TURNS = 2


class EpochSampler(Protocol):
    """Gives the dialogues of an epoch in shards, which worker processes turn into batches independently."""

    validation_dialogues: list[Dialogue]
    shard_count: int

    def sample_shard(self, shard_index: int, rng: random.Random) -> list[Dialogue]:
        """Return the dialogues of shard `shard_index` of an epoch, augmented with `rng` alone."""


class PlainSampler:
    """Samples the train split of `corpus`. Without a validation split, a tenth of train is held out."""

    def __init__(self, corpus: Corpus, recipe: Recipe) -> None:
        self._splice_ratio = recipe.spliced
        self._train_dialogues = [_resolve_booking_acts(one, corpus.schema) for one in corpus.get_split("train")]
        self.validation_dialogues = corpus.splits.get("validation", [])
        if not self.validation_dialogues:
            shuffled = random.Random(recipe.seed).sample(self._train_dialogues, len(self._train_dialogues))
            validation_count = int(len(shuffled) * VALIDATION_RATIO)
            self._train_dialogues = shuffled[validation_count:]
            self.validation_dialogues = shuffled[:validation_count] or shuffled
        self._train_dialogues *= max(-(-recipe.epoch_dialogues // len(self._train_dialogues)), 1)
        self.shard_count = count_shards(len(self._train_dialogues))

    def sample_shard(self, shard_index: int, rng: random.Random) -> list[Dialogue]:
        return [
            splice_dialogues(rng.choice(self._train_dialogues), dialogue, rng)
            if self._splice_ratio and rng.random() < self._splice_ratio
            else dialogue
            for dialogue in self._train_dialogues[shard_index :: self.shard_count]
        ]


def count_shards(dialogue_count: int) -> int:
    """Return the number of shards for an epoch of `dialogue_count` dialogues."""
    return max(dialogue_count // SHARD_DIALOGUES, 1)


def _resolve_booking_acts(dialogue: Dialogue, schema: Schema) -> Dialogue:
    """Give each Booking act a domain, with the previous turn's labels in place of the tracked state."""
    turns = (
        replace(turn, system_acts=read_acts(turn.system_acts, schema, previous_state))
        for turn, previous_state in zip(dialogue.turns, [{}, *dialogue.states], strict=False)
    )
    return replace(dialogue, turns=tuple(turns))


def splice_dialogues(prefix: Dialogue, dialogue: Dialogue, rng: random.Random) -> Dialogue:
    """Return `dialogue` after the first turns of `prefix`, as a change of mind."""
    turn_count = rng.randint(1, _MAX_PREFIX_TURNS)
    if len(prefix.turns) <= turn_count or prefix.turns[turn_count - 1].state is None:
        return dialogue
    turns, next_turn = list(dialogue.turns), prefix.turns[turn_count]
    if turns and not turns[0].system_text:
        turns[0] = replace(turns[0], system=next_turn.system, system_acts=next_turn.system_acts)
    return replace(dialogue, turns=tuple(concatenate_turns(prefix.turns[:turn_count], turns)))


def concatenate_turns(first: Sequence[Turn], second: Sequence[Turn]) -> list[Turn]:
    """Return `second` after `first`. A slot keeps its value from `first` until `second` fills it."""
    carried_state, turns = first[-1].state or {}, list(first)
    for turn in second:
        if turn.state is not None:
            carried_state = {key: value for key, value in carried_state.items() if key not in turn.state}
            turn = replace(turn, state=carried_state | turn.state)
        turns.append(turn)
    return turns
