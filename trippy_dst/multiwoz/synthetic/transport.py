"""Scenarios for trains and taxis. Each extends `builder` and returns whether it applied."""

from trippy_dst.core.dialogue import Act
from trippy_dst.multiwoz.augmentation.time_formatting import format_minutes, parse_minutes
from trippy_dst.multiwoz.synthetic import system
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder
from trippy_dst.multiwoz.synthetic.domain_openings import add_opening_turn, open_by_name, sample_constraints
from trippy_dst.multiwoz.synthetic.surface_realization import (
    render_booking_request,
    render_modifiers,
    render_phrase,
    render_questions,
    render_search_request,
    render_sentence,
    render_venue_reference,
)
from trippy_dst.multiwoz.synthetic.value_sampler import TIME_SLOTS, VENUE_DOMAINS, SlotValue


def request_taxi_between_venues(builder: DialogueBuilder) -> bool:
    """The user requests a taxi to or from venues referred to by type (`the hotel`)."""
    if "taxi" in builder.opened_domains:
        return False
    if len(builder.turns) < 3:
        for _ in range(
            builder.rng.choice([1, 2, 2]) - sum(bool(builder.get_value(domain, "name")) for domain in VENUE_DOMAINS)
        ):
            open_by_name(builder)
    selected_domains = [domain for domain in VENUE_DOMAINS if builder.get_value(domain, "name")]
    if not selected_domains:
        return False
    system.ensure_system_turn(builder)
    builder.activate_domain("taxi")
    endpoints = builder.rng.sample(["departure", "destination"], 2)
    venues = dict(zip(endpoints, builder.rng.sample(selected_domains, min(2, len(selected_domains))), strict=False))
    slot_values = [
        SlotValue("taxi", slot, builder.get_value(domain, "name"), render_venue_reference(builder, domain))
        for slot, domain in venues.items()
    ]
    if len(slot_values) == 1 and builder.sample_bool(0.6):
        slot_values.append(builder.sample_value("taxi", endpoints[1], slot_values))
    booking_time = builder.get_value("restaurant", "book time")
    time_values = []
    if booking_time and venues.get("destination") == "restaurant" and builder.sample_bool(0.8):
        time_values = [SlotValue("taxi", "arrive by", booking_time, source_domain="restaurant")]
    elif builder.sample_bool(0.55):
        time_values = [builder.sample_value("taxi", builder.rng.choice(TIME_SLOTS))]
    if len(selected_domains) == 2 and time_values and builder.sample_bool(0.25) and not time_values[0].source_domain:
        # The direction is implied only by the venue that the user leaves at the stated time.
        time_values = [builder.sample_value("taxi", "leave at")]
        departure = render_venue_reference(builder, venues["departure"])
        text = builder.render("taxi between", start=departure, value=time_values[0].surface_form)
    else:
        text = render_search_request(builder, "taxi", slot_values + time_values)
    add_opening_turn(builder, text, slot_values + time_values, [])
    return True


def request_taxi_for_active_venue(builder: DialogueBuilder) -> bool:
    """The user requests a taxi to or from the active venue, referred to as `there`."""
    name = builder.get_value(builder.active_domain, "name")
    if not name or "taxi" in builder.opened_domains:
        return False
    system.ensure_system_turn(builder)
    builder.activate_domain("taxi")
    venue_slot, other_slot = ("destination", "departure") if builder.sample_bool(0.7) else ("departure", "destination")
    extra_values = [
        builder.sample_value("taxi", slot)
        for slot in (other_slot, builder.rng.choice(TIME_SLOTS))
        if builder.sample_bool(0.35)
    ]
    text = builder.render(f"taxi there:{venue_slot}", modifiers=render_modifiers(builder, extra_values))
    builder.add_user_turn(text, [SlotValue("taxi", venue_slot, name), *extra_values])
    return True


def reverse_train_route(builder: DialogueBuilder) -> bool:
    """The user swaps departure and destination, for a return trip or as a correction."""
    if not builder.turns:
        builder.activate_domain("train")
        route = [builder.sample_value("train", "departure")]
        route += [builder.sample_value("train", slot, route) for slot in ("destination", "day")]
        builder.add_user_turn(render_search_request(builder, "train", route), route)
    departure, destination = builder.get_value("train", "departure"), builder.get_value("train", "destination")
    if builder.active_domain != "train" or not departure or not destination:
        return False
    endpoints = [SlotValue("train", "departure", destination), SlotValue("train", "destination", departure)]
    if builder.sample_bool(0.25):
        system.ensure_system_turn(builder)
        builder.add_user_turn(builder.render("reverse route"), endpoints)
    elif any(f"train-{slot}" in builder.state for slot in TIME_SLOTS):
        return False
    else:
        system.confirm_booking(builder)
        extra_values = [
            builder.sample_value("train", slot)
            for slot in ("day", builder.rng.choice(TIME_SLOTS))[: builder.rng.randint(1, 2)]
        ]
        builder.add_user_turn(
            builder.render("return train", modifiers=render_modifiers(builder, extra_values)), endpoints + extra_values
        )
    return True


def request_train_to_event(builder: DialogueBuilder) -> bool:
    """The user describes an event whose location and time are the train's destination and arrival time."""
    if "train" in builder.opened_domains:
        return False
    system.ensure_system_turn(builder)
    builder.activate_domain("train")
    slot_values: list[SlotValue] = []
    for slot in ("departure", "destination", "day", "arrive by"):
        slot_values.append(builder.sample_value("train", slot, slot_values))
    departure, destination, day, time = (item.surface_form for item in slot_values)
    builder.add_user_turn(
        builder.render("appointment", first=departure, second=destination, day=day, time=time), slot_values
    )
    return True


def answer_train_offer(builder: DialogueBuilder) -> bool:
    """The system offers a train. Its times are system information and do not enter the state."""
    if builder.active_domain != "train" or not (
        builder.get_value("train", "departure") or builder.get_value("train", "destination")
    ):
        return False
    departure_minutes = builder.rng.randrange(5 * 60, 22 * 60)
    duration_minutes = builder.rng.randint(17, 105)
    if latest := builder.get_value("train", "arrive by"):
        departure_minutes = parse_minutes(latest) - duration_minutes - builder.rng.randint(2, 50)
    elif earliest := builder.get_value("train", "leave at"):
        departure_minutes = parse_minutes(earliest) + builder.rng.randint(2, 50)
    fields = {
        "id": builder.render("value:train id"),
        "leave": format_minutes(departure_minutes),
        "arrive": format_minutes(departure_minutes + duration_minutes),
    }
    text = system.render_styled(builder, "train", **fields)
    mentioned_values = [
        (slot, value)
        for slot, value in zip(("train id", "leave at", "arrive by"), fields.values(), strict=False)
        if value in text
    ]
    intent = builder.rng.choice(["inform", "offerbook"])
    builder.set_system_turn(text, [Act(intent, "train", slot, value) for slot, value in mentioned_values])
    random_value = builder.rng.random()
    if random_value < 0.22:
        _request_different_time(builder)
    elif random_value < 0.3:
        builder.add_user_turn(builder.render("refuse train"))
    elif random_value < 0.55 and "train-book people" not in builder.state:
        slot_values = sample_constraints(builder, "train", ["book people"])
        prefix = builder.render("accept train") if builder.sample_bool(0.6) else ""
        builder.add_user_turn(f"{prefix} {render_booking_request(builder, slot_values)}", slot_values)
        system.confirm_booking(builder)
    elif random_value < 0.88:
        text, requests = render_questions(builder, "train")
        builder.add_user_turn(text, [], requests)
        system.answer_requests(builder, requests)
    else:
        builder.add_user_turn(builder.render("accept train"))
    return True


def _request_different_time(builder: DialogueBuilder) -> None:
    slots = [slot for slot in TIME_SLOTS if builder.get_value("train", slot)] or TIME_SLOTS
    time = builder.sample_value("train", builder.rng.choice(slots))
    text = (
        builder.render("keyword answer", content=render_phrase(builder, "bare", time))
        if builder.sample_bool(0.5)
        else f"{render_sentence(builder, time)}."
    )
    builder.add_user_turn(f"{builder.render('reject time')} {text}", [time])
