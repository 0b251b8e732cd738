"""Files that release 0.1.0 wrote. The fixtures come from that release's code: never regenerate them.

The two model directories track the toy pizza domain. `*-expected.jsonl` is that release's `track --explain` output for
`dialogues.jsonl` with an fp32 export.
"""

import io
import json
import pickle
import shutil
import sys

import pytest

from trippy_dst import TripPyDST
from trippy_dst.cli import main
from unit_tests.helpers.paths import FIXTURES

RELEASE = FIXTURES / "release-0.1.0"
RECIPES = {"streamed": [], "paper": ["--recipe", "trippy", "--set", "options.encoder_dropout=0"]}


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def read_fixture(name):
    return json.loads((RELEASE / name).read_text(encoding="utf-8"))


def get_states(records):
    return [record["states"] for record in records]


def get_confidences(records):
    turns = (turn for record in records for turn in record["turns"])
    return [change["confidence"] for turn in turns for change in turn["changes"].values()]


@pytest.fixture(params=RECIPES)
def method(request):
    return request.param


@pytest.fixture
def expected_records(method):
    return parse_json_lines((RELEASE / f"{method}-expected.jsonl").read_text(encoding="utf-8"))


@pytest.fixture
def track_dialogues(capsys):
    def run_track_command(model_directory):
        capsys.readouterr()
        assert main(["track", str(RELEASE / "dialogues.jsonl"), "--model", str(model_directory), "--explain"]) == 0
        return parse_json_lines(capsys.readouterr().out)

    return run_track_command


@pytest.mark.parametrize("ignored_files", [(), ("weights.safetensors",)])
def test_model_directory_tracks_with_and_without_weights(
    method, ignored_files, expected_records, track_dialogues, tmp_path
):
    directory = shutil.copytree(RELEASE / method, tmp_path / "model", ignore=shutil.ignore_patterns(*ignored_files))
    assert get_states(track_dialogues(directory)) == get_states(expected_records)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.002), ("int8", 0.1)])
def test_export_reproduces_the_predictions(method, precision, tolerance, expected_records, track_dialogues, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    assert main(["export", str(RELEASE / method), "--out", str(tmp_path), "--precision", precision]) == 0
    records = track_dialogues(tmp_path)
    assert get_states(records) == get_states(expected_records)
    assert get_confidences(records) == pytest.approx(get_confidences(expected_records), abs=tolerance)


def test_training_starts_from_the_stored_weights(method, expected_records, track_dialogues, toy_data, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    options = ["--data", str(toy_data), "--from", str(RELEASE / method), "--out", str(tmp_path), *RECIPES[method]]
    # At this learning rate, only the stored weights can produce the expected states.
    assert main(["train", *options, "--epochs", "1", "--limit", "8", "--set", "learning_rate=1e-9"]) == 0
    assert get_states(track_dialogues(tmp_path)) == get_states(expected_records)


def test_cached_session_resumes_with_its_model():
    tracker = TripPyDST(RELEASE / "streamed")
    tracker.from_cache(read_fixture("streamed-session.json"))
    assert tracker.to_cache() == read_fixture("streamed-session.json")
    assert tracker.update("a side with the same topping")["belief_state"] == {
        "pizza": {"topping": "ham", "size": "large", "vegan": ""},
        "side": {"topping": "ham"},
    }


def restore_cached_session():
    tracker = TripPyDST()
    tracker.from_cache(read_fixture("session.json"))
    return tracker


def unpickle_tracker():
    return pickle.loads((RELEASE / "tracker.pickle").read_bytes())


@pytest.mark.parametrize("restore_tracker", [restore_cached_session, unpickle_tracker])
def test_session_of_the_bundled_model_resumes(restore_tracker):
    tracker = restore_tracker()
    assert tracker.state == read_fixture("session.json")
    hotel = tracker.update("Book it for 3 nights")["belief_state"]["hotel"]
    expected = {"name": "worth house", "area": "north", "price range": "cheap", "book stay": "3"}
    assert {slot: hotel[slot] for slot in expected} == expected


def test_pickle_keeps_the_last_turn_and_can_be_pickled_again():
    tracker = pickle.loads(pickle.dumps(unpickle_tracker()))
    assert tracker.info_dict["changes"]["hotel-name"]["value"] == "worth house"
    assert tracker.state == read_fixture("session.json")


def test_saved_chat_loads_with_its_turns_and_booking(monkeypatch, tmp_path, capsys):
    commands = f"/load {RELEASE / 'chat.jsonl'}\n/save {tmp_path / 'chat.jsonl'}\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(commands.encode())))
    assert main(["chat"]) == 0
    assert "Your reference is L4SAE7." in capsys.readouterr().out
    saved = json.loads((tmp_path / "chat.jsonl").read_text(encoding="utf-8"))
    assert saved["turns"] == read_fixture("chat.jsonl")["turns"]


def test_export_in_place_migrates_the_weights_to_format_2(method, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    from safetensors.numpy import load_file

    from trippy_dst.training.modeling.migration import migrate_weights

    directory = shutil.copytree(RELEASE / method, tmp_path / "model")
    assert main(["export", str(directory), "--out", str(directory), "--overwrite", "--precision", "fp32"]) == 0
    assert json.loads((directory / "config.json").read_bytes())["format"] == 2
    original, migrated = (load_file(path / "weights.safetensors") for path in (RELEASE / method, directory))
    assert (migrated["network.encoder.word_embeddings.weight"] == original["network.encoder.words.weight"]).all()
    assert migrate_weights(original).keys() == migrate_weights(migrated).keys() == migrated.keys()
