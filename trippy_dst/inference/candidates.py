"""The candidate values of a slot: what each mechanism of the triple copy strategy yields for a chunk."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from trippy_dst.core.dialogue import DONTCARE, BeliefState
from trippy_dst.core.gates import GATES, Mechanism, SlotClass, get_referred_value
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.normalization import make_match_key
from trippy_dst.core.predictions import Evidence, SlotUpdate
from trippy_dst.core.relative_values import AnchorContext, is_weekday_slot, parse_relative_span
from trippy_dst.core.schema import PARSED_KINDS, Schema
from trippy_dst.inference.outputs import TurnOutput
from trippy_dst.inference.value_parser import SlotValueParser

_MIN_CLASS_PROBABILITY = 0.02
_MIN_OVERRIDE_PROBABILITY = 0.5
"""The span probability above which a value that is computed from the user's words overrides a class."""


class DecodingContext(NamedTuple):
    """Everything that the slots of one chunk copy from."""

    output: TurnOutput
    memory: InformMemory
    previous_state: BeliefState
    state: BeliefState
    """`previous_state` with the updates of the slots that are already decoded."""
    user_utterance: str
    reference_time: datetime | None
    turn_start_state: BeliefState
    """The state before the turn's first chunk, so that a relative change is applied once."""

    def is_in_user_utterance(self, span: Evidence | None) -> bool:
        """Return whether `span` is in the user utterance of the turn being decoded."""
        return span is not None and span.speaker == "user" and span.utterance == self.user_utterance


class _Proposal(NamedTuple):
    """One mechanism's result. `value` is None if the copied text is not of the slot's kind."""

    value: str | None
    mechanism: Mechanism
    source: str
    probability: float
    evidence: Evidence | None = None


class CandidateExtractor:
    """Extracts the candidate values of slot `slot_index` of `schema`."""

    def __init__(self, schema: Schema, slot_index: int) -> None:
        self._schema, self._slot, self._slot_index = schema, schema.slots[slot_index], slot_index
        self.parser = SlotValueParser(self._slot)
        self._has_relative_values = self._slot.kind in PARSED_KINDS or is_weekday_slot(self._slot)

    def extract_candidates(self, context: DecodingContext) -> tuple[list[SlotUpdate], float]:
        """Return one update for each probable class and span, and the total probability of the invalid values.

        An update's confidence is its uncalibrated probability.
        """
        candidates, invalid_probability = [], 0.0
        for value, mechanism, source, probability, evidence in self._iterate_proposals(context):
            value = self.parser.restrict_value(value, context.reference_time)
            if value is None:
                invalid_probability += probability
            elif make_match_key(value) or mechanism in (Mechanism.DELETE, Mechanism.CATEGORICAL):
                candidates.append(SlotUpdate(self._slot.key, value, mechanism, source, probability, evidence))
        return candidates, invalid_probability

    def find_evidence(self, value: str, context: DecodingContext) -> Evidence | None:
        """Return the most probable span whose text has `value`, or None."""
        for span, _ in context.output.find_spans(self._slot_index):
            if self.parser.parse_text(span.surface_form, (), context.reference_time) == value:
                return span
        return None

    def _iterate_proposals(self, context: DecodingContext) -> Iterator[_Proposal]:
        slot, parser, reference_time = self._slot, self.parser, context.reference_time
        quantity = self._find_user_quantity(context) if slot.kind == "number" and slot.values else None
        relative = self._find_relative_value(context) if self._has_relative_values else None
        for (mechanism, argument), probability in self._iterate_probable_classes(context.output):
            if relative and mechanism in (Mechanism.CATEGORICAL, Mechanism.REFER):
                yield _Proposal(relative[1], Mechanism.SPAN, "user", probability, relative[0])
            elif mechanism == Mechanism.SPAN:
                for span, value, span_probability in self._iterate_spans(context):
                    yield _Proposal(value, mechanism, span.speaker, probability * span_probability, span)
            elif mechanism == Mechanism.INFORM:
                if offer := context.memory.get_single_offer(slot.key):
                    yield _Proposal(parser.parse_text(offer, [offer], reference_time), mechanism, "system", probability)
            elif mechanism == Mechanism.REFER:
                if text := get_referred_value(slot.key, argument, context.previous_state, context.state):
                    yield _Proposal(parser.parse_text(text, [text], reference_time), mechanism, argument, probability)
            elif mechanism == Mechanism.CATEGORICAL:
                # In a strict slot, a class such as `5+` stands for quantities that are not listed themselves.
                if quantity and (argument.replace(".", "").isdecimal() or not slot.strict):
                    span, value = quantity
                    mechanism = mechanism if value in slot.values else Mechanism.SPAN
                    yield _Proposal(value, mechanism, span.speaker, probability, span)
                else:
                    value = argument if slot.strict else parser.resolve_listed_value(argument, reference_time)
                    yield _Proposal(value, mechanism, "user", probability)
            elif mechanism != Mechanism.NONE:
                yield _Proposal(DONTCARE if mechanism == Mechanism.DONTCARE else "", mechanism, "user", probability)

    def _iterate_probable_classes(self, output: TurnOutput) -> Iterator[tuple[SlotClass, float]]:
        """Yield the probable entries of `build_slot_classes`, without building that list: it is quadratic in slots."""
        sources, values = self._schema.refer_source_indices[self._slot_index], self._slot.values
        values_start = len(GATES) + len(sources)
        probabilities = output.gate_probabilities[self._slot_index, : values_start + len(values)]
        for index in (probabilities >= _MIN_CLASS_PROBABILITY).nonzero()[0].tolist():
            if index < len(GATES):
                slot_class = GATES[index], ""
            elif index < values_start:
                slot_class = Mechanism.REFER, self._schema.slots[sources[index - len(GATES)]].key
            else:
                slot_class = Mechanism.CATEGORICAL, values[index - values_start]
            yield slot_class, float(probabilities[index])

    def _iterate_spans(self, context: DecodingContext) -> Iterator[tuple[Evidence, str | None, float]]:
        """Yield each probable span with its value and probability."""
        slot, output, state = self._slot, context.output, context.state
        offers = context.memory.offers.get(slot.key, [])
        if slot.kind not in PARSED_KINDS:
            # The state's values are already normalized, so a repetition or a copy keeps their spelling.
            offers = [*offers, *(state[key] for key in (slot.key, *(slot.refers_to or ())) if key in state)]
        for span, probability in output.find_spans(self._slot_index):
            if self._has_relative_values and (relative := self._parse_relative_span(span, context)):
                yield *relative, probability
                continue
            span_offers = offers
            if slot.verbatim and slot.key in state and context.is_in_user_utterance(span):
                # The user may be correcting the spelling of the current value, which the system's acts may repeat.
                span_offers = [offer for offer in offers if offer.lower() != state[slot.key].lower()]
            history = output.iterate_history(span)
            yield *self.parser.parse_span(span, history, span_offers, context.reference_time), probability

    def _parse_relative_span(self, span: Evidence, context: DecodingContext) -> tuple[Evidence, str | None] | None:
        """Return the relative expression that `span` overlaps and its value, or None if there is none."""
        history = context.output.iterate_history(span)
        anchors = AnchorContext(self._schema, context.turn_start_state, context.state, history, context.reference_time)
        parsed = parse_relative_span(self._slot, span.utterance, span.start, span.end, anchors)
        if parsed is None:
            return None
        # The change that an earlier utterance states is already in the state.
        value = parsed.value if context.is_in_user_utterance(span) else None
        return span._replace(start=parsed.start, end=parsed.end), value

    def _find_relative_value(self, context: DecodingContext) -> tuple[Evidence, str | None] | None:
        """Return the user's relative expression that has most of the span probability, and its value or None."""
        totals: dict[tuple[Evidence, str | None], float] = defaultdict(float)
        for span, probability in context.output.find_spans(self._slot_index):
            if context.is_in_user_utterance(span) and (relative := self._parse_relative_span(span, context)):
                totals[relative] += probability
        return next((relative for relative, total in totals.items() if total > _MIN_OVERRIDE_PROBABILITY), None)

    def _find_user_quantity(self, context: DecodingContext) -> tuple[Evidence, str] | None:
        """Return the user's quantity that has most of the span probability. It overrides the categorical classes."""
        totals: dict[tuple[Evidence, str], float] = defaultdict(float)
        for span, value, probability in self._iterate_spans(context):
            if value and span.speaker == "user":
                totals[span, value] += probability
        return next((quantity for quantity, total in totals.items() if total > _MIN_OVERRIDE_PROBABILITY), None)
