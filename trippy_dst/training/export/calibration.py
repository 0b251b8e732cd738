"""Tuning the decoder's thresholds and calibrating its confidence on validation dialogues."""

from copy import copy
from dataclasses import replace

import numpy as np

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.evaluation.analyses import compute_nlu_metrics
from trippy_dst.evaluation.metrics import ValueMatcher, compute_metrics, get_calibration_pairs, get_state_pairs
from trippy_dst.inference.decoding import Thresholds
from trippy_dst.inference.model import Model
from trippy_dst.training.export.progress import report_progress

MIN_TUNING_TURNS = 500
MIN_JGA_GAIN = 0.003
"""A smaller gain is treated as sampling noise."""
_STATE_THRESHOLD_GRID = {"mention": (0.02, 0.1, 0.5), "late_fill": (0.7, 0.9), "fill": (0.4, 0.6)}
_ACT_THRESHOLD_GRID = (0.5, 0.4, 0.3)
_NEWTON_ITERATIONS = 25


def tune_thresholds(model: Model, dialogues: list[Dialogue], matcher: ValueMatcher) -> Thresholds:
    """Return the thresholds and Platt scaling parameters of `model` that fit the labeled `dialogues` best.

    `matcher` compares values. With fewer than MIN_TUNING_TURNS turns, or a predictor that does not support
    calibration, the result is the model's current thresholds.
    """
    if (
        sum(len(dialogue.turns) for dialogue in dialogues) < MIN_TUNING_TURNS
        or not model.for_dialogue(dialogues[0]).predictor.supports_calibration
    ):
        return model.config.thresholds
    outputs = [
        model.predict_dialogue(dialogue) for dialogue in report_progress(dialogues, "tuning thresholds", "dialogue")
    ]
    # Each dialogue may have its own schema, and so its own decoder.
    bound_models = [copy(model.for_dialogue(dialogue)) for dialogue in dialogues]

    def decode_dialogues(thresholds: Thresholds) -> list[list[TurnPrediction]]:
        predictions = []
        for bound_model, dialogue, dialogue_outputs in zip(bound_models, dialogues, outputs, strict=True):
            bound_model.decoder = copy(bound_model.decoder)
            bound_model.decoder.thresholds = thresholds
            predictions.append(bound_model.decode_dialogue(replace(dialogue, schema=None), dialogue_outputs))
        return predictions

    def compute_jga(thresholds: Thresholds) -> float:
        return compute_metrics(get_state_pairs(dialogues, decode_dialogues(thresholds)), (), matcher).jga

    def compute_request_f1(thresholds: Thresholds) -> float:
        tracked = list(zip(dialogues, decode_dialogues(thresholds), strict=True))
        return compute_nlu_metrics(tracked, model.schema if model.schema.slots else None).get("request_f1", 0.0)

    best = Thresholds()
    best_jga = compute_jga(best)
    for name, values in _STATE_THRESHOLD_GRID.items():
        for value in values:
            candidate = replace(best, **{name: value})
            if (jga := compute_jga(candidate)) > best_jga + MIN_JGA_GAIN:
                best, best_jga = candidate, jga
    # Requests do not change the state, so their threshold maximizes their own F1.
    best = max((replace(best, act=value) for value in _ACT_THRESHOLD_GRID), key=compute_request_f1)
    slope, shift = fit_platt_scaling(get_calibration_pairs(dialogues, decode_dialogues(best), matcher))
    return replace(best, confidence_slope=slope, confidence_shift=shift)


def fit_platt_scaling(calibration_pairs: list[tuple[float, bool]]) -> tuple[float, float]:
    """Return the slope and shift of a logistic regression on `calibration_pairs` (confidence, is_correct).

    Its input is the logit of the confidence. An L2 penalty pulls it toward the identity, slope 1 and shift 0.
    """
    confidences, is_correct = np.array(calibration_pairs, dtype=float).reshape(-1, 2).T
    inputs = np.stack([np.log(confidences / (1 - confidences)), np.ones_like(confidences)], axis=1)
    prior_mean, coefficients = np.array([1.0, 0.0]), np.zeros(2)
    for _ in range(_NEWTON_ITERATIONS):
        probabilities = 1 / (1 + np.exp(-inputs @ coefficients))
        hessian = (inputs.T * probabilities * (1 - probabilities)) @ inputs + np.eye(2)
        coefficients -= np.linalg.solve(hessian, inputs.T @ (probabilities - is_correct) + coefficients - prior_mean)
    return round(float(coefficients[0]), 3), round(float(coefficients[1]), 3)
