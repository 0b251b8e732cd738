"""The sampler of the schema-guided recipe: a weighted mixture of corpora."""

import random

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.registry import load_corpus
from trippy_dst.training.datasets.epoch_sampler import count_shards
from trippy_dst.training.datasets.schema_guided.corpus_sampler import CorpusSampler
from trippy_dst.training.datasets.schema_guided.dialogue_augmentation import collect_filler_sentences
from trippy_dst.training.recipe import Recipe

VALIDATION_DIALOGUES_PER_CORPUS = 100
_FILLER_DIALOGUES_PER_CORPUS = 4000


class MixtureSampler:
    """Draws `recipe.epoch_dialogues` per epoch from the data sets of `recipe.mixture`, of which `corpus` may be one.

    It validates on a sample of each data set that has a validation split.
    """

    def __init__(self, corpus: Corpus, recipe: Recipe) -> None:
        weights = {name: weight for name, weight in recipe.mixture.items() if weight}
        corpora = [
            corpus if name == corpus.name else load_corpus(name, splits=("train", "validation")) for name in weights
        ]
        self._samplers, self._weights = [CorpusSampler(one) for one in corpora], list(weights.values())
        self._filler_sentences = collect_filler_sentences(
            dialogue for one in corpora for dialogue in _sample_evenly(one, "train", _FILLER_DIALOGUES_PER_CORPUS)
        )
        self.validation_dialogues = [
            dialogue.remove_system_acts()
            for one in corpora
            for dialogue in _sample_evenly(one, "validation", VALIDATION_DIALOGUES_PER_CORPUS)
        ]
        self.shard_count = count_shards(recipe.epoch_dialogues // 2)
        self._shard_dialogue_count = max(recipe.epoch_dialogues // self.shard_count, 1)

    def sample_shard(self, shard_index: int, rng: random.Random) -> list[Dialogue]:
        dialogues: list[Dialogue] = []
        while len(dialogues) < self._shard_dialogue_count:
            dialogues += rng.choices(self._samplers, self._weights)[0].sample(self._filler_sentences, rng)
        return dialogues


def _sample_evenly(corpus: Corpus, split: str, max_count: int) -> list[Dialogue]:
    dialogues = corpus.splits.get(split, [])
    return dialogues[:: max(-(-len(dialogues) // max_count), 1)]
