"""The `schema` and `reference_time` arguments, with a predictor that points every slot at the whole utterance."""

import copy
import json
import pickle
from datetime import date, datetime, timedelta

import pytest

from trippy_dst import InputError, TripPyDST, track_dialogues
from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.schema_formats import load_schema
from trippy_dst.inference import model as model_module
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, SCHEMA_GUIDED_MODEL_DIRECTORY
from trippy_dst.inference.protocols import Predictor
from unit_tests.inference.network_outputs import build_output

SCHEMA = {"slots": {"repair-date": {"kind": "date"}, "repair-shop": {}}}
REFERENCE_TIME = "2027-03-03T10:00"


class SpanPredictor(Predictor):
    max_history_turns = 1

    def __init__(self, model):
        self.schema = model.schema

    def predict_turn(self, history, utterances, *_):
        gates = {key: {"span": 1} for key in self.schema.slot_indices}
        return [build_output(self.schema, gates, [utterances], {utterances[1]: 1})]


@pytest.fixture
def guided_model(monkeypatch):
    monkeypatch.setattr(model_module.Model, "_create_predictor", lambda model: SpanPredictor(model))
    model = model_module._load_directory.__wrapped__(SCHEMA_GUIDED_MODEL_DIRECTORY, "cpu", ())
    monkeypatch.setattr(model_module, "_load_directory", lambda *_: model)
    return model


def track_slots(tracker, user):
    return tracker.update(user)["belief_state"]["repair"]


def test_model_with_fixed_slots_rejects_a_schema(dst):
    with pytest.raises(InputError, match="this model has fixed slots"):
        TripPyDST(BUNDLED_MODEL_DIRECTORY, schema=SCHEMA)
    assert dst.model.for_dialogue(Dialogue("a", (), load_schema(SCHEMA))) is dst.model


def test_bound_models_are_cached_by_schema_content(guided_model, tmp_path):
    path, content = tmp_path / "schema.json", copy.deepcopy(SCHEMA)
    path.write_text(json.dumps(content))
    model = TripPyDST(schema=content).model
    assert all(TripPyDST(schema=source).model is model for source in (SCHEMA, path, str(path), load_schema(SCHEMA)))
    assert guided_model.for_dialogue(Dialogue("a", (), load_schema(SCHEMA))) is model
    assert guided_model.for_dialogue(Dialogue("a", ())) is guided_model

    content["slots"]["repair-bike"] = {}
    path.write_text(json.dumps(content))
    for source in (content, path):
        assert "bike" in TripPyDST(schema=source).state["belief_state"]["repair"]


@pytest.mark.parametrize("source", ["missing.json", ".", 7, {"slots": {"a-b": {"kind": "colour"}}}])
def test_invalid_schema_is_an_input_error(guided_model, source):
    with pytest.raises(InputError):
        TripPyDST(schema=source)


def test_copies_and_pickles_contain_the_schema_and_known_values(guided_model, tmp_path):
    path = tmp_path / "schema.json"
    path.write_text(json.dumps(SCHEMA))
    tracker = TripPyDST(schema=path, known_values={"repair-shop": ["Spokes Corner"]}, reference_time=REFERENCE_TIME)
    path.unlink()
    for clone in (copy.copy(tracker), pickle.loads(pickle.dumps(tracker))):
        clone.init_session()
        assert track_slots(clone, "Spokes")["shop"] == "spokes corner"
        assert track_slots(clone, "tomorrow")["date"] == "2027-03-04"
    assert track_slots(TripPyDST(schema=SCHEMA), "Spokes")["shop"] == "spokes"


def test_session_reference_time_overrides_the_constructor_and_is_restored(guided_model):
    tracker = TripPyDST(schema=SCHEMA, reference_time=REFERENCE_TIME)
    tracker.init_session(datetime(2030, 1, 31, 9))
    saved_state = json.loads(json.dumps(tracker.to_cache()))
    tracker.init_session()
    assert track_slots(tracker, "tomorrow")["date"] == "2027-03-04"
    tracker.from_cache(saved_state)
    assert track_slots(tracker, "tomorrow")["date"] == "2030-02-01"
    assert tracker.update([["inform", "repair", "date", "today"]])["belief_state"]["repair"]["date"] == "2030-01-31"


def test_reference_time_defaults_to_the_clock(guided_model):
    start = datetime.now().replace(microsecond=0)
    tracker, restored, assigned = (TripPyDST(schema=SCHEMA) for _ in range(3))
    restored.from_cache({"belief_state": {}})
    assigned.state = {"belief_state": {}}
    for one in (tracker, restored, assigned):
        value = track_slots(one, "tomorrow")["date"]
        stored_time = datetime.fromisoformat(one.state["reference_time"])
        assert start <= stored_time <= datetime.now()
        assert date.fromisoformat(value) == stored_time.date() + timedelta(1)


def test_model_without_date_slots_stores_only_an_explicit_reference_time(dst):
    assert "reference_time" not in dst.update("hello")
    assert TripPyDST(reference_time=REFERENCE_TIME).state["reference_time"] == "2027-03-03T10:00:00"


@pytest.mark.parametrize("value", ["tomorrow", "", 7])
def test_invalid_reference_time_leaves_the_session_unchanged(dst, value):
    previous_state = copy.deepcopy(dst.update("a cheap hotel"))
    for function, arguments in (
        (TripPyDST, {"reference_time": value}),
        (dst.init_session, {"reference_time": value}),
        (dst.from_cache, {"cache": {"belief_state": {}, "reference_time": value}}),
    ):
        with pytest.raises(InputError, match="reference_time"):
            function(**arguments)
    assert dst.state == previous_state


def test_batch_tracking_takes_the_tracker_arguments(guided_model):
    dialogue = {"turns": [{"user": "tomorrow"}, {"user": "Spokes"}]}
    (states,) = track_dialogues(
        [dialogue], schema=SCHEMA, known_values={"repair-shop": ["Spokes Corner"]}, reference_time=REFERENCE_TIME
    )
    assert states[-1] == {"repair-date": "2027-03-04", "repair-shop": "spokes corner"}


@pytest.mark.parametrize(
    ("text", "expected"), [("10 am", "10:00"), ("10", "22:00"), ("in 1 hour", "11:00"), ("late", "")]
)
def test_time_in_a_user_act_is_resolved(guided_model, text, expected):
    schema = {"slots": {"repair-time": {"kind": "time", "earliest_hour": 12}}}
    tracker = TripPyDST(schema=schema, reference_time=REFERENCE_TIME)
    assert track_slots(tracker, [["inform", "repair", "time", text]])["time"] == expected
