"""Model-written, model-labelled dialogues in MultiWOZ's slots, for language that MultiWOZ itself lacks.

The markup labels the words as typed, and the tracker's parsers compute the values. As in MultiWOZ 2.4, the time of a
train that the user picks from the system's offers is not part of the state.
"""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

from trippy_dst.core.date_parsing import parse_date
from trippy_dst.core.dialogue import DONTCARE, Act, BeliefState, Dialogue, Turn
from trippy_dst.core.relative_values import AnchorContext, has_end_day, is_weekday_slot, parse_relative_span
from trippy_dst.core.schema import Slot
from trippy_dst.core.span_parser import parse_number_span, parse_time_span
from trippy_dst.data.multiwoz.intents import label_intents
from trippy_dst.data.multiwoz.ontology import DAYS
from trippy_dst.data.readers.markup import read_markup
from trippy_dst.labeling.slot_labels import SlotLabeler

WRITTEN_DIRECTORY = Path(__file__).with_name("written")
_NON_VALUE_WORDS = re.compile(r"\b(?:the|an?|of|us|just|only)\b|\W")


class _UnparsedLabelError(ValueError):
    """The parsers cannot compute a value from the marked words."""


def load_written_dialogues(labeler: SlotLabeler, path: Path = WRITTEN_DIRECTORY) -> list[Dialogue]:
    """Return the markup dialogues at `path` in the MultiWOZ schema of `labeler`.

    A dialogue is omitted if it has a value that the parsers cannot compute, or that no mechanism produces.
    """
    dialogues = []
    for marked_dialogue in read_markup(path).get_split("train"):
        try:
            dialogue = _convert_dialogue(marked_dialogue, labeler)
        except _UnparsedLabelError:
            continue
        if all(one.classes for labels in labeler.label_dialogue(dialogue) for one in labels.values() if one.changed):
            dialogues.append(dialogue)
    return dialogues


def _convert_key(markup_key: str) -> str:
    """Convert `town-hotel_price_range` to `hotel-price range`."""
    return markup_key.partition("-")[2].replace("_", "-", 1).replace("_", " ")


def _convert_act(act: Act) -> Act:
    if not act.slot:
        return act
    domain, name = _convert_key(act.slot_key).split("-")
    return Act("inform" if act.intent == "offer" else act.intent, domain, name, act.value)


def _convert_dialogue(dialogue: Dialogue, labeler: SlotLabeler) -> Dialogue:
    schema, turns = labeler.schema, []
    previous_words: BeliefState = {}
    previous_state: BeliefState = {}
    for index, turn in enumerate(dialogue.turns):
        words = {_convert_key(key): text for key, text in (turn.state or {}).items()}
        acts = [_convert_act(act) for act in turn.user_acts or ()]
        stated_keys = {act.slot_key for act in acts if act.intent == "inform"}
        keys = [key for key in words if key in stated_keys or words[key] != previous_words.get(key)]
        state = {key: value for key, value in previous_state.items() if key in words}
        keys.sort(key=lambda key: (key not in stated_keys, has_end_day(schema.get_slot(key), turn.user)))
        for key in keys:
            slot, history = schema.get_slot(key), list(dialogue.iterate_history(index))
            anchors = AnchorContext(schema, previous_state, state, history)
            # Words that are not in the utterance are copied from another slot or from an offer.
            copies = [previous_state[other] for other, text in previous_words.items() if text == words[key]]
            text = turn.user if key in stated_keys else copies[0] if copies else words[key]
            state[key] = _compute_value(slot, words[key] if key in stated_keys else text, text, anchors, labeler)
        user_acts = [Act._make(["inform", *key.split("-"), state[key]]) for key in keys]
        user_acts += [act for act in acts if act in schema.acts]
        system_acts = tuple(map(_convert_act, turn.system_acts))
        turns.append(Turn(turn.user, turn.system, system_acts, state, tuple(user_acts)))
        previous_words, previous_state = words, state
    labelled = label_intents(Dialogue(dialogue.id, tuple(turns)))
    # The markup has no act that names only a domain, so a turn without acts may still have one.
    return replace(labelled, turns=tuple(replace(turn, user_acts=turn.user_acts or None) for turn in labelled.turns))


def _compute_value(slot: Slot, words: str, utterance: str, anchors: AnchorContext, labeler: SlotLabeler) -> str:
    """Return the value of `slot` that `words` state in `utterance`; raise _UnparsedLabelError if there is none."""
    if words == DONTCARE or words in slot.values:
        return words
    if words in slot.aliases or not (slot.kind in ("time", "number") or is_weekday_slot(slot)):
        return labeler.mention_finder.normalize_value(slot.key, words)
    for match in re.finditer(rf"(?<![\w:]){re.escape(words)}(?![\w:])", utterance, re.IGNORECASE):
        start, end = match.span()
        if relative := parse_relative_span(slot, utterance, start, end, anchors):
            value = relative.value
        elif is_weekday_slot(slot):
            day = parse_date(words, date.min)
            value = DAYS[day.weekday()] if day else labeler.mention_finder.normalize_value(slot.key, words)
            value = value if value in slot.values else None
        else:
            parsed = (
                parse_time_span(slot, utterance, start, end, anchors.history)
                if slot.kind == "time"
                else parse_number_span(slot, utterance, start, end)
            )
            # The value of a part of the words, as of `two` in `two adults and twins`, is not theirs.
            remainder = f"{utterance[start : parsed.start]} {utterance[parsed.end : end]}".lower() if parsed else ""
            value = parsed.value if parsed and not _NON_VALUE_WORDS.sub("", remainder) else None
        if value:
            return value
    raise _UnparsedLabelError(f"{slot.key}: {words}")
