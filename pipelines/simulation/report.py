"""The aggregate metrics of a simulation run, as typed JSON data."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Literal, NamedTuple, NotRequired, TypedDict, cast, get_args

from msgspec import to_builtins

from trippy_dst.core.errors import InputError
from trippy_dst.pipelines.simulation.transcript import Attribution, DialogueResult, Transcript

MetricName = Literal["complete", "success", "strict_success", "book_rate", "inform_f1", "turns"]
Interval = list[float] | None
"""The lower and upper bound of a 95% confidence interval, or None if there are too few samples."""
RATE_NAMES: tuple[MetricName, ...] = ("complete", "success", "strict_success")
"""The metrics that are true or false for one dialogue."""
_Z_SCORE = 1.96


class Estimate(NamedTuple):
    value: float | None
    interval: Interval


class DomainMetrics(TypedDict):
    dialogues: int
    strict_success: float | None
    interval: Interval


class RunMetrics(TypedDict):
    """The means of the fields of `DialogueResult`."""

    complete: float | None
    success: float | None
    strict_success: float | None
    book_rate: float | None
    inform_f1: float | None
    turns: float | None
    intervals: dict[MetricName, Interval]
    domains: dict[str, DomainMetrics]
    errors: dict[str, int]


class FailureRecord(TypedDict):
    """A serialized `Failure` with its dialogue's id."""

    id: int
    blame: Attribution
    first_departure: dict[str, str | int] | None
    cause: dict[str, str | int] | None
    error: str | None
    ceiling_succeeded: bool


class Comparison(TypedDict):
    """A paired comparison with a baseline run on the same goals."""

    baseline: RunMetrics
    differences: dict[MetricName, float | None]
    """The mean of this run's value minus the baseline's, over the dialogues that have both."""
    intervals: dict[MetricName, Interval]
    improved: list[int]
    """The ids of the dialogues that are a strict success only in this run."""
    regressed: list[int]
    """The ids of the dialogues that are a strict success only in the baseline."""


class SimulationReport(RunMetrics):
    """The output of `simulate --json`. docs/simulation.md defines the keys."""

    dialogues: int
    ceiling: RunMetrics
    blame: dict[Attribution, int]
    causes: dict[str, int]
    failures: list[FailureRecord]
    comparison: NotRequired[Comparison]
    settings: NotRequired[dict[str, str | int | None]]


def summarise(transcripts: Sequence[Transcript], baseline: Sequence[Transcript] | None = None) -> SimulationReport:
    """Aggregate `transcripts`, and compare them with `baseline`, another run on the same goals, if it is given.

    A dialogue that raised an exception counts as failed, and is excluded from the means.
    """
    failures = [transcript.failure for transcript in transcripts if transcript.failure]
    causes = [failure.cause for failure in failures if failure.cause and failure.attribution == "tracker"]
    attribution_counts = Counter(failure.attribution for failure in failures)
    report: SimulationReport = {
        "dialogues": len(transcripts),
        **_compute_run_metrics([transcript.result for transcript in transcripts]),
        "ceiling": _compute_run_metrics([transcript.oracle_result for transcript in transcripts]),
        "blame": {attribution: attribution_counts[attribution] for attribution in get_args(Attribution)},
        "causes": dict(Counter(f"{cause.kind}, {cause.slot_key}" for cause in causes).most_common()),
        "failures": [_serialize_failure(transcript) for transcript in transcripts if transcript.failure],
    }
    if baseline is not None:
        report["comparison"] = _compare_runs(transcripts, baseline)
    return report


def check_same_goals(transcripts: Sequence[Transcript], baseline: Sequence[Transcript]) -> None:
    """Raise InputError unless `transcripts` and `baseline` have the same goals in the same order."""
    if len(transcripts) != len(baseline):
        raise InputError(f"the baseline has {len(baseline)} dialogues, but this run has {len(transcripts)}")
    for transcript, baseline_transcript in zip(transcripts, baseline, strict=True):
        if transcript.goal != baseline_transcript.goal:
            raise InputError(f"dialogue {transcript.id} has a different goal in the baseline: use the baseline's seed")


def _compare_runs(transcripts: Sequence[Transcript], baseline: Sequence[Transcript]) -> Comparison:
    check_same_goals(transcripts, baseline)
    results, baseline_results = ([transcript.result for transcript in run] for run in (transcripts, baseline))
    samples, baseline_samples = _collect_samples(results), _collect_samples(baseline_results)
    deltas: dict[MetricName, list[float]] = {}
    for name in samples:
        pairs = zip(samples[name], baseline_samples[name], strict=True)
        deltas[name] = [value - base for value, base in pairs if value is not None and base is not None]
    estimates = {
        name: _estimate_mean(values, -_get_maximum(name), _get_maximum(name)) for name, values in deltas.items()
    }
    success_deltas = list(zip(transcripts, deltas["strict_success"], strict=True))
    return {
        "baseline": _compute_run_metrics(baseline_results),
        "differences": {name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: estimate.interval for name, estimate in estimates.items()},
        "improved": [transcript.id for transcript, delta in success_deltas if delta > 0],
        "regressed": [transcript.id for transcript, delta in success_deltas if delta < 0],
    }


def _collect_samples(results: Sequence[DialogueResult]) -> dict[MetricName, list[float | None]]:
    """Return each metric's value in each of `results`."""
    attributes = {name: "turn_count" if name == "turns" else name for name in get_args(MetricName)}
    return {name: [getattr(result, attribute) for result in results] for name, attribute in attributes.items()}


def _get_maximum(metric_name: MetricName) -> float:
    return math.inf if metric_name == "turns" else 1.0


def _serialize_failure(transcript: Transcript) -> FailureRecord:
    outcome = {"error": transcript.result.error, "ceiling_succeeded": transcript.oracle_result.strict_success}
    return cast(FailureRecord, {"id": transcript.id, **to_builtins(transcript.failure, enc_hook=str), **outcome})


def _compute_run_metrics(results: Sequence[DialogueResult]) -> RunMetrics:
    """Estimate each metric over `results`, overall and by domain."""
    estimates = {}
    for name, samples in _collect_samples(results).items():
        values = [value for value in samples if value is not None]
        estimates[name] = (
            _estimate_rate(values) if name in RATE_NAMES else _estimate_mean(values, 0.0, _get_maximum(name))
        )
    domains = {}
    for domain in sorted({domain for result in results for domain in result.success_by_domain}):
        outcomes = [result.success_by_domain[domain] for result in results if domain in result.success_by_domain]
        rate, interval = _estimate_rate(outcomes)
        domains[domain] = DomainMetrics(dialogues=len(outcomes), strict_success=rate, interval=interval)
    means = {name: estimate.value for name, estimate in estimates.items()}
    intervals = {name: estimate.interval for name, estimate in estimates.items()}
    errors = dict(Counter(result.error for result in results if result.error).most_common())
    return cast(RunMetrics, {**means, "intervals": intervals, "domains": domains, "errors": errors})


def _estimate_rate(outcomes: Sequence[float]) -> Estimate:
    """Return the success rate with its Wilson score interval, which remains valid near 0 and 1."""
    if not outcomes:
        return Estimate(None, None)
    count, rate = len(outcomes), fmean(outcomes)
    center = (count * rate + _Z_SCORE**2 / 2) / (count + _Z_SCORE**2)
    margin = _Z_SCORE * math.sqrt(count * rate * (1 - rate) + _Z_SCORE**2 / 4) / (count + _Z_SCORE**2)
    return Estimate(rate, [min(max(center - margin, 0.0), rate), max(min(center + margin, 1.0), rate)])


def _estimate_mean(values: Sequence[float], minimum: float, maximum: float) -> Estimate:
    """Return the mean of `values`, with a normal interval clipped to `minimum` and `maximum`."""
    if len(values) < 2:
        return Estimate(values[0] if values else None, None)
    mean, margin = fmean(values), _Z_SCORE * stdev(values) / math.sqrt(len(values))
    return Estimate(mean, [max(mean - margin, minimum), min(mean + margin, maximum)])
