"""The `trippy-dst` command. Each command's module parses its options, calls the library and prints.

The modules import the library inside `run`, so that `--help` loads neither ONNX Runtime nor torch.
"""

import argparse
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from trippy_dst import __version__
from trippy_dst.core.errors import TripPyError
from trippy_dst.core.files import report_disk_full
from trippy_dst.reporting.terminal import STANDARD_OUTPUT, escape_control_characters

COMMANDS = {
    "track": "track dialogues from JSON Lines",
    "chat": "chat in the console, and see each state update",
    "train": "train a model",
    "evaluate": "score a model on labelled dialogues",
    "simulate": "evaluate a whole pipeline with ConvLab's simulated user",
    "convlab": "run one of ConvLab's own scripts, such as PPO training",
    "export": "export a trained model to ONNX, and compare it with torch",
    "data": "list, download or check data sets",
    "bench": "time the tracker against ConvLab's TripPy",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="trippy-dst", description="A fast dialogue state tracker.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_options(command)
        command.set_defaults(run=module.run)
    return parser


def _discard_stdout() -> None:
    """Redirect stdout to the null device, so that Python's flush at exit does not report the write error again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escape_control_characters(super().format(record))


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    """Write the package's log records of level INFO and above to standard error."""
    logger, handler = logging.getLogger("trippy_dst"), logging.StreamHandler()
    previous_level, previous_propagate = logger.level, logger.propagate
    handler.setFormatter(_EscapingFormatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # A dependency can add a root handler, which would repeat each record.
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: the process's arguments), and return its exit status."""
    options = build_parser().parse_args(argv)
    try:
        with _log_to_stderr():
            options.run(options)
        with report_disk_full(STANDARD_OUTPUT):
            sys.stdout.flush()
    except BrokenPipeError:
        # The reading process, such as `head`, has closed the pipe.
        _discard_stdout()
        return 141
    except (TripPyError, OSError) as error:
        if isinstance(error, OSError) and error.filename == STANDARD_OUTPUT:
            _discard_stdout()
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        print(f"trippy-dst: {escape_control_characters(cause)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
