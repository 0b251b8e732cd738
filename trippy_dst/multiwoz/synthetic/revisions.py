"""Scenarios that change, delete or negate a value. Each extends `builder` and returns whether it applied."""

from trippy_dst.core.dialogue import DONTCARE, Act, split_slot_key
from trippy_dst.multiwoz.synthetic import system
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder
from trippy_dst.multiwoz.synthetic.domain_openings import sample_available_slots, sample_new_domain, sample_opening
from trippy_dst.multiwoz.synthetic.surface_realization import (
    render_constraints,
    render_noun_phrase,
    render_phrase,
    render_sentence,
    render_slot_name,
)
from trippy_dst.multiwoz.synthetic.value_sampler import AMENITY_SLOTS, SEARCH_SLOTS, TIME_SLOTS, SlotValue


def _sample_revisable_values(builder: DialogueBuilder) -> list[SlotValue]:
    """Return the values of one domain in random order, excluding search slots once a venue is selected."""
    if not builder.opened_domains:
        return []
    domain = (
        builder.active_domain
        if builder.active_domain and builder.sample_bool(0.75)
        else builder.rng.choice(builder.opened_domains)
    )
    slots = [split_slot_key(key).name for key in builder.state if key.startswith(domain)]
    if builder.get_value(domain, "name"):
        slots = [slot for slot in slots if slot not in SEARCH_SLOTS[domain]]
    builder.rng.shuffle(slots)
    return [SlotValue(domain, slot, value, value) for slot in slots if (value := builder.get_value(domain, slot))]


def _switch_domain(builder: DialogueBuilder, domain: str) -> str:
    """Ensure a system turn and activate `domain`. Return a prefix that names it, or '' if it was already active."""
    system.ensure_system_turn(builder)
    prefix = builder.render("domain switch", domain) if domain != builder.active_domain else ""
    builder.activate_domain(domain)
    return prefix


def _render_replacement(builder: DialogueBuilder, rule: str, old: SlotValue, new: SlotValue) -> str:
    form = builder.rng.choice(["bare", "bare", "mod"])
    return builder.render(
        rule,
        old=render_phrase(builder, form, old),
        new=render_phrase(builder, form, new),
        old_value=old.surface_form,
        value=new.surface_form,
        slot_name=render_slot_name(builder, new.domain, new.slot),
        sentence=render_sentence(builder, new),
    )


def change_value(builder: DialogueBuilder) -> bool:
    """The user replaces one or two values."""
    if not (current_values := _sample_revisable_values(builder)):
        return False
    old = current_values[0]
    prefix = _switch_domain(builder, old.domain)
    slot_values = [builder.sample_value(old.domain, old.slot)]
    if old.slot == "name":
        if builder.sample_bool(0.4):
            slot_values = [builder.sampler.sample_similar_name(old) or slot_values[0]]
        text = builder.render("change name", value=slot_values[0].surface_form, old=old.surface_form)
    elif old.slot in AMENITY_SLOTS:
        text = f"{builder.render('correction marker')} {render_sentence(builder, slot_values[0])}."
    elif builder.has_template(f"change:{old.slot}", old.domain) and builder.sample_bool(0.35):
        text = builder.render(f"change:{old.slot}", value=slot_values[0].surface_form, old_value=old.surface_form)
    else:
        text = _render_replacement(builder, "change", old, slot_values[0])
    if current_values[1:] and current_values[1].slot not in ("name", *AMENITY_SLOTS) and builder.sample_bool(0.3):
        if builder.sample_bool(0.5):
            slot_values.append(builder.sample_value(old.domain, current_values[1].slot, slot_values))
            text += " " + builder.render("change too", new=render_phrase(builder, "bare", slot_values[1]))
        else:
            text += " " + builder.render(
                "keep slot", slot_name=render_slot_name(builder, old.domain, current_values[1].slot)
            )
    builder.add_user_turn(f"{prefix} {text}", slot_values)
    return True


def correct_last_turn(builder: DialogueBuilder) -> bool:
    """The user corrects the previous turn with a value only, which fits exactly one of that turn's slots."""
    inform_acts = [act for act in (builder.turns[-1].user_acts or ()) if act.value] if builder.turns else []
    numeric_acts = [act for act in inform_acts if act.value[0].isdigit()]
    categorical_acts = [act for act in inform_acts if act.slot in ("area", "price range", "food", "day", "book day")]
    candidates = [act for act in categorical_acts + numeric_acts * (len(numeric_acts) == 1) if act.value != DONTCARE]
    if not candidates or any(act.domain != builder.active_domain for act in inform_acts):
        return False
    old = builder.rng.choice(candidates)
    if builder.get_value(old.domain, "name") and old.slot in SEARCH_SLOTS[old.domain]:
        return False
    builder.set_system_turn(builder.render("system acknowledge"))
    new = builder.sample_value(old.domain, old.slot)
    builder.add_user_turn(builder.render("short correction", value=new.surface_form, old_value=old.value), [new])
    return True


def restate_values(builder: DialogueBuilder) -> bool:
    """The user repeats current values, which produces `inform` acts but no state change."""
    current_values = [item for item in _sample_revisable_values(builder) if item.slot != "name"][:2]
    if not current_values:
        return False
    prefix = _switch_domain(builder, current_values[0].domain) or (
        builder.render("restate") if builder.sample_bool(0.4) else ""
    )
    builder.add_user_turn(f"{prefix} {render_constraints(builder, current_values)}", current_values)
    return True


def relax_constraint(builder: DialogueBuilder) -> bool:
    """The user changes a value to `dontcare`."""
    current_values = [
        item
        for item in _sample_revisable_values(builder)
        if builder.has_template(f"mod:{item.slot}=dontcare", item.domain)
    ]
    if not current_values:
        return False
    slot_value = SlotValue(current_values[0].domain, current_values[0].slot, DONTCARE)
    prefix = _switch_domain(builder, slot_value.domain) or builder.render("correction marker")
    relax_rule = f"relax:{slot_value.slot}"
    text = (
        builder.render(relax_rule)
        if builder.has_template(relax_rule, slot_value.domain) and builder.sample_bool(0.3)
        else render_sentence(builder, slot_value)
    )
    builder.add_user_turn(f"{prefix} {text}.", [slot_value])
    return True


def delete_value(builder: DialogueBuilder) -> bool:
    """The user retracts one or two values, optionally adding another constraint."""
    if not (current_values := _sample_revisable_values(builder)):
        return False
    old, deleted_keys = current_values[0], [current_values[0].slot_key]
    prefix = _switch_domain(builder, old.domain)
    if old.slot == "name":
        builder.add_user_turn(builder.render("delete name", value=old.surface_form), deleted_keys=deleted_keys)
        return True
    description = builder.render("slot reference", slot_name=render_slot_name(builder, old.domain, old.slot))
    if old.slot in ("price range", "food", "area", "day", "book day") and builder.sample_bool(0.25):
        description = builder.render("value reference", value=old.surface_form)
    if current_values[1:] and current_values[1].slot != "name" and builder.sample_bool(0.15):
        description += f" and the {render_slot_name(builder, old.domain, current_values[1].slot)}"
        deleted_keys.append(current_values[1].slot_key)
    text, slot_values = builder.render("delete", content=description), []
    if (slots := sample_available_slots(builder, old.domain)) and builder.sample_bool(0.25):
        slot_values = [builder.sample_value(old.domain, slots[0])]
        text += " " + render_constraints(builder, slot_values)
    builder.add_user_turn(f"{prefix} {text}", slot_values, deleted_keys=deleted_keys)
    return True


def switch_time_slot(builder: DialogueBuilder) -> bool:
    """The user replaces a departure time with an arrival time, or the reverse."""
    old_slot, new_slot = builder.rng.sample(TIME_SLOTS, 2)
    domain = builder.active_domain
    if not builder.get_value(domain, old_slot) or f"{domain}-{new_slot}" in builder.state:
        return False
    system.ensure_system_turn(builder)
    slot_value = builder.sample_value(domain, new_slot)
    text = builder.render("delete", content=f"the {render_slot_name(builder, domain, old_slot)}")
    builder.add_user_turn(
        f"{text} {render_sentence(builder, slot_value)}.", [slot_value], deleted_keys=[f"{domain}-{old_slot}"]
    )
    return True


def cancel_domain(builder: DialogueBuilder) -> bool:
    """The user cancels a whole domain, optionally opening another."""
    if not (current_values := _sample_revisable_values(builder)):
        return False
    domain = current_values[0].domain
    system.ensure_system_turn(builder)
    text, slot_values, acts = builder.render("cancel", domain), list[SlotValue](), list[Act]()
    deleted_keys = [key for key in builder.state if key.startswith(domain)]
    for slot_key in deleted_keys:
        del builder.state[slot_key]
    builder.active_domain = ""
    if builder.sample_bool(0.4) and (next_domain := sample_new_domain(builder)):
        opening_text, slot_values, acts = sample_opening(builder, next_domain, max_slots=2)
        text += f" {opening_text}"
    builder.opened_domains.remove(domain)
    builder.add_user_turn(text, slot_values, acts)
    return True


def negate_value(builder: DialogueBuilder) -> bool:
    """The user negates or self-corrects a value, with or without stating the intended one."""
    is_active = (
        bool(builder.active_domain)
        and not builder.get_value(builder.active_domain, "name")
        and builder.sample_bool(0.7)
    )
    domain = builder.active_domain if is_active else sample_new_domain(builder)
    slots = [slot for slot in sample_available_slots(builder, domain) if slot not in AMENITY_SLOTS] if domain else []
    if not slots:
        return False
    system.ensure_system_turn(builder)
    builder.activate_domain(domain)
    negated = builder.sample_value(domain, slots[0])
    intended = builder.sample_value(domain, slots[0], [negated])
    slot_values = [
        builder.sample_value(domain, slot, [negated, intended]) for slot in slots[1 : builder.rng.randint(1, 2)]
    ]
    if is_active:
        text = render_constraints(builder, slot_values) if slot_values else ""
    else:
        text = builder.render("search", content=render_noun_phrase(builder, domain, slot_values))
    random_value = builder.rng.random()
    if (
        random_value < 0.35
        and builder.has_template(f"negation:{negated.slot}", domain)
        and negated.slot_key != "hotel-type"
    ):
        if not is_active and builder.has_template(f"negated mod:{negated.slot}", domain) and builder.sample_bool(0.5):
            exclusion = builder.render(f"negated mod:{negated.slot}", value=negated.surface_form)
            text = builder.render("search", content=f"{render_noun_phrase(builder, domain, slot_values)} {exclusion}")
        else:
            text += " " + builder.render(f"negation:{negated.slot}", value=negated.surface_form)
    else:
        if random_value > 0.75 and not is_active:
            text = builder.render("search", content=render_noun_phrase(builder, domain, [*slot_values, negated]))
            text += " " + builder.render("correction", new=render_phrase(builder, "bare", intended))
        elif (
            random_value < 0.55
            and builder.has_template(f"negation:{negated.slot}", domain)
            and negated.slot_key != "hotel-type"
        ):
            clauses = [
                builder.render(f"negation:{negated.slot}", value=negated.surface_form),
                f"{render_sentence(builder, intended)}.",
            ]
            text += " " + " ".join(builder.rng.sample(clauses, 2))
        else:
            text += " " + _render_replacement(builder, "contrast", negated, intended)
        slot_values.append(intended)
    builder.add_user_turn(text, slot_values, [] if slot_values or is_active else [Act("inform", domain)])
    return True
