"""The predictor of the full-context method, which converts the papers' heads to the shared `TurnOutput`."""

from dataclasses import replace

import numpy as np

from trippy_dst.core.dialogue import Act, BeliefState
from trippy_dst.core.gates import NONE_INDEX, Mechanism, SlotClass, build_slot_classes
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.inference.full_context.config import BOOLEAN_GATES, HeadLayout
from trippy_dst.inference.full_context.features import ContextFeatureBuilder, ContextFeatures
from trippy_dst.inference.outputs import TurnOutput
from trippy_dst.inference.protocols import InferenceBackend, Predictor, check_output_sizes
from trippy_dst.inference.streaming.kv_cache import SessionKVCache
from trippy_dst.inference.tokenization import TurnTokenizer, UtterancePair

_ScoredClass = tuple[SlotClass, float]
_NO_UPDATE: _ScoredClass = ((Mechanism.NONE, ""), 1.0)
_DELETION: _ScoredClass = ((Mechanism.DELETE, ""), 0.5)
"""0.5 is the minimum probability at which the decoder deletes a value."""


class FullContextPredictor(Predictor):
    """Runs the network of `backend`, whose heads `layout` describes, on the whole context of each turn."""

    def __init__(self, backend: InferenceBackend, tokenizer: TurnTokenizer, layout: HeadLayout) -> None:
        self._backend, self._layout = backend, layout
        self.feature_builder = ContextFeatureBuilder(layout, tokenizer)
        self.max_history_turns = layout.options.max_tokens if layout.options.history else 0
        self._class_indices = [
            {slot_class: index for index, slot_class in enumerate(classes)}
            for classes in build_slot_classes(layout.schema)
        ]
        self._head_schema = Schema(tuple(map(Slot, layout.slot_keys)))

    def build_inform_memory(self, acts: tuple[Act, ...], schema: Schema) -> InformMemory:
        """Return the memory of `acts` for all heads, even outside `schema`. ConvLab keeps only a slot's last offer."""
        memory = InformMemory.from_acts(acts, self._head_schema)
        if not self._layout.checkpoint_config:
            return memory
        return replace(memory, offers={slot_key: offers[-1:] for slot_key, offers in memory.offers.items()})

    def check_network(self, schema: Schema) -> None:
        context = self.feature_builder.build_features([], ("", ""), self.build_inform_memory((), schema), {})
        gate_logits, _, _, value_logits, intent_logits = self._run_network(context)
        sizes = {
            "gates": (gate_logits.shape[-1], len(self._layout.gates)),
            "categorical values": (value_logits.shape[-1], len(self._layout.value_rows)),
            "intents": (len(intent_logits), len(schema.intents)),
        }
        check_output_sizes(sizes)

    def predict_turn(
        self,
        history: list[UtterancePair],
        utterances: UtterancePair,
        memory: InformMemory,
        state: BeliefState,
        kv_cache: SessionKVCache,
    ) -> list[TurnOutput]:
        """Return the turn's output. The papers take each head's argmax, so all other classes get probability 0."""
        layout, schema = self._layout, self._layout.schema
        context = self.feature_builder.build_features(history, utterances, memory, state)
        gate_logits, span_logits, refer_logits, value_logits, intent_logits = self._run_network(context)
        heads = zip(layout.slot_keys, gate_logits, span_logits, refer_logits, strict=False)
        selected_classes = {slot_key: self._select_class(slot_key, *logits) for slot_key, *logits in heads}
        for slot_key, logits in zip(layout.categorical_slot_keys, value_logits, strict=False):
            row, probability = _find_argmax(logits)
            selected_classes[slot_key] = layout.value_rows[row][1], probability

        gate_probabilities = np.zeros((len(schema.slots), max(map(len, self._class_indices))), np.float32)
        for slot_key, slot_index in schema.slot_indices.items():
            slot_class, probability = selected_classes.get(slot_key, _NO_UPDATE)
            class_index = self._class_indices[slot_index].get(slot_class, NONE_INDEX)
            gate_probabilities[slot_index, class_index] = 1.0 if class_index == NONE_INDEX else probability
        slot_spans = np.zeros((len(schema.slots), *span_logits.shape[1:]), np.float32)
        for slot_key, (starts, ends) in zip(layout.slot_keys, span_logits, strict=False):
            if slot_key in schema.slot_indices:
                slot_spans[schema.slot_indices[slot_key]] = np.where(starts < starts.max(), -np.inf, 0.0), ends
        # Only a converted checkpoint has user acts: one for each head.
        acts = np.array([layout.gates[gate] == "request" for gate in gate_logits.argmax(-1)], np.float32)
        mentions = np.ones(len(schema.slots))
        return [TurnOutput(gate_probabilities, slot_spans, mentions, acts, intent_logits, context.chunks)]

    def _run_network(self, context: ContextFeatures) -> list[np.ndarray]:
        """Return the arrays of `FullContextLogits`, without the batch dimension."""
        outputs = self._backend.run({name: array[None] for name, array in context.inputs.items()})
        return [output[0] for output in outputs]

    def _select_class(
        self, slot_key: str, gate_logits: np.ndarray, span_logits: np.ndarray, refer_logits: np.ndarray
    ) -> _ScoredClass:
        layout = self._layout
        gate_index, probability = _find_argmax(gate_logits)
        gate = layout.gates[gate_index]
        if gate == Mechanism.SPAN and span_logits[1].argmax() < span_logits[0].argmax():
            return _DELETION
        if gate == Mechanism.REFER:
            return (Mechanism.REFER, ["", *layout.slot_keys][refer_logits.argmax()]), probability
        if gate in BOOLEAN_GATES and slot_key in layout.boolean_values:
            return (Mechanism.CATEGORICAL, layout.boolean_values[slot_key][BOOLEAN_GATES.index(gate)]), probability
        # A converted checkpoint's other gates, such as `request`, change no slot.
        return ((Mechanism(gate), ""), probability) if gate in Mechanism else _NO_UPDATE


def _find_argmax(logits: np.ndarray) -> tuple[int, float]:
    """Return the index of the largest of `logits`, and its softmax probability."""
    return int(logits.argmax()), float(1 / np.exp(logits - logits.max()).sum())
