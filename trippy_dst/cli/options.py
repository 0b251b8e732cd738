"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trippy_dst.evaluation.data_selection import DataOptions

SPLIT_CHOICES = ("train", "validation", "test")


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="DIRECTORY", help="a model directory (default: the bundled model)"
    )


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def add_tracking_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `track` and `evaluate` share."""
    add_model_option(parser)
    add = parser.add_argument
    add("--schema", type=Path, metavar="FILE", help="the slots to track, by default with the schema-guided model")
    add("--reference-time", metavar="TIME", help="the ISO time that relative dates are resolved against")
    add("--text-only", action="store_true", help="withhold the system's acts from the model")
    add("--device", default="cpu", help="cpu (default) or cuda")
    add("--jobs", type=parse_positive_integer, metavar="N", help="threads (default: one per core)")
    add("--split", choices=SPLIT_CHOICES, help="the split of --data (default: test)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--limit", type=parse_positive_integer, metavar="N", help="use only the first N dialogues")
    add("--sample", type=parse_positive_integer, metavar="N", help="use a random sample of N dialogues of --data")
    parser.add_argument("--seed", type=int, default=0, help="the seed of --sample (default: 0)")


def build_data_options(options: argparse.Namespace) -> DataOptions:
    """Convert the `options` that `add_tracking_options` defines."""
    from trippy_dst.core.dialogue import parse_reference_time
    from trippy_dst.evaluation.data_selection import DataOptions

    return DataOptions(
        split=options.split or "test",
        limit=options.limit,
        sample=options.sample,
        seed=options.seed,
        text_only=options.text_only,
        reference_time=None if options.reference_time is None else parse_reference_time(options.reference_time),
    )


def parse_positive_integer(text: str) -> int:
    """Convert the argument `text`, for argparse's `type=`."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive integer, not {text!r}")
    return int(text)
