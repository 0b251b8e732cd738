"""Content keys for schemas, so that a schema is parsed and encoded once however many sessions use it."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from os import PathLike
from pathlib import Path

from trippy_dst.core.schema import Schema
from trippy_dst.core.schema_formats import MAX_SCHEMA_BYTES, SchemaSource, load_schema

MAX_CACHED_SCHEMAS = 64


@dataclass(frozen=True)
class SchemaKey[T]:
    """A hashable wrapper of `source` that compares by `content`, for `lru_cache`."""

    content: str | bytes
    source: T = field(compare=False)


def load_cached_schema(source: SchemaSource) -> Schema:
    """Return `load_schema(source)`, cached by the content of the JSON data or file."""
    if isinstance(source, (dict, list)):
        return _load_by_key(SchemaKey(repr(source), source))
    if isinstance(source, (str, PathLike)):
        path = Path(source).expanduser()
        # `load_schema` reads pipes, and reports a file that is unreadable or too large.
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_SCHEMA_BYTES:
                return _load_by_key(SchemaKey(path.read_bytes(), source))
    return load_schema(source)


@lru_cache(MAX_CACHED_SCHEMAS)
def _load_by_key(key: SchemaKey[SchemaSource]) -> Schema:
    return load_schema(key.source)
