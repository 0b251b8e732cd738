"""The mutable state of a synthetic dialogue: its turns, belief state and active domain."""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto

from trippy_dst.core.dialogue import DONTCARE, Act, BeliefState, Turn
from trippy_dst.multiwoz.synthetic.value_sampler import AMENITY_SLOTS, TIME_SLOTS, SlotValue, ValueSampler

_OPPOSITE_SLOTS = {
    "departure": "destination",
    "destination": "departure",
    "leave at": "arrive by",
    "arrive by": "leave at",
}
_GRAMMAR_CORRECTIONS = [
    (re.compile(r" ([,.?!;])"), r"\1"),
    (re.compile(r"([,.?!])[,.](?!\.)"), r"\1"),
    (re.compile(r"\b(the) the\b", re.IGNORECASE), r"\1"),
    (re.compile(r"\b([Aa]) (?!one|eu|u[knrst])(?=[aeiouAIO]|E[^u]|8)(?![Aa]nd )"), r"\1n "),
    (re.compile(r"(?<![\d:.])\b(1|one) people"), r"\1 person"),
    (re.compile(r"(?<![\d:.])\b(1|one) (night|day|star|ticket|seat|guest|adult|passenger)s"), r"\1 \2"),
]
_DOUBLE_NEGATIVE = re.compile(r"\b(not|never) (not|no) ", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(?:^|(?<=[.?!] )(?<!\.m\. ))[a-z]")


class SystemStyle(Enum):
    """The style of system utterances: fluent text, the output of a template NLG, or none."""

    NATURAL = auto()
    TEMPLATED = auto()
    EMPTY = auto()


class DialogueBuilder:
    """Accumulates labelled turns, with values from `sampler` and system utterances in `system_style`."""

    def __init__(self, sampler: ValueSampler, system_style: SystemStyle) -> None:
        self.sampler = sampler
        self.rng = sampler.rng
        self.system_style = system_style
        self.turns: list[Turn] = []
        self.state: BeliefState = {}
        self.opened_domains: list[str] = []
        self.active_domain = ""
        """The domain of a turn that names none; '' if that is ambiguous."""
        self.offered_domains: set[str] = set()
        """Domains with an offer. Until a name is set, booking details would imply that the offer is accepted."""
        self.refer_probability = 0.55
        """The probability of referring to another domain's value when one is available."""
        self.is_finished = False
        self.is_valid = True
        """False if any turn's text does not express its label; the dialogue is then discarded."""
        self._system_turn: tuple[str, tuple[Act, ...]] = ("", ())

    def sample_bool(self, probability: float) -> bool:
        """Return True with the given `probability`."""
        return self.rng.random() < probability

    def sample_weighted[Option](self, weights: Mapping[Option, float]) -> Option:
        """Return a key of `weights`, sampled in proportion to its value."""
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def render(self, rule: str, domain: str | None = None, **fields: str) -> str:
        """Expand the template `rule` with `fields` for `domain` (default: the active domain)."""
        return self.sampler.grammar.expand(rule, self.rng, self.active_domain if domain is None else domain, **fields)

    def has_template(self, rule: str, domain: str) -> bool:
        """Return whether the template `rule` is defined for `domain`."""
        return self.sampler.grammar.has_rule(rule, domain)

    def get_value(self, domain: str, slot: str) -> str:
        """Return the value of `slot` in `domain`, or '' if it is unset or `dontcare`."""
        value = self.state.get(f"{domain}-{slot}", "")
        return "" if value == DONTCARE else value

    def sample_state_values(self, slots: Iterable[str]) -> list[SlotValue]:
        """Return the active domain's values for `slots` in random order, excluding amenities."""
        values = {slot: self.get_value(self.active_domain, slot) for slot in slots if slot not in AMENITY_SLOTS}
        slot_values = [SlotValue(self.active_domain, slot, value, value) for slot, value in values.items() if value]
        self.rng.shuffle(slot_values)
        return slot_values

    def sample_empty_slots(self, domain: str, slots: Iterable[str]) -> list[str]:
        """Return the unset `slots` of `domain` in random order, usually omitting one time slot."""
        empty_slots = [slot for slot in slots if f"{domain}-{slot}" not in self.state]
        self.rng.shuffle(empty_slots)
        time_slots = [slot for slot in empty_slots if slot in TIME_SLOTS]
        if time_slots and self.sample_bool(0.85):
            empty_slots.remove(time_slots[-1])
        return empty_slots

    def sample_value(self, domain: str, slot: str, excluded: Sequence[SlotValue] = ()) -> SlotValue:
        """Sample a value for `slot` of `domain` that differs from its value, the opposite slot's and `excluded`."""
        excluded_values = {
            self.get_value(domain, slot),
            self.get_value(domain, _OPPOSITE_SLOTS.get(slot, slot)),
            *(other.value for other in excluded),
        }
        for _ in range(30):
            slot_value = self.sampler.sample_value(domain, slot)
            if slot_value.value not in excluded_values:
                return slot_value
        self.is_valid = False
        return slot_value

    def activate_domain(self, domain: str) -> None:
        """Make `domain` the active domain and record it as opened."""
        self.active_domain = domain
        if domain not in self.opened_domains:
            self.opened_domains.append(domain)

    def set_system_turn(self, text: str, acts: Iterable[Act] = ()) -> None:
        """Set the system `text` and `acts` that precede the next user turn."""
        if self.system_style is SystemStyle.EMPTY:
            return
        text = _postprocess_text(text)
        if self.system_style is SystemStyle.TEMPLATED:
            text = re.sub(r"([,.?!])(?= |$)", r" \1", text)
        self._system_turn = (text, tuple(acts))

    @property
    def has_system_turn(self) -> bool:
        """Whether a system utterance is pending."""
        return bool(self._system_turn[0])

    def add_user_turn(
        self,
        text: str,
        slot_values: Sequence[SlotValue] = (),
        acts: Iterable[Act] = (),
        deleted_keys: Iterable[str] = (),
    ) -> None:
        """Append a turn that consists of the pending system utterance and a user utterance.

        Args:
            text: The user utterance.
            slot_values: The values to set in the state. Each also becomes an `inform` act.
            acts: Additional user acts.
            deleted_keys: The keys of the slots to delete from the state.
        """
        text = _postprocess_text(
            self._add_distractor(text) if any(item.slot != "name" for item in slot_values) else text
        )
        self.is_valid &= not _DOUBLE_NEGATIVE.search(text)
        for slot_key in deleted_keys:
            del self.state[slot_key]
        for slot_value in slot_values:
            self.state[slot_value.slot_key] = slot_value.value
            # Adjacent words can change the parsed time, as in `at 7 two people`.
            if slot_value.surface_form and self.sampler.slots[slot_value.slot_key].kind == "time":
                self.is_valid &= bool(
                    self.sampler.mention_finder.find_spans(
                        slot_value.slot_key, slot_value.value, f"{self._system_turn[0]} | {text}"
                    )
                )
        inform_acts = [Act("inform", item.domain, item.slot, item.value) for item in slot_values]
        self.turns.append(Turn(text, *self._system_turn, dict(self.state), tuple(dict.fromkeys([*inform_acts, *acts]))))
        self._system_turn = ("", ())

    def _add_distractor(self, text: str) -> str:
        """Randomly extend `text` with words that set no slot, some of which resemble values."""
        random_value = self.rng.random()
        if random_value < 0.06:
            return f"{self.render('filler')} {text}"
        if random_value < 0.14:
            punctuation = "" if text.rstrip().endswith((".", "?", "!")) else "."
            return f"{text}{punctuation} {self.render('remark' if random_value < 0.11 else 'digression')}"
        return text


def _postprocess_text(text: str) -> str:
    text = " ".join(text.split())
    for pattern, replacement in _GRAMMAR_CORRECTIONS:
        text = pattern.sub(replacement, text)
    return _SENTENCE_START.sub(lambda match: match[0].upper(), text)
