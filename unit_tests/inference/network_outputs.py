"""Constructs network outputs, so that the decoder is tested without a network."""

import numpy as np

from trippy_dst.core.gates import build_slot_classes
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, ModelConfig, load_tokenizer
from trippy_dst.inference.outputs import TurnOutput

TOKENIZER = load_tokenizer(BUNDLED_MODEL_DIRECTORY, ModelConfig.load(BUNDLED_MODEL_DIRECTORY))


def build_output(schema, gates, turns, spans):
    """Return the output for the last of `turns`, which are (system, user) pairs.

    `gates` maps slot keys to {class: probability}. `spans` maps texts to their probability, for every slot; a text
    is located at its last occurrence in the newest utterance that contains it.
    """
    chunks = [chunk for turn in turns for chunk in TOKENIZER.tokenize_turn(*turn)]
    classes = build_slot_classes(schema)
    gate_probabilities = np.zeros((len(classes), max(map(len, classes))))
    for key, probabilities in gates.items():
        row = schema.slot_indices[key]
        for name, probability in probabilities.items():
            mechanism, _, argument = name.partition(" ")
            gate_probabilities[row, classes[row].index((mechanism, argument))] = probability
    gate_probabilities[:, 0] = 1 - gate_probabilities.sum(1)
    span_logits = np.zeros((len(classes), 2, sum(len(chunk.input_ids) for chunk in chunks)))
    for text, probability in spans.items():
        token_indices = find_token_indices(chunks, text)
        span_logits[:, 0, token_indices[0]] = 30 + np.log(probability)
        span_logits[:, 1, token_indices[-1]] = 30
    return TurnOutput(
        gate_probabilities, span_logits, np.ones(len(classes)), np.zeros(len(schema.acts)), np.array([0, 1]), chunks
    )


def find_token_indices(chunks, text):
    token_indices, chunk_start = None, 0
    for chunk in chunks:
        for segment in (chunk.system, chunk.user):
            if (start := segment.text.rfind(text)) >= 0:
                token_indices = [
                    chunk_start + index
                    for index in segment.token_indices
                    if chunk.offsets[index][1] > start and chunk.offsets[index][0] < start + len(text)
                ]
        chunk_start += len(chunk.input_ids)
    return token_indices
