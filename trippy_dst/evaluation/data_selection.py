"""The dialogues that `track --data` and `evaluate` process, and the model that tracks them."""

import random
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.registry import load_corpus
from trippy_dst.inference.model import Model, load_model

DEFAULT_REFERENCE_TIME = datetime(2019, 3, 1, 9)
"""For dialogues without their own. A constant makes results reproducible; this is the day that SGD assumes."""


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The command line's options of the same names."""

    split: str = "test"
    limit: int | None = None
    sample: int | None = None
    seed: int = 0
    text_only: bool = False
    reference_time: datetime | None = None


@dataclass(frozen=True)
class SelectedData:
    """The `dialogues` at the ascending `indices` of one split of `corpus`, with `options` applied."""

    corpus: Corpus
    options: DataOptions
    indices: list[int]
    dialogues: list[Dialogue]
    uses_schema_file: bool = False
    """Whether the labels are valid for the data's own `schema.json`, and not for the model's schema."""

    @property
    def has_own_schemas(self) -> bool:
        return any(dialogue.schema for dialogue in self.dialogues)


def apply_options(dialogue: Dialogue, options: DataOptions) -> Dialogue:
    """Apply `options.text_only` to `dialogue`, and `options.reference_time` unless it has its own."""
    dialogue = replace(dialogue, reference_time=dialogue.reference_time or options.reference_time)
    return dialogue.remove_system_acts() if options.text_only else dialogue


def select_dialogues(corpus: Corpus, options: DataOptions) -> SelectedData:
    """Apply `options` to `corpus`. Raise InputError if its split is empty."""
    split = corpus.get_split(options.split)
    indices = list(range(len(split)))[: options.limit]
    if options.sample:
        indices = sorted(random.Random(options.seed).sample(indices, min(options.sample, len(indices))))
    if any(slot.kind == "date" for slot in corpus.schema.slots) or any(split[index].schema for index in indices):
        options = replace(options, reference_time=options.reference_time or DEFAULT_REFERENCE_TIME)
    return SelectedData(corpus, options, indices, [apply_options(split[index], options) for index in indices])


def load_data(name: str, options: DataOptions, schema: Schema, needs_train: bool = False) -> SelectedData:
    """Load one split of a data set and select its dialogues.

    Args:
        name: A data set's name or path.
        options: The split and the selection.
        schema: The schema of JSON Lines data. If the labels are invalid for it, the data's `schema.json` is used.
        needs_train: Whether to load the train split too.
    """
    splits = {options.split, "train"} if needs_train else {options.split}
    try:
        return select_dialogues(load_corpus(name, schema, options.split, splits=splits), options)
    except InputError:
        path = Path(name).expanduser()
        if not path.exists() or not ((path if path.is_dir() else path.parent) / "schema.json").is_file():
            raise
    return replace(select_dialogues(load_corpus(name, None, options.split), options), uses_schema_file=True)


def select_model(
    data: SelectedData, model: Model, *, is_default: bool, has_explicit_schema: bool, device: str = "cpu"
) -> Model:
    """Return the model that tracks `data`. Raise InputError if it tracks none of the data's slots.

    Args:
        data: The dialogues.
        model: The model that the options name. If it is schema-guided, it is bound to the data's schema.
        is_default: Whether `model` is the default, which the bundled schema-guided model replaces for other slots.
        has_explicit_schema: Whether `model` is bound to the schema of `--schema`, which is then kept.
        device: The device of a replacement.
    """
    corpus, model_keys = data.corpus, model.schema.slot_indices.keys()
    schemas = [dialogue.schema or corpus.schema for dialogue in data.dialogues]
    data_keys = {key for schema in schemas for key in schema.slot_indices}
    is_disjoint = model_keys.isdisjoint(data_keys)
    if has_explicit_schema:
        if data.has_own_schemas:
            raise InputError(f"each dialogue of {corpus.name} has its own schema: omit --schema")
        if is_disjoint or data.uses_schema_file:
            slot_list = ", ".join(sorted(data_keys))
            raise InputError(f"--schema does not match the labels of {corpus.name}, whose slots are {slot_list:.300}")
        return model
    if model.is_schema_guided:
        return model if data.has_own_schemas or data_keys <= model_keys else model.with_schema(corpus.schema)
    if is_default and (is_disjoint or data.has_own_schemas or data.uses_schema_file):
        return load_model(None, device, schemas[0])
    if is_disjoint:
        raise InputError(f"the model tracks none of the slots of {corpus.name}: pass another --model, or omit it")
    return model
