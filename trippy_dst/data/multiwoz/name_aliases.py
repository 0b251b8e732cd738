"""Spelling variants and short forms of the names in MultiWOZ's databases."""

import re
from collections.abc import Iterable

_SPELLING_RULES = (
    (r"\bsaint\b", "st"),
    (r"\bbed and breakfast\b", "b and b"),
    (r"(?<=\w )b and b$", "bed and breakfast"),
    (r"\bcentre\b", "center"),
    (r"\btheatre\b", "theater"),
    (r"\barchaelogy\b", "archaeology"),
    (r"\bbotanic\b", "botanical"),
    (r"\bstreet$", "st"),
)
_VENUE_TYPE_PATTERN = re.compile(
    r"^restaurant | (guest ?house|hotel|restaurant( and)?( coffee)?( bar)?|bed and breakfast|b and b|lodge|nightclub)$"
)
_AMBIGUOUS_STEMS = {"ask", "bridge", "j", "cambridge"}
_SHORT_NAMES = {
    "abbey pool and astroturf pitch": ("abbey pool",),
    "cafe jello gallery": ("cafe jello",),
    "caffe uno": ("cafe uno",),
    "cambridge and county folk museum": ("county folk museum", "cambridge and country folk museum"),
    "cambridge book and print gallery": ("book and print gallery",),
    "cambridge museum of technology": ("museum of technology",),
    "cambridge university botanic gardens": ("botanic gardens", "cambridge botanic gardens"),
    "cherry hinton hall and grounds": ("cherry hinton hall",),
    "christ's college": ("christ college",),
    "cineworld cinema": ("cineworld",),
    "city centre north b and b": ("north b and b",),
    "darrys cookhouse and wine shop": ("darrys cookhouse",),
    "de luca cucina and bar": ("de luca cucina",),
    "express by holiday inn cambridge": ("express by holiday inn", "holiday inn", "holiday inn express"),
    "gallery at twelve a high street": ("gallery at 12 a high street",),
    "huntingdon marriott hotel": ("marriott", "marriott hotel"),
    "london kings cross": ("kings cross",),
    "london liverpool street": ("liverpool street", "london liverpool"),
    "people's portraits exhibition at girton college": ("people's portraits exhibition",),
    "restaurant one seven": ("restaurant 17",),
    "restaurant two two": ("restaurant 22",),
    "scudamores punting co": ("scudamores punting", "scudamores"),
    "sheep's green and lammas land park fen causeway": ("sheep's green", "lammas land park"),
    "stansted airport": ("stansted",),
    "the cambridge belfry": ("belfry",),
    "the cambridge corn exchange": ("corn exchange",),
    "the cow pizza kitchen and bar": ("cow pizza kitchen",),
    "the good luck chinese food takeaway": ("good luck chinese",),
    "the junction": ("junction theatre",),
    "the river bar steakhouse and grill": ("river bar steakhouse",),
    "whipple museum of the history of science": ("whipple museum",),
    "zizzi cambridge": ("zizzi",),
}


def build_name_aliases(names: Iterable[str]) -> dict[str, str]:
    """Map each spelling variant or short form that identifies exactly one of `names` to that name."""
    names_by_form: dict[str, set[str]] = {}
    for name in names:
        for form in _generate_forms(name):
            names_by_form.setdefault(form, set()).add(name)
    return {
        form: min(matches)
        for form, matches in sorted(names_by_form.items())
        if len(matches) == 1 and form not in matches
    }


def _generate_forms(name: str) -> set[str]:
    forms = {name, *_SHORT_NAMES.get(name, ())}
    short_form = name
    while (stem := _VENUE_TYPE_PATTERN.sub("", short_form)) != short_form and stem not in _AMBIGUOUS_STEMS:
        forms.add(short_form := stem)
    for pattern, replacement in _SPELLING_RULES:
        forms |= {re.sub(pattern, replacement, form) for form in forms}
    return forms
