from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.data.multiwoz.intents import label_intents
from trippy_dst.data.multiwoz.ontology import INTENTS

NORTH = {"hotel-area": "north"}
BOOKED = {**NORTH, "hotel-book people": "2"}


def get_intents(*turns: Turn) -> list[str | None]:
    intents = [turn.intent for turn in label_intents(Dialogue("d", turns)).turns]
    assert set(intents) <= set(INTENTS)
    return intents


def test_search_then_booking_then_another_domain_then_farewell() -> None:
    with_train = {**BOOKED, "train-day": "monday"}
    assert get_intents(
        Turn("A hotel in the north, please.", state=NORTH),
        Turn("For two people.", state=BOOKED),
        Turn("What is the postcode?", state=BOOKED, user_acts=(Act("request", "hotel", "postcode"),)),
        Turn("I also need a train on Monday.", state=with_train),
        Turn("Thanks, goodbye.", state=with_train, user_acts=(Act("bye", "general"),)),
    ) == ["find_hotel", "book_hotel", "book_hotel", "find_train", "none"]


def test_affirming_a_booking_offer_is_a_book_intent() -> None:
    assert get_intents(Turn("In the north.", state=NORTH), Turn("Yes please.", "Shall I book it?", state=NORTH)) == [
        "find_hotel",
        "book_hotel",
    ]


def test_taxi_has_no_book_intent() -> None:
    assert get_intents(Turn("Book a taxi for 9:00.", state={"taxi-leave at": "09:00"})) == ["find_taxi"]


def test_unlabelled_turns_use_domain_keywords() -> None:
    assert get_intents(Turn("Hello."), Turn("Where is the police station?")) == ["none", "find_police"]
    assert get_intents() == []
