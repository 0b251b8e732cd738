"""Turns about other tasks, whose days, counts and names must leave MultiWOZ's slots unchanged."""

import random
import re
from collections.abc import Iterable
from dataclasses import replace

from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.time_number_parsing import DAY_NAME, NUMBER_WORDS
from trippy_dst.data.multiwoz.intents import NO_INTENT
from trippy_dst.training.datasets.schema_guided.dialogue_augmentation import collect_filler_sentences

_MULTIWOZ_TOPIC = re.compile(
    r"\b(?:hotel|hostel|guest ?house|b&b|room|stay|caravan|campsite|retreat|restaurant|table|takeaway|food|dinner|lunch"
    r"|train|rail(?:way)?|station|taxi|(?:mini)?cab|rickshaw|ride|shuttle|attraction|museum|theatre|cinema|concert|gig"
    r"|club|park|zoo|pool|swim|boat|college|bowling|karaoke|karting|planetarium|tour|sightseeing|hospital|police)s?\b"
)
_VALUE_WORD = re.compile(
    rf"\b(?:{DAY_NAME}|tonight|noon|yes|no|north|south|east|west|centre|cheap|expensive|{'|'.join(NUMBER_WORDS)})s?\b"
)
_MAX_TURNS = 3
_MIN_FILLER_WORDS = 5


def select_out_of_domain(dialogues: Iterable[Dialogue]) -> list[Dialogue]:
    """Return those `dialogues`, each with its own schema, whose domain and text have no topic of MultiWOZ.

    The first utterance must contain a word of the domain's name: `two for Saturday` could continue any task.
    """
    selected = []
    for dialogue in dialogues:
        domain = " ".join(dialogue.schema.domains if dialogue.schema else ()).replace("_", " ")
        text = " ".join([domain, *(f"{turn.system} {turn.user}" for turn in dialogue.turns)]).lower()
        opening = dialogue.turns[0].user.lower()
        if any(word in opening for word in re.findall(r"[a-z]{4,}", domain)) and not _MULTIWOZ_TOPIC.search(text):
            selected.append(dialogue)
    return selected


def select_filler_sentences(dialogues: Iterable[Dialogue]) -> list[str]:
    """Return the longer filler sentences of `dialogues` that have no topic or value of MultiWOZ."""
    return [
        sentence
        for sentence in collect_filler_sentences(dialogues)
        if len(sentence.split()) >= _MIN_FILLER_WORDS
        and not any(pattern.search(sentence.lower()) for pattern in (_MULTIWOZ_TOPIC, _VALUE_WORD))
    ]


def sample_out_of_domain_turns(dialogue: Dialogue, rng: random.Random) -> tuple[Turn, ...]:
    """Return the first turns of `dialogue`, labelled with an empty state, no intent and only their general acts."""
    return tuple(
        Turn(turn.user, turn.system, (), {}, tuple(act for act in turn.user_acts or () if not act.slot), NO_INTENT)
        for turn in dialogue.turns[: rng.randint(1, _MAX_TURNS)]
    )


def insert_turns(dialogue: Dialogue, inserted: tuple[Turn, ...], rng: random.Random) -> Dialogue:
    """Return `dialogue` with `inserted` as the reply to a random system turn, which is then repeated."""
    index = rng.randrange(len(dialogue.turns))
    interrupted, state = dialogue.turns[index], dialogue.states[index - 1] if index else {}
    first, *others = (replace(turn, state=state) for turn in inserted)
    first = replace(first, system=interrupted.system, system_acts=interrupted.system_acts)
    return replace(dialogue, turns=(*dialogue.turns[:index], first, *others, *dialogue.turns[index:]))
