"""Parsing dialogue acts in any of ConvLab's formats into `Act`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from trippy_dst.adapters.booking import infer_booking_domain, rewrite_booking_act
from trippy_dst.adapters.slot_names import BOOKING_DOMAIN, normalize_slot_name, to_unified_slot, to_unified_value
from trippy_dst.core.dialogue import MAX_UTTERANCE_CHARACTERS, Act, BeliefState, split_slot_key
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema

_UNIFIED_GROUPS = ("categorical", "non-categorical", "binary")
_LIST_TYPES = (list, tuple)


def parse_acts(content: Any, schema: Schema) -> tuple[Act, ...]:
    """Return the acts in `content` with the slot names of `schema`; raise InputError if one is malformed.

    `content` is a unified or legacy list, a unified dict, a `Domain-Intent` dict, or None. Booking acts keep the
    domain `booking`.
    """
    return () if content is None else _normalize_acts(_flatten_acts(content), schema)


def read_acts(
    content: Any, schema: Schema, belief_state: BeliefState | None = None, recent_domains: Sequence[str] = ()
) -> tuple[Act, ...]:
    """Return `parse_acts(content, schema)` with legacy Booking acts rewritten to their domain.

    An act whose domain is ambiguous keeps the domain `booking`, and can be read again with more context.

    Args:
        content: acts in any format that `parse_acts` accepts.
        schema: provides the slot names and the domains.
        belief_state: the state before the acts.
        recent_domains: the domains of earlier turns, newest first.
    """
    acts = parse_acts(content, schema)
    if not any(act.domain == BOOKING_DOMAIN or act.intent == "offerbooked" for act in acts):
        return acts
    if any(slot.domain == BOOKING_DOMAIN for slot in schema.slots):
        return acts
    domain = infer_booking_domain(acts, schema, belief_state or {}, recent_domains)
    return _normalize_acts((rewritten for act in acts for rewritten in rewrite_booking_act(act, domain)), schema)


def _flatten_acts(content: Any) -> Iterator[Sequence[str]]:
    """Yield each act in `content` as (intent, domain, slot, value)."""
    if isinstance(content, _LIST_TYPES):
        yield from map(_validate_act, content)
        return
    if not isinstance(content, Mapping):
        raise InputError(
            f"acts must be a list of [intent, domain, slot, value] or a dict of acts, not {content!r:.120}"
        )
    for key, group in content.items():
        is_valid_key = isinstance(key, str) and (key in _UNIFIED_GROUPS or "-" in key)
        if not is_valid_key or not isinstance(group, _LIST_TYPES):
            raise InputError(
                f"a dict of acts maps {', '.join(_UNIFIED_GROUPS)} or 'Domain-Intent' to lists, "
                f"not {key!r:.60} to {group!r:.120}"
            )
        if key in _UNIFIED_GROUPS:
            yield from map(_validate_act, group)
            continue
        domain, _, intent = key.rpartition("-")
        for pair in group or [["", ""]]:
            if not isinstance(pair, _LIST_TYPES) or len(pair) != 2:
                raise InputError(f"each act under {key!r:.60} must be [slot, value], not {pair!r:.120}")
            yield _validate_act([intent, domain, *pair])


def _validate_act(act: Any) -> Sequence[str]:
    """Return the list or dict `act` as four strings; raise InputError if it is malformed or too long."""
    fields = act
    if not isinstance(act, _LIST_TYPES) and isinstance(act, Mapping):
        fields = [act.get("intent"), act.get("domain"), act.get("slot", ""), act.get("value", "")]
    if isinstance(fields, _LIST_TYPES) and len(fields) == 4:
        intent, domain, slot, value = fields
        # Policies pass counts as numbers.
        value = str(value) if type(value) in (int, float) else value
        if all(isinstance(field, str) for field in (intent, domain, slot, value)) and intent.strip():
            if len(intent) + len(domain) + len(slot) + len(value) > MAX_UTTERANCE_CHARACTERS:
                raise InputError(f"an act is over the limit of {MAX_UTTERANCE_CHARACTERS:,} characters: {act!r:.120}")
            return intent, domain, slot, value
    raise InputError(f"an act must be [intent, domain, slot, value], all strings, not {act!r:.120}")


def _normalize_acts(acts: Iterable[Sequence[str]], schema: Schema) -> tuple[Act, ...]:
    resolve_slot = _build_slot_resolver(tuple(schema.slot_indices))
    return tuple(
        Act(intent.strip().lower(), *resolve_slot(domain, slot), to_unified_value(value))
        for intent, domain, slot, value in acts
    )


@lru_cache(maxsize=64)
def _build_slot_resolver(slot_keys: tuple[str, ...]) -> Callable[[str, str], tuple[str, str]]:
    """Return a function that maps an act's domain and slot to their names in `slot_keys`, in constant time.

    The schema's names take precedence over MultiWOZ's, so that a schema with a slot `price` keeps it.
    """
    schema_slots = list(map(split_slot_key, slot_keys))
    exact_names = set(schema_slots)
    names = {(domain, normalize_slot_name(name)): name for domain, name in schema_slots}

    @lru_cache(maxsize=256)
    def resolve_slot(domain: str, slot: str) -> tuple[str, str]:
        domain, slot = domain.strip().lower(), slot.strip().lower()
        if (domain, slot) in exact_names:
            return domain, slot
        if name := names.get((domain, normalize_slot_name(slot))):
            return domain, name
        unified = to_unified_slot(domain, slot)
        return domain, slot if unified is None else names.get((domain, normalize_slot_name(unified)), unified)

    return resolve_slot
