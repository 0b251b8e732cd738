"""Generated turns in which the system asks for a schema's slots one by one and reads the values back."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from trippy_dst.core.dialogue import DONTCARE, Act, BeliefState, Turn
from trippy_dst.core.schema import Slot
from trippy_dst.training.datasets.schema_guided.surface_forms import sample_surface_form

_TEMPLATES = json.loads(Path(__file__).with_name("form_templates.json").read_text(encoding="utf-8"))
_AFFIRM, _NEGATE = Act("affirm", "general"), Act("negate", "general")


class FormFiller:
    """Generates the turns from templates, with values from `example_values` or by the slot's kind."""

    def __init__(self, example_values: Mapping[str, Sequence[str]], rng: random.Random) -> None:
        self._example_values, self._rng = example_values, rng

    def generate_turns(self, slots: Sequence[Slot], state: BeliefState) -> list[Turn]:
        """Return turns that continue a dialogue whose last state is `state`."""
        rng = self._rng
        turns: list[Turn] = []
        values = {slot.key: sample_surface_form(slot, self._example_values, rng) or "" for slot in slots}
        pending = [slot for slot in rng.sample(slots, len(slots)) if values[slot.key] and slot.key not in state]
        while pending and len(turns) < 4:
            slot = pending.pop()
            turn = self._answer_question(slot, values[slot.key], state)
            if pending and pending[-1].kind != "boolean" and rng.random() < 0.2:
                other = pending.pop()
                statement = self._render("statement", other, value=values[other.key])
                if rng.random() < 0.6:
                    turn = replace(turn, user=turn.user + self._render("conjunction") + statement)
                else:
                    turn = replace(turn, user=statement, state=state, user_acts=())
                turn = replace(turn, state={**(turn.state or {}), other.key: values[other.key]})
            turns.append(turn)
            state = turn.state or {}
        filled = [slot for slot in slots if state.get(slot.key, DONTCARE) != DONTCARE]
        return [*turns, self._answer_summary(filled, state)] if filled and rng.random() < 0.6 else turns

    def _answer_question(self, slot: Slot, value: str, state: BeliefState) -> Turn:
        system, random_value = self._render("question", slot), self._rng.random()
        if slot.values and self._rng.random() < 0.6:
            system += " " + self._render("options", options=f"{', '.join(slot.values[:-1])} or {slot.values[-1]}")
        acts: tuple[Act, ...] = ()
        if random_value < 0.1:
            user, value = self._render("no_answer"), ""
        elif random_value < 0.17:
            user, value = self._render("dontcare"), DONTCARE
        elif slot.kind == "boolean":
            is_true = value in ("yes", "true")
            user, acts = self._render("yes" if is_true else "no"), (_AFFIRM if is_true else _NEGATE,)
        else:
            user = self._render("answer", value=value)
        request = Act("request", slot.domain, slot.name)
        return Turn(user, system, (request,), state | {slot.key: value} if value else state, acts)

    def _answer_summary(self, slots: list[Slot], state: BeliefState) -> Turn:
        rng, values = self._rng, {slot.key: state[slot.key].partition("|")[0] for slot in slots}
        lines = [f"{self._name_slot(slot)}: {values[slot.key]}" for slot in slots]
        system = self._render("summary", values=rng.choice(["; ", ", ", "\n- "]).join(lines))
        system_acts = tuple(Act("confirm", slot.domain, slot.name, values[slot.key]) for slot in slots)
        slot, reply = rng.choice(slots), rng.choice(["accept", "accept", "reject", "correction", "revision", "removal"])
        value = sample_surface_form(slot, self._example_values, rng)
        if reply in ("correction", "revision"):
            if value is None or slot.kind == "boolean" or value in values.values():
                reply = "accept"
            else:
                state = state | {slot.key: value}
        elif reply == "removal":
            state = {key: label for key, label in state.items() if key != slot.key}
        statement = self._render("statement", slot, value=value)
        user = self._render(reply, slot, value=value, previous=values[slot.key], statement=statement)
        acts = {"accept": (_AFFIRM,), "reject": (_NEGATE,), "correction": (_NEGATE,)}.get(reply, ())
        return Turn(user, system, system_acts, state, acts)

    def _render(self, template_name: str, slot: Slot | None = None, **fields: str | None) -> str:
        name = self._name_slot(slot, may_describe=template_name == "question") if slot else None
        return self._rng.choice(_TEMPLATES[template_name]).format(slot=name, **fields)

    def _name_slot(self, slot: Slot, may_describe: bool = False) -> str:
        if slot.description and (may_describe or len(slot.description.split()) < 4) and self._rng.random() < 0.7:
            return slot.description.rstrip(".?")
        return slot.get_title().rpartition(", ")[2]
