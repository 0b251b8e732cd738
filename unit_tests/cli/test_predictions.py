"""`track --data`, `--jobs` and `evaluate --predictions`."""

import json
import subprocess
import sys
from datetime import datetime

import pytest

from trippy_dst.cli import main
from trippy_dst.core.dialogue import Turn
from trippy_dst.inference.model import Model

TOWNS = ["Ely", "Norwich", "Leicester", "Stevenage", "Peterborough", "Broxbourne"]


@pytest.fixture
def data(tmp_path):
    """Two turns per town. The label of the day is not in the text, so the second turn is never correct."""
    records = (
        {
            "id": town,
            "turns": [
                {"user": f"A train to {town}", "state": {"train-destination": town}},
                {"user": "Thanks", "state": {"train-destination": town, "train-day": "friday"}},
            ],
        }
        for town in TOWNS
    )
    (tmp_path / "test.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return tmp_path / "test.jsonl"


def run_command(capsys, *arguments):
    assert main(list(map(str, arguments))) == 0
    return capsys.readouterr().out


def evaluate_data(capsys, data, *options):
    return json.loads(run_command(capsys, "evaluate", "--data", data, "--json", *options))["results"][0]


def build_convlab_samples():
    return [
        {"utterance": utterance, "predictions": {"state": {"train": {"destination": town, "day": day}}}}
        for town in TOWNS
        for utterance, day in ((f"A train to {town}", ""), ("Thanks", "Friday" if town == "Ely" else "monday"))
    ]


@pytest.mark.parametrize("selection", [(), ("--limit", 2), ("--sample", 3, "--seed", 5)])
def test_tracked_predictions_score_as_the_model_does(data, tmp_path, capsys, selection):
    path = tmp_path / "predictions.jsonl"
    lines = run_command(capsys, "track", "--data", data, *selection).splitlines()
    path.write_text("\r\n".join(reversed(lines)), encoding="utf-8-sig")
    direct, from_file = (evaluate_data(capsys, data, *selection, *more) for more in ((), ("--predictions", path)))
    assert from_file["scores"] == direct["scores"]
    assert (direct["dialogues"], direct["scores"]["exact"]["jga"]) == (len(lines), 0.5)
    assert (direct["model"], from_file["model"]) == ("bundled MultiWOZ model", f"predictions {path}")
    assert "calibration_error" not in from_file


def test_convlab_samples_are_matched_by_position(data, tmp_path, capsys):
    path = tmp_path / "predictions.json"
    path.write_text(json.dumps(build_convlab_samples(), indent=2))
    report = evaluate_data(capsys, data, "--predictions", path, "--errors")
    assert report["scores"]["convlab"]["jga"] == 7 / 12
    assert (report["errors"]["by_kind"], report["errors"]["by_mechanism"]) == ({"wrong value": 5}, {"unknown": 5})
    assert evaluate_data(capsys, data, "--predictions", path, "--sample", 3)["scores"]["exact"]["jga"] == 4 / 6


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "'Ely' has 0 records, expected 1"),
        ([{"id": "Ely", "states": [{}, {}]}] * 2, "'Ely' has 2 records, expected 1"),
        ([{"id": "Ely", "states": [{}]}], "has 1 states for 2 turns"),
        ([{"id": "Ely", "states": [{}, {"train-day": ["friday"]}]}], "'train-day' must be a string"),
        ([{"id": "Ely", "states": [{}, None]}], "must be a JSON object"),
        ([{"id": "Ely"}], 'record 1 needs "id" and a list "states"'),
        ([7], "record 1 must be a JSON object"),
        (build_convlab_samples()[:1], "has 1 samples, but the test split has 12 user turns"),
        (build_convlab_samples()[2:], "sample 1 has the utterance 'A train to Norwich'"),
    ],
)
def test_predictions_that_do_not_match_the_data_are_rejected(data, tmp_path, capsys, records, message):
    (tmp_path / "bad.json").write_text(json.dumps(records))
    assert main(["evaluate", "--data", str(data), "--limit", "1", "--predictions", str(tmp_path / "bad.json")]) == 1
    assert message in capsys.readouterr().err


def test_the_output_does_not_depend_on_the_thread_count(data, capsys):
    single, multiple = (run_command(capsys, "track", data, "--explain", "--jobs", count) for count in (1, 4))
    assert single == multiple
    assert [json.loads(line)["id"] for line in single.splitlines()] == TOWNS
    assert evaluate_data(capsys, data, "--jobs", 1) == evaluate_data(capsys, data, "--jobs", 4)


def test_track_answers_each_line_before_it_reads_the_next(data):
    command = [sys.executable, "-m", "trippy_dst", "track", "--jobs", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for town, line in zip(TOWNS, data.read_text().splitlines(), strict=True):
            print(line, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == town
    assert process.returncode == 0


def test_reference_time_and_text_only_reach_the_model(tmp_path, monkeypatch, capsys):
    turn = {"system": "Ely?", "system_acts": [["inform", "train", "destination", "ely"]], "user": "Yes"}
    (tmp_path / "in.jsonl").write_text(json.dumps({"turns": [turn]}))
    inputs = []
    monkeypatch.setattr(Model, "track_dialogue", lambda self, dialogue: inputs.append(dialogue) or [])
    run_command(capsys, "track", tmp_path / "in.jsonl", "--reference-time", "2027-03-03T10:00", "--text-only")
    assert [(each.turns, each.reference_time) for each in inputs] == [
        ((Turn("Yes", "Ely?"),), datetime(2027, 3, 3, 10))
    ]
    assert main(["track", str(tmp_path / "in.jsonl"), "--reference-time", "soon"]) == 1
    assert "ISO time" in capsys.readouterr().err
