"""Scenarios in which the user opens a domain. Each extends `builder` and returns whether it applied."""

from collections.abc import Sequence

from trippy_dst.core.dialogue import DONTCARE, Act, split_slot_key
from trippy_dst.multiwoz.synthetic import system
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder
from trippy_dst.multiwoz.synthetic.surface_realization import (
    render_constraints,
    render_modifiers,
    render_phrase,
    render_questions,
    render_search_request,
)
from trippy_dst.multiwoz.synthetic.value_sampler import BOOKING_SLOTS, SEARCH_SLOTS, VENUE_DOMAINS, SlotValue

_DOMAIN_WEIGHTS = {"hotel": 28, "restaurant": 26, "train": 20, "attraction": 13, "taxi": 10}


def sample_new_domain(builder: DialogueBuilder, candidates: Sequence[str] = tuple(_DOMAIN_WEIGHTS)) -> str:
    """Sample one of `candidates` that `builder` has not opened; return '' if there is none."""
    unopened_domains = [domain for domain in candidates if domain not in builder.opened_domains]
    return (
        builder.rng.choices(unopened_domains, [_DOMAIN_WEIGHTS[domain] for domain in unopened_domains])[0]
        if unopened_domains
        else ""
    )


def sample_constraints(
    builder: DialogueBuilder, domain: str, slots: Sequence[str], dontcare_probability: float = 0.05
) -> list[SlotValue]:
    """Sample a value or a reference for each of `slots` in `domain`, or `dontcare` with `dontcare_probability`.

    The values are not added to the state of `builder`.
    """
    slot_values: list[SlotValue] = []
    for slot in slots:
        refer_sources = builder.sampler.slots[f"{domain}-{slot}"].refers_to or ()
        source_keys = [
            key for key in refer_sources if builder.state.get(key, DONTCARE) != DONTCARE and not key.startswith(domain)
        ]
        if source_keys and domain != "taxi" and builder.sample_bool(builder.refer_probability):
            source_key = builder.rng.choice(source_keys)
            slot_values.append(
                SlotValue(domain, slot, builder.state[source_key], source_domain=split_slot_key(source_key).domain)
            )
        elif builder.has_template(f"mod:{slot}=dontcare", domain) and builder.sample_bool(dontcare_probability):
            slot_values.append(SlotValue(domain, slot, DONTCARE))
        else:
            slot_values.append(
                builder.sample_value(domain, slot, [item for item in slot_values if not item.value.isdigit()])
            )
    return slot_values


def sample_opening(builder: DialogueBuilder, domain: str, max_slots: int = 6) -> tuple[str, list[SlotValue], list[Act]]:
    """Activate `domain` in `builder`; return the text, values (up to `max_slots`) and acts of its first request."""
    slots = builder.sample_empty_slots(domain, SEARCH_SLOTS[domain])[
        : min(max_slots, builder.rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6]))
    ]
    if builder.sample_bool(0.25):
        slots += builder.sample_empty_slots(domain, BOOKING_SLOTS.get(domain, ()))[: builder.rng.randint(1, 3)]
    slot_values = sample_constraints(builder, domain, slots[:max_slots])
    builder.activate_domain(domain)
    if not slot_values:
        text = builder.render("need") if builder.sample_bool(0.4) else render_search_request(builder, domain, [])
        return text, [], [Act("inform", domain)]
    return render_search_request(builder, domain, slot_values), slot_values, []


def add_opening_turn(
    builder: DialogueBuilder, text: str, slot_values: Sequence[SlotValue], acts: Sequence[Act]
) -> None:
    """Append a turn with `text`, `slot_values` and `acts` to `builder`, optionally prefixed by a greeting or thanks."""
    acts = list(acts)
    if len(builder.opened_domains) > 1:
        if builder.sample_bool(0.15):
            text = f"{builder.render('thanks')} {text}"
            acts.append(Act("thank", "general"))
        elif builder.sample_bool(0.45):
            text = f"{builder.render('also')} {text}"
    elif not builder.turns and builder.sample_bool(0.15):
        # As in MultiWOZ, a greeting that precedes a request has no `greet` act.
        text = f"{builder.render('hello')} {text}"
    if builder.sample_bool(0.07):
        text = f"{builder.render('digression')} {text}"
    builder.add_user_turn(text, slot_values, acts)


def open_search(builder: DialogueBuilder, max_slots: int = 6) -> bool:
    """The user starts a search in a new domain with up to `max_slots` constraints."""
    if not (domain := sample_new_domain(builder)):
        return False
    system.ensure_system_turn(builder)
    add_opening_turn(builder, *sample_opening(builder, domain, max_slots))
    return True


def open_by_name(builder: DialogueBuilder) -> bool:
    """The user requests a venue by name."""
    if not (domain := sample_new_domain(builder, VENUE_DOMAINS)):
        return False
    system.ensure_system_turn(builder)
    name = builder.sample_value(domain, "name")
    # A database name or one like `Elm Hotel` implies its domain, unless it could be a taxi endpoint.
    implies_domain = (
        name.value in builder.sampler.slots[name.slot_key].known_values or domain in name.surface_form.lower()
    )
    is_domain_clear = implies_domain and builder.active_domain != "taxi"
    builder.activate_domain(domain)
    slot_values, acts = [name], list[Act]()
    if builder.sample_bool(0.2):
        name = name._replace(surface_form=f"the {domain} {name.surface_form.removeprefix('the ')}")
        is_domain_clear = True
    if domain in BOOKING_SLOTS and builder.sample_bool(0.4):
        slot_values += sample_constraints(
            builder, domain, builder.sample_empty_slots(domain, BOOKING_SLOTS[domain])[: builder.rng.randint(1, 3)]
        )
        rule = "book known name" if is_domain_clear and builder.sample_bool(0.4) else "book by name"
        text = builder.render(rule, value=name.surface_form, modifiers=render_modifiers(builder, slot_values[1:]))
    elif is_domain_clear and builder.sample_bool(0.3):
        text, acts = render_questions(builder, domain, name.surface_form)
    else:
        has_domain_noun = name.surface_form.startswith(f"the {domain} ")
        text = builder.render(
            "by known name" if has_domain_noun or (is_domain_clear and builder.sample_bool(0.6)) else "by name",
            value=name.surface_form,
        )
        if builder.sample_bool(0.25):
            question, acts = render_questions(builder, domain)
            text += f" {question}"
    add_opening_turn(builder, text, slot_values, acts)
    if acts:
        system.answer_requests(builder, acts)
    return True


def open_related_domain(builder: DialogueBuilder) -> bool:
    """The user opens a domain whose day, party size, area or price range may refer to an earlier domain."""
    if not (domain := sample_new_domain(builder, (*VENUE_DOMAINS, "train"))):
        return False
    referable_slots = [
        slot
        for slot in (*SEARCH_SLOTS[domain], *BOOKING_SLOTS.get(domain, ()))
        if any(key in builder.state for key in builder.sampler.slots[f"{domain}-{slot}"].refers_to or ())
    ]
    if not referable_slots:
        return False
    system.ensure_system_turn(builder)
    other_slots = [
        slot for slot in builder.sample_empty_slots(domain, SEARCH_SLOTS[domain]) if slot not in referable_slots
    ]
    slot_values = sample_constraints(
        builder,
        domain,
        builder.sample_empty_slots(domain, referable_slots[:3] + other_slots[: builder.rng.randint(0, 2)]),
    )
    builder.activate_domain(domain)
    add_opening_turn(
        builder,
        render_search_request(builder, domain, slot_values),
        slot_values,
        [] if slot_values else [Act("inform", domain)],
    )
    return True


def open_emergency(builder: DialogueBuilder) -> bool:
    """The user asks for the hospital or the police."""
    domain = builder.rng.choice(["hospital", "police"])
    if domain in builder.opened_domains:
        return False
    system.ensure_system_turn(builder)
    builder.activate_domain(domain)
    slot_values, requests = list[SlotValue](), list[Act]()
    if domain == "hospital" and builder.sample_bool(0.55):
        slot_values = [builder.sample_value(domain, "department")]
        text = builder.render(
            "need department",
            value=slot_values[0].surface_form,
            modifiers=render_phrase(builder, "mod", slot_values[0]),
        )
    elif builder.sample_bool(0.35):
        text, requests = render_questions(builder, domain, builder.render("referent"))
        add_opening_turn(builder, text, [], requests)
        system.answer_requests(builder, requests)
        return True
    else:
        text = builder.render("need")
    if builder.sample_bool(0.35):
        question, requests = render_questions(builder, domain)
        text += f" {question}"
    builder.add_user_turn(text, slot_values, ([] if slot_values else [Act("inform", domain)]) + requests)
    if requests or builder.sample_bool(0.6):
        system.answer_requests(builder, requests or [Act("request", domain, builder.rng.choice(["address", "phone"]))])
    if builder.sample_bool(0.6):
        system.ensure_system_turn(builder)
        text, requests = render_questions(
            builder, domain, builder.render("referent") if builder.sample_bool(0.3) else ""
        )
        builder.add_user_turn(text, [], requests)
        system.answer_requests(builder, requests)
    return True


def add_constraints(builder: DialogueBuilder) -> bool:
    """The user adds constraints to the active domain, or to an earlier domain by naming it."""
    if not builder.opened_domains:
        return False
    domain = (
        builder.active_domain
        if builder.active_domain and builder.sample_bool(0.8)
        else builder.rng.choice(builder.opened_domains)
    )
    slots = sample_available_slots(builder, domain)[: builder.rng.choice([1, 1, 2, 2, 3])]
    if not slots:
        return False
    system.ensure_system_turn(builder)
    slot_values = sample_constraints(builder, domain, slots, dontcare_probability=0.15)
    prefix = builder.render("addition") if domain == builder.active_domain else builder.render("domain switch", domain)
    builder.activate_domain(domain)
    builder.add_user_turn(f"{prefix} {render_constraints(builder, slot_values)}", slot_values)
    return True


def sample_available_slots(builder: DialogueBuilder, domain: str) -> list[str]:
    """Return the unset search slots (until a venue is selected) or booking slots of `domain` in `builder`, shuffled."""
    search_slots = [] if builder.get_value(domain, "name") else builder.sample_empty_slots(domain, SEARCH_SLOTS[domain])
    has_pending_offer = domain in builder.offered_domains and not builder.get_value(domain, "name")
    booking_slots = [] if has_pending_offer else builder.sample_empty_slots(domain, BOOKING_SLOTS.get(domain, ()))
    return search_slots if search_slots and (not booking_slots or builder.sample_bool(0.75)) else booking_slots
