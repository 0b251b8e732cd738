"""Runs docs/own-domain.md at toy size."""

import json
import re
import shlex
from pathlib import Path

from trippy_dst.cli import main
from unit_tests.helpers import toy
from unit_tests.helpers.paths import REPOSITORY_ROOT

PAGE = (REPOSITORY_ROOT / "docs" / "own-domain.md").read_text(encoding="utf-8")
TOY_RECIPE = {"epochs": 6, "learning_rate": 0.003, "batch_pieces": 200, "dropout": 0.0, "value_dropout": 0.0}


def find_code_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_page_leads_from_a_schema_and_dialogues_to_a_tracker(tmp_path, monkeypatch, capsys, toy_encoder):
    monkeypatch.chdir(tmp_path)
    data = toy.write_data(tmp_path / "pizza")
    (data / "schema.json").write_text(find_code_blocks("json")[0])
    with (data / "train.jsonl").open("a") as train:
        train.write(find_code_blocks("jsonl")[0])
    Path("toy.json").write_text(json.dumps({**TOY_RECIPE, "encoder": str(toy_encoder)}))

    def run_command(command):
        program, *arguments = shlex.split(command)
        assert program == "trippy-dst"
        if arguments[0] == "train":
            arguments += ["--recipe", "toy.json", *(["--epochs", "1"] if "--from" in arguments else [])]
        assert main(arguments if arguments[0] == "track" else [*arguments, "--json"]) == 0
        return capsys.readouterr().out

    checked, trained, scored, tracked, continued = map(run_command, "".join(find_code_blocks("sh")).splitlines())

    assert json.loads(checked)["splits"]["train"]["jga_ceiling"] == 1
    by_epoch = json.loads(trained)["validation_jga_by_epoch"]
    assert max(by_epoch) > 0.7
    (report,) = json.loads(scored)["results"]
    gold_states = [
        {key: value for key, value in turn["state"].items() if value}
        for line in (data / "test.jsonl").read_text().splitlines()
        for turn in json.loads(line)["turns"]
    ]
    tracked_states = [state for line in tracked.splitlines() for state in json.loads(line)["states"]]
    correct_count = sum(gold == state for gold, state in zip(gold_states, tracked_states, strict=True))
    assert report["scores"]["exact"]["jga"] == correct_count / len(gold_states) > 0.7
    assert json.loads(continued)["validation_jga_by_epoch"][0] > by_epoch[0]

    untrained_code, trained_code = find_code_blocks("python")
    example = {}
    exec(untrained_code, example)
    assert example["dst"].state["belief_state"]["pizza"]["size"] == "large"
    exec(trained_code, example)
    pizza = example["state"]["belief_state"]["pizza"]
    assert (pizza["size"], pizza["topping"]) == ("large", "tuna")
    assert example["dst"].info_dict["intent"] == "order"
