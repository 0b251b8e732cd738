"""The schemas of SGD's services, and their SGD-X paraphrases."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from trippy_dst.core.schema import Schema, Slot
from trippy_dst.core.schema_formats import parse_schema
from trippy_dst.data.archives import find_file, load_json, report_format_errors
from trippy_dst.data.corpus import SPLITS, Corpus
from trippy_dst.data.readers.sgd import FORMAT_NAME, find_dialogue_files, find_schema_file, read_sgd
from trippy_dst.data.schema_inference import complete_schema
from trippy_dst.data.schema_merging import SchemaCache, merge_schemas

REFERENCE_TIME = datetime(2019, 3, 1)
"""The day that `today` means in every SGD dialogue."""
VARIANT_DIRECTORIES = tuple(f"sgd_x/data/v{number}" for number in range(1, 6))


def read_sgd_dataset(directory: Path, splits: Collection[str] = SPLITS) -> Corpus:
    """Read the `splits` of SGD in `directory`, with the schemas of `attach_service_schemas`."""
    return attach_service_schemas(read_sgd(directory, splits=splits), directory)


def attach_service_schemas(corpus: Corpus, path: Path, split: str = "train") -> Corpus:
    """Return `corpus`, the result of `read_sgd(path, split)`, with the schema of each dialogue's services.

    The corpus's own schema is completed from train. The SGD-X variants are added if their files are present.
    """
    files_by_split = find_dialogue_files(path, split)
    splits, variants_by_split = {}, []
    train_domains: frozenset[str] = frozenset()
    # Train is first, so that its description of an intent takes precedence in the variants.
    for name in filter(corpus.splits.__contains__, SPLITS):
        schema_path = find_schema_file(files_by_split[name][0])
        services = _read_services(schema_path)
        cache = SchemaCache(services)
        with report_format_errors(FORMAT_NAME, schema_path):
            splits[name] = [
                replace(
                    dialogue,
                    schema=cache.get_schema(domain for turn in dialogue.turns for domain in turn.domains),
                    reference_time=REFERENCE_TIME,
                )
                for dialogue in corpus.splits[name]
            ]
        variants_by_split.append(_read_variants(schema_path, list(services.values())))
        if name == "train":
            train_domains = frozenset(services)
        elif not train_domains and (train_path := find_file(schema_path.parent.parent / "train" / "schema.json")):
            train_domains = frozenset(_read_services(train_path))
    variants = tuple(map(merge_schemas, zip(*variants_by_split, strict=False)))
    return complete_schema(replace(corpus, splits=splits, schema_variants=variants, train_domains=train_domains))


def _read_services(path: Path) -> dict[str, Schema]:
    with report_format_errors(FORMAT_NAME, path):
        return {service["service_name"].lower(): parse_schema([service], str(path)) for service in load_json(path)}


def _read_variants(schema_path: Path, services: list[Schema]) -> list[Schema]:
    """Return one schema for each SGD-X variant of `schema_path`, which defines `services`, under the original keys."""
    split_directory, variants = schema_path.parent, []
    for directory in VARIANT_DIRECTORIES:
        if path := find_file(split_directory.parent / directory / split_directory.name / "schema.json"):
            with report_format_errors("SGD-X's format", path):
                pairs = zip(services, _read_services(path).values(), strict=True)
                variants.append(merge_schemas(_restore_keys(*pair) for pair in pairs))
    return variants


def _restore_keys(original: Schema, variant: Schema) -> Schema:
    """Return `variant` with the slot keys and intent names of `original`. SGD-X renames them and keeps their order."""

    def restore_slot_keys(original_slots: tuple[Slot, ...], slots: tuple[Slot, ...]) -> tuple[Slot, ...]:
        return tuple(replace(slot, key=source.key) for source, slot in zip(original_slots, slots, strict=True))

    descriptions = (variant.intent_descriptions.get(intent, "") for intent in variant.intents)
    return replace(
        original,
        slots=restore_slot_keys(original.slots, variant.slots),
        requestable=restore_slot_keys(original.requestable, variant.requestable),
        intent_descriptions=dict(zip(original.intents, descriptions, strict=True)),
    )
