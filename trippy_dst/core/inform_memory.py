"""TripPy's system inform memory: what the system's last turn offered for each slot."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from trippy_dst.core.dialogue import Act
from trippy_dst.core.normalization import make_match_key
from trippy_dst.core.schema import Schema

OFFERING_INTENTS = frozenset({"inform", "recommend", "select", "book", "offerbook", "offerbooked", "offer", "confirm"})
_PLACEHOLDER_VALUES = frozenset({"", "none", "?", "dontcare"})


class SystemActFeature(IntEnum):
    """What the system's acts say about a slot. The model gets one feature per slot."""

    NO_ACTS = 0
    UNMENTIONED = 1
    REQUESTED = 2
    ONE_OFFER = 3
    SEVERAL_OFFERS = 4


@dataclass(frozen=True)
class InformMemory:
    """The distinct offered values by slot key, and the `SystemActFeature` of each slot."""

    offers: dict[str, list[str]]
    act_features: np.ndarray
    """(slots,)"""

    @classmethod
    def from_acts(cls, acts: tuple[Act, ...], schema: Schema) -> InformMemory:
        """Return the memory of the system's `acts` for the slots of `schema`."""
        act_features = np.full(
            len(schema.slots), SystemActFeature.UNMENTIONED if acts else SystemActFeature.NO_ACTS, dtype=np.int64
        )
        offers_by_key: dict[str, dict[str, str]] = {}
        for act in acts:
            if act.slot_key not in schema.slot_indices:
                continue
            if act.intent == "request":
                act_features[schema.slot_indices[act.slot_key]] = SystemActFeature.REQUESTED
            elif act.intent in OFFERING_INTENTS and act.value.strip().lower() not in _PLACEHOLDER_VALUES:
                offers_by_key.setdefault(act.slot_key, {}).setdefault(make_match_key(act.value), act.value)
        offers = {slot_key: list(values.values()) for slot_key, values in offers_by_key.items()}
        for slot_key, values in offers.items():
            act_features[schema.slot_indices[slot_key]] = (
                SystemActFeature.ONE_OFFER if len(values) == 1 else SystemActFeature.SEVERAL_OFFERS
            )
        return cls(offers, act_features)

    def get_single_offer(self, slot_key: str) -> str | None:
        """Return the only offer for `slot_key`, or None. A choice among several offers is copied as a span."""
        values = self.offers.get(slot_key, ())
        return values[0] if len(values) == 1 else None
