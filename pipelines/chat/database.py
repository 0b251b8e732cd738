"""Loading a database: the demo database, MultiWOZ's, or a user's directory."""

from dataclasses import dataclass, replace
from pathlib import Path

from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import parse_strict_json
from trippy_dst.core.schema import Schema
from trippy_dst.pipelines.chat.settings import SETTINGS_FILE, Settings, list_domains, load_settings
from trippy_dst.pipelines.chat.table import Record, Table

DEMO_DIRECTORY = Path(__file__).parent / "demo_database"
MULTIWOZ_DATABASE = "multiwoz"
_RESERVED_FILES = (SETTINGS_FILE, "schema.json")


@dataclass(frozen=True)
class Database:
    """A table for each domain of a schema, and the settings of all."""

    tables: dict[str, Table]
    settings: Settings

    def collect_known_values(self) -> dict[str, list[str]]:
        """Return the values of each column that is a text slot, as `TripPyDST(known_values=...)` takes them."""
        return {
            slot.key: table.list_values(name)
            for table in self.tables.values()
            for name, slot in table.slots.items()
            if slot.kind == "text" and name in table.columns
        }


def load_database(source: str | None, schema: Schema, overrides: dict[str, list[Record]] | None = None) -> Database:
    """Load the tables for `schema` from `source`: a directory, `multiwoz`, or None for the demo database.

    `overrides` replaces the records of the domains that it names.
    """
    directory = DEMO_DIRECTORY if source in (None, MULTIWOZ_DATABASE) else Path(str(source)).expanduser()
    if not directory.is_dir():
        raise InputError(f"{source} is neither a directory nor {MULTIWOZ_DATABASE!r}")
    settings, domains = load_settings(directory), list_domains(schema)
    if directory == DEMO_DIRECTORY and not settings.domains.keys() <= set(domains):
        raise InputError("this model is not for MultiWOZ's domains: pass --db DIRECTORY or --track-only")
    if source == MULTIWOZ_DATABASE:
        # MultiWOZ's hospital table has no address column.
        hospital = replace(settings.domains["hospital"], result_columns=("phone",))
        settings = replace(settings, welcome="", domains={**settings.domains, "hospital": hospital})
    files = _find_table_files(directory)
    for domain in (*files, *settings.domains):
        if domain not in domains:
            location = files.get(domain, directory / SETTINGS_FILE)
            raise InputError(f"{location}: the model has no domain {domain!r}; it has {', '.join(domains)}")
    records = (
        _read_multiwoz_records()
        if source == MULTIWOZ_DATABASE
        else {name: _read_records(file) for name, file in files.items()}
    ) | (overrides or {})
    tables = {}
    for domain in domains:
        try:
            tables[domain] = Table(domain, records.get(domain, []), schema, settings)
        except InputError as error:
            raise InputError(f"{files.get(domain, f'{directory}, domain {domain!r}')}: {error}") from None
    _validate_slot_settings(directory, settings, tables)
    return Database(tables, settings)


def _find_table_files(directory: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in sorted(directory.glob("[!.]*")):
        if file.suffix.lower() != ".json" or file.name in _RESERVED_FILES:
            continue
        if (first_file := files.setdefault(file.stem.lower().removesuffix("_db"), file)) != file:
            raise InputError(f"{first_file} and {file} are tables of the same domain: remove one")
    if not files and not (directory / SETTINGS_FILE).exists():
        raise InputError(f"{directory} holds no database: it needs a DOMAIN.json for each table, or {SETTINGS_FILE}")
    return files


def _read_records(file: Path) -> list[Record]:
    records = parse_strict_json(file.read_bytes(), str(file))
    if not isinstance(records, list) or not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f'{file}: a table must be a list of rows, as in [{{"name": "Margherita", "size": "large"}}]')
    return records


def _validate_slot_settings(directory: Path, settings: Settings, tables: dict[str, Table]) -> None:
    valid_keys = {settings.reference_slot}
    for domain, table in tables.items():
        names = {*table.slots, *table.columns}
        valid_keys.update(names, (f"{domain}-{name}" for name in names))
    if unknown := settings.slots.keys() - set(map(str.lower, valid_keys)):
        raise InputError(f"{directory / SETTINGS_FILE}: {min(unknown)!r} is neither a slot of the model nor a column")


def _read_multiwoz_records() -> dict[str, list[Record]]:
    from trippy_dst.core.paths import get_data_directory
    from trippy_dst.data.readers.unified import read_databases

    archive = get_data_directory() / "multiwoz21" / "data.zip"
    if not archive.is_file():
        raise InputError(f"{archive} is missing: run `trippy-dst data fetch multiwoz21`, or set TRIPPY_DST_DATA")
    # The taxi table lists colours and makes instead of rows, so the demo database's table replaces it.
    tables = read_databases(archive).items()
    return {
        name: rows if isinstance(rows, list) else _read_records(DEMO_DIRECTORY / f"{name}.json")
        for name, rows in tables
    }
