"""The HTML page of a simulation run: tables, plots and each failed dialogue."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from trippy_dst.core.dialogue import BeliefState
from trippy_dst.pipelines.simulation.report import RATE_NAMES, SimulationReport
from trippy_dst.pipelines.simulation.tables import METRIC_LABELS, build_report_tables, get_runs
from trippy_dst.pipelines.simulation.transcript import ActList, DialogueResult, Failure, Transcript
from trippy_dst.reporting.html import (
    Bar,
    HtmlBlock,
    render_bar_plot,
    render_details,
    render_line_plot,
    render_table,
    write_page,
)


def write_html_report(path: Path, report: SimulationReport, transcripts: Sequence[Transcript]) -> None:
    """Write the page for `report`, which summarizes `transcripts`, to `path`."""
    sections: dict[str, Sequence[HtmlBlock | str]] = {
        table.title: [render_table(table.header, table.rows)] for table in build_report_tables(report)
    }
    sections["Plots"] = list(_render_plots(report, transcripts))
    regressed_ids = report["comparison"]["regressed"] if "comparison" in report else []
    failures = [
        _render_failure(transcript, transcript.failure, transcript.id in regressed_ids)
        for transcript in transcripts
        if transcript.failure
    ]
    sections["Failed dialogues"] = failures or ["None."]
    if settings := [(name, value) for name, value in report.get("settings", {}).items() if value is not None]:
        sections["Settings"] = [render_table(["setting", "value"], settings)]
    write_page(path, "Dialogues with ConvLab's simulated user", sections)


def _render_plots(report: SimulationReport, transcripts: Sequence[Transcript]) -> Iterator[HtmlBlock]:
    overall_bars, domain_bars = {}, {}
    for series_name, metrics in get_runs(report).items():
        overall_bars[series_name] = {
            METRIC_LABELS[key]: Bar(metrics[key] or 0.0, metrics["intervals"][key]) for key in RATE_NAMES
        }
        domain_bars[series_name] = {
            domain: Bar(domain_metrics["strict_success"] or 0.0, domain_metrics["interval"])
            for domain, domain_metrics in metrics["domains"].items()
        }
    yield render_bar_plot("All dialogues", overall_bars)
    yield render_bar_plot("Strict success by domain", domain_bars)
    series = {
        "tracked": [transcript.result for transcript in transcripts],
        "ceiling": [transcript.oracle_result for transcript in transcripts],
    }
    max_turns = max((result.turn_count or 0 for results in series.values() for result in results), default=0)
    curves = {
        name: [(limit, _compute_success_rate(results, limit)) for limit in range(1, max_turns + 1)]
        for name, results in series.items()
    }
    yield render_line_plot("Strict success within a number of turns", curves, "turns")


def _compute_success_rate(results: list[DialogueResult], turn_limit: int) -> float:
    return sum(result.strict_success and (result.turn_count or 0) <= turn_limit for result in results) / len(results)


def _render_failure(transcript: Transcript, failure: Failure, is_regression: bool) -> HtmlBlock:
    result, turns = transcript.result, transcript.turns
    reason = result.error or failure.cause or f"failed in {', '.join(result.failed_domains)}"
    baseline_note = "; succeeds in the baseline" if is_regression else ""
    state_changes = [_format_changes(*states) for states in pairwise([{}, *(turn.predicted_state for turn in turns)])]
    rows = [
        [
            turn_index + 1,
            turn.user_utterance,
            _format_acts(turn.gold_acts),
            _format_acts(turn.predicted_acts),
            state_changes[turn_index],
            turn.system_utterance,
        ]
        for turn_index, turn in enumerate(turns)
    ]
    return render_details(
        f"Dialogue {transcript.id}: {failure.attribution}; {reason}{baseline_note}",
        [
            f"First divergence from the gold state: {failure.first_divergence or 'none'}. "
            f"With the oracle tracker this goal {'succeeds' if transcript.oracle_result.strict_success else 'fails'}.",
            render_table(["domain", "goal"], [[domain, json.dumps(goal)] for domain, goal in transcript.goal.items()]),
            render_table(["turn", "user", "gold acts", "predicted acts", "state changes", "system"], rows),
            *filter(None, [result.traceback]),
        ],
    )


def _format_acts(acts: ActList) -> str:
    return "\n".join(" ".join(filter(None, act)) for act in acts)


def _format_changes(previous_state: BeliefState, state: BeliefState) -> str:
    changed_keys = (key for key in {**previous_state, **state} if previous_state.get(key) != state.get(key))
    return "\n".join(f"{key} = {state.get(key, '(removed)')}" for key in changed_keys)
