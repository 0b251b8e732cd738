"""The corpora whose dialogues have their own schemas, on small synthetic files and on the real ones."""

import json
from datetime import datetime

import pytest

from trippy_dst.core.dialogue import Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Slot
from trippy_dst.data.readers.labelled_spans import MIN_SLOT_FREQUENCY
from trippy_dst.data.registry import DATASETS, load_corpus
from unit_tests.data.test_readers import make_m2m_records, make_system_turn, make_user_turn, write_files


@pytest.fixture
def empty_data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIPPY_DST_DATA", str(tmp_path))
    return tmp_path


def format_json_lines(*records):
    return "\n".join(map(json.dumps, records))


def make_service(name, slot_name, intent, description):
    slot = {"name": slot_name, "description": description, "is_categorical": False, "possible_values": []}
    return {
        "service_name": name,
        "slots": [{**slot, "name": "price"}, slot],
        "intents": [{"name": intent, "description": f"{description} intent", "required_slots": [slot_name]}],
    }


@pytest.fixture
def sgd_directory(empty_data_directory):
    weather, ride = make_service("Weather_1", "city", "GetWeather", "a"), make_service("Ride_2", "to", "GetRide", "b")
    paraphrases = [make_service("Weather_11", "town", "Forecast", "c"), make_service("Ride_21", "goal", "Hail", "d")]
    first = make_user_turn("Weather in SF", "Weather_1", "GetWeather", {"city": ["SF"]})
    second = make_user_turn("Good. A ride to LA", "Ride_2", "GetRide", {"to": ["LA"]})
    second["frames"][0]["actions"] = [{"act": "INFORM_INTENT", "slot": "intent", "values": ["GetRide"]}]
    second["frames"][:0] = first["frames"]
    turn_lists = [[first], [first, make_system_turn("Sunny"), second], [first]]
    files = {
        "train/schema.json": [weather],
        "train/dialogues_001.json": "not JSON",
        "test/schema.json": [weather, ride],
        "test/dialogues_001.json": [{"dialogue_id": "1", "turns": turns} for turns in turn_lists],
        "sgd_x/data/v1/test/schema.json": paraphrases,
    }
    return write_files(empty_data_directory / "sgd", files)


def test_sgd_dialogues_have_the_schema_of_their_services(sgd_directory):
    corpus = load_corpus("sgd", splits=["test"])
    first, second, third = corpus.get_split("test")
    assert first.schema is third.schema
    assert first.schema.slots == (Slot("weather_1-city", title="weather, city", description="a"),)
    assert [slot.key for slot in second.schema.requestable] == ["ride_2-price", "weather_1-price"]
    assert second.schema.intents == ("get_ride", "get_weather")
    assert [(turn.domains, turn.intent) for turn in second.turns] == [
        (("weather_1",), "get_weather"),
        (("weather_1", "ride_2"), "get_ride"),
    ]
    assert first.reference_time == datetime(2019, 3, 1)
    assert corpus.train_domains == {"weather_1"}
    assert load_corpus(str(sgd_directory / "test"), split="test").splits == corpus.splits


@pytest.mark.usefixtures("sgd_directory")
def test_sgd_variants_have_the_original_keys():
    (variant,) = load_corpus("sgd", splits=["test"]).schema_variants
    assert variant.get_slot("ride_2-to") == Slot("ride_2-to", title="ride, goal", description="d")
    assert variant.intent_descriptions == {"get_weather": "c intent", "get_ride": "d intent"}


@pytest.mark.usefixtures("sgd_directory")
def test_sgd_reads_only_the_requested_splits():
    assert list(load_corpus("sgd", splits=["test"]).splits) == ["test"]
    with pytest.raises(InputError, match=r"dialogues_001\.json: not valid JSON"):
        load_corpus("sgd")


def test_m2m_dialogue_schema_has_descriptions_and_no_values_from_train(tmp_path):
    corpus = load_corpus(str(write_files(tmp_path, {"train.json": make_m2m_records("up")})))
    expected = Slot("movies-num_tickets", title="movie tickets, num tickets", description="number of tickets")
    assert corpus.get_split("train")[0].schema.get_slot(expected.key) == expected
    assert corpus.schema.get_slot(expected.key).description == expected.description


def test_seal_tools_calls_become_states(empty_data_directory):
    types = {"City": "str", "weight": "float", "express": "bool", "code": "str"}
    parameters = {name: {"type": type_name, "description": "text (e.g., a, b)"} for name, type_name in types.items()}
    tool = {"api_name": "sendParcel", "api_description": "Send it", "parameters": parameters, "responses": {}}
    call = {"api": "sendParcel", "parameters": {"City": "Ely", "weight": 2.0, "express": True, "code": "API_call_0"}}
    requests = [{"id": str(count), "query": "2 kg to Ely, fast", "calling": [call] * count} for count in (1, 2)]
    files = {"tool.jsonl": format_json_lines(tool), "train.jsonl.gz": format_json_lines(*requests)}
    write_files(empty_data_directory / "seal-tools", files)
    corpus = load_corpus("seal-tools")
    (dialogue,) = corpus.get_split("train")
    state = {"send_parcel-city": "ely", "send_parcel-weight": "2|2.0", "send_parcel-express": "yes"}
    assert dialogue.turns == (Turn("2 kg to Ely, fast", state=state),)
    assert [slot.kind for slot in dialogue.schema.slots] == ["text", "number", "boolean", "text"]
    assert dialogue.schema.slots[0] == Slot("send_parcel-city", title="send parcel, city", description="text")
    assert corpus.schema_variants[0].slots[0].description == "text (e.g., a, b)"


@pytest.mark.parametrize("last_expression", ["x1.colour='red'", "book_taxi()", "x9.to='a'", "x1.to=x2.name", "x1.to="])
def test_lucid_dialogue_ends_before_an_annotation_that_no_state_represents(empty_data_directory, last_expression):
    exchanges = [("To Ely", "book_taxi(to='Ely')"), ("Two, anywhere", "x1.seats=2; x1.to=None"), ("?", last_expression)]
    entries = [
        entry
        for index, (query, expression) in enumerate(exchanges, start=1)
        for entry in (
            {"author": "User", "query": query},
            {"author": "System", "expression": expression, "index": index},
            {"author": "System", "expression": "say(x1)", "index": 99},
            {"author": "Response", "text": "And?"},
        )
    ]
    tool = {"command": "book_taxi", "description": "book", "args": {"to": {"type": "str"}, "seats": {"type": "int"}}}
    files = {"toolbox_intents/book_taxi.json": tool, "LUCID_data.json": [{"turns": entries}]}
    write_files(empty_data_directory / "lucid", files)
    assert load_corpus("lucid").get_split("train")[0].turns == (
        Turn("To Ely", state={"book_taxi-to": "ely"}),
        Turn("Two, anywhere", "And?", state={"book_taxi-seats": "2"}),
    )


def test_slurp_drops_rare_slots_and_utterances_that_repeat_a_slot(empty_data_directory):
    texts = ["wake me at [time : Five]"] * MIN_SLOT_FREQUENCY
    texts += ["[time : six] for [person : al]", "[time : one] or [time : two]", "stop"]
    records = ({"scenario": "alarm", "sentence_annotation": text} for text in texts)
    write_files(empty_data_directory, {"slurp/train.jsonl": format_json_lines(*records)})
    *dialogues, last = load_corpus("slurp").get_split("train")
    assert {dialogue.turns[0].state["alarm-time"] for dialogue in dialogues} == {"five"}
    assert last.turns == (Turn("six for al", state={"alarm-time": "six"}),)
    assert last.schema.slots == (Slot("alarm-time", title="alarm, time"),)


def test_restaurants8k_requested_slots_become_the_system_turn(empty_data_directory):
    record = {
        "userInput": {"text": "Ann, thanks"},
        "context": {"requestedSlots": ["first_name"]},
        "labels": [{"slot": "first_name", "valueSpan": {"endIndex": 3}}],
    }
    write_files(empty_data_directory / "restaurants8k", {"test.json": [record]})
    with pytest.raises(InputError, match=r"train_3\.json is missing: run `trippy-dst data fetch`"):
        load_corpus("restaurants8k")
    write_files(empty_data_directory / "restaurants8k", {"train_3.json": [{"userInput": {}}]})
    corpus = load_corpus("restaurants8k")
    expected = Turn("Ann, thanks", "What is your first name?", state={"table_booking-first_name": "ann"})
    assert corpus.get_split("test")[0].turns == (expected,)
    assert corpus.get_split("validation")[0].turns == (Turn("", state={}),)


@pytest.mark.parametrize(
    ("name", "dialogue_counts"),
    [
        ("seal-tools", {"train": 11996}),
        ("lucid", {"train": 3819}),
        ("slurp", {"train": 7191}),
        ("snips", {"train": 13723}),
        ("restaurants8k", {"validation": 1024, "test": 3731}),
        ("nlupp", {"validation": 611, "test": 2469}),
        ("sgd", {"validation": 2482}),
    ],
)
def test_real_corpus_labels_match_each_dialogues_schema(data_directory, name, dialogue_counts):
    if DATASETS[name].get_status(data_directory) != "complete":
        pytest.skip(f"needs `trippy-dst data fetch {name}`")
    corpus = load_corpus(name, splits=dialogue_counts)
    assert {split: len(dialogues) for split, dialogues in corpus.splits.items()} == dialogue_counts
    for dialogue in (dialogue for dialogues in corpus.splits.values() for dialogue in dialogues):
        for state in dialogue.states:
            assert state.keys() <= dialogue.schema.slot_indices.keys()
            assert all(label and label == label.lower() for label in state.values())
