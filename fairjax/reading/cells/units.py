"""Distances and durations as people type them."""

import datetime
import math
import re

from fairjax.errors import InputError

Date = str | datetime.date
TimeOfDay = str | datetime.time | datetime.datetime

KM_PER_MILE = 1.609344
MARATHON_KM = 42.195
# A metre of climb takes as long as this many on the flat (Scarf 2007).
CLIMB_AS_DISTANCE = 7.92
# The power of distance to which time is proportional (Riegel 1981).
RIEGEL = 1.06
HOUR, DAY = 3600, 86_400


def _spellings(sizes: dict[str, float]) -> dict[str, float]:
    return {word: size for words, size in sizes.items() for word in words.split()}


KILOMETRES = _spellings(
    {
        "km k kilometre kilometres kilometer kilometers": 1.0,
        "m metre metres meter meters": 0.001,
        "mi mile miles": KM_PER_MILE,
        "yd yds yard yards": KM_PER_MILE / 1760,
    }
)
SECONDS = _spellings({"s sec secs second seconds": 1.0, "min mins minute minutes": 60.0, "h hr hrs hour hours": 3600.0})

_NUMBER = r"\d{1,9}(?:[.,]\d{1,20})?"
_DISTANCE = re.compile(rf"({_NUMBER}|\.\d{{1,20}})\s*([a-z]+)")
# Days may come first, as in `1 day, 1:45:00`, `1d 01:45:00`, `1.01:45:00` and `0:01:45:00`.
_DAYS = r"(?:(\d{1,3})(?: ?d(?:ays?)?[,:]? ?|[. ](?=[012]?\d:\d\d:)|(?<!\d\d):(?=[012]\d:\d\d:\d\d)))?"
_CLOCK = re.compile(rf"{_DAYS}(?:(\d{{1,3}}):(?=[0-5]?\d:))?(\d{{1,4}}):([0-5]?\d(?:[.,]\d{{1,9}})?)")
# A spreadsheet counts a duration's days from the start of 1900.
_DAY_OF_1900 = re.compile(r"1900-01-(\d\d)|0?1[/.](\d\d?)[/.]1900|(\d\d?)[/.]0?1[/.]1900")
_DOTTED = re.compile(r"(\d{1,3})\.([0-5]\d)\.([0-5]\d(?:[.,]\d{1,9})?)")
_ISO = re.compile(rf"p(?=.*\d)(?:(\d{{1,3}})d)?t(?:({_NUMBER})h)?(?:({_NUMBER})m)?(?:({_NUMBER})s)?")
_TIME_OF_DAY = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ t])?([012]?\d):([0-5]\d):([0-5]\d(?:[.,]\d{1,9})?) ?(?:([ap])\.?m\.?|z|\+00:00)?"
)
# As a start is given: 9:30, 09:30:00, 9.30 am, 9h30 or 9am.
_START = re.compile(
    r"(?:\d{4}-\d\d-\d\d[ t]|\d\d?[/.]\d\d?[/.]\d{4} )?"
    r"(\d\d?)(?:[:.h]([0-5]\d)(?:[:.]([0-5]\d(?:[.,]\d{1,9})?))?|h|(?= ?[ap])) ?(?:([ap])\.?m\.?)?"
)
_WORDED = re.compile(
    rf"(?:({_NUMBER}) ?(?:hours?|hrs?|h) ?)?"
    rf"(?:({_NUMBER}) ?(?:minutes?|mins?|mn|m|['\u2019\u2032]|(?<=h\d\d)$) ?)?"
    rf"(?:({_NUMBER}) ?(?:seconds?|secs?|s|''|[\"\u2033]|(?<=['\u2019\u2032mn]\d\d)$))?"
)


def number(text: str) -> float:
    """Parse a number with a decimal point or a decimal comma."""
    return float(text.replace(",", "."))


def parse_distance(text: str) -> float:
    """Return kilometres from text with a unit, such as `750m`, `10km` or `13.1mi`."""
    match = _DISTANCE.fullmatch(str(text).strip().lower())
    if not match or match[2] not in KILOMETRES or number(match[1]) == 0:
        raise InputError(f"{text!r} is not a distance. Give a positive number with a unit, as in 750m, 10km or 13.1mi.")
    size = KILOMETRES[match[2]]
    thousands = size < 0.01 and re.fullmatch(r"[1-9]\d?[.,]\d{3}", match[1])  # 1,500m is never a metre and a half
    return round(number(match[1]) * size * (1000 if thousands else 1), 9)


def written_seconds(text: str) -> float | None:
    """Parse `h:mm:ss`, `mm:ss`, `h.mm.ss`, `PT1H4M58S`, `1h04'58` or `2h 30min` as seconds, or return None."""
    text = " ".join(text.lower().split())
    if match := _CLOCK.fullmatch(text) or _ISO.fullmatch(text):
        sizes: tuple[int, ...] = (DAY, 3600, 60, 1)
    elif text and (match := _DOTTED.fullmatch(text) or _WORDED.fullmatch(text)):
        sizes = (3600, 60, 1)
    else:
        return None
    return sum(number(part) * size for part, size in zip(match.groups(), sizes, strict=True) if part)


def time_of_day(text: str) -> float | None:
    """Parse a time with a date before it, or am or pm after it, as seconds after midnight, or return None.

    A date in January 1900 is a spreadsheet's count of days, and is added.
    """
    if not (match := _TIME_OF_DAY.fullmatch(" ".join(text.lower().split()))):
        return None
    hours = int(match[2]) % 12 + 12 * (match[5] == "p") if match[5] else int(match[2])
    days = _DAY_OF_1900.match(match[1] or "")
    return DAY * (int(days[days.lastindex or 1]) if days else 0) + 3600 * hours + 60 * int(match[3]) + number(match[4])


def parse_time_of_day(value: TimeOfDay) -> float:
    """Return the seconds after midnight in a time such as `9:30`, `09:30:00` or `9:30 am`."""
    clock = isinstance(value, datetime.time | datetime.datetime)
    text = re.sub(r"[-+]\d\d:\d\d$", "", str(value)) if clock else value
    match = _START.fullmatch(" ".join(text.lower().split())) if isinstance(text, str) else None
    if not match or int(match[1]) > (12 if match[4] else 23):
        raise InputError(f"{value!r} is not a time of day. Write it as 9:30, 09:30:00 or 9:30 am.")
    hours = int(match[1]) % 12 + 12 * (match[4] == "p") if match[4] else int(match[1])
    return HOUR * hours + 60 * int(match[2] or 0) + number(match[3] or "0")


def parse_duration(value: str | datetime.timedelta) -> float:
    """Return seconds from an option's value. `2:30` is refused, since it may be hours or minutes."""
    if isinstance(value, datetime.timedelta):
        seconds: float | None = value.total_seconds()
    else:
        seconds = None if str(value).count(":") == 1 else written_seconds(str(value))
    if seconds is None or seconds <= 0:
        raise InputError(f"{value!r} is not a duration. Give a positive time with units, as in 8min, 2h30m or 2:30:00.")
    return seconds


def parse_date(value: Date) -> datetime.date:
    """Return a day from an option's value, which is written with the year first so that it cannot be misread."""
    try:
        return datetime.date.fromisoformat(str(value).strip()[:10])
    except ValueError:
        raise InputError(f"{value!r} is not a date. Write year, month and day, as in 2026-04-26.") from None


def format_duration(seconds: float) -> str:
    """Return `h:mm:ss`, or a dash where there is no time."""
    if not math.isfinite(seconds) or seconds < 0:
        return "-"
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
