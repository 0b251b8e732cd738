import os
from pathlib import Path

import pytest
from hypothesis import settings

from trippy_dst.data.registry import load_corpus
from unit_tests.helpers import toy

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

# On a busy machine torch's threads wait for each other, and toy models train ten times as slowly.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def data_directory():
    root = os.environ.get("TRIPPY_DST_DATA")
    if not root or not (Path(root) / "multiwoz21" / "data.zip").is_file():
        pytest.skip("needs the data sets: point TRIPPY_DST_DATA at them")
    return Path(root)


@pytest.fixture(scope="session")
def multiwoz(data_directory):
    return load_corpus("multiwoz21")


@pytest.fixture
def dst():
    from trippy_dst import TripPyDST

    return TripPyDST()


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    return toy.write_data(tmp_path_factory.mktemp("pizza"))


@pytest.fixture(scope="session")
def toy_encoder(tmp_path_factory):
    pytest.importorskip("torch", reason="needs the train extra")
    return toy.write_encoder(tmp_path_factory.mktemp("encoder"))
