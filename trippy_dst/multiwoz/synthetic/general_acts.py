"""Scenarios for requests, greetings, closings and chitchat. Each extends `builder` and returns whether it applied."""

from trippy_dst.core.dialogue import Act
from trippy_dst.multiwoz.synthetic import system
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder
from trippy_dst.multiwoz.synthetic.domain_openings import sample_available_slots, sample_constraints
from trippy_dst.multiwoz.synthetic.surface_realization import (
    render_constraints,
    render_questions,
    render_venue_reference,
)
from trippy_dst.multiwoz.synthetic.value_sampler import VENUE_DOMAINS, SlotValue


def request_slots(builder: DialogueBuilder) -> bool:
    """The user requests slots of an opened domain, optionally adding constraints."""
    domains = [
        domain for domain in builder.opened_domains if domain not in VENUE_DOMAINS or builder.get_value(domain, "name")
    ]
    if not domains:
        return False
    domain = (
        builder.active_domain
        if builder.active_domain in domains and builder.sample_bool(0.8)
        else builder.rng.choice(domains)
    )
    system.ensure_system_turn(builder)
    referent = (
        render_venue_reference(builder, domain) if domain != builder.active_domain or builder.sample_bool(0.2) else ""
    )
    builder.activate_domain(domain)
    slot_values: list[SlotValue] = []
    if not referent and builder.sample_bool(0.25):
        slot_values = sample_constraints(builder, domain, sample_available_slots(builder, domain)[:2])
    text, requests = render_questions(builder, domain, referent)
    if {act.slot for act in requests} & {item.slot for item in slot_values}:
        slot_values = []
    if slot_values:
        text = " ".join(builder.rng.sample([text, render_constraints(builder, slot_values)], 2))
    builder.add_user_turn(text, slot_values, requests)
    system.answer_requests(builder, requests)
    return True


def add_chitchat(builder: DialogueBuilder) -> bool:
    """The user makes an out-of-domain remark."""
    system.ensure_system_turn(builder)
    builder.add_user_turn(builder.render(builder.rng.choice(["chitchat", "chitchat", "digression"])))
    return True


def add_greeting(builder: DialogueBuilder) -> bool:
    """The user greets the system."""
    builder.add_user_turn(builder.render("greeting"), acts=[Act("greet", "general")])
    builder.set_system_turn(builder.render("system hello"))
    return True


def close_dialogue(builder: DialogueBuilder) -> bool:
    """The user thanks the system or says goodbye."""
    if (
        builder.active_domain == "taxi"
        and builder.get_value("taxi", "departure")
        and builder.get_value("taxi", "destination")
    ):
        system.confirm_booking(builder)
    system.ensure_system_turn(builder)
    intents = builder.rng.choice([["thank"], ["thank"], ["bye"], ["thank", "bye"]])
    parts = [builder.render("thanks" if intent == "thank" else "goodbye") for intent in intents]
    if builder.sample_bool(0.35):
        parts.insert(builder.rng.randint(0, 1), builder.render("closing"))
    builder.add_user_turn(" ".join(parts), acts=[Act(intent, "general") for intent in intents])
    builder.is_finished = "bye" in intents or builder.sample_bool(0.7)
    return True
