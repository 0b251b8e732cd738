"""The built-in policy: it dispatches each turn to the domain policies, of which one asks the next question."""

import base64
import hashlib
from collections.abc import Callable
from typing import Any

from trippy_dst.core.dialogue import Act, split_slot_key
from trippy_dst.pipelines.chat.context import DialogueContext, build_general_acts, contains_question
from trippy_dst.pipelines.chat.database import Database
from trippy_dst.pipelines.chat.domain_policy import Booking, DomainPolicy
from trippy_dst.pipelines.chat.turn_interpreter import TurnInterpretation
from trippy_dst.pipelines.chat.user_intents import UserIntent, refers_to_offer

_SMALL_TALK = {UserIntent.THANK, UserIntent.GREET, UserIntent.BYE}
_ANSWERS = {UserIntent.AFFIRM, UserIntent.NEGATE}
_BOOKING_REQUESTS = {UserIntent.BOOK, UserIntent.DISCUSS_BOOKING}


def compute_reference(booking: Booking) -> str:
    """Return a reference derived from `booking`, so that replaying a chat reproduces it."""
    content = repr((booking.domain, booking.row.position, sorted(booking.details.items())))
    return base64.b32encode(hashlib.sha256(content.encode()).digest()).decode()[:6]


class ChatPolicy:
    """A ConvLab policy that searches and books in `database`. `make_reference` computes a booking's reference."""

    def __init__(self, database: Database, make_reference: Callable[[Booking], str] = compute_reference) -> None:
        self._database, self._make_reference = database, make_reference
        self.init_session()

    def init_session(self) -> None:
        """Start a new dialogue."""
        settings, tables = self._database.settings, self._database.tables
        self.domain_policies = {
            name: DomainPolicy(table, settings.reference_slot, self._make_reference) for name, table in tables.items()
        }
        self._context = DialogueContext(settings, self.domain_policies)

    def predict(self, state: dict[str, Any]) -> list[list[str]]:
        """Return the system acts for ConvLab's `state`, and retract its negated or questioned values.

        `state` may also have `changes` and `intent` from the tracker's `info_dict`, and a `recorded_reply`.
        """
        context = self._context
        for intent, domain, _, title in state.get("system_action") or ():
            if intent == "recommend" and domain in self.domain_policies:
                self.domain_policies[domain].restore_offer(title)
        turn = TurnInterpretation(state, context)
        acts = self._answer_general_acts(turn) or self._dispatch_turn(turn, state.get("recorded_reply", ""))
        for key, value in turn.retractions.items():
            domain, name = split_slot_key(key)
            state["belief_state"][domain][name] = value
        context.belief, context.retractions, context.last_system_acts = turn.belief, turn.retractions, acts
        context.stale_values |= turn.stale_values
        return [list(act) for act in acts]

    def _answer_general_acts(self, turn: TurnInterpretation) -> list[Act]:
        """Return the reply to a turn that concerns no domain, or [] for any other turn."""
        context, intents, domain = self._context, turn.intents, turn.domain_in_focus
        commands = {UserIntent.CANCEL, UserIntent.BOOK, *[UserIntent.AFFIRM] * context.is_awaiting_answer}
        if not domain:
            if UserIntent.REQUEST_STATUS in intents:
                return build_general_acts("nobook", "help")
        elif turn.is_informative or domain != context.active_domain or intents & commands:
            return []
        is_last_question = context.last_system_acts[-1:] == build_general_acts("reqmore")
        if UserIntent.BYE in intents or (is_last_question and intents - _SMALL_TALK == {UserIntent.NEGATE}):
            is_incomplete = any(policy.is_booking_incomplete for policy in self.domain_policies.values())
            return build_general_acts(*["incomplete"] * is_incomplete, "bye")
        is_selection = any(
            user_input.named_row or user_input.ordinal_index is not None for user_input in turn.inputs.values()
        )
        if domain and (
            context.is_awaiting_answer or is_selection or intents - _SMALL_TALK - _ANSWERS - {UserIntent.DEFER}
        ):
            return []
        if UserIntent.THANK in intents:
            return build_general_acts("welcome", "reqmore")
        if UserIntent.GREET in intents:
            return build_general_acts("greet")
        if UserIntent.QUESTION in intents or UserIntent.REQUEST_OPTIONS in intents:
            return build_general_acts("help")
        return build_general_acts("reqmore") if domain and intents else build_general_acts("pardon", "help")

    def _dispatch_turn(self, turn: TurnInterpretation, recorded_reply: str) -> list[Act]:
        context, inputs, domain_in_focus = self._context, turn.inputs, turn.domain_in_focus
        active_domain, is_awaiting_answer = context.active_domain, context.is_awaiting_answer
        # In "Yes, and I need a taxi", the affirmation belongs to the active domain and the rest to the new one.
        answer_intents, books_offer = set(), refers_to_offer(turn.text)
        if active_domain and domain_in_focus != active_domain:
            answer_intents = turn.intents & (_ANSWERS | _BOOKING_REQUESTS if books_offer else _ANSWERS)
            if answer_intents and (is_awaiting_answer or books_offer):
                inputs[active_domain].intents = answer_intents
        focus_input = inputs[domain_in_focus]
        focus_input.intents = turn.intents - answer_intents
        if not (books_offer or focus_input.values or focus_input.named_row or focus_input.ordinal_index is not None):
            # The object of "book a flight" may be something that no table has.
            focus_input.intents.discard(UserIntent.BOOK)
        is_empty = not (focus_input.intents - _SMALL_TALK or turn.is_informative or focus_input.named_row)
        for domain, user_input in inputs.items():
            user_input.recorded_reply = recorded_reply
            self.domain_policies[domain].process_input(user_input, context.last_system_acts)

        others = [domain for domain in inputs if domain != domain_in_focus]
        acts = [act for domain in others for act in self.domain_policies[domain].select_acts(answers_only=True)]
        # "A hotel and a restaurant" opens two domains; "a taxi to the train station" opens one.
        opened_domains = (domain for domain in others if inputs[domain].values or not focus_input.values)
        context.pending_domains += [domain for domain in opened_domains if domain not in context.domain_history]
        if active_domain not in ("", domain_in_focus) and self.domain_policies[active_domain].is_booking_incomplete:
            context.pending_domains.append(active_domain)
        is_abandoned = bool(turn.intents & {UserIntent.DEFER, UserIntent.CANCEL}) and not turn.is_informative
        acts += self._continue_domain(domain_in_focus, is_abandoned)
        if (
            is_awaiting_answer
            and is_empty
            and domain_in_focus == active_domain
            and acts[-1] in context.last_system_acts
        ):
            return build_general_acts("welcome" if UserIntent.THANK in turn.intents else "pardon") + acts
        return acts

    def _continue_domain(self, domain: str, is_abandoned: bool = False) -> list[Act]:
        self._context.activate_domain(domain)
        acts = self.domain_policies[domain].select_acts(answers_only=is_abandoned)
        if contains_question(acts):
            return acts
        if pending_domains := self._context.pending_domains:
            return [*acts, Act("resume", pending_domains[0]), *self._continue_domain(pending_domains[0])]
        return acts + build_general_acts("reqmore")
