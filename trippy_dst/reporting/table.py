"""The table type that terminal and HTML reports share."""

from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    plot: dict[str, float] | None = None
    """Ratios by label, which an HTML report draws as a bar plot."""
