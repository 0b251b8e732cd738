"""Generation of system utterances and acts. Every function takes the `DialogueBuilder` as `builder`."""

from collections.abc import Sequence

from trippy_dst.core.dialogue import Act
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder, SystemStyle
from trippy_dst.multiwoz.synthetic.surface_realization import render_list, render_slot_name
from trippy_dst.multiwoz.synthetic.value_sampler import AMENITY_SLOTS, SEARCH_SLOTS, VENUE_DOMAINS, SlotValue

REQUEST_MORE_ACT = Act("reqmore", "general")


def render_styled(builder: DialogueBuilder, rule: str, **fields: str) -> str:
    """Expand the variant of `rule` for the dialogue's system style with `fields`."""
    templated_rule = f"templated {rule}"
    is_templated = builder.system_style is SystemStyle.TEMPLATED and builder.has_template(
        templated_rule, builder.active_domain
    )
    return builder.render(templated_rule if is_templated else f"system {rule}", **fields)


def build_acts(intent: str, slot_values: Sequence[SlotValue]) -> list[Act]:
    """Return one act of `intent` for each of `slot_values`."""
    return [Act(intent, item.domain, item.slot, item.value) for item in slot_values]


def canonicalize_surface_form(slot_value: SlotValue) -> SlotValue:
    """Return `slot_value` with its database value as the surface form, unless it is a name."""
    return slot_value if slot_value.slot == "name" else slot_value._replace(surface_form=slot_value.value)


def render_predicate(builder: DialogueBuilder, slot_value: SlotValue) -> str:
    """Render `slot_value` as the complement of `it is ...`."""
    rule = f"system predicate:{slot_value.slot}"
    if slot_value.slot in AMENITY_SLOTS:
        rule += f"={slot_value.value}"
    return builder.render(rule, slot_value.domain, value=slot_value.value)


def render_predicates(builder: DialogueBuilder, slot_values: Sequence[SlotValue]) -> str:
    """Render `slot_values` as a list of complements of `it is ...`."""
    return render_list(builder, [render_predicate(builder, item) for item in slot_values])


def render_description(builder: DialogueBuilder, slot_values: Sequence[SlotValue]) -> str:
    """Render `slot_values` as sentences that describe a venue."""
    if builder.system_style is SystemStyle.TEMPLATED:
        return " ".join(
            builder.render("templated attribute", slot_name=item.slot.removeprefix("book "), value=item.value)
            for item in slot_values
        )
    return builder.render("system attribute", content=render_predicates(builder, slot_values)) if slot_values else ""


def sample_venue_attributes(builder: DialogueBuilder, max_slots: int) -> list[SlotValue]:
    """Sample up to `max_slots` attributes that the user has not constrained. They do not enter the state."""
    domain = builder.active_domain
    slots = builder.sample_empty_slots(domain, SEARCH_SLOTS[domain])[: builder.rng.randint(0, max_slots)]
    return [builder.sample_value(domain, slot) for slot in slots]


def offer_venue(
    builder: DialogueBuilder, name: SlotValue, attributes: Sequence[SlotValue], offers_booking: bool
) -> None:
    """Set a system turn that offers the venue `name` with `attributes`, and a booking if `offers_booking`."""
    is_natural = builder.system_style is SystemStyle.NATURAL
    if is_natural and attributes and builder.sample_bool(0.4):
        parts = [
            builder.render("system offer with", value=name.surface_form, content=render_predicates(builder, attributes))
        ]
    else:
        parts = [render_styled(builder, "offer", value=name.surface_form), render_description(builder, attributes)]
    acts = build_acts(builder.rng.choice(["recommend", "inform"]), [name, *attributes])
    if builder.sample_bool(0.12):
        count = str(builder.rng.randint(2, 33))
        parts.insert(0, render_styled(builder, "count", count=count))
        acts.append(Act("inform", name.domain, "choice", count))
    elif is_natural and builder.sample_bool(0.15):
        parts.append(builder.render("system praise"))
    if offers_booking:
        parts.append(builder.render("system offerbook"))
        acts.append(Act("offerbook", name.domain))
    elif is_natural and not " ".join(parts).rstrip().endswith("?") and builder.sample_bool(0.2):
        parts.append(builder.render("system interested"))
    builder.set_system_turn(" ".join(parts), acts)


def render_failure(builder: DialogueBuilder, intent: str, slot_values: Sequence[SlotValue]) -> str:
    """Render a failed search or booking (`intent` is `nooffer` or `nobook`) for `slot_values`."""
    if builder.system_style is SystemStyle.TEMPLATED:
        return " ".join(render_styled(builder, intent, content=render_predicate(builder, item)) for item in slot_values)
    return render_styled(builder, intent, content=render_predicates(builder, slot_values))


def _render_result_summary(builder: DialogueBuilder, excluded: Sequence[str] = ()) -> tuple[str, list[Act]]:
    """Return the text and acts of a result count, optionally with two values of an unset slot not in `excluded`."""
    domain, count = builder.active_domain, str(builder.rng.randint(2, 33))
    text, acts = render_styled(builder, "count", count=count), [Act("inform", domain, "choice", count)]
    slots = [
        slot
        for slot in builder.sample_empty_slots(domain, SEARCH_SLOTS[domain])
        if slot not in (*excluded, *AMENITY_SLOTS)
    ]
    if domain in VENUE_DOMAINS and slots and builder.sample_bool(0.35):
        slot_values = [builder.sample_value(domain, slots[0])]
        slot_values.append(builder.sample_value(domain, slots[0], slot_values))
        text += " " + builder.render(
            "system value range",
            first=render_predicate(builder, slot_values[0]),
            second=render_predicate(builder, slot_values[1]),
        )
        acts += build_acts("inform", slot_values)
    return text, acts


def ask_for_slots(builder: DialogueBuilder, slots: Sequence[str]) -> None:
    """Set a system turn that requests `slots` of the active domain."""
    domain = builder.active_domain
    if builder.system_style is SystemStyle.TEMPLATED or builder.sample_bool(0.25):
        slot_names = render_list(
            builder, [render_slot_name(builder, domain, slot) for slot in slots], builder.rng.choice(["and", "or"])
        )
        text = render_styled(builder, "ask", slot_name=slot_names)
    else:
        text = " ".join(builder.render(f"system ask:{slot}") for slot in slots)
    acts = [Act("request", domain, slot) for slot in slots]
    if builder.has_template("plural", domain) and not slots[0].startswith("book") and builder.sample_bool(0.2):
        summary, inform_acts = _render_result_summary(builder, slots)
        text, acts = f"{summary} {text}", inform_acts + acts
    elif builder.system_style is SystemStyle.NATURAL and builder.sample_bool(0.2):
        text = f"{builder.render('system preamble')} {text}"
    builder.set_system_turn(text, acts)


def answer_requests(builder: DialogueBuilder, requests: Sequence[Act]) -> None:
    """Set a system turn that answers the first two of `requests`."""
    parts, acts = [], []
    for act in requests[:2]:
        if act.slot_key in builder.sampler.slots:
            value = builder.sample_value(act.domain, act.slot).value
        else:
            value = builder.render(f"value:{act.slot}", act.domain)
        rule = "attribute" if builder.system_style is SystemStyle.TEMPLATED else "answer"
        parts.append(render_styled(builder, rule, slot_name=act.slot, value=value))
        acts.append(Act("inform", act.domain, act.slot, value))
    builder.set_system_turn(" ".join(parts), acts)


def ensure_system_turn(builder: DialogueBuilder) -> None:
    """Set a system turn that requests no slot and makes no offer, unless one is pending."""
    domain = builder.active_domain
    if builder.has_system_turn:
        return
    if not builder.turns:
        if builder.sample_bool(0.12):
            builder.set_system_turn(builder.render("system hello"))
    elif domain in (*VENUE_DOMAINS, "train") and not builder.get_value(domain, "name") and builder.sample_bool(0.35):
        builder.set_system_turn(*_render_result_summary(builder))
    elif (
        domain in VENUE_DOMAINS
        and builder.get_value(domain, "name")
        and builder.sample_bool(0.5)
        and (slot_values := sample_venue_attributes(builder, 2))
    ):
        text, name = render_description(builder, slot_values), builder.get_value(domain, "name")
        if builder.sample_bool(0.5):
            text = builder.render("system named attribute", value=name, content=render_predicates(builder, slot_values))
            slot_values.append(SlotValue(domain, "name", name))
        builder.set_system_turn(text, build_acts("inform", slot_values))
    elif builder.sample_bool(0.5):
        builder.set_system_turn(builder.render("system reqmore"), [REQUEST_MORE_ACT])
    else:
        builder.set_system_turn(builder.render("system acknowledge"))


def confirm_booking(builder: DialogueBuilder) -> None:
    """Set a system turn that confirms a booking in the active domain."""
    domain = builder.active_domain
    slot = "type" if domain == "taxi" else "ref"
    value = builder.render(f"value:{slot}")
    text = render_styled(builder, "car" if domain == "taxi" else "booked", value=value)
    builder.set_system_turn(text, [Act("book", domain), Act("inform", domain, slot, value)])
