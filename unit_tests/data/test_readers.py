"""Each published format, on small synthetic files and, if they are present, on the real ones."""

import gzip
import json
import zipfile

import pytest

from trippy_dst.core.dialogue import Act, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Slot
from trippy_dst.data import archives
from trippy_dst.data.multiwoz.ontology import BARE_SCHEMA
from trippy_dst.data.readers.sgd import select_turn_intents
from trippy_dst.data.readers.unified import read_databases
from trippy_dst.data.registry import load_corpus


def encode_content(content):
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(
            gzip.compress(encode_content(content)) if name.endswith(".gz") else encode_content(content)
        )
    return directory


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, encode_content(content))
    return path


def load_path(path, split="train"):
    return load_corpus(str(path), split=split)


def make_unified_files(slots, states):
    """Return the files of a unified data set. `states` has the state of each split's single dialogue."""
    domains = {
        domain: {"slots": {name: {"is_categorical": name == "size", "possible_values": []} for name in names}}
        for domain, names in slots.items()
    }
    records = [
        {
            "data_split": split,
            "dialogue_id": split,
            "original_id": f"{split}1.json",
            "turns": [{"speaker": "user", "utterance": "hello", "state": state}],
        }
        for split, state in states.items()
    ]
    return {"data/ontology.json": {"state": slots, "domains": domains}, "data/dialogues.json": records}


PIZZA = make_unified_files(
    {"pizza": {"topping": "", "crust": ""}},
    {"train": {"pizza": {"topping": "ham", "crust": ""}}, "test": {"pizza": {"topping": "tuna", "crust": "thin"}}},
)
MULTIWOZ21 = make_unified_files(
    BARE_SCHEMA.nest_state({}), {split: {"hotel": {"area": "east"}} for split in ("train", "validation", "test")}
)


@pytest.mark.parametrize("form", ["zip", "parent directory", "extracted"])
def test_unified_data_takes_its_schema_from_the_ontology_and_train(tmp_path, form):
    archive = write_zip(tmp_path / "packed" / "data.zip", PIZZA)
    corpus = load_path(
        {"zip": archive, "parent directory": archive.parent, "extracted": write_files(tmp_path, PIZZA)}[form]
    )
    assert corpus.schema.slots == (Slot("pizza-topping", known_values=("ham",), refers_to=()),)
    assert corpus.get_split("test")[0].states == [{"pizza-topping": "tuna", "pizza-crust": "thin"}]


def test_unified_states_match_the_schema_in_any_letter_case(tmp_path):
    files = make_unified_files({"Restaurants_1": {"city": ""}}, {"train": {"Restaurants_1": {"city": "San Jose"}}})
    corpus = load_path(write_files(tmp_path, files))
    assert list(corpus.schema.slot_indices) == ["restaurants_1-city"]
    assert corpus.get_split("train")[0].states == [{"restaurants_1-city": "san jose"}]


@pytest.mark.parametrize("split", ["train", "test"])
def test_labels_that_match_no_slot_are_an_error(tmp_path, split):
    files = make_unified_files({"pizza": {"topping": ""}}, {split: {"pasta": {"sauce": "pesto"}}})
    with pytest.raises(InputError, match=r"no state label matches a slot.*'pasta-sauce'"):
        load_path(write_files(tmp_path, files))


@pytest.mark.parametrize("has_state_field", [True, False])
def test_a_data_set_without_states_is_an_error(tmp_path, has_state_field):
    files = make_unified_files({}, {"train": {}})
    if not has_state_field:
        del files["data/dialogues.json"][0]["turns"][0]["state"]
    with pytest.raises(InputError, match="has no dialogue states"):
        load_path(write_files(tmp_path, files))


def test_the_invalid_taxi_database_is_not_parsed(tmp_path):
    files = {**MULTIWOZ21, "data/taxi_db.json": "['not JSON", "data/hotel_db.json": [{"name": "Worth House"}]}
    assert load_path(write_zip(tmp_path / "data.zip", files)).databases["hotel"] == [{"name": "Worth House"}]
    assert read_databases(tmp_path / "data.zip")["taxi"] == {}


def make_m2m_records(title):
    state = [{"slot": "movie", "value": title}]
    first = {
        "dialogue_state": state,
        "user_intents": ["BUY"],
        "user_acts": [{"type": "GREETING"}, {"type": "INFORM"}],
        "user_utterance": {
            "text": f"hi {title}",
            "tokens": ["hi", title],
            "slots": [{"slot": "movie", "start": 1, "exclusive_end": 2}],
        },
    }
    second = {
        "dialogue_state": [*state, {"slot": "num_tickets", "value": "2"}],
        "system_acts": [{"type": "CONFIRM", "slot": "num_tickets", "value": "2"}],
        "system_utterance": {"text": "2 ?"},
        "user_acts": [{"type": "AFFIRM"}],
        "user_utterance": {"text": "yes", "tokens": ["yes"], "slots": []},
    }
    return [{"dialogue_id": "movies_1", "turns": [first, second]}]


def test_m2m_states_acts_and_intents(tmp_path):
    files = {
        "train.json.gz": make_m2m_records("up"),
        "dev.json": make_m2m_records("jaws"),
        "dev.json.gz": make_m2m_records("compressed duplicate"),
    }
    corpus = load_path(write_files(tmp_path, files))
    assert [(slot.values, slot.known_values) for slot in corpus.schema.slots] == [((), ("up",)), (("2",), ())]
    assert corpus.schema.intents == ("buy",)
    first, second = corpus.get_split("validation")[0].turns
    assert first.user_acts == (Act("inform", "movies", "movie", "jaws"), Act("greet", "general"))
    expected_acts = (Act("confirm", "movies", "num_tickets", "2"),)
    state = {"movies-movie": "jaws", "movies-num_tickets": "2"}
    assert second == Turn("yes", "2 ?", expected_acts, state, (Act("affirm", "movies"),), "buy")
    assert load_path(tmp_path / "dev.json", "test").get_split("test")[0].turns == (first, second)


def test_woz_original_format(tmp_path):
    turn = {
        "system_transcript": "Thai? Where?",
        "system_acts": ["area", ["food", "thai"]],
        "transcript": "West. Phone?",
        "turn_label": [["area", "west"], ["request", "phone"]],
        "belief_state": [
            {"act": "request", "slots": [["slot", "phone"]]},
            {"act": "inform", "slots": [["area", "west"]]},
        ],
    }
    names = ["woz_train_en.json", "woz_validate_en.json", "woz_train_de.json"]
    corpus = load_path(write_files(tmp_path, {name: [{"dialogue_idx": 0, "dialogue": [turn]}] for name in names}))
    assert corpus.get_split("validation")[0].turns == (
        Turn(
            "West. Phone?",
            "Thai? Where?",
            (Act("request", "restaurant", "area"), Act("confirm", "restaurant", "food", "thai")),
            {"restaurant-area": "west"},
            (Act("inform", "restaurant", "area", "west"), Act("request", "restaurant", "phone")),
        ),
    )


def make_service(name, slots):
    definitions = [
        {"name": slot, "is_categorical": bool(values), "possible_values": values} for slot, values in slots.items()
    ]
    return {"service_name": name, "slots": definitions}


def make_user_turn(text, name, intent, values):
    frame = {"service": name, "actions": [], "state": {"active_intent": intent, "slot_values": values}}
    return {"speaker": "USER", "utterance": text, "frames": [frame]}


def make_system_turn(text, name="", actions=()):
    return {"speaker": "SYSTEM", "utterance": text, "frames": [{"service": name, "actions": actions}]}


def test_sgd_keeps_inactive_services_and_infers_refer_sources(tmp_path):
    turns = [
        make_user_turn("Weather in SF", "Weather_1", "GetWeather", {"city": ["SF"]}),
        make_system_turn(
            "San Francisco?", "Weather_1", [{"act": "CONFIRM", "slot": "city", "values": ["San Francisco"]}]
        ),
        make_user_turn("Yes", "Weather_1", "NONE", {"city": ["San Francisco", "SF"]}),
        make_system_turn("Sunny"),
        make_user_turn("A pool ride there", "Ride_1", "GetRide", {"to": ["San Francisco"], "type": ["Pool"]}),
    ]
    ontology = [
        make_service("Weather_1", {"city": [], "wind": []}),
        make_service("Ride_1", {"to": [], "type": ["Pool", "Lux"]}),
    ]
    dialogues = [{"dialogue_id": str(number), "turns": turns} for number in range(2)]
    corpus = load_path(write_files(tmp_path, {"train/schema.json": ontology, "train/dialogues_001.json": dialogues}))
    _, confirming, last = corpus.get_split("train")[0].turns
    assert confirming.system_acts == (Act("confirm", "weather_1", "city", "San Francisco"),)
    assert last.state == {"weather_1-city": "sf|san francisco", "ride_1-to": "san francisco", "ride_1-type": "pool"}
    assert corpus.schema.slots == (
        Slot("ride_1-to", known_values=("san francisco",), refers_to=("weather_1-city",)),
        Slot("ride_1-type", values=("pool", "lux"), refers_to=()),
        Slot("weather_1-city", known_values=("san francisco", "sf"), refers_to=()),
    )
    assert corpus.schema.intents == ("get_ride", "get_weather", "none")
    assert load_path(tmp_path / "train" / "dialogues_001.json").splits == corpus.splits


def test_turn_intent_is_the_first_to_become_inactive():
    assert select_turn_intents([["a", "b"], ["a", "b"], ["a"], []]) == ["b", "b", "a", "none"]


def make_multiwoz22_ontology():
    classes = {"train-departure": ["ely"], "hotel-parking": ["free", "no", "yes"]}
    keys = [key.replace(" ", "") for key in BARE_SCHEMA.slot_indices] + ["bus-day"]
    domains = sorted({key.partition("-")[0] for key in keys})
    return [make_service(name, {key: classes.get(key, []) for key in keys if key.startswith(name)}) for name in domains]


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_multiwoz22_has_convlab_slot_names_acts_and_normalized_times(tmp_path, monkeypatch, suffix):
    values = {"restaurant-booktime": ["7pm"], "restaurant-pricerange": ["cheap"]}
    turns = [make_user_turn("A bus", "bus", "find_bus", {"bus-day": ["monday"]}), make_system_turn("Eat?")]
    turns.append(make_user_turn("Cheap, at 7pm", "restaurant", "book_restaurant", values))
    files = {
        f"schema.json{suffix}": make_multiwoz22_ontology(),
        "dev/dialogues_001.json": [{"dialogue_id": "MUL1.json", "turns": turns}],
        f"dialog_acts.json{suffix}": {"MUL1.json": {"1": {"dialog_act": {"Booking-Request": [["booktime", "?"]]}}}},
    }
    write_files(tmp_path / "multiwoz22", files)
    monkeypatch.setenv("TRIPPY_DST_DATA", str(tmp_path))
    corpus = load_corpus("multiwoz22")
    assert corpus.get_split("validation")[0].turns[1] == Turn(
        "Cheap, at 7pm",
        "Eat?",
        (Act("request", "restaurant", "book time"),),
        {"restaurant-book time": "19:00|7pm", "restaurant-price range": "cheap"},
        intent="book_restaurant",
    )
    classes = {slot.key: slot.values for slot in corpus.schema.slots if slot.values}
    assert classes == {"hotel-parking": ("yes", "no"), "train-departure": ("ely",)}
    assert load_path(tmp_path / "multiwoz22").splits == corpus.splits


def test_multiwoz22_without_dialogues_names_the_fetch_command(tmp_path, monkeypatch):
    write_files(tmp_path / "multiwoz22", {"schema.json": make_multiwoz22_ontology()})
    monkeypatch.setenv("TRIPPY_DST_DATA", str(tmp_path))
    with pytest.raises(InputError, match="run `trippy-dst data fetch multiwoz22`"):
        load_corpus("multiwoz22")


def make_release_files(turn_count):
    semi = {"area": "North", "pricerange": "do n't care", "name": "not mentioned", "type": "none"}
    metadata = {
        "hotel": {"semi": semi, "book": {"booked": [], "day": "monday"}},
        "bus": {"semi": {"day": "x"}, "book": {}},
    }
    log = [{"text": "north", "metadata": {}}, {"text": "How long?", "metadata": metadata}] * turn_count
    files = {
        "data.json": {f"{split}1.json": {"log": log} for split in ("train", "validation", "test")},
        "dialogue_acts.json": {"test1": {"1": {"Booking-Request": [["Stay", "?"]]}, "2": "No Annotation"}},
        "valListFile.json": "validation1.json\n",
        "testListFile.txt": "test1.json\r\n",
        "taxi_db.json": "['not JSON",
        "hotel_db.json": [{"name": "Worth House"}],
    }
    return {f"MULTIWOZ2.4/{name}": content for name, content in files.items()}


RELEASE_STATE = {"hotel-area": "north", "hotel-price range": "dontcare", "hotel-book day": "monday"}


def test_multiwoz_release_loads_from_archive_or_directory(tmp_path):
    corpus = load_path(write_zip(tmp_path / "release.zip", make_release_files(2)))
    assert [dialogues[0].id for dialogues in corpus.splits.values()] == ["train1", "validation1", "test1"]
    expected_acts = (Act("request", "hotel", "book stay"),)
    assert corpus.get_split("test")[0].turns[1] == Turn("north", "How long?", expected_acts, RELEASE_STATE)
    assert corpus.schema.slots[corpus.schema.slot_indices["hotel-name"]].known_values == ("worth house",)
    assert load_path(write_files(tmp_path, make_release_files(2)) / "MULTIWOZ2.4").splits == corpus.splits


def test_multiwoz24_replaces_the_states_of_multiwoz21(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIPPY_DST_DATA", str(tmp_path))
    write_zip(tmp_path / "multiwoz21" / "data.zip", MULTIWOZ21)
    archive = write_zip(tmp_path / "multiwoz24" / "MULTIWOZ2.4.zip", make_release_files(1))
    official = load_corpus("multiwoz24")
    assert official.get_split("test")[0].turns == (Turn("hello", state=RELEASE_STATE, user_acts=()),)
    write_zip(archive, make_release_files(2))
    with pytest.raises(InputError, match="has 1 turns, not 2"):
        load_corpus("multiwoz24")
    archive.rename(archive.with_name("other.zip"))
    with pytest.raises(InputError, match="run `trippy-dst data fetch multiwoz24`"):
        load_corpus("multiwoz24")


def test_missing_data_error_names_the_fetch_command(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIPPY_DST_DATA", str(tmp_path))
    with pytest.raises(InputError, match="run `trippy-dst data fetch multiwoz21`"):
        load_corpus("MultiWOZ21")
    with pytest.raises(InputError, match="neither a file, a directory nor one of the data sets"):
        load_path(tmp_path / "data.zip")


@pytest.mark.parametrize("name", ["data.zip", "train.json.gz"])
@pytest.mark.parametrize(
    "corrupt",
    [lambda content: content[:-30], lambda content: content[:60] + bytes(20) + content[80:], lambda _: b"<html>"],
    ids=["truncated", "zeroed", "web page"],
)
def test_corrupt_archive_error_names_the_file(tmp_path, name, corrupt):
    write_zip(write_files(tmp_path, {"train.json.gz": make_m2m_records("up")}) / "data.zip", PIZZA)
    (tmp_path / name).write_bytes(corrupt((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=f"{name}: not a .* or a damaged one"):
        load_path(tmp_path / name)


@pytest.mark.parametrize("name", ["data.zip", "train.json.gz", "train.json"])
def test_uncompressed_size_limit(tmp_path, monkeypatch, name):
    write_zip(
        write_files(tmp_path, {"train.json.gz": make_m2m_records("up"), "train.json": make_m2m_records("up")})
        / "data.zip",
        PIZZA,
    )
    monkeypatch.setattr(archives, "MAX_UNCOMPRESSED_BYTES", 100)
    with pytest.raises(InputError, match=f"{name}: uncompressed size exceeds the limit"):
        load_path(tmp_path / name)


def test_format_error_names_the_missing_field(tmp_path):
    records = make_m2m_records("up")
    del records[0]["turns"][1]["dialogue_state"]
    with pytest.raises(InputError, match=r"dev\.json: not in the M2M format: 'dialogue_state' is missing"):
        load_path(write_files(tmp_path, {"dev.json": records}))


@pytest.mark.parametrize(
    ("name", "directory", "dialogue_counts", "slot_count", "categorical"),
    [
        ("woz", "woz", (600, 200, 400), 3, {"area", "price range"}),
        ("sim-m", "m2m/sim-M", (384, 120, 264), 5, {"num_tickets"}),
        ("sim-r", "m2m/sim-R", (1116, 349, 775), 9, {"num_people", "price_range", "meal", "rating"}),
    ],
)
def test_real_small_datasets_have_the_published_sizes(
    data_directory, name, directory, dialogue_counts, slot_count, categorical
):
    if not (data_directory / directory).is_dir():
        pytest.skip(f"needs `trippy-dst data fetch {name}`")
    corpus = load_corpus(name)
    assert tuple(len(corpus.get_split(split)) for split in ("train", "validation", "test")) == dialogue_counts
    assert len(corpus.schema.slots) == slot_count
    assert {slot.name for slot in corpus.schema.slots if slot.values} == categorical


def test_the_real_original_format_has_the_states_of_the_unified_copy(data_directory, multiwoz):
    if not (data_directory / "multiwoz-raw").is_dir():
        pytest.skip("needs ConvLab's val.json.zip in multiwoz-raw/")
    original = {
        dialogue.id: dialogue.states for dialogue in load_path(data_directory / "multiwoz-raw").get_split("validation")
    }
    converted = {dialogue.id: dialogue.states for dialogue in multiwoz.get_split("validation")}
    assert converted.keys() ^ original.keys() == {"PMUL4707"}  # ConvLab's val.json.zip has 999 dialogues.
    # The two files decode the accent of "café" differently.
    comparable_ids = [key for key, states in original.items() if str(states).isascii()]
    assert len(comparable_ids) == 998
    assert [key for key in comparable_ids if original[key] != converted[key]] == []


def test_the_official_multiwoz21_has_every_dialogue(multiwoz):
    assert [len(multiwoz.get_split(split)) for split in ("train", "validation", "test")] == [8438, 1000, 1000]


def test_the_official_multiwoz22_has_acts_and_intents(data_directory):
    if not (data_directory / "multiwoz22" / "dev").is_dir():
        pytest.skip("needs `trippy-dst data fetch multiwoz22`")
    dialogues = load_path(data_directory / "multiwoz22" / "dev", "validation").get_split("validation")
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    assert len(dialogues) == 1000
    assert all(turn.intent for turn in turns)
    assert sum(bool(turn.system_acts) for turn in turns) > 0.8 * len(turns)
