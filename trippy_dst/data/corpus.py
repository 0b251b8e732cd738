"""The in-memory representation of a data set."""

from dataclasses import dataclass, field
from typing import Any

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Corpus:
    name: str
    schema: Schema
    """The slots of a fixed-slot model. It is empty if the corpus has only the schemas of its dialogues."""
    splits: dict[str, list[Dialogue]]
    databases: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    label_maps: dict[str, list[str]] = field(default_factory=dict)
    """TripPy's accepted variants of each label, where the data set has them."""
    schema_variants: tuple[Schema, ...] = ()
    """Schemas with the same slot keys and intents as the dialogues' schemas, and other titles and descriptions."""
    example_values: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Values that a slot may take, by slot key, for value substitution in training."""
    train_domains: frozenset[str] = frozenset()
    """The domains of the train split, even if it is not loaded, in a corpus that is scored per frame."""

    def get_split(self, name: str) -> list[Dialogue]:
        """Return the dialogues of the split `name`; raise InputError if it has none."""
        if not self.splits.get(name):
            available = ", ".join(split for split, dialogues in self.splits.items() if dialogues)
            raise InputError(f"{self.name} has no {name} dialogues; available splits: {available or 'none'}")
        return self.splits[name]


def check_labels(corpus: Corpus) -> None:
    """Raise `InputError` if `corpus` has no state labels, or if none of them names a slot of its schema."""
    dialogues = (dialogue for dialogues in corpus.splits.values() for dialogue in dialogues)
    keys = (key for dialogue in dialogues for state in dialogue.states for key in state)
    if (first_key := next(keys, None)) is None:
        raise InputError(f"{corpus.name} has no dialogue states, which training and evaluation require")
    if first_key not in corpus.schema.slot_indices and corpus.schema.slot_indices.keys().isdisjoint(keys):
        raise InputError(f"{corpus.name}: no state label matches a slot of its schema; the first is {first_key!r}")
