"""Ages on a given day, from a column of dates or years of birth."""

import calendar
import datetime
import logging
import re

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.reading.cells import dates, vocabulary
from fairjax.reading.faults import some_rows

_NUMERIC = re.compile(r"(\d\d?) (\d\d?) (\d{4}|\d\d)\b")
_YOUNGEST, _OLDEST = 3, 105


def ages_on(table: pd.DataFrame, day: datetime.date, source: str) -> Floats | None:
    """Return the range [2, row] of each exact age in years on a day, or None if the table has no column of births.

    Where the column does not show whether the day or the month comes first, only the year is used.
    """
    births = [i for i, header in enumerate(table.columns) if vocabulary.heading(str(header)) in vocabulary.BIRTHS]
    if not births:
        return None
    cells = table.iloc[:, births[0]]
    codes, distinct = pd.factorize(cells)
    texts = [vocabulary.plain(str(cell)[:40].removesuffix(".0")) for cell in distinct.tolist()]
    # A number over 12 must be the day. A few slips do not change what the rest show.
    pairs = np.array([match.groups()[:2] for match in map(_NUMERIC.match, texts) if match], int).reshape(-1, 2)
    first, second = np.sum(pairs > 12, axis=0)
    day_first = True if first > 9 * second else False if second > 9 * first else None
    bounds = np.array([*(_age(_parts(text, day_first), day) for text in texts), (np.nan, np.nan)]).T[:, codes]

    log, only_year = logging.getLogger("fairjax"), len(pairs) and day_first is None
    caveat = ", by the year alone, since the day and the month may come in either order" * bool(only_year)
    log.info("%s: took ages from %r%s.", source, str(cells.name), caveat)
    if (odd := np.isnan(bounds[0]) & (codes >= 0)).any():
        rows = some_rows(table.index, odd)
        log.warning(
            "%s, row %s (%s in all): %r is not a date of birth.", source, rows, odd.sum(), str(cells[odd].iloc[0])
        )
    return bounds


def born(cell: str, day_first: bool | None, today: datetime.date) -> tuple[float, float]:
    """Return the earliest and latest decimal year that a date or year of birth allows, or NaN if it is impossible."""
    own = dates.day_first([cell])
    parts = _parts(vocabulary.plain(cell[:40]), True if "." in cell[:3] else day_first if own is None else own)
    if np.isnan(_age(parts, today)[0]):
        return np.nan, np.nan
    year = _full_year(parts[0], today)
    if len(parts) == 1:
        return year, year + 1
    start = year + (datetime.date(2000, int(parts[1]), int(parts[2])).timetuple().tm_yday - 1) / 366
    return start, start + 1 / 366


def _full_year(year: str, day: datetime.date) -> int:
    """Return a year of birth. One of two digits is the latest such year that makes a runner on this day."""
    return int(year) if len(year) != 2 else day.year - _YOUNGEST - (day.year - _YOUNGEST - int(year)) % 100


def _parts(text: str, day_first: bool | None) -> tuple[str, ...]:
    """Return the year, month and day in a date without its punctuation; or the year alone; or nothing."""
    if match := re.match(r"(\d{4})(?: (\d\d?) (\d\d?)|$)", text):
        return tuple(filter(None, match.groups()))
    if match := _NUMERIC.match(text):
        return (match[3],) if day_first is None else (match[3], *match.groups()[:2][:: -1 if day_first else 1])
    numbers = re.findall(r"\d+", text)
    months = [str(number) for number, name in enumerate(dates.MONTHS, 1) if name in text]
    if len(numbers) == 2:
        return (numbers[1], months[0], numbers[0]) if months else (numbers[1],)
    return tuple(numbers) if re.fullmatch(r"\d\d", text) else ()


def _age(parts: tuple[str, ...], day: datetime.date) -> tuple[float, float]:
    """Return the range of the age on a day, for the date or year of birth in `parts`, or NaN if impossible."""
    if not parts:
        return np.nan, np.nan
    year, birthday = _full_year(parts[0], day), [*map(int, parts[1:])]
    if not birthday:
        # One born on the first day of the year is the oldest that the year allows.
        least = day.year - year - 1 + day.timetuple().tm_yday / 366
    elif 1 <= birthday[0] <= 12 and 1 <= birthday[1] <= calendar.monthrange(2000, birthday[0])[1]:
        least = day.year - year - (birthday > [day.month, day.day])
    else:
        return np.nan, np.nan
    return (least, least + 1) if _YOUNGEST <= least < _OLDEST else (np.nan, np.nan)
