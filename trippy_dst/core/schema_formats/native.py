"""Our own schema format, which every other format is converted to."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from trippy_dst.core.dialogue import DONTCARE, Act, split_slot_key
from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import (
    convert_value,
    format_label,
    get_non_null_fields,
    normalize_field_names,
    parse_settings,
    serialize_settings,
)
from trippy_dst.core.schema import Schema, Slot

MAX_SLOTS = 1000
DEFAULT_DOMAIN = "task"
_LIST_SETTINGS = ("values", "known", "suffixes", "refers_to", "differs_from")
_SLOT_SETTINGS = [setting.metadata.get("json_key", setting.name) for setting in fields(Slot) if setting.name != "key"]

_Scalar = str | bool | int | float


@dataclass(frozen=True)
class _SchemaFile:
    slots: dict[str, Any] | list[str]
    requestable: dict[str, Any] | list[str] = field(default_factory=dict)
    acts: list[list[_Scalar]] = field(default_factory=list)
    intents: dict[str, str | None] | list[_Scalar] = field(default_factory=dict)
    domain: str = ""
    description: Any = None


def serialize_schema(schema: Schema) -> dict[str, Any]:
    """Return `schema` as the JSON data that `parse_native_schema` reads. Default settings are omitted."""
    defaults = serialize_settings(Slot(""))

    def serialize_slots(slots: tuple[Slot, ...]) -> dict[str, Any]:
        return {
            slot.key: {
                key: value
                for key, value in serialize_settings(slot).items()
                if key != "key" and value != defaults.get(key)
            }
            for slot in slots
        }

    intents = {intent: schema.intent_descriptions.get(intent) for intent in schema.intents}
    return {
        "slots": serialize_slots(schema.slots),
        **({"requestable": serialize_slots(schema.requestable)} if schema.requestable else {}),
        "acts": [list(act[:3]) for act in schema.acts],
        "intents": intents if schema.intent_descriptions else list(intents),
    }


def parse_native_schema(content: Any) -> Schema:
    """Return the schema in the JSON data `content`; raise InputError that names the invalid slot or field."""
    file = parse_settings(_SchemaFile, content, "the schema")
    if not file.slots:
        raise InputError('"slots" must map each slot to its settings, as in {"pizza-size": {"values": ["small"]}}')
    if (slot_count := len(file.slots) + len(file.requestable)) > MAX_SLOTS:
        raise InputError(f"{slot_count:,} slots are more than the limit of {MAX_SLOTS:,}")
    domain = format_label(file.domain).replace("-", "_") or (
        "" if any("-" in key for key in file.slots) else DEFAULT_DOMAIN
    )
    slots, requestable = (
        _parse_slots(file.slots, domain, '"slots"'),
        _parse_slots(file.requestable, domain, '"requestable"'),
    )
    keys = {slot.key.lower(): slot.key for slot in slots}
    for slot in requestable:
        if slot.key.lower() in keys:
            raise InputError(f'slot {slot.key!r} is in both "slots" and "requestable"; every slot can be requested')
    intents = file.intents if isinstance(file.intents, dict) else dict.fromkeys(map(format_label, file.intents))
    intents = {intent: text for intent, text in normalize_field_names(intents, '"intents"').items() if intent}
    return Schema(
        tuple(_resolve_references(slot, keys) for slot in slots),
        tuple(dict.fromkeys(map(_parse_act, file.acts))),
        tuple(intents),
        tuple(requestable),
        {intent: description for intent, description in intents.items() if description},
    )


def _parse_act(content: list[_Scalar]) -> Act:
    parts = [format_label(part) for part in content]
    if len(parts) < 2 or not all(parts[:2]) or parts[3:] not in ([], [""]):
        raise InputError(f"each act must be [intent, domain] or [intent, domain, slot], not {content!r:.80}")
    return Act(*parts)


def _parse_slots(content: dict[str, Any] | list[str], domain: str, description: str) -> list[Slot]:
    by_key = content if isinstance(content, dict) else dict.fromkeys(content)
    normalize_field_names(by_key, description)
    return [_parse_slot(f"{domain}-{key.strip()}" if domain else key.strip(), by_key[key]) for key in by_key]


def _parse_slot(key: str, content: Any) -> Slot:
    description = f"slot {key!r:.80}"
    domain, name = split_slot_key(key)
    if not (domain and name):
        raise InputError(f"{description} must be named domain-slot, as in 'pizza-size', unless \"domain\" is set")
    content = {"description": content} if isinstance(content, str) else {} if content is None else content
    settings = get_non_null_fields(content, description, _SLOT_SETTINGS)
    # Release 0.1.0 allowed any JSON value as a description.
    if not isinstance(settings.get("description", ""), str):
        del settings["description"]
    is_verbatim = convert_value(settings.get("verbatim", False), bool, f"'verbatim' of {description}")
    for setting in settings.keys() & _LIST_SETTINGS:
        items = convert_value(settings[setting], list[_Scalar], f"{setting!r} of {description}")
        settings[setting] = [item for item in dict.fromkeys(format_label(raw, is_verbatim) for raw in items) if item]
    aliases = normalize_field_names(settings.get("aliases", {}), f"'aliases' of {description}")
    for alias, value in aliases.items():
        if isinstance(value, (list, dict)) or not format_label(value):
            raise InputError(
                f'the alias {alias!r:.80} of {description} must map to one value, as in {{"big": "large"}}'
            )
    listed = {value.lower(): value for value in (*settings.get("known", ()), *settings.get("values", ()))}
    settings["aliases"] = {
        alias: listed.get(format_label(value), format_label(value, is_verbatim)) for alias, value in aliases.items()
    }
    for setting in settings.keys() & {"kind", "earliest_hour"}:
        settings[setting] = format_label(settings[setting])
    slot = parse_settings(Slot, settings, description, key=f"{domain.lower()}-{name if is_verbatim else name.lower()}")
    # Every slot has a gate for dontcare.
    values = tuple(value for value in slot.values if value != DONTCARE)
    values = values or (("yes", "no") if slot.kind == "boolean" else ())
    if slot.strict and not values:
        raise InputError(f'{description} is "strict" but lists no "values"')
    if slot.strict and (unlisted := set(slot.aliases.values()) - {*values, DONTCARE}):
        raise InputError(f'{description} is "strict" but has an alias of the unlisted value {min(unlisted)!r:.80}')
    return replace(slot, values=values)


def _resolve_references(slot: Slot, keys: dict[str, str]) -> Slot:
    """Replace the names in `refers_to` and `differs_from` by `keys`, which maps lower-case slot keys to slot keys."""

    def resolve_keys(relation: str, names: tuple[str, ...]) -> tuple[str, ...]:
        resolved = []
        for name in map(str.lower, names):
            if (key := keys.get(name) or keys.get(f"{slot.domain}-{name}")) is None:
                raise InputError(f"slot {slot.key!r} {relation} the unknown slot {name!r}")
            if key == slot.key:
                raise InputError(f"slot {slot.key!r} {relation} itself")
            resolved.append(key)
        return tuple(dict.fromkeys(resolved))

    return replace(
        slot,
        refers_to=slot.refers_to and resolve_keys("refers to", slot.refers_to),
        differs_from=resolve_keys("differs from", slot.differs_from),
    )
