"""Scenarios in which the user replies to the system. Each extends `builder` and returns whether it applied."""

from collections.abc import Sequence

from trippy_dst.core.dialogue import DONTCARE, Act
from trippy_dst.multiwoz.synthetic import system
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder
from trippy_dst.multiwoz.synthetic.domain_openings import sample_available_slots, sample_constraints
from trippy_dst.multiwoz.synthetic.surface_realization import (
    render_constraints,
    render_keywords,
    render_list,
    render_phrase,
    render_sentence,
    render_sentences,
    render_slot_name,
    render_venue_reference,
)
from trippy_dst.multiwoz.synthetic.value_sampler import (
    AMENITY_SLOTS,
    BOOKING_SLOTS,
    SEARCH_SLOTS,
    TIME_SLOTS,
    VENUE_DOMAINS,
    SlotValue,
)


def answer_question(builder: DialogueBuilder) -> bool:
    """The system requests one or two slots; the user gives values, `dontcare`, other slots or no answer."""
    domain = builder.active_domain
    available_slots = sample_available_slots(builder, domain) if domain else []
    request_count = builder.rng.choice([1, 1, 1, 2])
    requested_slots = [slot for slot in available_slots if slot not in AMENITY_SLOTS][:request_count]
    if not requested_slots:
        return False
    system.ask_for_slots(builder, requested_slots)
    extra_slots = [slot for slot in available_slots if slot not in requested_slots][: builder.rng.choice([1, 1, 2])]
    allows_dontcare = all(builder.has_template(f"mod:{slot}=dontcare", domain) for slot in requested_slots)
    random_value = builder.rng.random()
    if allows_dontcare and random_value < 0.3:
        slot_values = [SlotValue(domain, slot, DONTCARE) for slot in requested_slots]
        text = _render_dontcare_answer(builder, requested_slots)
    elif random_value > 0.96:
        builder.add_user_turn(builder.render("undecided"))
        return True
    elif random_value > 0.86 and extra_slots:
        slot_values = sample_constraints(builder, domain, extra_slots)
        builder.add_user_turn(render_constraints(builder, slot_values), slot_values)
        return True
    else:
        answered_slots = requested_slots if builder.sample_bool(0.85) else requested_slots[:1]
        slot_values = sample_constraints(
            builder, domain, answered_slots, dontcare_probability=0.2 * (len(requested_slots) - 1)
        )
        text = _render_answer(builder, slot_values, is_single_slot=len(requested_slots) == 1)
    if extra_slots and builder.sample_bool(0.3):
        extra_values = sample_constraints(builder, domain, extra_slots, dontcare_probability=0)
        connective = builder.render("but" if slot_values[0].value == DONTCARE else "addition")
        text += f" {connective} {render_constraints(builder, extra_values)}"
        slot_values += extra_values
    builder.add_user_turn(text, slot_values)
    return True


def _render_dontcare_answer(builder: DialogueBuilder, slots: Sequence[str]) -> str:
    domain, slot_rule = builder.active_domain, f"dontcare answer:{slots[0]}"
    names = render_list(builder, [render_slot_name(builder, domain, slot) for slot in slots], "or")
    names_slots = builder.sample_bool(0.25)
    text = builder.render("dontcare", slot_name=names) + "." if names_slots else builder.render("dontcare answer")
    if len(slots) == 2 and builder.sample_bool(0.4):
        return builder.render("dontcare answer both")
    if len(slots) == 1 and builder.has_template(slot_rule, domain) and builder.sample_bool(0.35):
        return builder.render(slot_rule)
    return text


def _render_answer(builder: DialogueBuilder, slot_values: Sequence[SlotValue], is_single_slot: bool) -> str:
    if is_single_slot and slot_values[0].surface_form and builder.sample_bool(0.55):
        return builder.render("short answer", content=slot_values[0].surface_form)
    if builder.sample_bool(0.35):
        return builder.render("keyword answer", content=render_keywords(builder, slot_values))
    return render_constraints(builder, slot_values)


def answer_with_value_only(builder: DialogueBuilder) -> bool:
    """The user answers with a value only, so that the system's question determines the slot."""
    domain = builder.active_domain
    slots = [slot for slot in sample_available_slots(builder, domain) if slot not in AMENITY_SLOTS] if domain else []
    if not slots:
        return False
    slot = slots[0]
    question = builder.render(f"system {builder.rng.choice(['ask', 'prompt'])}:{slot}")
    builder.set_system_turn(question, [Act("request", domain, slot)])
    slot_value = builder.sample_value(domain, slot)
    endpoints = (builder.get_value("taxi", "departure"), builder.get_value("taxi", "destination"))
    venues = [venue for venue in VENUE_DOMAINS if builder.get_value(venue, "name") not in ("", *endpoints)]
    if slot_value.slot_key in ("taxi-departure", "taxi-destination") and venues and builder.sample_bool(0.6):
        venue = builder.rng.choice(venues)
        slot_value = SlotValue("taxi", slot, builder.get_value(venue, "name"), render_venue_reference(builder, venue))
    elif builder.has_template(f"mod:{slot}=dontcare", domain) and builder.sample_bool(0.1):
        builder.add_user_turn(builder.render("dontcare answer"), [SlotValue(domain, slot, DONTCARE)])
        return True
    text = slot_value.surface_form
    builder.add_user_turn(
        text if builder.sample_bool(0.7) else builder.render("short answer", content=text), [slot_value]
    )
    return True


def answer_with_partial_dontcare(builder: DialogueBuilder) -> bool:
    """The user gives `dontcare` for one slot and values for others. Trains and taxis use their two time slots."""
    domain = builder.active_domain
    slots = sample_available_slots(builder, domain)[: builder.rng.randint(2, 3)] if domain else []
    if domain in ("train", "taxi") and not any(f"{domain}-{slot}" in builder.state for slot in TIME_SLOTS):
        slots = [*builder.rng.sample(TIME_SLOTS, 2), *(slot for slot in slots[:1] if slot not in TIME_SLOTS)]
    if len(slots) < 2 or not builder.has_template(f"mod:{slots[0]}=dontcare", domain):
        return False
    slot_values = [
        SlotValue(domain, slots[0], DONTCARE),
        *sample_constraints(builder, domain, slots[1:], dontcare_probability=0),
    ]
    builder.rng.shuffle(slot_values)
    if requested_slots := [slot for slot in slots if slot not in AMENITY_SLOTS]:
        system.ask_for_slots(builder, builder.rng.sample(requested_slots, len(requested_slots)))
    system.ensure_system_turn(builder)
    builder.add_user_turn(render_sentences(builder, slot_values), slot_values)
    return True


def answer_amenity_question(builder: DialogueBuilder) -> bool:
    """The system asks whether the user needs parking or internet."""
    slots = builder.sample_empty_slots("hotel", AMENITY_SLOTS)[: builder.rng.choice([1, 1, 2])]
    if builder.active_domain != "hotel" or builder.get_value("hotel", "name") or not slots:
        return False
    slot_names = render_list(builder, [render_slot_name(builder, "hotel", slot) for slot in slots])
    builder.set_system_turn(
        builder.render("system ask amenity", slot_name=slot_names), [Act("request", "hotel", slot) for slot in slots]
    )
    if len(slots) == 2 and builder.sample_bool(0.4):
        slot_values = [
            SlotValue("hotel", slots[0], "yes"),
            SlotValue("hotel", slots[1], builder.rng.choice(["no", DONTCARE])),
        ]
        builder.rng.shuffle(slot_values)
        builder.add_user_turn(
            f"{render_sentence(builder, slot_values[0])}, but {render_sentence(builder, slot_values[1])}.", slot_values
        )
        return True
    value = builder.rng.choice(["yes", "yes", "no", DONTCARE])
    builder.add_user_turn(builder.render(f"amenity reply={value}"), [SlotValue("hotel", slot, value) for slot in slots])
    return True


def answer_proposal(builder: DialogueBuilder) -> bool:
    """The system proposes one value or a choice of two."""
    domain = builder.active_domain
    slots = [slot for slot in sample_available_slots(builder, domain) if slot not in AMENITY_SLOTS] if domain else []
    if not slots:
        return False
    proposal = system.canonicalize_surface_form(builder.sample_value(domain, slots[0]))
    if builder.sample_bool(0.6):
        text = builder.render("system propose", content=system.render_predicate(builder, proposal))
        builder.set_system_turn(
            text, system.build_acts(builder.rng.choice(["select", "inform", "recommend"]), [proposal])
        )
        _accept_or_reject(builder, proposal)
        return True
    options = [proposal, system.canonicalize_surface_form(builder.sample_value(domain, slots[0], [proposal]))]
    first, second = (system.render_predicate(builder, option) for option in options)
    builder.set_system_turn(
        builder.render("system select", first=first, second=second), system.build_acts("select", options)
    )
    index = builder.rng.randrange(2)
    if builder.has_template(f"mod:{slots[0]}=dontcare", domain) and builder.sample_bool(0.25):
        builder.add_user_turn(builder.render("either is fine"), [SlotValue(domain, slots[0], DONTCARE)])
    else:
        selection = (
            builder.render(("first of two", "second of two")[index])
            if builder.sample_bool(0.35)
            else options[index].surface_form
        )
        builder.add_user_turn(builder.render("short answer", content=selection), [options[index]])
    return True


def _accept_or_reject(builder: DialogueBuilder, proposal: SlotValue) -> None:
    random_value = builder.rng.random()
    if random_value < 0.55:
        builder.add_user_turn(builder.render("agree"), [proposal])
    elif random_value < 0.75 or proposal.slot_key == "hotel-type":
        builder.add_user_turn(builder.render("disagree"))
    else:
        alternative = builder.sample_value(proposal.domain, proposal.slot, [proposal])
        builder.add_user_turn(
            builder.render("counterproposal", new=render_phrase(builder, "bare", alternative)), [alternative]
        )


def answer_confirmation(builder: DialogueBuilder) -> bool:
    """The system asks to confirm state values, one of which may be incorrect."""
    domain = builder.active_domain
    slot_values = builder.sample_state_values((*SEARCH_SLOTS.get(domain, ()), *BOOKING_SLOTS.get(domain, ())))[:2]
    if not slot_values:
        return False
    correct_value = slot_values[0]
    has_error = builder.sample_bool(0.4)
    if has_error:
        slot_values[0] = builder.sample_value(domain, correct_value.slot)
    text = builder.render("system confirm", content=system.render_predicates(builder, slot_values))
    builder.set_system_turn(text, system.build_acts("inform", slot_values))
    if has_error:
        builder.add_user_turn(
            builder.render("repeat correction", new=render_phrase(builder, "bare", correct_value)), [correct_value]
        )
    elif builder.sample_bool(0.5):
        builder.add_user_turn(builder.render("confirm"))
    else:
        new_value = builder.sample_value(domain, correct_value.slot)
        builder.add_user_turn(
            builder.render("counterproposal", new=render_phrase(builder, "bare", new_value)), [new_value]
        )
    return True


def answer_failure(builder: DialogueBuilder) -> bool:
    """A search or booking fails, and the system or the user proposes another value."""
    domain = builder.active_domain
    booking_values = builder.sample_state_values(
        [slot for slot in BOOKING_SLOTS.get(domain, ()) if slot != "book people"]
    )
    search_values = (
        []
        if builder.get_value(domain, "name") or domain == "taxi"
        else builder.sample_state_values(SEARCH_SLOTS.get(domain, ()))
    )
    if not (booking_values or search_values):
        return False
    failed_value = (booking_values or search_values)[0]
    intent = "nobook" if booking_values else "nooffer"
    reported_values = (booking_values or search_values)[: builder.rng.choice([1, 1, 2, 3])]
    builder.rng.shuffle(reported_values)
    text = system.render_failure(builder, intent, reported_values)
    acts = system.build_acts(intent, reported_values)
    alternative = builder.sample_value(domain, failed_value.slot)
    if builder.sample_bool(0.4):
        alternative = system.canonicalize_surface_form(alternative)
        text += " " + builder.render("system alternative", content=system.render_predicate(builder, alternative))
        builder.set_system_turn(
            text, acts + system.build_acts(builder.rng.choice(["inform", "select", "recommend"]), [alternative])
        )
        _accept_or_reject(builder, alternative)
        return True
    builder.set_system_turn(text, acts)
    if builder.has_template(f"mod:{failed_value.slot}=dontcare", domain) and builder.sample_bool(0.2):
        alternative = SlotValue(domain, failed_value.slot, DONTCARE)
        relax_rule = f"relax:{failed_value.slot}"
        text = (
            builder.render(relax_rule)
            if builder.has_template(relax_rule, domain) and builder.sample_bool(0.5)
            else render_sentence(builder, alternative)
        )
        builder.add_user_turn(f"{builder.render('in that case')} {text}.", [alternative])
    elif builder.sample_bool(0.25):
        prefix = builder.render("in that case") if builder.sample_bool(0.5) else ""
        builder.add_user_turn(f"{prefix} {render_sentence(builder, alternative)}.", [alternative])
    elif (
        len(reported_values) == 1
        and failed_value.value in text
        and failed_value.slot not in ("departure", "destination", "type")
    ):
        # The system utterance identifies the slot, so the value alone is unambiguous.
        builder.add_user_turn(builder.render("fallback", new=alternative.surface_form), [alternative])
    else:
        builder.add_user_turn(
            builder.render("fallback", new=render_phrase(builder, builder.rng.choice(["bare", "mod"]), alternative)),
            [alternative],
        )
    return True
