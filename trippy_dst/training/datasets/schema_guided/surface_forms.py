"""Random dates, times and numbers, in the forms that people type."""

import calendar
import random
from collections.abc import Mapping, Sequence

from trippy_dst.core.schema import Slot

NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
)
_DATE_FORMATS = (
    *("{weekday}", "{weekday}", "next {weekday}", "this {weekday}", "{weekday} next week", "{weekday} the {ordinal}"),
    *("{month} {day}", "{month} {ordinal}", "{day} {month}", "{ordinal} {month}", "{ordinal} of {month}"),
    *("the {ordinal}", "the {ordinal} of {month}", "{month} the {ordinal}", "{weekday} {day} {month:.3}"),
    *("{weekday}, {month} {ordinal}", "{month} {day}, {year}", "{day} {month} {year}", "{weekday:.3}"),
    *("{day}/{month_number}", "{month_number}/{day}/{year}", "{year}-{month_number:02}-{day:02}"),
    *("today", "tomorrow", "tomorrow", "the day after tomorrow", "yesterday", "last {weekday}", "in {count} days"),
    *("in {count} weeks", "a week from {weekday}"),
)
_TIME_FORMATS = (
    *("{hour}{meridiem}", "{hour} {meridiem}", "{hour}:{minute:02}", "{hour}:{minute:02} {meridiem}", "{hour}"),
    *("{hour}:{minute:02}{meridiem}", "{hour_24:02}:{minute:02}", "{hour}.{minute:02}{meridiem}", "{hour} o'clock"),
    *("{hour} {meridiem:.1}.m.", "{word} {meridiem}", "{word} o'clock", "half past {word}", "half {word}", "noon"),
    *("{word} thirty", "{word} fifteen", "quarter to {hour}", "quarter past {word}", "ten to {word}", "midnight"),
    *("20 past {hour} {meridiem}", "{hour} in the morning", "{word} in the evening", "{hour}:{minute:02} at night"),
)


def sample_surface_form(slot: Slot, example_values: Mapping[str, Sequence[str]], rng: random.Random) -> str | None:
    """Return a lower-case value for `slot` by its kind, or one of its listed or example values, or None."""
    if slot.values or slot.kind == "text":
        return rng.choice(slot.values or example_values.get(slot.key) or [""]) or None
    if slot.kind == "number":
        number = rng.choice([rng.randint(2, 9), rng.randint(2, 20), rng.randint(2, 99)])
        return NUMBER_WORDS[number] if number < len(NUMBER_WORDS) and rng.random() < 0.4 else str(number)
    if slot.kind == "time":
        hour = rng.randint(1, 12)
        return rng.choice(_TIME_FORMATS).format(
            hour=hour,
            hour_24=rng.randint(6, 23),
            word=NUMBER_WORDS[hour],
            minute=rng.choice([0, 15, 30, 45, 5 * rng.randrange(12)]),
            meridiem=rng.choice(["am", "pm", "pm"]),
        )
    day, month = rng.randint(1, 28), rng.randint(1, 12)
    return (
        rng.choice(_DATE_FORMATS)
        .format(
            day=day,
            ordinal=f"{day}{dict(enumerate(['st', 'nd', 'rd'], start=1)).get(day % 20, 'th')}",
            month=calendar.Month(month).name,
            month_number=month,
            weekday=calendar.Day(rng.randrange(7)).name,
            year=rng.randint(2019, 2032),
            count=rng.choice([rng.randint(2, 9), NUMBER_WORDS[rng.randint(2, 9)]]),
        )
        .lower()
    )
