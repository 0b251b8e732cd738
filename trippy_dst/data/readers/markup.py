"""Dialogue markup, the format of the model-written dialogues, which `docs/data.md` specifies."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from trippy_dst.core.dialogue import DONTCARE, Act, BeliefState, Dialogue, Turn, validate_text
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema, Slot, format_title
from trippy_dst.data.archives import find_split_directories, list_files, read_content
from trippy_dst.data.corpus import SPLITS, Corpus

MENTION_INTENT = "mention"
"""The intent of a user act that records a marked value which must not be stored."""
_SLOT_KINDS: dict[str, Any] = {
    **dict.fromkeys(("text", "choice", "info"), "text"),
    **{kind: kind for kind in ("boolean", "number", "time", "date")},
}
_GENERAL_INTENTS = ("affirm", "negate", "request_alts", "thank", "bye", "greet")
_NAME = "[a-z0-9_]+"
_MENTION = re.compile(rf"\[(~?)({_NAME})\|([^\[\]]+)\]")


@dataclass
class _Domain:
    """The declarations and the dialogues that follow one `@domain` line."""

    name: str
    """Unique in the corpus: a repeated name has a number appended."""
    slots: dict[str, Slot] = field(default_factory=dict)
    requestable: dict[str, Slot] = field(default_factory=dict)
    intents: dict[str, str] = field(default_factory=dict)
    paraphrased_slots: list[Slot] = field(default_factory=list)
    example_values: dict[str, tuple[str, ...]] = field(default_factory=dict)
    dialogue_parsers: list[_DialogueParser] = field(default_factory=list)

    def add_slot(self, declaration: str) -> None:
        name, kind, descriptions, *rest = _parse_declaration(declaration, "@slot NAME | KIND | DESCRIPTIONS", 3)
        values = tuple(dict.fromkeys(_split_fields(rest[0].lower(), ";"))) if rest else ()
        if kind not in _SLOT_KINDS:
            raise InputError(f"slot {name!r} has the unknown kind {kind!r:.80}; choose from {', '.join(_SLOT_KINDS)}")
        if kind in ("text", "choice") and len(values) < 2:
            raise InputError(f"the {kind} slot {name!r} must list at least two values")
        first_description, *other_descriptions = _split_fields(descriptions, ";") or [""]
        slot = Slot(
            f"{self.name}-{name}",
            _SLOT_KINDS[kind],
            {"boolean": ("yes", "no"), "choice": values}.get(kind, ()),
            title=format_title(self.name, name),
            description=first_description,
        )
        (self.requestable if kind == "info" else self.slots)[name] = slot
        self.paraphrased_slots += [replace(slot, description=text) for text in other_descriptions[:1]]
        if kind == "text":
            self.example_values[slot.key] = values

    def make_act(self, intent: str, slot_name: str, value: str = "") -> Act:
        if slot_name not in self.slots and slot_name not in self.requestable:
            raise InputError(f"unknown slot {slot_name!r:.80}")
        return Act(intent, self.name, slot_name, value.lower())

    def get_tracked_slot(self, slot_name: str) -> Slot:
        if slot_name not in self.slots:
            raise InputError(f"{slot_name!r:.80} is not a tracked slot")
        return self.slots[slot_name]

    def build_dialogues(self) -> list[Dialogue]:
        slots, requestable = tuple(self.slots.values()), tuple(self.requestable.values())
        schema = Schema(slots, (), tuple(self.intents), requestable, self.intents)
        return [
            Dialogue(f"{self.name}-{number}", tuple(parser.turns), schema)
            for number, parser in enumerate(self.dialogue_parsers, start=1)
            if parser.turns
        ]


class _DialogueParser:
    """Builds `turns` from the `S:` and `U:` lines of one dialogue in `domain`."""

    def __init__(self, domain: _Domain) -> None:
        self.turns: list[Turn] = []
        self._domain = domain
        self._next_turn = Turn("")
        self._distractors: list[Act] = []
        self._marked_values: set[str] = set()

    def parse_line(self, line: str) -> None:
        marked_text, _, label_text = line[2:].strip().replace("\\n", "\n").partition(" ## ")
        if re.search(r"[\[\]]|##", _MENTION.sub("", validate_text(marked_text, "the utterance"))):
            raise InputError("malformed markup: expected [slot|words] in the text, and labels after ' ## '")
        is_user, labels = line.startswith("U:"), _split_fields(label_text, ";")
        acts = []
        for is_distractor, slot_name, words in _MENTION.findall(marked_text):
            self._marked_values.add(words.lower())
            if is_distractor:
                self._distractors.append(self._domain.make_act(MENTION_INTENT, slot_name, words))
            else:
                acts.append(self._domain.make_act("inform" if is_user else "offer", slot_name, words))
        acts += [self._domain.make_act("request", label[1:]) for label in labels if label[0] == "?"]
        text, labels = _MENTION.sub(r"\3", marked_text).strip(), [label for label in labels if label[0] != "?"]
        if is_user:
            self._add_user_turn(text, acts, labels)
        elif labels:
            raise InputError(f"a system turn takes only ?slot labels, not {labels[0]!r:.80}")
        else:
            self._next_turn = replace(self._next_turn, system=text, system_acts=tuple(acts))

    def _add_user_turn(self, text: str, acts: list[Act], labels: list[str]) -> None:
        previous_state, intent = self._next_turn.state or {}, self._next_turn.intent
        state = dict(previous_state)
        for act in acts:
            if act.intent == "inform":
                slot = self._domain.get_tracked_slot(act.slot)
                if slot.kind == "boolean" or (slot.values and act.value not in slot.values):
                    raise InputError(f"{act.value!r:.80} cannot be marked as {act.slot!r}; label it after ##")
                state[slot.key] = act.value
        for label in labels:
            if label[0] == "!" and label[1:] in _GENERAL_INTENTS:
                acts.append(Act(label[1:], "general"))
            elif label[0] == ">" and label[1:] in self._domain.intents:
                intent = label[1:]
            elif "=" in label:
                self._apply_assignment(label, state, previous_state)
            else:
                raise InputError(f"unknown label {label!r:.80}")
        user_acts = (*acts, *self._distractors)
        self.turns.append(replace(self._next_turn, user=text, state=state, user_acts=user_acts, intent=intent))
        self._next_turn, self._distractors = Turn("", state=state, intent=intent), []

    def _apply_assignment(self, label: str, state: BeliefState, previous_state: BeliefState) -> None:
        slot_name, _, value = (part.strip() for part in label.lower().partition("="))
        slot = self._domain.get_tracked_slot(slot_name)
        if value == "-":
            if state.pop(slot.key, None) is None:
                raise InputError(f"{label!r:.80} removes an empty slot")
        elif value.startswith("@"):
            source_key = self._domain.get_tracked_slot(value[1:]).key
            if not (source_value := previous_state.get(source_key) or state.get(source_key)):
                raise InputError(f"{label!r:.80} copies an empty slot")
            state[slot.key] = source_value
        elif value == DONTCARE or value in (slot.values or self._marked_values):
            state[slot.key] = value
        else:
            raise InputError(f"{label!r:.80} is neither a listed value nor the words of a marked mention")


def find_markup_files(path: Path, split: str) -> dict[str, list[Path]]:
    """Return the `.txt` files of each split under `path`. One split's directory, or a single file, becomes `split`."""
    if not path.is_dir():
        return {split: [path]} if path.suffix.lower() == ".txt" else {}
    directories = find_split_directories(path, split)
    return {name: files for name, directory in directories.items() if (files := list_files(directory, (".txt",)))}


def read_markup(path: Path, splits: Collection[str] = SPLITS, default_split: str = "train") -> Corpus:
    """Read the `splits` of `find_markup_files(path, default_split)`. Each dialogue has its domain's schema."""
    domains_by_split: dict[str, list[_Domain]] = {}
    domain_names: set[str] = set()
    for split, files in find_markup_files(path, default_split).items():
        if split in splits:
            domains_by_split[split] = [domain for file in files for domain in _parse_file(file, domain_names)]
    paraphrased_slots = tuple(
        slot for domains in domains_by_split.values() for domain in domains for slot in domain.paraphrased_slots
    )
    return Corpus(
        str(path),
        Schema(()),
        {
            split: [dialogue for domain in domains for dialogue in domain.build_dialogues()]
            for split, domains in domains_by_split.items()
        },
        schema_variants=(Schema(paraphrased_slots),),
        example_values={
            key: values for domain in domains_by_split.get("train", []) for key, values in domain.example_values.items()
        },
    )


def _parse_file(path: Path, domain_names: set[str]) -> list[_Domain]:
    """Return the domains of the file at `path`, and add their names to `domain_names`."""
    domains: list[_Domain] = []
    for line_number, line in enumerate(read_content(path).splitlines(), start=1):
        try:
            _parse_line(line.decode("utf-8-sig").strip(), domains, domain_names)
        except UnicodeDecodeError:
            raise InputError(f"{path}, line {line_number}: not UTF-8 text; save the file as UTF-8") from None
        except InputError as error:
            raise InputError(f"{path}, line {line_number}: {error}") from None
    return domains


def _parse_line(line: str, domains: list[_Domain], domain_names: set[str]) -> None:
    directive, _, declaration = line.partition(" ")
    if not line:
        return
    if directive == "@domain":
        name = base_name = _parse_declaration(declaration, "@domain NAME | DESCRIPTION", 2)[0]
        number = 1
        while name in domain_names:
            name = f"{base_name}_{(number := number + 1)}"
        domain_names.add(name)
        domains.append(_Domain(name))
    elif not domains:
        raise InputError("expected a @domain line")
    elif directive == "@intent":
        name, description, *_ = _parse_declaration(declaration, "@intent NAME | DESCRIPTION", 2)
        domains[-1].intents[name] = description
    elif directive == "@slot":
        domains[-1].add_slot(declaration)
    elif line == "---":
        domains[-1].dialogue_parsers.append(_DialogueParser(domains[-1]))
    elif line.startswith(("U:", "S:")) and domains[-1].dialogue_parsers:
        domains[-1].dialogue_parsers[-1].parse_line(line)
    else:
        raise InputError("expected @domain, @intent, @slot or ---, or U: or S: after ---")


def _split_fields(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _parse_declaration(declaration: str, syntax: str, min_field_count: int) -> list[str]:
    fields = _split_fields(declaration, "|")
    if len(fields) < min_field_count or not re.fullmatch(_NAME, fields[0]):
        raise InputError(f"expected `{syntax}` with a NAME of lower-case letters, digits and underscores")
    return fields
