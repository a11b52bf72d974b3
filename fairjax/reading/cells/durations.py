"""A column of times to seconds. Numbers with no unit are kept apart, until something settles it."""

import datetime
import functools
import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import parsing, statuses, vocabulary
from fairjax.reading.cells.units import DAY, time_of_day, written_seconds
from fairjax.reading.faults import Faults
from fairjax.reading.tables.columns import Column

GIVE_UNIT = "Give it with `Hints(time_unit=...)`: s, min or h."
# The two commonest forms are parsed in bulk. `written_seconds` and `parsing.bare` give the same, a cell at a time.
_CLOCK = r"^(?:(?P<h>\d{1,3}):)?(?P<m>[0-5]?\d):(?P<s>[0-5]\d(?:\.\d{1,9})?)$"
_NUMBER = r"^\d{1,9}(?:\.\d{1,20})?$"
_WRITTEN, _BARE = 0, 1
# Timers write dashes, zeros or nines where there is no time.
_PLACEHOLDER = re.compile(r"[-_:.,0\s]+|9*[:.]?99[:.]99(?:[.,]9+)?|99+:59:59(?:[.,]9+)?")
_LONGEST_PLACEHOLDER = 99 * 3600 + 59 * 60 + 59
# A status with the time at which the athlete stopped, as in `41:10 DNF` or `DQ (2:10:05)`.
_BESIDE_TIME = re.compile(r"\d+ \d\d(?: \d+)* ?(dnf|dns|dq|dsq)|(dnf|dns|dq|dsq) \d+ \d\d(?: \d+)*")


class Times(NamedTuple):
    """A column's `values`: seconds or, if `bare`, numbers in an unknown unit. Zero, dashes and words are NaN.

    `words` are the statuses that stand in for times, as positions in `statuses.NAMES`; -1 elsewhere.
    """

    values: Floats
    bare: bool
    words: Any

    def seconds(self, unit: float | None) -> Floats:
        """Return the times, if bare numbers are in this unit."""
        return self.values * unit if self.bare and unit else self.values


def parse(values: pd.Series, column: Column, faults: Faults, unit: float | None = None) -> Times:
    """Parse a column of times. A cell that is not a time is noted in `faults`, and left blank.

    Args:
        values: The cells [row], which may be text, numbers or durations.
        column: Their header and position, and any unit that the header names.
        faults: Takes the cells that cannot be read.
        unit: The seconds in a bare number, where the header does not say.
    """
    if unit and column.unit and unit != column.unit:
        raise InputError(f"{faults.source}: the header {column.header!r} names a unit, and it is not the one given.")
    unit, words = column.unit or unit, np.full(len(values), -1, np.int8)
    if values.dtype.kind in "iuf":
        numbers, bare = values.to_numpy(float, copy=True, na_value=np.nan), np.ones(len(values), bool)
    elif values.dtype.kind == "m":
        numbers, bare = (
            values.dt.total_seconds().to_numpy(float, copy=True, na_value=np.nan),
            np.zeros(len(values), bool),
        )
    else:
        numbers, bare, words = _parse_cells(values, column._replace(unit=unit), faults)
    faults.note_cells(huge := np.abs(numbers) > 1e9, values, column, "that is too large.")
    numbers[(numbers == 0) | huge | (numbers == _LONGEST_PLACEHOLDER)] = np.nan
    known = ~np.isnan(numbers)
    bare, written = bare & known, known & ~bare
    if unit and unit != 1:
        numbers[bare] *= unit
    elif not unit and bare.any() and written.any():
        # Among written times, a spreadsheet leaves a share of a day, and a person the seconds of a time under a minute.
        usual = np.median(numbers[written])
        days = bare & (numbers * DAY > usual / 4) & (numbers * DAY < usual * 4) & (numbers % 1 > 0)
        short = (numbers < 60) & (usual < 240) & (numbers > usual / 8)
        faults.note_cells(odd := bare & ~days & ~short, values, column, f"a bare number needs a unit. {GIVE_UNIT}")
        numbers[days], numbers[odd] = np.round(numbers[days] * DAY, 2), np.nan
    return Times(numbers, bool(not unit and bare.any() and not written.any()), words)


def in_known_unit(values: pd.Series, column: Column, faults: Faults, unit: float | None = None) -> Times:
    """Parse times that have no distance to be checked against. They must have a unit, and cannot be negative."""
    times = parse(values, column, faults, unit)
    if times.bare:
        faults.note_cells(~np.isnan(times.values), values, column, f"a bare number needs a unit. {GIVE_UNIT}", True)
    return without_negatives(times, values, column, faults)


def without_negatives(times: Times, values: pd.Series, column: Column, faults: Faults) -> Times:
    """Return the times of these cells, with those below zero noted and left blank."""
    faults.note_cells(negative := times.values < 0, values, column, "a time cannot be negative.")
    return times._replace(values=np.where(negative, np.nan, times.values))


def _parse_cells(values: pd.Series, column: Column, faults: Faults) -> tuple[Any, ...]:
    codes, distinct = pd.factorize(values)
    numbers, kinds = np.full(len(distinct) + 1, np.nan), np.zeros(len(distinct) + 1, np.int8)
    words, left = np.full(len(distinct) + 1, -1, np.int8), np.arange(len(distinct))
    if isinstance(distinct.dtype, pd.CategoricalDtype):
        distinct = distinct.astype(distinct.categories.dtype)
    if len(distinct) and pd.api.types.is_string_dtype(distinct):
        texts = pc.ascii_trim_whitespace(pa.array(distinct, pa.large_string()))
        if column.unit != 3600:
            clock = pc.extract_regex(pc.replace_substring(texts, ",", "."), _CLOCK).flatten()
            hours, minutes, secs = (np.asarray(pc.cast(pc.ascii_lpad(part, 1, "0"), pa.float64())) for part in clock)
            numbers[:-1] = 3600 * hours + 60 * minutes + secs
        left = np.flatnonzero(np.isnan(numbers[:-1]))
        plain = np.asarray(pc.match_substring_regex(texts.take(left), _NUMBER))
        numbers[left[plain]], kinds[left[plain]] = np.asarray(pc.cast(texts.take(left[plain]), pa.float64())), _BARE
        left = left[~plain]
    remaining = zip(left.tolist(), distinct[left].tolist(), strict=True)
    parse_one = functools.partial(_parse_cell, unit=column.unit)
    for code, found in parsing.parsed(remaining, parse_one, codes, values, column, faults).items():
        numbers[code], kinds[code], words[code] = found
    return numbers[codes], kinds[codes] == _BARE, words[codes]


def _parse_cell(cell: Any, unit: float | None) -> tuple[float, int, int]:
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds(), _WRITTEN, -1
    text = str(cell).strip()
    if len(text) < 60:
        if unit == 1 and parsing.THOUSANDS.fullmatch(text):
            raise InputError(parsing.COMMA)
        if unit == 3600 and re.fullmatch(r"\d+:\d+", text):
            raise InputError("that may be h:mm or mm:ss. Write h:mm:ss.")
        if (value := parsing.bare(cell)) is not None:
            return value, _BARE, -1
        if (value := written_seconds(text)) is not None or (value := time_of_day(text)) is not None:
            return value, _WRITTEN, -1
        if (word := vocabulary.plain(text)) in vocabulary.MISSING or word in vocabulary.STATUSES:
            return math.nan, _WRITTEN, statuses.CODES.get(word, -1)
        if beside := _BESIDE_TIME.fullmatch(word):
            return math.nan, _WRITTEN, statuses.CODES[beside[1] or beside[2]]
        if _PLACEHOLDER.fullmatch(text):
            return math.nan, _WRITTEN, -1
    raise InputError("that is not a time. Write h:mm:ss or mm:ss, or leave it empty.")
