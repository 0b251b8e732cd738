"""Train a model into a directory that TripPyDST loads. The same command resumes an interrupted run."""

import argparse
import math
from pathlib import Path

from trippy_dst.cli.options import add_json_option, parse_positive_integer
from trippy_dst.core.errors import InputError, require_training_extra
from trippy_dst.reporting.terminal import format_percent, print_json


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", metavar="NAME", help="a data set's name, or a path; a recipe with a mixture needs none"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIRECTORY", help="the output directory")
    parser.add_argument("--schema", type=Path, metavar="FILE", help="the slots of JSON Lines data")
    parser.add_argument(
        "--recipe", metavar="NAME", help="a recipe's name, or a JSON file (default: fine-tune the schema-guided model)"
    )
    parser.add_argument("--encoder", metavar="NAME", help="a BERT-like Hugging Face model, by name or directory")
    parser.add_argument(
        "--from", dest="start", type=Path, metavar="DIRECTORY", help="initialize from this trained model"
    )
    parser.add_argument("--epochs", type=parse_positive_integer, metavar="N")
    parser.add_argument(
        "--limit", type=parse_positive_integer, metavar="N", help="use only each split's first N dialogues"
    )
    parser.add_argument("--seed", type=int)
    parser.add_argument(
        "--set",
        dest="overrides",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="change the recipe's settings, as in learning_rate=1e-4 options.history=false",
    )
    parser.add_argument(
        "--minutes", type=float, default=math.inf, help="a time budget; the learning rate decays to fit it"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the model or unfinished run in --out")
    add_json_option(parser)


def run(options: argparse.Namespace) -> None:
    require_training_extra()
    from dataclasses import replace

    from trippy_dst.core.schema_formats import load_schema
    from trippy_dst.data.registry import load_corpus
    from trippy_dst.training.recipe import apply_overrides, load_recipe, select_default_recipe

    arguments = {name: getattr(options, name) for name in ("encoder", "epochs", "seed")}
    recipe = replace(
        load_recipe(options.recipe or select_default_recipe(options.encoder, options.start)),
        **{name: value for name, value in arguments.items() if value is not None},
    )
    recipe = apply_overrides(recipe, options.overrides)
    if not (data_name := options.data or next(iter(recipe.mixture), None)):
        raise InputError("pass --data with a data set's name or a path")
    corpus = load_corpus(data_name, options.schema and load_schema(options.schema))
    corpus = replace(corpus, splits={name: split[: options.limit] for name, split in corpus.splits.items()})

    from trippy_dst.training.run import train_model

    provenance = train_model(corpus, options.out, recipe, options.start, options.minutes, options.overwrite)
    if provenance is None:
        return
    if options.json:
        print_json(provenance)
        return
    best_jga = format_percent(max(*provenance["validation_jga_by_epoch"], provenance.get("initial_validation_jga", 0)))
    print(f"Wrote {options.out}. Best validation JGA: {best_jga} ({provenance['validation_scorer']} scorer).")
    comparison = provenance["export"]
    agreement = format_percent(comparison["same_state"])
    print(f"The {comparison['precision']} ONNX model and torch agree on {agreement}% of turns.")
