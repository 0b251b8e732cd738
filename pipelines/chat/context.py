"""The state that the policy keeps between turns."""

from dataclasses import dataclass, field
from typing import Any

from trippy_dst.adapters.history import is_system_entry
from trippy_dst.core.dialogue import Act, BeliefState
from trippy_dst.pipelines.chat.domain_policy import DomainPolicy
from trippy_dst.pipelines.chat.settings import Settings

_QUESTION_INTENTS = {"request", "recommend", "select", "nooffer", "offerbook", "choose", "request_change"}


@dataclass
class DialogueContext:
    """The domain policies, the previous turn, and the order in which domains are handled."""

    settings: Settings
    domain_policies: dict[str, DomainPolicy]
    belief: BeliefState = field(default_factory=dict)
    retractions: BeliefState = field(default_factory=dict)
    """The values that replaced those of `belief` after the last turn."""
    stale_values: set[tuple[str, str]] = field(default_factory=set)
    """The slot keys and match keys of negated or questioned values, which the tracker may copy from the history."""
    last_system_acts: list[Act] = field(default_factory=list)
    domain_history: list[str] = field(default_factory=list)
    """The domains that the system has handled, oldest first."""
    pending_domains: list[str] = field(default_factory=list)
    """The domains that the user has mentioned and the system has yet to start or resume."""

    @property
    def active_domain(self) -> str:
        return self.domain_history[-1] if self.domain_history else ""

    @property
    def is_awaiting_answer(self) -> bool:
        return contains_question(self.last_system_acts)

    @property
    def requested_slots(self) -> set[str]:
        """The keys of the slots that the last system turn requested, in lower case."""
        return {act.slot_key.lower() for act in self.last_system_acts if act.intent == "request"}

    def get_previous_value(self, slot_key: str) -> str:
        """Return the value that `slot_key` had after the last turn, or ''."""
        return self.retractions.get(slot_key, self.belief.get(slot_key, ""))

    def activate_domain(self, domain: str) -> None:
        """Make `domain` the active domain."""
        self.domain_history = [*(other for other in self.domain_history if other != domain), domain]
        self.pending_domains = [other for other in self.pending_domains if other != domain]


def contains_question(acts: list[Act]) -> bool:
    """Return whether the system acts `acts` expect an answer."""
    return any(act.intent in _QUESTION_INTENTS for act in acts)


def build_general_acts(*intents: str) -> list[Act]:
    """Return an act without a domain for each of `intents`."""
    return [Act(intent, "general") for intent in intents]


def get_last_utterance(state: dict[str, Any]) -> str:
    """Return the user's last utterance in ConvLab's `state`; '' in a pipeline whose user speaks in acts."""
    content = next((entry[1] for entry in reversed(state["history"]) if not is_system_entry(entry)), "")
    return content if isinstance(content, str) else ""
