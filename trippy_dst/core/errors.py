"""The errors that callers may want to catch. Each message names the cause and, where there is one, the fix."""

from importlib.util import find_spec


class TripPyError(Exception):
    """Base of every error that this package raises."""


class InputError(TripPyError, ValueError):
    """An utterance, act, state, file or option is malformed or over a limit."""


class ModelError(TripPyError):
    """A model directory is missing, corrupt or of a newer format."""


class MissingExtraError(TripPyError, ImportError):
    """The operation needs packages that are not in the base install."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise MissingExtraError that names the pip extra `extra` if any of `modules` is not installed."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f'this needs {", ".join(missing)}: run `pip install ".[{extra}]"` in your clone of trippy-dst'
        )


def require_training_extra() -> None:
    """Raise MissingExtraError if the `train` extra is not installed."""
    require_extra("train", "torch", "transformers", "accelerate", "onnx", "safetensors")
