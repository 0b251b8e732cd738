"""Lengthening system turns with model-written pleasantries that training never uses."""

import random
from dataclasses import replace

from trippy_dst.core.dialogue import Dialogue

PADDING_WORD_COUNT = 60
PLEASANTRIES = (
    "It is a real pleasure to be able to help you with all of this.",
    "Please do take as long as you need to think it over.",
    "I know that making plans can sometimes feel a little overwhelming.",
    "Your comfort and satisfaction matter a great deal to our whole team.",
    "Should anything be unclear, I will gladly explain it in other words.",
    "Thank you so much for bearing with me while I looked into it.",
    "Many of our customers tell us that planning is half of the fun.",
    "Rest assured that your details are always handled with care.",
    "I truly hope that everything turns out just as you imagined.",
    "There is no such thing as a silly question, so ask away.",
    "We are always working to improve, and we value your feedback.",
    "I am right here whenever you feel ready to carry on.",
)


def lengthen_system_turns(dialogues: list[Dialogue]) -> list[Dialogue]:
    """Return `dialogues` with whole PLEASANTRIES of at least PADDING_WORD_COUNT words after each system text."""
    rng = random.Random(0)

    def append_pleasantries(text: str) -> str:
        sentences, words = rng.sample(PLEASANTRIES, len(PLEASANTRIES)), list[str]()
        while len(words) < PADDING_WORD_COUNT:
            words += sentences.pop().split()
        return " ".join([text, *words])

    return [
        replace(
            dialogue,
            turns=tuple(
                replace(turn, system=append_pleasantries(turn.system)) if turn.system else turn
                for turn in dialogue.turns
            ),
        )
        for dialogue in dialogues
    ]
