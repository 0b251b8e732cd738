"""Pools of values absent from the MultiWOZ databases: generated ones for training, held-out ones for evaluation."""

import random
from dataclasses import dataclass
from pathlib import Path

from trippy_dst.core.files import read_json
from trippy_dst.core.normalization import ValueNormalizer, make_match_key
from trippy_dst.core.schema import Schema
from trippy_dst.multiwoz.augmentation.grammar import Grammar

POOL_BY_SLOT = {
    "hotel-name": "hotel",
    "restaurant-name": "restaurant",
    "attraction-name": "attraction",
    "restaurant-food": "food",
    "train-departure": "station",
    "train-destination": "station",
    "taxi-departure": "location",
    "taxi-destination": "location",
    "hospital-department": "department",
}
_SAMPLES_PER_POOL = 2000


@dataclass(frozen=True)
class ValuePools:
    """Replacement values for open-vocabulary slots. `shift_times` also enables the substitution of times."""

    values: dict[str, tuple[str, ...]]
    """The values of each pool, keyed by the pool names in `POOL_BY_SLOT`."""
    shift_times: bool = False

    def sample_value(self, slot_key: str, rng: random.Random) -> str:
        """Return a value for `slot_key`, sampled uniformly with `rng`."""
        return rng.choice(self.values[POOL_BY_SLOT[slot_key]])


def build_training_pools(schema: Schema) -> ValuePools:
    """Generate deterministic pools, excluding held-out values and any that normalize to a known value of `schema`."""
    grammar = Grammar.load([Path(__file__).with_name("value_grammar.json")])
    rng = random.Random(0)
    held_out_keys = {make_match_key(value) for values in load_unseen_pools().values.values() for value in values}
    normalizers = {POOL_BY_SLOT[slot.key]: ValueNormalizer(slot) for slot in schema.slots if slot.key in POOL_BY_SLOT}
    values = {}
    for pool, normalizer in normalizers.items():
        # These slots have few real values, which generated values would otherwise outnumber.
        sample_count = _SAMPLES_PER_POOL // 4 if pool in ("food", "department") else _SAMPLES_PER_POOL
        samples = sorted({grammar.expand(pool, rng) for _ in range(sample_count)})
        novel_values = [
            value
            for value in samples
            if make_match_key(value) not in held_out_keys and normalizer.match_value(value) is None
        ]
        # The taxi slots know the names of all venue domains, so their normalizer detects cross-domain collisions.
        values[pool] = tuple(value for value in novel_values if normalizers["location"].match_value(value) is None)
    return ValuePools(values, shift_times=True)


def load_unseen_pools() -> ValuePools:
    """Load the held-out pools of realistic values, which are disjoint from the training data."""
    values_by_pool = read_json(Path(__file__).with_name("unseen_values.json"))
    return ValuePools({pool: tuple(values) for pool, values in values_by_pool.items()})
