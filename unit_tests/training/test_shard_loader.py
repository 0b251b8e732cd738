"""Building the batches of an epoch in shards."""

import sys

import numpy as np
import pytest

from trippy_dst.data.registry import load_corpus
from trippy_dst.training.recipe import Recipe

torch = pytest.importorskip("torch", reason="needs the train extra")

from trippy_dst.training.datasets import epoch_sampler, shard_loader  # noqa: E402
from trippy_dst.training.modeling.trainable_model import TrainableModel  # noqa: E402


@pytest.fixture
def corpus(toy_data, monkeypatch):
    monkeypatch.setattr(epoch_sampler, "SHARD_DIALOGUES", 20)
    return load_corpus(str(toy_data))


def test_shards_cover_each_dialogue_once(corpus):
    sampler = epoch_sampler.PlainSampler(corpus, Recipe())
    assert sampler.shard_count > 1
    ids = [dialogue.id for index in range(sampler.shard_count) for dialogue in sampler.sample_shard(index, None)]
    assert sorted(ids) == sorted(dialogue.id for dialogue in corpus.get_split("train"))


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked, on Linux only")
@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_workers_build_the_same_batches_as_the_main_process(corpus, toy_encoder, monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 3)
    recipe = Recipe(encoder=str(toy_encoder), spliced=0.5)
    model, sampler = TrainableModel.from_pretrained(corpus.schema, recipe), epoch_sampler.PlainSampler(corpus, recipe)
    dataset = shard_loader.ShardDataset(model, sampler, recipe, 0, 1)
    in_workers, in_main = (
        list(shard_loader.load_shards(dataset, range(1, 4), torch.device(name))) for name in ("cuda", "cpu")
    )
    assert len(in_main) == 3
    np.testing.assert_equal(in_workers, in_main)
