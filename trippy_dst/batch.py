"""Batch tracking of complete dialogues."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from os import PathLike
from typing import Any

from trippy_dst.core.dialogue import BeliefState, parse_reference_time
from trippy_dst.core.errors import InputError
from trippy_dst.core.known_values import parse_known_values
from trippy_dst.core.schema_formats import SchemaSource
from trippy_dst.data.readers.jsonl import parse_dialogue
from trippy_dst.inference.model import load_model


def track_dialogues(
    dialogues: Iterable[dict[str, Any]],
    path: str | PathLike[str] | None = None,
    device: str = "cpu",
    *,
    known_values: Mapping[str, Sequence[str]] | None = None,
    schema: SchemaSource | None = None,
    reference_time: str | datetime | None = None,
) -> Iterator[list[BeliefState]]:
    """Yield, for each dialogue, the filled slots after each of its turns.

    Args:
        dialogues: records in the format of the input lines of `trippy-dst track`.
        path, device, known_values, schema: as for `TripPyDST`.
        reference_time: as for `TripPyDST`, for the dialogues that do not have their own.
    """
    model = load_model(path, device, schema)
    model = model.with_known_values(parse_known_values(known_values, model.schema))
    default_time = None if reference_time is None else parse_reference_time(reference_time)
    for dialogue_number, record in enumerate(dialogues, start=1):
        try:
            dialogue = parse_dialogue(record, str(dialogue_number), model.schema, with_labels=False)
        except InputError as error:
            raise InputError(f"dialogue {dialogue_number}: {error}") from None
        dialogue = replace(dialogue, reference_time=dialogue.reference_time or default_time)
        yield [prediction.state for prediction in model.track_dialogue(dialogue)]
