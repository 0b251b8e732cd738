"""The `evaluate` command."""

import json

import pytest

from trippy_dst import __version__
from trippy_dst.cli import main
from trippy_dst.data.registry import load_corpus


def test_utterances_are_escaped_in_the_terminal_and_in_html(tmp_path, capsys):
    data, page = tmp_path / "mine.jsonl", tmp_path / "page.html"
    turns = [
        {"user": "A train to Ely", "state": {"train-destination": "ely"}},
        {"user": "<script>\x1b[2J[bold]", "state": {"train-destination": "ely", "train-day": "friday"}},
    ]
    data.write_text(json.dumps({"turns": turns}))
    command = ["evaluate", "--data", str(data), "--errors", "--report", str(page)]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "50.00" in printed
    assert "<script>\\x1b[2J[bold]" in printed
    assert "&lt;script&gt;" in page.read_text(encoding="utf-8")
    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err


def test_every_output_format_names_the_scorer_the_data_and_the_package_version(tmp_path, capsys):
    data, page = tmp_path / "mine.jsonl", tmp_path / "page.html"

    def run_evaluate(label, *options):
        data.write_text(json.dumps({"turns": [{"user": "A train to Ely", "state": {"train-destination": label}}]}))
        assert main(["evaluate", "--data", str(data), *options]) == 0
        return capsys.readouterr().out

    report, relabelled = (json.loads(run_evaluate(label, "--json"))["results"][0] for label in ("ely", "norwich"))
    assert report["package_version"] == __version__
    assert report["data_checksum"] != relabelled["data_checksum"]
    for output in (run_evaluate("ely", "--report", str(page)), page.read_text(encoding="utf-8")):
        assert all(text in output for text in (__version__, report["data_checksum"], "convlab scorer"))


def test_the_bundled_model_keeps_its_validation_accuracy(data_directory, capsys):
    command = ["evaluate", "--data", "multiwoz24", "--split", "validation", "--limit", "100"]
    assert main([*command, "--without-acts", "--unseen-values", "--json"]) == 0
    (report,) = json.loads(capsys.readouterr().out)["results"]
    assert report["data_version"] == "MultiWOZ 2.4"
    assert list(report["scores"]) == ["exact", "convlab", "label_maps"]
    assert report["scores"]["label_maps"]["jga"] > 0.73
    assert report["without_acts"]["lost"] < 0.03
    assert report["unseen_values"]["lost"] < 0.03


def test_the_json_report_has_the_documented_keys(tmp_path, capsys):
    turns = [{"user": "A train to Ely", "state": {"train-destination": "ely", "train-day": "friday"}}]
    (tmp_path / "mine.jsonl").write_text(json.dumps({"id": "a", "turns": turns}))
    command = ["evaluate", "--data", str(tmp_path / "mine.jsonl"), "--errors", "--analyses", "--without-acts", "--json"]
    assert main(command) == 0
    (report,) = json.loads(capsys.readouterr().out)["results"]
    assert report.items() >= {"data_version": None, "dialogues": 1, "turns": 1, "main_scorer": "convlab"}.items()
    assert report["scores"]["exact"].items() >= {"jga": 0, "slot_precision": 1, "slot_recall": 0.5}.items()
    assert report["without_acts"] == {"jga": 0, "lost": 0}
    assert report["jga_by_depth"] == {"1": {"jga": 0, "count": 1}}
    assert "unseen_values" not in report
    error = {"slot": "train-day", "kind": "missed", "mechanism": "categorical", "turns_wrong": 1}
    example = {"dialogue": "a", "turn": 1, "gold": "friday", "predicted": "", "system": "", "user": "A train to Ely"}
    assert report["errors"]["groups"] == [{**error, "misses": 1, "examples": [{**error, **example}]}]


def test_sgd_gold_labels_have_jga_1_on_seen_and_unseen_services(data_directory, tmp_path, capsys):
    if not (data_directory / "sgd").is_dir():
        pytest.skip("needs the data set sgd")
    records = (
        {"id": dialogue.id, "states": [{key: state[key].split("|")[-1] for key in state} for state in dialogue.states]}
        for dialogue in load_corpus("sgd", splits=["validation"]).get_split("validation")
    )
    (tmp_path / "gold.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    command = ["evaluate", "--data", "sgd", "--split", "validation", "--sample", "40", "--json"]
    assert main([*command, "--predictions", str(tmp_path / "gold.jsonl")]) == 0
    (report,) = json.loads(capsys.readouterr().out)["results"]
    assert {name: group["jga"] for name, group in report["frame_jga"].items()} == {"all": 1, "seen": 1, "unseen": 1}
    assert report["scores"]["lenient"]["jga"] == 1
