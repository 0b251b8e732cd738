"""`trippy-dst chat` with the bundled model: through a pipe, and through a pseudo-terminal."""

import io
import json
import os
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest

from trippy_dst.cli import main
from trippy_dst.data.readers.jsonl import read_dialogues
from unit_tests.helpers.paths import FIXTURES
from unit_tests.helpers.with_convlab import prepare_or_skip

SAVED = FIXTURES / "chat.jsonl"
FIND = "I need a cheap hotel in the north"
BOOK = "Book it for 2 people and 3 nights from Friday"
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")


@pytest.fixture
def chat(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*lines, options=()):
        input_bytes = b"\n".join(line if isinstance(line, bytes) else line.encode() for line in lines)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input_bytes), encoding="utf-8"))
        assert main(["chat", *options]) == 0
        return capsys.readouterr().out

    return run


def get_text_after(output, marker):
    return output.rpartition(marker)[2]


def test_pipe_prints_plain_text_with_each_change(chat):
    output = chat(FIND, BOOK, "yes")
    assert "\x1b" not in output
    assert re.search(r"\+ hotel-area = north  .+  \d+%", output)
    assert "I have booked Gannet Hotel for 2 people for 3 nights from Friday." in output


def test_unusual_input_is_escaped_and_keeps_the_state(chat):
    unusual_lines = [
        "",
        "[bold]x[/bold] :smile:",
        "\x1b[2J\x07",
        "😀 こんにちは",
        b"\xff\xfe",
        "lorem ipsum " * 200,
        "x" * 60_000,
    ]
    output = chat(FIND, *unusual_lines, "/nonsense", "/save", "/save a\0b", "/load missing.jsonl", "/state")
    assert "\x1b" not in output
    for shown in (
        "[bold]x[/bold] :smile:",
        r"\x1b[2J\x07",
        "the limit is 50,000",
        "no command /nonsense",
        "No such file",
    ):
        assert shown in output
    assert "hotel-area = north" in get_text_after(output, "/state")


def test_undo_restores_the_state_and_the_offer(chat):
    output = chat(FIND, "I want it in the south instead", "/undo", "/state", BOOK, "yes", "/reset", "/undo")
    assert "hotel-area = north" in get_text_after(output, "/state")
    assert "I have booked Gannet Hotel" in output
    assert "nothing to undo" in output


def test_loaded_chat_continues_like_the_saved_one(chat):
    uninterrupted = chat(FIND, "Something else, please", "/save my trip.jsonl", BOOK, "yes")
    assert get_text_after(chat("/load my trip.jsonl", BOOK, "yes"), BOOK) == get_text_after(uninterrupted, BOOK)


def test_a_saved_chat_is_input_for_track_and_train(chat, dst, capsys):
    chat(FIND, BOOK, "/save trip.jsonl")
    with Path("trip.jsonl").open("rb") as stream:
        (dialogue,) = read_dialogues(stream, "trip.jsonl", dst.model.schema)
    assert main(["track", "trip.jsonl"]) == 0
    assert json.loads(capsys.readouterr().out)["states"] == dialogue.states
    assert dialogue.turns[1].system_acts[0] == ("recommend", "hotel", "name", "Gannet Hotel")


def test_save_overwrites_only_with_the_flag(chat):
    Path("notes").write_text("mine")
    assert "already exists" in chat(FIND, "/save notes")
    assert Path("notes").read_text() == "mine"
    chat(FIND, "/save --overwrite notes")
    assert FIND in Path("notes").read_text()


def test_format_1_loads_with_corrected_labels(chat):
    assert "I have booked Gannet Hotel for 2 people for 3 nights from Friday." in chat(f"/load {SAVED}", "yes")
    Path("fixed.jsonl").write_text(
        SAVED.read_text().replace('"hotel-book day": "friday"', '"hotel-book day": "sunday"')
    )
    assert "for 3 nights from Sunday." in chat("/load fixed.jsonl", "yes")


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 2, "turns": []}', "upgrade trippy-dst"), ("{", "not valid JSON"), ('{"turns": [{}]}', "turn 1")],
)
def test_invalid_file_leaves_the_session_unchanged(chat, content, message):
    Path("other.jsonl").write_text(content)
    output = chat(FIND, "/load other.jsonl", "/state")
    assert message in output
    assert "hotel-area = north" in get_text_after(output, "/state")


def test_relative_days_and_times_are_resolved_against_the_reference_time(chat):
    options = ["--reference-time", "2027-03-02T09:50"]
    assert "train-day = wednesday" in chat("I need a train to York tomorrow", options=options)
    output = chat("I need a taxi", "the bus depot", "as I said, Hollyhock", "in half an hour", "yes", options=options)
    assert '"[in half an hour]"' in output
    assert re.search(r"I have booked a taxi from Bus Depot to Hollyhock[^,]*, leaving at 10:20\.", output)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--schema", "clinik"], "neither a file nor an example schema (clinic, pizza)"),
        (["--schema", "clinic", "--pipeline", "convlab"], "omit --db and --schema"),
    ],
)
def test_invalid_schema_option_is_reported(capsys, options, message):
    assert main(["chat", *options]) != 0
    assert message in capsys.readouterr().err


def test_general_acts_come_from_the_schema_guided_model(chat):
    output = chat(FIND, "Do you have anything else?", "That sounds good")
    assert "How about Hollyhock" in output
    assert output.endswith("Would you like to book it?\n")


def test_example_schema_ends_with_the_confirmed_state(chat):
    order = "two large pepperoni pizzas to 14 Elm Street"
    output = chat(order, "in 40 minutes", "yes", options=["--schema", "pizza", "--reference-time", "2027-03-02T18:00"])
    expected = {"pizza": "pepperoni", "size": "large", "quantity": "2", "address": "14 Elm Street", "time": "18:40"}
    assert json.loads(output.splitlines()[-1]) == {f"order-{name}": value for name, value in expected.items()}


def test_track_only_takes_both_sides(chat):
    output = chat(
        "I need a restaurant", "What food would you like?", "Italian, please", "", FIND, options=["--track-only"]
    )
    assert "sys> What food would you like?" in output
    assert "restaurant-food = italian" in output
    assert "hotel-area = north" in output


def test_convlabs_policy_and_nlg_answer():
    prepare_or_skip()
    lines = "I need a cheap Italian restaurant in the north\nWhat is the phone number?\n"
    result = subprocess.run(
        build_command("--pipeline", "convlab"), input=lines, capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "01223351707" in result.stdout


def build_command(*options):
    return [sys.executable, "-c", "import sys; from trippy_dst.cli import main; sys.exit(main())", "chat", *options]


class Terminal:
    def __init__(self, columns, **environment):
        import fcntl
        import struct
        import termios

        self._screen, device = os.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", 40, columns, 0, 0))
        inherited = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS", "LINES")}
        environment = {**inherited, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", **environment}
        self.process = subprocess.Popen(build_command(), stdin=device, stdout=device, stderr=device, env=environment)
        os.close(device)
        self.raw = b""
        self._await_prompt()

    def _await_prompt(self):
        """The editor turns on bracketed paste when it is ready for a line."""
        start = len(self.raw)
        while b"\x1b[?2004h" not in self.raw[start:]:
            assert select.select([self._screen], [], [], 120)[0], self.raw
            self.raw += os.read(self._screen, 65536)
        return ESCAPES.sub("", self.raw[start:].decode(errors="replace"))

    def send_line(self, keys):
        os.write(self._screen, f"{keys}\r".encode())
        return self._await_prompt()

    def get_reply(self, line):
        """Return the system's reply, after answering yes to a confirmation."""
        reply = " ".join(get_text_after(self.send_line(line), "sys>").split())
        return self.get_reply("yes") if "Shall I book" in reply else reply

    def send_exit_keys(self, keys):
        os.write(self._screen, keys.encode())
        return self.process.wait(120)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)


@pytest.fixture
def terminal():
    pytest.importorskip("termios", reason="needs a pseudo-terminal")
    opened = []
    yield lambda columns=100, **environment: opened.append(Terminal(columns, **environment)) or opened[-1]
    for opened_terminal in opened:
        opened_terminal.close()


def test_complete_trip_in_a_terminal(terminal):
    user = terminal()
    assert "Gannet Hotel" in user.get_reply(FIND)
    assert "I have booked Gannet Hotel" in user.get_reply(BOOK)
    assert "Cardamom Room" in user.get_reply("I also want an expensive Indian restaurant in the same area")
    assert "I have booked Cardamom Room" in user.get_reply("Book a table for 2 people at 19:00 on Friday")
    taxi = user.get_reply("I need a taxi from the hotel to the restaurant, leaving at 18:30")
    assert "from Gannet Hotel to Cardamom Room, leaving at 18:30" in taxi
    assert "at 10:00" in user.get_reply(
        "I need a train from Cambridge to Norwich on Monday, leaving get_text_after 10:00"
    )
    assert "I have booked" in user.get_reply("Please book 2 tickets")
    assert user.send_exit_keys("/quit\r") == 0


def test_editing_history_completion_and_paste(terminal):
    user = terminal()
    assert "Gannet Hotel" in user.get_reply("I need a cheap hotel in the southx" + "\x7f" * 6 + "north")
    assert "Undone" in user.send_line("/un\t")
    assert "Gannet Hotel" in user.get_reply("\x1b[A\x1b[A")
    user.send_line("\x1b[200~\x1b]0;title\x07 one\n/reset\nthree\x1b[201~")
    assert "hotel-area = north" in user.send_line("/state")
    assert b"\x1b]0;" not in user.raw
    assert user.send_exit_keys("half a line\x03") == 0


def test_a_narrow_terminal_without_colour(terminal):
    user = terminal(columns=30, NO_COLOR="1")
    shown = "   + " + user.send_line(FIND).partition("   + ")[2]
    assert "Gannet" in shown
    assert max(map(len, shown.splitlines())) <= 30
    styles = {code for match in re.findall(rb"\x1b\[([0-9;]*)m", user.raw) for code in match.split(b";")}
    assert styles <= {b"", b"0", b"1", b"2", b"4"}
    assert user.send_exit_keys("\x04") == 0
