"""The tables of a simulation report, which the terminal and the HTML page share."""

from trippy_dst.pipelines.simulation.report import Comparison, Interval, MetricName, RunMetrics, SimulationReport
from trippy_dst.reporting.table import Table

METRIC_LABELS: dict[MetricName, str] = {
    "complete": "complete",
    "success": "success",
    "strict_success": "strict success",
    "book_rate": "book rate",
    "inform_f1": "inform F1",
    "turns": "turns",
}
_MAX_CAUSE_ROWS = 10


def get_runs(report: SimulationReport) -> dict[str, RunMetrics]:
    """Return the metrics of each run in `report`, by column name."""
    baseline = {"baseline": report["comparison"]["baseline"]} if "comparison" in report else {}
    return {"tracked": report, **baseline, "ceiling": report["ceiling"]}


def build_report_tables(report: SimulationReport) -> list[Table]:
    """Return the tables of `report` that have rows."""
    runs = get_runs(report)
    columns = [f"{name} (95% interval)" for name in runs]
    metric_rows = [
        [label, *(_format_estimate(name, run[name], run["intervals"][name]) for run in runs.values())]
        for name, label in METRIC_LABELS.items()
    ]
    domain_rows = []
    for domain, domain_metrics in report["domains"].items():
        by_run = [run["domains"][domain] for run in runs.values()]
        cells = [_format_estimate("strict_success", item["strict_success"], item["interval"]) for item in by_run]
        domain_rows.append([domain, domain_metrics["dialogues"], *cells])
    errors = dict.fromkeys(error for run in runs.values() for error in run["errors"])
    error_rows = [[error, *(run["errors"].get(error, 0) for run in runs.values())] for error in errors]
    tables = [
        Table(f"{report['dialogues']:,} dialogues", ["metric", *columns], metric_rows),
        *([_build_comparison_table(report["comparison"])] if "comparison" in report else []),
        Table("Strict success by domain", ["domain", "dialogues", *columns], domain_rows),
        Table("Failures", ["attributed to", "dialogues"], [row for row in report["blame"].items() if row[1]]),
        Table("Most frequent tracker errors", ["cause", "dialogues"], [*report["causes"].items()][:_MAX_CAUSE_ROWS]),
        Table("Exceptions", ["exception", *runs], error_rows),
    ]
    return [table for table in tables if table.rows]


def _build_comparison_table(comparison: Comparison) -> Table:
    rows = [
        [label, _format_estimate(name, comparison["differences"][name], comparison["intervals"][name], sign="+")]
        for name, label in METRIC_LABELS.items()
    ]
    rows.append(["dialogues improved", str(len(comparison["improved"]))])
    rows.append(["dialogues regressed", str(len(comparison["regressed"]))])
    return Table("Tracked minus baseline", ["metric", "paired difference (95% interval)"], rows)


def _format_estimate(metric_name: MetricName, value: float | None, interval: Interval, sign: str = "") -> str:
    if value is None:
        return "n/a"
    spec = sign + (".1f" if metric_name == "turns" else ".1%")
    return f"{value:{spec}}" + (f" ({interval[0]:{spec}} to {interval[1]:{spec}})" if interval else "")
