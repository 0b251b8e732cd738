"""Converting SGD's schema and ConvLab's ontology to our format."""

from dataclasses import dataclass, field
from typing import Any

from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import convert_value
from trippy_dst.core.schema import format_title, to_snake_case


@dataclass
class _OntologySlot:
    name: str = ""
    description: str = ""
    is_categorical: bool = False
    possible_values: list[str] = field(default_factory=list)

    def to_settings(self, domain: str, name: str) -> dict[str, Any]:
        values = self.possible_values if self.is_categorical else []
        return {
            "kind": "boolean" if {value.lower() for value in values} in ({"true", "false"}, {"yes", "no"}) else "text",
            "values": values,
            "strict": bool(values),
            "title": format_title(domain, name),
            "description": self.description,
        }


@dataclass
class _SgdIntent:
    name: str
    description: str = ""
    required_slots: list[str] = field(default_factory=list)
    optional_slots: dict[str, Any] = field(default_factory=dict)


@dataclass
class _SgdService:
    service_name: str
    slots: list[dict[str, Any]]
    intents: list[_SgdIntent] = field(default_factory=list)


def convert_sgd_services(services: list[dict[str, Any]]) -> dict[str, Any]:
    """Return SGD's `services` in our format. A slot that none of its service's intents takes is requestable."""
    converted: dict[str, Any] = {"slots": {}, "requestable": {}, "intents": {}}
    for content in services:
        service = convert_value(content, _SgdService, f"service {content.get('service_name')!r}")
        tracked = {name for intent in service.intents for name in (*intent.required_slots, *intent.optional_slots)}
        for entry in service.slots:
            slot = convert_value(
                entry, _OntologySlot, f"slot {entry.get('name')!r} of service {service.service_name!r}"
            )
            # MultiWOZ 2.2 prefixes each slot with its service.
            name = slot.name.removeprefix(f"{service.service_name}-")
            group = converted["slots" if slot.name in tracked or not tracked else "requestable"]
            if (key := f"{service.service_name.replace('-', '_')}-{name}") in group:
                raise InputError(f"slot {key!r} is given twice")
            group[key] = slot.to_settings(service.service_name, name)
        converted["intents"] |= {to_snake_case(intent.name): intent.description for intent in service.intents}
    return converted


def convert_convlab_ontology(ontology: dict[str, Any]) -> dict[str, Any]:
    """Return ConvLab's unified `ontology` in our format. A slot that is not in its state is requestable."""
    state = convert_value(ontology["state"], dict[str, dict[str, Any]], '"state"')
    domains = convert_value(ontology["domains"], dict[str, dict[str, Any]], '"domains"')
    described = {
        f"{domain}-{name}": convert_value(slot, _OntologySlot, f"slot '{domain}-{name}'").to_settings(domain, name)
        for domain, content in domains.items()
        for name, slot in convert_value(content.get("slots", {}), dict, f"the slots of domain {domain!r}").items()
    }
    slots = {key: described.pop(key, {}) for domain in state for name in state[domain] if (key := f"{domain}-{name}")}
    return {"slots": slots, "requestable": described}
