"""Parsing hand-written JSON: keys in any letter case, no duplicate keys, and settings validated by msgspec."""

import json
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, cast, get_type_hints

import msgspec

from trippy_dst.core.errors import InputError
from trippy_dst.core.files import parse_json

Ratio = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=0)]
PositiveInt = Annotated[int, msgspec.Meta(ge=1)]
PositiveFloat = Annotated[float, msgspec.Meta(gt=0, le=1e12)]


def parse_strict_json(content: bytes, location: str) -> Any:
    """Parse `content`, and raise InputError that names `location` if it is invalid or has a duplicate key."""

    def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> None:
        if len(pairs) > len(dict(pairs)):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{location}: {key!r:.80} is given twice in one object")

    record = parse_json(content, location)
    json.loads(content, object_pairs_hook=reject_duplicate_keys)
    return record


def normalize_field_names(content: Any, description: str) -> dict[str, Any]:
    """Return the JSON object `content` with stripped, lower-case keys. Errors call it `description`."""
    if not isinstance(content, dict):
        raise InputError(f"{description} must be a JSON object, not {type(content).__name__}")
    normalized = {}
    for raw_key, value in content.items():
        if (key := str(raw_key).strip().lower()) in normalized:
            raise InputError(f"{description} gives {key!r:.80} twice, in spellings that differ only in case or spaces")
        normalized[key] = value
    return normalized


def get_non_null_fields(content: Any, description: str, allowed: Collection[str] | None = None) -> dict[str, Any]:
    """Return `normalize_field_names(content, description)` without nulls. A key not in `allowed` is an error."""
    non_null = {key: value for key, value in normalize_field_names(content, description).items() if value is not None}
    if allowed is not None and (unknown := non_null.keys() - set(allowed)):
        raise InputError(f"{description} has the unknown field {min(unknown)!r:.80}; choose from {', '.join(allowed)}")
    return non_null


def format_label(value: str | float | None, keep_case: bool = False) -> str:
    """Return the JSON scalar `value` as a state value, in lower case unless `keep_case`; '' for null."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        # Data frames turn an integer column with gaps into 2.0 and NaN.
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    text = "" if value is None else " ".join(str(value).split())
    return text if keep_case else text.lower()


def convert_value(value: Any, value_type: Any, description: str) -> Any:
    """Return `value` converted to `value_type` by msgspec; raise InputError that names `description` if invalid."""
    try:
        return msgspec.convert(value, value_type, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{description} is invalid ({value!r:.80}): {error}") from None


@cache
def _get_fields_by_key(settings_class: Any) -> dict[str, tuple[str, Any, bool]]:
    """Map each JSON key of a dataclass to its attribute name, its type, and whether it is required."""
    types = get_type_hints(settings_class, include_extras=True)
    return {
        field.metadata.get("json_key", field.name): (
            field.name,
            types[field.name],
            field.default is field.default_factory is MISSING,
        )
        for field in fields(settings_class)
    }


def serialize_settings(settings: Any) -> dict[str, Any]:
    """Return the dataclass instance `settings` as `parse_settings` reads it, without the fields that are None."""
    values = {key: getattr(settings, name) for key, (name, *_) in _get_fields_by_key(settings.__class__).items()}
    return {
        key: serialize_settings(value) if is_dataclass(value) else msgspec.to_builtins(value)
        for key, value in values.items()
        if value is not None
    }


def parse_settings[T](settings_class: type[T], content: Any, description: str = "the settings", **parsed: Any) -> T:
    """Return the JSON object `content` as an instance of the dataclass `settings_class`.

    Args:
        settings_class: its annotations are validated. A field's `json_key` metadata overrides its key.
        content: keys may have any letter case, and null is the default.
        description: what errors call `content`.
        parsed: attributes that the caller has parsed itself.
    """
    by_key = _get_fields_by_key(cast(Any, settings_class))
    values = get_non_null_fields(content, description, by_key)
    for key, (name, value_type, is_required) in by_key.items():
        if name in parsed:
            continue
        if key not in values:
            if is_required:
                raise InputError(f"{description} lacks the field {key!r}")
        elif isinstance(value_type, type) and is_dataclass(value_type):
            parsed[name] = parse_settings(value_type, values[key], f"{key!r} of {description}")
        else:
            parsed[name] = convert_value(values[key], value_type, f"{key!r} of {description}")
    return settings_class(**parsed)
