import io
import json
import os
from datetime import datetime

import pytest

from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema_formats import parse_schema
from trippy_dst.data import json_lines
from trippy_dst.data.readers.jsonl import read_dialogues
from trippy_dst.data.registry import load_corpus

SLOTS = {
    "pizza-size": {"values": ["small", "large"], "aliases": {"big": "large"}},
    "pizza-topping": {"known": ["pepperoni"]},
    "pizza-vegan": {"kind": "boolean"},
    "pizza-count": {"kind": "number"},
    "pizza-time": {"kind": "time"},
}
SCHEMA = parse_schema({"slots": SLOTS}, "test")
RECORDS = [
    {"id": "a", "turns": [{"user": "café\u2028au lait", "state": {"pizza-size": "large"}}]},
    {"id": 7, "turns": [{"system": "Ham?", "system_acts": [["offer", "pizza", "topping", "ham"]], "user": "ok"}]},
]
DIALOGUES = [
    Dialogue("a", (Turn("café\u2028au lait", state={"pizza-size": "large"}),)),
    Dialogue(7, (Turn("ok", "Ham?", (Act("offer", "pizza", "topping", "ham"),)),)),
]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
TEXT = "\n".join(LINES) + "\n"


def read_bytes(content, with_labels=True):
    return list(read_dialogues(io.BytesIO(content), "in.jsonl", SCHEMA, with_labels))


def make_line(**turn):
    return json.dumps({"turns": [{"user": "hi", **turn}]}).encode() + b"\n"


FILE_VARIANTS = {
    "plain": TEXT.encode(),
    "no last newline": TEXT.rstrip().encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "joined files with boms": b"".join(f"{text}\n".encode("utf-8-sig") for text in LINES),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "blank lines": f"\n{LINES[0]}\n \t\n{LINES[1]}\n\n".encode(),
    "capitals": TEXT.replace('"user"', '" User"').replace('"pizza-size": "large"', '"Pizza-Size": "LARGE "').encode(),
    "nested state": TEXT.replace('{"pizza-size": "large"}', '{"pizza": {"size": "large", "time": ""}}').encode(),
    "nulls and notes": TEXT.replace('"user"', '"intent": null, "meta": {"at": 1}, "user"').encode(),
    "list": json.dumps(RECORDS).encode(),
    "indented list": b"\n" + json.dumps(RECORDS, indent=2).encode(),
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_file_variants_give_the_same_dialogues(name):
    assert read_bytes(FILE_VARIANTS[name]) == DIALOGUES


def test_one_indented_dialogue_is_read():
    assert read_bytes(json.dumps(RECORDS[0], indent=2).encode()) == DIALOGUES[:1]


def test_dialogues_stream_from_an_open_pipe():
    source, sink = os.pipe()
    with os.fdopen(source, "rb") as stream, os.fdopen(sink, "wb", buffering=0) as writer:
        writer.write(make_line())
        dialogues = read_dialogues(stream, "pipe", SCHEMA)
        assert next(dialogues).turns == (Turn("hi"),)
        dialogues.close()
        assert not stream.closed


def test_values_of_other_json_types_become_text():
    state = {"pizza-count": 2.0, "pizza-vegan": False, "pizza-size": None, "pizza-time": float("nan")}
    assert read_bytes(make_line(state=state))[0].states == [{"pizza-count": "2", "pizza-vegan": "no"}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"turns": [', "not valid JSON"),
        ('{"turns": [{"user": "café"}]}'.encode("cp1252"), "not UTF-8"),
        (b'{"turns": [{"user": "a", "user": "b"}]}', "'user' is given twice"),
        (make_line(User="again"), "turn 1: a turn gives 'user' twice"),
        (make_line(state={"pizza-size": "small", "pizza": {"size": "large"}}), "turn 1: .*'pizza-size' twice"),
        (b'{"turns": ' + b"[" * 100_000, "the JSON is nested too deeply"),
        (b"null", "a dialogue must be a JSON object"),
        (b'"hello"', "a dialogue must be a JSON object"),
        (b'{"dialogue": []}', 'a dialogue needs "turns"'),
        (make_line(user=None), 'turn 1: the field "user" is missing'),
        (make_line(user=3), 'turn 1: "user" must be a string'),
        (make_line(assistant="hello"), "turn 1: .*unknown field 'assistant'"),
        (make_line(state={"pizza-crust": "thin"}), "turn 1: unknown slot 'pizza-crust'"),
        (make_line(state={"pizza-size": ["small"]}), "turn 1: .*must be a string"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_error_names_the_line(content, cause):
    with pytest.raises(InputError, match=rf"^in\.jsonl, line 3: {cause}"):
        read_bytes(make_line() + b"\n" + content)


def test_error_in_a_list_names_the_dialogue():
    with pytest.raises(InputError, match=r"in\.jsonl, dialogue 3: a dialogue needs"):
        read_bytes(json.dumps([*RECORDS, {}], indent=1).encode())


@pytest.mark.parametrize("content", [make_line(user="x" * 200), FILE_VARIANTS["indented list"]], ids=["line", "list"])
def test_line_length_limit(monkeypatch, content):
    monkeypatch.setattr(json_lines, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(InputError, match=r"longer than the limit|too large"):
        read_bytes(content)


def test_tracking_ignores_labels():
    assert read_bytes(make_line(state={"other-slot": "x"}), with_labels=False) == [Dialogue("1", (Turn("hi"),))]


@pytest.fixture
def corpus_directory(tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps({"slots": SLOTS}))
    return tmp_path


def test_labels_are_normalized_without_fuzzy_matching(corpus_directory):
    state = {"pizza-time": "7 pm", "pizza-count": "two", "pizza-size": "big|Don't care", "pizza-topping": "peperoni"}
    (corpus_directory / "train.jsonl").write_bytes(make_line(state=state))
    assert load_corpus(str(corpus_directory)).splits["train"][0].states == [
        {"pizza-time": "19:00", "pizza-count": "2", "pizza-size": "large|dontcare", "pizza-topping": "peperoni"}
    ]


def test_acts_and_intents_come_from_train_alone(corpus_directory):
    (corpus_directory / "Train.JSONL").write_bytes(
        make_line(state={}, intent="Order", user_acts=[["thank", "general", "", ""]])
    )
    (corpus_directory / "dev.jsonl").write_bytes(
        make_line(state={}, intent="cancel", user_acts=[["bye", "general", "", ""]])
    )
    corpus = load_corpus(str(corpus_directory))
    assert corpus.splits.keys() == {"train", "validation"}
    assert (corpus.schema.intents, corpus.schema.acts) == (("order",), (Act("thank", "general"),))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"dialogues.jsonl": make_line(state={})}, "found no dialogues"),
        (
            {"dev.jsonl": make_line(state={}), "validation.jsonl": make_line(state={})},
            "both dev.jsonl and validation.jsonl",
        ),
        ({"train.jsonl": make_line()}, 'no turn has a "state"'),
    ],
)
def test_invalid_corpus_directory_is_rejected(corpus_directory, files, cause):
    for name, content in files.items():
        (corpus_directory / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_corpus(str(corpus_directory))


def test_single_file_needs_a_schema_and_becomes_the_requested_split(tmp_path):
    (tmp_path / "mine.json").write_text(TEXT, encoding="utf-8")
    with pytest.raises(InputError, match="needs a schema"):
        load_corpus(str(tmp_path / "mine.json"))
    assert load_corpus(str(tmp_path / "mine.json"), SCHEMA, "test").splits == {"test": DIALOGUES}


def read_messages(*messages):
    return read_bytes(json.dumps({"messages": messages}).encode())[0].turns


def test_chat_messages_become_turns():
    assert read_messages(
        {"role": "system", "content": "You sell large pizzas."},
        {"role": "developer", "content": "Be brief."},
        {"role": "assistant", "content": "Hello."},
        {"Role": "User", "content": "A pizza", "name": "ann"},
        {"role": "user", "content": [{"type": "image_url", "image_url": {}}, {"type": "text", "text": "like this"}]},
        {"role": "assistant", "content": None, "tool_calls": [{}]},
        {"role": "tool", "content": {"size": "small"}},
        {"role": "assistant", "content": [{"type": "output_text", "text": "One moment."}]},
        {"role": "user", "content": [{"type": "tool_result", "content": "small"}]},
        {"role": "assistant", "content": ["Small?", {"type": "reasoning_text", "text": "large"}]},
        {"role": "user", "content": "Yes"},
        {"role": "assistant", "content": "Done."},
    ) == (Turn("A pizza\nlike this", "Hello."), Turn("Yes", "One moment.\nSmall?"))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "customer", "content": "hi"}, '"role" must be one of user, assistant'),
        ({"content": "hi"}, '"role" must be one of'),
        ({"role": "user", "text": "hi"}, 'the field "content" is missing'),
        ({"role": "user", "content": 3}, '"content" must be a string'),
        ({"role": "user", "content": {"parts": ["hi"]}}, '"content" must be a string'),
        ("hi", "a message must be a JSON object"),
    ],
)
def test_error_names_the_message(message, cause):
    with pytest.raises(InputError, match=f"line 1: message 2: {cause}"):
        read_messages({"role": "user", "content": "hi"}, message)


def test_invalid_reference_time_is_an_error():
    with pytest.raises(InputError, match="line 1: reference_time must be an ISO time"):
        read_bytes(b'{"reference_time": "March", "turns": []}')


def load_labelled_dialogue(directory, slots, state, **fields):
    (directory / "train.jsonl").write_text(json.dumps({"turns": [{"user": "hi", "state": state}], **fields}))
    return load_corpus(str(directory), parse_schema({"slots": slots}, "test")).get_split("train")[0]


@pytest.mark.parametrize(
    ("label", "prefer_past", "expected"),
    [
        ("Tomorrow", False, "2027-03-04"),
        ("2027-12-24", False, "2027-12-24"),
        ("monday", False, "2027-03-08"),
        ("monday", True, "2027-03-01"),
        ("March 9th|dontcare", False, "2027-03-09|dontcare"),
        ("whenever it rains", False, "whenever it rains"),
    ],
)
def test_date_labels_are_resolved_against_the_reference_time(tmp_path, label, prefer_past, expected):
    slots = {"visit-day": {"kind": "date", "prefer_past": prefer_past}}
    dialogue = load_labelled_dialogue(tmp_path, slots, {"visit-day": label}, reference_time="2027-03-03T10:00")
    assert dialogue.reference_time == datetime(2027, 3, 3, 10)
    assert dialogue.states == [{"visit-day": expected}]
    assert load_labelled_dialogue(tmp_path, slots, {"visit-day": label}).states == [{"visit-day": label.lower()}]


def test_verbatim_labels_keep_their_letter_case(tmp_path):
    slots = {"visit-bookingCode": {"verbatim": True}, "visit-name": {"verbatim": True}, "visit-city": {}}
    state = {"visit": {"bookingcode": "XK-42b", "name": "DontCare", "city": "Ely"}}
    assert load_labelled_dialogue(tmp_path, slots, state).states == [
        {"visit-bookingCode": "XK-42b", "visit-name": "dontcare", "visit-city": "ely"}
    ]
