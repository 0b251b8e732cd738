"""Choosing the sampler that a recipe asks for."""

from trippy_dst.data.corpus import Corpus
from trippy_dst.training.datasets.epoch_sampler import EpochSampler, PlainSampler
from trippy_dst.training.datasets.multiwoz_sampler import MultiwozSampler
from trippy_dst.training.datasets.schema_guided.mixture_sampler import MixtureSampler
from trippy_dst.training.recipe import Recipe


def create_epoch_sampler(corpus: Corpus, recipe: Recipe) -> EpochSampler:
    """Return the sampler of `corpus` for `recipe`."""
    if recipe.mixture:
        return MixtureSampler(corpus, recipe)
    if recipe.multiwoz:
        return MultiwozSampler(corpus, recipe.get_multiwoz_settings())
    return PlainSampler(corpus, recipe)
