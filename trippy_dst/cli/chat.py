"""Chat in the console, and see the tracker's slot updates after each turn."""

import argparse
from datetime import datetime

from trippy_dst.cli.options import add_model_option
from trippy_dst.core.errors import InputError


def add_options(parser: argparse.ArgumentParser) -> None:
    add_model_option(parser)
    parser.add_argument("--schema", metavar="FILE", help="track your own slots; clinic and pizza are examples")
    parser.add_argument("--db", metavar="DIRECTORY", help="your database, or multiwoz (default: an invented town)")
    parser.add_argument(
        "--reference-time",
        type=datetime.fromisoformat,
        metavar="TIME",
        help='the ISO time that "now" means (default: the current time)',
    )
    system = parser.add_mutually_exclusive_group()
    system.add_argument("--pipeline", choices=["built-in", "convlab"], help="the policy and NLG (default: built-in)")
    system.add_argument("--track-only", action="store_true", help="type both sides yourself, for any model")


def run(options: argparse.Namespace) -> None:
    from trippy_dst.pipelines.chat.builder import build_chat
    from trippy_dst.pipelines.chat.database import MULTIWOZ_DATABASE

    if options.track_only and options.db:
        raise InputError("--track-only uses no database: omit --db")
    if options.pipeline == "convlab" and (options.schema or options.db not in (None, MULTIWOZ_DATABASE)):
        raise InputError("ConvLab's policy knows only the MultiWOZ database: omit --db and --schema")
    pipeline = None if options.track_only else options.pipeline or "built-in"
    build_chat(options.model, options.schema, options.db, pipeline, options.reference_time or datetime.now()).run()
