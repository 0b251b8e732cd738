"""The MultiWOZ schema over a database of a few invented rows."""

from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.multiwoz.schema import build_multiwoz_schema

_SLOTS = {
    "attraction": "type, name, area",
    "hotel": "name, area, parking, price range, stars, internet, type, book stay, book day, book people",
    "restaurant": "food, price range, name, area, book time, book day, book people",
    "taxi": "leave at, destination, departure, arrive by",
    "train": "leave at, destination, day, arrive by, departure, book people",
    "hospital": "department",
}
_HOTELS = ("maple guest house", "the cambridge lantern", "harbour inn cambridge", "city centre west b and b")
_RESTAURANTS = {"golden ladle": "chinese", "saint peter's grill": "european", "little thai garden": "modern european"}
_DATABASES = {
    "attraction": [{"name": "the place"}, {"name": "tinker museum"}],
    "hotel": [{"name": name} for name in _HOTELS],
    "restaurant": [{"name": name, "food": food} for name, food in _RESTAURANTS.items()],
    "train": [{"destination": town} for town in ("cambridge", "ely", "peterborough")],
    "hospital": [{"department": "neurology"}],
}
_BARE = Schema(tuple(Slot(f"{domain}-{name}") for domain, names in _SLOTS.items() for name in names.split(", ")))

CORPUS = Corpus("small", _BARE, {}, _DATABASES)
SCHEMA = build_multiwoz_schema(CORPUS)
