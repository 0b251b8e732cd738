"""`SimulatedPolicy` on given user acts."""

import pytest

from trippy_dst.inference.model import load_model
from unit_tests.helpers.with_convlab import prepare_or_skip

prepare_or_skip()

from trippy_dst.pipelines.chat.with_convlab import SimulatedPolicy  # noqa: E402


@pytest.fixture
def predict_acts(data_directory):
    policy, schema, belief = SimulatedPolicy(), load_model().schema, {}

    def inform_values(values):
        belief.update(values)
        user_acts = [["inform", *key.split("-"), value] for key, value in values.items()]
        return policy.predict({"belief_state": schema.nest_state(belief), "user_action": user_acts, "history": []})

    return inform_values


def test_reference_is_the_index_of_the_booked_row(predict_acts, data_directory):
    from trippy_dst.data.readers.unified import read_databases

    names = [row["name"] for row in read_databases(data_directory / "multiwoz21" / "data.zip")["hotel"]]
    predict_acts({"hotel-name": "worth house"})
    acts = predict_acts({"hotel-book people": "2", "hotel-book day": "friday", "hotel-book stay": "3"})
    assert ["book", "hotel", "", ""] in acts
    assert ["inform", "hotel", "ref", f"{names.index('worth house'):08}"] in acts


def test_taxi_is_reported_without_a_book_act(predict_acts):
    acts = predict_acts({"taxi-departure": "worth house", "taxi-destination": "nandos", "taxi-leave at": "18:00"})
    assert {"type", "phone"} <= {slot for intent, _, slot, _ in acts if intent == "inform"}
    assert "book" not in [act[0] for act in acts]


@pytest.mark.parametrize(("domain", "postcode"), [("police", "cb11jg"), ("hospital", "cb20qq")])
def test_postcode_request_is_answered_from_convlabs_database(data_directory, domain, postcode):
    belief_state = load_model().schema.nest_state({})
    state = {"belief_state": belief_state, "user_action": [["request", domain, "postcode", ""]], "history": []}
    assert ["inform", domain, "postcode", postcode] in SimulatedPolicy().predict(state)
