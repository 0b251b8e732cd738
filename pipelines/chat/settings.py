"""A database directory's `settings.json`: the slots to request in each domain, and the NLG templates of each slot."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import get_non_null_fields, normalize_field_names, parse_settings, parse_strict_json
from trippy_dst.core.schema import Schema

SETTINGS_FILE = "settings.json"

type SlotGroups = tuple[tuple[str, ...], ...]
"""Required slots. Any one slot of a group satisfies the group."""
_StoredSlotGroups = tuple[str | Annotated[tuple[str, ...], Meta(min_length=1)], ...]


@dataclass(frozen=True, kw_only=True)
class SlotSettings:
    """The settings of one slot or column. The NLG derives an empty template from `label`."""

    label: str = ""
    question: str = ""
    phrase: str = ""
    """The template that qualifies a noun, as in `$thing in the $value`."""
    value_phrases: dict[str, str] = field(default_factory=dict, metadata={"json_key": "phrases"})
    answer: str = field(default="", metadata={"json_key": "fact"})
    comparison: Literal["equal", "at least", "at most"] = field(default="equal", metadata={"json_key": "match"})
    coreference_phrases: tuple[str, ...] = field(default=(), metadata={"json_key": "same"})
    """Phrases that refer to the value of a row selected in another domain, such as `nearby`."""
    keywords: tuple[str, ...] = ()
    """Words besides its name by which users refer to the slot, such as `wifi`."""
    ignored_values: tuple[str, ...] = field(default=(), metadata={"json_key": "vague"})
    """Values that leave the slot empty, such as `home`."""


@dataclass(frozen=True, kw_only=True)
class DomainSettings:
    """The settings of one domain. None selects a default that depends on the table's columns."""

    noun: str = ""
    title_column: str = field(default="name", metadata={"json_key": "title"})
    required_slots: _StoredSlotGroups = field(default=(), metadata={"json_key": "need"})
    optional_slots: tuple[str, ...] | None = field(default=None, metadata={"json_key": "ask"})
    offer_columns: tuple[str, ...] | None = field(default=None, metadata={"json_key": "describe"})
    booking_slots: _StoredSlotGroups | None = field(default=None, metadata={"json_key": "book"})
    result_columns: tuple[str, ...] = field(default=(), metadata={"json_key": "tell"})
    """The columns reported when a row is booked or, in a domain without booking, accepted."""
    route_slots: tuple[str, ...] = field(default=(), metadata={"json_key": "journey"})
    """A booking that differs in all of these slots is an additional booking, not a correction."""
    makes_offers: bool | None = field(default=None, metadata={"json_key": "offer"})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The content of `settings.json`."""

    welcome: str = ""
    reference_slot: str = field(default="reference", metadata={"json_key": "reference"})
    domains: dict[str, DomainSettings] = field(default_factory=dict)
    slots: dict[str, SlotSettings] = field(default_factory=dict)
    """By slot name for all domains, or by slot key for one. An entry by key includes the entry by name."""

    def get_slot_settings(self, domain: str, name: str) -> SlotSettings:
        """Return the settings of the slot or column `name` in `domain`, with `name` as the default label."""
        settings = self.slots.get(f"{domain}-{name}".lower()) or self.slots.get(name.lower(), SlotSettings())
        return settings if settings.label else replace(settings, label=name)


def list_domains(schema: Schema) -> list[str]:
    """Return the domains of `schema` that have a slot or a request act."""
    requestable_domains = (act.domain for act in schema.acts if act.intent == "request")
    return list(dict.fromkeys([*(slot.domain for slot in schema.slots), *requestable_domains]))


def load_settings(directory: Path) -> Settings:
    """Return the settings in `directory`, or the defaults if it has no settings file."""
    path = directory / SETTINGS_FILE
    if not path.exists():
        return Settings()
    content = parse_strict_json(path.read_bytes(), str(path))
    try:
        return _parse_file(_normalize_fields(content, "the file"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse_file(content: dict[str, Any]) -> Settings:
    domains, slots = (
        {
            key: _normalize_fields(entry, repr(key))
            for key, entry in normalize_field_names(content.get(section, {}), repr(section)).items()
        }
        for section in ("domains", "slots")
    )
    return parse_settings(
        Settings,
        content,
        "the file",
        domains={key: parse_settings(DomainSettings, entry, repr(key)) for key, entry in domains.items()},
        slots={
            key: parse_settings(SlotSettings, slots.get(key.partition("-")[2], {}) | entry, repr(key))
            for key, entry in slots.items()
        },
    )


def _normalize_fields(content: Any, description: str) -> dict[str, Any]:
    """Return the non-null fields of `content` with strings stripped, and names (not templates) in lower case."""

    def normalize_value(value: Any, is_name: bool) -> Any:
        if isinstance(value, list):
            return [normalize_value(item, is_name=True) for item in value]
        if isinstance(value, dict):
            items = normalize_field_names(value, description).items()
            return {key: item.strip() if isinstance(item, str) else item for key, item in items}
        return (value.lower() if is_name else value).strip() if isinstance(value, str) else value

    fields = get_non_null_fields(content, description)
    return {key: normalize_value(value, key in ("match", "title", "reference")) for key, value in fields.items()}
