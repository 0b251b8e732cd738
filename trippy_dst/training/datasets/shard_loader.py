"""The batches of each shard of an epoch, built in worker processes while a GPU trains."""

import os
import random
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch.utils.data import DataLoader, Dataset

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.training.datasets.collation import collate_examples, group_by_length
from trippy_dst.training.datasets.epoch_sampler import EpochSampler
from trippy_dst.training.datasets.random_values import RandomValueAugmenter
from trippy_dst.training.modeling.examples import Example
from trippy_dst.training.modeling.trainable_model import TrainableModel
from trippy_dst.training.recipe import Recipe

MAX_WORKER_COUNT = 12


class ShardDataset(Dataset[list[Example]]):
    """Maps a shard's index, counted over all epochs, to the batches of process `process_index` of `process_count`.

    A shard depends only on its index and the recipe's seed, so a resumed run and any worker build the same batches.
    """

    def __init__(
        self, model: TrainableModel, sampler: EpochSampler, recipe: Recipe, process_index: int, process_count: int
    ) -> None:
        self._module, self._sampler, self._recipe = model.module, sampler, recipe
        self.process_index, self.process_count = process_index, process_count
        self._augmenter = RandomValueAugmenter(model.config.schema, model.tokenizer.backend_tokenizer, recipe.invented)

    def __getitem__(self, index: int) -> list[Example]:
        rng = random.Random(f"{self._recipe.seed} {index}")
        dialogues = (
            self._drop_system_inputs(self._augmenter.augment(dialogue, rng), rng)
            for dialogue in self._sampler.sample_shard(index % self._sampler.shard_count, rng)
        )
        examples = self._module.build_shard_examples(dialogues, rng)
        groups = group_by_length(examples, self._recipe.batch_pieces // self.process_count, rng)
        groups += groups[:1] * (-len(groups) % self.process_count)
        return [collate_examples(group) for group in groups[self.process_index :: self.process_count]]

    def _drop_system_inputs(self, dialogue: Dialogue, rng: random.Random) -> Dialogue:
        """Remove the system's acts or its text at random, since callers pass either or both."""
        random_value = rng.random()
        if random_value < self._recipe.without_acts:
            return dialogue.remove_system_acts()
        if random_value < self._recipe.without_acts + self._recipe.without_text:
            turns = tuple(replace(turn, system="") if turn.system_acts else turn for turn in dialogue.turns)
            return replace(dialogue, turns=turns)
        return dialogue


def load_shards(dataset: ShardDataset, indices: Sequence[int], device: torch.device) -> Iterator[list[Example]]:
    """Yield the shards at `indices` in order. Workers build them ahead if `device` leaves the cores idle."""
    # Workers are forked, because the dataset holds the model and the corpus.
    has_idle_cores = device.type != "cpu" and sys.platform == "linux"
    worker_count = ((os.process_cpu_count() or 1) - 1) // dataset.process_count if has_idle_cores else 0
    if worker_count < 1:
        return map(dataset.__getitem__, indices)
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=indices,
        num_workers=min(worker_count, MAX_WORKER_COUNT, max(len(indices), 1)),
        collate_fn=list,
        multiprocessing_context="fork",
    )
    return iter(loader)
