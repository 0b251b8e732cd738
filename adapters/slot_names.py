"""MultiWOZ's slot names in ConvLab: unified (`price range`), legacy (`Price`) and database (`pricerange`)."""

import re
from collections.abc import Iterable

from trippy_dst.core.dialogue import Act

BOOKING_DOMAIN = "booking"
"""The domain of legacy acts about a hotel or restaurant booking."""

_CONTACT_SLOTS = {"address": "Addr", "postcode": "Post", "phone": "Phone"}
_VENUE_SLOTS = {**_CONTACT_SLOTS, "name": "Name", "area": "Area", "choice": "Choice"}
_BOOKING_SLOTS = {"book day": "Day", "book people": "People", "ref": "Ref"}
_TRANSPORT_SLOTS = {"departure": "Depart", "destination": "Dest", "leave at": "Leave", "arrive by": "Arrive"}

LEGACY_SLOTS = {
    "attraction": {**_VENUE_SLOTS, "type": "Type", "entrance fee": "Fee", "open hours": "Open"},
    "hotel": {
        **_VENUE_SLOTS,
        **_BOOKING_SLOTS,
        "type": "Type",
        "price range": "Price",
        "stars": "Stars",
        "parking": "Parking",
        "internet": "Internet",
        "book stay": "Stay",
    },
    "restaurant": {**_VENUE_SLOTS, **_BOOKING_SLOTS, "food": "Food", "price range": "Price", "book time": "Time"},
    "taxi": {**_TRANSPORT_SLOTS, "type": "Car", "phone": "Phone"},
    "train": {
        **_TRANSPORT_SLOTS,
        "day": "Day",
        "book people": "People",
        "train id": "Id",
        "price": "Ticket",
        "duration": "Time",
        "choice": "Choice",
        "ref": "Ref",
    },
    "hospital": {**_CONTACT_SLOTS, "department": "Department"},
    "police": {**_CONTACT_SLOTS, "name": "Name"},
    BOOKING_DOMAIN: {**_BOOKING_SLOTS, "name": "Name", "book stay": "Stay", "book time": "Time"},
    "general": {},
}
"""For each domain, the legacy name of each unified slot."""

DATABASE_FIELDS = {
    "price range": "pricerange",
    "leave at": "leaveAt",
    "arrive by": "arriveBy",
    "train id": "trainID",
    "open hours": "openhours",
}
"""The unified slots that have another name in the database and in the legacy belief state."""

_LEGACY_INTENTS = {"nooffer": "NoOffer", "nobook": "NoBook", "offerbook": "OfferBook", "offerbooked": "OfferBooked"}
_PLACEHOLDER_VALUES = frozenset({"none", "?", "not mentioned"})
_DONTCARE_VARIANTS = frozenset({"do n't care", "don't care", "dont care", "do nt care", "dontcare"})


def normalize_slot_name(name: str) -> str:
    """Return `name` without case or separators: the same key for `leave at`, `leaveAt` and `leave_at`."""
    return re.sub(r"[\s_-]", "", name.lower())


_UNIFIED_SLOTS = {
    (domain, normalize_slot_name(name)): unified
    for domain, slots in LEGACY_SLOTS.items()
    for unified, legacy in slots.items()
    for name in (unified, legacy)
} | {("attraction", "price"): "entrance fee", ("taxi", "cartype"): "type"}


def to_unified_slot(domain: str, slot: str) -> str | None:
    """Return the unified name of `slot`, '' for no slot, or None if the MultiWOZ `domain` has no such slot."""
    name = normalize_slot_name(slot)
    return "" if name in ("", "none") else _UNIFIED_SLOTS.get((domain, name))


def to_unified_value(value: str) -> str:
    """Return the act value `value` with placeholders such as `?` as '', and variants of `dontcare` as that."""
    value = value.strip()
    lower_value = value.lower()
    return "" if lower_value in _PLACEHOLDER_VALUES else "dontcare" if lower_value in _DONTCARE_VARIANTS else value


def to_legacy_acts(acts: Iterable[Act]) -> list[list[str]]:
    """Return the unified `acts` in the format of ConvLab's rule policy: `['Request', 'Hotel', 'Price', '?']`."""
    return [
        [
            intent if domain == "general" else _LEGACY_INTENTS.get(intent, intent.capitalize()),
            domain if domain == "general" else domain.capitalize(),
            LEGACY_SLOTS.get(domain, {}).get(slot, slot.capitalize()) or "none",
            value or ("?" if intent == "request" else "none"),
        ]
        for intent, domain, slot, value in acts
    ]
