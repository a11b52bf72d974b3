"""A column of times to seconds. Numbers with no unit are kept apart, until something settles it."""

import datetime
import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.results import cells, vocabulary
from fairjax.results.columns import Column
from fairjax.results.units import DAY, time_of_day, written_seconds

GIVE_UNIT = "Give it with --time-unit (time_unit=): s, min or h."
# The two commonest forms are parsed in bulk. `written_seconds` and `cells.bare` give the same, a cell at a time.
_CLOCK = r"^(?:(?P<h>\d{1,3}):)?(?P<m>[0-5]?\d):(?P<s>[0-5]\d(?:\.\d{1,9})?)$"
_NUMBER = r"^\d{1,9}(?:\.\d{1,20})?$"
_WRITTEN, _BARE = 0, 1


class Times(NamedTuple):
    """A column's `values`: seconds or, if `bare`, numbers in an unknown unit. Zero, dashes and words are NaN.

    `words` are the statuses that stand in for times, as positions in `cells.STATUS_NAMES`; -1 elsewhere.
    """

    values: Floats
    bare: bool
    words: Any

    def seconds(self, unit: float | None) -> Floats:
        """The times, if bare numbers are in this unit."""
        return self.values * unit if self.bare and unit else self.values


def parse(values: pd.Series, column: Column, source: str, unit: float | None = None) -> Times:
    """Bare numbers are in the header's unit, or else in `unit`."""
    if unit and column.unit and unit != column.unit:
        raise InputError(f"{source}: the header {column.header!r} names a unit, and it is not the one given.")
    unit, words = column.unit or unit, np.full(len(values), -1, np.int8)
    if values.dtype.kind in "iuf":
        numbers, bare = values.to_numpy(float, copy=True, na_value=np.nan), np.ones(len(values), bool)
    elif values.dtype.kind == "m":
        numbers, bare = (
            values.dt.total_seconds().to_numpy(float, copy=True, na_value=np.nan),
            np.zeros(len(values), bool),
        )
    else:
        numbers, bare, words = _parse_cells(values, column._replace(unit=unit), source)
    numbers[numbers == 0] = np.nan
    known = ~np.isnan(numbers)
    bare, written = bare & known, known & ~bare
    if unit and unit != 1:
        numbers[bare] *= unit
    elif not unit and bare.any() and written.any():
        # Among written times, a spreadsheet leaves a share of a day, and a person the seconds of a time under a minute.
        usual = np.median(numbers[written])
        days = bare & (numbers * DAY > usual / 4) & (numbers * DAY < usual * 4) & (numbers % 1 > 0)
        short = (numbers < 60) & (numbers % 1 == 0) & (usual < 240) & (numbers > usual / 8)
        cells.refuse(bare & ~days & ~short, values, column, source, f"a bare number needs a unit. {GIVE_UNIT}")
        numbers[days] = np.round(numbers[days] * DAY, 2)
    cells.refuse(np.abs(numbers) > 1e9, values, column, source, "that is too large.")
    return Times(numbers, bool(not unit and bare.any() and not written.any()), words)


def seconds(values: pd.Series, column: Column, source: str, unit: float | None = None) -> Floats:
    """Times that need no check against a distance, and so must have a unit."""
    times = parse(values, column, source, unit)
    if times.bare:
        cells.refuse(~np.isnan(times.values), values, column, source, f"a bare number needs a unit. {GIVE_UNIT}")
    return times.values


def _parse_cells(values: pd.Series, column: Column, source: str) -> tuple[Any, ...]:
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
    for code, cell in zip(left, distinct[left].tolist(), strict=True):
        try:
            numbers[code], kinds[code], words[code] = _parse_cell(cell, column.unit)
        except InputError as error:
            cells.refuse(codes == code, values, column, source, str(error))
    return numbers[codes], kinds[codes] == _BARE, words[codes]


def _parse_cell(cell: Any, unit: float | None) -> tuple[float, int, int]:
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds(), _WRITTEN, -1
    text = str(cell).strip()
    if len(text) < 60:
        if unit == 1 and cells.THOUSANDS.fullmatch(text):
            raise InputError(cells.COMMA)
        if unit == 3600 and re.fullmatch(r"\d+:\d+", text):
            raise InputError("that may be h:mm or mm:ss. Write h:mm:ss.")
        if (value := cells.bare(cell)) is not None:
            return value, _BARE, -1
        if (value := written_seconds(text)) is not None or (value := time_of_day(text)) is not None:
            return value, _WRITTEN, -1
        if (word := vocabulary.plain(text)) in vocabulary.MISSING or word in vocabulary.STATUSES:
            return math.nan, _WRITTEN, cells.STATUS_CODES.get(word, -1)
        if re.fullmatch(r"[-_:.,0\s]+", text):
            return math.nan, _WRITTEN, -1
    raise InputError("that is not a time. Write h:mm:ss or mm:ss, or leave it empty.")
