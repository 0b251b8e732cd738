"""Decodes network outputs into at most one update per slot, and applies the updates to the belief state."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from trippy_dst.core.dialogue import DONTCARE, Act, BeliefState, split_slot_key
from trippy_dst.core.gates import GATES, NONE_INDEX, Mechanism
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.normalization import ValueNormalizer, make_match_key
from trippy_dst.core.predictions import SlotUpdate, TurnPrediction
from trippy_dst.core.relative_values import has_end_day
from trippy_dst.core.schema import PARSED_KINDS, Schema, Slot
from trippy_dst.inference.candidates import CandidateExtractor, DecodingContext
from trippy_dst.inference.outputs import TurnOutput

_MIN_DELETE_PROBABILITY = 0.5
_MAX_INVALID_RATIO = 3.0
"""A slot is unchanged if the values that it cannot take are this many times as probable as its best valid value."""
_MIN_RESTATEMENT_PROBABILITY = 0.5
"""The mention probability from which an unchanged value is reported as an `inform` act."""
_DEFERRED_REFER_PROBABILITY = 0.3
"""Above this, a slot is decoded after the others, since the slot that it copies may be set in the same turn."""


@dataclass(frozen=True)
class Thresholds:
    """The decoder's probability thresholds and Platt scaling parameters, tuned on validation dialogues."""

    fill: float = 0.5
    """A slot changes only if its gates other than `none` sum to more than this."""
    late_fill: float = 0.5
    """The same for an empty slot that the turn does not mention."""
    mention: float = field(default=0.3, metadata={"json_key": "touched"})
    """A filled slot changes only if its mention probability exceeds this."""
    act: float = 0.5
    confidence_slope: float = 1.0
    confidence_shift: float = 0.0

    def calibrate_confidence(self, probability: float) -> float:
        """Apply Platt scaling to `probability`."""
        probability = min(max(probability, 1e-4), 1 - 1e-4)
        logit = math.log(probability / (1 - probability))
        return 1 / (1 + math.exp(-self.confidence_slope * logit - self.confidence_shift))


class Decoder:
    """Decodes the outputs of any method for the slots, acts and intents of `schema`. It is stateless."""

    def __init__(self, schema: Schema, thresholds: Thresholds) -> None:
        self.schema, self.thresholds = schema, thresholds

    @cached_property
    def _extractors(self) -> list[CandidateExtractor]:
        return [CandidateExtractor(self.schema, index) for index in range(len(self.schema.slots))]

    @cached_property
    def normalizers(self) -> list[ValueNormalizer]:
        """Each slot's normalizer, in schema order."""
        return [extractor.parser.normalizer for extractor in self._extractors]

    def decode_turn(
        self,
        outputs: list[TurnOutput],
        memory: InformMemory,
        previous_state: BeliefState,
        user_utterance: str = "",
        reference_time: datetime | None = None,
    ) -> TurnPrediction:
        """Return the prediction for one turn.

        Args:
            outputs: the outputs of the turn's chunks, in order. A later chunk overrides an earlier one.
            memory: the inform memory of the turn's system acts.
            previous_state: the belief state before the turn. It is not modified.
            user_utterance: the turn's user utterance. Only a span in it corrects the spelling of a verbatim value.
            reference_time: what relative dates and times are resolved against; see `SlotValueParser`.
        """
        schema, state = self.schema, dict(previous_state)
        updates: dict[str, SlotUpdate] = {}
        acts: dict[Act, None] = {}
        for output in outputs:
            context = DecodingContext(
                output, memory, state, dict(state), user_utterance, reference_time, previous_state
            )
            act_indices = (output.act_probabilities[: len(schema.acts)] > self.thresholds.act).nonzero()[0]
            chunk_acts = [schema.acts[index] for index in act_indices]
            updates.update((one.slot_key, one) for one in self._decode_chunk(context, _is_refusal(chunk_acts)))
            state = context.state
            acts.update(dict.fromkeys(chunk_acts))
        informs = [Act._make(["inform", *split_slot_key(key), state[key]]) for key in updates if key in state]
        informed_domains = {act.domain for act in informs}
        other_acts = [act for act in acts if act.intent != "inform" or act.slot or act.domain not in informed_domains]
        changes = [update for key, update in updates.items() if update.value != previous_state.get(key, "")]
        intent = schema.intents[outputs[-1].intent_logits.argmax()] if schema.intents and outputs else None
        return TurnPrediction(state, changes, informs + other_acts, intent, previous_state)

    def resolve_user_act(self, act: Act, reference_time: datetime | None) -> Act | None:
        """Return `act` with its date, time or number resolved against `reference_time`; None if it is invalid."""
        index = self.schema.slot_indices.get(act.slot_key)
        if (
            index is None
            or act.intent != "inform"
            or not act.value
            or self.schema.slots[index].kind not in PARSED_KINDS
        ):
            return act
        parser = self._extractors[index].parser
        value = parser.restrict_value(parser.parse_text(act.value, (), reference_time), reference_time)
        if value and re.fullmatch(r"1[01]:\d\d", value):
            # `apply_user_acts` normalizes the value again, and must not apply `earliest_hour` to it.
            value += " am"
        return act._replace(value=value) if value else None

    def _decode_chunk(self, context: DecodingContext, is_refusal: bool) -> list[SlotUpdate]:
        """Return the updates of one chunk, and apply them to `context.state`. A refusal copies no system value."""
        updates = []
        for index in self._select_active_slots(context):
            slot = self.schema.slots[index]
            previous_value = context.previous_state.get(slot.key, "")
            update = self._decode_slot(index, context)
            if update is None or not (update.value or previous_value) or (is_refusal and update.source == "system"):
                continue
            if _is_restatement(slot, update, previous_value, context):
                if context.output.mention_probabilities[index] < _MIN_RESTATEMENT_PROBABILITY:
                    continue
                update = update._replace(value=previous_value)
            updates.append(update)
            _set_slot_value(context.state, slot.key, update.value)
        for update in self._find_conflicting_updates(updates, context.previous_state):
            updates.remove(update)
            _set_slot_value(context.state, update.slot_key, context.previous_state.get(update.slot_key, ""))
        return updates

    def _select_active_slots(self, context: DecodingContext) -> list[int]:
        """Return the indices of the slots whose probabilities exceed the thresholds, in decoding order."""
        thresholds, schema, gates = self.thresholds, self.schema, context.output.gate_probabilities
        rows = zip(
            schema.slots,
            (1 - gates[:, NONE_INDEX]).tolist(),
            context.output.mention_probabilities.tolist(),
            strict=False,
        )
        indices = [
            index
            for index, (slot, fill, mention) in enumerate(rows)
            if fill > thresholds.fill
            and (mention > thresholds.mention or (fill > thresholds.late_fill and slot.key not in context.state))
        ]

        def is_deferred(index: int) -> bool:
            refer_probabilities = gates[index, len(GATES) : len(GATES) + len(schema.refer_source_indices[index])]
            return sum(refer_probabilities.tolist()) > _DEFERRED_REFER_PROBABILITY

        # A stay that is given by its end day needs the start day.
        return sorted(
            indices, key=lambda index: (has_end_day(schema.slots[index], context.user_utterance), is_deferred(index))
        )

    def _decode_slot(self, slot_index: int, context: DecodingContext) -> SlotUpdate | None:
        """Return the value with the highest total probability, attributed to its most probable mechanism."""
        slot, extractor = self.schema.slots[slot_index], self._extractors[slot_index]
        candidates, invalid_probability = extractor.extract_candidates(context)
        groups: dict[str, list[SlotUpdate]] = defaultdict(list)
        totals: dict[str, float] = defaultdict(float)
        for candidate in candidates:
            group_key = candidate.value if candidate.value in slot.values else candidate.value.lower()
            groups[group_key].append(candidate)
            totals[group_key] += candidate.confidence
        best_key = max(totals, key=totals.__getitem__, default="")
        total = totals[best_key]
        if (not best_key and total < _MIN_DELETE_PROBABILITY) or invalid_probability > _MAX_INVALID_RATIO * total:
            return None
        # Of several spellings of a verbatim value, the user's latest one applies.
        best = max(
            groups[best_key],
            key=lambda one: (slot.verbatim and context.is_in_user_utterance(one.evidence), one.confidence),
        )
        if best.mechanism == Mechanism.CATEGORICAL and best.evidence is None:
            evidence = extractor.find_evidence(best.value, context)
            best = best._replace(evidence=evidence, source=evidence.speaker if evidence else "user")
        alternatives = tuple(
            (groups[key][0].value, probability / max(1 - total, probability))
            for key, probability in totals.items()
            if key != best_key and probability
        )
        return best._replace(confidence=self.thresholds.calibrate_confidence(total), alternatives=alternatives)

    def _find_conflicting_updates(self, updates: list[SlotUpdate], previous_state: BeliefState) -> set[SlotUpdate]:
        """Return the less confident update of each pair that gives one new value to two slots that must differ."""
        changes = {
            one.slot_key: one for one in updates if one.value not in ("", DONTCARE, previous_state.get(one.slot_key))
        }
        return {
            min(change, changes[other_key], key=lambda one: (one.confidence, updates.index(one)))
            for key, change in changes.items()
            for other_key in self.schema.get_slot(key).differs_from
            if other_key in changes and make_match_key(change.value) == make_match_key(changes[other_key].value)
        }


def _is_refusal(acts: list[Act]) -> bool:
    """Return whether `acts` contain `negate` and no `affirm`."""
    return {act.intent for act in acts} & {"negate", "affirm"} == {"negate"}


def _set_slot_value(state: BeliefState, slot_key: str, value: str) -> None:
    if value:
        state[slot_key] = value
    else:
        del state[slot_key]


def _is_restatement(slot: Slot, update: SlotUpdate, previous_value: str, context: DecodingContext) -> bool:
    """Return whether `update` repeats `previous_value`, at most in a spelling that is not a correction."""
    # Distinct numbers and listed values can have one match key: `2.5` and `25`, `C` and `C++`.
    if slot.kind == "number" or (update.value in slot.values and previous_value in slot.values):
        return update.value == previous_value
    if slot.verbatim and context.is_in_user_utterance(update.evidence):
        return update.value == previous_value
    if slot.verbatim and update.source != "user":
        return update.value.lower() == previous_value.lower()
    return make_match_key(update.value) == make_match_key(previous_value)
