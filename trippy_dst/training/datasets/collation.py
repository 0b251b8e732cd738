"""Grouping examples of similar length, and padding them into batches."""

import random

import numpy as np

from trippy_dst.training.modeling.examples import Example
from trippy_dst.training.modeling.schema_guided.features import SCHEMA_PADDING
from trippy_dst.training.modeling.streaming.features import PADDING

_PADDING = PADDING | SCHEMA_PADDING
LENGTH_MULTIPLE = 16
"""torch compiles a CPU kernel for each new shape, so sequence lengths are rounded up to a multiple of this."""
_SEQUENCE_ARRAYS = ("pieces", "distance")
"""The arrays whose last dimension is the sequence."""


def _round_length(length: int) -> int:
    return -(-length // LENGTH_MULTIPLE) * LENGTH_MULTIPLE


def _get_lengths(example: Example) -> tuple[int, int]:
    """Return the padded number of dialogue tokens, and the number of description tokens."""
    return _round_length(example["pieces"].shape[-1]), example["schema_pieces"].shape[
        -1
    ] if "schema_pieces" in example else 0


def group_by_length(examples: list[Example], max_batch_tokens: int, rng: random.Random) -> list[list[Example]]:
    """Return groups of `examples`, in random order, that have at most `max_batch_tokens` after padding."""
    groups: list[list[Example]] = []
    shuffled, max_schema_length = rng.sample(examples, len(examples)), 0
    for example in sorted(shuffled, key=lambda one: (*_get_lengths(one), len(one.get("distance", ())))):
        length, schema_length = _get_lengths(example)
        max_schema_length = max(max_schema_length, schema_length)
        if not groups or (len(groups[-1]) + 1) * (length + max_schema_length) > max_batch_tokens:
            groups.append([])
            max_schema_length = schema_length
        groups[-1].append(example)
    rng.shuffle(groups)
    return groups


def collate_examples(examples: list[Example]) -> Example:
    """Pad each array of `examples` to a common shape, and stack them along a new batch dimension."""
    batch = {}
    for name, first_array in examples[0].items():
        shape = [max(sizes) for sizes in zip(*(example[name].shape for example in examples), strict=True)]
        if name in _SEQUENCE_ARRAYS:
            shape[-1] = _round_length(shape[-1])
        batch[name] = np.full((len(examples), *shape), _PADDING.get(name, 0), first_array.dtype)
        for row, example in enumerate(examples):
            index: tuple[int | slice, ...] = (row, *map(slice, example[name].shape))
            batch[name][index] = example[name]
    return batch
