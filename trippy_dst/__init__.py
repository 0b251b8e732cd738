"""A fast dialogue state tracker: TripPy's triple copy on a streaming encoder."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from trippy_dst.core.errors import InputError, MissingExtraError, ModelError, TripPyError
from trippy_dst.core.version import __version__ as __version__

if TYPE_CHECKING:
    from trippy_dst.batch import track_dialogues
    from trippy_dst.tracker import TripPyDST

# ONNX Runtime reads this when it is imported, and otherwise uploads events and stores a device id in the user's cache.
# Every module of the package is imported after this line, and subprocesses inherit the value.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"

__all__ = ["InputError", "MissingExtraError", "ModelError", "TripPyDST", "TripPyError", "track_dialogues"]
_MODULES_BY_NAME = {"TripPyDST": "tracker", "track_dialogues": "batch"}


def __getattr__(name: str) -> Any:
    """Import the tracker lazily, so that `trippy-dst --help` does not load ONNX Runtime."""
    if name in _MODULES_BY_NAME:
        return getattr(import_module(f"{__name__}.{_MODULES_BY_NAME[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
