"""Measure the tracker's latency against ConvLab's TripPy on the same turns, and its cost in a server."""

import argparse
import random

from trippy_dst.cli.options import add_json_option, add_model_option, parse_positive_integer
from trippy_dst.core.errors import InputError, require_extra
from trippy_dst.reporting.table import Table
from trippy_dst.reporting.terminal import print_json, print_table

_ROW_LABELS = {
    "baseline_ms": "baseline (roberta-base, fp32, whole context), ms per turn",
    "update_ms": "update, ms per turn",
    "network_ms": "the network alone, ms per turn",
    "speedup": "speedup of update over the baseline",
    "schema_guided_update_ms": "update of the schema-guided model with 10 slots, ms per turn",
    "schema_guided_speedup": "speedup of the schema-guided model over the baseline",
    "second_tracker_ms": "a second tracker on the same schema, ms",
    "batch_turns_per_second": "whole dialogues at once, turns per second",
    "batch_speedup": "speedup of whole dialogues over update",
    "two_thread_speedup": "speedup of whole dialogues on two threads over one",
    "turn_200_over_turn_5": "update at turn 200 against turn 5",
    "restore_ms": "update that replays 7 turns, ms",
    "request_over_lone": "a new tracker per request against a lone session",
    "late_request_over_lone": "the same after 30 turns",
    "late_replay_over_lone": "the same after 30 turns, without a cache entry",
    "interleaved_over_lone": "a turn among the interleaved sessions against a lone session",
    "interleaved_memory_mb": "memory with the interleaved sessions, MB",
    "help_seconds": "trippy-dst --help, s",
    "first_state_seconds": "process start to first state, s",
    "memory_mb": "memory while tracking, MB",
    "default_dialogues_per_second": "training the default recipe, dialogues per second",
    "trippy_dialogues_per_second": "training the trippy recipe, dialogues per second",
    "train_speedup": "speedup of the default recipe over trippy",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", default="multiwoz21", metavar="NAME", help="the data set whose test dialogues are timed"
    )
    parser.add_argument(
        "--dialogues", type=parse_positive_integer, default=30, metavar="N", help="a random sample (default: 30)"
    )
    parser.add_argument(
        "--sessions",
        type=parse_positive_integer,
        default=1000,
        metavar="N",
        help="sessions to interleave (default: 1000)",
    )
    parser.add_argument("--seed", type=int, default=0)
    description = "also time an epoch of the default and trippy recipes, both from this encoder (default: the recipe's)"
    parser.add_argument("--training", nargs="?", const="", metavar="ENCODER", help=description)
    add_model_option(parser)
    add_json_option(parser)


def run(options: argparse.Namespace) -> None:
    require_extra("train", "torch", "transformers", "psutil")
    from trippy_dst.benchmark.timings import Benchmark
    from trippy_dst.data.registry import load_corpus
    from trippy_dst.inference.model import load_model

    corpus = load_corpus(options.data, load_model(options.model).schema, "test")
    if not (dialogues := [dialogue for dialogue in corpus.get_split("test") if dialogue.turns]):
        raise InputError(f"{corpus.name} has no turns to time")
    sample = random.Random(options.seed).sample(dialogues, min(options.dialogues, len(dialogues)))
    session_dialogues = random.Random(options.seed).sample(dialogues, min(options.sessions, len(dialogues)))
    schema = corpus.schema
    del corpus, dialogues
    report = Benchmark(options.model, sample).run(session_dialogues, options.sessions)
    if options.training is not None:
        from trippy_dst.benchmark.training import measure_training_throughput
        from trippy_dst.training.recipe import Recipe

        report |= measure_training_throughput(schema, sample, options.training or Recipe().encoder)
    if options.json:
        print_json(report)
    else:
        title = "{dialogues} test dialogues, {turns} turns, {sessions} interleaved sessions".format(**report)
        rows = [(label, f"{report[name]:.2f}") for name, label in _ROW_LABELS.items() if name in report]
        print_table(Table(title, ("measure", "value"), rows))
