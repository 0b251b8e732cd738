"""A training run, from a corpus to a model directory."""

import hashlib
import json
import logging
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.errors import InputError, ModelError
from trippy_dst.core.files import check_overwrite
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.label_maps import add_label_variants
from trippy_dst.evaluation.metrics import ValueMatcher, get_primary_scorer
from trippy_dst.inference.full_context.config import FULL_CONTEXT_METHOD
from trippy_dst.inference.model_directory import SCHEMA_GUIDED_MODEL_DIRECTORY, Provenance
from trippy_dst.inference.network_config import SCHEMA_GUIDED_METHOD, StreamingNetworkConfig
from trippy_dst.training.checkpoint import CHECKPOINT_NAME, TrainerState, read_trainer_state
from trippy_dst.training.datasets.sampler_factory import create_epoch_sampler
from trippy_dst.training.export.exporter import GraphMismatchError, write_model
from trippy_dst.training.export.pruning import prune_feed_forward
from trippy_dst.training.modeling.trainable_model import TrainableModel
from trippy_dst.training.recipe import BUNDLED_ENCODER, Recipe
from trippy_dst.training.trainer import Trainer

logger = logging.getLogger(__name__)


def train_model(
    corpus: Corpus,
    output_directory: Path,
    recipe: Recipe,
    start_directory: Path | None = None,
    minutes: float = math.inf,
    overwrite: bool = False,
) -> Provenance | None:
    """Train and export a model. Return its provenance in the main process, and None in the others.

    Args:
        corpus: the train and validation dialogues, and their schema.
        output_directory: receives the model. If it holds the checkpoint of the same run, the run resumes.
        recipe: the training settings.
        start_directory: a trained model to start from, in place of the recipe's encoder.
        minutes: the time budget, which excludes the export.
        overwrite: whether to replace a model or another run's checkpoint in `output_directory`.
    """
    if not minutes > 0:
        raise InputError(f"the time budget must be above 0 minutes, not {minutes}")
    if recipe.method == FULL_CONTEXT_METHOD:
        corpus = add_label_variants(corpus)
    if start_directory is None and recipe.encoder == BUNDLED_ENCODER:
        start_directory = SCHEMA_GUIDED_MODEL_DIRECTORY
    accelerator = Accelerator(cpu=not torch.accelerator.is_available())
    state = _load_trainer_state(_build_run_identity(corpus, recipe, start_directory), output_directory, overwrite)
    accelerator.wait_for_everyone()
    sampler = create_epoch_sampler(corpus, recipe)
    torch.manual_seed(recipe.seed)
    torch.set_flush_denormal(True)
    provenance = Provenance(
        data=Path(corpus.name).name, dialogues=len(corpus.get_split("train")), recipe=asdict(recipe)
    )
    if start_directory is None:
        model = TrainableModel.from_pretrained(corpus.schema, recipe)
    else:
        start_model = TrainableModel.load(start_directory)
        model = start_model.adapt_to_schema(corpus.schema, recipe)
        provenance["started_from"] = start_model.config.provenance
    if recipe.get_multiwoz_settings().padded and isinstance(model.config.network, StreamingNetworkConfig):
        model.config = replace(model.config, network=replace(model.config.network, long_system_turns=True))
    if recipe.feed_forward_units:
        prune_feed_forward(model, recipe.feed_forward_units, corpus.get_split("train"))
    has_own_schemas = recipe.method == SCHEMA_GUIDED_METHOD and corpus.get_split("train")[0].schema is not None
    provenance["validation_scorer"], matcher = get_primary_scorer(corpus.label_maps, has_own_schemas)
    # A schema-guided model tracks the new schema before training, so it competes with the epochs.
    validate_first = start_directory is not None and recipe.method == SCHEMA_GUIDED_METHOD
    checkpoint_path = output_directory / CHECKPOINT_NAME
    Trainer(model, sampler, recipe, matcher, accelerator).train(state, checkpoint_path, minutes * 60, validate_first)
    if not accelerator.is_main_process:
        return None
    provenance.update({"minutes": round(state.seconds / 60, 1), "validation_jga_by_epoch": state.validation_jga})
    if state.initial_jga is not None:
        provenance["initial_validation_jga"] = state.initial_jga
    model.config = replace(model.config, provenance=provenance)
    model.module.cpu()
    logger.info("exporting the best weights and checking them on validation dialogues")
    provenance = _export_trained_model(model, output_directory, sampler.validation_dialogues, matcher)
    checkpoint_path.unlink()
    return provenance


def _export_trained_model(
    model: TrainableModel, output_directory: Path, dialogues: list[Dialogue], matcher: ValueMatcher
) -> Provenance:
    """Write `model` with an int8 graph, or with an fp32 graph if int8 fails the check. Return its provenance."""
    try:
        return write_model(model, output_directory, dialogues, matcher, keep_weights=True)
    except GraphMismatchError as error:
        logger.warning("%s; exporting in fp32, which is larger and slower", error)
    try:
        return write_model(model, output_directory, dialogues, matcher, precision="fp32", keep_weights=True)
    except GraphMismatchError as error:
        raise ModelError(
            f"{error}, so no model was written. The trained weights are in {output_directory / CHECKPOINT_NAME}, "
            "and the same command repeats the export"
        ) from None


def _build_run_identity(corpus: Corpus, recipe: Recipe, start_directory: Path | None) -> dict[str, Any]:
    digest = hashlib.sha256(repr(corpus.schema).encode())
    for dialogue in corpus.get_split("train"):
        digest.update(repr(dialogue.turns).encode(errors="replace"))
    identity = {"data": digest.hexdigest(), "from": start_directory and start_directory.name, **asdict(recipe)}
    return json.loads(json.dumps(identity))


def _load_trainer_state(run_identity: dict[str, Any], output_directory: Path, overwrite: bool) -> TrainerState:
    """Return the state of the unfinished run in `output_directory`, or a new state."""
    checkpoint_path = output_directory / CHECKPOINT_NAME
    if overwrite or not checkpoint_path.is_file():
        check_overwrite(output_directory, overwrite)
        return TrainerState(run_identity)
    state = read_trainer_state(checkpoint_path)
    if differing := [name for name, value in run_identity.items() if value != state.run_identity.get(name)]:
        raise InputError(
            f"{output_directory} holds an unfinished run that differs in: {', '.join(differing)}; "
            "pass --overwrite to start again"
        )
    logger.info("resuming at epoch %d, shard %d, batch %d", state.epoch + 1, state.shard, state.batch)
    return state
