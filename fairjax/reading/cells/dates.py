"""Dates, or years, as numbers of years."""

import calendar
import datetime
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import parsing, vocabulary
from fairjax.reading.faults import Faults
from fairjax.reading.tables.columns import Column

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIRST, _LAST = 1850, 2200
_YEAR = re.compile(r"\d{4}(?:[.,]\d+)?")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?)(?:[ T].*)?)?|(\d\d)(\d\d)(?:\.0)?)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)(?: .*)?")
_WRITE = "Write it as 2019-04-15, or as a year."
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|"
    r"nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_CENTURY, _DAY, _GAP = r"(?:19|20)\d\d", r"[0-3]?\d(?:st|nd|rd|th)?", r"[-_., ]{0,2}"
_DAY_AND_MONTH = rf"(?<![a-z\d])(?:{_DAY}{_GAP}{_MONTH}|{_MONTH}(?:{_GAP}{_DAY}(?![a-z\d]))?)"
# The forms that a date takes within a name, with the most complete first.
_IN_NAME = [
    re.compile(rf"(?<!\d)(?:{form})(?!\d)", re.IGNORECASE)
    for form in (
        rf"{_CENTURY}([-_./ ])[01]?\d\1[0-3]?\d(?!k|m\b| ?miles?\b)(?: 00:00:00)?|{_CENTURY}[01]\d[0-3]\d",
        rf"[0-3]?\d([-_./ ])[0-3]?\d\1{_CENTURY}|[0-3]?\d([-./])[0-3]?\d\2\d\d",
        rf"{_DAY_AND_MONTH}{_GAP}{_CENTURY}|(?<![a-z]){_DAY}([- ]?){_MONTH}\1\d\d(?![a-z])",
        rf"{_CENTURY}-(?:0[1-9]|1[0-2])(?!k|m\b|mi)",
        rf"{_CENTURY}(?! ?(?:m|ft)(?![a-z]))(?P<season>[-/][1-9]\d(?![a-z]))?",
    )
]
_SERIAL, _SERIAL_ZERO = re.compile(r"[2-6]\d{4}"), datetime.date(1899, 12, 30)


class When(NamedTuple):
    """A time as a decimal `year`, which is NaN if unknown, and as an ISO `date`, which is empty without the day."""

    year: float = math.nan
    date: str = ""


def day_first(texts: Iterable[str]) -> bool | None:
    """Return whether these dates put the day before the month, or None if they do not show it.

    A number over 12 must be the day. A few slips do not change what the rest show.
    """
    pairs = [match for match in map(_YEAR_LAST.fullmatch, texts) if match]
    first, second = (sum(int(pair[place]) > 12 for pair in pairs) for place in (1, 2))
    return True if first > 9 * second else False if second > 9 * first else None


def is_ambiguous(text: str) -> bool:
    """Return whether a date's day and month could be either way round. Only those who put the day first write stops."""
    match = _YEAR_LAST.fullmatch(text)
    return bool(match and "." not in text[:3] and 12 >= int(match[1]) != int(match[2]) <= 12)


def when(text: str, order: bool | None) -> When:
    """Parse a date, given the `order` from `day_first`. A bare year, or a date that stays ambiguous, is mid-year."""
    if _SERIAL.fullmatch(text):  # a spreadsheet's count of days
        text = str(_SERIAL_ZERO + datetime.timedelta(int(text)))
    ambiguous = is_ambiguous(text)
    first = bool(order) if ambiguous else day_first([text]) is not False
    try:
        year = _years(text, first)
    except InputError:
        return When()
    if math.isnan(year) or (_YEAR.fullmatch(text) and year % 1):
        return When(year)
    if _YEAR.fullmatch(text) or (ambiguous and order is None):
        return When(int(year) + 0.5)
    has_day = len(re.findall(r"\d+", text)) > 1 + bool(_YEAR_FIRST.fullmatch(text)) or text.isdigit()
    return When(year, str(datetime.date(*_parts(text, vocabulary.plain(text), first))) if has_day else "")


def split_name(name: str, year: str = "") -> tuple[str, str]:
    """Return a name less its date or year, and that date in a form that `when` reads.

    The date is empty if there is none, or if there are several. A day or a month with no year takes the `year` given.
    """
    for form in _IN_NAME:
        if found := list(form.finditer(name)):
            date = found[0][0].removesuffix(found[0].groupdict().get("season") or " 00:00:00")
            date = re.sub("[_ ]", "-", date) if re.fullmatch(r"[\d_ ]+", date) else date
            return _without(name, form), date if len({match[0] for match in found}) == 1 else ""
    if year and (match := re.search(_DAY_AND_MONTH, name, re.IGNORECASE)):
        return _without(name, match.re), f"{match[0]} {year}"
    return name, ""


def _without(name: str, form: re.Pattern[str]) -> str:
    """Return a name less what matches, and less the brackets and separators that this leaves over."""
    return re.sub(r"[-_.,/ (\[]*\0[)\]]?", "", form.sub("\0", name)).strip("-_.,/ ")


def years(cells: pd.Series, column: Column, faults: Faults) -> Floats:
    """Return each cell's date [row] in years, so that 2 July 2019 is about 2019.5. A year alone stays as it is.

    Whether the day or the month comes first is told from the whole column. It is an error if nothing tells.
    """
    texts = [str(cell).strip() for cell in cells.dropna().unique()]
    pairs = [(int(match[1]), int(match[2])) for match in map(_YEAR_LAST.fullmatch, texts) if match]
    first, second = (sum(pair[place] > 12 for pair in pairs) for place in (0, 1))
    # Only those who put the day first write full stops.
    day_first = first > second or (first == second and all("." in text[:3] for text in texts))
    if first == second and not day_first and any(one != other for one, other in pairs):
        example = next(filter(_YEAR_LAST.fullmatch, texts))
        raise InputError(
            f"{faults.source}: in {column.header!r}, nothing shows whether the day or the month comes first, as in "
            f"{example!r}. {_WRITE}"
        )
    return parsing.each(cells, column, faults, lambda cell: _years(cell, day_first))


def _years(cell: Any, day_first: bool) -> float:
    text = str(cell).strip()
    if (words := vocabulary.plain(text)) in vocabulary.UNKNOWN:
        return float("nan")
    try:
        if _YEAR.fullmatch(text):
            value = float(text.replace(",", "."))
        else:
            date = datetime.date(*_parts(text, words, day_first))
            value = date.year + (date.timetuple().tm_yday - 1) / (365 + calendar.isleap(date.year))
    except ValueError:
        value = 0
    if not _FIRST <= value <= _LAST:
        raise InputError(f"that is not a date. {_WRITE}")
    return value


def _parts(text: str, words: str, day_first: bool) -> tuple[int, int, int]:
    """Return the year, month and day, or raise `ValueError`."""
    if match := _YEAR_FIRST.fullmatch(text):
        return int(match[1]), int(match[2] or match[4]), int(match[3] or match[5] or 15)
    if match := _YEAR_LAST.fullmatch(text):
        day, month = map(int, match.groups()[:2][:: 1 if day_first else -1])
        year = match[3]
    else:
        (month,) = (number for number, name in enumerate(MONTHS, 1) if name in words)
        *days, year = sorted(re.findall(r"\d+", words)[:2], key=lambda number: len(number) > 2)
        day = int(days[0]) if days else 15
    # A year of two digits is read as POSIX reads it.
    return int(year) if len(year) > 2 else datetime.datetime.strptime(year, "%y").year, month, day
