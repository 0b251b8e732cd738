"""Evaluation of a model, or of a prediction file, on labelled dialogues."""

import hashlib
import json
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.parallel import process_in_order
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.core.version import __version__
from trippy_dst.evaluation import analyses
from trippy_dst.evaluation.analyses import TrackedDialogues
from trippy_dst.evaluation.data_selection import SelectedData
from trippy_dst.evaluation.error_analysis import find_slot_errors, summarize_errors
from trippy_dst.evaluation.frame_metrics import compute_schema_sensitivity, score_frames, summarize_frames
from trippy_dst.evaluation.long_system_turns import lengthen_system_turns
from trippy_dst.evaluation.metrics import (
    ValueMatcher,
    build_scorers,
    compute_metrics,
    find_incorrect_slots,
    get_calibration_pairs,
    get_primary_scorer,
    get_state_pairs,
)
from trippy_dst.evaluation.prediction_files import read_predictions
from trippy_dst.evaluation.report import EvaluationReport, PerturbationResult, SchemaVariantResults
from trippy_dst.evaluation.typed_labels import align_predictions
from trippy_dst.inference.model import Model
from trippy_dst.labeling.slot_labels import SlotLabeler

Predictions = list[list[TurnPrediction]]
"""For each dialogue, the prediction of each turn."""

DATA_VERSIONS = {
    "multiwoz21": "MultiWOZ 2.1",
    "multiwoz22": "MultiWOZ 2.2",
    "multiwoz24": "MultiWOZ 2.4",
    "woz": "WOZ 2.0",
    "sim-m": "M2M sim-M",
    "sim-r": "M2M sim-R",
    "sgd": "Schema-Guided Dialogue",
}


def compute_data_checksum(dialogues: list[Dialogue]) -> str:
    """Return a SHA-256 prefix of the text, system acts and states of `dialogues`, which identifies the scored data."""
    turns = [
        [(turn.system, turn.system_acts, turn.user, turn.state) for turn in dialogue.turns] for dialogue in dialogues
    ]
    return hashlib.sha256(json.dumps(turns, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """The options of `trippy-dst evaluate` of the same names."""

    without_acts: bool = False
    unseen_values: bool = False
    long_system_turns: bool = False
    schema_variants: bool = False
    errors: bool = False
    analyses: bool = False
    jobs: int | None = None


class Evaluator:
    """Builds reports with `options`. Predictions are cached by input, since MultiWOZ's versions share dialogues."""

    def __init__(self, options: EvaluationOptions) -> None:
        self._options = options
        self._prediction_cache: dict[tuple[Model, str], list[TurnPrediction]] = {}

    def evaluate_file(self, data: SelectedData, path: Path) -> EvaluationReport:
        """Score the states in the prediction file `path` against `data`."""
        options = self._options
        if options.without_acts or options.unseen_values or options.long_system_turns or options.schema_variants:
            raise InputError(
                "--without-acts, --unseen-values, --long-system-turns and --schema-variants need a model, "
                "not --predictions"
            )
        _check_states(data)
        predictions = _align_all(data, data.dialogues, read_predictions(path, data))
        return self._score_states(data, predictions, f"predictions {path}", with_lenient=data.has_own_schemas)

    def evaluate_model(self, data: SelectedData, model: Model, model_name: str) -> EvaluationReport:
        """Track `data` with `model`, each turn from its own previous state. The report calls it `model_name`."""
        options, corpus = self._options, data.corpus
        if corpus.schema.slots and not model.is_schema_guided:
            # A fixed-slot model is trained, and so scored, on the corpus's schema.
            data = replace(data, dialogues=[replace(dialogue, schema=None) for dialogue in data.dialogues])
        _check_states(data)
        if options.schema_variants and not (corpus.schema_variants and model.is_schema_guided):
            raise InputError(
                "--schema-variants needs a schema-guided model, and data with paraphrased schemas such as sgd"
            )
        labeler = SlotLabeler(corpus.schema)
        unseen_dialogues = _substitute_unseen_values(data.dialogues, labeler) if options.unseen_values else None

        def track(dialogues: list[Dialogue], description: str) -> Predictions:
            return _align_all(data, dialogues, self._track_dialogues(model, dialogues, description))

        predictions = track(data.dialogues, corpus.name)
        report = self._score_states(data, predictions, model_name, data.has_own_schemas or model.is_schema_guided)
        _, matcher = get_primary_scorer(corpus.label_maps, data.has_own_schemas)
        tracked = list(zip(data.dialogues, predictions, strict=True))
        calibration_pairs = get_calibration_pairs(data.dialogues, predictions, matcher)
        report.calibration_error = analyses.compute_calibration_error(calibration_pairs)
        nlu_schema = None if data.has_own_schemas and model.is_schema_guided else model.schema
        for name, value in analyses.compute_nlu_metrics(tracked, nlu_schema).items():
            setattr(report, name, value)

        def score_perturbed(dialogues: list[Dialogue], description: str) -> PerturbationResult:
            jga = compute_metrics(get_state_pairs(dialogues, track(dialogues, description)), (), matcher).jga
            return PerturbationResult(jga, report.scores[report.primary_scorer].jga - jga)

        if options.without_acts:
            report.without_acts = score_perturbed([each.remove_system_acts() for each in data.dialogues], "text only")
        if unseen_dialogues:
            report.unseen_values = score_perturbed(unseen_dialogues, "unseen values")
        if options.long_system_turns:
            report.long_system_turns = score_perturbed(lengthen_system_turns(data.dialogues), "long system turns")
        if options.schema_variants:
            report.schema_variants = _score_schema_variants(data, track, matcher)
        if options.analyses:
            report.gate_f1 = analyses.compute_gate_f1(tracked, labeler)
        return report

    def _score_states(
        self, data: SelectedData, predictions: Predictions, model_name: str, with_lenient: bool
    ) -> EvaluationReport:
        """Build the part of the report that needs only the states of the aligned `predictions`."""
        corpus, dialogues = data.corpus, data.dialogues
        state_pairs = get_state_pairs(dialogues, predictions)
        scorer_name, matcher = get_primary_scorer(corpus.label_maps, data.has_own_schemas)
        # With many schemas, each slot exists in few of the turns, so its accuracy over all turns is uninformative.
        key_lists = {tuple((dialogue.schema or corpus.schema).slot_indices) for dialogue in dialogues}
        slot_keys = key_lists.pop() if len(key_lists) == 1 else ()
        report = EvaluationReport(
            corpus_name=corpus.name,
            data_version=DATA_VERSIONS.get(corpus.name),
            data_checksum=compute_data_checksum(dialogues),
            package_version=__version__,
            model=model_name,
            text_only=data.options.text_only,
            split=data.options.split,
            dialogue_count=len(dialogues),
            turn_count=len(state_pairs),
            scores={
                name: compute_metrics(state_pairs, slot_keys, scorer)
                for name, scorer in build_scorers(corpus.label_maps, with_lenient).items()
            },
            primary_scorer=scorer_name,
        )
        tracked: TrackedDialogues = list(zip(dialogues, predictions, strict=True))
        if frame_scores := [score for pair in tracked for score in score_frames(*pair, corpus.schema)]:
            report.frame_jga = summarize_frames(frame_scores, corpus.train_domains)
        if self._options.analyses:
            report.jga_by_turn = analyses.compute_jga_by_turn(tracked, matcher)
            if train := corpus.splits.get("train"):
                report.recall_by_frequency = analyses.compute_recall_by_frequency(tracked, train, matcher)
        if self._options.errors:
            labeler = SlotLabeler(corpus.schema)
            errors = [error for pair in tracked for error in find_slot_errors(*pair, labeler, matcher)]
            report.errors = summarize_errors(errors)
        return report

    def _track_dialogues(self, model: Model, dialogues: list[Dialogue], description: str) -> Predictions:
        """Track `dialogues` with their labels removed. `description` labels the progress bar."""

        def track_dialogue(dialogue: Dialogue) -> list[TurnPrediction]:
            turns = tuple(Turn(turn.user, turn.system, turn.system_acts) for turn in dialogue.turns)
            unlabelled = replace(dialogue, id="", turns=turns)
            key = model, hashlib.sha256(ascii(unlabelled).encode()).hexdigest()
            if key not in self._prediction_cache:
                self._prediction_cache[key] = model.for_dialogue(unlabelled).track_dialogue(unlabelled)
            return self._prediction_cache[key]

        predictions: Predictions = []
        with tqdm(dialogues, desc=description, unit="dialogue", leave=False, disable=None) as progress:
            process_in_order(track_dialogue, progress, predictions.append, self._options.jobs)
        return predictions


def _check_states(data: SelectedData) -> None:
    if all(turn.state is None for dialogue in data.dialogues for turn in dialogue.turns):
        raise InputError(f'{data.corpus.name} has no turn with a "state" to score against')


def _align_all(data: SelectedData, dialogues: list[Dialogue], predictions: Predictions) -> Predictions:
    return [align_predictions(*pair, data.corpus.schema) for pair in zip(dialogues, predictions, strict=True)]


def _score_schema_variants(
    data: SelectedData, track: Callable[[list[Dialogue], str], Predictions], matcher: ValueMatcher
) -> SchemaVariantResults:
    """Score `data` with each of its corpus's schema variants: per frame if it has frames, else per turn."""
    scores_by_variant = []
    for number, variant in enumerate(data.corpus.schema_variants, start=1):
        dialogues = [_apply_schema_variant(dialogue, data.corpus.schema, variant) for dialogue in data.dialogues]
        predictions = track(dialogues, f"variant {number}")
        scores = [
            score.jga
            for pair in zip(dialogues, predictions, strict=True)
            for score in score_frames(*pair, data.corpus.schema)
        ]
        state_pairs = get_state_pairs(dialogues, predictions)
        scores_by_variant.append(scores or [float(not find_incorrect_slots(*pair, matcher)) for pair in state_pairs])
    jga_by_variant = list(map(fmean, scores_by_variant))
    return SchemaVariantResults(
        jga_by_variant=jga_by_variant,
        mean_jga=fmean(jga_by_variant),
        schema_sensitivity=compute_schema_sensitivity(scores_by_variant) if len(scores_by_variant) > 1 else None,
    )


def _apply_schema_variant(dialogue: Dialogue, corpus_schema: Schema, variant: Schema) -> Dialogue:
    """Return `dialogue` with the titles and descriptions of `variant` in its schema."""
    schema = dialogue.schema or corpus_schema
    paraphrases = {slot.key: slot for slot in (*variant.slots, *variant.requestable)}

    def paraphrase_slots(slots: tuple[Slot, ...]) -> tuple[Slot, ...]:
        pairs = ((slot, paraphrases.get(slot.key, slot)) for slot in slots)
        return tuple(replace(slot, title=other.title, description=other.description) for slot, other in pairs)

    descriptions = {
        name: variant.intent_descriptions.get(name, text) for name, text in schema.intent_descriptions.items()
    }
    return replace(
        dialogue,
        schema=replace(
            schema,
            slots=paraphrase_slots(schema.slots),
            requestable=paraphrase_slots(schema.requestable),
            intent_descriptions=descriptions,
        ),
    )


def _substitute_unseen_values(dialogues: list[Dialogue], labeler: SlotLabeler) -> list[Dialogue]:
    """Replace the names, cuisines and locations in MultiWOZ `dialogues` by values that training never uses."""
    from trippy_dst.multiwoz.augmentation.value_pools import POOL_BY_SLOT, load_unseen_pools
    from trippy_dst.multiwoz.augmentation.value_substitution import substitute_values

    if POOL_BY_SLOT.keys().isdisjoint(labeler.schema.slot_indices):
        raise InputError("--unseen-values needs data with MultiWOZ's slots")
    pools, rng = load_unseen_pools(), random.Random(0)
    return [substitute_values(dialogue, labeler.mention_finder, pools, rng) for dialogue in dialogues]
