"""Prediction files: the JSON Lines that `trippy-dst track` writes, and the JSON list that ConvLab's scorer reads."""

import logging
from collections import Counter, defaultdict
from io import BytesIO
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from trippy_dst.core.dialogue import BeliefState, Dialogue
from trippy_dst.core.errors import InputError
from trippy_dst.core.files import parse_json
from trippy_dst.core.json_fields import format_label, get_non_null_fields
from trippy_dst.core.normalization import make_match_key
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.data.json_lines import read_json_records
from trippy_dst.data.readers.jsonl import flatten_state
from trippy_dst.evaluation.data_selection import SelectedData

logger = logging.getLogger(__name__)
_LEADING_BYTES = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"
"""The bytes of byte order marks and whitespace in UTF-8, UTF-16 and UTF-32."""


def serialize_predictions(dialogue: Dialogue, predictions: list[TurnPrediction], explain: bool) -> dict[str, Any]:
    """Return the output record of `dialogue`. With `explain`, it has the updates, intent and acts of `predictions`."""
    record: dict[str, Any] = {"id": dialogue.id, "states": [prediction.state for prediction in predictions]}
    if explain:
        record["turns"] = [{**each.to_info_dict(), "user_acts": each.user_acts} for each in predictions]
    return record


def read_predictions(path: Path, data: SelectedData) -> list[list[TurnPrediction]]:
    """Read the states in the file `path` for each dialogue of `data`. Raise InputError if any is missing."""
    content = path.read_bytes()
    # ConvLab's samples repeat their context, so its list is beyond the size limit of `read_json_records`.
    if content.lstrip(_LEADING_BYTES).startswith(b"["):
        records = parse_json(content, str(path))
    else:
        records = [record.content for record in read_json_records(BytesIO(content), str(path))]
    try:
        records = [get_non_null_fields(record, f"record {number}") for number, record in enumerate(records, start=1)]
        is_convlab = bool(records) and "predictions" in records[0]
        states = _match_by_position(records, data) if is_convlab else _match_by_id(records, data.dialogues)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    unknown_keys = {
        key
        for dialogue, dialogue_states in zip(data.dialogues, states, strict=True)
        for state in dialogue_states
        for key in state.keys() - (dialogue.schema or data.corpus.schema).slot_indices.keys()
    }
    if unknown_keys:
        logger.warning("%s: slots that the data lacks count as errors: %.300s", path, ", ".join(sorted(unknown_keys)))
    return [
        [TurnPrediction(state, [], [], None, previous) for previous, state in pairwise([{}, *dialogue_states])]
        for dialogue_states in states
    ]


def _match_by_id(records: list[dict[str, Any]], dialogues: list[Dialogue]) -> list[list[BeliefState]]:
    """Return the states of each of `dialogues` from the record with its id. Repeated ids are matched in order."""
    states_by_id: dict[str, list[list[Any]]] = defaultdict(list)
    for number, record in enumerate(records, start=1):
        if "id" not in record or not isinstance(record.get("states"), list):
            raise InputError(f'record {number} needs "id" and a list "states", or ConvLab\'s "predictions"')
        states_by_id[str(record["id"])].append(record["states"])
    for dialogue_id, count in Counter(str(dialogue.id) for dialogue in dialogues).items():
        if (record_count := len(states_by_id[dialogue_id])) != count:
            raise InputError(
                f"dialogue {dialogue_id!r:.80} has {record_count} records, expected {count}: "
                "pass the --data, --split, --limit and --sample that were tracked"
            )
    result = []
    for dialogue in dialogues:
        states, location = states_by_id[str(dialogue.id)].pop(0), f"dialogue {dialogue.id!r:.80}"
        if len(states) != len(dialogue.turns):
            raise InputError(f"{location} has {len(states)} states for {len(dialogue.turns)} turns")
        result.append([_parse_state(state, location) for state in states])
    return result


def _match_by_position(samples: list[dict[str, Any]], data: SelectedData) -> list[list[BeliefState]]:
    """Return the states of the dialogues of `data` from ConvLab's `samples`, one per user turn of the whole split."""
    split = data.corpus.get_split(data.options.split)
    offsets = [0, *accumulate(len(dialogue.turns) for dialogue in split)]
    if not offsets[data.indices[-1] + 1] <= len(samples) <= offsets[-1]:
        raise InputError(
            f"has {len(samples):,} samples, but the {data.options.split} split has {offsets[-1]:,} user turns"
        )
    return [
        [_parse_sample(samples[index], index + 1, turn.user) for index, turn in enumerate(dialogue.turns, offset)]
        for dialogue, offset in ((split[index], offsets[index]) for index in data.indices)
    ]


def _parse_sample(sample: dict[str, Any], number: int, utterance: str) -> BeliefState:
    location = f"sample {number}"
    if make_match_key(str(sample.get("utterance", utterance))) != make_match_key(utterance):
        raise InputError(f"{location} has the utterance {sample['utterance']!r:.80}; the data has {utterance!r:.80}")
    return _parse_state(
        get_non_null_fields(sample.get("predictions"), f'"predictions" of {location}').get("state"), location
    )


def _parse_state(content: Any, location: str) -> BeliefState:
    try:
        values = flatten_state(content)
    except InputError as error:
        raise InputError(f"{location}: {error}") from None
    if key := next((key for key, value in values.items() if isinstance(value, (list, dict))), None):
        raise InputError(f"{location}: the value of {key!r:.80} must be a string")
    return {key: label for key, value in values.items() if (label := format_label(value))}
