"""The `data check` command."""

import json
import subprocess
import sys

from trippy_dst.cli import main
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.core.schema_formats import serialize_schema
from trippy_dst.evaluation.label_audit import NO_SOURCE

SCHEMA = Schema(
    (
        Slot("pizza-topping", known_values=("pepperoni",)),
        Slot("pizza-size", values=("large",)),
        Slot("pizza-time", "time"),
        Slot("side-topping"),
    )
)


def test_the_table_shows_the_ceiling_and_the_location_of_an_unreachable_label(tmp_path, capsys):
    (tmp_path / "slots.json").write_text(json.dumps(serialize_schema(SCHEMA)))
    turns = [{"user": "hi", "state": {}}, {"user": "fishy", "state": {"pizza-topping": "tuna"}}]
    (tmp_path / "dev.jsonl").write_text(json.dumps({"id": "a7", "turns": turns}))
    assert main(["data", "check", str(tmp_path / "dev.jsonl"), "--schema", str(tmp_path / "slots.json")]) == 0
    output = capsys.readouterr().out
    assert all(part in output for part in ("50.00", "Unreachable labels in validation", "a7, turn 2", NO_SOURCE))


def test_an_empty_file_is_an_error(toy_data, tmp_path, capsys):
    (tmp_path / "empty.jsonl").touch()
    assert main(["data", "check", str(tmp_path / "empty.jsonl"), "--schema", str(toy_data / "schema.json")]) == 1
    assert "has no train dialogues" in capsys.readouterr().err


def test_checking_needs_no_torch(toy_data):
    script = "import sys; sys.modules['torch'] = None; from trippy_dst.cli import main; sys.exit(main(sys.argv[1:]))"
    command = [sys.executable, "-c", script, "data", "check", str(toy_data), "--split", "test", "--json"]
    splits = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["splits"]
    assert {name: split["dialogues"] for name, split in splits.items()} == {"test": 20}
