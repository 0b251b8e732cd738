"""The NLU components of a simulation, which give the tracker unified acts."""

from collections.abc import Sequence
from typing import Any

from trippy_dst.adapters.acts import read_acts
from trippy_dst.adapters.convlab.ontology import load_multiwoz_schema
from trippy_dst.adapters.slot_names import DATABASE_FIELDS
from trippy_dst.adapters.state import serialize_acts
from trippy_dst.adapters.user_acts import is_reference
from trippy_dst.core.dialogue import Act
from trippy_dst.pipelines.simulation.transcript import ActList


def to_unified_acts(acts: Any) -> ActList:
    """Convert `acts` from any ConvLab format. A tracker that predicts no acts leaves a string, which gives []."""
    return [] if isinstance(acts, str) else serialize_acts(read_acts(acts, load_multiwoz_schema()))


class UnifiedNLU:
    """Converts the output of `nlu` to unified acts, since `RuleDST` silently ignores legacy acts."""

    def __init__(self, nlu: Any) -> None:
        self._nlu = nlu

    def init_session(self) -> None:
        self._nlu.init_session()

    def predict(self, utterance: str, context: Sequence[str] = ()) -> ActList:
        """Return the acts of `utterance`, which follows the utterances in `context`."""
        return to_unified_acts(self._nlu.predict(utterance, context=list(context)))


class OracleNLU:
    """Returns the latest acts of `user_agent`, ConvLab's user simulator, with coreferences resolved."""

    def __init__(self, user_agent: Any) -> None:
        self._user_agent = user_agent

    def init_session(self) -> None:
        """Do nothing: this NLU is stateless."""

    def predict(self, utterance: str, context: Sequence[str] = ()) -> ActList:
        """Return the gold acts. `utterance` and `context` are ignored."""
        return serialize_acts(self._resolve_coreference(Act(*act)) for act in self._user_agent.get_out_da())

    def _resolve_coreference(self, act: Act) -> Act:
        """Replace a value such as `the same day` with the goal's value, preferring the goal's `fail_*` sections."""
        if not is_reference(act.value, load_multiwoz_schema()):
            return act
        goal = self._user_agent.policy.get_goal()[act.domain]
        field = DATABASE_FIELDS.get(act.slot, act.slot.removeprefix("book "))
        sections = (goal.get(name, {}) for name in ("fail_info", "info", "fail_book", "book"))
        return act._replace(value=next((section[field] for section in sections if field in section), act.value))
