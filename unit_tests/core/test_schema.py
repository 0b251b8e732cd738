import json

import pytest

from trippy_dst.core import schema_formats
from trippy_dst.core.dialogue import Act
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema, Slot, flatten_belief_state
from trippy_dst.core.schema_formats import load_schema, serialize_schema
from trippy_dst.core.schema_formats.native import MAX_SLOTS

CONTENT = {
    "slots": {
        "pizza-size": {"values": ["small", "large"], "aliases": {"big": "large"}},
        "pizza-topping": {"known": ["jalapeño"], "suffixes": ["slices"], "refers_to": []},
        "pizza-vegan": {"kind": "boolean"},
        "delivery-time": {"kind": "time", "earliest_hour": 11},
    },
    "acts": [["thank", "general"], ["request", "pizza", "price"]],
    "intents": ["order"],
}
SCHEMA = Schema(
    (
        Slot("pizza-size", values=("small", "large"), aliases={"big": "large"}),
        Slot("pizza-topping", known_values=("jalapeño",), suffixes=("slices",), refers_to=()),
        Slot("pizza-vegan", "boolean", ("yes", "no")),
        Slot("delivery-time", "time", earliest_hour=11),
    ),
    (Act("thank", "general"), Act("request", "pizza", "price")),
    ("order",),
)
TEXT = json.dumps(CONTENT, indent=1, ensure_ascii=False)


@pytest.fixture
def load_from_file(tmp_path):
    def load_content(content):
        (tmp_path / "schema.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return load_schema(tmp_path / "schema.json")

    return load_content


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.upper().encode(),
        TEXT.replace("11", '"11"').encode(),
        TEXT.replace('"small",', '" Small ", "small", "dontcare",').encode(),
        TEXT.replace('"kind": "boolean"', '"kind": "boolean", "known": null').encode(),
        json.dumps(serialize_schema(SCHEMA)).encode(),
    ],
    ids=["plain", "bom", "utf-16", "crlf", "upper case", "quoted hour", "repeated value", "null setting", "serialized"],
)
def test_file_variants_give_the_same_schema(load_from_file, content):
    assert load_from_file(content) == SCHEMA


def test_settings_are_optional_and_values_may_be_numbers(load_from_file):
    schema = load_from_file({"slots": {"a-b": None, "a-c": {}, "a-d": {"values": [1, 2.0, 2.5, True]}}})
    assert schema.slots == (Slot("a-b"), Slot("a-c"), Slot("a-d", values=("1", "2", "2.5", "yes")))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"slots": {"a-b": {}, "a-b": {"kind": "time"}}}', "'a-b' is given twice"),
        ({"slots": {"a-b": {}, "A-B": {}}}, "gives 'a-b' twice"),
        (b'{\n"slots": {"a-b": {},}\n}', "line 2"),
        (b"[" * 100_000, "nested too deeply"),
        ([], "must be a JSON object"),
        ({"slots": {}}, "must map each slot"),
        ({"slots": {"a-b": {}, "size": {}}}, "must be named domain-slot"),
        ({"slots": {"a-b": {"value": ["x"]}}}, "unknown field 'value'"),
        ({"slots": {"a-b": {"values": "x, y"}}}, "'values' of slot 'a-b'.*Expected `array`"),
        ({"slots": {"a-b": {"kind": "day"}}}, "'kind' of slot 'a-b'.*'day'"),
        ({"slots": {"a-b": {"aliases": {"large": ["big"]}}}}, "must map to one value"),
        ({"slots": {"a-b": {"aliases": {"big": ""}}}}, "must map to one value"),
        ({"slots": {"a-b": {"refers_to": ["a-c"]}}}, "unknown slot 'a-c'"),
        ({"slots": {"a-b": {"refers_to": ["a-b"]}}}, "refers to itself"),
        ({"slots": {"a-b": {"differs_from": ["a-c"]}}}, "differs from the unknown slot 'a-c'"),
        ({"slots": {"a-b": {"earliest_hour": 13}}}, "<= 12"),
        ({"slots": {"a-b": {"key": "a-c"}}}, "slot 'a-b' has the unknown field 'key'"),
        ({"slots": {"a-b": {"strict": True}}}, "slot 'a-b' is .strict. but lists no"),
        (
            {"slots": {"a-b": {"strict": True, "values": ["x"], "aliases": {"y": "z"}}}},
            "slot 'a-b'.*unlisted value 'z'",
        ),
        ({"slots": {"a-b": {"verbatim": "often"}}}, "'verbatim' of slot 'a-b'"),
        ({"slots": ["a-b"], "requestable": ["A-B"]}, "slot 'a-b' is in both"),
        ({"slots": {"a-b": {}}, "acts": [["inform", "a", "b", "value"]]}, "each act must be"),
        ({"slots": {f"a-{n}": {} for n in range(MAX_SLOTS + 1)}}, "more than the limit"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_error_names_the_file_and_the_cause(load_from_file, content, cause):
    with pytest.raises(InputError, match=rf"schema\.json: .*{cause}"):
        load_from_file(content)


def test_missing_or_oversized_file_is_rejected(load_from_file, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"absent\.json: No such file"):
        load_schema(tmp_path / "absent.json")
    monkeypatch.setattr(schema_formats, "MAX_SCHEMA_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        load_from_file(CONTENT)


def test_default_refer_sources_are_the_slots_of_the_same_kind():
    assert SCHEMA.refer_source_indices == [[1], [], [], []]


def test_flatten_belief_state_inverts_nest_state():
    nested = SCHEMA.nest_state({"pizza-size": "large"})
    assert nested == {"pizza": {"size": "large", "topping": "", "vegan": ""}, "delivery": {"time": ""}}
    assert flatten_belief_state(nested) == {"pizza-size": "large"}
