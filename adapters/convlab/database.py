"""ConvLab's MultiWOZ database with an index, and the unified interface that its vectorizers expect."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cache, lru_cache
from typing import Any

from convlab.util.multiwoz.dbquery import Database
from convlab.util.unified_datasets_util import BaseDatabase

from trippy_dst.adapters.slot_names import DATABASE_FIELDS

Row = dict[str, Any]
Constraints = Iterable[Sequence[str]]
_INDEXED_DOMAINS = ("restaurant", "hotel", "attraction", "train")


class _QueryResult(list[Row]):
    def __deepcopy__(self, memo: dict[int, Any]) -> list[Row]:
        """Copy one level only. The rule policy deep-copies each result, up to 2,828 rows, but only reads it."""
        return _QueryResult(map(dict, self))


class IndexedDatabase(Database):
    """Returns the same rows as ConvLab's `Database`, but caches the matching rows of each constraint."""

    def __init__(self) -> None:
        super().__init__()
        self._get_matching_rows = lru_cache(maxsize=4096)(self._find_matching_rows)
        self._get_row_groups = lru_cache(maxsize=256)(self._group_rows)

    def query(
        self,
        domain: str,
        constraints: Constraints,
        ignore_open: bool = False,
        soft_contraints: Constraints = (),
        fuzzy_match_ratio: int = 60,
    ) -> list[Row]:
        """Return the rows of `domain` that satisfy `constraints`. The signature is that of ConvLab's `query`."""
        if domain not in _INDEXED_DOMAINS or ignore_open or soft_contraints:
            return super().query(domain, constraints, ignore_open, soft_contraints, fuzzy_match_ratio)
        rows = self.dbs[domain]
        index_sets = sorted((self._get_matching_rows(domain, field, value) for field, value in constraints), key=len)
        row_indices = sorted(frozenset.intersection(*index_sets)) if index_sets else range(len(rows))
        return _QueryResult({**rows[index], "Ref": f"{index:08d}"} for index in row_indices)

    def _group_rows(self, domain: str, field: str) -> dict[str | None, list[int]]:
        groups: dict[str | None, list[int]] = {}
        for index, row in enumerate(self.dbs[domain]):
            groups.setdefault(row[field] if isinstance(row.get(field), str) else None, []).append(index)
        return groups

    def _find_matching_rows(self, domain: str, field: str, value: str) -> frozenset[int]:
        """Return the matching row indices, from ConvLab's query on a table with one row per distinct field value."""
        groups = self._get_row_groups(domain, field)
        table = copy(self)
        table.dbs = {domain: [{field: field_value} for field_value in groups]}
        matches = Database.query(table, domain, [(field, value)])
        return frozenset(index for row in matches for index in groups[row[field]])


@cache
def get_shared_database() -> IndexedDatabase:
    """Return the process-wide database."""
    return IndexedDatabase()


class UnifiedDatabase(BaseDatabase):
    """The database that `convlab.util.load_database` returns, with unified slot names."""

    def __init__(self) -> None:
        self.domains = [*_INDEXED_DOMAINS, "hospital", "police"]

    def query(
        self, domain: str, state: dict[str, dict[str, str]] | Constraints, topk: int, **options: Any
    ) -> list[Row]:
        """Return `topk` rows of `domain` that match `state`, a belief state or [slot, value] pairs.

        `options` are passed to `IndexedDatabase.query`.
        """
        pairs = state.get(domain, {}).items() if isinstance(state, dict) else state
        options["soft_contraints"] = _to_database_fields(options.get("soft_contraints", ()))
        return get_shared_database().query(domain, _to_database_fields(pairs), **options)[:topk]


def _to_database_fields(pairs: Constraints) -> list[tuple[str, str]]:
    return [(DATABASE_FIELDS.get(slot, slot), value) for slot, value in pairs]
