"""The policy and the NLG on given states, so that no test here depends on what a model predicts."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst import InputError, multiwoz
from trippy_dst.core.schema import flatten_belief_state
from trippy_dst.core.schema_formats import parse_schema
from trippy_dst.inference.model import load_model
from trippy_dst.pipelines.chat.database import load_database
from trippy_dst.pipelines.chat.nlg import ChatNLG
from trippy_dst.pipelines.chat.policy import ChatPolicy
from unit_tests.helpers import toy

NORTH = {"hotel-area": "north", "hotel-price range": "cheap"}
STAY = {"hotel-book people": "2", "hotel-book day": "friday", "hotel-book stay": "3"}
TRIP = {"train-departure": "quenzel", "train-destination": "york", "train-day": "monday"}
TAXI = {"taxi-departure": "my hotel", "taxi-destination": "cardamom room", "taxi-leave at": "18:00"}
GANNET = "Gannet Hotel for 2 people for 3 nights from Friday"
PIZZA = parse_schema(toy.SCHEMA, "toy")


class PolicyDriver:
    """Feeds the policy given values and acts. An act is its intent alone, or a list that starts [intent, domain]."""

    def __init__(self, source=None, schema=None):
        self.schema = schema or load_model().schema
        database = load_database(source, self.schema)
        self.policy, self.nlg = ChatPolicy(database), ChatNLG(database)
        self.reset()

    def reset(self):
        self.policy.init_session()
        self.belief = {}

    def __call__(self, text, values=None, acts=(), low_confidence=(), **state):
        informs = [["inform", *key.split("-"), value] for key, value in (values or {}).items()]
        acts = [[act, "general"] if isinstance(act, str) else act for act in acts]
        state |= {
            "belief_state": self.schema.nest_state(self.belief | (values or {})),
            "user_action": [*informs, *([*act, "", ""][:4] for act in acts)],
            "history": [["user", text]],
            "changes": {key: {"confidence": 0.4} for key in low_confidence},
        }
        reply = self.nlg.generate(self.policy.predict(state))
        self.belief = flatten_belief_state(state["belief_state"])
        return reply


@pytest.fixture
def send():
    return PolicyDriver()


@pytest.fixture
def send_after_offer(send):
    assert send("cheap, in the north", NORTH) == "How about Gannet Hotel? It is a cheap hotel in the north."
    return send


@pytest.fixture
def send_after_confirmation(send):
    assert send("all at once", NORTH | STAY).endswith(f"Shall I book {GANNET}?")
    return send


def get_reference(reply):
    return re.search(r"Your reference is (\w{6})\.", reply)[1]


def test_requests_missing_slots_then_confirms_and_books(send):
    assert send("a hotel", acts=[["inform", "hotel"]]) == "Which part of town would you like?"
    assert send("north", {"hotel-area": "north"}) == "What price range would you like?"
    assert "Gannet Hotel" in send("any", {"hotel-price range": "dontcare"})
    assert send("sounds good", acts=["affirm"]) == "Would you like to book it?"
    assert send("sure", acts=["affirm"]) == "For how many people?"
    assert send("2 people, 3 nights from Friday", STAY) == f"Shall I book {GANNET}?"
    assert send("qwerty") == f"Sorry, I didn't catch that. Shall I book {GANNET}?"
    reply = send("go on then", acts=["affirm"])
    assert f"I have booked {GANNET}." in reply
    assert get_reference(send("my reference?", acts=[["request", "hotel", "ref"]])) == get_reference(reply)


OBJECTIONS = [
    "I said NO hotels like that",
    "don't book it",
    "ok, is it noisy?",
    "fine, but somewhere quieter",
    "book it if it has a pool",
    "book a different one",
    "I'll book it myself",
    "do I need to book?",
    "is it booked?",
    "hang on",
    "hmm...",
    "let me ask my wife",
    "book it. no, not yet",
    "that's wrong",
]


@pytest.mark.parametrize("text", OBJECTIONS)
def test_objection_books_nothing_even_if_the_models_predict_acceptance(send_after_confirmation, text):
    reply = send_after_confirmation(text, {"hotel-name": "gannet hotel"}, ["affirm"], intent="book_hotel")
    assert "I have booked" not in reply


@pytest.fixture(scope="module")
def shared_driver():
    return PolicyDriver()


VALUES = st.sampled_from(
    [{}, NORTH, STAY, NORTH | STAY, TRIP, TAXI, {"hotel-name": "gannet hotel"}, {"hotel-book stay": "4"}]
)
ACTS = st.sets(st.sampled_from(["affirm", "negate", "request_alts", "thank", "bye"]), max_size=2)
TEXTS = st.sampled_from(
    [*OBJECTIONS, "sure", "sure", "yes", "no", "book it", "cancel it", "what are my options?", "the last one"]
)


@given(st.lists(st.tuples(TEXTS, VALUES, ACTS), min_size=4, max_size=25))
def test_every_booking_follows_a_request_or_an_accepted_confirmation(shared_driver, turns):
    shared_driver.reset()
    last_reply = ""
    for text, values, acts in turns:
        reply = shared_driver(text, values, sorted(acts))
        for booking in re.findall(r"I have booked (.+?)\. ", reply):
            is_affirmed = text == "yes" or (
                text not in (*OBJECTIONS, "no") and "affirm" in acts and "negate" not in acts
            )
            assert text == "book it" or (is_affirmed and last_reply.endswith(f" {booking}?"))
        last_reply = reply


def test_details_or_a_predicted_intent_alone_lead_to_a_confirmation(send_after_offer):
    assert send_after_offer("2 people, 3 nights, Friday", STAY, intent="book_hotel") == f"Shall I book {GANNET}?"


def test_affirmation_with_a_changed_value_is_confirmed_again(send_after_confirmation):
    reply = send_after_confirmation("yes for 4 nights", {"hotel-book stay": "4"}, ["affirm"])
    assert reply == "Shall I book Gannet Hotel for 2 people for 4 nights from Friday?"


def test_request_to_book_something_else_does_not_book_the_offer(send_after_confirmation):
    assert send_after_confirmation("book me a flight") == f"Shall I book {GANNET}?"


def test_booking_request_never_books_a_row_that_was_not_presented(send):
    assert send("book a cheap hotel in the north", NORTH | STAY).endswith(f"Shall I book {GANNET}?")


@pytest.mark.parametrize("text", ["oh never mind, book it", "forget it just book it", "Could you reserve that?"])
def test_explicit_request_books_at_once(send_after_offer, text):
    assert f"I have booked {GANNET}." in send_after_offer(text, STAY)


def test_low_confidence_value_is_confirmed_and_can_be_requested_again(send_after_offer):
    assert send_after_offer("book it", STAY, low_confidence=["hotel-book day"]) == f"Shall I book {GANNET}?"
    assert send_after_offer("no") == "I have not booked it. What would you like to change?"
    assert send_after_offer("the day") == "What day do you arrive?"
    assert "from Sunday?" in send_after_offer("sundy", {"hotel-book day": "sunday"})
    assert "for 3 nights from Sunday. Your reference" in send_after_offer("yes")


def test_status_question_reports_the_booking(send_after_confirmation):
    send = send_after_confirmation
    assert send("has that been booked?", acts=[["request", "hotel", "address"]]).startswith(
        "I have not booked it. Shall"
    )
    reference = get_reference(send("yes"))
    assert send("did it go through?").startswith(f"You have a booking: {GANNET}. Your reference is {reference}.")


def test_booking_is_changed_only_after_confirmation_and_can_be_cancelled(send_after_offer):
    send = send_after_offer
    first = get_reference(send("book it", STAY))
    assert send("make it 5 nights", {"hotel-book stay": "5"}).startswith(f"Shall I change booking {first} to")
    assert send("no").startswith(f"Booking {first} stays as it is.")
    send("make it 4 nights", {"hotel-book stay": "4"})
    reply = send("yes")
    assert reply.startswith(f"I have cancelled booking {first}. I have booked Gannet Hotel for 2 people for 4 nights")
    assert "cancelled" not in send("can I cancel later?")
    assert send("cancel that") == f"I have cancelled booking {get_reference(reply)}. Is there anything else?"


def test_recorded_booking_and_offer_are_restored(send_after_offer):
    other = PolicyDriver()
    other("cheap, in the north", NORTH)
    other("another", acts=["request_alts"])
    recorded_reply = other("book it", STAY)
    offer = [["recommend", "hotel", "name", other.policy.domain_policies["hotel"].row.cells["name"]]]
    assert send_after_offer("for two", STAY, system_action=offer, recorded_reply=recorded_reply) == recorded_reply


@pytest.mark.parametrize("predicted_food", ["italian", "dontcare", None])
def test_row_with_an_excluded_value_is_never_offered(send, predicted_food):
    send("a restaurant in the centre", {"restaurant-area": "centre", "restaurant-price range": "cheap"})
    replies = [send("anything except Italian", predicted_food and {"restaurant-food": predicted_food})]
    replies += [send("next", acts=["request_alts"]) for _ in range(35)] + [send("what are my options?")]
    assert all("How about" in reply for reply in replies[:-1])
    assert not [reply for reply in replies if "Italian" in reply]
    assert send.belief.get("restaurant-food") != "italian"
    assert "Italian" in send("Italian after all", {"restaurant-food": "italian"})


def test_negated_or_questioned_value_is_not_restored_from_the_history(send):
    send("no Italian, cheap, central", {"restaurant-area": "centre", "restaurant-price range": "cheap"})
    assert "Italian" not in send("go on", {"restaurant-food": "italian"})
    send("cheap, in the north", NORTH)
    send("does it have wifi?", acts=[["request", "hotel", "internet"]])
    send("fine", {"hotel-internet": "yes"})
    assert not send.belief.keys() & {"restaurant-food", "hotel-internet"}


def test_thanks_does_not_reject_a_booked_row(send_after_offer):
    send_after_offer("book it", STAY)
    assert send_after_offer("ta", acts=["thank", "request_alts"]) == "You're welcome. Is there anything else?"


def test_excluding_the_offer_by_name_or_every_value(send_after_offer):
    assert "How about Hollyhock" in send_after_offer("not the Gannet", {"hotel-name": "gannet hotel"})
    assert "rules out everything" in send_after_offer("no hotel or guesthouse")


def test_rejection_gives_the_next_row_then_the_closest(send_after_offer):
    assert "How about Hollyhock" in send_after_offer("no")
    assert "nothing else that matches" in send_after_offer("next", {"hotel-name": "hollyhock"}, ["request_alts"])
    assert "I have booked Gannet Hotel" in send_after_offer("book the first one", STAY)


def test_stale_name_in_the_state_does_not_restore_a_rejected_row(send_after_offer):
    send_after_offer("next", acts=["request_alts"])
    assert "I have booked Hollyhock" in send_after_offer("book it", {"hotel-name": "gannet hotel", **STAY})


def test_new_constraint_replaces_an_accepted_row(send_after_offer):
    send_after_offer("good", {"hotel-name": "gannet hotel"})
    assert "in the south" in send_after_offer("the south instead", {"hotel-area": "south"})


def test_question_about_the_offer_does_not_replace_a_constraint(send):
    send("Italian in the north", {"restaurant-food": "italian", "restaurant-area": "north"})
    assert send("do they do Thai?", {"restaurant-food": "thai"}) == "The food is italian. Would you like to book it?"
    assert send.belief["restaurant-food"] == "italian"
    assert send("yes") == "For how many people?"
    assert send.policy.domain_policies["restaurant"].row.cells["name"] == "Forno Vecchio"


@pytest.mark.parametrize(
    ("text", "requests", "expected"),
    [
        ("has it wifi?", ["internet"], "It is a place to stay with wifi."),
        ("is there a sauna?", [], "Sorry, I don't know that."),
        ("does it have a pool?", ["parking"], "Sorry, I don't know that."),
        ("how much is a room", [], "Sorry, I don't know that."),
        ("whats their number", [], "The phone number is 01632"),
        ("tell me more", [], "The address is 31 Malting Yard. The phone number is"),
    ],
)
def test_question_is_answered_only_from_the_row(send_after_offer, text, requests, expected):
    assert send_after_offer(text, acts=[["request", "hotel", name] for name in requests]).startswith(expected)


def test_options_list_the_values_then_the_rows_and_can_be_selected(send):
    send("a hotel", acts=[["inform", "hotel"]])
    assert send("what are the choices?").startswith("The options are centre, north, ")
    send("cheap, in the north", NORTH)
    reply = send("what other options are there?", acts=["request_alts"])
    assert re.fullmatch(r"I have 2 matches\. Gannet Hotel is .+\. Hollyhock .+\. Which one would you like\?", reply)
    assert send("the second one").startswith("Hollyhock")
    assert send("which area options are there?").startswith("The options are centre, north, ")


def test_reports_the_constraint_without_a_match(send):
    reply = send("Greek in the north", {"restaurant-food": "greek", "restaurant-area": "north"})
    assert (
        reply == "Sorry, I have no Greek restaurant in the north. The area leaves no match. Would one in the west do?"
    )
    assert "Taverna Kalimera" in send("ok", acts=["affirm"])


def test_title_is_found_despite_a_typo_and_in_its_own_domain(send):
    assert send("tell me about papr crane", {"hotel-name": "papr crane"}).startswith("Paper Crane is a")
    assert send("the dovetail hotel", {"hotel-name": "dovetail hotel"}).startswith("Dovetail ")
    assert "no restaurant called Ritz" in send("and the ritz?", {"restaurant-name": "ritz"})


def test_coreferences_are_resolved_from_the_database(send):
    send("the gannet hotel", {"hotel-name": "gannet hotel"})
    assert "in the north" in send("Indian food nearby", {"restaurant-food": "indian"})
    assert send("a taxi", TAXI) == "Shall I book a taxi from Gannet Hotel to Cardamom Room, leaving at 18:00?"


def test_answer_that_names_another_domain_does_not_open_it(send):
    send("a taxi", acts=[["inform", "taxi"]])
    assert send("the train station", {"taxi-departure": "train station"}, intent="find_train") == "Where are you going?"


def test_trains_are_ordered_by_time_and_a_return_is_an_additional_booking(send):
    assert send("a train home", {"train-destination": "home"}) == "Where are you going?"
    assert send("back", {"train-destination": "back"}).startswith("Sorry, I need something more specific.")
    assert "leaving at 09:00, arriving by 09:50" in send("by ten", {**TRIP, "train-arrive by": "10:00"})
    assert "leaving at 09:30" in send("a later one")
    assert "I have booked" in send("book two tickets", {"train-book people": "2"})
    assert "What time" in send("and back", {"train-departure": "york", "train-destination": "quenzel"})
    assert "leaving at 18:30" in send("6:10 pm", {"train-leave at": "18:10"})
    assert send("yes", {"train-leave at": "18:30"}).startswith("I have booked")


def test_new_bound_removes_a_contradictory_one(send):
    send("at nine", {**TRIP, "train-leave at": "09:00"})
    assert "leaving at 08:00, arriving by 08:50" in send("no, arrive by nine", {"train-arrive by": "09:00"})


def test_request_waits_until_its_answer_is_determined(send):
    requests = [["request", "train", "duration"], ["request", "train", "price"]]
    assert send("how long, how much?", TRIP, requests) == "It takes 50 minutes. What time would you like to leave?"
    assert send("how much?", acts=requests[1:]).startswith("The price is 12.40 pounds.")
    assert send("at eight", {"train-leave at": "08:00"}).endswith("The price is 18.50 pounds.")


def test_two_domains_in_one_turn_are_both_handled(send):
    assert "Gannet Hotel" in send("a museum, and a cheap room in the north", {**NORTH, "attraction-type": "museum"})
    assert "Now for the attraction. How about Clockwork Museum?" in send("book it", STAY)


def test_affirmation_before_a_new_domain_answers_the_confirmation(send_after_confirmation):
    reply = send_after_confirmation("sure, and I need a taxi", acts=["affirm", ["inform", "taxi"]])
    assert reply.startswith(f"I have booked {GANNET}.")
    assert reply.endswith("Where are you leaving from?")


def test_incomplete_booking_is_resumed(send_after_offer):
    assert send_after_offer("book it") == "For how many people?"
    assert "Clockwork Museum" in send_after_offer("first, a museum", {"attraction-type": "museum"})
    assert send_after_offer("great", acts=["affirm"]).endswith("Now for the place to stay. For how many people?")


def write_database(directory, **files):
    for name, content in files.items():
        (directory / f"{name}.json").write_text(json.dumps(content))
    return str(directory)


def test_directory_without_settings_serves_another_schema(tmp_path):
    rows = [{"Name": "Hawaii", "Topping": "Ham", "vegan": False, "PRICE": 9.5}, {"name": "Verde", "topping": "basil"}]
    send = PolicyDriver(write_database(tmp_path, pizza=rows), PIZZA)
    assert send("ham", {"pizza-topping": "ham"}) == "How about Hawaii? It is a pizza with topping Ham with vegan no."
    assert send("how much?", acts=[["request", "pizza", "price"]]) == "The price is 9.5. Would you like to book it?"
    assert send("yes") == "What size would you like?"
    assert "I have booked Hawaii with size large. The reference is" in send("large, book it", {"pizza-size": "large"})
    assert "I have booked a side with topping corn." in send("book a side of corn", {"side-topping": "corn"})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no database"),
        ({"pizzas": [{"name": "a"}]}, "no domain 'pizzas'"),
        ({"pizza": {"name": "a"}}, "list of rows"),
        ({"pizza": [{"name": "a"}, {"size": "small"}]}, "row 2 has no 'name'"),
        ({"pizza": [{"name": "a", "size": ["small", "large"]}]}, "row 1: 'size' must hold one value"),
        ({"pizza": [{"name": "a", "vegan": "maybe"}]}, "row 1: 'vegan' is 'maybe'"),
        ({"settings": {"domains": {"pizza": {"book": ["crust"]}}}}, "unknown slot 'crust'"),
        ({"settings": {"domains": {"pizza": {"asks": []}}}}, "unknown field 'asks'"),
        ({"settings": {"slots": {"size": {"match": "near"}}}}, "'match' of 'size' is invalid"),
        ({"settings": {"domains": {"pizza": {"need": [[]]}}}}, "'need' of 'pizza' is invalid"),
        ({"settings": {"slots": {"crust": {}}}}, "'crust' is neither"),
    ],
)
def test_invalid_database_error_names_the_location(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_database(write_database(tmp_path, **files), PIZZA)


def test_the_town_is_refused_for_another_schema():
    with pytest.raises(InputError, match="--track-only"):
        load_database(None, PIZZA)


def test_the_model_knows_no_name_of_the_town():
    schema = load_model().schema
    known = {value for slot in schema.slots for value in (*slot.known_values, *slot.aliases)}
    words = "".join(file.read_text(encoding="utf-8") for file in Path(multiwoz.__file__).parent.rglob("*.json"))
    tables = load_database(None, schema).tables.values()
    names = {row.cells["name"].lower() for table in tables for row in table.rows if "name" in row.cells}
    assert len(names) > 70
    assert not [name for name in names if name in known or name in words]


def test_the_multiwoz_database(data_directory):
    send = PolicyDriver("multiwoz")
    assert "Worth House is" in send("the worth house", {"hotel-name": "worth house"})
    trip = {"train-departure": "ely", "train-destination": "cambridge", "train-day": "friday"}
    assert "leaving at 09:35, arriving by 09:52" in send("a train", {**trip, "train-arrive by": "10:30"})


def test_settings_ignore_letter_case_and_an_entry_by_key_extends_the_entry_by_name(tmp_path):
    slots = {"Topping": {"Label": "extra", "MATCH": "Equal"}, "side-topping": {"question": "Which dip?"}}
    source = write_database(tmp_path, settings={"Domains": {"Pizza": {"Book": [["Size", "VEGAN"]]}}, "slots": slots})
    database = load_database(source, PIZZA)
    assert database.tables["pizza"].booking_slots == (("size", "vegan"),)
    settings = database.settings.get_slot_settings("side", "topping")
    assert (settings.label, settings.question) == ("extra", "Which dip?")
