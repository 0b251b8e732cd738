"""The rows of one domain, and their search by constraints."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from trippy_dst.core.dialogue import DONTCARE
from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import format_label
from trippy_dst.core.normalization import ValueNormalizer, make_match_key, split_words
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.pipelines.chat.settings import SETTINGS_FILE, DomainSettings, Settings, SlotGroups

type Constraints = Mapping[str, str]
"""Values by slot name, oldest first."""
type Record = dict[str, Any]
"""A row as its JSON file stores it."""

_EMPTY_CELLS = ("", "?")


class Row(NamedTuple):
    """A record's position in its file, and its non-empty cells by slot or column name."""

    position: int
    cells: dict[str, str]


class Table:
    """The rows of `domain`, with its `settings` resolved against the columns of `records` and the slots of `schema`.

    A domain without records has one empty row, so that the policy only collects and books its slots.
    """

    def __init__(self, domain: str, records: list[Record], schema: Schema, settings: Settings) -> None:
        config = settings.domains.get(domain, DomainSettings())
        self.domain, self.noun = domain, config.noun or domain
        self.slots = {slot.name: slot for slot in schema.slots if slot.domain == domain}
        self.requestable_slots = [act.slot for act in schema.acts if act.domain == domain and act.slot]
        # A column matches a slot in any spelling: `priceRange` and `price_range` are `price range`.
        self._names = {
            _make_column_key(name): name for name in (config.title_column, *self.requestable_slots, *self.slots)
        }
        self.title_column = self._resolve_name(config.title_column)
        self._cell_normalizers = {
            name: cache(ValueNormalizer(slot).normalize_value) for name, slot in self.slots.items()
        }
        self.rows = [Row(index, self._parse_record(record, index + 1)) for index, record in enumerate(records or [{}])]
        self.columns = list(dict.fromkeys(chain.from_iterable(row.cells for row in self.rows)))
        self.search_slots = [name for name in self.slots if name in self.columns and name != self.title_column]
        self._comparisons = {name: settings.get_slot_settings(domain, name).comparison for name in self.search_slots}
        self._constraint_normalizers = {
            name: cache(self._build_normalizer(name).normalize_value)
            for name in (*self.search_slots, self.title_column)
        }

        self.makes_offers = bool(records) if config.makes_offers is None else config.makes_offers
        self.required_slots = self._resolve_groups(config.required_slots)
        self.result_columns = self._resolve_names(config.result_columns)
        self.route_slots = self._resolve_names(config.route_slots)
        self.optional_slots = self._resolve_names(config.optional_slots)
        self.offer_columns = self._resolve_names(config.offer_columns)
        other_slots = [name for name in self.slots if name not in chain(self.columns, *self.required_slots)]
        self.booking_slots = self._resolve_groups(other_slots if config.booking_slots is None else config.booking_slots)
        self._validate_settings()

    def _resolve_name(self, name: str) -> str:
        return self._names.get(_make_column_key(name), name.strip().lower())

    def _resolve_names(self, names: Iterable[str] | None) -> tuple[str, ...]:
        return tuple(self.search_slots if names is None else map(self._resolve_name, names))

    def _resolve_groups(self, groups: Iterable[str | tuple[str, ...]]) -> SlotGroups:
        return tuple(self._resolve_names([group] if isinstance(group, str) else group) for group in groups)

    def _parse_record(self, record: Record, row_number: int) -> dict[str, str]:
        cells = {}
        for column, content in record.items():
            name = self._resolve_name(column)
            if isinstance(content, (list, dict)):
                if name in self._names.values():
                    raise InputError(
                        f"row {row_number}: {column!r} must hold one value, not a {type(content).__name__}"
                    )
                continue
            if name in cells:
                raise InputError(f"row {row_number}: two columns map to {name!r}")
            text = " ".join(content.split()) if isinstance(content, str) else format_label(content)
            if text not in _EMPTY_CELLS:
                cells[name] = self._normalize_cell(name, text, row_number)
        return cells

    def _normalize_cell(self, name: str, text: str, row_number: int) -> str:
        slot = self.slots.get(name)
        if slot is None or (slot.kind == "text" and not slot.values):
            return text
        value = self._cell_normalizers[name](text)
        if slot.kind == "boolean":
            value = {"true": "yes", "false": "no", "1": "yes", "0": "no"}.get(value, value)
        is_invalid_time = slot.kind == "time" and _parse_magnitude(value) is None
        if is_invalid_time or (slot.kind == "boolean" and value not in slot.values):
            raise InputError(f"row {row_number}: {name!r} is {text!r}, which is not a valid {slot.kind}")
        return value

    def _build_normalizer(self, name: str) -> ValueNormalizer:
        slot = self.slots.get(name, Slot(f"{self.domain}-{name}"))
        column_values = sorted({value.lower() for value in self.list_values(name)})
        return ValueNormalizer(replace(slot, known_values=(*slot.known_values, *column_values)))

    def _validate_settings(self) -> None:
        for names, valid_names, kind in (
            (
                chain(self.optional_slots, self.route_slots, *self.required_slots, *self.booking_slots),
                self.slots,
                "slot",
            ),
            (chain(self.offer_columns, self.result_columns), self.columns, "column"),
        ):
            if unknown := [name for name in names if name not in valid_names]:
                raise InputError(
                    f"{SETTINGS_FILE} names the unknown {kind} {unknown[0]!r}; choose from {', '.join(valid_names)}"
                )
        for row in self.rows if self.makes_offers else ():
            if self.title_column not in row.cells:
                raise InputError(
                    f'row {row.position + 1} has no {self.title_column!r}; add it, or set "title" to another column'
                )

    def list_values(self, name: str, rows: Iterable[Row] | None = None) -> list[str]:
        """Return the distinct values of the column `name` in `rows`, which default to all rows."""
        return list(
            dict.fromkeys(row.cells[name] for row in (self.rows if rows is None else rows) if name in row.cells)
        )

    def is_bound(self, name: str) -> bool:
        """Return whether a value of the slot `name` is a lower or upper bound."""
        return self._comparisons.get(name, "equal") != "equal"

    def satisfies_constraint(self, row: Row, name: str, value: str) -> bool:
        """Return whether `row` satisfies `value` of the slot `name`. A slot without a column excludes no row."""
        if value == DONTCARE or name not in self._comparisons:
            return True
        cell, value = row.cells.get(name, ""), self._constraint_normalizers[name](value)
        if not self.is_bound(name):
            return _make_cached_match_key(cell) == _make_cached_match_key(value)
        magnitude, bound = _parse_magnitude(cell), _parse_magnitude(value)
        if magnitude is None or bound is None:
            return bound is None
        return magnitude >= bound if self._comparisons[name] == "at least" else magnitude <= bound

    def find_rows(self, constraints: Constraints) -> list[Row]:
        """Return the rows that satisfy all `constraints`, nearest to the newest bound first."""
        rows = self.rows
        for name, value in constraints.items():
            rows = [row for row in rows if self.satisfies_constraint(row, name, value)]
        return self._sort_by_distance(rows, constraints)

    def find_closest_row(self, rows: Iterable[Row], constraints: Constraints) -> Row:
        """Return the one of `rows` that satisfies the most `constraints`. Newer constraints break ties."""

        def score_row(row: Row) -> tuple[int, list[bool]]:
            satisfied = [self.satisfies_constraint(row, name, value) for name, value in constraints.items()]
            return sum(satisfied), satisfied[::-1]

        return max(self._sort_by_distance(rows, constraints), key=score_row)

    def _sort_by_distance(self, rows: Iterable[Row], constraints: Constraints) -> list[Row]:
        for name, value in reversed(list(constraints.items())):
            if self.is_bound(name) and (bound := _parse_magnitude(value)) is not None:
                return sorted(rows, key=lambda row: abs((_parse_magnitude(row.cells.get(name, "")) or 0) - bound))
        return list(rows)

    def find_adjacent_bound(self, row: Row, is_later: bool) -> dict[str, str]:
        """Return the constraint that matches only the rows after `row` if `is_later`, else before it; {} if none."""
        for name, comparison in self._comparisons.items():
            if comparison == ("at least" if is_later else "at most") and name in row.cells:
                values = self.list_values(name, self.find_rows({name: row.cells[name]}))
                return {name: values[1]} if len(values) > 1 else {}
        return {}

    def find_row_by_title(self, text: str) -> Row | None:
        """Return the row whose title is `text`, allowing for a typo and for missing or extra words."""
        titles = [(row, row.cells[self.title_column]) for row in self.rows if self.title_column in row.cells]
        match_key = make_match_key(self._constraint_normalizers[self.title_column](text))
        if matches := [row for row, title in titles if _make_cached_match_key(title) == match_key]:
            return matches[0]
        # Users confuse the last words that several titles have, such as "lodge" and "inn".
        suffix_counts = Counter(word for _, title in titles for word in split_words(title)[-1:])
        words = {word for word in split_words(text) if suffix_counts[word] < 2}
        matches = [
            row for row, title in titles if words <= (title_words := set(split_words(title))) or title_words <= words
        ]
        return matches[0] if len(matches) == 1 and words else None


_make_cached_match_key = cache(make_match_key)


def _make_column_key(name: str) -> str:
    return _make_cached_match_key(name.replace("_", " "))


def _parse_magnitude(text: str) -> float | None:
    """Return the number in `text`, or its time in minutes, or None."""
    hours, colon, minutes = text.partition(":")
    try:
        return int(hours) * 60 + int(minutes) if colon else float(text)
    except ValueError:
        return None
