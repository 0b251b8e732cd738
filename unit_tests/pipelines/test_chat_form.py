"""A chat session without a database, on a fake tracker that returns given values and acts."""

import io
import json
import sys
from datetime import datetime
from types import SimpleNamespace

import pytest

from trippy_dst.core.schema_formats import load_schema
from trippy_dst.pipelines.chat.builder import EXAMPLE_SCHEMAS, load_chat_schema
from trippy_dst.pipelines.chat.console import ChatConsole
from trippy_dst.pipelines.chat.form_nlg import FormNLG
from trippy_dst.pipelines.chat.form_policy import FormPolicy
from trippy_dst.pipelines.chat.nlu import ChatNLU
from trippy_dst.pipelines.chat.persistence import load_chat, save_chat
from trippy_dst.pipelines.chat.session import ChatSession, DialogueSystem

SLOTS = {
    "Name": {"description": "name of the guest", "verbatim": True},
    "date": {"kind": "date", "description": "day of arrival"},
    "adults": {"kind": "number"},
    "children": {"kind": "number"},
    "pitch": {"values": ["tent", "caravan"]},
}
SCHEMA = load_schema({"domain": "camp", "slots": SLOTS, "requestable": ["price"]})
VALUES = {
    "camp-Name": "Jo Ng",
    "camp-date": "2027-03-05",
    "camp-adults": "2",
    "camp-children": "0",
    "camp-pitch": "tent",
}
CONFIRMATION = (
    "Let me read that back. Name: Jo Ng; date: Friday 2027-03-05; adults: 2; children: 0; pitch: tent. Is that correct?"
)


class FakeTracker:
    source, confidence = "user", 1.0

    def __init__(self, schema):
        self.model, self.values, self.acts = SimpleNamespace(schema=schema), {}, []

    def init_session(self):
        self.state = {"belief_state": self.model.schema.nest_state({}), "history": []}

    def update(self, user, system, system_acts):
        informs = [["inform", *key.split("-"), value] for key, value in self.values.items()]
        for _, domain, name, value in informs:
            self.state["belief_state"][domain][name] = value
        self.state |= {"user_action": informs + self.acts, "history": [["user", user]]}
        changes = {
            key: {"value": value, "evidence": None, "source": self.source, "confidence": self.confidence}
            for key, value in self.values.items()
        }
        self.info_dict, self.values, self.acts = {"changes": changes, "intent": None}, {}, []
        return self.state


class FormDriver:
    def __init__(self, schema=SCHEMA):
        self.tracker = FakeTracker(schema)
        system = DialogueSystem(FormPolicy(schema), FormNLG(schema))
        self.session = ChatSession(ChatNLU(self.tracker, datetime(2027, 3, 2)), system)

    def __call__(self, text, values=None, acts=()):
        self.tracker.values = values or {}
        self.tracker.acts = [[act, "general", "", ""] if isinstance(act, str) else act for act in acts]
        self.session.process_user_turn(text)
        return self.session.reply.text


@pytest.fixture
def send():
    return FormDriver()


def test_console_ends_with_the_confirmed_state_even_if_the_tracker_finds_nothing(send, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("hello\nit's Jo Ng\nFriday\ntwo\n0\na tent please\nyes\nunread\n"))
    ChatConsole(send.session, "").run()
    output = capsys.readouterr().out
    assert "sys> What is the day of arrival?" in output
    assert CONFIRMATION in output
    assert json.loads(output.splitlines()[-1]) == VALUES


def test_unconfirmed_state_is_not_printed(send, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("hello\nJo Ng\n"))
    ChatConsole(send.session, "").run()
    assert "{" not in capsys.readouterr().out


def test_several_answers_at_once_and_corrections(send):
    assert send("everything", VALUES) == CONFIRMATION
    assert "adults: 3" in send("yes, 3 adults", {"camp-adults": "3"}, ["affirm"])
    assert send("no") == "What would you like to change?"
    assert send("the date") == "What is the day of arrival?"
    assert "date: Wednesday 2027-03-03" in send("tomorrow")
    assert not send.session.is_finished
    send("spot on", acts=["affirm"])
    assert send.session.is_finished
    assert send.session.state == VALUES | {"camp-adults": "3", "camp-date": "2027-03-03"}


@pytest.mark.parametrize("text", ["that's not right", "ok, how much is it?", "yes but wait", "never mind"])
def test_objection_does_not_finish_even_if_the_model_predicts_acceptance(send, text):
    send("everything", VALUES)
    send(text, acts=["affirm"])
    assert not send.session.is_finished


def test_question_is_answered_and_replaces_no_value(send):
    send("everything", VALUES)
    assert send("how much?", acts=[["request", "camp", "price", ""]]).startswith("Sorry, I don't know the price.")
    assert send("which day was it?", acts=[["request", "camp", "date", ""]]).startswith(
        "The date is Friday 2027-03-05."
    )
    assert send("do they take caravans?", {"camp-pitch": "caravan"}) == f"Sorry, I don't know that. {CONFIRMATION}"
    assert send.session.state == VALUES


def test_correction_that_the_tracker_misses_is_applied_if_it_fits_one_slot(send):
    send("everything", VALUES)
    assert "pitch: caravan" in send("no, caravan", acts=["negate"])
    assert "date: Saturday 2027-03-06" in send("could you change the date to Saturday?")
    send("no")
    assert send("3").startswith("Sorry, I didn't catch that.")


def test_value_copied_from_the_question_is_retracted(send):
    send("almost everything", VALUES | {"camp-pitch": ""})
    send.tracker.source = "system"
    assert send("how much?", {"camp-pitch": "caravan"}).endswith("What is the pitch (tent or caravan)?")
    assert "pitch: caravan" in send("the second one", {"camp-pitch": "caravan"})


def test_low_confidence_guess_yields_to_the_short_answer(send):
    send("hello", {"camp-Name": "name"})
    assert send.session.state == {}
    send.tracker.confidence = 0.3
    send("Jo Ng", {"camp-Name": "Jo", "camp-pitch": "tent"})
    assert send.session.state == {"camp-Name": "Jo Ng"}


def test_negated_value_is_requested_again(send):
    send("everything", VALUES)
    assert send("not a tent") == "What is the pitch (tent or caravan)?"
    assert send("what are the options?").startswith("The options are tent and caravan.")


def test_slot_can_be_skipped_and_a_bare_number_goes_to_the_requested_slot(send):
    send("hello", acts=["greet"])
    assert send("hmm").startswith('Sorry, I didn\'t catch that. Say "skip"')
    assert send("skip") == "What is the day of arrival?"
    send("no")
    send("4", {"camp-children": "4"})
    assert send.session.state == {"camp-adults": "4"}
    send("3 adults", {"camp-adults": "3"})
    assert send.session.state == {"camp-adults": "3"}


def test_only_the_selected_domain_is_requested():
    send = FormDriver(load_schema({"slots": ["alarm-label", "timer-label"]}))
    assert send("hello") == "Which do you need: alarm or timer?"
    send("a timer")
    assert send("eggs") == "Let me read that back. Timer label: eggs. Is that correct?"


def test_saved_form_keeps_its_values_and_its_question(send, tmp_path):
    send("everything", VALUES)
    save_chat(send.session, tmp_path / "form.jsonl")
    other = FormDriver()
    load_chat(other.session, tmp_path / "form.jsonl")
    assert (other.session.state, other.session.reply.text) == (VALUES, CONFIRMATION)


@pytest.mark.parametrize("name", EXAMPLE_SCHEMAS)
def test_example_schema_describes_every_slot(name):
    assert all(slot.description for slot in load_chat_schema(name).slots)
