"""The chat's output. Markup is not interpreted, and control characters are escaped."""

import json

from rich.console import Console
from rich.text import Text

from trippy_dst.core.dialogue import BeliefState
from trippy_dst.core.gates import Mechanism
from trippy_dst.pipelines.chat.slot_changes import SHORT_ANSWER, Changes, SlotChange
from trippy_dst.pipelines.chat.turn_interpreter import MIN_CONFIDENCE
from trippy_dst.reporting.terminal import escape_control_characters

USER_PROMPT, SYSTEM_PROMPT = "you> ", "sys> "
_CONTEXT_WORDS, _CONTEXT_CHARACTERS = 1, 12
_MECHANISM_DESCRIPTIONS: dict[str, str] = {
    Mechanism.INFORM: "taken from the system's offer",
    Mechanism.DONTCARE: "no preference",
    Mechanism.DELETE: "withdrawn",
    SHORT_ANSWER: "your answer to the question",
}


class Display:
    """Prints turns, slot changes and messages to standard output."""

    def __init__(self) -> None:
        self._console = Console(markup=False, emoji=False, highlight=False)
        if not self._console.is_terminal:
            self._console.width = 1_000_000

    def print_user_turn(self, text: str) -> None:
        self._print_with_prefix(Text(USER_PROMPT, "bold green"), _escape_text(text))

    def print_system_turn(self, text: str) -> None:
        if text:
            self._print_with_prefix(Text(SYSTEM_PROMPT, "bold cyan"), _escape_text(text))

    def print_message(self, text: str, style: str = "dim") -> None:
        self._console.print(Text(escape_control_characters(text), style))

    def print_changes(self, changes: Changes) -> None:
        for key, change in changes.items():
            value, confidence = change["value"], change["confidence"]
            line = Text.assemble(
                _escape_text(key),
                " = " if value else " ",
                _escape_text(value or "cleared", "bold"),
                "  ",
                _describe_origin(change),
            )
            if confidence is not None:
                is_low = confidence < MIN_CONFIDENCE
                line.append(f"  {confidence:.0%}{', unsure' * is_low}", "yellow" if is_low else "dim")
            self._print_with_prefix(Text("   + " if value else "   - ", "dim"), line)

    def print_state(self, state: BeliefState) -> None:
        for key, value in state.items():
            self._print_with_prefix(Text("     "), Text.assemble(_escape_text(key), " = ", _escape_text(value, "bold")))
        if not state:
            self.print_message("The state is empty.")

    def print_json(self, state: BeliefState) -> None:
        """Print `state` as one unwrapped line of ASCII JSON."""
        self._console.print(Text(json.dumps(state)), soft_wrap=True)

    def _print_with_prefix(self, prefix: Text, body: Text) -> None:
        indent = Text(" " * len(prefix))
        for index, line in enumerate(
            body.wrap(self._console, max(self._console.width - len(prefix), 1), overflow="fold")
        ):
            line.rstrip()
            self._console.print(Text.assemble(indent if index else prefix, line))


def _escape_text(text: str, style: str = "") -> Text:
    return Text(escape_control_characters(text), style)


def _describe_origin(change: SlotChange) -> Text:
    if change["mechanism"] == Mechanism.REFER:
        return _escape_text(f"copied from {change['source']}", "dim")
    if not (evidence := change["evidence"]):
        return Text(_MECHANISM_DESCRIPTIONS.get(change["mechanism"], "from what you said"), "dim")
    utterance, start, end = evidence["utterance"], evidence["start"], evidence["end"]
    before = " ".join(utterance[:start].replace("\n", " ").split(" ")[-_CONTEXT_WORDS - 1 :])[-_CONTEXT_CHARACTERS:]
    after = " ".join(utterance[end:].replace("\n", " ").split(" ")[: _CONTEXT_WORDS + 1])[:_CONTEXT_CHARACTERS]
    speaker = "you" if evidence["speaker"] == "user" else "the system"
    # The brackets mark the words where there is no colour.
    marked = _escape_text(f"[{utterance[start:end]}]", "underline")
    return Text.assemble(_escape_text(f'{speaker} said "{before}', "dim"), marked, _escape_text(f'{after}"', "dim"))
