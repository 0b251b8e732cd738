"""Joint goal accuracy per frame, as SGD's evaluation script defines it. A frame is one service in one user turn."""

from collections.abc import Collection, Iterator, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from rapidfuzz import fuzz, utils

from trippy_dst.core.dialogue import BeliefState, Dialogue, split_slot_key
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.core.schema import PARSED_KINDS, Schema
from trippy_dst.evaluation.analyses import Breakdown
from trippy_dst.evaluation.typed_labels import parse_label


class FrameScore(NamedTuple):
    service: str
    jga: float
    """The product of the scores of the service's slots, from 0 to 1."""


def score_frames(dialogue: Dialogue, predictions: list[TurnPrediction], corpus_schema: Schema) -> Iterator[FrameScore]:
    """Yield each frame's score from the aligned `predictions`. `corpus_schema` applies if `dialogue` has no schema."""

    def score_slot(key: str, gold: BeliefState, predicted: BeliefState) -> float:
        if key not in gold or key not in predicted:
            return 0
        forms, value = gold[key].lower().split("|"), predicted[key].lower()
        if value in forms:
            return 1
        slot = (dialogue.schema or corpus_schema).get_slot(key)
        # The character overlap of a parsed value with a typed label (`2019-03-04`, `march 4th`) is meaningless.
        if slot.values or (slot.kind in PARSED_KINDS and value in parse_label(slot, value, dialogue.reference_time)):
            return 0
        # The official script uses fuzzywuzzy, which rounds to an integer percentage.
        return round(max(fuzz.token_sort_ratio(form, value, processor=utils.default_process) for form in forms)) / 100

    for turn, gold, prediction in zip(dialogue.turns, dialogue.states, predictions, strict=True):
        for service in turn.domains:
            jga = 1.0
            for key in {**gold, **prediction.state}:
                if split_slot_key(key).domain == service:
                    jga *= score_slot(key, gold, prediction.state)
            yield FrameScore(service, jga)


def summarize_frames(scores: list[FrameScore], seen_services: Collection[str]) -> Breakdown:
    """Average `scores` over all services, those in `seen_services`, and the others. Empty groups are left out."""
    groups = {
        "all": scores,
        "seen": [score for score in scores if score.service in seen_services],
        "unseen": [score for score in scores if score.service not in seen_services],
    }
    return {
        name: {"jga": fmean(score.jga for score in group), "count": len(group)}
        for name, group in groups.items()
        if group
    }


def compute_schema_sensitivity(scores_by_variant: Sequence[Sequence[float]]) -> float:
    """Compute SGD-X's schema sensitivity: the mean over frames of the coefficient of variation across the variants.

    Args:
        scores_by_variant: (variants, frames) each frame's JGA under at least two variants of the schema.
    """
    frames = zip(*scores_by_variant, strict=True)
    return fmean(stdev(scores) / fmean(scores) if any(scores) else 0 for scores in frames)
