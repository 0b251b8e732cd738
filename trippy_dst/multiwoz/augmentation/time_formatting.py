"""Formatting of clock times in the surface forms that `parse_time` accepts."""

import random

from trippy_dst.core.time_number_parsing import NUMBER_WORDS, parse_time

WORD_BY_NUMBER = {number: word for word, number in NUMBER_WORDS.items()}


def format_minutes(minutes: int) -> str:
    """Return `minutes` since midnight as HH:MM, modulo 24 hours."""
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def parse_minutes(time: str) -> int:
    """Return the minutes since midnight of the HH:MM string `time`."""
    return int(time[:2]) * 60 + int(time[3:])


def sample_time_expression(time: str, earliest_hours: tuple[int, ...], rng: random.Random) -> str:
    """Return a surface form of `time` (HH:MM), sampled with `rng`, that parses back under all `earliest_hours`."""
    for _ in range(3):
        surface_form = _sample_surface_form(int(time[:2]), int(time[3:]), rng)
        if all(parse_time(surface_form, earliest_hour) == time for earliest_hour in earliest_hours):
            return surface_form
    return time


def _sample_surface_form(hour: int, minute: int, rng: random.Random) -> str:
    hour12 = hour % 12 or 12
    meridiem = "a" if hour < 12 else "p"
    day_period = "morning" if hour < 12 else "afternoon" if hour < 18 else "evening"
    suffix = rng.choice(
        [
            f"{meridiem}m",
            f"{meridiem}m",
            f" {meridiem}m",
            f" {meridiem}m",
            f" {meridiem}.m.",
            f" in the {day_period}",
            "",
            "",
        ]
    )
    spaced_suffix = suffix if suffix[:1] != meridiem else f" {suffix}"
    hour_text = rng.choice([str(hour12), WORD_BY_NUMBER[hour12]])
    numeric_forms = [f"{hour}:{minute:02}", f"{hour12}:{minute:02}{suffix}", f"{hour12}:{minute:02}{suffix}"]
    rare_forms = [
        f"{hour}.{minute:02}",
        f"{hour12}.{minute:02}{suffix}",
        f"{hour:02}{minute:02}",
        f"{hour}h{minute:02}",
    ]
    if minute == 0:
        spoken_forms = [
            f"{hour12}{suffix}",
            f"{hour12}{suffix}",
            f"{hour_text}{spaced_suffix}",
            f"{hour_text} o'clock{spaced_suffix}",
        ]
        spoken_forms += ["noon", "midday"] * 2 if hour == 12 else []
    else:
        spoken_forms = [f"{WORD_BY_NUMBER[hour12]} {'oh ' * (minute < 10)}{WORD_BY_NUMBER[minute]}{spaced_suffix}"]
        offset = {15: "quarter", 30: "half", 45: "quarter"}.get(minute) or WORD_BY_NUMBER[min(minute, 60 - minute)]
        spoken_forms += [
            f"{offset} past {hour_text}{spaced_suffix}"
            if minute <= 30
            else f"{offset} to {hour12 % 12 + 1}{spaced_suffix}"
        ]
        spoken_forms += [f"half {hour_text}{spaced_suffix}"] * (minute == 30)
    return rng.choice(rng.choices([numeric_forms, spoken_forms, rare_forms], [4, 5 if minute == 0 else 3, 1])[0])
