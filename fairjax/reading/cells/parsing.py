"""A column's cells to numbers. Each distinct cell is parsed once."""

import math
import re
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.reading.cells import vocabulary
from fairjax.reading.cells.units import number, parse_distance
from fairjax.reading.faults import Faults
from fairjax.reading.tables.columns import Column

THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
COMMA = "its comma may mark thousands or decimals. Write the number without it, or with a point."

_BARE = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
_SPACE_IN_NUMBER = re.compile(r"(?<=\d)\s(?=\d{3}\b)")


def bare(cell: Any) -> float | None:
    """Parse a cell as a number with no unit of its own, or return None if it is something else."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return float(cell)
    return number(text) if _BARE.fullmatch(text := _SPACE_IN_NUMBER.sub("", str(cell).strip())) else None


def kilometres(cells: pd.Series, column: Column, faults: Faults) -> Floats:
    """Parse `cells` [row] as distances in kilometres. Zero is missing."""

    def parse(cell: Any) -> float:
        if (value := bare(cell)) is None:
            return math.nan if vocabulary.plain(cell) in vocabulary.MISSING else parse_distance(cell)
        if column.unit is None and value != 0:
            raise InputError("a bare number needs a unit. Put one in the header, as in swim_km or swim_mi.")
        return value * (column.unit or 1)

    if column.unit and cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan) * column.unit
    else:
        values = each(cells, column, faults, parse)
    faults.note_cells(values > 1e9, cells, column, "that is too large.")
    faults.note_cells(values < 0, cells, column, "a distance cannot be negative.")
    return np.where((values > 0) & (values <= 1e9), values, np.nan)


def each(cells: pd.Series, column: Column, faults: Faults, parse: Callable[[Any], float]) -> Floats:
    """Apply `parse` to the `cells` [row]. One that is blank gives NaN, as does one that is refused and noted."""
    codes, distinct = pd.factorize(cells)
    values = np.full(len(distinct) + 1, np.nan)
    for code, value in parsed(enumerate(distinct.tolist()), parse, codes, cells, column, faults).items():
        values[code] = value
    return values[codes]


def parsed(
    distinct: Iterable[tuple[int, Any]],
    parse: Callable[[Any], Any],
    codes: Integers,
    cells: pd.Series,
    column: Column,
    faults: Faults,
) -> dict[int, Any]:
    """Apply `parse` to some `distinct` values of the cells, and return the results by code.

    `codes` [row] number the `cells`' values. The cells that `parse` refuses are noted in `faults`.
    """
    values, refused = {}, dict[str, list[int]]()
    for code, cell in distinct:
        try:
            values[code] = parse(cell)
        except InputError as error:
            # A message that starts by quoting the cell is one reason for all such cells.
            refused.setdefault(str(error).replace(f"{cell!r} is", "that is", 1), []).append(code)
    for reason, wrong in refused.items():
        # An ambiguous comma stands in all the larger numbers, so their rows cannot just be left out.
        faults.note_cells(np.isin(codes, wrong), cells, column, reason, fatal=True if reason == COMMA else None)
    return values
