"""Evaluation with pleasantries after each system turn."""

import json
from importlib.resources import files
from pathlib import Path

from trippy_dst.cli import main
from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.evaluation.long_system_turns import PADDING_WORD_COUNT, PLEASANTRIES, lengthen_system_turns


def test_pleasantries_follow_each_system_text():
    dialogue = Dialogue(1, (Turn("a train"), Turn("Ely", "Where to?", state={"train-destination": "ely"})))
    (lengthened,) = lengthen_system_turns([dialogue])
    first, second = lengthened.turns
    assert first == dialogue.turns[0]
    assert second.system.startswith("Where to? ")
    assert PADDING_WORD_COUNT <= len(second.system.split()) - 2 < PADDING_WORD_COUNT + 15
    assert lengthened.states == dialogue.states


def test_packaged_training_text_has_no_pleasantry():
    package = Path(str(files("trippy_dst")))
    paths = [*package.glob("*/written/train/*.txt"), *package.glob("multiwoz/synthetic/templates/*.json")]
    text = " ".join(path.read_text(encoding="utf-8") for path in paths).lower()
    assert text
    assert [sentence for sentence in PLEASANTRIES if sentence.lower().rstrip(".") in text] == []


def test_report_has_the_jga_with_long_system_turns(tmp_path, capsys):
    turns = [{"system": "How can I help?", "user": "A train to Ely", "state": {"train-destination": "ely"}}]
    (tmp_path / "mine.jsonl").write_text(json.dumps({"turns": turns}))
    assert main(["evaluate", "--data", str(tmp_path / "mine.jsonl"), "--long-system-turns", "--json"]) == 0
    (report,) = json.loads(capsys.readouterr().out)["results"]
    assert report["long_system_turns"] == {"jga": 1, "lost": 0}
