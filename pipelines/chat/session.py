"""One dialogue through tracker, policy and NLG. All of its state is rebuilt by replaying its turns."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol

from trippy_dst.adapters.acts import read_acts
from trippy_dst.core.dialogue import Act, BeliefState, Turn
from trippy_dst.pipelines.chat.nlu import ChatNLU
from trippy_dst.pipelines.chat.slot_changes import Changes


class Policy(Protocol):
    def init_session(self) -> None: ...

    def predict(self, state: dict[str, Any]) -> Any: ...


class NLG(Protocol):
    def generate(self, acts: Any) -> str: ...


class DialogueSystem(NamedTuple):
    policy: Policy
    nlg: NLG


class Reply(NamedTuple):
    text: str = ""
    acts: tuple[Act, ...] = ()


class ChatSession:
    """A dialogue that `nlu` tracks and `system` answers. If `system` is None, the caller sets `reply`."""

    def __init__(self, nlu: ChatNLU, system: DialogueSystem | None) -> None:
        self.nlu, self.system, self.schema = nlu, system, nlu.schema
        self.replay_turns([])

    @property
    def state(self) -> BeliefState:
        return self.nlu.belief_state

    @property
    def is_finished(self) -> bool:
        """Whether the user has confirmed the state of a form."""
        return any(act.intent == "finish" for act in self.reply.acts)

    def process_user_turn(self, text: str) -> Changes:
        """Track the utterance `text`, store the system's answer in `reply`, and return the changed slots."""
        return self._process_turn(Turn(text, *self.reply))

    def undo_turn(self) -> Turn | None:
        """Remove the last turn and return it, or None if there is none."""
        if not self.turns:
            return None
        *earlier_turns, last = self.turns
        self.replay_turns(earlier_turns, last.system)
        self.reply = Reply(last.system, last.system_acts)
        return last

    def replay_turns(self, turns: Sequence[Turn], last_reply: str = "") -> None:
        """Restart with `turns`, whose labels override the predictions. `last_reply` is the recorded answer to the last.

        A policy answers the last turn again, because the saved states may have been corrected.
        """
        self.turns: list[Turn] = []
        self.reply = Reply()
        self.nlu.init_session()
        if self.system:
            self.system.policy.init_session()
        for turn, next_turn in zip_longest(turns, turns[1:]):
            self._process_turn(turn, next_turn.system if next_turn else last_reply)
        if not self.system:
            self.reply = Reply(last_reply)

    def _process_turn(self, turn: Turn, recorded_reply: str = "") -> Changes:
        result = self.nlu.process_turn(turn)
        self.turns.append(result.turn)
        self.reply = Reply()
        if self.system:
            acts = self.system.policy.predict({**result.policy_state, "recorded_reply": recorded_reply})
            self.reply = Reply(self.system.nlg.generate(acts), read_acts(acts, self.schema))
        # The policy may have retracted a value from the state.
        return {key: change for key, change in result.changes.items() if change["value"] == self.state.get(key, "")}
