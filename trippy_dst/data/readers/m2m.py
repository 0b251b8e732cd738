"""The M2M format of sim-M and sim-R: `train.json`, `dev.json` and `test.json`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from trippy_dst.core.dialogue import Act, Dialogue, Turn, split_slot_key
from trippy_dst.core.schema import Schema, Slot, format_title
from trippy_dst.data.archives import JSON_SUFFIXES, find_split_files, load_json, report_format_errors
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.schema_inference import build_corpus_from_states

_CATEGORICAL_SLOTS = ("num_tickets", "num_people", "price_range", "meal", "rating")
"""As in the task-conditioned BERT paper."""
_GENERAL_INTENTS = {"thank_you": "thank", "good_bye": "bye", "greeting": "greet"}
_DOMAIN_TITLES = {"movies": "movie tickets", "restaurant": "restaurant"}
_DESCRIPTIONS = {
    "movies-date": "day of the show",
    "movies-movie": "title of the film",
    "movies-num_tickets": "number of tickets",
    "movies-theatre_name": "name of the cinema",
    "movies-time": "time of the show",
    "restaurant-category": "cuisine",
    "restaurant-date": "day of the reservation",
    "restaurant-location": "city or neighbourhood",
    "restaurant-meal": "meal of the day, such as lunch",
    "restaurant-num_people": "number of people",
    "restaurant-price_range": "price level",
    "restaurant-rating": "quality or rating of the restaurant",
    "restaurant-restaurant_name": "name of the restaurant",
    "restaurant-time": "time of the reservation",
}
"""The published data has no descriptions."""


def read_m2m(path: Path, split: str = "train") -> Corpus:
    """Read the directory `path`, or a single file, which becomes `split`."""
    splits = {}
    for name, file in find_split_files(path, JSON_SUFFIXES, split).items():
        with report_format_errors("the M2M format", file):
            splits[name] = [_parse_dialogue(record) for record in load_json(file)]
    # The labels are surface forms (`6 pm`, `6:00 pm`), so every slot is text: a `time` slot would normalize them.
    corpus = build_corpus_from_states(str(path), splits, lambda key, _: split_slot_key(key).name in _CATEGORICAL_SLOTS)
    return _attach_descriptions(corpus) if corpus.schema.slot_indices.keys() <= _DESCRIPTIONS.keys() else corpus


def _attach_descriptions(corpus: Corpus) -> Corpus:
    """Describe the slots of `corpus`. The dialogues' schema has no values from train, for zero-shot tests."""
    slots = tuple(
        replace(slot, title=format_title(_DOMAIN_TITLES[slot.domain], slot.name), description=_DESCRIPTIONS[slot.key])
        for slot in corpus.schema.slots
    )
    bare_slots = tuple(Slot(slot.key, title=slot.title, description=slot.description) for slot in slots)
    dialogue_schema = Schema(bare_slots, intents=corpus.schema.intents)
    splits = {
        name: [replace(dialogue, schema=dialogue_schema) for dialogue in dialogues]
        for name, dialogues in corpus.splits.items()
    }
    return replace(corpus, schema=replace(corpus.schema, slots=slots), splits=splits)


def _parse_dialogue(record: dict[str, Any]) -> Dialogue:
    domain = record["dialogue_id"].partition("_")[0].lower()
    turns, intent = [], None
    for entry in record["turns"]:
        # An intent is annotated once, and applies until the next annotation.
        intent = entry["user_intents"][0].lower() if entry.get("user_intents") else intent
        utterance = entry["user_utterance"]
        informs = [
            Act("inform", domain, span["slot"], " ".join(utterance["tokens"][span["start"] : span["exclusive_end"]]))
            for span in utterance["slots"]
        ]
        other_acts = [_parse_act(act, domain) for act in entry.get("user_acts", []) if act["type"] != "INFORM"]
        turns.append(
            Turn(
                utterance["text"],
                entry.get("system_utterance", {}).get("text", ""),
                tuple(_parse_act(act, domain) for act in entry.get("system_acts", [])),
                {f"{domain}-{pair['slot']}": pair["value"] for pair in entry["dialogue_state"]},
                (*informs, *other_acts),
                intent,
            )
        )
    return Dialogue(record["dialogue_id"], tuple(turns))


def _parse_act(act: dict[str, str], domain: str) -> Act:
    intent = act["type"].lower()
    if intent in _GENERAL_INTENTS:
        return Act(_GENERAL_INTENTS[intent], "general")
    return Act(intent, domain, act.get("slot", ""), act.get("value", ""))
