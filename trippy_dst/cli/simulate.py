"""Evaluate a whole pipeline on text from ConvLab's simulated user, with ConvLab's task success metrics."""

import argparse
import os
import sys
import time
from dataclasses import asdict
from pathlib import Path

from trippy_dst.cli.options import add_json_option, add_model_option, parse_positive_integer
from trippy_dst.core.errors import InputError
from trippy_dst.core.files import check_overwrite
from trippy_dst.reporting.terminal import print_json, print_table

_COMPONENTS = {
    "nlu": "an NLU in front of the tracker, or `oracle` for the simulator's own acts",
    "tracker": "another tracker",
    "policy": "another system policy",
    "nlg": "another NLG for the system",
    "user_nlg": "another NLG for the user",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dialogues", type=parse_positive_integer, default=1000, metavar="N", help="the dialogue count (default: 1000)"
    )
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same dialogues (default: 0)")
    parser.add_argument("--jobs", type=parse_positive_integer, metavar="N", help="processes (default: one per core)")
    add_model_option(parser)
    parser.add_argument("--schema", type=Path, metavar="FILE", help="a schema file, passed to the tracker")
    parser.add_argument("--templates", choices=["manual", "auto"], default="manual", help="ConvLab's template set")
    for name, description in _COMPONENTS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", metavar="IMPORT.PATH", help=description)
    parser.add_argument("--compare", type=Path, metavar="FILE", help="the --transcripts of a baseline with this seed")
    parser.add_argument("--transcripts", type=Path, metavar="FILE", help="write every dialogue as JSON Lines")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write an HTML page with the failed dialogues")
    parser.add_argument("--overwrite", action="store_true", help="replace those files if they exist")
    add_json_option(parser)


def run(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    from trippy_dst.pipelines.simulation import Pipeline, simulate, summarise
    from trippy_dst.pipelines.simulation.html_report import write_html_report
    from trippy_dst.pipelines.simulation.report import check_same_goals
    from trippy_dst.pipelines.simulation.tables import build_report_tables
    from trippy_dst.pipelines.simulation.transcript import read_transcripts, write_transcripts

    _check_output_paths([path for path in (options.transcripts, options.report) if path], options.overwrite)
    components = {name: path for name in _COMPONENTS if (path := getattr(options, name)) is not None}
    if components:
        # Make modules in the working directory importable, as `python -m` does.
        sys.path.append(str(Path.cwd()))
    paths = {
        name: str(path.expanduser().absolute()) for name in ("model", "schema") if (path := getattr(options, name))
    }
    pipeline = Pipeline(templates=options.templates, **paths, **components).resolve_default_nlu()
    if pipeline.nlu != options.nlu:
        print(f"{pipeline.tracker} cannot read text: using --nlu {pipeline.nlu}, the user's gold acts", file=sys.stderr)
    baseline = read_transcripts(options.compare)[: options.dialogues] if options.compare else None
    if baseline is not None:
        # Reject a baseline with too few dialogues or with another seed before the whole run.
        if len(baseline) < options.dialogues:
            raise InputError(f"{options.compare} has {len(baseline)} dialogues, but --dialogues is {options.dialogues}")
        check_same_goals(list(simulate(1, options.seed, pipeline, jobs=1)), baseline[:1])
    start = time.perf_counter()
    transcript_stream = simulate(options.dialogues, options.seed, pipeline, options.jobs or -1)
    transcripts = list(tqdm(transcript_stream, total=options.dialogues, unit="dialogue", leave=False, disable=None))
    report = summarise(transcripts, baseline)
    report["settings"] = {"seed": options.seed, **asdict(pipeline)}
    print(f"{len(transcripts):,} dialogues in {time.perf_counter() - start:.1f} s", file=sys.stderr)
    if options.transcripts:
        write_transcripts(options.transcripts, transcripts)
    if options.report:
        write_html_report(options.report, report, transcripts)
    if options.json:
        print_json(report)
    else:
        for table in build_report_tables(report):
            print_table(table)


def _check_output_paths(paths: list[Path], overwrite: bool) -> None:
    """Raise InputError before the simulation starts if one of `paths` cannot be written."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--transcripts and --report name the same file")
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a directory: name a file")
        check_overwrite(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"{path.parent} is not writable")
