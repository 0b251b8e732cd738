"""TripPy's label maps, with which its preprocessing finds `moderate` in `moderately priced`."""

from dataclasses import replace

from trippy_dst.core.schema import Slot
from trippy_dst.data.corpus import Corpus


def add_label_variants(corpus: Corpus) -> Corpus:
    """Return `corpus` with each variant in its label maps as an alias, in the slots that have the variant's value."""

    def add_aliases(slot: Slot) -> Slot:
        slot_values, aliases = {*slot.values, *slot.known_values}, dict(slot.aliases)
        for value, variants in corpus.label_maps.items():
            for variant in variants:
                if value in slot_values and variant not in slot_values:
                    # A variant that is listed twice, as `inexpensive` is, maps to its first value.
                    aliases.setdefault(variant, value)
        return replace(slot, aliases=aliases)

    return replace(corpus, schema=replace(corpus.schema, slots=tuple(map(add_aliases, corpus.schema.slots))))
