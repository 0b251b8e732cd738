"""`trippy-dst bench`, with one repetition and a one-layer baseline."""

import json
import math
from functools import partial

import pytest

from trippy_dst.cli import main
from trippy_dst.cli.bench import _ROW_LABELS
from trippy_dst.core.schema_formats import load_schema

pytest.importorskip("torch", reason="needs the train extra")


def test_bench_reports_every_measurement(tmp_path, monkeypatch, capsys):
    from trippy_dst.benchmark import baseline, timings

    monkeypatch.setattr(timings, "REPEAT_COUNT", 1)
    small_config = partial(baseline.RobertaConfig, hidden_size=24, intermediate_size=24, num_hidden_layers=1)
    monkeypatch.setattr(baseline, "RobertaConfig", small_config)
    turns = [{"user": "a hotel", "state": {}}, {"system": "Where?", "user": "north", "state": {"hotel-area": "north"}}]
    (tmp_path / "test.jsonl").write_text(json.dumps({"id": "1", "turns": turns}))
    assert main(["bench", "--data", str(tmp_path), "--sessions", "3", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report.pop("dialogues"), report.pop("turns"), report.pop("sessions")) == (1, 2, 3)
    # The last three rows need --training.
    assert list(report) == list(_ROW_LABELS)[:-3]
    assert len(load_schema(timings.SCHEMA_PATH).slots) == 10
    assert all(0 < value < math.inf for value in report.values())
