"""Inferring the domain of legacy Booking acts, and rewriting them as ConvLab's unified corpus does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from trippy_dst.adapters.slot_names import BOOKING_DOMAIN, normalize_slot_name
from trippy_dst.core.dialogue import Act, BeliefState, split_slot_key
from trippy_dst.core.normalization import make_match_key
from trippy_dst.core.schema import Schema


def infer_booking_domain(
    acts: Sequence[Act], schema: Schema, belief_state: BeliefState, recent_domains: Sequence[str]
) -> str:
    """Return the domain of `schema` that the Booking acts in `acts` belong to, or `booking` if it is ambiguous.

    The domains with booking slots are filtered by `acts`, then `recent_domains`, then `belief_state`. A filter that
    would leave no candidate is skipped.
    """
    bookable_domains = {slot.domain for slot in schema.slots if slot.name.startswith("book")}
    candidates = bookable_domains or {slot.domain for slot in schema.slots}
    for domains in _generate_domain_filters(acts, schema, belief_state, recent_domains):
        if len(candidates) == 1:
            break
        candidates = candidates & domains or candidates
    return min(candidates) if len(candidates) == 1 else BOOKING_DOMAIN


def _generate_domain_filters(
    acts: Sequence[Act], schema: Schema, belief_state: BeliefState, recent_domains: Sequence[str]
) -> Iterator[set[str]]:
    """Yield sets of possible domains, the most reliable first."""
    domains_by_slot = defaultdict(set)
    for slot in schema.slots:
        domains_by_slot[normalize_slot_name(slot.name)].add(slot.domain)
    domains_by_name = None
    for slot_name, value in dict.fromkeys(act[2:] for act in acts if act.domain == BOOKING_DOMAIN and act.slot):
        yield domains_by_slot[normalize_slot_name(slot_name)]
        if slot_name == "name" and (match_key := make_match_key(value)):
            domains_by_name = domains_by_name or _index_entity_names(schema, belief_state)
            yield domains_by_name[match_key]
    yield {act.domain for act in acts}
    for domain in recent_domains:
        yield {domain}
    filled_slots = [split_slot_key(key) for key in belief_state]
    yield {domain for domain, _ in filled_slots}
    yield {domain for domain, name in filled_slots if name.startswith("book")}


def _index_entity_names(schema: Schema, belief_state: BeliefState) -> defaultdict[str, set[str]]:
    """Map the match key of each current or known value of a `name` slot to the domains that have it."""
    domains_by_name = defaultdict(set)
    for slot in schema.slots:
        if normalize_slot_name(slot.name) == "name":
            for value in (belief_state.get(slot.key, ""), *slot.known_values):
                domains_by_name[make_match_key(value)].add(slot.domain)
    return domains_by_name


def rewrite_booking_act(act: Act, domain: str) -> list[Act]:
    """Return `act` as unified acts of `domain`: `Book Booking Ref X` gives a `book` act and `inform ref X`.

    An act that is not about a booking is returned unchanged.
    """
    if act.domain == BOOKING_DOMAIN:
        if domain == BOOKING_DOMAIN:
            return [act]
        act = act._replace(domain=domain)
        if act.intent == "inform":
            return [act._replace(intent="offerbook")] if act.slot else []
        if act.intent != "book":
            return [act]
    elif act.intent != "offerbooked":
        return [act]
    book_acts = [Act("book", act.domain)] if act.slot in ("", "ref") else []
    return [*book_acts, act._replace(intent="inform")] if act.slot else book_acts
