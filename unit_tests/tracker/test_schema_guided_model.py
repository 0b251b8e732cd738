"""Tracking with the bundled schema-guided model."""

import json
import pickle
import subprocess
import sys

from trippy_dst import TripPyDST, track_dialogues
from trippy_dst.cli import main
from trippy_dst.core.schema import flatten_belief_state

SCHEMA = {
    "slots": {
        "ferry-destination": {"description": "port to sail to"},
        "ferry-date": {"description": "day of the crossing", "kind": "date"},
        "ferry-passengers": {"description": "number of passengers", "kind": "number"},
        "ferry-seat": {"description": "class of seat", "values": ["standard", "premium"]},
    },
    "requestable": {"ferry-price": {"description": "cost of the crossing"}},
}
REFERENCE_TIME = "2027-03-03T10:00"
TURNS = [
    {"user": "I need a ferry to Calais tomorrow"},
    {"system": "How many passengers?", "user": "three"},
    {
        "system": "I have premium seats. Shall I book those?",
        "system_acts": [["offer", "ferry", "seat", "premium"]],
        "user": "Yes please",
    },
    {"system": "Done.", "user": "Thanks. How much does it cost?"},
]
FINAL_STATE = {
    "ferry-destination": "calais",
    "ferry-date": "2027-03-04",
    "ferry-passengers": "3",
    "ferry-seat": "premium",
}


def create_tracker(schema=SCHEMA):
    return TripPyDST(schema=schema, reference_time=REFERENCE_TIME)


def track_turns(tracker, turns):
    return [flatten_belief_state(tracker.update(**turn)["belief_state"]) for turn in turns]


def test_unseen_schema_gives_the_state_mechanisms_and_acts():
    tracker = create_tracker()
    assert track_turns(tracker, TURNS[:3])[-1] == FINAL_STATE
    assert tracker.info_dict["changes"]["ferry-seat"]["mechanism"] == "inform"
    assert ["affirm", "general", "", ""] in tracker.state["user_action"]
    assert track_turns(tracker, TURNS[3:]) == [FINAL_STATE]
    assert {("thank", ""), ("request", "price")} <= {(act[0], act[2]) for act in tracker.state["user_action"]}


def test_refused_offer_is_not_copied():
    tracker = create_tracker()
    *_, state_before, state_after = track_turns(tracker, [*TURNS[:2], TURNS[2] | {"user": "No thanks"}])
    assert state_after == state_before
    assert tracker.state["user_action"] == [["negate", "general", "", ""]]


def test_batch_restored_and_pickled_sessions_equal_update():
    expected = track_turns(create_tracker(), TURNS)
    assert list(track_dialogues([{"turns": TURNS}], schema=SCHEMA, reference_time=REFERENCE_TIME)) == [expected]
    tracker, restored = create_tracker(), TripPyDST(schema=SCHEMA)
    track_turns(tracker, TURNS[:1])
    restored.from_cache(json.loads(json.dumps(tracker.to_cache())))
    for clone in (restored, pickle.loads(pickle.dumps(tracker))):
        assert track_turns(clone, TURNS[1:]) == expected[1:]


def test_large_schema_runs_in_groups():
    other_slots = {f"thermostat-zone {index} humidity": {"kind": "number"} for index in range(40)}
    (state,) = track_turns(create_tracker({"slots": other_slots | SCHEMA["slots"]}), TURNS[:1])
    assert state == {"ferry-destination": "calais", "ferry-date": "2027-03-04"}


def test_track_reads_a_message_log_with_a_json_schema(tmp_path, capsys):
    schema = {"title": "Ferry", "properties": {"destinationPort": {"type": "string", "description": "port to sail to"}}}
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    (tmp_path / "log.jsonl").write_text(json.dumps({"messages": [{"role": "user", "content": "A ferry to Calais"}]}))
    assert main(["track", "--schema", str(tmp_path / "schema.json"), str(tmp_path / "log.jsonl")]) == 0
    assert json.loads(capsys.readouterr().out)["states"] == [{"ferry-destinationPort": "Calais"}]


def test_schema_guided_tracking_does_not_import_torch():
    code = (
        "import sys, trippy_dst; trippy_dst.TripPyDST(schema={'slots': ['a-b']}).update('hi');"
        "print('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
