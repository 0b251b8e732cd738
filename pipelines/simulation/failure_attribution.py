"""Attribution of a failed dialogue to a component, from the divergences between predicted and gold states."""

from collections.abc import Iterator
from functools import partial

from trippy_dst.adapters.slot_names import DATABASE_FIELDS
from trippy_dst.core.dialogue import DONTCARE, Act, split_slot_key
from trippy_dst.core.normalization import split_words
from trippy_dst.pipelines.simulation.transcript import (
    ActList,
    Attribution,
    DialogueResult,
    Failure,
    SimulatedTurn,
    StateDivergence,
)


def attribute_failure(turns: list[SimulatedTurn], result: DialogueResult) -> Failure | None:
    """Diagnose the dialogue `turns`, or return None if `result` is a strict success.

    The tracker is responsible only for a divergence that the policy acted on before it was corrected.
    """
    if result.strict_success:
        return None
    divergences = list(_find_divergences(turns))
    decisive = next((item for item in divergences if _is_decisive(item, result.failed_domains, turns)), None)
    attribution: Attribution = "error" if result.error else "policy"
    cause = None
    if decisive and not result.error:
        prediction = (decisive.slot_key, decisive.predicted_value)
        cause = next(item for item in divergences if (item.slot_key, item.predicted_value) == prediction)
        attribution = "nlg" if _is_nlg_error(cause, turns) else "tracker"
    return Failure(attribution=attribution, first_divergence=next(iter(divergences), None), cause=cause)


def _find_divergences(turns: list[SimulatedTurn]) -> Iterator[StateDivergence]:
    """Yield each divergence once for every turn in which it persists."""
    offers: set[tuple[str, str]] = set()
    for turn_number, turn in enumerate(turns, start=1):
        system_acts = _parse_acts(turn.system_acts)
        nooffer_slot_keys = {act.slot_key for act in system_acts if act.intent == "nooffer"}
        for slot_key in {**turn.gold_state, **turn.predicted_state}:
            gold, predicted = turn.gold_state.get(slot_key, ""), turn.predicted_state.get(slot_key, "")
            if _normalize_constraint(gold) == _normalize_constraint(predicted):
                continue
            build_divergence = partial(
                StateDivergence, turn_number=turn_number, slot_key=slot_key, gold_value=gold, predicted_value=predicted
            )
            if gold:
                yield build_divergence(kind="wrong value" if predicted else "missed value")
            elif not _is_implied_value(slot_key, predicted, offers) or slot_key in nooffer_slot_keys:
                yield build_divergence(kind="unsaid value")
        for slot_key in _get_requested_slots(turn.gold_acts):
            if slot_key not in _get_requested_slots(turn.predicted_acts):
                yield StateDivergence(turn_number=turn_number, slot_key=slot_key, kind="missed request")
        offers.update((act.slot_key, act.value.lower()) for act in system_acts if act.intent != "nooffer")


def _normalize_constraint(value: str) -> str:
    """Map `dontcare` to the empty value, since both match the same database rows."""
    return "" if value == DONTCARE else value.lower()


def _is_implied_value(slot_key: str, value: str, offers: set[tuple[str, str]]) -> bool:
    """Return whether `value` is an accepted offer or a taxi endpoint, which the simulator's acts omit."""
    return (slot_key, value.lower()) in offers or slot_key in ("taxi-departure", "taxi-destination")


def _is_decisive(divergence: StateDivergence, failed_domains: list[str], turns: list[SimulatedTurn]) -> bool:
    """Return whether the policy acted on `divergence` in a way that can cause a domain to fail."""
    turn_number, domain = divergence.turn_number, split_slot_key(divergence.slot_key).domain
    turn = turns[turn_number - 1]
    system_intents = {act.intent for act in _parse_acts(turn.system_acts) if act.domain == domain}
    if domain not in failed_domains:
        # After a `nooffer`, the user may end the dialogue, which fails the remaining domains.
        return "nooffer" in system_intents and turn_number == len(turns) - 1
    if divergence.kind == "missed request":
        later_turns = turns[turn_number:]
        return not any(divergence.slot_key in _get_requested_slots(later.predicted_acts) for later in later_turns)
    return (
        turn_number == len(turns)
        or not system_intents.isdisjoint({"book", "nooffer"})
        or any(slot_key.startswith(f"{domain}-") for slot_key in _get_requested_slots(turn.predicted_acts))
    )


def _is_nlg_error(divergence: StateDivergence, turns: list[SimulatedTurn]) -> bool:
    """Return whether the predicted value is a database value that is in the user's utterance but not in its acts."""
    from trippy_dst.adapters.convlab.database import get_shared_database

    value = divergence.predicted_value.lower()
    domain, slot_name = split_slot_key(divergence.slot_key)
    # `hotel`, `no` and `2` also occur in utterances in which they are not values.
    if len(value) < 4 or value == domain or domain == "taxi":
        return False
    turn = next(turn for turn in turns if turn.predicted_state.get(divergence.slot_key) == divergence.predicted_value)
    field = DATABASE_FIELDS.get(slot_name, slot_name)
    return (
        f" {' '.join(split_words(value))} " in f" {' '.join(split_words(turn.user_utterance))} "
        and not any(value in act.value.lower() for act in _parse_acts(turn.gold_acts))
        and any(str(row.get(field)).lower() == value for row in get_shared_database().dbs.get(domain, ()))
    )


def _parse_acts(acts: ActList) -> list[Act]:
    return [Act(*act) for act in acts]


def _get_requested_slots(acts: ActList) -> list[str]:
    return [act.slot_key for act in _parse_acts(acts) if act.intent == "request"]
