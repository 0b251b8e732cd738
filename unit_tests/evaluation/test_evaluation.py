import random
from dataclasses import replace
from itertools import pairwise

import pytest

from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.predictions import SlotUpdate, TurnPrediction
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.evaluation.analyses import (
    compute_calibration_error,
    compute_gate_f1,
    compute_jga_by_turn,
    compute_recall_by_frequency,
)
from trippy_dst.evaluation.error_analysis import find_slot_errors
from trippy_dst.evaluation.metrics import build_label_map_matcher, compute_metrics, match_convlab, match_exact
from trippy_dst.inference.model import load_model
from trippy_dst.labeling.slot_labels import SlotLabeler

LABELER = SlotLabeler(Schema(tuple(Slot(f"inn-{name}", refers_to=()) for name in ("name", "area", "food", "day"))))
GOLD = Dialogue(
    "d",
    (
        Turn("the oak, north", state={"inn-name": "oak", "inn-area": "north"}),
        Turn("on monday", state={"inn-name": "oak", "inn-area": "north", "inn-day": "monday"}),
    ),
)


def build_predictions(*states):
    return [
        TurnPrediction(
            state, [SlotUpdate(k, v, "span", "user", 0.9) for k, v in state.items() if k not in previous], [], None, {}
        )
        for previous, state in pairwise([{}, *states])
    ]


@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [
        ("North", "north", (True, True, True)),
        ("guest house", "guesthouse", (False, True, True)),
        ("oak|elm", "elm", (False, True, True)),
        ("centre", "center", (False, False, True)),
        ("9:15", "09:15", (False, False, False)),
    ],
)
def test_scorers_accept_progressively_more_variants(gold, predicted, expected):
    mapped = build_label_map_matcher({"centre": ["center"]})
    assert tuple(match(gold, predicted) for match in (match_exact, match_convlab, mapped)) == expected


def test_a_wrong_value_counts_against_precision_and_recall():
    result = compute_metrics([({"a": "1", "b": "2"}, {"a": "1", "b": "3", "c": "4"}), ({}, {})], "abc", match_exact)
    assert (result.jga, result.slot_precision, result.slot_recall, result.slot_f1) == (0.5, 1 / 3, 0.5, 0.4)
    assert result.slot_accuracy == {"a": 1, "b": 0.5, "c": 0.5}


def test_errors_are_classified_by_kind():
    first = {"inn-name": "elm", "inn-food": "thai"}
    errors = find_slot_errors(GOLD, build_predictions(first, {**first, "inn-area": "north"}), LABELER, match_exact)
    assert {error.slot_key: (error.kind, error.turn_number, error.incorrect_turn_count) for error in errors} == {
        "inn-name": ("wrong value", 1, 2),
        "inn-food": ("spurious", 1, 2),
        "inn-area": ("late", 1, 1),
        "inn-day": ("missed", 2, 1),
    }


def test_breakdowns_by_turn_gate_and_frequency():
    tracked = [(GOLD, build_predictions(GOLD.states[0], GOLD.states[0]))]
    assert compute_jga_by_turn(tracked, match_exact) == {"1": {"jga": 1, "count": 1}, "2": {"jga": 0, "count": 1}}
    assert compute_gate_f1(tracked, LABELER)["span"] == {"f1": 0.8, "count": 3}
    train = [Dialogue("t", GOLD.turns[:1])]
    assert compute_recall_by_frequency(tracked, train, match_exact) == {
        "0": {"recall": 0, "count": 1},
        "1-4": {"recall": 1, "count": 4},
    }


def test_calibration_error_is_the_mean_difference_between_confidence_and_accuracy():
    assert compute_calibration_error([(0.75, True)] * 3 + [(0.75, False)]) == 0
    assert compute_calibration_error([(0.9, False), (0.2, False)]) == pytest.approx(0.55)


def test_shuffling_the_gold_labels_changes_no_prediction(multiwoz):
    model, dialogues, rng = load_model(), multiwoz.get_split("validation")[:8], random.Random(0)
    others = [turn for dialogue in multiwoz.get_split("validation")[8:40] for turn in dialogue.turns]
    for dialogue in dialogues:
        labels = rng.sample(others, len(dialogue.turns))
        turns = tuple(
            replace(t, state=o.state, user_acts=o.user_acts) for t, o in zip(dialogue.turns, labels, strict=False)
        )
        assert model.track_dialogue(replace(dialogue, turns=turns)) == model.track_dialogue(dialogue)
