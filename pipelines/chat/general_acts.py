"""The general acts for a tracker that does not predict them, from the bundled schema-guided model."""

from trippy_dst.core.dialogue import Act, Turn
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.pipelines.chat.user_intents import GENERAL_INTENTS
from trippy_dst.tracker import TripPyDST

_ACT_SCHEMA = Schema((Slot("booking-name", description="name of the place to book"),))
"""The model predicts the general acts for any schema, so one slot is enough."""


def predict_general_acts(turn: Turn) -> list[Act]:
    """Return the general acts of the user's utterance in `turn`, as a reply to the system's."""
    acts = TripPyDST(schema=_ACT_SCHEMA).update(turn.user, turn.system)["user_action"]
    return [Act(*act) for act in acts if act[0] in GENERAL_INTENTS]
