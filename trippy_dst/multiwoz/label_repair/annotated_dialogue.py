"""The mutable form of a dialogue that repair passes edit: masked text, entities, domains and state changes."""

import re
from dataclasses import dataclass, field, replace

from trippy_dst.core.dialogue import BeliefState, Dialogue, Turn, split_slot_key
from trippy_dst.labeling.mention_finder import MentionFinder
from trippy_dst.multiwoz.label_repair.gazetteer import Entity, get_gazetteer

REMOVED = ""
"""The value in `AnnotatedTurn.changes` of a slot that the turn deletes."""

# Rewriting `dont` to `dn't` preserves offsets and lets every pattern match on `n't`.
_MISSING_APOSTROPHE = re.compile(r"(?<=\bd)ont\b|(?<=\bdoe)snt\b|(?<=\bi)snt\b|(?<=\bw)ont\b")
_OPPOSITE_SLOTS = {
    "departure": "destination",
    "destination": "departure",
    "leave at": "arrive by",
    "arrive by": "leave at",
}
_QUESTION_START = re.compile(r"(?:what|which|when|where|would you|do you|did you|is there|are you)\b")
AFFIRMATION_PATTERN = re.compile(
    r"^\W*(?:(?:oh|ah|um+|well|hmm+)\W+)?(?:yes|yeah?|yep|yup|sure|ok|okay|alright|correct|please do|absolutely"
    r"|of course"
    r"|definitely|perfect|fine|i (?:guess|suppose)|let'?s (?:try|do|go with) (?:that|it))\b"
    r"|\b(?:sounds?|that'?s|that is|(?:would|will|'ll|'d|should) be) (?:just |really |very )?"
    r"(?:good|great|fine|perfect|nice|lovely|wonderful|fantastic|ok|okay|correct|right|interesting|fun|excellent)\b"
    r"|\b(?:that|it) (?:will |would |should )?works?\b|\bthat(?: will|'ll) do\b(?! it)"
    r"|\bsounds like (?:a plan|exactly|just|what)"
)


@dataclass
class AnnotatedTurn:
    """One turn with its annotations. Offsets are valid in both the raw and the masked utterances."""

    raw_turn: Turn
    user: str
    """The user utterance in lower case, with venue names masked by `@` so that their words do not match values."""
    system: str
    """The system utterance, masked like `user`."""
    user_entities: list[Entity]
    system_entities: list[Entity]
    changes: dict[str, str]
    """The new value, or `REMOVED`, of each slot that changes in this turn."""
    active_domain: str = ""
    """The domain at the end of the user utterance."""
    sentence_domains: list[tuple[int, str]] = field(default_factory=list)
    """The start offset and the domain of each user sentence."""
    constraints: dict[str, list[str]] = field(default_factory=dict)
    """The values that the user utterance states explicitly, by slot key."""

    def get_domain_at(self, offset: int) -> str:
        """Return the domain of the user sentence that contains the character `offset`."""
        return next(
            (domain for start, domain in reversed(self.sentence_domains) if start <= offset), self.active_domain
        )

    def has_domain(self, domain: str) -> bool:
        """Return whether any user sentence is in `domain`."""
        return domain == self.active_domain or any(
            sentence_domain == domain for _, sentence_domain in self.sentence_domains
        )

    @property
    def system_question(self) -> str:
        """The system's questions, or its last sentence if none is detected (question marks are often missing)."""
        sentences = [self.system[start:end] for start, end in find_sentence_spans(self.system)]
        return " ".join(
            [sentence for sentence in sentences if "?" in sentence or _QUESTION_START.match(sentence)] or sentences[-1:]
        )


class AnnotatedDialogue:
    """The annotated turns of `dialogue`. `mention_finder` must use the MultiWOZ schema."""

    def __init__(self, dialogue: Dialogue, mention_finder: MentionFinder) -> None:
        self.mention_finder = mention_finder
        self.turns: list[AnnotatedTurn] = []
        self._dialogue = dialogue
        gazetteer = get_gazetteer(mention_finder)
        previous_state: BeliefState = {}
        for turn, state in zip(dialogue.turns, dialogue.states, strict=False):
            changes = {key: value for key, value in state.items() if previous_state.get(key) != value}
            changes.update({key: REMOVED for key in previous_state if key not in state})
            user_entities, system_entities = gazetteer.find_entities(turn.user), gazetteer.find_entities(turn.system)
            user, system = _mask_names(turn.user, user_entities), _mask_names(turn.system, system_entities)
            self.turns.append(AnnotatedTurn(turn, user, system, user_entities, system_entities, changes))
            previous_state = state

    def get_value(self, slot_key: str, turn_index: int) -> str:
        """Return the value of `slot_key` after turn `turn_index`, or '' if it is unset."""
        for index in range(turn_index, -1, -1):
            if slot_key in self.turns[index].changes:
                return self.turns[index].changes[slot_key]
        return ""

    def get_refer_sources(self, slot_key: str) -> tuple[str, ...]:
        """Return the keys of the slots that `slot_key` can copy from."""
        schema = self.mention_finder.schema
        return schema.slots[schema.slot_indices[slot_key]].refers_to or ()

    def to_dialogue(self) -> Dialogue:
        """Return the dialogue with the states that result from applying each turn's changes."""
        turns = []
        state: BeliefState = {}
        for turn in self.turns:
            state = {key: value for key, value in {**state, **turn.changes}.items() if value != REMOVED}
            turns.append(replace(turn.raw_turn, state=state))
        return replace(self._dialogue, turns=tuple(turns))


def find_sentence_spans(text: str) -> list[tuple[int, int]]:
    """Return the (start, end) offsets of each sentence of `text`."""
    return [match.span() for match in re.finditer(r"\S(?:[^.?!]|\.(?=\d|m\b))*[.?!]*", text)]


def get_domain(slot_key: str) -> str:
    """Return the domain part of `slot_key`."""
    return split_slot_key(slot_key).domain


def get_slot_name(slot_key: str) -> str:
    """Return the name part of `slot_key`."""
    return split_slot_key(slot_key).name


def get_opposite_slot(slot_key: str) -> str:
    """Return the key paired with `slot_key` (departure/destination, leave at/arrive by), or '' if there is none."""
    opposite_name = _OPPOSITE_SLOTS.get(get_slot_name(slot_key))
    return f"{get_domain(slot_key)}-{opposite_name}" if opposite_name else ""


def _mask_names(text: str, entities: list[Entity]) -> str:
    text = text.lower().replace("’", "'")
    for entity_type, _, start, end in entities:
        if entity_type.endswith("-name"):
            text = text[:start] + "@" * (end - start) + text[end:]
    return _MISSING_APOSTROPHE.sub("n't", text)
