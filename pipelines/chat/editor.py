"""Line editing, history and completion in a terminal."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.shortcuts import CompleteStyle


class _CommandCompleter(Completer):
    def __init__(self, commands: Mapping[str, str], file_commands: Collection[str]) -> None:
        self._commands, self._file_commands = commands, file_commands

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        name, space, argument = document.text_before_cursor.partition(" ")
        if space and name in self._file_commands:
            yield from PathCompleter(expanduser=True).get_completions(Document(argument), complete_event)
        elif not space and name.startswith("/"):
            for command, summary in self._commands.items():
                if command.startswith(name):
                    yield Completion(command, -len(name), display_meta=summary)


def create_line_editor(commands: Mapping[str, str], file_commands: Collection[str]) -> Callable[[str], str]:
    """Return a function that shows a prompt and returns the typed line. The history is kept in memory only.

    Args:
        commands: the summary of each command to complete.
        file_commands: the commands whose argument is completed as a path.
    """
    session: PromptSession[str] = PromptSession(
        completer=_CommandCompleter(commands, file_commands),
        complete_while_typing=False,
        complete_style=CompleteStyle.READLINE_LIKE,
        color_depth=ColorDepth.MONOCHROME if os.environ.get("NO_COLOR") else None,
    )
    return lambda prompt: session.prompt([("bold ansigreen", prompt)])
