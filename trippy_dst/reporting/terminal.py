"""Terminal output with control characters escaped."""

import json

from trippy_dst.core.files import report_disk_full
from trippy_dst.reporting.table import Table

STANDARD_OUTPUT = "standard output"


def escape_control_characters(text: str) -> str:
    """Replace each unprintable character of `text`, except the newline, by its escape sequence."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def format_percent(ratio: float) -> str:
    """Format `ratio` as a percentage with two decimals and no percent sign."""
    return f"{100 * ratio:.2f}"


@report_disk_full(STANDARD_OUTPUT)
def print_json(report: object) -> None:
    """Print `report`, which may contain msgspec structs and dataclasses, as indented ASCII JSON."""
    import msgspec

    print(json.dumps(report, indent=1, default=msgspec.to_builtins))


@report_disk_full(STANDARD_OUTPUT)
def print_table(table: Table) -> None:
    """Print `table`, wrapped to the terminal's width, or to 200 columns if standard output is not a terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as RichTable

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    rendered = RichTable(
        *(Column(escape_control_characters(name), overflow="fold") for name in table.header),
        box=box.SIMPLE_HEAD,
        show_edge=False,
    )
    for row in table.rows:
        rendered.add_row(*(escape_control_characters(str(cell)) for cell in row))
    console.print(escape_control_characters(table.title), style="bold")
    console.print(rendered, "")
