"""Dates, or years, as numbers of years."""

import calendar
import datetime
import re
from typing import Any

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
