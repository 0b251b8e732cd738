"""Label maps as slot aliases."""

from dataclasses import replace

import pytest

from trippy_dst.data.label_maps import add_label_variants
from trippy_dst.data.registry import load_corpus


@pytest.fixture(scope="module")
def corpus(toy_data):
    return load_corpus(str(toy_data))


def test_label_maps_become_aliases(corpus):
    maps = {"small": ["little", "medium", "large"], "large": ["big", "medium"], "cheap": ["low"]}
    size = add_label_variants(replace(corpus, label_maps=maps)).schema.slots[1]
    assert size.aliases == {"little": "small", "medium": "small", "big": "large"}
