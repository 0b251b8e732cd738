"""The training throughput benchmark."""

import pytest

from trippy_dst.data.registry import load_corpus

pytest.importorskip("torch", reason="needs the train extra")


def test_training_benchmark_trains_both_recipes_on_every_dialogue(toy_data, toy_encoder, monkeypatch):
    from trippy_dst.benchmark import training

    create_epoch_sampler, runs = training.create_epoch_sampler, []

    def record_run(corpus, recipe):
        runs.append((recipe.method, recipe.encoder, len(corpus.get_split("train"))))
        return create_epoch_sampler(corpus, recipe)

    monkeypatch.setattr(training, "create_epoch_sampler", record_run)
    corpus = load_corpus(str(toy_data))
    rates = training.measure_training_throughput(corpus.schema, corpus.get_split("train")[:24], str(toy_encoder))
    assert runs == [("streamed", str(toy_encoder), 24), ("paper", str(toy_encoder), 24)]
    assert list(rates) == ["default_dialogues_per_second", "trippy_dialogues_per_second", "train_speedup"]
    assert min(rates.values()) > 0
