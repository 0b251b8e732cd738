"""The queries of a schema: one description per slot, act and turn, and the index arrays that lay out their outputs."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from trippy_dst.core.dialogue import Act
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import PARSED_KINDS, Schema, Slot, split_identifier
from trippy_dst.inference.streaming.attention_window import MASKED_DISTANCE, pack_chunks
from trippy_dst.inference.tokenization import Chunk, TurnTokenizer

GENERAL_ACTS = tuple(Act(intent, "general") for intent in ("affirm", "negate", "request_alts", "thank", "bye", "greet"))
NO_INTENT = "none"
NO_INDEX = -1
MAX_DESCRIPTION_TOKENS = 1500
DESCRIPTION_TYPE_ID = 2
"""Added to the token type ids of a description, whose text gets type 2 and whose options get type 3."""
_OPTION_SEPARATOR = " | "
_BOOLEAN_WORDS = {"true": "yes", "false": "no"}


class Description(NamedTuple):
    """The text that a query is computed from, and the options that it chooses among."""

    text: str
    options: tuple[str, ...] = ()


class TokenizedDescription(NamedTuple):
    """A description as `[CLS] text [SEP] options [SEP]`, in several chunks if it is long."""

    chunks: list[Chunk]
    option_indices: np.ndarray
    """(tokens,) the option that each token belongs to, or NO_INDEX."""
    option_count: int


def describe_slot(slot: Slot) -> Description:
    """Return the description of `slot`: `domain, name (kind): description`, with its listed values as options."""
    kind = f" ({slot.kind})" if slot.kind in PARSED_KINDS else ""
    options = tuple(_BOOLEAN_WORDS.get(value.lower()) or value.replace("_", " ") for value in slot.values)
    return Description(f"{slot.get_title()}{kind}: {slot.description}".removesuffix(": "), options)


def describe_queries(schema: Schema) -> list[Description]:
    """Return the descriptions of the turn query, of each slot, and of each act that has a query of its own."""
    intents = tuple(schema.intent_descriptions.get(intent) or split_identifier(intent) for intent in schema.intents)
    requestable = {slot.key: slot for slot in schema.requestable}
    act_slots = [
        requestable.get(act.slot_key, Slot(act.slot_key))
        if act.intent == "request"
        else Slot(f"{act.slot_key} {act.intent}")
        for act in _list_query_acts(schema)
    ]
    slots = [*schema.slots, *(replace(slot, values=()) for slot in act_slots)]
    return [Description("what the user wants to do", intents), *map(describe_slot, slots)]


def _list_query_acts(schema: Schema) -> list[Act]:
    """Return the acts that neither the turn query nor a slot's query predicts."""
    return [
        act
        for act in schema.acts
        if act not in GENERAL_ACTS and not (act.intent == "request" and act.slot_key in schema.slot_indices)
    ]


def tokenize_description(description: Description, tokenizer: TurnTokenizer) -> TokenizedDescription:
    """Tokenize `description` as a turn, with its text as the first segment and its options as the second."""
    chunks = tokenizer.tokenize_turn(description.text, _OPTION_SEPARATOR.join(description.options))
    if (token_count := sum(len(chunk.input_ids) for chunk in chunks)) > MAX_DESCRIPTION_TOKENS:
        raise InputError(
            f"the description and values of {description.text!r:.80} have {token_count:,} tokens, and the limit is "
            f'{MAX_DESCRIPTION_TOKENS:,}; put a long list of values under "known"'
        )
    starts = [0, *accumulate(len(option) + len(_OPTION_SEPARATOR) for option in description.options)]
    option_indices = [
        bisect_right(starts, start) - 1 if index in chunk.user.token_indices else NO_INDEX
        for chunk in chunks
        for index, (start, _) in enumerate(chunk.offsets)
    ]
    return TokenizedDescription(chunks, np.array(option_indices, np.int64), len(description.options))


def pack_descriptions(descriptions: Sequence[TokenizedDescription]) -> dict[str, np.ndarray]:
    """Return the encoder inputs of `descriptions`, as `pack_chunks` does. Each chunk attends to itself alone."""
    inputs = pack_chunks([chunk for description in descriptions for chunk in description.chunks])
    inputs["pieces"][1] += DESCRIPTION_TYPE_ID
    inputs["distance"][inputs["distance"] > 0] = MASKED_DISTANCE
    return inputs


def build_schema_inputs(schema: Schema, descriptions: Sequence[TokenizedDescription]) -> dict[str, np.ndarray]:
    """Return the index arrays that map the network's queries and options to the outputs for `schema`.

    Args:
        schema: a result of `complete_schema`.
        descriptions: the tokenized result of `describe_queries(schema)`.

    Returns:
        `schema_tokens` (3, schema tokens): each token's id, query index and option index.
        `query_indices` (queries,), and `option_queries` (options,): the query that each option belongs to.
        `class_indices` (slots, classes, 2): for each class after the gates, the query that it copies and the option
        that it selects. `intent_indices` (intents,): options. `act_indices` (acts,): the index in the flattened act
        logits (queries, 1 + general acts). NO_INDEX stands for none; no array is empty.
    """
    option_starts = [0, *accumulate(description.option_count for description in descriptions)]
    token_rows = [
        [
            [token_id for chunk in description.chunks for token_id in chunk.input_ids],
            np.full_like(description.option_indices, index),
            np.where(description.option_indices < 0, NO_INDEX, description.option_indices + option_starts[index]),
        ]
        for index, description in enumerate(descriptions)
    ]
    class_counts = [
        len(sources) + len(slot.values) for slot, sources in zip(schema.slots, schema.refer_source_indices, strict=True)
    ]
    class_indices = np.full((len(schema.slots), max(1, *class_counts), 2), NO_INDEX, np.int64)
    for index, (sources, class_count) in enumerate(zip(schema.refer_source_indices, class_counts, strict=True)):
        class_indices[index, : len(sources), 0] = [1 + source for source in sources]
        class_indices[index, len(sources) : class_count, 1] = range(option_starts[1 + index], option_starts[2 + index])
    act_queries = {act: 1 + len(schema.slots) + index for index, act in enumerate(_list_query_acts(schema))}
    act_indices = [
        1 + GENERAL_ACTS.index(act)
        if act in GENERAL_ACTS
        else (act_queries.get(act) or 1 + schema.slot_indices[act.slot_key]) * (1 + len(GENERAL_ACTS))
        for act in schema.acts
    ]
    option_queries = [index for index, description in enumerate(descriptions) for _ in range(description.option_count)]
    return {
        "schema_tokens": np.concatenate([np.array(rows) for rows in token_rows], axis=1),
        "query_indices": np.arange(len(descriptions)),
        "option_queries": np.array(option_queries or [NO_INDEX], np.int64),
        "class_indices": class_indices,
        "intent_indices": np.array(range(len(schema.intents)) or [NO_INDEX], np.int64),
        "act_indices": np.array(act_indices, np.int64),
    }
