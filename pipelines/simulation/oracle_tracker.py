"""The oracle tracker, which gives the gold state of each turn and the ceiling for any other tracker."""

from typing import Any

from trippy_dst.adapters.convlab.ontology import load_multiwoz_schema
from trippy_dst.adapters.state import DialogueState, create_state
from trippy_dst.core.dialogue import Act
from trippy_dst.pipelines.simulation.nlu import OracleNLU


class OracleTracker:
    """Tracks the state from the acts and the goal of `user_agent`, ConvLab's user simulator."""

    def __init__(self, user_agent: Any) -> None:
        self._nlu = OracleNLU(user_agent)
        self._schema = load_multiwoz_schema()
        self.info_dict: dict[str, Any] = {}
        self.init_session()

    def init_session(self) -> None:
        self.state = create_state(self._schema)

    def update(self, utterance: str) -> DialogueState:
        """Apply the simulator's latest acts and return the state. `utterance` is ignored."""
        self.state["user_action"] = self._nlu.predict(utterance)
        for act in map(Act._make, self.state["user_action"]):
            if act.intent == "request":
                self.state["request_state"].setdefault(act.domain, {})[act.slot] = 0
            elif act.slot_key in self._schema.slot_indices:
                self.state["belief_state"][act.domain][act.slot] = act.value
        return self.state
