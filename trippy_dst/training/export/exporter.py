"""Writing a model directory, and checking its ONNX graph against the torch network."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.errors import InputError, ModelError
from trippy_dst.core.files import EXPORT_PREFIX, check_overwrite, remove_staging_directories, report_disk_full
from trippy_dst.core.schema import Schema
from trippy_dst.data.registry import load_corpus
from trippy_dst.evaluation.metrics import (
    ValueMatcher,
    compute_metrics,
    get_primary_scorer,
    get_state_pairs,
    match_exact,
)
from trippy_dst.inference.model import Model
from trippy_dst.inference.model_directory import (
    CONFIG_NAME,
    ONNX_MODEL_NAME,
    TOKENIZER_NAME,
    WEIGHTS_NAME,
    ExportCheck,
    Provenance,
    compute_checksum,
    is_convlab_checkpoint,
)
from trippy_dst.inference.onnx_backend import OnnxBackend
from trippy_dst.training.export.calibration import tune_thresholds
from trippy_dst.training.export.convlab_checkpoint import convert_checkpoint
from trippy_dst.training.export.onnx_export import write_onnx_graph
from trippy_dst.training.export.progress import report_progress
from trippy_dst.training.export.quantization import prepare_for_int8
from trippy_dst.training.modeling.trainable_model import TrainableModel, write_tensors

logger = logging.getLogger(__name__)

MAX_CHECKED_DIALOGUES = 200
MAX_QUANTIZATION_DIALOGUES = 60
MIN_AGREEMENT = 0.8
"""Quantization changes a few borderline updates, each until its dialogue ends. An incorrect graph changes most."""


class GraphMismatchError(ModelError):
    """An exported graph and the torch network agree on less than MIN_AGREEMENT of the turns."""


def export_model(
    source_directory: Path,
    output_directory: Path,
    data: str | None,
    precision: str,
    overwrite: bool,
    tokenizer: str | None = None,
    schema: Schema | None = None,
) -> ExportCheck:
    """Export a model without its torch weights, and return the comparison of the graph with torch.

    Args:
        source_directory: a model directory, or a TripPy checkpoint in ConvLab's layout.
        output_directory: if it is `source_directory`, the torch weights are kept.
        data: the dataset whose validation split `write_model` uses, or None for generated sample turns.
        precision: "int8" or "fp32".
        overwrite: whether to replace a model in `output_directory`.
        tokenizer: for a ConvLab checkpoint, the name or directory of its tokenizer.
        schema: for a ConvLab checkpoint, its schema.
    """
    is_checkpoint = is_convlab_checkpoint(source_directory)
    in_place = output_directory.exists() and output_directory.samefile(source_directory)
    if is_checkpoint and in_place:
        raise InputError(f"converting in place would replace the checkpoint's {CONFIG_NAME}: choose another --out")
    if not is_checkpoint and (tokenizer or schema):
        raise InputError(f"--tokenizer and --schema are for ConvLab checkpoints; {source_directory} has its own")
    check_overwrite(output_directory, overwrite)
    if is_checkpoint:
        model = convert_checkpoint(source_directory, tokenizer, schema)
    else:
        model = TrainableModel.load(source_directory)
    keep_weights = in_place and (source_directory / WEIGHTS_NAME).is_file()
    matcher: ValueMatcher
    if data is None and not model.config.schema.slots:
        data = "written"
    if data is None:
        dialogues, matcher = _generate_sample_dialogues(model.config.schema), match_exact
    else:
        corpus = load_corpus(data, model.config.schema, "validation")
        dialogues = corpus.get_split("validation")
        _, matcher = get_primary_scorer(corpus.label_maps, not model.config.schema.slots)
    return write_model(model, output_directory, dialogues, matcher, precision=precision, keep_weights=keep_weights)[
        "export"
    ]


def _generate_sample_dialogues(schema: Schema) -> list[Dialogue]:
    """Return unlabeled dialogues that mention each slot of `schema` with up to three values."""
    return [
        Dialogue(
            slot.key, (Turn(f"i am looking for a {slot.domain}"), Turn(value, f"which {slot.name} would you like?"))
        )
        for slot in schema.slots
        for value in (*slot.values, *slot.known_values, "any will do")[:3]
    ]


@contextmanager
def _use_single_thread() -> Iterator[None]:
    """Limit torch to one thread. On shared cores, its threads spin-wait for each other at every small operation."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


@_use_single_thread()
def write_model(
    model: TrainableModel,
    output_directory: Path,
    dialogues: list[Dialogue],
    matcher: ValueMatcher,
    *,
    precision: str = "int8",
    keep_weights: bool = False,
) -> Provenance:
    """Write `model` as a model directory, and return its provenance.

    Args:
        model: the model to write. It is not modified.
        output_directory: it changes only after all files are complete, and not on GraphMismatchError.
        dialogues: the samples for quantization and for the graph check. Labeled ones also tune the thresholds.
        matcher: compares values for JGA.
        precision: "int8" or "fp32".
        keep_weights: whether to write `weights.safetensors`.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    remove_staging_directories(output_directory)
    with (
        report_disk_full(output_directory),
        tempfile.TemporaryDirectory(prefix=EXPORT_PREFIX, dir=output_directory) as staging_name,
    ):
        staging_directory = Path(staging_name)
        prepared = prepare_for_int8(model, dialogues[:MAX_QUANTIZATION_DIALOGUES]) if precision == "int8" else model
        logger.info("writing the %s graph", precision)
        write_onnx_graph(prepared.module.build_export_graph(), staging_directory / ONNX_MODEL_NAME, precision)
        backend = OnnxBackend(staging_directory / ONNX_MODEL_NAME)
        if any(turn.state for dialogue in dialogues for turn in dialogue.turns):
            thresholds = tune_thresholds(Model(model.config, model.tokenizer, backend), dialogues, matcher)
            model = replace(model, config=replace(model.config, thresholds=thresholds))
        onnx_model, torch_model = Model(model.config, model.tokenizer, backend), model.to_inference_model()
        check = compare_models(onnx_model, torch_model, dialogues[:MAX_CHECKED_DIALOGUES], matcher, precision)
        if check["same_state"] < MIN_AGREEMENT:
            raise GraphMismatchError(
                f"the {precision} graph agrees with torch on only {check['same_state']:.0%} of turns"
            )
        (staging_directory / TOKENIZER_NAME).write_text(model.tokenizer.backend_tokenizer.to_str(), encoding="utf-8")
        checksums = {name: compute_checksum(staging_directory / name) for name in (ONNX_MODEL_NAME, TOKENIZER_NAME)}
        config = replace(model.config, provenance=model.config.provenance | {"export": check}, checksums=checksums)
        config.save(staging_directory)
        if keep_weights:
            write_tensors(staging_directory / WEIGHTS_NAME, model.module.state_dict())
        else:
            (output_directory / WEIGHTS_NAME).unlink(missing_ok=True)
        for name in (*([WEIGHTS_NAME] if keep_weights else []), ONNX_MODEL_NAME, TOKENIZER_NAME, CONFIG_NAME):
            (staging_directory / name).replace(output_directory / name)
    return config.provenance


def compare_models(
    onnx_model: Model, torch_model: Model, dialogues: list[Dialogue], matcher: ValueMatcher, precision: str
) -> ExportCheck:
    """Return the agreement of `onnx_model`, which has `precision`, and `torch_model` on `dialogues`.

    If the dialogues are labeled, the result includes the JGA of both under `matcher`.
    """
    onnx_predictions, torch_predictions = [], []
    for dialogue in report_progress(dialogues, "comparing the graph with torch", "dialogue"):
        onnx_predictions.append(onnx_model.track_dialogue(dialogue))
        torch_predictions.append(torch_model.track_dialogue(dialogue))
    is_equal = [
        onnx_turn.state == torch_turn.state
        for pair in zip(onnx_predictions, torch_predictions, strict=True)
        for onnx_turn, torch_turn in zip(*pair, strict=True)
    ]
    agreement = round(sum(is_equal) / max(len(is_equal), 1), 4)
    check = ExportCheck(precision=precision, turns=len(is_equal), same_state=agreement)
    if get_state_pairs(dialogues, onnx_predictions):
        check["jga"], check["torch_jga"] = (
            round(compute_metrics(get_state_pairs(dialogues, predictions), (), matcher).jga, 4)
            for predictions in (onnx_predictions, torch_predictions)
        )
    return check
