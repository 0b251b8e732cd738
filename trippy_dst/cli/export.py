"""Export a trained model to ONNX in a new directory, without the torch weights, and compare the two models' states."""

import argparse
from pathlib import Path

from trippy_dst.cli.options import add_json_option
from trippy_dst.core.errors import require_training_extra
from trippy_dst.reporting.terminal import format_percent, print_json


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a directory that `train` wrote, or a TripPy checkpoint from ConvLab")
    parser.add_argument("--out", required=True, type=Path, metavar="DIRECTORY")
    parser.add_argument("--data", metavar="NAME", help="check and tune on its validation split (default: sample turns)")
    parser.add_argument("--precision", choices=("int8", "fp32"), default="int8")
    parser.add_argument("--tokenizer", metavar="NAME", help="a ConvLab checkpoint's tokenizer, by name or directory")
    parser.add_argument("--schema", type=Path, metavar="FILE", help="a ConvLab checkpoint's slots (default: MultiWOZ)")
    parser.add_argument("--overwrite", action="store_true", help="replace the model in --out")
    add_json_option(parser)


def run(options: argparse.Namespace) -> None:
    require_training_extra()
    from trippy_dst.core.schema_formats import load_schema
    from trippy_dst.training.export.exporter import export_model

    schema = options.schema and load_schema(options.schema)
    comparison = export_model(
        options.model, options.out, options.data, options.precision, options.overwrite, options.tokenizer, schema
    )
    if options.json:
        print_json(comparison)
        return
    agreement = f"{format_percent(comparison['same_state'])}% of {comparison['turns']} turns"
    print(f"Wrote {options.out}. The {options.precision} ONNX model and torch agree on {agreement}.")
    if "jga" in comparison:
        print(f"JGA: {format_percent(comparison['jga'])} against torch's {format_percent(comparison['torch_jga'])}.")
