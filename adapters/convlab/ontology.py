"""The slots of ConvLab's MultiWOZ state, for components that run without one of our models."""

from functools import cache

from trippy_dst.adapters.convlab.overlay import prepare_convlab
from trippy_dst.core.schema import Schema, Slot


@cache
def load_multiwoz_schema() -> Schema:
    """Return the slots of ConvLab's `multiwoz21` ontology, in its order."""
    prepare_convlab()
    from convlab.util import load_ontology

    empty_state = load_ontology("multiwoz21")["state"]
    return Schema(tuple(Slot(f"{domain}-{name}") for domain, names in empty_state.items() for name in names))
