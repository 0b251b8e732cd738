import errno
import io
import json
import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest

from trippy_dst.cli import COMMANDS, main, track
from trippy_dst.core import errors
from trippy_dst.core.files import write_atomically
from unit_tests.helpers.paths import FIXTURES, REPOSITORY_ROOT

LINE = '{"id": "a", "turns": [{"user": "A train to Ely"}]}'
TRACKED = '{"id": "a", "states": [{"train-destination": "ely"}]}\n'


def run_track(tmp_path, content, *options):
    (tmp_path / "in.jsonl").write_bytes(content.encode())
    return main(["track", str(tmp_path / "in.jsonl"), *options])


def test_track_reads_standard_input(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(LINE.encode())))
    assert main(["track"]) == 0
    assert capsys.readouterr().out == TRACKED


def test_track_accepts_a_bom_crlf_blank_lines_and_any_key_case(tmp_path, capsys):
    assert run_track(tmp_path, f"\ufeff{LINE}\r\n\r\n{LINE.replace('user', 'User')}\r\n") == 0
    assert capsys.readouterr().out == TRACKED * 2


def test_explain_adds_mechanisms_and_user_acts(tmp_path, capsys):
    assert run_track(tmp_path, LINE, "--explain") == 0
    (turn,) = json.loads(capsys.readouterr().out)["turns"]
    assert turn["changes"]["train-destination"]["mechanism"] == "span"
    assert turn["user_acts"] == [["inform", "train", "destination", "ely"]]


@pytest.mark.parametrize(
    ("line", "cause"), [("{oops", "not valid JSON"), ('{"turns": [{"user": 1}]}', "must be a string")]
)
def test_an_invalid_line_is_reported_after_the_preceding_lines_are_written(tmp_path, capsys, line, cause):
    assert run_track(tmp_path, f"{LINE}\n{line}\n") == 1
    printed = capsys.readouterr()
    assert printed.out == TRACKED
    assert re.fullmatch(rf"trippy-dst: .*in\.jsonl, line 2: .*{cause}.*\n", printed.err)


def test_a_missing_file_or_extra_is_one_line(monkeypatch, capsys):
    assert main(["track", "no-such.jsonl"]) == 1
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert main(["train", "--data", "woz", "--out", "model"]) == 1
    missing_file, missing_extra = capsys.readouterr().err.splitlines()
    assert "no-such.jsonl" in missing_file
    assert 'pip install ".[train]"' in missing_extra


def test_a_disk_full_error_names_the_destination(tmp_path):
    with pytest.raises(OSError, match=r"report\.html"), write_atomically(tmp_path / "report.html"):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_one_line():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "trippy_dst", "track", "--example"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "trippy-dst: standard output: No space left on device\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"trippy-dst {command}" in capsys.readouterr().out


def test_help_imports_no_large_library():
    script = "import sys; from trippy_dst.cli import build_parser; build_parser(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "onnxruntime", "tokenizers", "torch", "rich", "jinja2", "joblib"} & set(modules)


def test_log_records_go_to_standard_error_escaped(monkeypatch, capsys):
    monkeypatch.setattr(track, "run", lambda options: logging.getLogger("trippy_dst.training").info("epoch \x1b[2J"))
    assert main(["track"]) == main(["track"]) == 0
    assert capsys.readouterr() == ("", "epoch \\x1b[2J\n" * 2)


def test_the_example_tracks(capsys):
    assert main(["track", "--example"]) == 0
    weekend, train = (json.loads(line)["states"][-1] for line in capsys.readouterr().out.splitlines())
    assert weekend.items() >= {"hotel-name": "worth house", "restaurant-area": "north"}.items()
    assert train.items() >= {"train-day": "saturday", "train-arrive by": "10:30"}.items()


@pytest.mark.parametrize("page", ["README.md", "docs/tracking.md"])
def test_python_examples_print_the_output_in_their_comments(page, capsys):
    code = "\n".join(
        re.findall(r"```python\n(.*?)```", (REPOSITORY_ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    )
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code) != []


def test_a_model_directory_of_format_1_opens():
    from trippy_dst import TripPyDST

    state = TripPyDST(FIXTURES / "model-format-1").update("a large pizza with tuna")
    assert state["belief_state"]["pizza"] == {"topping": "tuna", "size": "large", "vegan": ""}
