"""Track labelled dialogues, each turn from the model's own previous state, and report the metrics of each scorer."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from trippy_dst.cli.options import add_json_option, add_tracking_options, build_data_options
from trippy_dst.core.errors import InputError, require_training_extra
from trippy_dst.reporting.terminal import print_json, print_table

if TYPE_CHECKING:
    from trippy_dst.inference.model import Model

DEFAULT_DATA = ("multiwoz21", "multiwoz24")


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", action="append", metavar="NAME", help="a name or path; repeatable (default: multiwoz21, multiwoz24)")
    add("--predictions", type=Path, metavar="FILE", help="score this output of `track`, or of a ConvLab tracker")
    add_tracking_options(parser)
    add("--errors", action="store_true", help="group the errors by slot, mechanism and kind, with examples")
    add("--analyses", action="store_true", help="add F1 per gate, JGA by turn, and recall by a value's frequency")
    add("--without-acts", action="store_true", help="also score with the system's acts withheld")
    add("--unseen-values", action="store_true", help="also score with other names, cuisines and locations")
    add("--long-system-turns", action="store_true", help="also score with pleasantries after each system turn")
    add("--schema-variants", action="store_true", help="also score with paraphrased schemas, as in SGD-X")
    add("--torch", action="store_true", help="score the trained fp32 weights instead of the ONNX model")
    add("--report", type=Path, metavar="FILE", help="write an HTML page with the analyses and plots")
    add("--overwrite", action="store_true", help="replace the file of --report if it exists")
    add_json_option(parser)


def run(options: argparse.Namespace) -> None:
    from trippy_dst.core.files import check_overwrite
    from trippy_dst.core.schema_formats import load_schema
    from trippy_dst.evaluation.data_selection import load_data, select_model
    from trippy_dst.evaluation.evaluator import EvaluationOptions, Evaluator
    from trippy_dst.evaluation.tables import build_report_tables, write_report

    if options.predictions and (options.model or options.torch or options.text_only):
        raise InputError("--predictions runs no model: omit --model, --torch and --text-only")
    if options.report:
        check_overwrite(options.report, options.overwrite)
    analyses = options.analyses or bool(options.report)
    evaluator = Evaluator(
        EvaluationOptions(
            without_acts=options.without_acts,
            unseen_values=options.unseen_values,
            long_system_turns=options.long_system_turns,
            schema_variants=options.schema_variants,
            errors=options.errors,
            analyses=analyses,
            jobs=options.jobs,
        )
    )
    data_options, names = build_data_options(options), options.data or DEFAULT_DATA
    if options.predictions:
        schema = load_schema(options.schema) if options.schema else _load_model(options).schema
        reports = [
            evaluator.evaluate_file(load_data(name, data_options, schema, analyses), options.predictions)
            for name in names
        ]
    else:
        model = _load_model(options)
        datasets = [load_data(name, data_options, model.schema, analyses) for name in names]
        models = [
            select_model(
                data,
                model,
                is_default=not options.model,
                has_explicit_schema=bool(options.schema),
                device=options.device,
            )
            for data in datasets
        ]
        reports = [
            evaluator.evaluate_model(data, model, _format_model_name(options.model, model))
            for data, model in zip(datasets, models, strict=True)
        ]
    if options.report:
        write_report(options.report, reports)
    if options.json:
        print_json({"results": reports})
    else:
        for table in (table for report in reports for table in build_report_tables(report)):
            print_table(table)


def _load_model(options: argparse.Namespace) -> Model:
    from trippy_dst.inference.model import load_model

    if not options.torch:
        return load_model(options.model, options.device, options.schema)
    if not options.model:
        raise InputError("--torch needs --model, a directory that `train` wrote")
    require_training_extra()
    from trippy_dst.training.modeling.trainable_model import TrainableModel

    model = TrainableModel.load(options.model).to_inference_model()
    return model.with_schema(options.schema) if options.schema else model


def _format_model_name(path: Path | None, model: Model) -> str:
    return f"model {path}" if path else f"bundled {'schema-guided' if model.is_schema_guided else 'MultiWOZ'} model"
