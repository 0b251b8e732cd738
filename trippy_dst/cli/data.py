"""List, download or check data sets. They are stored in TRIPPY_DST_DATA, or else in your cache directory."""

import argparse
from collections.abc import Callable
from pathlib import Path

from trippy_dst.cli.options import SPLIT_CHOICES, add_json_option, parse_positive_integer
from trippy_dst.reporting.table import Table
from trippy_dst.reporting.terminal import print_json, print_table


def add_options(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add_action(name: str, handler: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        action.set_defaults(handler=handler)
        add_json_option(action)
        return action

    add_action("list", _list_datasets, "show the named data sets and their download status")
    fetch = add_action("fetch", _fetch_dataset, "download the missing files of a data set")
    fetch.add_argument("name", metavar="NAME", help="a name from `trippy-dst data list`")
    fetch.add_argument("--mirror", metavar="URL", help="a web server with a copy of the data directory")
    fetch.add_argument("--overwrite", action="store_true", help="download existing files again")
    fetch.add_argument(
        "--timeout",
        type=parse_positive_integer,
        default=600,
        metavar="SECONDS",
        help="time limit for each file (default: 600)",
    )
    check = add_action(
        "check", _check_dataset, "count dialogues and labels, and find the labels that no tracker can reach"
    )
    check.add_argument("name", metavar="NAME", help="a data set's name, or a path")
    check.add_argument("--schema", type=Path, metavar="FILE", help="the slots of JSON Lines data")
    check.add_argument("--split", choices=SPLIT_CHOICES, help="check only this split")
    check.add_argument(
        "--top", type=parse_positive_integer, default=10, metavar="N", help="unreachable labels to show for a split"
    )


def run(options: argparse.Namespace) -> None:
    options.handler(options)


def _list_datasets(options: argparse.Namespace) -> None:
    from trippy_dst.core.paths import get_data_directory
    from trippy_dst.data.registry import DATASETS

    data_directory = get_data_directory()
    rows = [
        {
            "name": name,
            "status": source.get_status(data_directory),
            "about": source.description,
            "licence": source.license,
        }
        for name, source in DATASETS.items()
    ]
    if options.json:
        print_json({"folder": str(data_directory), "data_sets": rows})
    else:
        print_table(Table(f"Data sets in {data_directory}", list(rows[0]), [list(row.values()) for row in rows]))


def _fetch_dataset(options: argparse.Namespace) -> None:
    from trippy_dst.core.paths import get_data_directory
    from trippy_dst.data.download import download_dataset

    data_directory, name = get_data_directory(), options.name.lower()
    files = download_dataset(name, data_directory, options.mirror, options.overwrite, options.timeout)
    if options.json:
        print_json({"name": name, "folder": str(data_directory), **files})
    else:
        counts = f"Files downloaded: {len(files['downloaded'])}; already present: {len(files['kept'])}."
        print(f"{name} is in {data_directory}. {counts}")


def _check_dataset(options: argparse.Namespace) -> None:
    from dataclasses import replace

    from trippy_dst.core.schema_formats import load_schema
    from trippy_dst.data.archives import infer_split_name
    from trippy_dst.data.registry import load_corpus
    from trippy_dst.evaluation.label_audit import audit_labels
    from trippy_dst.evaluation.tables import build_audit_tables

    split = options.split or infer_split_name(Path(options.name)) or "train"
    splits = [options.split] if options.split else SPLIT_CHOICES
    corpus = load_corpus(options.name, options.schema and load_schema(options.schema), split, splits=splits)
    if options.split or not any(corpus.splits.values()):
        corpus = replace(corpus, splits={split: corpus.get_split(split)})
    audit = audit_labels(corpus)
    if options.json:
        print_json(audit)
    else:
        for table in build_audit_tables(audit, options.top):
            print_table(table)
