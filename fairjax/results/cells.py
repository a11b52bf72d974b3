"""A column's cells to numbers or statuses. Each distinct cell is parsed once."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairjax.errors import InputError
from fairjax.results import vocabulary
from fairjax.results.columns import Column
from fairjax.results.units import number, parse_distance

STATUS_NAMES = ("dns", "dnf", "finished", "dq")
STATUS_CODES = {word: STATUS_NAMES.index(name) for word, name in vocabulary.STATUSES.items()}

THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
COMMA = "its comma may mark thousands or decimals. Write the number without it, or with a point."

_BARE = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
_SPACE_IN_NUMBER = re.compile(r"(?<=\d)\s(?=\d{3}\b)")


def bare(cell: Any) -> float | None:
    """A number with no unit of its own; None if the cell is something else."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return float(cell)
    return number(text) if _BARE.fullmatch(text := _SPACE_IN_NUMBER.sub("", str(cell).strip())) else None


def kilometres(cells: pd.Series, column: Column, source: str) -> NDArray[np.float64]:
    """Distances in kilometres. Zero is missing."""

    def parse(cell: Any) -> float:
        if (value := bare(cell)) is None:
            return math.nan if vocabulary.plain(cell) in vocabulary.MISSING else parse_distance(cell)
        if column.unit is None and value != 0:
            raise InputError("a bare number needs a unit. Put one in the header, as in swim_km or swim_mi.")
        return value * (column.unit or 1)

    if column.unit and cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan) * column.unit
    else:
        values = each(cells, column, source, parse, np.float64("nan"))
    refuse(values > 1e9, cells, column, source, "that is too large.")
    refuse(values < 0, cells, column, source, "a distance cannot be negative.")
    values[values == 0] = np.nan
    return values


def statuses(cells: pd.Series, column: Column, source: str) -> NDArray[np.int8]:
    """A status column's words, as positions in STATUS_NAMES; -1 where blank."""

    def parse(cell: Any) -> int:
        if (word := vocabulary.plain(cell)) in STATUS_CODES or word in vocabulary.MISSING | vocabulary.APART:
            return STATUS_CODES.get(word, -1)
        raise InputError("that is not a known status. Use finished, DNF, DNS or DQ, or --column ignore=HEADER.")

    return each(cells, column, source, parse, np.int8(-1))


def place_words(table: pd.DataFrame, others: Collection[str] = ()) -> Iterator[NDArray[np.int8]]:
    """The status words in each column of places, or with `others` as header, as positions in STATUS_NAMES, or -1."""
    for position, header in enumerate(table.columns):
        if (
            vocabulary.plain(header) in (*vocabulary.PLACES, *others)
            and (cells := table.iloc[:, position]).dtype.kind == "O"
        ):
            codes, distinct = pd.factorize(cells.where(cells.astype(str).str.contains("[A-Za-z]")))
            yield np.array([*(STATUS_CODES.get(vocabulary.plain(cell), -1) for cell in distinct), -1], np.int8)[codes]


def each(cells: pd.Series, column: Column, source: str, parse: Callable[[Any], Any], blank: np.generic) -> Any:
    """`parse` of each cell, with its errors placed; `blank` where there is no cell."""
    codes, distinct = pd.factorize(cells)
    parsed = []
    for code, cell in enumerate(distinct.tolist()):
        try:
            parsed.append(parse(cell))
        except InputError as error:
            refuse(codes == code, cells, column, source, str(error))
    return np.array([*parsed, blank], blank.dtype)[codes]


def refuse(wrong: NDArray[np.bool_], cells: pd.Series, column: Column, source: str, reason: str) -> None:
    """Raise an error that places the first wrong cell, if there is one."""
    if wrong.any():
        row = wrong.argmax()
        place = f"{source}, row {cells.index[row]}, column {column.header!r}"
        raise InputError(f"{place} holds {str(cells.iloc[row])[:60]!r}: {reason}") from None
