import json
import subprocess
import sys
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.adapters import acts as acts_module
from trippy_dst.adapters import booking
from trippy_dst.adapters.acts import parse_acts, read_acts
from trippy_dst.adapters.slot_names import BOOKING_DOMAIN, LEGACY_SLOTS, to_legacy_acts
from trippy_dst.core import inform_memory
from trippy_dst.core.dialogue import Act
from trippy_dst.core.errors import InputError
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.schema import Schema, Slot

SCHEMA = Schema(
    (
        Slot("hotel-name", known_values=("acorn guest house",)),
        Slot("restaurant-name", known_values=("curry garden",)),
        *(Slot(f"hotel-{name}") for name in ("area", "price range", "book day", "book people", "book stay")),
        *(Slot(f"restaurant-{name}") for name in ("food", "book day", "book people", "book time")),
        *(Slot(f"train-{name}") for name in ("day", "leave at", "book people")),
    )
)
SLOTS = [(domain, slot) for domain, slots in LEGACY_SLOTS.items() if domain != BOOKING_DOMAIN for slot in ["", *slots]]
INTENTS = ["inform", "recommend", "select", "offerbook", "book", "request", "nooffer", "nobook"]


def generate_unified_acts(intents=INTENTS):
    def build_act(intent, domain_and_slot, value):
        return Act(intent, *domain_and_slot, value if domain_and_slot[1] and intent != "request" else "")

    values = st.sampled_from(["north", "Acorn Guest House", "09:15", "2", "dontcare", "café"])
    return st.lists(st.builds(build_act, st.sampled_from(intents), st.sampled_from(SLOTS), values), max_size=6)


def convert_to_all_formats(acts):
    by_name = {}
    for intent, domain, slot, value in to_legacy_acts(acts):
        by_name.setdefault(f"{domain}-{intent}", []).append([slot, value])
    grouped = {
        "categorical": [],
        "non-categorical": [{**act._asdict(), "start": 0, "end": 1} for act in acts if act.value],
        "binary": [{"intent": act.intent, "domain": act.domain, "slot": act.slot} for act in acts if not act.value],
    }
    return [[list(act) for act in acts], [act._asdict() for act in acts], to_legacy_acts(acts), by_name, grouped]


@given(generate_unified_acts())
def test_all_formats_parse_to_the_same_acts(acts):
    for content in convert_to_all_formats(acts):
        assert sorted(read_acts(content, SCHEMA)) == sorted(acts)


@given(generate_unified_acts(["request", "nooffer", "nobook"]))
def test_inform_memory_excludes_non_offering_intents(acts):
    for content in convert_to_all_formats(acts):
        assert InformMemory.from_acts(read_acts(content, SCHEMA), SCHEMA).offers == {}


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.sampled_from(["", "Book", "Booking", "Ref", "a-b", "binary"]),
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a-b", "binary", 1]), inner),
    )
)
def test_parsing_is_idempotent_or_raises_input_error(content):
    try:
        acts = read_acts(content, SCHEMA)
    except InputError:
        return
    assert read_acts(acts, SCHEMA) == acts


def test_several_values_for_one_slot_are_all_offered():
    memory = InformMemory.from_acts(read_acts({"Hotel-Select": [["Area", "north"], ["Area", "east"]]}, SCHEMA), SCHEMA)
    assert memory.offers == {"hotel-area": ["north", "east"]}
    assert memory.get_single_offer("hotel-area") is None


@pytest.mark.parametrize("slot", ["pricerange", "price_range", "Price", " Price Range "])
def test_slot_name_variants_are_normalized(slot):
    assert read_acts([["Inform", "Hotel", slot, "cheap"]], SCHEMA) == (Act("inform", "hotel", "price range", "cheap"),)


def test_schema_names_take_precedence_over_multiwoz_names():
    schema = Schema((Slot("hotel-price"), Slot("booking-day"), Slot("pizza-crust_type")))
    content = [
        ["inform", "hotel", "Price", 80],
        ["inform", "Booking", "Day", "monday"],
        ["offer", "pizza", "crust type", "thin"],
    ]
    assert [act.slot_key for act in read_acts(content, schema)] == list(schema.slot_indices)


@pytest.mark.parametrize(
    ("content", "belief_state", "recent_domains", "expected"),
    [
        ([["Request", "Booking", "Stay", "?"]], {}, ["restaurant"], "hotel-book stay"),
        ([["Book", "Booking", "Time", "18:00"]], {}, ["hotel"], "restaurant-book time"),
        ([["Inform", "Booking", "Name", "the Curry Garden"]], {}, ["hotel"], "restaurant-name"),
        ([["Inform", "Booking", "Name", "Ritz"]], {"hotel-name": "ritz"}, ["restaurant"], "hotel-name"),
        ([["Book", "Booking", "Day", "monday"], ["Inform", "Hotel", "Area", "east"]], {}, [], "hotel-book day"),
        (
            [["Book", "Booking", "Day", "monday"]],
            {"hotel-area": "east"},
            ["train", "restaurant"],
            "restaurant-book day",
        ),
        ([["Book", "Booking", "People", "2"]], {"hotel-area": "east"}, [], "hotel-book people"),
        ([["Book", "Booking", "People", "2"]], {}, [], "booking-book people"),
    ],
)
def test_booking_domain_is_inferred(content, belief_state, recent_domains, expected):
    assert read_acts(content, SCHEMA, belief_state, recent_domains)[0].slot_key == expected


def test_ambiguous_booking_act_can_be_read_again():
    ambiguous_acts = read_acts([["Book", "Booking", "Day", "monday"]], SCHEMA)
    assert read_acts(ambiguous_acts, SCHEMA, {"hotel-area": "east"}) == (Act("inform", "hotel", "book day", "monday"),)


@pytest.mark.parametrize(
    ("content", "expected_excerpt"),
    [
        ("inform hotel", "'inform hotel'"),
        (["inform", "hotel", "area", "north"], "'inform'"),
        ([["inform", "hotel", "area"]], "['inform', 'hotel', 'area']"),
        ([["inform", "hotel", "area", ["north"]]], "['north']"),
        ([["", "hotel", "area", "north"]], "['', 'hotel'"),
        ({"Hotel-Inform": [["Area"]]}, "['Area']"),
        ({"Hotel": [["Area", "north"]]}, "'Hotel'"),
        ({"binary": [{"domain": "hotel"}]}, "{'domain': 'hotel'}"),
        ([["inform", "hotel", "name", "x" * 60_000]], "'xxx"),
    ],
)
def test_error_quotes_the_malformed_act(content, expected_excerpt):
    with pytest.raises(InputError) as error:
        read_acts(content, SCHEMA)
    assert expected_excerpt in str(error.value)


def test_call_counts_are_linear_in_acts_and_slots(monkeypatch):
    spies = []
    for module, name in [
        (acts_module, "normalize_slot_name"),
        (booking, "normalize_slot_name"),
        (inform_memory, "make_match_key"),
    ]:
        spies.append(Mock(wraps=getattr(module, name)))
        monkeypatch.setattr(module, name, spies[-1])
    schema = Schema(tuple(Slot(f"domain{index % 2}-slot {index}") for index in range(50)))
    content = [["inform", "booking", f"unknown{index}", "x"] for index in range(300)]
    content += [["inform", "domain1", "Slot_1", f"value {index // 2}"] for index in range(300)]
    offers = InformMemory.from_acts(read_acts(content, schema), schema).offers
    assert offers == {"domain1-slot 1": [f"value {index}" for index in range(150)]}
    assert max(spy.call_count for spy in spies) < 2 * (len(content) + len(schema.slots))


def test_case_sensitive_slot_name_is_restored():
    schema = Schema((Slot("ride-pickupTime", verbatim=True),))
    assert parse_acts([["request", "Ride", "pickup_time", ""]], schema) == (Act("request", "ride", "pickupTime"),)


def test_tracker_registers_as_dst_without_an_import_hook():
    code = """
import abc, sys, types
from trippy_dst.adapters.dst_registration import register_as_dst
hooks = list(sys.meta_path)
Early, Late, DST = type("Early", (), {}), type("Late", (), {}), abc.ABCMeta("DST", (), {})
register_as_dst(Early)
sys.modules["convlab.dst.dst"] = types.SimpleNamespace(DST=DST)
register_as_dst(Late)
print(issubclass(Early, DST), issubclass(Late, DST), sys.meta_path == hooks)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True"] * 3


@pytest.fixture
def convlab_acts(data_directory):
    path = data_directory / "convlab" / "act_spellings.json"
    if not path.is_file():
        pytest.skip("needs the table of acts observed in ConvLab")
    return json.loads(path.read_text(encoding="utf-8"))


def test_slot_names_and_acts_observed_in_convlab(convlab_acts):
    for domain, slots in convlab_acts["legacy_to_unified_slots"].items():
        for legacy, unified in slots.items():
            assert read_acts([["Inform", domain, legacy, "none"]], SCHEMA) == (Act("inform", domain, unified),)
    for example in convlab_acts["examples"]:
        for act in read_acts(example["acts"], SCHEMA, recent_domains=["hotel"]):
            assert (act.domain, act.slot) in SLOTS or act.slot == "notbook"


def test_booking_acts_are_rewritten_as_in_the_corpus(convlab_acts):
    for case in convlab_acts["test_vectors"]["corpus_booking_remap_when_hotel_is_active"]:
        expected = [act for act in case["unified"] if act[:2] != ["book", "taxi"]]
        assert [list(act) for act in read_acts([case["legacy"]], SCHEMA, recent_domains=["hotel"])] == expected
