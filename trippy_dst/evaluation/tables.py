"""Evaluation reports and label audits as tables, for the terminal and for HTML."""

from collections.abc import Iterator
from pathlib import Path

from trippy_dst.evaluation.error_analysis import ErrorSummary
from trippy_dst.evaluation.label_audit import CorpusAudit, SplitAudit
from trippy_dst.evaluation.report import EvaluationReport
from trippy_dst.reporting.table import Table
from trippy_dst.reporting.terminal import format_percent

MAX_ERROR_GROUPS = 15
MAX_ERROR_ROWS = 40


def build_report_tables(report: EvaluationReport) -> Iterator[Table]:
    """Yield the tables of `report`, the summary first."""
    scorer_suffix = f" ({report.primary_scorer} scorer)"
    data_version = ", ".join(filter(None, (report.data_version, f"checksum {report.data_checksum}")))
    yield Table(
        f"{report.corpus_name} ({data_version}), {report.split}: {report.dialogue_count:,} dialogues, "
        f"{report.turn_count:,} turns{', text only' * report.text_only}; {report.model}; "
        f"trippy-dst {report.package_version}",
        ("scorer", "JGA", "slot F1", "precision", "recall"),
        [
            (name, *map(format_percent, (metrics.jga, metrics.slot_f1, metrics.slot_precision, metrics.slot_recall)))
            for name, metrics in report.scores.items()
        ],
    )
    if variants := report.schema_variants:
        results = {f"JGA, variant {number}": jga for number, jga in enumerate(variants.jga_by_variant, start=1)}
        results |= {"mean JGA": variants.mean_jga}
        if variants.schema_sensitivity is not None:
            results["schema sensitivity"] = variants.schema_sensitivity
        variant_rows = [(name, format_percent(ratio)) for name, ratio in results.items()]
        yield Table("Paraphrased schemas", ("metric", "value"), variant_rows)
    if metric_rows := list(_build_metric_rows(report)):
        yield Table(f"Other metrics{scorer_suffix}", ("metric", "value"), metric_rows)
    accuracies = report.scores[report.primary_scorer].slot_accuracy
    slot_rows = [
        (key, *(format_percent(metrics.slot_accuracy[key]) for metrics in report.scores.values())) for key in accuracies
    ]
    if slot_rows:
        yield Table("Accuracy per slot", ("slot", *report.scores), slot_rows, accuracies)
    for breakdown, title, group_header, metric in (
        (report.frame_jga, "JGA per frame (SGD's fuzzy matching)", "services", "jga"),
        (report.gate_f1, "F1 per gate class", "class", "f1"),
        (report.jga_by_turn, f"JGA by turn{scorer_suffix}", "turn", "jga"),
        (report.recall_by_frequency, f"Recall by the value's frequency in train{scorer_suffix}", "dialogues", "recall"),
    ):
        if breakdown is not None:
            ratios = {group: entry[metric] for group, entry in breakdown.items()}
            rows = [(group, format_percent(ratio), breakdown[group]["count"]) for group, ratio in ratios.items()]
            yield Table(title, (group_header, metric, "count"), rows, ratios)
    if report.errors:
        yield from _build_error_tables(report.errors, scorer_suffix)


def _build_metric_rows(report: EvaluationReport) -> Iterator[tuple[str, str]]:
    if report.calibration_error is not None:
        yield "calibration error of changed slots", f"{report.calibration_error:.3f}"
    for title, ratio in (
        ("intent accuracy", report.intent_accuracy),
        ("request F1", report.request_f1),
        ("general-act F1", report.general_act_f1),
    ):
        if ratio is not None:
            yield title, format_percent(ratio)
    for title, result in (
        ("JGA without the system's acts", report.without_acts),
        ("JGA with unseen values", report.unseen_values),
        ("JGA with long system turns", report.long_system_turns),
    ):
        if result:
            yield title, f"{format_percent(result.jga)} ({-100 * result.jga_decrease:+.2f})"


def _build_error_tables(errors: ErrorSummary, scorer_suffix: str) -> Iterator[Table]:
    for name, counts in (("kind", errors.by_kind), ("mechanism", errors.by_mechanism), ("slot", errors.by_slot)):
        yield Table(f"Errors by {name}{scorer_suffix}", (name, "errors"), list(counts.items())[:MAX_ERROR_ROWS])
    for group in errors.groups[:MAX_ERROR_GROUPS]:
        yield Table(
            f"{group.slot_key}, {group.mechanism}, {group.kind}: "
            f"{group.error_count} errors, incorrect for {group.incorrect_turn_count} turns",
            ("dialogue", "turn", "system", "user", "gold", "predicted"),
            [
                (error.dialogue_id, error.turn_number, error.system, error.user, error.gold, error.predicted)
                for error in group.examples
            ],
        )


def write_report(path: Path, reports: list[EvaluationReport]) -> None:
    """Write `reports` to `path` as one HTML page, with a section for each."""
    from trippy_dst.reporting import html

    sections: dict[str, list[html.HtmlBlock]] = {}
    for report in reports:
        summary, *details = build_report_tables(report)
        blocks = sections[summary.title] = [html.render_table(summary.header, summary.rows)]
        for table in details:
            if table.plot:
                blocks.append(html.render_bar_plot(table.title, {table.title: table.plot}))
            blocks.append(html.render_details(table.title, [html.render_table(table.header, table.rows)]))
    html.write_page(path, "trippy-dst evaluation", sections)


def build_audit_tables(audit: CorpusAudit, max_labels: int) -> Iterator[Table]:
    """Yield the tables of `audit`, with at most `max_labels` unreachable labels for each split."""
    columns = [_collect_counts(split) for split in audit.splits.values()]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(f"{column.get(name, 0):,}" for column in columns)] for name in names]
    ceilings = ("-" if each.jga_ceiling is None else format_percent(each.jga_ceiling) for each in audit.splits.values())
    yield Table(
        f"{audit.corpus_name}: {audit.slot_count} slots ({audit.categorical_slot_count} categorical), "
        f"{audit.user_act_count} user acts, {audit.intent_count} intents",
        ["", *audit.splits],
        [*rows, [f"JGA ceiling ({audit.scorer} scorer)", *ceilings]],
    )
    if audit.slots_never_filled_in_train:
        yield Table("Never filled in train", ["slots"], [[", ".join(audit.slots_never_filled_in_train)]])
    for name, split in audit.splits.items():
        if labels := split.unreachable[:max_labels]:
            yield Table(
                f"Unreachable labels in {name} ({len(labels)} of {len(split.unreachable):,})",
                ["slot", "value", "turns", "first in", "cause"],
                [
                    [
                        each.slot_key,
                        each.value,
                        each.turn_count,
                        f"{each.dialogue_id}, turn {each.turn_number}",
                        each.cause,
                    ]
                    for each in labels
                ],
            )


def _collect_counts(split: SplitAudit) -> dict[str, int]:
    return {
        "dialogues": split.dialogue_count,
        "turns": split.turn_count,
        **{f"turns with {name.replace('_', ' ')}": count for name, count in split.turn_counts_by_annotation.items()},
        **{f"changes: {mechanism}": count for mechanism, count in split.changes_by_mechanism.items()},
    }
