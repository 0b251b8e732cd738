"""WOZ 2.0 as first published: `woz_train_en.json`, `woz_validate_en.json` and `woz_test_en.json`."""

from pathlib import Path
from typing import Any

from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.data.archives import JSON_SUFFIXES, find_split_files, load_json, report_format_errors
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.schema_inference import build_corpus_from_states

_DOMAIN = "restaurant"
_MAX_CATEGORICAL_VALUES = 8


def read_woz(path: Path, split: str = "train") -> Corpus:
    """Read the directory `path`, or a single file, which becomes `split`."""
    splits = {}
    for name, file in find_split_files(path, JSON_SUFFIXES, split).items():
        with report_format_errors("the WOZ 2.0 format", file):
            splits[name] = [
                Dialogue(str(record["dialogue_idx"]), tuple(map(_parse_turn, record["dialogue"])))
                for record in load_json(file)
            ]
    return build_corpus_from_states(str(path), splits, lambda _, values: len(values) <= _MAX_CATEGORICAL_VALUES)


def _parse_turn(entry: dict[str, Any]) -> Turn:
    # A system act is the name of a slot that it asks for, or a slot and a value that it asks the user to confirm.
    system_acts = tuple(
        Act("request", _DOMAIN, act) if isinstance(act, str) else Act("confirm", _DOMAIN, *act)
        for act in entry["system_acts"]
    )
    user_acts = tuple(
        Act("request", _DOMAIN, value) if name == "request" else Act("inform", _DOMAIN, name, value)
        for name, value in entry["turn_label"]
    )
    state = {
        f"{_DOMAIN}-{name.strip()}": value.strip()
        for belief in entry["belief_state"]
        if belief["act"] == "inform"
        for name, value in belief["slots"]
    }
    return Turn(entry["transcript"], entry["system_transcript"], system_acts, state, user_acts)
