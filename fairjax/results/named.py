"""Tables whose columns the user names, and their cells as labels, yes or no, and numbers."""

import logging
import math
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.results import cells, durations, vocabulary
from fairjax.results.columns import Column
from fairjax.results.header import Header
from fairjax.results.hints import NO_HINTS, Hints, find, matching
from fairjax.results.table import Source, read_table, without_other_rows
from fairjax.results.units import SECONDS


def read_named(
    source: Source, names: Sequence[str], optional: Sequence[str] = (), hints: Hints = NO_HINTS
) -> tuple[pd.DataFrame, dict[str, Column], str]:
    """A table that has these columns, where each stands, and what to call the table. Case and spacing may differ."""
    wanted = set(map(vocabulary.plain, names))
    header = Header(
        score=lambda row: len(wanted.intersection(vocabulary.plain(cell[:200]) for cell in row)),
        missing=f"found no header with the columns {', '.join(map(repr, names))}.",
    )
    table, called = read_table(source, header, hints)
    headers = list(table.columns)
    found = {name: find(headers, name, called) for name in (*names, *filter(partial(matching, headers), optional))}
    columns = {name: Column(position, str(headers[position]).strip()) for name, position in found.items()}
    return without_other_rows(table, found[names[0]], called), columns, called


def times(values: pd.Series, column: Column, source: str, unit: str | None) -> Floats:
    """Seconds. Bare numbers are in `unit`, or else in the one that ends the header."""
    column = column._replace(unit=SECONDS.get(["", *vocabulary.plain(column.header).split()][-1]))
    seconds = durations.seconds(values, column, source, Hints(time_unit=unit).unit)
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
