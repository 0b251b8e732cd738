"""Scenarios with several domains in one turn. Each extends `builder` and returns whether it applied."""

from collections.abc import Sequence

from trippy_dst.core.dialogue import Act
from trippy_dst.multiwoz.synthetic import system
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder
from trippy_dst.multiwoz.synthetic.domain_openings import sample_constraints, sample_new_domain, sample_opening
from trippy_dst.multiwoz.synthetic.surface_realization import (
    render_list,
    render_modifiers,
    render_noun_phrase,
    render_phrase,
    render_slot_name,
    render_venue_reference,
)
from trippy_dst.multiwoz.synthetic.value_sampler import SEARCH_SLOTS, VENUE_DOMAINS, SlotValue

# Each group maps domains to their slot for the same value type.
_SLOT_GROUPS = (
    dict.fromkeys(VENUE_DOMAINS, "area"),
    dict.fromkeys(("hotel", "restaurant"), "price range"),
    {"hotel": "book day", "restaurant": "book day", "train": "day"},
    dict.fromkeys(("hotel", "restaurant", "train"), "book people"),
    {"restaurant": "book time", "train": "leave at", "taxi": "leave at"},
    dict.fromkeys(("train", "taxi"), "destination"),
)
_SLOT_GROUP_WEIGHTS = (8, 5, 5, 3, 2, 1)
_EXTRA_SLOTS = {
    "hotel": ("price range", "area", "stars", "type", "book stay"),
    "restaurant": ("food", "food", "price range", "area"),
    "attraction": ("type",),
    "train": ("destination", "departure"),
    "taxi": ("destination", "departure"),
}


def _sample_distinct_values(
    builder: DialogueBuilder, slot_group: dict[str, str], domains: Sequence[str]
) -> list[SlotValue]:
    slot_values: list[SlotValue] = []
    for domain in domains:
        slot_values.append(builder.sample_value(domain, slot_group[domain], slot_values))
    return slot_values


def _add_multi_domain_turn(
    builder: DialogueBuilder, text: str, slot_values: Sequence[SlotValue], acts: Sequence[Act] = ()
) -> None:
    for domain in (item.domain for items in (slot_values, acts) for item in items):
        builder.activate_domain(domain)
    builder.active_domain = ""
    builder.add_user_turn(text, slot_values, acts)


def open_with_distinct_values(builder: DialogueBuilder) -> bool:
    """The user opens two or three domains with different values of the same type."""
    slot_group = builder.rng.choices(_SLOT_GROUPS, _SLOT_GROUP_WEIGHTS)[0]
    unopened_domains = [domain for domain in slot_group if domain not in builder.opened_domains]
    if len(unopened_domains) < 2:
        return False
    system.ensure_system_turn(builder)
    value_groups = []
    for slot_value in _sample_distinct_values(
        builder,
        slot_group,
        builder.rng.sample(unopened_domains, 2 if builder.sample_bool(0.75) else len(unopened_domains)),
    ):
        extra_slot = builder.rng.choice(_EXTRA_SLOTS[slot_value.domain])
        value_groups.append(
            [slot_value, builder.sample_value(slot_value.domain, extra_slot)]
            if extra_slot != slot_value.slot and builder.sample_bool(0.6)
            else [slot_value]
        )
    random_value = builder.rng.random()
    if random_value < 0.2:
        activities = [
            builder.render("activity", slot_values[0].domain, modifiers=render_modifiers(builder, slot_values))
            for slot_values in value_groups
        ]
        text = builder.render("plan", "", content=render_list(builder, activities, builder.render("plan conjunction")))
    elif random_value < 0.35:
        text = builder.rng.choice([", ", "; ", ". ", " and "]).join(
            f"{builder.render('short noun', slot_values[0].domain)} {render_modifiers(builder, slot_values)}"
            for slot_values in value_groups
        )
    else:
        noun_phrases = [render_noun_phrase(builder, slot_values[0].domain, slot_values) for slot_values in value_groups]
        text = builder.render(
            "search", "", content=render_list(builder, noun_phrases, builder.render("noun conjunction"))
        )
    _add_multi_domain_turn(builder, text, [item for slot_values in value_groups for item in slot_values])
    return True


def open_unrelated_domains(builder: DialogueBuilder) -> bool:
    """The user opens two independent domains, one of which may be the hospital."""
    if len(builder.opened_domains) > 2:
        return False
    system.ensure_system_turn(builder)
    openings = [sample_opening(builder, sample_new_domain(builder), max_slots=3)]
    if "hospital" in builder.opened_domains or builder.sample_bool(0.7):
        openings.append(sample_opening(builder, sample_new_domain(builder), max_slots=3))
    else:
        department = builder.sample_value("hospital", "department")
        text = builder.render(
            "need department",
            "hospital",
            value=department.surface_form,
            modifiers=render_phrase(builder, "mod", department),
        )
        openings.insert(builder.rng.randint(0, 1), (text, [department], []))
    first, second = openings
    _add_multi_domain_turn(
        builder, f"{first[0]} {builder.render('also')} {second[0]}", first[1] + second[1], first[2] + second[2]
    )
    return True


def open_with_shared_value(builder: DialogueBuilder) -> bool:
    """The user opens two venue domains with one shared area or price range."""
    slot = builder.rng.choice(["area", "area", "price range"])
    domains = [
        domain for domain in VENUE_DOMAINS if slot in SEARCH_SLOTS[domain] and domain not in builder.opened_domains
    ]
    if len(domains) < 2:
        return False
    system.ensure_system_turn(builder)
    first, second = builder.rng.sample(domains, 2)
    shared_value = builder.sample_value(first, slot)
    values_by_domain = {
        domain: sample_constraints(builder, domain, SEARCH_SLOTS[domain][:1]) if domain != "hotel" else []
        for domain in (first, second)
    }
    noun_phrases = [
        render_noun_phrase(builder, domain, slot_values) for domain, slot_values in values_by_domain.items()
    ]
    text = builder.render(
        "both", "", first=noun_phrases[0], second=noun_phrases[1], modifiers=render_phrase(builder, "mod", shared_value)
    )
    _add_multi_domain_turn(
        builder,
        text,
        [shared_value, shared_value._replace(domain=second), *values_by_domain[first], *values_by_domain[second]],
    )
    return True


def answer_for_two_domains(builder: DialogueBuilder) -> bool:
    """The system asks one question, and the user answers it for two domains."""
    slot_group = builder.rng.choice(_SLOT_GROUPS[:4])
    if not builder.turns:
        domains = builder.rng.sample(list(slot_group), 2)
        noun_phrases = render_list(builder, [render_noun_phrase(builder, domain, []) for domain in domains])
        _add_multi_domain_turn(
            builder,
            builder.render("search", "", content=noun_phrases),
            [],
            [Act("inform", domain) for domain in domains],
        )
    unfilled_domains = [
        domain
        for domain in builder.opened_domains
        if domain in slot_group and f"{domain}-{slot_group[domain]}" not in builder.state
    ]
    domains = [domain for domain in unfilled_domains if not builder.get_value(domain, "name")]
    if len(domains) < 2:
        return False
    slot_values = _sample_distinct_values(builder, slot_group, builder.rng.sample(domains, 2))
    question = builder.render("system ask", "", slot_name=render_slot_name(builder, "", slot_values[0].slot))
    builder.set_system_turn(question, [Act("request", item.domain, item.slot) for item in slot_values])
    first, second = (render_venue_reference(builder, item.domain) for item in slot_values)
    if len(domains) == 2 and builder.sample_bool(0.2):
        slot_values[1] = slot_values[1]._replace(value=slot_values[0].value)
        text = builder.render("for both", content=render_phrase(builder, "bare", slot_values[0]))
    else:
        phrases = [
            item.surface_form if builder.sample_bool(0.6) else render_phrase(builder, "bare", item)
            for item in slot_values
        ]
        text = builder.render("for each", first=first, second=second, content=phrases[0], second_content=phrases[1])
    _add_multi_domain_turn(builder, text, slot_values)
    return True


def change_one_domain(builder: DialogueBuilder) -> bool:
    """Two domains have a value of the same type, and the user changes only the named domain's."""
    for slot_group in builder.rng.sample(_SLOT_GROUPS[:5], 5):
        filled_domains = [domain for domain, slot in slot_group.items() if builder.get_value(domain, slot)]
        if len(filled_domains) > 1:
            break
    else:
        return False
    domain, other_domain = builder.rng.sample(filled_domains, 2)
    if slot_group[domain] in SEARCH_SLOTS[domain] and builder.get_value(domain, "name"):
        return False
    system.ensure_system_turn(builder)
    new_value = builder.sample_value(domain, slot_group[domain])
    builder.activate_domain(domain)
    text = builder.render(
        "change one", referent=render_venue_reference(builder, domain), new=render_phrase(builder, "mod", new_value)
    )
    if builder.sample_bool(0.4):
        text += " " + builder.render("keep domain", other=render_venue_reference(builder, other_domain))
        builder.active_domain = ""
    builder.add_user_turn(text, [new_value])
    return True
