"""Rule-based repair of MultiWOZ 2.1's labels, on single dialogues and against MultiWOZ 2.4."""

import pytest

from trippy_dst.core.dialogue import Act, BeliefState, Dialogue, Turn
from trippy_dst.data.registry import load_corpus
from trippy_dst.labeling.mention_finder import MentionFinder
from trippy_dst.multiwoz.label_repair import repair_labels
from unit_tests.helpers.small_multiwoz import SCHEMA

MENTION_FINDER = MentionFinder(SCHEMA)
CHEAP_STATE = {"hotel-price range": "cheap"}
CHEAP_HOTEL_TURN = Turn("I need a cheap place to stay.", state=CHEAP_STATE)
OFFER = "How about the Maple Guest House in the north? Shall I book it?"
MAPLE_STATE = {"hotel-name": "maple guest house"}


def repair_turns(*turns: Turn) -> Dialogue:
    return repair_labels(Dialogue("d", turns), MENTION_FINDER)


def repair_final_state(*turns: Turn) -> BeliefState:
    return repair_turns(*turns).states[-1]


@pytest.mark.parametrize(
    ("user", "label", "expected"),
    [
        ("A hotel in the center.", {"hotel-area": "center"}, {"hotel-area": "centre"}),
        ("A hotel, moderate or cheap.", {"hotel-price range": "cheap|moderate"}, {"hotel-price range": "moderate"}),
        ("I need a restaurant.", {"restaurant-name": "no"}, {}),
        ("I need a restaurant.", {"restaurant-area": "dontcare"}, {}),
        ("I need a restaurant.", {"restaurant-area": "east"}, {}),
        (
            "A 4 star guesthouse with wifi.",
            {},
            {"hotel-stars": "4", "hotel-type": "guesthouse", "hotel-internet": "yes"},
        ),
        ("A hotel, but not in the north.", {}, {}),
        ("I need a hotel.", {"hotel-type": "hotel"}, {}),
        ("I would like it to be a hotel.", {"hotel-type": "hotel"}, {"hotel-type": "hotel"}),
        ("A hotel, not a guesthouse.", {}, {"hotel-type": "hotel"}),
        ("The hotel doesn't need to have parking.", {"hotel-parking": "yes"}, {"hotel-parking": "no"}),
        ("I need a hotel. I don't care about parking.", {"hotel-parking": "yes"}, {"hotel-parking": "dontcare"}),
        ("Some modern European food.", {"restaurant-food": "european"}, {"restaurant-food": "modern european"}),
        ("A train from Ely.", {"train-destination": "ely"}, {"train-departure": "ely"}),
        ("I want a train to arrive by 9:15.", {"train-leave at": "09:15"}, {"train-arrive by": "09:15"}),
        ("A train leaving after 18:45.", {"train-leave at": "19:00"}, {"train-leave at": "18:45"}),
        ("Find the hotel City Centre West B&B.", {}, {"hotel-name": "city centre west b and b"}),
        ("A taxi to the Maple Guest House.", MAPLE_STATE, {"taxi-destination": "maple guest house"}),
    ],
)
def test_repairs_single_turn_labels(user: str, label: BeliefState, expected: BeliefState) -> None:
    assert repair_final_state(Turn(user, state=label)) == expected


@pytest.mark.parametrize(
    ("user", "accepted"),
    [
        ("Yes, please book it.", True),
        ("No thanks, I only need the address.", True),
        ("That sounds great!", True),
        ("Is there another one?", False),
        ("No, that's all. Goodbye.", False),
        ("Thanks. I also need a train.", False),
    ],
)
def test_offered_name_is_set_only_when_accepted(user: str, accepted: bool) -> None:
    for label in (CHEAP_STATE, {**CHEAP_STATE, **MAPLE_STATE}):
        assert repair_final_state(CHEAP_HOTEL_TURN, Turn(user, OFFER, state=label)) == (
            {**CHEAP_STATE, **MAPLE_STATE} if accepted else CHEAP_STATE
        )


def test_drops_value_mentioned_only_by_system() -> None:
    label = {**CHEAP_STATE, **MAPLE_STATE, "hotel-area": "north"}
    assert repair_final_state(CHEAP_HOTEL_TURN, Turn("Yes, book it.", OFFER, state=label)) == {
        **CHEAP_STATE,
        **MAPLE_STATE,
    }


def test_keeps_affirmed_proposal() -> None:
    label = {**CHEAP_STATE, "hotel-area": "north"}
    assert repair_final_state(CHEAP_HOTEL_TURN, Turn("Yes, please.", "Shall I try the north?", state=label)) == label


@pytest.mark.parametrize(
    ("system", "user"),
    [
        ("Which part of town?", "It doesn't matter."),
        ("Do you have a particular area in mind?", "No, I do not."),
        ("Some are in the north and some in the east. Any preference?", "I'm not picky."),
        ("I have several.", "Any area is fine."),
    ],
)
def test_no_preference_is_labeled_dontcare(system: str, user: str) -> None:
    assert repair_final_state(CHEAP_HOTEL_TURN, Turn(user, system, state=CHEAP_STATE)) == {
        **CHEAP_STATE,
        "hotel-area": "dontcare",
    }


def test_moves_delayed_label_to_its_mention() -> None:
    label = {"train-destination": "ely"}
    dialogue = repair_turns(
        Turn("Are there trains for Ely?", state={}), Turn("What is the price?", "Yes.", state=label)
    )
    assert dialogue.states == [label, label]


def test_deletes_value_only_when_retracted() -> None:
    assert repair_final_state(CHEAP_HOTEL_TURN, Turn("Thank you.", state={})) == CHEAP_STATE
    assert repair_final_state(CHEAP_HOTEL_TURN, Turn("Try a different price range.", state={})) == {}


def test_resolves_cross_domain_references() -> None:
    restaurant_state = {
        "restaurant-name": "golden ladle",
        "restaurant-book time": "18:30",
        "restaurant-book day": "friday",
    }
    assert repair_final_state(
        Turn("A table at the Golden Ladle on Friday at 18:30.", state=restaurant_state),
        Turn("I need a train on the same day.", state=restaurant_state),
        Turn("And a taxi to the restaurant, in time for my reservation.", state=restaurant_state),
    ) == {**restaurant_state, "train-day": "friday", "taxi-destination": "golden ladle", "taxi-arrive by": "18:30"}


@pytest.mark.parametrize(
    "acts",
    [
        (),
        (Act("inform", "hotel", "name", "Guest House"),),
        (Act("inform", "restaurant", "name", "Maple Guest House"),),
        (Act("inform", "hotel", "name", "harbour inn cambridge"),),
    ],
)
def test_system_act_names_match_the_utterance(acts: tuple[Act, ...]) -> None:
    turn = repair_turns(CHEAP_HOTEL_TURN, Turn("Yes.", OFFER, acts, CHEAP_STATE)).turns[1]
    assert turn.system_acts == (Act("inform", "hotel", "name", "Maple Guest House"),)


@pytest.mark.parametrize(
    ("user", "acts"),
    [
        ("What is their postcode?", (Act("request", "hotel", "postcode"),)),
        ("I don't need the postcode.", ()),
        ("Goodbye.", (Act("bye", "general"),)),
        ("Thanks, I also need something else.", ()),
    ],
)
def test_adds_missing_user_acts(user: str, acts: tuple[Act, ...]) -> None:
    assert repair_turns(CHEAP_HOTEL_TURN, Turn(user, state=CHEAP_STATE, user_acts=())).turns[1].user_acts == acts


@pytest.mark.parametrize(
    ("domain", "user", "slots"),
    [
        ("train", "What will the seats cost, and how long am I on board?", {"price", "duration"}),
        ("train", "When does that one leave, and what time will I arrive?", {"leave at", "arrive by"}),
        ("train", "How much time does it take?", {"duration"}),
        ("train", "I don't care how long it takes.", set()),
        ("attraction", "Where is it, and how much do they charge?", {"address", "entrance fee"}),
        ("restaurant", "How much is a meal there?", {"price range"}),
        ("hotel", "How much time do I have to cancel?", set()),
    ],
)
def test_request_slot_depends_on_active_domain(domain, user, slots):
    state = {"train-day": "monday"} if domain == "train" else {f"{domain}-area": "north"}
    first_turn = Turn(f"I need a {domain} in the north on Monday.", state=state)
    acts = repair_turns(first_turn, Turn(user, state=state, user_acts=())).turns[1].user_acts
    assert set(acts) == {Act("request", domain, slot) for slot in slots}


def test_accepts_empty_input_and_does_not_mutate_labels() -> None:
    assert repair_turns().turns == ()
    assert repair_turns(Turn("")).states == [{}]
    label = {"hotel-area": "center"}
    repair_turns(Turn("A hotel in the center.", state=label))
    assert label == {"hotel-area": "center"}


def compute_joint_agreement(dialogues, gold_dialogues, mention_finder):
    """Return the ratio of turns whose state equals the gold state after value normalization."""
    matches = [
        state.keys() == gold_state.keys()
        and all(
            mention_finder.is_same_value(slot_key, value, gold_state[slot_key]) for slot_key, value in state.items()
        )
        for dialogue, gold_dialogue in zip(dialogues, gold_dialogues, strict=True)
        for state, gold_state in zip(dialogue.states, gold_dialogue.states, strict=True)
    ]
    return sum(matches) / len(matches)


def test_repaired_validation_states_agree_with_multiwoz24(multiwoz, data_directory):
    if not (data_directory / "multiwoz24" / "MULTIWOZ2.4.zip").is_file():
        pytest.skip("requires MultiWOZ 2.4: run `trippy-dst data fetch multiwoz24`")
    mention_finder = MentionFinder(multiwoz.schema)
    originals = multiwoz.get_split("validation")[::10]
    gold_dialogues = load_corpus("multiwoz24").get_split("validation")[::10]
    repaired_dialogues = [repair_labels(dialogue, mention_finder) for dialogue in originals]
    # Measured on these 714 turns: 0.654 before repair and 0.814 after.
    assert compute_joint_agreement(originals, gold_dialogues, mention_finder) < 0.7
    assert compute_joint_agreement(repaired_dialogues, gold_dialogues, mention_finder) >= 0.8
