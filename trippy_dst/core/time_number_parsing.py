"""Parsing clock times and single numbers in English text."""

import re
import unicodedata

from trippy_dst.core.number_parser import CountUnit, find_quantities

_WORDS_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
NUMBER_WORDS = {word: number for number, word in enumerate(_WORDS_BELOW_TWENTY.split())}
for _tens, _word in enumerate(["twenty", "thirty", "forty", "fifty"], start=2):
    NUMBER_WORDS[_word] = _tens * 10
    NUMBER_WORDS.update(
        {f"{_word} {unit}": _tens * 10 + ones for ones, unit in enumerate(_WORDS_BELOW_TWENTY.split()[1:10], start=1)}
    )

_NUMBER_WORD = "|".join(word.replace(" ", r"[\s-]+") for word in sorted(NUMBER_WORDS, key=len, reverse=True))
DAY_NAME = "(?:mon|tues|wednes|thurs|fri|satur|sun)day|tomorrow|today"
TIME_PATTERN = re.compile(
    rf"""(?:(?<![\w:])|(?<=\b(?:at|by))(?=\d))
      (?:(?P<offset>half\s+an|half|quarter\s+of\s+an|quarter|an(?=\s+hour)|\d\d?|{_NUMBER_WORD})
         (?:\s*(?P<unit>minute|min|hour|hr)s?)?\s+
         (?P<side>past|after|to|till?|(?(unit)before|(?<=quarter\s)before))\s+(?(unit)|(?!\d\d?[:.]\d))
      | (?P<half>half)\s+)?
      (?: (?:(?:12(?::00)?|twelve)\s*)?(?P<named>noon|midday|midnight)\b
      | (?P<hour>\d\d?|(?:{_NUMBER_WORD})\b)
        (?:(?:\s?[:.;h]\s?)?(?P<minute>[0-5]\d)(?::00)?|(?:\s+|-)(?:oh?[\s-]+)?(?P<spoken>{_NUMBER_WORD}|(?<!\d-)[0-5]\d)\b)?
        (?!:?\d)
        (?P<clock>\s*o['’\s]?clock)?(?:-?ish\b)?
        (?:\s*(?P<meridiem>[ap])(?:\.?\s?m\b|(?<=\d[ap])\b)
        | \s+(?:(?:in\s+the|this|that|at|on|{DAY_NAME})\s+){{0,3}}
          (?P<part>morning|afternoon|evening|night|tonight|noon)\b)?
      )""",
    re.VERBOSE,
)
_MONTH = "(?:jan|febr?)(?:uary)?|march|april|june|july|aug(?:ust)?|sept?(?:ember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?"
_DATE = re.compile(
    rf"""(?<![\w:])(?:
      \d{{4}}([-/.])(?:0?[1-9]|1[0-2])\1\d\d?(?:t(?=\d)|(?!\d))
    | \d\d?([-/.])\d\d?\2(?:\d{{4}}|(?<!\.)\d\d)(?!\d)
    | \d\d?/\d\d?(?![\d:])
    | (?: (?:{_MONTH}|may)\.?\s+\d\d?(?:st|nd|rd|th)?\b(?![:.]\d|\s*[ap]\.?m\b)
        | \d\d?(?:st|nd|rd|th)?\s+(?:of\s+)?(?:{_MONTH}|may(?=,?\s+20\d\d))\b )(?:,?\s+20\d\d\b)?
    | \d\d?(?:st|nd|rd|th)\b
    )""",
    re.VERBOSE,
)
_OFFSET_COUNTS = {"half": 30, "quarter": 15, "half an": 0.5, "quarter of an": 0.25, "an": 1}


def _parse_small_number(text: str) -> int:
    return int(text) if text.isdecimal() else NUMBER_WORDS[" ".join(text.replace("-", " ").split())]


def parse_number(text: str, unit: CountUnit = None) -> str | None:
    """Return the only quantity in `text` as digits, expressed in `unit`. None if there are none or several."""
    quantities = find_quantities(normalize_preserving_offsets(text), unit)
    return quantities[0].digits if len(quantities) == 1 else None


def parse_time(text: str, earliest_hour: int = 0) -> str | None:
    """Return the first time in `text` as HH:MM. A bare hour below `earliest_hour` is p.m."""
    match = TIME_PATTERN.search(mask_dates(normalize_preserving_offsets(text)))
    return parse_time_match(match, earliest_hour) if match else None


def parse_time_match(match: re.Match[str], earliest_hour: int = 0, day_part: str | None = None) -> str | None:
    """Convert a `TIME_PATTERN` match to HH:MM. `day_part`, then `earliest_hour`, resolves an ambiguous hour."""
    if match["named"]:
        hour, minute = 0 if match["named"] == "midnight" else 12, 0
    else:
        hour, minute = (
            _parse_small_number(match["hour"]),
            _parse_small_number(match["minute"] or match["spoken"] or "0"),
        )
        if hour > 24:
            return None
        day_part = get_day_part(match) or day_part
        if day_part == "morning":
            hour = 0 if hour == 12 else hour
        elif day_part in ("night", "tonight") and (hour < 5 or hour == 12):
            hour %= 12
        elif hour < 12 and (day_part or (hour < earliest_hour and match["hour"][0] != "0")):
            hour += 12
    if offset := match["offset"] or match["half"]:
        count = _OFFSET_COUNTS.get(" ".join(offset.split())) or _parse_small_number(offset)
        minutes = round(count * 60 if match["unit"] in ("hour", "hr") and offset not in ("half", "quarter") else count)
        sign = 1 if match["side"] in (None, "past", "after") else -1
        hour, minute = divmod((hour * 60 + minute + sign * minutes) % (24 * 60), 60)
    return f"{hour:02}:{minute:02}"


def get_day_part(match: re.Match[str]) -> str | None:
    """Return the day part that a match of `TIME_PATTERN` states itself: a.m. is `morning`, and p.m. is `afternoon`."""
    return {"a": "morning", "p": "afternoon"}.get(match["meridiem"]) or match["part"]


def get_hour(match: re.Match[str]) -> int:
    """Return the hour of a match of `TIME_PATTERN` as written; 12 for noon and midnight."""
    return 12 if match["named"] else _parse_small_number(match["hour"])


def mask_dates(text: str) -> str:
    """Replace each calendar date in lower-case `text` by `#` characters, at the same offsets."""
    return _DATE.sub(lambda match: "#" * len(match[0]), text)


def lower_preserving_offsets(text: str) -> str:
    """Return `text` in lower case at the same offsets. Only `İ` would otherwise grow."""
    return text.replace("İ", "i").lower()


def normalize_preserving_offsets(text: str) -> str:
    """Lower-case `text` and convert Unicode spaces, digits and full-width characters to ASCII, at the same offsets."""
    return lower_preserving_offsets(text if text.isascii() else "".join(map(_normalize_character, text)))


def _normalize_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if character.isspace() or character in "\u200b\u2060\ufeff":
        return " "
    if character in "\u2010\u2011":
        return "-"
    return unicodedata.normalize("NFKC", character) if "\uff01" <= character <= "\uff5e" else character
