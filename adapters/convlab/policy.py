"""An adapter between ConvLab's rule policy, which uses the legacy state and act formats, and the unified formats."""

from typing import Any

from trippy_dst.adapters.acts import read_acts
from trippy_dst.adapters.convlab.ontology import load_multiwoz_schema
from trippy_dst.adapters.convlab.overlay import prepare_convlab
from trippy_dst.adapters.slot_names import DATABASE_FIELDS, to_legacy_acts
from trippy_dst.adapters.state import DialogueState
from trippy_dst.core.dialogue import Act, BeliefState
from trippy_dst.core.schema import flatten_belief_state


class SystemRulePolicy:
    """ConvLab's rule-based system policy with unified states and acts. It samples from the global `random`."""

    def __init__(self) -> None:
        prepare_convlab()
        from convlab.policy import Policy
        from convlab.policy.rule.multiwoz.rule_based_multiwoz_bot import RuleBasedMultiwozBot

        from trippy_dst.adapters.convlab.database import get_shared_database

        Policy.register(type(self))
        self._bot = RuleBasedMultiwozBot()
        self._bot.db = get_shared_database()
        self._schema = load_multiwoz_schema()
        self.info_dict: dict[str, Any] = {}
        self.init_session()

    def init_session(self) -> None:
        self._bot.init_session()
        self._active_domain = ""
        self._recommended_names: set[tuple[str, str]] = set()

    def predict(self, state: DialogueState) -> list[list[str]]:
        """Return the system's unified acts for `state`, of which `user_action` and `belief_state` are read."""
        user_acts = self._read_user_acts(state["user_action"])
        if all(act.domain == "general" for act in user_acts):
            return [[_select_general_intent(user_acts), "general", "", ""]]
        legacy_state = self._to_legacy_state(flatten_belief_state(state["belief_state"]))
        legacy_acts = self._bot.predict({"user_action": to_legacy_acts(user_acts), "belief_state": legacy_state})
        self._recommended_names.update(
            (domain.lower(), name.lower())
            for intent, domain, slot, name in legacy_acts
            if (intent, slot) == ("Recommend", "Name")
        )
        booking_domain = next((act.domain for act in user_acts if act.slot.startswith("book")), self._active_domain)
        # The user simulator declines `offerbook`, to which the policy responds with `offerbook`, in an infinite loop.
        return [
            list(act._replace(intent="inform") if act.intent == "offerbook" else act)
            for act in self._to_unified_acts(legacy_acts, booking_domain)
        ]

    def _read_user_acts(self, user_action: Any) -> list[Act]:
        """Parse `user_action` and update the active domain. A turn without acts gets an `inform` for that domain."""
        acts = [] if isinstance(user_action, str) else list(read_acts(user_action, self._schema))
        domains = (act.domain for act in reversed(acts) if act.domain != "general")
        self._active_domain = next(domains, self._active_domain)
        return acts or ([Act("inform", self._active_domain)] if self._active_domain else [])

    def _to_legacy_state(self, belief_state: BeliefState) -> dict[str, dict[str, dict[str, str]]]:
        legacy_state: dict[str, dict[str, dict[str, str]]] = {"police": {"semi": {}}}
        for slot in self._schema.slots:
            if not slot.name.startswith("book"):
                field = DATABASE_FIELDS.get(slot.name, slot.name)
                legacy_state.setdefault(slot.domain, {"semi": {}})["semi"][field] = belief_state.get(slot.key, "")
        for domain, name in self._recommended_names:
            constraints = legacy_state[domain]["semi"]
            # The rule policy expects only values that the user stated, but a text tracker also keeps an accepted
            # recommendation. Drop that name when it conflicts with the other constraints.
            if constraints.get("name", "").lower() == name and not self._bot.db.query(domain, constraints.items()):
                constraints["name"] = ""
        return legacy_state

    def _to_unified_acts(self, legacy_acts: list[list[str]], booking_domain: str) -> tuple[Act, ...]:
        resolved_acts = [
            ["OfferBooked", booking_domain, slot, value] if domain == "Booking" else [intent, domain, slot, value]
            for intent, domain, slot, value in legacy_acts
        ]
        return read_acts(resolved_acts, self._schema)


def _select_general_intent(user_acts: list[Act]) -> str:
    """Select the response to general acts, all of which ConvLab's rule policy answers with `greet`."""
    intents = {act.intent for act in user_acts}
    return "bye" if "bye" in intents else "reqmore" if "thank" in intents else "greet"
