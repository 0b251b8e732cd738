"""Applying a user's acts, from an NLU or a simulator without NLG, to the belief state."""

import re
from collections.abc import Sequence

from trippy_dst.core.dialogue import Act, BeliefState
from trippy_dst.core.gates import Mechanism
from trippy_dst.core.normalization import ValueNormalizer
from trippy_dst.core.predictions import SlotUpdate, TurnPrediction
from trippy_dst.core.schema import Schema

_REFERENCE_PATTERN = re.compile(r"\bthe same\b|^same\b")


def apply_user_acts(
    acts: tuple[Act, ...], prediction: TurnPrediction, schema: Schema, normalizers: Sequence[ValueNormalizer]
) -> TurnPrediction:
    """Return `prediction` with `acts` applied. An act's value overrides the predicted one.

    Args:
        acts: the user's acts, with the slot names of `schema`.
        prediction: the model's prediction from the text of the same turn.
        schema: the tracked slots.
        normalizers: one for each slot of `schema`.
    """
    state, changes = dict(prediction.state), {change.slot_key: change for change in prediction.changes}
    informed_keys = dict.fromkeys(act.slot_key for act in prediction.user_acts if act.value)
    other_acts = []
    for act in acts:
        if act.intent != "inform" or not act.value or act.slot_key not in schema.slot_indices:
            other_acts.append(act)
            continue
        update = _build_slot_update(act, state, schema, normalizers[schema.slot_indices[act.slot_key]])
        # A reference does not override a value that the model resolved from the text.
        if update is None or (update.mechanism == Mechanism.REFER and act.slot_key in informed_keys):
            continue
        if update.value != state.get(act.slot_key):
            state[act.slot_key], changes[act.slot_key] = update.value, update
        informed_keys[act.slot_key] = None
    informs = [Act("inform", slot.domain, slot.name, state[slot.key]) for slot in map(schema.get_slot, informed_keys)]
    return prediction._replace(
        state=state,
        changes=[change for key, change in changes.items() if change.value != prediction.previous_state.get(key, "")],
        user_acts=list(dict.fromkeys([*informs, *other_acts, *(act for act in prediction.user_acts if not act.value)])),
    )


def is_reference(value: str, schema: Schema) -> bool:
    """Return whether `value` refers to another slot of `schema`, as `the same day` or `the restaurant` does."""
    value = value.lower()
    return bool(_REFERENCE_PATTERN.search(value)) or (value.startswith("the ") and value[4:] in schema.domains)


def _build_slot_update(act: Act, state: BeliefState, schema: Schema, normalizer: ValueNormalizer) -> SlotUpdate | None:
    """Return the update for the inform `act`, or None if its value is invalid or an ambiguous reference."""
    if not is_reference(act.value, schema):
        value = normalizer.normalize_value(act.value)
        return SlotUpdate(act.slot_key, value, Mechanism.ACT, "user", 1.0) if value else None
    named_domains = schema.domains.intersection(act.value.lower().split()) - {act.domain}
    sources = (schema.slots[index] for index in schema.refer_source_indices[schema.slot_indices[act.slot_key]])
    source_keys = [
        slot.key for slot in sources if slot.key in state and slot.domain in (named_domains or schema.domains)
    ]
    if len({state[key] for key in source_keys}) != 1:
        return None
    value = normalizer.normalize_value(state[source_keys[0]], [state[source_keys[0]]])
    return SlotUpdate(act.slot_key, value, Mechanism.REFER, source_keys[0], 1.0) if value else None
