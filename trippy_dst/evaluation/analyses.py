"""Breakdowns of a tracker's results, as in the TripPy paper, and the metrics of its other outputs."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TypedDict

from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.core.gates import Mechanism
from trippy_dst.core.normalization import make_match_key
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.core.schema import Schema
from trippy_dst.evaluation.error_analysis import UNREACHABLE, get_gold_mechanism, select_labeler
from trippy_dst.evaluation.metrics import ValueMatcher, find_incorrect_slots
from trippy_dst.labeling.slot_labels import SlotLabeler

TrackedDialogues = list[tuple[Dialogue, list[TurnPrediction]]]
Breakdown = dict[str, dict[str, float]]
"""For each group's name, one metric and the `count` of its items, as `{"3": {"jga": 0.8, "count": 40}}`."""

MAX_TURN_BUCKET = 12
CONFIDENCE_BIN_COUNT = 10
GENERAL_INTENTS = frozenset({"affirm", "negate", "request_alts", "thank", "bye", "greet"})
_FREQUENCY_BUCKETS = {0: "0", 1: "1-4", 5: "5-19", 20: "20-99", 100: "100+"}
"""The name of each bucket, by its lower bound."""


class NluMetrics(TypedDict, total=False):
    intent_accuracy: float
    request_f1: float
    general_act_f1: float


def _iterate_turns(tracked: TrackedDialogues) -> Iterator[tuple[int, Turn, TurnPrediction]]:
    """Yield each turn's number from 1, the turn and its prediction."""
    for dialogue, predictions in tracked:
        yield from zip(range(1, len(predictions) + 1), dialogue.turns, predictions, strict=True)


def _compute_bucket_accuracies(results: Iterable[tuple[int, bool]]) -> list[tuple[int, float, int]]:
    """Return (bucket, accuracy, count) in bucket order, from `results` of (bucket, is_correct)."""
    buckets: dict[int, list[bool]] = defaultdict(list)
    for bucket, is_correct in results:
        buckets[bucket].append(is_correct)
    return [(bucket, sum(flags) / len(flags), len(flags)) for bucket, flags in sorted(buckets.items())]


def compute_jga_by_turn(tracked: TrackedDialogues, matcher: ValueMatcher) -> Breakdown:
    """Compute the JGA of `tracked` under `matcher` by turn number. Turns from MAX_TURN_BUCKET on share a bucket."""
    accuracies = _compute_bucket_accuracies(
        (min(turn_number, MAX_TURN_BUCKET), not find_incorrect_slots(turn.state, prediction.state, matcher))
        for turn_number, turn, prediction in _iterate_turns(tracked)
        if turn.state is not None
    )
    return {
        f"{bucket}{'+' * (bucket == MAX_TURN_BUCKET)}": {"jga": jga, "count": count}
        for bucket, jga, count in accuracies
    }


def compute_recall_by_frequency(tracked: TrackedDialogues, train: list[Dialogue], matcher: ValueMatcher) -> Breakdown:
    """Compute the recall of the gold values of `tracked`, by the number of dialogues of `train` with that value."""
    frequencies: Counter[tuple[str, str]] = Counter()
    for dialogue in train:
        slot_values = {item for state in dialogue.states for item in state.items()}
        frequencies.update((key, make_match_key(value)) for key, value in slot_values)
    lower_bounds = list(_FREQUENCY_BUCKETS)
    accuracies = _compute_bucket_accuracies(
        (
            lower_bounds[bisect_right(lower_bounds, frequencies[key, make_match_key(value)]) - 1],
            key in prediction.state and matcher(value, prediction.state[key]),
        )
        for _, turn, prediction in _iterate_turns(tracked)
        for key, value in (turn.state or {}).items()
    )
    return {_FREQUENCY_BUCKETS[bucket]: {"recall": recall, "count": count} for bucket, recall, count in accuracies}


def compute_gate_f1(tracked: TrackedDialogues, corpus_labeler: SlotLabeler) -> Breakdown:
    """Compute the F1 of each mechanism in `tracked`. `corpus_labeler` labels dialogues without their own schema."""
    confusion: Counter[tuple[str, str]] = Counter()
    for dialogue, predictions in tracked:
        labeler = select_labeler(dialogue, corpus_labeler)
        for turn, labels, prediction in zip(dialogue.turns, labeler.label_dialogue(dialogue), predictions, strict=True):
            if turn.state is not None:
                mechanisms = {update.slot_key: update.mechanism for update in prediction.changes}
                confusion.update(
                    (get_gold_mechanism(labels.get(key)), mechanisms.get(key, Mechanism.NONE))
                    for key in labeler.schema.slot_indices
                )
    breakdown = {}
    for gate in sorted({gate for pair in confusion for gate in pair} - {UNREACHABLE}):
        gold_count, predicted_count = (
            sum(count for pair, count in confusion.items() if pair[index] == gate) for index in (0, 1)
        )
        breakdown[str(gate)] = {"f1": 2 * confusion[gate, gate] / (gold_count + predicted_count), "count": gold_count}
    return breakdown


def compute_nlu_metrics(tracked: TrackedDialogues, schema: Schema | None) -> NluMetrics:
    """Compute intent accuracy, request F1 and general-act F1, each only if `tracked` has labels for it.

    Args:
        tracked: The dialogues and their predictions. Only the general acts that they label anywhere are scored.
        schema: The model's schema, whose acts and intents are scored. None scores those of each dialogue's own schema.
    """
    metrics: NluMetrics = {}
    intent_results = [
        turn.intent == prediction.intent
        for dialogue, predictions in tracked
        if (model_schema := schema or dialogue.schema) and model_schema.intents
        for turn, prediction in zip(dialogue.turns, predictions, strict=True)
        if turn.intent
    ]
    if intent_results:
        metrics["intent_accuracy"] = sum(intent_results) / len(intent_results)
    act_pairs = [
        (turn.user_acts, prediction.user_acts)
        for _, turn, prediction in _iterate_turns(tracked)
        if turn.user_acts is not None
    ]
    general_intents = GENERAL_INTENTS & {act.intent for gold, _ in act_pairs for act in gold}
    model_requests = None
    if schema:
        general_intents &= {act.intent for act in schema.acts}
        model_requests = {act.slot_key for act in schema.acts if act.intent == "request"}

    def select_requests(acts: Iterable[Act]) -> set[str]:
        keys = {act.slot_key for act in acts if act.intent == "request"}
        return keys if model_requests is None else keys & model_requests

    def select_general_acts(acts: Iterable[Act]) -> set[str]:
        return {act.intent for act in acts} & general_intents

    if (f1 := _compute_f1([tuple(map(select_requests, pair)) for pair in act_pairs])) is not None:
        metrics["request_f1"] = f1
    if (f1 := _compute_f1([tuple(map(select_general_acts, pair)) for pair in act_pairs])) is not None:
        metrics["general_act_f1"] = f1
    return metrics


def _compute_f1(pairs: list[tuple[set[str], ...]]) -> float | None:
    """Compute the micro-averaged F1 of `pairs` of gold and predicted sets. Return None if all gold sets are empty."""
    if not any(gold for gold, _ in pairs):
        return None
    total = sum(len(gold) + len(predicted) for gold, predicted in pairs)
    return 2 * sum(len(gold & predicted) for gold, predicted in pairs) / total


def compute_calibration_error(calibration_pairs: list[tuple[float, bool]]) -> float:
    """Compute the expected calibration error of `calibration_pairs` (confidence, is_correct), in equal-width bins."""
    differences: dict[int, float] = defaultdict(float)
    for confidence, is_correct in calibration_pairs:
        differences[min(int(confidence * CONFIDENCE_BIN_COUNT), CONFIDENCE_BIN_COUNT - 1)] += confidence - is_correct
    return sum(map(abs, differences.values())) / max(len(calibration_pairs), 1)
