"""Read one dialogue per line of JSON Lines, and write one line with the state after each of its turns."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from trippy_dst.cli.options import add_tracking_options, build_data_options
from trippy_dst.core.errors import InputError
from trippy_dst.core.files import report_disk_full
from trippy_dst.reporting.terminal import STANDARD_OUTPUT

if TYPE_CHECKING:
    from trippy_dst.core.dialogue import Dialogue
    from trippy_dst.core.schema import Schema

EXAMPLE_PATH = Path(__file__).parent.parent / "example.jsonl"


def add_options(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("file", nargs="?", type=Path, help="the dialogues (default, or -: standard input)")
    source.add_argument("--example", action="store_true", help="track the bundled example dialogues")
    source.add_argument("--data", metavar="NAME", help="track a split of this data set, by name or path")
    parser.add_argument("--explain", action="store_true", help="add each turn's changes, user acts and intent")
    add_tracking_options(parser)
    parser.add_argument("--json", action="store_true", help="no effect: the output is always JSON Lines")


def run(options: argparse.Namespace) -> None:
    from trippy_dst.core.parallel import process_in_order
    from trippy_dst.evaluation.data_selection import apply_options, load_data, select_model
    from trippy_dst.evaluation.prediction_files import serialize_predictions
    from trippy_dst.inference.model import load_model

    if not options.data and (options.split or options.sample):
        raise InputError("--split and --sample need --data")
    if not (options.data or options.example or options.file) and sys.stdin.isatty():
        raise InputError("give a JSON Lines file, pipe one in, or try --example")
    data_options, model = build_data_options(options), load_model(options.model, options.device, options.schema)
    if options.data:
        data = load_data(options.data, data_options, model.schema)
        model = select_model(
            data, model, is_default=not options.model, has_explicit_schema=bool(options.schema), device=options.device
        )
        dialogues = iter(data.dialogues)
    else:
        dialogues = (apply_options(dialogue, data_options) for dialogue in _read_input(options, model.schema))

    def track_dialogue(dialogue: Dialogue) -> str:
        predictions = model.for_dialogue(dialogue).track_dialogue(dialogue)
        return json.dumps(serialize_predictions(dialogue, predictions, options.explain))

    process_in_order(track_dialogue, dialogues, _print_line, options.jobs)


def _read_input(options: argparse.Namespace, schema: Schema) -> Iterator[Dialogue]:
    from trippy_dst.data.readers.jsonl import read_dialogues

    path = EXAMPLE_PATH if options.example else None if options.file in (None, Path("-")) else options.file
    with path.open("rb") if path else nullcontext(sys.stdin.buffer) as stream:
        yield from islice(
            read_dialogues(stream, str(path or "standard input"), schema, with_labels=False), options.limit
        )


@report_disk_full(STANDARD_OUTPUT)
def _print_line(line: str) -> None:
    print(line, flush=True)
