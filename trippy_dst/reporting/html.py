"""Self-contained HTML pages of tables and SVG plots. The templates escape every string that is not an `HtmlBlock`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from trippy_dst.core.files import write_atomically

HtmlBlock = Markup
Content = Iterable[HtmlBlock | str]
"""A plain string is rendered as a paragraph."""

_ENVIRONMENT = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True)


class Bar(NamedTuple):
    value: float
    interval: Sequence[float] | None = None
    """The lower and upper bound of an error bar."""


def _call_macro(template_name: str, macro_name: str, *arguments: object) -> HtmlBlock:
    return getattr(_ENVIRONMENT.get_template(template_name).module, macro_name)(*arguments)


def render_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> HtmlBlock:
    """Render a table with the column names `header` and the cells of `rows`."""
    return _call_macro("blocks.html", "render_table", header, rows)


def render_details(summary: str, content: Content) -> HtmlBlock:
    """Render `content` collapsed under the text `summary`."""
    return _call_macro("blocks.html", "render_details", summary, content)


def render_bar_plot(
    title: str, series: Mapping[str, Mapping[str, Bar | float]], value_format: str = ".1%"
) -> HtmlBlock:
    """Render horizontal bars that start at zero.

    Args:
        title: The caption.
        series: For each series' name, its bars by label.
        value_format: The format specification of the value beside each bar.
    """
    bars_by_series = {
        name: {label: bar if isinstance(bar, Bar) else Bar(bar) for label, bar in bars.items()}
        for name, bars in series.items()
    }
    labels = list(dict.fromkeys(label for bars in series.values() for label in bars))
    ends = (max(bar.value, *(bar.interval or (0,))) for bars in bars_by_series.values() for bar in bars.values())
    max_value = max(ends, default=0) or 1
    return _call_macro("plots.html", "render_bar_plot", title, bars_by_series, labels, max_value, value_format)


def render_line_plot(
    title: str, series: Mapping[str, Sequence[tuple[float, float]]], x_label: str, value_format: str = ".0%"
) -> HtmlBlock:
    """Render lines on a y axis that starts at zero.

    Args:
        title: The caption.
        series: For each line's name, its (x, y) points.
        x_label: The title of the x axis.
        value_format: The format specification of the y axis's tick labels.
    """
    points = [point for line in series.values() for point in line] or [(0, 0)]
    max_y = max(y for _, y in points) or 1
    # Round the axis limit up so that its four tick intervals are round numbers.
    increment = 10 ** math.floor(math.log10(max_y)) / 2.5
    axis_limit = math.ceil(max_y / increment - 1e-9) * increment
    x_values = sorted({x for x, _ in points})
    return _call_macro("plots.html", "render_line_plot", title, series, x_values, x_label, axis_limit, value_format)


def render_page(title: str, sections: Mapping[str, Content]) -> str:
    """Render an HTML document named `title`. `sections` maps each heading to its content."""
    return _ENVIRONMENT.get_template("page.html").render(title=title, sections=sections)


def write_page(path: Path, title: str, sections: Mapping[str, Content]) -> None:
    """Write `render_page(title, sections)` to `path` atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(render_page(title, sections), encoding="utf-8", errors="replace")
