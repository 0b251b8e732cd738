"""SLURP, SNIPS, RESTAURANTS-8k and NLU++: single utterances with labelled spans, read as dialogues of one turn."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.json_fields import format_label
from trippy_dst.core.schema import Schema, Slot, format_title, to_snake_case
from trippy_dst.data.archives import load_json, load_json_lines, read_content, report_format_errors, require_file
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.schema_merging import merge_schemas

MIN_SLOT_FREQUENCY = 12
SNIPS_INTENTS = (
    *("AddToPlaylist", "BookRestaurant", "GetWeather", "PlayMusic"),
    *("RateBook", "SearchCreativeWork", "SearchScreeningEvent"),
)
RESTAURANTS8K_FILES = {"validation": "train_3.json", "test": "test.json"}
NLUPP_DOMAINS = ("banking", "hotels")
NLUPP_FOLDS = {"validation": range(4), "test": range(4, 20)}

_SLURP_SPAN = re.compile(r"\[(\w+) : ([^\]]+)\]")
_NLUPP_QUESTION_FRAME = re.compile(r"what is the | mentioned in this sentence\?", re.IGNORECASE)
_RESTAURANTS8K_DOMAIN = "table_booking"
_RESTAURANTS8K_SLOTS = {
    "date": ("day of the booking", "For which day?"),
    "time": ("time of the booking", "At what time?"),
    "people": ("number of people", "For how many people?"),
    "first_name": ("first name of the guest", "What is your first name?"),
    "last_name": ("last name of the guest", "What is your last name?"),
}
"""Each slot's description and the system's question for it. The data set has neither."""


class _Utterance(NamedTuple):
    domain: str
    text: str
    spans: list[tuple[str, str]]
    """(slot name, words)"""
    system: str = ""


def _make_schema(domain: str, descriptions: dict[str, str]) -> Schema:
    return Schema(
        tuple(
            Slot(f"{domain}-{name}", title=format_title(domain, name), description=description)
            for name, description in descriptions.items()
        )
    )


def _make_dialogues(utterances: list[_Utterance], schemas_by_domain: dict[str, Schema]) -> list[Dialogue]:
    dialogues = []
    for number, (domain, text, spans, system) in enumerate(utterances, start=1):
        state = {f"{domain}-{name}": label for name, words in spans if (label := format_label(words))}
        dialogues.append(Dialogue(number, (Turn(text, system, state=state),), schemas_by_domain[domain]))
    return dialogues


def _build_training_corpus(directory: Path, utterances: list[_Utterance]) -> Corpus:
    """Return `utterances` as a train split, without rare slots. Those with no span or a repeated slot are dropped."""
    counts = Counter((utterance.domain, name) for utterance in utterances for name, _ in utterance.spans)
    slot_names: dict[str, dict[str, str]] = {}
    for (domain, name), count in sorted(counts.items()):
        if count >= MIN_SLOT_FREQUENCY:
            slot_names.setdefault(domain, {})[name] = ""
    selected = []
    for utterance in utterances:
        spans = [span for span in utterance.spans if span[0] in slot_names.get(utterance.domain, ())]
        if spans and len(dict(spans)) == len(spans):
            selected.append(utterance._replace(spans=spans))
    schemas = {domain: _make_schema(domain, names) for domain, names in slot_names.items()}
    return Corpus(str(directory), Schema(()), {"train": _make_dialogues(selected, schemas)})


def read_slurp(directory: Path) -> Corpus:
    """Read SLURP's train split in `directory`. Each scenario is a domain."""
    with report_format_errors("SLURP's format", path := require_file(directory / "train.jsonl")):
        pairs = ((record["scenario"], record["sentence_annotation"]) for record in load_json_lines(path))
        utterances = [
            _Utterance(domain, _SLURP_SPAN.sub(r"\2", text), _SLURP_SPAN.findall(text)) for domain, text in pairs
        ]
    return _build_training_corpus(directory, utterances)


def read_snips(directory: Path) -> Corpus:
    """Read SNIPS's full training files in `directory`. Each intent is a domain."""
    utterances = []
    for intent in SNIPS_INTENTS:
        with report_format_errors("SNIPS's format", path := require_file(directory / f"train_{intent}_full.json")):
            # The published PlayMusic file is not valid UTF-8.
            for record in json.loads(read_content(path).decode(errors="replace"))[intent]:
                parts = record["data"]
                spans = [(to_snake_case(part["entity"]), part["text"]) for part in parts if "entity" in part]
                utterances.append(_Utterance(to_snake_case(intent), "".join(part["text"] for part in parts), spans))
    return _build_training_corpus(directory, utterances)


def read_restaurants8k(directory: Path) -> Corpus:
    """Read RESTAURANTS-8k in `directory`. A fixed question for each requested slot is the system's turn."""
    schema = _make_schema(_RESTAURANTS8K_DOMAIN, {name: texts[0] for name, texts in _RESTAURANTS8K_SLOTS.items()})
    splits = {}
    for split, file_name in RESTAURANTS8K_FILES.items():
        with report_format_errors("RESTAURANTS-8k's format", path := require_file(directory / file_name)):
            utterances = list(map(_parse_restaurants8k_record, load_json(path)))
        splits[split] = _make_dialogues(utterances, {_RESTAURANTS8K_DOMAIN: schema})
    return Corpus(str(directory), schema, splits)


def _parse_restaurants8k_record(record: dict[str, Any]) -> _Utterance:
    # The files omit default values: an empty text, no labels and a start index of 0.
    text = record["userInput"].get("text", "")
    spans = [
        (label["slot"], text[label["valueSpan"].get("startIndex", 0) : label["valueSpan"]["endIndex"]])
        for label in record.get("labels", [])
    ]
    questions = (_RESTAURANTS8K_SLOTS[name][1] for name in record.get("context", {}).get("requestedSlots", []))
    return _Utterance(_RESTAURANTS8K_DOMAIN, text, spans, " ".join(questions))


def read_nlupp(directory: Path) -> Corpus:
    """Read the slot labels of NLU++ in `directory`, with the slot descriptions of its ontology."""
    with report_format_errors("NLU++'s format", path := require_file(directory / "ontology.json")):
        slots = load_json(path)["slots"]
        schemas = {
            domain: _make_schema(
                domain,
                {
                    name: _NLUPP_QUESTION_FRAME.sub("", slot["description"])
                    for name, slot in slots.items()
                    if {"general", domain} & set(slot["domain"])
                },
            )
            for domain in NLUPP_DOMAINS
        }
    splits = {
        split: _make_dialogues(
            [
                utterance
                for fold in folds
                for domain, schema in schemas.items()
                for utterance in _read_nlupp_fold(require_file(directory / domain / f"fold{fold}.json"), domain, schema)
            ],
            schemas,
        )
        for split, folds in NLUPP_FOLDS.items()
    }
    return Corpus(str(directory), merge_schemas(schemas.values()), splits)


def _read_nlupp_fold(path: Path, domain: str, schema: Schema) -> list[_Utterance]:
    slot_names = {slot.name for slot in schema.slots}
    with report_format_errors("NLU++'s format", path):
        return [
            _Utterance(
                domain,
                record["text"],
                [(name, span["text"]) for name, span in record.get("slots", {}).items() if name in slot_names],
            )
            for record in load_json(path)
        ]
