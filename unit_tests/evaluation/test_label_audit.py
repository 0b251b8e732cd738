import pytest
from msgspec import to_builtins

from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.corpus import Corpus
from trippy_dst.evaluation.label_audit import NO_SOURCE, NORMALIZED_DIFFERENTLY, UNKNOWN_SLOT, WRONG_KIND, audit_labels

SCHEMA = Schema(
    (
        Slot("pizza-topping", known_values=("pepperoni",)),
        Slot("pizza-size", values=("large",)),
        Slot("pizza-time", "time"),
        Slot("side-topping"),
    )
)


def audit_turns(*turns):
    return to_builtins(audit_labels(Corpus("pizza", SCHEMA, {"train": [Dialogue("d", turns)]})))


def test_each_mechanism_is_counted_and_a_carried_over_value_is_reachable():
    offer = (Act("recommend", "pizza", "topping", "ham"),)
    report = audit_turns(
        Turn("tuna, and huge", state={"pizza-topping": "tuna", "pizza-size": "large"}),
        Turn("yes", "the special?", offer, {"pizza-topping": "ham", "pizza-size": "dontcare"}),
        Turn("the same on the side", state={"pizza-topping": "ham", "side-topping": "ham"}),
        Turn("thanks"),
    )
    train = report["splits"]["train"]
    mechanisms = ["span", "categorical", "inform", "dontcare", "refer", "delete"]
    assert train["changes_by_mechanism"] == dict.fromkeys(mechanisms, 1)
    assert train["turns_with"] == {"state": 3, "system_acts": 1, "user_acts": 0, "intent": 0}
    assert (train["jga_ceiling"], train["unreachable"]) == (1, [])
    assert report["slots_never_filled_in_train"] == ["pizza-time"]


@pytest.mark.parametrize(
    ("utterance", "key", "value", "cause"),
    [
        ("something fishy", "pizza-topping", "tuna", NO_SOURCE),
        ("peperoni", "pizza-topping", "peperoni", NORMALIZED_DIFFERENTLY),
        ("after lunch", "pizza-time", "after lunch", WRONG_KIND),
        ("thin", "pizza-crust", "thin", UNKNOWN_SLOT),
    ],
)
def test_an_unreachable_label_lowers_the_ceiling_in_each_of_its_turns(utterance, key, value, cause):
    turns = (
        Turn("hi", state={}),
        Turn(utterance, state={key: value}),
        Turn("ok", state={key: value}),
        Turn("no", state={}),
    )
    train = audit_turns(*turns)["splits"]["train"]
    assert train["jga_ceiling"] == 0.5
    assert train["unreachable"] == [
        {"slot": key, "value": value, "cause": cause, "dialogue": "d", "turn": 2, "turns": 2}
    ]


def test_an_early_label_is_reachable_from_its_first_mention():
    state = {"pizza-topping": "tuna"}
    assert audit_turns(Turn("a pizza", state=state), Turn("tuna", state=state))["splits"]["train"]["jga_ceiling"] == 0.5
