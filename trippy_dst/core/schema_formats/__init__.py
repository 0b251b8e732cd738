"""Loading a schema in any supported format: ours, SGD's, a ConvLab ontology, or a JSON Schema or tool definition."""

from os import PathLike
from pathlib import Path
from typing import Any

from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import parse_strict_json
from trippy_dst.core.schema import Schema
from trippy_dst.core.schema_formats.json_schema import convert_json_schemas, is_json_schema
from trippy_dst.core.schema_formats.native import parse_native_schema, serialize_schema
from trippy_dst.core.schema_formats.ontologies import convert_convlab_ontology, convert_sgd_services

__all__ = ["SchemaSource", "load_schema", "parse_schema", "serialize_schema"]

MAX_SCHEMA_BYTES = 64 * 1024**2

SchemaSource = Schema | dict[str, Any] | list[Any] | str | PathLike[str]


def load_schema(source: SchemaSource) -> Schema:
    """Return the schema in `source`, which is JSON data or the path of a JSON file."""
    if isinstance(source, Schema):
        return source
    if not isinstance(source, (str, PathLike)):
        return parse_schema(source, "schema")
    path = Path(source).expanduser()
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_SCHEMA_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path!s:.200}: {error.strerror}") from None
    if len(content) > MAX_SCHEMA_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_SCHEMA_BYTES // 1024**2} MiB")
    return parse_schema(parse_strict_json(content, str(path)), str(path))


def parse_schema(content: Any, location: str) -> Schema:
    """Return the schema in the JSON data `content`; raise InputError that names `location` if it is invalid."""
    try:
        return parse_native_schema(_convert_to_native(content))
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def _convert_to_native(content: Any) -> Any:
    # An MCP server lists its tools under this key, as does a request to an LLM.
    objects = content.get("tools", [content]) if isinstance(content, dict) else content
    if not isinstance(objects, list) or not objects or not all(isinstance(item, dict) for item in objects):
        return content
    if "service_name" in objects[0]:
        return convert_sgd_services(objects)
    if "domains" in content and "state" in content:
        return convert_convlab_ontology(content)
    return convert_json_schemas(objects) if any(map(is_json_schema, objects)) else content
