"""The built-in policy for ConvLab's simulated user, and ConvLab's policy and NLG for the chat."""

import random
from typing import Any

from trippy_dst.adapters.convlab import SystemRulePolicy, prepare_convlab, template_nlg
from trippy_dst.adapters.convlab.components import suppress_output
from trippy_dst.inference.model import load_model
from trippy_dst.pipelines.chat.database import MULTIWOZ_DATABASE, load_database
from trippy_dst.pipelines.chat.policy import ChatPolicy
from trippy_dst.pipelines.chat.session import DialogueSystem


class SimulatedPolicy(ChatPolicy):
    """The built-in policy on the MultiWOZ database. A reference is the row's index, as ConvLab's evaluator expects."""

    def __init__(self) -> None:
        prepare_convlab()
        from trippy_dst.adapters.convlab.database import get_shared_database  # imports ConvLab

        # The simulated user requests addresses and postcodes that only ConvLab's copy of these tables has.
        overrides = {domain: list(get_shared_database().dbs[domain]) for domain in ("hospital", "police")}
        database = load_database(MULTIWOZ_DATABASE, load_model().schema, overrides)
        super().__init__(database, lambda booking: f"{booking.row.position:08}")

    def predict(self, state: dict[str, Any]) -> list[list[str]]:
        """Return the system acts, and answer a booking confirmation with yes on behalf of the simulated user.

        That user has no act for yes, and gives booking details only in order to book.
        """
        acts = super().predict(state)
        intents = [act[0] for act in acts]
        if "offerbook" in intents[:-1] and "recommend" not in intents:
            affirmation = {
                "belief_state": state["belief_state"],
                "user_action": [["affirm", "general", "", ""]],
                "history": [],
            }
            acts = acts[: intents.index("offerbook")] + super().predict(affirmation)
        # The simulated user declines the `book` act of a domain without offers, such as taxi, indefinitely.
        return [act for act in acts if act[0] != "book" or self.domain_policies[act[1]].table.makes_offers]


class _SeededPolicy(SystemRulePolicy):
    """ConvLab's rule policy with a fixed seed, so that `/undo` and `/load` replay the same random offers."""

    def init_session(self) -> None:
        random.seed(0)
        super().init_session()


class _QuietNLG:
    def __init__(self) -> None:
        self._nlg = template_nlg()

    def generate(self, acts: Any) -> str:
        with suppress_output():
            return self._nlg.generate(acts)


def build_convlab_system() -> DialogueSystem:
    """Return ConvLab's rule policy and template NLG."""
    return DialogueSystem(_SeededPolicy(), _QuietNLG())
