"""Tables whose columns the user names, and their cells as labels, yes or no, and numbers."""

import logging
import math
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.results import cells, vocabulary
from fairjax.results.columns import Column
from fairjax.results.table import FRAME, Header, read_table, without_other_rows
from fairjax.results.units import SECONDS

Source: TypeAlias = PathLike | pd.DataFrame


def read_named(
    source: Source, names: Sequence[str], optional: Sequence[str] = ()
) -> tuple[pd.DataFrame, dict[str, Column], str]:
    """A table that has these columns, where each stands, and what to call the table. Case and spacing may differ."""
    if isinstance(source, pd.DataFrame):
        return source, _find(list(source.columns), names, optional, FRAME), FRAME
    wanted = set(map(vocabulary.plain, names))
    header = Header(
        score=lambda row: len(wanted.intersection(vocabulary.plain(cell[:200]) for cell in row)) / len(wanted),
        missing=f"found no header with the columns {', '.join(map(repr, names))}.",
    )
    table = read_table(Path(source).expanduser(), header)
    columns = _find(list(table.columns), names, optional, str(source))
    return without_other_rows(table, columns[names[0]], str(source)), columns, str(source)


def _find(headers: list[Any], names: Sequence[str], optional: Sequence[str], source: str) -> dict[str, Column]:
    found = {}
    for name in (*names, *optional):
        exact = [i for i, header in enumerate(headers) if str(header).strip() == name]
        matches = exact or [i for i, header in enumerate(headers) if vocabulary.plain(header) == vocabulary.plain(name)]
        if not matches and name in optional:
            continue
        if not matches:
            listed = ", ".join(repr(str(header)[:40]) for header in headers[:30])
            raise InputError(f"{source} has no column {name!r}. Its columns are {listed}.")
        if len(matches) > 1:
            raise InputError(f"{source} has {len(matches)} columns named {name!r}. Remove or rename all but one.")
        found[name] = Column(matches[0], str(headers[matches[0]]).strip())
    return found


def times(values: pd.Series, column: Column, source: str, unit: str | None) -> Floats:
    """Seconds. Bare numbers are in `unit`, or else in the one that ends the header."""
    stated = SECONDS.get(["", *vocabulary.plain(column.header).split()][-1])
    if unit is not None and unit not in SECONDS:
        raise InputError(f"The time unit must be s, min or h; got {unit!r}.")
    if unit and stated and SECONDS[unit] != stated:
        raise InputError(f"{source}: the header {column.header!r} names a unit, and it is not {unit}.")
    column = column._replace(unit=SECONDS[unit] if unit else stated)
    if column.unit == 3600 and values.dtype.kind == "O":
        short = values.astype(str).str.count(":").eq(1).to_numpy()
        cells.refuse(short, values, column, source, "that may be h:mm or mm:ss. Write h:mm:ss.")
    seconds = cells.seconds(values, column, source, "Give it with --time-unit (time_unit=): s, min or h.")
    cells.refuse(seconds < 0, values, column, source, "a time cannot be negative.")
    return seconds


def flags(values: pd.Series, column: Column, source: str, yes: str | None) -> Floats:
    """1, 0 or NaN, from words such as TRUE and no, or from whether a cell is the word `yes`."""

    def parse(cell: Any) -> float:
        word = key(_text(cell))
        if yes is not None and word == key(_text(yes)):
            return 1.0
        if vocabulary.plain(word) in vocabulary.UNKNOWN - ({"none"} if yes is not None else set()):
            return math.nan
        answer = "no" if yes is not None else vocabulary.ANSWERS.get(word.replace(",", "."))
        if answer is None:
            raise InputError("that is neither yes nor no. Name the value that means treated with --treated (treated=).")
        return float(answer == "yes")

    return cells.each(values, column, source, parse, np.float64("nan"))


def labels(values: pd.Series) -> Any:
    """Names as text, with spaces tidied; missing where a cell is blank or says NA."""
    codes, distinct = pd.factorize(values)
    texts = [_text(cell) for cell in distinct.tolist()]
    return pd.array([*(None if text in vocabulary.NO_NAME else text for text in texts), None], dtype="str").take(codes)


def numbers_or_labels(values: pd.Series, column: Column, source: str) -> Any:
    """Numbers if most of the cells are numbers, and otherwise labels. A categorical column is always labels."""
    if values.dtype.kind in "biuf":
        numbers = values.to_numpy(float, na_value=np.nan)
    else:
        texts = pd.Series(labels(values))
        numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float, na_value=np.nan)
        if isinstance(values.dtype, pd.CategoricalDtype) or 2 * np.isfinite(numbers).sum() <= texts.count():
            return texts.array
        words = np.isnan(numbers) & texts.notna().to_numpy()
        words[words] = ~texts[words].map(vocabulary.plain).isin(vocabulary.UNKNOWN)
        cells.refuse(words, values, column, source, "that is not a number, as the rest of the column is.")
        commas = texts.str.fullmatch(cells.THOUSANDS.pattern).to_numpy(bool)
        if not (texts.str.contains(",").to_numpy(bool) & ~commas).any():
            cells.refuse(commas, values, column, source, cells.COMMA)
    cells.refuse(np.abs(numbers) > 1e15, values, column, source, "that is too large.")
    return numbers


def key(label: str) -> str:
    """What two spellings of one name have in common."""
    return label.casefold()


def levels(names: pd.Series, what: str) -> tuple[Any, list[str]]:
    """Each row's level, and the levels in order of name. Names that differ only in case are one, as first spelt."""
    codes, distinct = pd.factorize(names)
    spellings = distinct.tolist()
    _, first, merged = np.unique(np.array([*map(key, spellings)], object), return_index=True, return_inverse=True)
    if len(first) < len(spellings):
        other = int(np.flatnonzero(first[merged] != np.arange(len(spellings)))[0])
        logging.getLogger("fairjax").warning(
            "Names that differ only in case were taken as one %s, such as %r and %r (%s in all).",
            *(what, spellings[first[merged[other]]], spellings[other], len(spellings) - len(first)),
        )
    return merged[codes], [spellings[index] for index in first]


def positions(names: pd.Series, known: list[str]) -> Integers:
    """Where each name stands among the known levels; -1 if it is not one."""
    codes, distinct = pd.factorize(names)
    found = pd.Index([*map(key, known)]).get_indexer([key(_text(name)) for name in distinct.tolist()])
    return np.append(found, -1)[codes]


def _text(cell: Any) -> str:
    """A cell as one line of text. A whole number loses the .0 that a column with gaps gave it."""
    whole = isinstance(cell, float) and cell.is_integer()
    return " ".join(unicodedata.normalize("NFC", str(int(cell) if whole else cell)).replace("\0", "").split())
