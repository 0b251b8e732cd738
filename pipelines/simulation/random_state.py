"""Isolation of the global random generators that ConvLab samples from, for reproducible runs."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_convlab_generator = random.Random()
_global_generator_lock = threading.Lock()


def seed_generators(seed: int) -> None:
    """Seed ConvLab's private generator, and the global generators that other components use, from `seed`."""
    _convlab_generator.seed(seed)
    random.seed(seed + 1)
    np.random.seed(seed)


@contextmanager
def lock_global_generators() -> Iterator[None]:
    """Give one thread at a time the global generators, and restore their states on exit."""
    with _global_generator_lock:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


@contextmanager
def isolate_convlab_generator() -> Iterator[None]:
    """Replace `random` in ConvLab's modules with a private generator, since Dask's threads use the global one."""
    namespaces = [vars(module) for name, module in list(sys.modules.items()) if name.startswith("convlab.")]
    namespaces = [namespace for namespace in namespaces if namespace.get("random") is random]
    for namespace in namespaces:
        namespace["random"] = _convlab_generator
    try:
        yield
    finally:
        for namespace in namespaces:
            namespace["random"] = random
