"""Value matchers and the state metrics computed with them. Results differ by several points between matchers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from trippy_dst.core.dialogue import BeliefState, Dialogue
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.core.time_number_parsing import NUMBER_WORDS
from trippy_dst.evaluation.typed_labels import align_predictions

ValueMatcher = Callable[[str, str], bool]
"""Compares a gold and a predicted value, neither empty."""


def match_exact(gold: str, predicted: str) -> bool:
    """Return whether `gold` equals `predicted`, ignoring case."""
    return gold.lower() == predicted.lower()


def _remove_case_and_whitespace(value: str) -> str:
    return "".join(value.lower().split())


def match_convlab(gold: str, predicted: str) -> bool:
    """Return whether `gold` and `predicted` share an alternative (`a|b`), ignoring case and whitespace, as ConvLab."""
    gold_values, predicted_values = (_remove_case_and_whitespace(value).split("|") for value in (gold, predicted))
    return not set(gold_values).isdisjoint(predicted_values)


def _make_lenient_key(value: str) -> str:
    value = re.sub(r"^(?:the|an?) ", "", value.lower().strip())
    # A leading minus sign and a decimal point are part of a number.
    tokens = re.findall(r"(?:^-)?\d+(?:\.\d+)?|[^\W\d]+", value)
    return "".join(str(NUMBER_WORDS.get(token, token)) for token in tokens) or value


def match_lenient(gold: str, predicted: str) -> bool:
    """Return whether `predicted` is an alternative of `gold`, ignoring punctuation, articles and number words."""
    return _make_lenient_key(predicted) in map(_make_lenient_key, gold.split("|"))


def build_label_map_matcher(label_maps: dict[str, list[str]]) -> ValueMatcher:
    """Build a matcher that also accepts the variants that TripPy's `label_maps` list for a gold value."""
    variants = {
        _remove_case_and_whitespace(label): set(map(_remove_case_and_whitespace, label_variants))
        for label, label_variants in label_maps.items()
    }

    def match_variants(gold: str, predicted: str) -> bool:
        value = _remove_case_and_whitespace(predicted)
        labels = re.split(r"[|<>]", _remove_case_and_whitespace(gold))
        return any(value == label or value in variants.get(label, ()) for label in labels)

    return match_variants


def build_scorers(label_maps: dict[str, list[str]], with_lenient: bool = False) -> dict[str, ValueMatcher]:
    """Build the matchers by scorer name: `lenient` only `with_lenient`, and `label_maps` only with `label_maps`."""
    return {
        "exact": match_exact,
        "convlab": match_convlab,
        **({"lenient": match_lenient} if with_lenient else {}),
        **({"label_maps": build_label_map_matcher(label_maps)} if label_maps else {}),
    }


def get_primary_scorer(label_maps: dict[str, list[str]], has_own_schemas: bool = False) -> tuple[str, ValueMatcher]:
    """Return the name and matcher of the scorer that selects checkpoints and leads reports.

    Args:
        label_maps: The corpus's label maps, which may be empty.
        has_own_schemas: Whether its dialogues have their own schemas, and so labels that are the words as typed.
    """
    name = "lenient" if has_own_schemas else "label_maps" if label_maps else "convlab"
    return name, build_scorers(label_maps, has_own_schemas)[name]


def find_incorrect_slots(gold: BeliefState, predicted: BeliefState, matcher: ValueMatcher) -> list[str]:
    """Return the keys of the slots that only one of `gold` and `predicted` fills, or whose values fail `matcher`."""
    return [
        key
        for key in {**gold, **predicted}
        if key not in gold or key not in predicted or not matcher(gold[key], predicted[key])
    ]


@dataclass(frozen=True)
class Metrics:
    """Joint goal accuracy and micro-averaged slot metrics, as ratios from 0 to 1."""

    jga: float
    slot_precision: float
    slot_recall: float
    slot_f1: float
    slot_accuracy: dict[str, float]


def compute_metrics(
    state_pairs: list[tuple[BeliefState, BeliefState]], slot_keys: Iterable[str], matcher: ValueMatcher
) -> Metrics:
    """Compute the state metrics. An incorrect value is both a false positive and a false negative.

    Args:
        state_pairs: The gold and the predicted state of each turn.
        slot_keys: The slots to report in `slot_accuracy`.
        matcher: Compares a gold and a predicted value.
    """
    error_counts: Counter[str] = Counter()
    correct_turn_count = correct_value_count = 0
    for gold, predicted in state_pairs:
        incorrect_slots = find_incorrect_slots(gold, predicted, matcher)
        error_counts.update(incorrect_slots)
        correct_turn_count += not incorrect_slots
        correct_value_count += len(gold.keys() - incorrect_slots)
    gold_count, predicted_count = (sum(len(pair[index]) for pair in state_pairs) for index in (0, 1))
    turn_count = max(len(state_pairs), 1)
    return Metrics(
        jga=correct_turn_count / turn_count,
        slot_precision=correct_value_count / max(predicted_count, 1),
        slot_recall=correct_value_count / max(gold_count, 1),
        slot_f1=2 * correct_value_count / max(gold_count + predicted_count, 1),
        slot_accuracy={key: 1 - error_counts[key] / turn_count for key in slot_keys},
    )


def get_state_pairs(
    dialogues: list[Dialogue], predictions: list[list[TurnPrediction]]
) -> list[tuple[BeliefState, BeliefState]]:
    """Return the gold state from `dialogues` and the aligned state from `predictions` for each labelled turn."""
    return [
        (turn.state, prediction.state)
        for dialogue, turn_predictions in zip(dialogues, predictions, strict=True)
        for turn, prediction in zip(dialogue.turns, align_predictions(dialogue, turn_predictions), strict=True)
        if turn.state is not None
    ]


def get_calibration_pairs(
    dialogues: list[Dialogue], predictions: list[list[TurnPrediction]], matcher: ValueMatcher
) -> list[tuple[float, bool]]:
    """Return the confidence of each slot update in `predictions`, and whether `matcher` accepts the slot after it."""
    return [
        (update.confidence, update.slot_key not in find_incorrect_slots(turn.state, prediction.state, matcher))
        for dialogue, turn_predictions in zip(dialogues, predictions, strict=True)
        for turn, prediction in zip(dialogue.turns, align_predictions(dialogue, turn_predictions), strict=True)
        if turn.state is not None
        for update in prediction.changes
    ]
