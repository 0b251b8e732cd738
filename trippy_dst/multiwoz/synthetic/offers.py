"""Scenarios in which the system offers venues. Each extends `builder` and returns whether it applied."""

from collections.abc import Sequence

from trippy_dst.core.dialogue import Act
from trippy_dst.multiwoz.synthetic import system
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder
from trippy_dst.multiwoz.synthetic.domain_openings import sample_constraints, sample_new_domain, sample_opening
from trippy_dst.multiwoz.synthetic.surface_realization import (
    render_booking_request,
    render_constraints,
    render_list,
    render_questions,
    render_sentence,
    render_slot_name,
)
from trippy_dst.multiwoz.synthetic.value_sampler import (
    AMENITY_SLOTS,
    BOOKING_SLOTS,
    SEARCH_SLOTS,
    VENUE_DOMAINS,
    SlotValue,
)

_REACTION_WEIGHTS = {
    "accept": 38,
    "book": 5,
    "defer": 6,
    "refuse": 25,
    "prefer another": 4,
    "reject with constraint": 7,
    "refine search": 12,
    "switch domain": 3,
}


def _can_offer_venue(builder: DialogueBuilder) -> bool:
    return builder.active_domain in VENUE_DOMAINS and f"{builder.active_domain}-name" not in builder.state


def answer_offer(builder: DialogueBuilder, rejected_names: Sequence[SlotValue] = ()) -> bool:
    """The system offers a venue that is not in `rejected_names`; the user accepts, rejects or ignores it."""
    if not _can_offer_venue(builder):
        return False
    domain = builder.active_domain
    name = builder.sample_value(domain, "name", rejected_names)
    attributes = system.sample_venue_attributes(builder, 2)
    offers_booking = domain in BOOKING_SLOTS and builder.sample_bool(0.3)
    system.offer_venue(
        builder,
        name,
        attributes + builder.sample_state_values(SEARCH_SLOTS[domain])[: builder.sample_bool(0.3)],
        offers_booking,
    )
    builder.offered_domains.add(domain)
    reaction = builder.sample_weighted(_REACTION_WEIGHTS)
    if len(rejected_names) == 1 and builder.sample_bool(0.25):
        earlier_reference = (
            rejected_names[0].surface_form if builder.sample_bool(0.5) else builder.render("earlier offer")
        )
        _accept_offer(
            builder, rejected_names[0], builder.render("return to offer", content=earlier_reference), is_optional=False
        )
    elif offers_booking and builder.sample_bool(0.12):
        # Declining the booking while requesting a slot still accepts the venue.
        request = Act("request", domain, builder.rng.choice(["address", "phone", "postcode"]))
        builder.add_user_turn(
            builder.render("decline booking", content=builder.render(f"requestable name:{request.slot}")),
            [name],
            [request],
        )
        system.answer_requests(builder, [request])
    elif reaction == "book" and domain in BOOKING_SLOTS:
        builder.add_user_turn(builder.render("book without details"), [name])
    elif reaction == "defer":
        builder.add_user_turn(builder.render("defer"))
        builder.set_system_turn(builder.render("system wait"))
        _accept_offer(
            builder,
            name,
            builder.render(builder.rng.choice(["accept late", "accept late", "accept"])),
            is_optional=False,
        )
    elif reaction == "refuse":
        builder.add_user_turn(
            builder.render(
                "refuse clearly" if offers_booking or builder.sample_bool(0.5) else "refuse", value=name.surface_form
            )
        )
        if len(rejected_names) < 2 and builder.sample_bool(0.45):
            answer_offer(builder, [*rejected_names, name])
    elif reaction == "prefer another":
        preferred_name = builder.sample_value(domain, "name", [name])
        builder.add_user_turn(
            builder.render("prefer name", value=preferred_name.surface_form, old=name.surface_form), [preferred_name]
        )
    elif reaction == "reject with constraint":
        constraint = _sample_unmet_constraint(builder, attributes)
        builder.add_user_turn(
            f"{builder.render('refuse briefly')} {render_sentence(builder, constraint)}.", [constraint]
        )
    elif reaction == "refine search":
        slot_values = [_sample_unmet_constraint(builder, attributes)]
        extra_slots = [
            slot for slot in builder.sample_empty_slots(domain, SEARCH_SLOTS[domain]) if slot != slot_values[0].slot
        ]
        slot_values += [
            builder.sample_value(domain, slot, attributes) for slot in extra_slots[: builder.sample_bool(0.3)]
        ]
        builder.add_user_turn(render_constraints(builder, slot_values), slot_values)
    elif reaction == "switch domain" and (next_domain := sample_new_domain(builder)):
        builder.add_user_turn(*sample_opening(builder, next_domain, max_slots=2))
    else:
        _accept_offer(builder, name, builder.render("accept"), is_optional=True)
    return True


def _sample_unmet_constraint(builder: DialogueBuilder, attributes: Sequence[SlotValue]) -> SlotValue:
    """Sample a constraint that the offer's `attributes` contradict or do not cover."""
    domain = builder.active_domain
    conflicting_slots = [item.slot for item in attributes if builder.sample_bool(0.6)]
    slots = conflicting_slots or builder.sample_empty_slots(domain, SEARCH_SLOTS[domain]) or ["area"]
    return builder.sample_value(domain, slots[0], [item for item in attributes if item.slot == slots[0]])


def _accept_offer(builder: DialogueBuilder, name: SlotValue, affirmation: str, is_optional: bool) -> None:
    """Accept the venue `name`. If `is_optional`, a booking or a request may replace the `affirmation`."""
    domain, random_value = name.domain, builder.rng.random()
    prefix = "" if is_optional and builder.sample_bool(0.45) else affirmation
    slots = builder.sample_empty_slots(domain, BOOKING_SLOTS.get(domain, ()))[: builder.rng.randint(1, 3)]
    if random_value < 0.25 and slots:
        slot_values = sample_constraints(builder, domain, slots)
        builder.add_user_turn(f"{prefix} {render_booking_request(builder, slot_values)}", [name, *slot_values])
        if len(slot_values) == 3:
            system.confirm_booking(builder)
    elif random_value < 0.5:
        text, requests = render_questions(builder, domain)
        builder.add_user_turn(f"{prefix} {text}", [name], requests)
        system.answer_requests(builder, requests)
    elif random_value < 0.58 and (next_domain := sample_new_domain(builder)):
        text, slot_values, acts = sample_opening(builder, next_domain, max_slots=2)
        builder.add_user_turn(f"{affirmation} {builder.render('also')} {text}", [name, *slot_values], acts)
    else:
        builder.add_user_turn(affirmation, [name])


def reject_selected_venue(builder: DialogueBuilder) -> bool:
    """The system describes the selected venue, and the user rejects it, which deletes the name."""
    domain = builder.active_domain
    if domain not in VENUE_DOMAINS or not builder.get_value(domain, "name") or builder.has_system_turn:
        return False
    if not (slots := builder.sample_empty_slots(domain, SEARCH_SLOTS[domain])):
        return False
    attribute = builder.sample_value(domain, slots[0])
    builder.set_system_turn(system.render_description(builder, [attribute]), system.build_acts("inform", [attribute]))
    slot_values = [builder.sample_value(domain, attribute.slot, [attribute])] if builder.sample_bool(0.7) else []
    follow_up = f"{render_sentence(builder, slot_values[0])}." if slot_values else builder.render("ask for another")
    builder.offered_domains.add(domain)
    builder.add_user_turn(
        f"{builder.render('reject selected')} {follow_up}", slot_values, deleted_keys=[f"{domain}-name"]
    )
    return True


def answer_selection(builder: DialogueBuilder) -> bool:
    """The system offers two or three venues; the user selects one or rejects all."""
    if not _can_offer_venue(builder):
        return False
    domain = builder.active_domain
    names: list[SlotValue] = []
    for _ in range(builder.rng.choice([2, 2, 2, 3])):
        names.append(builder.sample_value(domain, "name", names))
    index = builder.rng.randrange(len(names))
    acts = system.build_acts(builder.rng.choice(["select", "select", "inform", "recommend"]), names)
    reference = _render_option_reference(builder, names, index)
    contrast_slots = builder.sample_empty_slots(domain, [slot for slot in SEARCH_SLOTS[domain] if slot != "type"])
    if contrast_slots and len(names) == 2 and builder.sample_bool(0.5):
        attributes = [builder.sample_value(domain, contrast_slots[0])]
        attributes.append(builder.sample_value(domain, contrast_slots[0], attributes))
        first, second = (system.render_predicate(builder, attribute) for attribute in attributes)
        text = builder.render(
            "system compare",
            first=names[0].surface_form,
            second=names[1].surface_form,
            content=first,
            second_content=second,
        )
        acts += system.build_acts("inform", attributes)
        if builder.sample_bool(0.75):
            reference = _render_attribute_reference(builder, attributes[index], attributes[1 - index])
    else:
        name_list = render_list(builder, [name.surface_form for name in names], builder.rng.choice(["and", "or"]))
        text = system.render_styled(builder, "choice", content=name_list)
    builder.set_system_turn(text, acts)
    if builder.sample_bool(0.1):
        builder.offered_domains.add(domain)
        builder.add_user_turn(builder.render("refuse all"))
    elif len(names) == 2 and builder.sample_bool(0.08):
        builder.add_user_turn(
            builder.render("choose the other", content=_render_option_reference(builder, names, 1 - index)),
            [names[index]],
        )
    else:
        _accept_offer(builder, names[index], builder.render("choose", content=reference), is_optional=False)
    return True


def _render_option_reference(builder: DialogueBuilder, names: Sequence[SlotValue], index: int) -> str:
    """Refer to `names[index]` by an ordinal, a word unique to it or its full name."""
    other_names = " ".join(name.value for name in names if name != names[index])
    words = [word for word in names[index].surface_form.lower().split() if len(word) > 3 and word.isalpha()]
    unique_words = [word for word in words if word not in other_names and word != builder.active_domain]
    random_value = builder.rng.random()
    if random_value < 0.3 and unique_words and len(words) > 1:
        return builder.render("partial name", value=unique_words[0] if builder.sample_bool(0.7) else unique_words[-1])
    ordinal_rules = ("first of two", "second of two") if len(names) == 2 else ("first", "second", "third")
    return builder.render(ordinal_rules[index]) if random_value < 0.8 else names[index].surface_form


def _render_attribute_reference(builder: DialogueBuilder, selected: SlotValue, other: SlotValue) -> str:
    """Refer to a venue by its attribute `selected` as opposed to `other`. The attribute is not a constraint."""
    ordered_values = builder.sampler.slots[selected.slot_key].values
    if selected.slot in ("price range", "stars") and builder.sample_bool(0.5):
        direction = "more" if ordered_values.index(selected.value) > ordered_values.index(other.value) else "less"
        return builder.render(f"select {direction}:{selected.slot}")
    if selected.slot in AMENITY_SLOTS:
        return builder.render(
            f"select:amenity={selected.value}", slot_name=render_slot_name(builder, selected.domain, selected.slot)
        )
    return builder.render(f"select:{selected.slot}", value=selected.value)
