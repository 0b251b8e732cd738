"""Dialogue markup, and the model-written dialogues that ship with the package."""

import re

import pytest

from trippy_dst.core.dialogue import Act, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Slot
from trippy_dst.data.registry import load_corpus

HEADER = """@domain bike_repair | Book a repair
@intent book_repair | book a repair
@slot bike | text | kind of bicycle; what the customer rides | Tandem; e-bike
@slot level | choice | depth of the service | basic; Full
@slot collection | boolean | whether the shop collects the bike
@slot start | date | day the bike is brought in
@slot end | date | day the bike is returned
@slot price | info | cost of the repair
---
"""
DIALOGUE = r"""U: Hi, my [bike|Tandem], not [~start|today] but [start|tomorrow] ## >book_repair; !greet
S: The [level|full] service?\nIt is [price|£35]. ## ?collection
U: Yes, back the same day. How much? ## level=full; collection=no; end=@start; ?price

U: Any day, then ## start=dontcare; end=-
"""


def load_markup(tmp_path, content):
    (tmp_path / "shop.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_corpus(str(tmp_path / "shop.txt"))


def test_marks_and_labels_become_states_and_acts(tmp_path):
    first, second, third = load_markup(tmp_path, HEADER + DIALOGUE).get_split("train")[0].turns
    assert first == Turn(
        "Hi, my Tandem, not today but tomorrow",
        state={"bike_repair-bike": "tandem", "bike_repair-start": "tomorrow"},
        user_acts=(
            Act("inform", "bike_repair", "bike", "tandem"),
            Act("inform", "bike_repair", "start", "tomorrow"),
            Act("greet", "general"),
            Act("mention", "bike_repair", "start", "today"),
        ),
        intent="book_repair",
    )
    assert second.system == "The full service?\nIt is £35."
    assert [(act.intent, act.slot, act.value) for act in (*second.system_acts, *second.user_acts)] == [
        ("offer", "level", "full"),
        ("offer", "price", "£35"),
        ("request", "collection", ""),
        ("request", "price", ""),
    ]
    assert second.state["bike_repair-end"] == "tomorrow"
    values = {"bike": "tandem", "start": "dontcare", "level": "full", "collection": "no"}
    expected_state = {f"bike_repair-{name}": value for name, value in values.items()}
    assert third == Turn("Any day, then", state=expected_state, user_acts=(), intent="book_repair")


def test_declarations_become_the_schema_its_variant_and_example_values(tmp_path):
    corpus = load_markup(tmp_path, f"{HEADER}{DIALOGUE}---\nU: hello\n{HEADER}U: hello\n")
    first, second, other = (dialogue.schema for dialogue in corpus.get_split("train"))
    assert first is second
    assert first.slots[0] == Slot("bike_repair-bike", title="bike repair, bike", description="kind of bicycle")
    assert [(slot.kind, slot.values) for slot in first.slots[1:4]] == [
        ("text", ("basic", "full")),
        ("boolean", ("yes", "no")),
        ("date", ()),
    ]
    assert [slot.name for slot in first.requestable] == ["price"]
    assert first.intent_descriptions == {"book_repair": "book a repair"}
    assert (other.slots[0].key, other.slots[0].title) == ("bike_repair_2-bike", "bike repair, bike")
    assert corpus.schema_variants[0].get_slot("bike_repair-bike").description == "what the customer rides"
    assert corpus.example_values["bike_repair-bike"] == ("tandem", "e-bike")


def test_bom_and_crlf_do_not_change_the_dialogues(tmp_path):
    content = HEADER + DIALOGUE
    expected = load_markup(tmp_path, content).splits
    assert load_markup(tmp_path, f"\n{content}".replace("\n", "\r\n").encode("utf-8-sig")).splits == expected
    assert load_corpus(str(tmp_path), split="test").splits == {"test": expected["train"]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("U: a [colour|red] one", "unknown slot 'colour'"),
        ("U: for [price|£5]", "'price' is not a tracked slot"),
        ("U: [collection|yes]", "label it after ##"),
        ("U: [level|deluxe]", "label it after ##"),
        ("U: my [bike tandem]", "malformed markup"),
        ("U: ok ## !shrug", "unknown label '!shrug'"),
        ("U: ok ## >cancel", "unknown label '>cancel'"),
        ("U: ok ## level=deluxe", "neither a listed value"),
        ("U: ok ## bike=tandem", "nor the words of a marked mention"),
        ("U: ok ## bike=-", "removes an empty slot"),
        ("U: ok ## end=@start", "copies an empty slot"),
        ("S: ok ## level=full", "only ?slot labels"),
        ("@slot size | integer | frame size", "unknown kind 'integer'"),
        ("@slot size | choice | frame size | small", "at least two values"),
        ("@domain Bike-Hire | hire", "expected `@domain NAME"),
        ("User: hello", "expected @domain, @intent"),
        ("U: caf\udce9", "not UTF-8"),
    ],
)
def test_error_names_the_file_and_line(tmp_path, line, cause):
    with pytest.raises(InputError, match=rf"shop\.txt, line 10: .*{re.escape(cause)}"):
        load_markup(tmp_path, (HEADER + line).encode(errors="surrogateescape"))


def test_written_dialogues_parse_and_validation_domains_are_not_in_train(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIPPY_DST_DATA", str(tmp_path))
    domains = {}
    for split in ("train", "validation"):
        corpus = load_corpus("written", splits=[split])
        assert list(corpus.splits) == [split]
        domains[split] = {dialogue.schema.slots[0].title.partition(",")[0] for dialogue in corpus.get_split(split)}
    assert len(domains["train"]) > 800
    assert domains["validation"]
    assert not domains["train"] & domains["validation"]
