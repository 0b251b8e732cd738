"""Surface realization of the user's slot values and requests.

A value has the forms `adj` (cheap), `mod` (in the cheap price range), `bare` (cheap, as a whole utterance) and
`sentence`. The template `form:slot=value` paraphrases one value, and `form:slot~` refers to another domain's value.
Every function takes the `DialogueBuilder` that supplies the templates, state and randomness as `builder`.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from trippy_dst.core.dialogue import DONTCARE, Act
from trippy_dst.data.multiwoz.ontology import REQUESTABLE_SLOTS
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder
from trippy_dst.multiwoz.synthetic.value_sampler import AMENITY_SLOTS, SlotValue

_NOUN_TYPES = ("museum", "college", "park", "theatre", "cinema", "nightclub", "guesthouse")
_EXPLICIT_TIME = re.compile(r"\d:\d|[\d ][ap]m|clock|noon")
_ARRIVAL_PHRASE = re.compile(r"^(arriving in|dropping|ending|finishing|that (ends|finishes|stops|calls|terminates))")
_VERBLESS_TIME_PHRASE = re.compile(r"(at|after|later than|no earlier than|not before) ")


def render_slot_name(builder: DialogueBuilder, domain: str, slot: str) -> str:
    """Return a natural-language name for `slot` of `domain`."""
    return builder.render(f"slot name:{slot}", domain)


def render_venue_reference(builder: DialogueBuilder, domain: str) -> str:
    """Return a definite noun phrase for `domain`, such as `the hotel` or `the museum`."""
    venue_type = builder.get_value(domain, "type")
    if venue_type in _NOUN_TYPES and builder.sample_bool(0.6):
        return f"the {venue_type}"
    return builder.render("referent", domain)


def render_phrase(builder: DialogueBuilder, form: str, slot_value: SlotValue) -> str:
    """Render `slot_value` in `form` (`adj`, `mod` or `bare`). Return '' if it has no `adj` form."""
    domain, rule = slot_value.domain, f"{form}:{slot_value.slot}"
    if form == "adj" and (slot_value.source_domain or slot_value.value == DONTCARE):
        return ""
    if slot_value.source_domain:
        return _render_reference(builder, slot_value)
    if slot_value.value == DONTCARE:
        return builder.render(f"mod:{slot_value.slot}=dontcare", domain)
    if slot_value.slot in AMENITY_SLOTS:
        rule = f"{form}:amenity"
        if form == "adj":
            return ""
    if rule == "bare:book time" and _EXPLICIT_TIME.search(slot_value.surface_form) and builder.sample_bool(0.6):
        return builder.render("bare:explicit time", value=slot_value.surface_form)
    value_rule = f"{rule}={slot_value.value}"
    is_single_person = slot_value.slot == "book people" and slot_value.value == "1"
    if builder.has_template(value_rule, domain) and (
        is_single_person or not builder.has_template(rule, domain) or builder.sample_bool(0.35)
    ):
        rule = value_rule
    if not builder.has_template(rule, domain):
        return "" if form == "adj" else render_phrase(builder, "mod", slot_value)
    return builder.render(
        rule, domain, value=slot_value.surface_form, slot_name=render_slot_name(builder, domain, slot_value.slot)
    )


def render_sentence(builder: DialogueBuilder, slot_value: SlotValue) -> str:
    """Render `slot_value` as a sentence without final punctuation."""
    domain, slot = slot_value.domain, slot_value.slot
    slot_name = render_slot_name(builder, domain, slot)
    if slot_value.value == DONTCARE:
        slot_rule = f"dontcare:{slot}"
        return builder.render(
            slot_rule if builder.has_template(slot_rule, domain) and builder.sample_bool(0.4) else "dontcare",
            domain,
            slot_name=slot_name,
        )
    if slot in AMENITY_SLOTS:
        rule_slot = slot if builder.sample_bool(0.15) else "amenity"
        return builder.render(f"sentence:{rule_slot}={slot_value.value}", domain, slot_name=slot_name)
    if not slot_value.source_domain:
        value_rule = f"sentence:{slot}={slot_value.value}"
        if builder.has_template(value_rule, domain) and (
            slot_value.value in ("1", "hotel") or builder.sample_bool(0.25)
        ):
            return builder.render(value_rule, domain, value=slot_value.surface_form)
        if builder.sample_bool(0.15):
            return builder.render("sentence", domain, value=slot_value.surface_form, slot_name=slot_name)
        if builder.sample_bool(0.7) and builder.has_template(f"sentence:{slot}", domain):
            return builder.render(f"sentence:{slot}", domain, value=slot_value.surface_form)
    return builder.render(
        "booking constraint" if slot.startswith("book") else "constraint",
        domain,
        modifiers=render_phrase(builder, "mod", slot_value),
    )


def render_modifiers(builder: DialogueBuilder, slot_values: Sequence[SlotValue]) -> str:
    """Render `slot_values` as a sequence of postmodifiers."""
    amenities = [item for item in slot_values if item.slot in AMENITY_SLOTS and item.value == "yes"]
    if len(amenities) == 2 and builder.sample_bool(0.7):
        parts = [render_phrase(builder, "mod", item) for item in slot_values if item not in amenities]
        parts.insert(builder.rng.randint(0, len(parts)), builder.render("both amenities"))
    else:
        route, remaining_values = _render_route(builder, slot_values, 0.25)
        parts = [*route, *(render_phrase(builder, "mod", item) for item in remaining_values)]
    if any(
        _ARRIVAL_PHRASE.search(part) and _VERBLESS_TIME_PHRASE.match(next_part) for part, next_part in pairwise(parts)
    ):
        # Resample: `arriving in Ely at 9` does not express a departure time.
        return render_modifiers(builder, slot_values)
    if len(parts) > 1 and builder.sample_bool(0.25):
        return render_list(builder, parts)
    return (", " if builder.sample_bool(0.15) else " ").join(parts)


def render_list(builder: DialogueBuilder, parts: Sequence[str], conjunction: str = "and") -> str:
    """Join `parts` with commas and a final `conjunction`."""
    if len(parts) == 1:
        return parts[0]
    return f"{', '.join(parts[:-1])}{',' * builder.sample_bool(0.15)} {conjunction} {parts[-1]}"


def render_keywords(builder: DialogueBuilder, slot_values: Sequence[SlotValue]) -> str:
    """Render `slot_values` as a sequence of keywords."""
    route, remaining_values = _render_route(builder, slot_values, 0.6)
    return builder.rng.choice([", ", ", ", " "]).join(
        [*route, *(render_phrase(builder, "bare", item) for item in remaining_values)]
    )


def _render_route(
    builder: DialogueBuilder, slot_values: Sequence[SlotValue], probability: float
) -> tuple[list[str], Sequence[SlotValue]]:
    """With `probability`, merge both endpoints (`ely to norwich`). Return the phrases and the remaining values."""
    endpoints = {item.slot: item.surface_form for item in slot_values if item.slot in ("departure", "destination")}
    if len(endpoints) < 2 or not builder.sample_bool(probability):
        return [], slot_values
    route = builder.render("route", first=endpoints["departure"], second=endpoints["destination"])
    return [route], [item for item in slot_values if item.slot not in endpoints]


def render_constraints(builder: DialogueBuilder, slot_values: Sequence[SlotValue]) -> str:
    """Render `slot_values` of the active domain as an utterance that need not name the domain."""
    random_value = builder.rng.random()
    if random_value < 0.2:
        return builder.render("keyword answer", content=render_keywords(builder, slot_values))
    if random_value < 0.45 and len(slot_values) > 1:
        is_booking = all(item.slot.startswith("book") for item in slot_values)
        rule = "booking constraint" if is_booking else "constraint"
        return builder.render(rule, slot_values[0].domain, modifiers=render_modifiers(builder, slot_values)) + "."
    return render_sentences(builder, slot_values)


def render_sentences(builder: DialogueBuilder, slot_values: Sequence[SlotValue]) -> str:
    """Render each of `slot_values` as a separate sentence or clause."""
    text = render_sentence(builder, slot_values[0])
    for slot_value in slot_values[1:]:
        text += f" {builder.render('conjunction')} {render_sentence(builder, slot_value)}"
    return text + "."


def render_booking_request(builder: DialogueBuilder, slot_values: Sequence[SlotValue]) -> str:
    """Render a request to book the current offer with `slot_values`."""
    if builder.sample_bool(0.65):
        return builder.render("book with details", modifiers=render_modifiers(builder, slot_values))
    return f"{builder.render('book without details')} {render_constraints(builder, slot_values)}"


def render_noun_phrase(builder: DialogueBuilder, domain: str, slot_values: Sequence[SlotValue]) -> str:
    """Render `slot_values` of `domain` as a noun phrase, such as `a cheap guesthouse in the north with parking`."""
    head, adjectives, remaining_values = "", [], []
    for slot_value in slot_values:
        if slot_value.slot == "type" and slot_value.value != DONTCARE:
            head = builder.render(f"head noun:{slot_value.value}", domain)
        elif builder.sample_bool(0.65) and (adjective := render_phrase(builder, "adj", slot_value)):
            adjectives.append(adjective)
        else:
            remaining_values.append(slot_value)
    # MultiWOZ 2.4 usually labels `a 4 star hotel` as a type, so avoid the noun `hotel` with a star rating.
    has_stars = any(item.slot == "stars" for item in slot_values)
    head = head or builder.render("unrated noun" if has_stars else "noun", domain)
    if head.startswith("place") and builder.sample_bool(0.4):
        modifiers = render_modifiers(builder, remaining_values)
        return f"somewhere {', '.join(adjectives)} {head.removeprefix('place')} {modifiers}"
    return f"a {' '.join(adjectives)} {head} {render_modifiers(builder, remaining_values)}"


def render_search_request(builder: DialogueBuilder, domain: str, slot_values: Sequence[SlotValue]) -> str:
    """Render a search in `domain` with `slot_values`. In the first turn, a cuisine or station may imply the domain."""
    slots = {item.slot for item in slot_values if item.value != DONTCARE}
    if not builder.turns and len(builder.opened_domains) == 1 and builder.sample_bool(0.12):
        if "food" in slots:
            return render_constraints(builder, slot_values)
        if domain == "train" and "destination" in slots:
            return builder.render("implicit travel request", domain, modifiers=render_modifiers(builder, slot_values))
    random_value = builder.rng.random()
    if slot_values and random_value < 0.1:
        noun, keywords = builder.render("keyword", domain), render_keywords(builder, slot_values)
        return builder.render("keyword search", domain, noun=noun, content=keywords)
    if slot_values and random_value < 0.3 and builder.has_template("travel request", domain):
        return builder.render("travel request", domain, modifiers=render_modifiers(builder, slot_values))
    inline_count = len(slot_values) if random_value < 0.62 else builder.rng.randint(0, len(slot_values))
    text = builder.render("search", domain, content=render_noun_phrase(builder, domain, slot_values[:inline_count]))
    if not slot_values[inline_count:]:
        return text
    constraints = render_constraints(builder, slot_values[inline_count:])
    # Constraints may precede the request only if no earlier domain could claim them.
    constraints_first = len(builder.opened_domains) == 1 and builder.sample_bool(0.2)
    return f"{constraints} {text}" if constraints_first else f"{text} {constraints}"


def render_questions(builder: DialogueBuilder, domain: str, referent: str = "") -> tuple[str, list[Act]]:
    """Return the text and acts of one to three requests in `domain`, about `referent` or else the current venue."""
    requestable_slots = [slot for slot in REQUESTABLE_SLOTS[domain] if not builder.get_value(domain, slot)]
    slots = builder.rng.sample(requestable_slots, min(len(requestable_slots), builder.rng.choice([1, 1, 1, 2, 2, 3])))
    acts = [Act("request", domain, slot) for slot in slots]
    if builder.sample_bool(0.7 if len(slots) < 3 else 0.3):
        for _ in range(4):
            first_question = builder.render(f"question:{slots[0]}", domain, referent=referent or "it")
            if referent in first_question:
                follow_ups = [_render_follow_up_question(builder, domain, slot) for slot in slots[1:]]
                return " ".join([first_question, *follow_ups]), acts
    details = render_list(builder, [builder.render(f"requestable name:{slot}", domain) for slot in slots])
    return builder.render("ask about" if referent else "ask", domain, content=details, referent=referent), acts


def _render_follow_up_question(builder: DialogueBuilder, domain: str, slot: str) -> str:
    if builder.sample_bool(0.3):
        return builder.render("ask", domain, content=builder.render(f"requestable name:{slot}", domain))
    return builder.rng.choice(["", "and ", "also, "]) + builder.render(f"question:{slot}", domain, referent="it")


def _render_reference(builder: DialogueBuilder, slot_value: SlotValue) -> str:
    """Render a reference (`on the same day`), which names the source domain if several values are candidates."""
    candidate_values = {
        builder.state[key] for key in builder.sampler.slots[slot_value.slot_key].refers_to or () if key in builder.state
    }
    rule = f"mod:{slot_value.slot.replace('book day', 'day')}~"
    if builder.has_template(rule + slot_value.source_domain, slot_value.domain) and builder.sample_bool(0.3):
        return builder.render(rule + slot_value.source_domain, slot_value.domain)
    source_venue = render_venue_reference(builder, slot_value.source_domain)
    comparison = f"as {source_venue}" if len(candidate_values) > 1 or builder.sample_bool(0.6) else ""
    return builder.render(rule, slot_value.domain, comparison=comparison, other=source_venue)
