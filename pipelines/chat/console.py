"""The read-eval-print loop: each input line is a command or a turn."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from trippy_dst.core.dialogue import validate_text
from trippy_dst.core.errors import InputError
from trippy_dst.pipelines.chat.display import SYSTEM_PROMPT, USER_PROMPT, Display
from trippy_dst.pipelines.chat.persistence import load_chat, save_chat
from trippy_dst.pipelines.chat.session import ChatSession, Reply

OVERWRITE = "--overwrite"
COMMANDS = {
    "/state": "show every filled slot",
    "/undo": "undo your last turn",
    "/reset": "start again",
    "/save": f"FILE: write the chat; {OVERWRITE} replaces a file",
    "/load": "FILE: resume a saved chat",
    "/help": "show this list",
    "/quit": "exit, as Ctrl-D and Ctrl-C do",
}
FILE_COMMANDS = ("/save", "/load")


class ChatConsole:
    """Runs `session` on standard input and output, after printing `opening_message`."""

    def __init__(self, session: ChatSession, opening_message: str) -> None:
        self._session, self._opening_message = session, opening_message
        self._is_system_turn = False
        """True only with --track-only, where the user types both speakers' turns."""
        for stream in (sys.stdin, sys.stdout):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")
        self._display = Display()
        self._is_interactive = sys.stdin.isatty() and sys.stdout.isatty()

    def run(self) -> None:
        """Handle input lines until end of file, an interrupt, `/quit` or the confirmation of a form."""
        read_line = self._create_line_reader()
        self._display.print_message(f"{self._opening_message} /help lists the commands.")
        with suppress(EOFError, KeyboardInterrupt):
            while not self._session.is_finished:
                line = read_line(SYSTEM_PROMPT if self._is_system_turn else USER_PROMPT)
                try:
                    # A terminal in another encoding yields lone surrogates, which cannot be encoded as UTF-8.
                    self._handle_line(line.encode(errors="replace").decode().strip())
                except InputError as error:
                    self._display.print_message(str(error), "red")
                except OSError as error:
                    if isinstance(error, BrokenPipeError):
                        raise
                    self._display.print_message(f"{line.strip()}: {error.strerror}", "red")
            self._display.print_json(self._session.state)

    def _create_line_reader(self) -> Callable[[str], str]:
        if not self._is_interactive:
            return self._read_piped_line
        from trippy_dst.pipelines.chat.editor import create_line_editor

        return create_line_editor(COMMANDS, FILE_COMMANDS)

    def _read_piped_line(self, prompt: str) -> str:
        line = input().removeprefix("\ufeff")
        if line.strip():
            (self._display.print_system_turn if prompt == SYSTEM_PROMPT else self._display.print_user_turn)(
                line.strip()
            )
        return line

    def _handle_line(self, line: str) -> None:
        if line.startswith("/"):
            name, _, argument = line.partition(" ")
            self._run_command(name.lower(), argument.strip())
        elif self._is_system_turn:
            self._session.reply = Reply(validate_text(line, "the system's utterance"))
            self._is_system_turn = False
        elif line:
            self._display.print_changes(self._session.process_user_turn(line))
            self._show_reply()

    def _show_reply(self) -> None:
        session = self._session
        self._display.print_system_turn(session.reply.text)
        self._is_system_turn = session.system is None and bool(session.turns) and not session.reply.text

    def _run_command(self, name: str, argument: str) -> None:
        session, print_message = self._session, self._display.print_message
        if name not in COMMANDS:
            raise InputError(f"There is no command {name:.40}. Choose from {', '.join(COMMANDS)}.")
        if argument and name not in FILE_COMMANDS:
            raise InputError(f"{name} takes no argument.")
        if name == "/quit":
            raise EOFError
        if name == "/help":
            print_message("\n".join(f"{command:7}{summary}" for command, summary in COMMANDS.items()))
        elif name == "/state":
            self._display.print_state(session.state)
        elif name == "/save":
            path = _parse_path(name, argument.removeprefix(OVERWRITE).removesuffix(OVERWRITE))
            save_chat(session, path, overwrite=argument.startswith(OVERWRITE) or argument.endswith(OVERWRITE))
            print_message(f"Saved to {path}.")
        elif name == "/load":
            load_chat(session, _parse_path(name, argument))
            for turn in session.turns:
                self._display.print_system_turn(turn.system)
                self._display.print_user_turn(turn.user)
            self._show_reply()
        elif name == "/undo":
            undone = session.undo_turn()
            print_message(f"Undone: {undone.user:.200}" if undone else "There is nothing to undo.")
            self._show_reply()
        else:
            session.replay_turns([])
            print_message(self._opening_message)
            self._show_reply()


def _parse_path(command: str, argument: str) -> Path:
    name = argument.strip().strip("'\"")
    if not name or not name.isprintable():
        raise InputError(f"Name a file, as in {command} trip.jsonl")
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
