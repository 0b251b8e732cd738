"""The schemas of dialogues that span several domains."""

from collections.abc import Iterable, Mapping

from trippy_dst.core.schema import Schema, Slot


def merge_schemas(schemas: Iterable[Schema]) -> Schema:
    """Return the union of `schemas`. The first definition of a slot or an intent takes precedence."""
    slots: dict[str, Slot] = {}
    requestable: dict[str, Slot] = {}
    descriptions: dict[str, str] = {}
    schemas = list(schemas)
    for schema in schemas:
        slots |= {slot.key: slot for slot in schema.slots if slot.key not in slots}
        requestable |= {slot.key: slot for slot in schema.requestable if slot.key not in requestable}
        descriptions |= {name: text for name, text in schema.intent_descriptions.items() if name not in descriptions}
    return Schema(
        tuple(slots.values()),
        tuple(dict.fromkeys(act for schema in schemas for act in schema.acts)),
        tuple(dict.fromkeys(intent for schema in schemas for intent in schema.intents)),
        tuple(slot for slot in requestable.values() if slot.key not in slots),
        descriptions,
    )


class SchemaCache:
    """Merges the schemas in `schemas_by_domain`, and returns one shared object for each set of domains."""

    def __init__(self, schemas_by_domain: Mapping[str, Schema]) -> None:
        self._schemas_by_domain = schemas_by_domain
        self._merged_schemas: dict[tuple[str, ...], Schema] = {}

    def get_schema(self, domains: Iterable[str]) -> Schema:
        """Return the merged schema of `domains`; raise KeyError for an unknown domain."""
        if (key := tuple(sorted(set(domains)))) not in self._merged_schemas:
            self._merged_schemas[key] = merge_schemas(self._schemas_by_domain[domain] for domain in key)
        return self._merged_schemas[key]
