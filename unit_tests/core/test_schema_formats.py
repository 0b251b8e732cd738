"""Schema formats. The fixtures are the output of pydantic 2.14, openai 3.80, anthropic 2.25 and mcp 2.4."""

import json
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst.core.dialogue import Act
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.core.schema_formats import load_schema, serialize_schema

FIXTURES = Path(__file__).parents[1] / "fixtures" / "schemas"
FLIGHT_SLOTS = {
    "book_flight-origin": ("text",),
    "book_flight-departs.date": ("date",),
    "book_flight-departs.time": ("time",),
    "book_flight-cabin": ("text", "Economy", "Business"),
    "book_flight-passengers": ("text",),
}
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def get_kinds_and_values(schema):
    return {slot.key: (slot.kind, *slot.values) for slot in schema.slots}


def reload_schema(schema):
    return load_schema(json.loads(json.dumps(serialize_schema(schema))))


def test_pydantic_model(caplog):
    schema = load_schema(FIXTURES / "pydantic-order.json")
    text_slots = "toppings extra_sizes position max_wait customerId table note payment.holder payment.number"
    address_slots = [
        f"{parent}.{name}" for parent in ("address", "billing_address") for name in ("street", "post_code")
    ]
    assert {slot.name: (slot.kind, *slot.values) for slot in schema.slots} == {
        **dict.fromkeys([*text_slots.split(), *address_slots], ("text",)),
        **dict.fromkeys(["count", "tip", "payment.change_for"], ("number",)),
        **dict.fromkeys(["birth_date", "deliver_at.date"], ("date",)),
        **dict.fromkeys(["call_time", "deliver_at.time"], ("time",)),
        "size": ("text", "Small", "Large"),
        "crust": ("text", "thin", "deep"),
        "priority": ("number", "1", "2"),
        "vegan": ("boolean", "yes", "no"),
        "slices": ("number", "all"),
        "payment.method": ("text", "card", "cash"),
    }
    assert {slot.name for slot in schema.slots if slot.strict} == {"size", "crust", "priority", "payment.method"}
    assert all(slot.verbatim and slot.domain == "pizza_order" for slot in schema.slots)
    assert schema.get_slot("pizza_order-size").description == "size of the pizza"
    assert schema.get_slot("pizza_order-birth_date").description == ""
    assert [record.args for record in caplog.records] == [("sides",), ("metadata",)]
    assert reload_schema(schema) == schema


def test_recursive_properties_are_skipped_with_a_warning(caplog):
    assert list(load_schema(FIXTURES / "pydantic-recursive.json").slot_indices) == ["employee-name"]
    assert [record.args for record in caplog.records] == [("manager",), ("reports",)]


@pytest.mark.parametrize("name", ["openai-tool", "anthropic-tool", "mcp-tools"])
def test_tool_definitions_give_the_same_slots(name):
    schema = load_schema(FIXTURES / f"{name}.json")
    assert get_kinds_and_values(schema) == FLIGHT_SLOTS
    assert schema.get_slot("book_flight-origin").description == "departure airport"


def test_each_of_several_tools_is_an_intent():
    function = json.loads((FIXTURES / "openai-tool.json").read_text())["function"]
    tools = [{"type": "web_search"}, {"name": "log-out", "parameters": None}, {"type": "function", **function}]
    schema = load_schema(tools)
    assert get_kinds_and_values(schema) == FLIGHT_SLOTS
    assert (schema.intents, schema.intent_descriptions) == (
        ("log_out", "book_flight"),
        {"book_flight": "Book a flight."},
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"type": ["string", "null"], "enum": ["a", None, ""]}, {"x": ("text", "a")}),
        ({"type": ["integer", "string"]}, {"x": ("text",)}),
        ({"enum": [1, 2.5]}, {"x": ("number", "1", "2.5")}),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, {"x": ("text", "a", "b")}),
        ({"type": "array", "items": {"type": "string", "format": "date"}}, {"x": ("text",)}),
        ({"type": "array"}, {"x": ("text",)}),
        ({"anyOf": [{"format": "date"}, {"format": "date-time"}]}, {"x.date": ("date",), "x.time": ("time",)}),
        ({"allOf": [{"$ref": "#/$defs/a~1b/0"}]}, {"x": ("number",)}),
        ({"allOf": [{"$ref": "#/$defs/a~1b/0"}, {"minimum": 1}]}, {"x": ("number",)}),
        ({"type": "integer", "anyOf": [{"minimum": 5}, {"maximum": 0}]}, {"x": ("number",)}),
        ({"allOf": [{"properties": {"a": {}}}], "properties": {"b": True}}, {"x.a": ("text",), "x.b": ("text",)}),
    ],
)
def test_property_conversion(content, expected):
    schema = load_schema({"properties": {"x": content}, "$defs": {"a/b": [{"type": "integer"}]}})
    assert {slot.name: (slot.kind, *slot.values) for slot in schema.slots} == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"properties": {"size": {"type": "str"}}}, "slot 'size' has the unknown type 'str'"),
        ({"properties": {"size": {"enum": "a, b"}}}, "enum of slot 'size'"),
        ({"properties": {"size": "string"}}, "slot 'size' is invalid"),
        ({"properties": {"size": {"$ref": "#/$defs/Size"}}}, "slot 'size'.*not defined"),
        ({"properties": {"size": {"$ref": "other.json#/properties"}}}, "slot 'size'.*not defined"),
        ({"properties": {"at": {"format": "date-time"}, "at.date": {}}}, "slot name 'task-at.date'"),
        ({"properties": {"size": {}, "Size": {}}}, "'task-size' twice"),
        ({"properties": {}}, 'no "properties"'),
        ([{"name": "a", "parameters": {}}] * 2, "two definitions have the name 'a'"),
        ({"service_name": "s", "slots": [{"name": "size", "possible_values": 3}]}, "slot 'size' of service 's'"),
        ({"service_name": "s", "slots": [{"name": "size"}] * 2}, "slot 's-size' is given twice"),
        ({"state": {}, "domains": {"a": {"slots": {"size": []}}}}, "slot 'a-size'"),
    ],
)
def test_error_names_the_slot(content, cause):
    with pytest.raises(InputError, match=cause):
        load_schema(content)


def test_exponential_references_are_rejected():
    definitions = {str(level): {"anyOf": [{"$ref": f"#/$defs/{level + 1}"}] * 10} for level in range(10)}
    with pytest.raises(InputError, match="slot 'x' is over the limit"):
        load_schema({"properties": {"x": {"$ref": "#/$defs/0"}}, "$defs": {**definitions, "10": {}}})


KEYWORDS = "properties type enum const anyOf allOf items $ref format title description name parameters tools slots"
JSON_VALUES = st.recursive(
    st.sampled_from([None, True, False, 1, "", "#", "#/properties/type", "array", "object", "null", "date-time"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=3),
    max_leaves=8,
)


@seeded
@given(JSON_VALUES)
def test_any_json_round_trips_or_raises_input_error(content):
    for source in ([content], {"properties": {"type": content}}, {"slots": {"a-b": content}}, {"tools": content}):
        schema = None
        with suppress(InputError):
            schema = load_schema(source)
        assert schema is None or reload_schema(schema) == schema


WORDS = st.text("aB1é+_", min_size=1, max_size=4)
SLOT_SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "kind": st.sampled_from(["text", "date", "time", "number", "boolean"]),
        **dict.fromkeys(["values", "known", "suffixes"], st.lists(WORDS | st.integers(0, 9), max_size=3)),
        "aliases": st.dictionaries(WORDS, WORDS, max_size=1),
        **dict.fromkeys(["refers_to", "differs_from"], st.sampled_from([[], ["other-Slot"]])),
        "earliest_hour": st.integers(0, 12),
        **dict.fromkeys(["title", "description"], st.text(max_size=5)),
        **dict.fromkeys(["verbatim", "prefer_past"], st.booleans()),
    },
)


@seeded
@given(WORDS, SLOT_SETTINGS, SLOT_SETTINGS, st.dictionaries(st.sampled_from(["A", "b"]), st.none() | WORDS))
def test_serialized_schema_round_trips(name, tracked, requestable, intents):
    slots = {f"Domain-{name}": tracked, "other-Slot": {"verbatim": True, "strict": True, "values": ["X"]}}
    schema = load_schema({"slots": slots, "requestable": {"domain-price": requestable}, "intents": intents})
    assert reload_schema(schema) == schema


def test_short_forms():
    assert load_schema({"slots": ["size"]}).slots == (Slot("task-size"),)
    schema = load_schema({"domain": "Inn", "slots": {"check-in": "first night", "out": {"refers_to": ["check-in"]}}})
    assert schema.slots == (
        Slot("inn-check-in", description="first night"),
        Slot("inn-out", refers_to=("inn-check-in",)),
    )


def test_lenient_forms_of_release_0_1_0_still_load():
    content = {
        "description": {"version": 2},
        "slots": {
            " A-B ": {"description": ["a", "note"], "kind": " Time ", "earliest_hour": " 11 "},
            "a-c": {"description": 3, "earliest_hour": 9.0, "aliases": {"Pair": 2}, "refers_to": ["A-B"]},
        },
        "acts": [["request", "a", 1], ["Thank", "general", "", ""]],
        "intents": ["Order", "order", 7, ""],
    }
    assert load_schema(content) == Schema(
        (
            Slot("a-b", "time", earliest_hour=11),
            Slot("a-c", aliases={"pair": "2"}, refers_to=("a-b",), earliest_hour=9),
        ),
        (Act("request", "a", "1"), Act("thank", "general")),
        ("order", "7"),
    )


@pytest.mark.parametrize(
    ("name", "slot_count", "listed_slot", "values", "requestable_key"),
    [
        ("sgd/test/schema.json", 111, "hotels_4-smoking_allowed", {"true", "false"}, "hotels_4-phone_number"),
        ("multiwoz22/schema.json", 36, "hotel-type", {"guesthouse", "hotel"}, "hotel-phone"),
        ("multiwoz21/data.zip", 31, "hotel-price range", {"cheap", "moderate", "expensive"}, "train-train id"),
        ("woz/data.zip", 7, "restaurant-price range", {"cheap", "moderate", "expensive"}, None),
    ],
)
def test_published_schemas(data_directory, name, slot_count, listed_slot, values, requestable_key):
    source = data_directory / name
    if not source.is_file():
        pytest.skip(f"needs {name} in the data directory")
    schema = load_schema(
        json.loads(zipfile.Path(source, "data/ontology.json").read_bytes()) if source.suffix == ".zip" else source
    )
    assert len(schema.slots) == slot_count
    assert set(schema.get_slot(listed_slot).values) == values
    assert requestable_key in ([slot.key for slot in schema.requestable] or [None])
    assert reload_schema(schema) == schema
