"""MultiWOZ's state slots, categorical values, requestable slots and intents."""

from trippy_dst.core.schema import Schema, Slot

AREAS = ("centre", "east", "north", "south", "west")
PRICE_RANGES = ("cheap", "moderate", "expensive")
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
REQUESTABLE_SLOTS = {
    "attraction": ("address", "area", "entrance fee", "phone", "postcode", "type"),
    "hotel": ("address", "area", "internet", "parking", "phone", "postcode", "price range", "ref", "stars", "type"),
    "restaurant": ("address", "area", "food", "phone", "postcode", "price range", "ref"),
    "taxi": ("phone", "type"),
    "train": ("arrive by", "duration", "leave at", "price", "ref", "train id"),
    "hospital": ("address", "phone", "postcode"),
    "police": ("address", "phone", "postcode"),
}
INTENTS = ("none", *(f"find_{domain}" for domain in REQUESTABLE_SLOTS), "book_hotel", "book_restaurant", "book_train")

_STATE_SLOTS = {
    "attraction": ("type", "name", "area"),
    "hotel": (
        *("name", "area", "parking", "price range", "stars", "internet", "type"),
        *("book stay", "book day", "book people"),
    ),
    "restaurant": ("food", "price range", "name", "area", "book time", "book day", "book people"),
    "taxi": ("leave at", "destination", "departure", "arrive by"),
    "train": ("leave at", "destination", "day", "arrive by", "departure", "book people"),
    "hospital": ("department",),
}
BARE_SCHEMA = Schema(tuple(Slot(f"{domain}-{name}") for domain, names in _STATE_SLOTS.items() for name in names))
"""The state's slots in ConvLab's order, with no settings."""
TABLES = ("attraction", "hospital", "hotel", "restaurant", "train")
"""The database tables with entity names. The release's taxi table is not valid JSON."""
