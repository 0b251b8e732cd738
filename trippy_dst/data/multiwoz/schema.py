"""The MultiWOZ slots, in ConvLab's order, with the names of its databases as known values."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from trippy_dst.core.dialogue import DONTCARE, Act
from trippy_dst.core.normalization import ValueNormalizer
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.multiwoz.name_aliases import build_name_aliases
from trippy_dst.data.multiwoz.ontology import AREAS, DAYS, INTENTS, PRICE_RANGES, REQUESTABLE_SLOTS

_VENUES = ("attraction", "hotel", "restaurant")
_AREA_SYNONYMS = {
    "centre": ("center", "central", "centrally", "downtown", "city centre", "town centre", "middle of town"),
    **{side: (f"{side}ern", f"{side}side") for side in AREAS[1:]},
}
_PRICE_SYNONYMS = {
    "cheap": ("cheaply", "cheaper", "cheapest", "inexpensive", "low cost", "low priced"),
    "moderate": ("moderately", "mid range", "mid priced", "medium priced", "reasonably priced"),
    "expensive": ("expensively", "upscale", "high end", "pricey", "luxury", "upmarket"),
}
_ATTRACTION_SYNONYMS = {
    "architecture": ("architectural",),
    "boat": ("boats", "boating"),
    "cinema": ("cinemas", "movie theater", "movies"),
    "college": ("colleges",),
    "concerthall": ("concert halls", "concert", "concerts"),
    "entertainment": ("entertaining",),
    "museum": ("museums",),
    "multiple sports": ("sports", "multi sports", "mutliple sports"),
    "nightclub": ("nightclubs",),
    "park": ("parks",),
    "swimmingpool": ("swimming pools", "pool", "pools", "swimming", "swim"),
    "theatre": ("theatres", "theater", "theaters"),
}
_FOOD_SYNONYMS = {
    "asian oriental": ("asian", "oriental"),
    "barbeque": ("barbecue", "bbq"),
    "gastropub": ("gastropubs",),
    # Within two typos of `north american`, which would otherwise claim it.
    "north african": ("northern african",),
}
_HOTEL_SYNONYMS = {"guesthouse": ("guesthouses",), "hotel": ("hotels",)}
_ONE_PERSON_SYNONYMS = {"1": ("just me", "myself", "only me", "alone")}
_NAME_SUFFIXES = ("hotel", "guest house", "restaurant", "bed and breakfast", "b and b", "museum", "attraction")
_STATION_SUFFIXES = ("station", "train station", "railway station")


def _invert_synonyms(synonyms: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    return {alias: value for value, aliases in synonyms.items() for alias in aliases}


def _exclude_key(key: str, *keys: str) -> tuple[str, ...]:
    return tuple(other for other in keys if other != key)


def build_multiwoz_schema(corpus: Corpus) -> Schema:
    """Return the slots of `corpus` with their settings, and with known values from its databases and train split."""

    def read_column(domain: str, field: str) -> tuple[str, ...]:
        return tuple(sorted({row[field].lower() for row in corpus.databases[domain]}))

    def make_categorical_settings(
        synonyms: Mapping[str, tuple[str, ...]], values: tuple[str, ...] = ()
    ) -> dict[str, Any]:
        return {"values": values or tuple(synonyms), "aliases": _invert_synonyms(synonyms)}

    def make_number_settings(first: int, last: int) -> dict[str, Any]:
        return {"kind": "number", "values": tuple(map(str, range(first, last + 1)))}

    def make_name_settings(known_values: tuple[str, ...], suffixes: tuple[str, ...]) -> dict[str, Any]:
        return {"known_values": known_values, "aliases": build_name_aliases(known_values), "suffixes": suffixes}

    venue_names = {domain: read_column(domain, "name") for domain in _VENUES}
    station_settings = make_name_settings(read_column("train", "destination"), _STATION_SUFFIXES)
    venue_settings = make_name_settings(sum(venue_names.values(), ()), _NAME_SUFFIXES)
    settings_by_name: dict[str, dict[str, Any]] = {
        "area": make_categorical_settings(_AREA_SYNONYMS, AREAS),
        "price range": make_categorical_settings(_PRICE_SYNONYMS, PRICE_RANGES),
        "book day": {"values": DAYS},
        "day": {"values": DAYS},
        "book people": {**make_number_settings(1, 8), "aliases": _invert_synonyms(_ONE_PERSON_SYNONYMS)},
        "book stay": make_number_settings(1, 8),
        "stars": make_number_settings(0, 5),
        "parking": {"kind": "boolean", "values": ("yes", "no"), "aliases": {"free": "yes"}},
        "internet": {"kind": "boolean", "values": ("yes", "no"), "aliases": {"free": "yes"}},
        "book time": {"kind": "time", "earliest_hour": 10},
        "leave at": {"kind": "time"},
        "arrive by": {"kind": "time"},
        "food": {
            "known_values": _collect_cuisines(corpus, read_column("restaurant", "food")),
            "aliases": _invert_synonyms(_FOOD_SYNONYMS),
            "suffixes": ("food", "cuisine"),
        },
        "department": {"known_values": read_column("hospital", "department"), "suffixes": ("department",)},
    }
    settings_by_key: dict[str, dict[str, Any]] = {
        "attraction-type": make_categorical_settings(_ATTRACTION_SYNONYMS),
        "hotel-type": make_categorical_settings(_HOTEL_SYNONYMS),
        **{f"{domain}-name": make_name_settings(venue_names[domain], _NAME_SUFFIXES) for domain in _VENUES},
        **{f"train-{name}": station_settings for name in ("departure", "destination")},
        **{f"taxi-{name}": venue_settings for name in ("departure", "destination")},
    }
    refer_groups = [
        ("attraction-area", "hotel-area", "restaurant-area"),
        ("hotel-price range", "restaurant-price range"),
        ("hotel-book day", "restaurant-book day", "train-day"),
        ("hotel-book people", "restaurant-book people", "train-book people"),
    ]
    refers_to = {key: _exclude_key(key, *group) for group in refer_groups for key in group}
    refers_to["taxi-departure"] = refers_to["taxi-destination"] = tuple(f"{domain}-name" for domain in _VENUES)
    refers_to["taxi-arrive by"] = ("restaurant-book time",)
    refers_to["train-departure"], refers_to["train-destination"] = ("train-destination",), ("train-departure",)
    slots = [
        Slot(
            slot.key,
            refers_to=refers_to.get(slot.key, ()),
            differs_from=(f"{slot.domain}-destination",) if slot.name == "departure" else (),
            **settings_by_key.get(slot.key) or settings_by_name[slot.name],
        )
        for slot in corpus.schema.slots
    ]
    acts = [
        *(Act("request", domain, name) for domain, names in REQUESTABLE_SLOTS.items() for name in names),
        *(Act("inform", domain) for domain in REQUESTABLE_SLOTS),
        *(Act(intent, "general") for intent in ("thank", "bye", "greet")),
    ]
    return Schema(tuple(slots), tuple(acts), INTENTS)


def _collect_cuisines(corpus: Corpus, served: tuple[str, ...]) -> tuple[str, ...]:
    """Return the `served` cuisines and those frequent in train, so that `australian` is not corrected to another."""
    food_counts = Counter(
        food
        for dialogue in corpus.splits.get("train", [])
        for food in {state.get("restaurant-food") for state in dialogue.states}
    )
    normalizer = ValueNormalizer(Slot("restaurant-food", known_values=served))
    frequent = {
        food for food, count in food_counts.items() if food and count >= 4 and food != DONTCARE and "|" not in food
    }
    return tuple(
        sorted({*served, *_FOOD_SYNONYMS, *(food for food in frequent if normalizer.match_value(food) is None)})
    )
