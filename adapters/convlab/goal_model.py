"""The distributions that ConvLab samples user goals from, unpickled without executing code."""

import pickle
from collections import Counter, OrderedDict
from pathlib import Path
from typing import Any

from trippy_dst.core.errors import InputError

_DISTRIBUTION_COUNT = 6
_ALLOWED_CLASSES = {"Counter": Counter, "OrderedDict": OrderedDict}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if module != "collections" or name not in _ALLOWED_CLASSES:
            raise pickle.UnpicklingError(f"it references {module}.{name}, which is not plain data")
        return _ALLOWED_CLASSES[name]


def read_goal_model(path: Path) -> tuple[Any, ...]:
    """Return the six distributions of the pickle at `path`, which may contain only plain data."""
    try:
        with path.open("rb") as stream:
            model = tuple(_DataUnpickler(stream).load())
        if len(model) != _DISTRIBUTION_COUNT or not all(isinstance(distribution, dict) for distribution in model):
            raise ValueError(f"it does not contain {_DISTRIBUTION_COUNT} distributions")
    except Exception as error:  # A corrupt pickle can raise almost any exception type.
        raise InputError(f"{path} is not ConvLab's goal model: {error}") from None
    return model
