"""Detection of a data set's format from its content."""

import re
from pathlib import Path

from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema
from trippy_dst.data.archives import JSON_SUFFIXES, find_split_files, open_members, read_content
from trippy_dst.data.corpus import Corpus, check_labels
from trippy_dst.data.multiwoz.original_format import read_release, read_split_files
from trippy_dst.data.multiwoz.versions import attach_multiwoz_schema, convert_multiwoz22, is_multiwoz
from trippy_dst.data.readers.jsonl import JSONL_SUFFIXES, read_jsonl
from trippy_dst.data.readers.m2m import read_m2m
from trippy_dst.data.readers.markup import find_markup_files, read_markup
from trippy_dst.data.readers.sgd import find_dialogue_files, read_sgd
from trippy_dst.data.readers.sgd_schemas import attach_service_schemas
from trippy_dst.data.readers.unified import read_unified
from trippy_dst.data.readers.woz import read_woz
from trippy_dst.data.schema_inference import complete_schema

_SIGNATURE_FIELD = re.compile(rb'"(user|user_utterance|frames|transcript|log|data_split)"\s*:')
"""Each format has exactly one of these fields in its first dialogue."""


def read_path(path: Path, schema: Schema | None, split: str) -> Corpus:
    """Read the data set at `path`. `schema` describes JSON Lines, and a single file of dialogues becomes `split`."""
    if _is_markup(path, split):
        return read_markup(path, default_split=split)
    corpus = _read_published_format(path, split)
    if corpus is None:
        return read_jsonl(path, schema, split)
    check_labels(corpus)
    return corpus


def _is_markup(path: Path, split: str) -> bool:
    """Return whether `path` has dialogue markup, and no JSON file of a split, which takes precedence."""
    if not (files := find_markup_files(path, split)):
        return False
    if path.is_dir() and find_split_files(path, (*JSONL_SUFFIXES, *JSON_SUFFIXES), split):
        return False
    with files.popitem()[1][0].open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(1024).lstrip().startswith("@domain")


def _read_published_format(path: Path, split: str) -> Corpus | None:
    """Return the data set at `path`, or None if it is in none of the published formats."""
    if (path / "data.zip").is_file():
        path = path / "data.zip"
    if path.is_dir() or path.suffix.lower() == ".zip":
        with open_members(path) as members:
            names = set(members)
        if {"dialogues.json", "ontology.json"} <= names:
            corpus = read_unified(path)
            return attach_multiwoz_schema(corpus) if is_multiwoz(corpus.schema) else complete_schema(corpus)
        if "data.json" in names and any(name.startswith("testlistfile") for name in names):
            return attach_multiwoz_schema(read_release(path))
    sample_file = _find_sample_file(path, split)
    field = _find_signature_field(sample_file)
    if field == "frames":
        corpus = read_sgd(path, split)
        return (
            convert_multiwoz22(corpus, path)
            if is_multiwoz(corpus.schema)
            else attach_service_schemas(corpus, path, split)
        )
    if field == "user_utterance":
        return read_m2m(path, split)
    if field == "transcript":
        return read_woz(path, split)
    if field == "log":
        return attach_multiwoz_schema(read_split_files(path, split))
    if field == "data_split":
        raise InputError(
            f"{sample_file}: ConvLab's unified format needs ontology.json too; pass the data.zip or its directory"
        )
    if sample_file.suffix.lower() in (".zip", ".gz"):
        raise InputError(f"{sample_file}: not in a published format; if it contains JSON Lines, decompress it")
    return None


def _find_sample_file(path: Path, split: str) -> Path:
    """Return one file of dialogues at `path`."""
    files = list(find_split_files(path, (*JSONL_SUFFIXES, *JSON_SUFFIXES), split).values())
    files = files or [paths[0] for paths in find_dialogue_files(path, split).values()]
    if not files:
        raise InputError(
            f"{path}: found no dialogues; name the files train.jsonl, validation.jsonl and test.jsonl, or pass one file"
        )
    return files[0]


def _find_signature_field(file: Path) -> str | None:
    if not file.name.lower().endswith((".json", ".gz", ".zip")):
        return None
    match = _SIGNATURE_FIELD.search(read_content(file), 0, 1024**2)
    return match[1].decode() if match else None
