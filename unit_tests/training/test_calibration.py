"""Threshold tuning and confidence calibration, on network outputs with known optima."""

from copy import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.core.gates import NONE_INDEX, Mechanism, build_slot_classes
from trippy_dst.evaluation.metrics import match_exact
from trippy_dst.inference.decoding import Thresholds
from trippy_dst.inference.model import load_model
from trippy_dst.training.export.calibration import MIN_TUNING_TURNS, fit_platt_scaling, tune_thresholds
from unit_tests.helpers.paths import FIXTURES

LARGE = {"pizza-size": "large"}
REQUEST = Act("request", "pizza", "price", "")


def tune_on_cases(cases, method="streamed"):
    """Tune on one-turn dialogues. Each case is (count, P(size is large), P(request), gold state, gold acts)."""
    model = copy(load_model(FIXTURES / "release-0.1.0" / method))
    ((template,),) = load_model(FIXTURES / "release-0.1.0" / "streamed").predict_dialogue(
        Dialogue(0, (Turn("a large pizza"),))
    )
    slot_index = model.schema.slot_indices["pizza-size"]
    class_index = build_slot_classes(model.schema)[slot_index].index((Mechanism.CATEGORICAL, "large"))
    dialogues, outputs = [], []
    for case_index, (count, size_probability, request_probability, state, acts) in enumerate(cases):
        gates = np.zeros_like(template.gate_probabilities)
        gates[:, NONE_INDEX] = 1
        gates[slot_index, [NONE_INDEX, class_index]] = 1 - size_probability, size_probability
        act_probabilities = np.array([request_probability * (act == REQUEST) for act in model.schema.acts])
        outputs.append(template._replace(gate_probabilities=gates, act_probabilities=act_probabilities))
        dialogues += [Dialogue(case_index, (Turn("a large pizza", state=state, user_acts=acts),))] * count
    model.predict_dialogue = lambda dialogue: [[outputs[dialogue.id]]]
    thresholds = tune_thresholds(model, dialogues, match_exact)
    assert model.decoder.thresholds == Thresholds()
    return thresholds


@pytest.mark.parametrize(
    ("count", "probability", "state", "expected_fill"),
    [(50, 0.55, {}, 0.6), (50, 0.45, LARGE, 0.4), (1, 0.55, {}, 0.5)],
    ids=["false positives", "false negatives", "gain below the minimum"],
)
def test_fill_threshold_maximizes_jga(count, probability, state, expected_fill):
    thresholds = tune_on_cases([(500, 0.9, 0, LARGE, ()), (count, probability, 0, state, ())])
    assert (thresholds.fill, thresholds.late_fill, thresholds.mention) == (expected_fill, 0.5, 0.3)


def test_act_threshold_maximizes_request_f1():
    assert tune_on_cases([(250, 0, 0.45, {}, (REQUEST,)), (250, 0, 0.35, {}, ())]).act == 0.4


def test_calibrated_confidence_equals_accuracy():
    thresholds = tune_on_cases([(400, 0.99, 0, LARGE, ()), (100, 0.99, 0, {}, ())])
    assert thresholds.calibrate_confidence(0.99) == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(("count", "method"), [(MIN_TUNING_TURNS - 1, "streamed"), (MIN_TUNING_TURNS, "paper")])
def test_small_sample_or_argmax_predictor_keeps_the_thresholds(count, method):
    assert tune_on_cases([(count, 0.55, 0, {}, ())], method) == Thresholds()


@settings(max_examples=15)
@given(st.floats(0.3, 2), st.floats(-1, 1, allow_subnormal=False))
def test_platt_scaling_recovers_the_generating_parameters(slope, shift):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 10_000)
    is_correct = rng.logistic(size=len(logits)) < slope * logits + shift
    pairs = list(zip(1 / (1 + np.exp(-logits)), is_correct, strict=True))
    assert fit_platt_scaling(pairs) == pytest.approx((slope, shift), abs=0.15)


def test_platt_scaling_without_data_is_the_identity():
    assert fit_platt_scaling([]) == (1.0, 0.0)
