"""A column's cells to seconds, kilometres or tidy words. Each distinct cell is parsed once."""

import datetime
import math
import re
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairjax.errors import InputError
from fairjax.results import vocabulary
from fairjax.results.columns import Column
from fairjax.results.units import number, parse_distance, written_seconds

STATUS_NAMES = ("dns", "dnf", "finished", "dq")
_STATUS_CODES = {word: STATUS_NAMES.index(name) for word, name in vocabulary.STATUSES.items()}

THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
COMMA = "its comma may mark thousands or decimals. Write the number without it, or with a point."

_BARE = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
_SPACE_IN_NUMBER = re.compile(r"(?<=\d)\s(?=\d{3}\b)")


def seconds(
    cells: pd.Series, column: Column, source: str, remedy: str = "Put one in the header, as in swim_s or swim_min."
) -> NDArray[np.float64]:
    """Times in seconds. Zero, dashes and words such as DNF are missing. `remedy` says how to give a missing unit."""

    def parse(cell: Any) -> float:
        if isinstance(cell, datetime.timedelta):
            return cell.total_seconds()
        text = str(cell).strip()
        if column.unit == 1 and THOUSANDS.fullmatch(text):
            raise InputError(COMMA)
        if (value := _bare(cell, column, remedy)) is not None:
            return value
        if (value := written_seconds(text)) is not None:
            return value
        if (word := vocabulary.plain(text)) in vocabulary.MISSING or word in vocabulary.STATUSES:
            return math.nan
        raise InputError("that is not a time. Write h:mm:ss or mm:ss, or leave it empty.")

    return _measures(cells, column, source, parse)


def kilometres(cells: pd.Series, column: Column, source: str) -> NDArray[np.float64]:
    """Distances in kilometres. Zero is missing."""

    def parse(cell: Any) -> float:
        if (value := _bare(cell, column, "Put one in the header, as in swim_km or swim_mi.")) is not None:
            return value
        return math.nan if vocabulary.plain(cell) in vocabulary.MISSING else parse_distance(cell)

    values = _measures(cells, column, source, parse)
    refuse(values < 0, cells, column, source, "a distance cannot be negative.")
    return values


def statuses(cells: pd.Series, column: Column, source: str) -> NDArray[np.int8]:
    """A status column's words, as positions in STATUS_NAMES; -1 where blank."""

    def parse(cell: Any) -> int:
        if (word := vocabulary.plain(cell)) in _STATUS_CODES or word in vocabulary.MISSING:
            return _STATUS_CODES.get(word, -1)
        raise InputError("that is not a known status. Use finished, DNF, DNS or DQ, or rename the column.")

    return each(cells, column, source, parse, np.int8(-1))


def status_words(cells: pd.Series) -> NDArray[np.int8]:
    """The status words that stand in a column of times or places, as positions in STATUS_NAMES; -1 elsewhere."""
    codes, distinct = pd.factorize(cells)
    words = [vocabulary.plain(cell) if str(cell).strip()[:1].isalpha() else "" for cell in distinct.tolist()]
    return np.array([_STATUS_CODES.get(word, -1) for word in [*words, ""]], np.int8)[codes]


def sexes(cells: pd.Series) -> Any:
    """M, F or X; any other word stays as typed."""
    codes, distinct = pd.factorize(cells)
    words = [vocabulary.plain(cell) for cell in distinct]
    # Beside H for hombre, M is mujer.
    meanings = vocabulary.SEXES | ({"m": "F"} if "h" in words and "f" not in words else {})
    return pd.array([*map(meanings.get, words, distinct), None], dtype="str").take(codes)


def _bare(cell: Any, column: Column, remedy: str) -> float | None:
    """A number with no unit of its own, in the header's unit; None if the cell is something else."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        value = float(cell)
    elif _BARE.fullmatch(text := _SPACE_IN_NUMBER.sub("", str(cell).strip())):
        value = number(text)
    else:
        return None
    if column.unit is None and value != 0:
        raise InputError(f"a bare number needs a unit. {remedy}")
    return value * (column.unit or 1)


def _measures(cells: pd.Series, column: Column, source: str, parse: Callable[[Any], float]) -> NDArray[np.float64]:
    if column.unit and cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan) * column.unit
    else:
        values = each(cells, column, source, parse, np.float64("nan"))
    refuse(np.abs(values) > 1e9, cells, column, source, "that is too large.")
    values[values == 0] = np.nan
    return values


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
