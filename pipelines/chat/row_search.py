"""The user's constraints, exclusions and rejections in one domain, and the search for the next row to offer."""

from collections.abc import Iterable, Mapping
from itertools import chain

from trippy_dst.core.dialogue import DONTCARE, Act
from trippy_dst.core.normalization import make_match_key
from trippy_dst.pipelines.chat.settings import SlotGroups
from trippy_dst.pipelines.chat.table import Constraints, Row, Table

MAX_ROWS_WITHOUT_QUESTION = 3
"""With no more matches than this, one is offered without further questions."""
MAX_ALTERNATIVES = 3


class RowSearch:
    """Searches `table`. It never returns a row that has an excluded value."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.constraints: dict[str, str] = {}
        """Values by slot name, oldest first."""
        self.rejected_rows: list[Row] = []
        self._exclusions: set[tuple[str, str]] = set()
        """Pairs of a slot name and the match key of a value."""
        self._requested_slots: set[str] = set()

    def update_constraints(self, values: Constraints, exclusions: Mapping[str, set[str]]) -> set[str]:
        """Apply `values` ('' removes one) and `exclusions`, both by slot name. Return the slots that changed."""
        self._exclusions -= {(name, make_match_key(value)) for name, value in values.items()}
        self._exclusions |= {(name, make_match_key(value)) for name in exclusions for value in exclusions[name]}
        self._requested_slots |= exclusions.keys()
        excluded = {
            name: "" for name, value in self.constraints.items() if (name, make_match_key(value)) in self._exclusions
        }
        updates = {
            name: value for name, value in {**excluded, **values}.items() if value != self.constraints.get(name, "")
        }
        self.remove_constraints(updates)
        self.constraints |= {name: value for name, value in updates.items() if value}
        # "No, I must arrive by nine" removes leaving at nine.
        bounds = {name: value for name, value in self.constraints.items() if self._table.is_bound(name)}
        if updates.keys() & bounds.keys() and not self._table.find_rows(bounds):
            self.remove_constraints(bounds.keys() - updates.keys())
        return set(updates)

    def remove_constraints(self, names: Iterable[str]) -> None:
        """Remove the constraints of the slots `names`."""
        for name in list(names):
            self.constraints.pop(name, None)

    def reject_row(self, row: Row) -> None:
        """Do not offer `row` again until every other row has been rejected."""
        self.rejected_rows.append(row)

    def restore_row(self, row: Row) -> None:
        """Lift the rejection of `row` and the exclusion of its values, because the user has selected it."""
        self.rejected_rows = [other for other in self.rejected_rows if other != row]
        self._exclusions -= {(name, make_match_key(value)) for name, value in row.cells.items()}

    def is_excluded(self, row: Row) -> bool:
        """Return whether `row` has a value that the user excluded."""
        return any(make_match_key(row.cells.get(name, "")) == key for name, key in self._exclusions)

    def invalidates_row(self, row: Row, name: str) -> bool:
        """Return whether the new constraint of the slot `name` calls for another row than `row`."""
        table, value = self._table, self.constraints.get(name, DONTCARE)
        if value in (DONTCARE, row.cells.get(name)):
            return False
        # A new bound may bring a nearer row, and a new required value makes it another offer.
        return (
            table.is_bound(name)
            or name in chain(*table.required_slots)
            or not table.satisfies_constraint(row, name, value)
        )

    def find_matches(self, constraints: Constraints | None = None) -> list[Row]:
        """Return the rows that satisfy `constraints`, which default to the user's."""
        rows = self._table.find_rows(self.constraints if constraints is None else constraints)
        return [row for row in rows if not self.is_excluded(row)]

    def list_described_slots(self) -> list[str]:
        """Return the columns that describe an offer: the table's, and those that the user constrained."""
        constrained = (name for name in self._table.search_slots if self.constraints.get(name, DONTCARE) != DONTCARE)
        return list(dict.fromkeys([*self._table.offer_columns, *constrained]))

    def request_missing_slot(self, groups: SlotGroups) -> list[Act]:
        """Return the request for the first unfilled one of `groups`, or []. `dontcare` fills only a search slot."""
        for names in groups:
            values = [(name, self.constraints.get(name)) for name in names]
            if not any(value and (value != DONTCARE or name in self._table.search_slots) for name, value in values):
                return [Act("request", self._table.domain, names[0])]
        return []

    def find_offer(self, accepts_closest: bool, may_ask: bool) -> tuple[Row | None, list[Act]]:
        """Return the next row to offer, or None, and the acts that precede or replace the offer.

        Args:
            accepts_closest: whether to return the closest row when none matches, instead of reporting that.
            may_ask: whether to request an optional slot when many rows match.
        """
        table, matches, allowed_rows = self._table, self.find_matches(), self.find_matches({})
        if not allowed_rows:
            return None, [Act("exhausted", table.domain)]
        if not matches and not accepts_closest:
            return None, self._report_no_match()
        if may_ask and len(matches) > MAX_ROWS_WITHOUT_QUESTION and not self.rejected_rows:
            for name in table.optional_slots:
                is_discriminative = len({row.cells.get(name) for row in matches}) > 1
                if is_discriminative and name not in {*self.constraints, *self._requested_slots}:
                    self._requested_slots.add(name)
                    return None, [Act("request", table.domain, name)]
        if all(row in self.rejected_rows for row in allowed_rows):
            self.rejected_rows = []
        if candidates := [row for row in matches if row not in self.rejected_rows]:
            return candidates[0], []
        remaining = (row for row in allowed_rows if row not in self.rejected_rows)
        return table.find_closest_row(remaining, self.constraints), [Act("nooffer", table.domain)]

    def _report_no_match(self) -> list[Act]:
        """Report the first constraint that leaves no row, and its alternative values."""
        table, applied = self._table, {}
        for name, value in self.constraints.items():
            if name in table.search_slots and value != DONTCARE:
                applied[name] = value
                if not self.find_matches(applied):
                    break
        blocker, value = applied.popitem()
        others = {name: constraint for name, constraint in self.constraints.items() if name != blocker}
        rows = self.find_matches(others) or self.find_matches(applied)
        if table.is_bound(blocker):
            rows = [table.find_closest_row(rows, {blocker: value})]
        failed = {**(applied if self.find_matches({blocker: value}) else {}), blocker: value}
        return [
            *(Act("nooffer", table.domain, name, constraint) for name, constraint in failed.items()),
            *(
                Act("select", table.domain, blocker, other)
                for other in table.list_values(blocker, rows)[:MAX_ALTERNATIVES]
            ),
        ]
