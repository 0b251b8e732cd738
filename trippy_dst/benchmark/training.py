"""Training throughput of the `default` and `trippy` recipes with the same encoder."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import Accelerator

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.schema import Schema
from trippy_dst.data.corpus import Corpus
from trippy_dst.evaluation.metrics import match_exact
from trippy_dst.training.checkpoint import CHECKPOINT_NAME, TrainerState
from trippy_dst.training.datasets.sampler_factory import create_epoch_sampler
from trippy_dst.training.modeling.trainable_model import TrainableModel
from trippy_dst.training.recipe import load_recipe
from trippy_dst.training.trainer import Trainer


def measure_training_throughput(schema: Schema, dialogues: list[Dialogue], encoder: str) -> dict[str, float]:
    """Time one single-threaded epoch of each recipe on `dialogues`, from the pretrained `encoder`, for `schema`.

    The time includes labeling and batching, and excludes validation.
    """
    torch.set_num_threads(1)
    corpus = Corpus("", schema, {"train": dialogues, "validation": dialogues[:1]})
    default_rate, trippy_rate = (
        len(dialogues) / _time_epoch(corpus, recipe_name, encoder) for recipe_name in ("default", "trippy")
    )
    return {
        "default_dialogues_per_second": default_rate,
        "trippy_dialogues_per_second": trippy_rate,
        "train_speedup": default_rate / trippy_rate,
    }


def _time_epoch(corpus: Corpus, recipe_name: str, encoder: str) -> float:
    recipe, trainer_state = replace(load_recipe(recipe_name), encoder=encoder, epochs=1), TrainerState({})
    model = TrainableModel.from_pretrained(corpus.schema, recipe)
    trainer = Trainer(model, create_epoch_sampler(corpus, recipe), recipe, match_exact, Accelerator(cpu=True))
    with tempfile.TemporaryDirectory() as temporary_directory:
        trainer.train(trainer_state, Path(temporary_directory) / CHECKPOINT_NAME, math.inf)
    return trainer_state.seconds
