"""Tables whose columns the user names, and their cells as labels, yes or no, and numbers."""

import logging
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.reading.cells import durations, parsing, statuses, vocabulary
from fairjax.reading.cells.units import SECONDS
from fairjax.reading.faults import Faults
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import IGNORE, NO_HINTS, Hints, find_all, matching, numbered
from fairjax.reading.sources import Source, Sources, resolve_all, stack
from fairjax.reading.table import read_table, without_other_rows
from fairjax.reading.tables.columns import Column, candidates
from fairjax.reading.tables.tidy import passed_through
from fairjax.strings import TEXT

# One that ends a label, or ends a course's name in that of a race day such as `Boston. / 2019`.
_CLOSING_STOP = re.compile(r"(?<=[^. ])[.\u3002]{1,3}(?=$| / )")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")


def read_named(
    source: Sources, names: Sequence[str], optional: Sequence[str] = (), hints: Hints = NO_HINTS
) -> tuple[pd.DataFrame, dict[str, Column], Faults]:
    """Read a table whose columns the user names. Case and spacing may differ from the headers'.

    Args:
        source: A file or a table, or a list of them whose rows are taken together.
        names: The columns that must be there.
        optional: The columns that may be there.
        hints: A workbook's sheet, or a text file's encoding.

    Returns:
        The table of cells, the column that each name stands for, and the faults found so far.
    """
    sources = resolve_all(source)
    parts = [_read_one(each, names, optional, hints) for each in sources]
    if len(parts) == 1:
        return parts[0]
    tables, spellings = [], dict[str, str]()
    for table, columns, faults in parts:
        faults.report()
        # A named column takes its header from the first table that has it.
        respelt = {column.position: spellings.setdefault(name, column.header) for name, column in columns.items()}
        headers = [respelt.get(position, header) for position, header in enumerate(table.columns)]
        tables.append(pd.DataFrame(passed_through(table.set_axis(headers, axis="columns"), (), ()), table.index))
    return _read_one(stack(tables, sources), names, optional, hints)


def _read_one(
    source: Source, names: Sequence[str], optional: Sequence[str], hints: Hints
) -> tuple[pd.DataFrame, dict[str, Column], Faults]:
    header = Header(
        score=lambda row: sum(bool(matching(row, name)) for name in set(names or optional)),
        missing=f"found no header with the columns {', '.join(map(repr, names or optional))}.",
        numbered=numbered(names),
    )
    table, faults = read_table(source, header, hints)
    headers = list(table.columns)
    wanted = [*names, *filter(partial(matching, headers), optional)]
    found = dict(zip(wanted, find_all(headers, wanted, faults.source), strict=True))
    columns = {name: Column(position, str(headers[position]).strip()) for name, position in found.items()}
    return (without_other_rows(table, found[names[0]], faults) if names else table), columns, faults


def times(values: pd.Series, column: Column, faults: Faults, unit: str | None) -> durations.Times:
    """Return times in seconds. Bare numbers are in `unit`, or else in the one that ends the header."""
    column = column._replace(unit=SECONDS.get(["", *vocabulary.heading(column.header).split()][-1]))
    return durations.in_known_unit(values, column, faults, Hints(time_unit=unit).unit)


def status(table: pd.DataFrame, words: Any, used: Iterable[Column], hints: Hints, faults: Faults) -> Any:
    """Return the statuses [row] stated by the `words` among the times, and in the columns that are not `used`."""
    roles = hints.roles(list(table.columns))
    skipped = [*(column.position for column in used), *(position for position in roles if roles[position] == IGNORE)]
    others = Hints(columns={IGNORE: [f"#{position + 1}" for position in skipped]})
    return statuses.stated(
        table, candidates(list(table.columns), (), others).get("status", []), [words], others, faults
    )


def flags(values: pd.Series, column: Column, faults: Faults) -> Floats:
    """Parse words such as TRUE and no as 1, 0 or NaN [row]."""

    def parse(cell: Any) -> float:
        word = key(_text(cell))
        if vocabulary.plain(word) in vocabulary.UNKNOWN:
            return math.nan
        if (answer := vocabulary.ANSWERS.get(word.replace(",", "."))) is None:
            raise InputError("that is neither yes nor no. Name the value that means treated with `treated=...`.")
        return float(answer == "yes")

    return parsing.each(values, column, faults, parse)


def labels(values: pd.Series) -> Any:
    """Return names as text, with spaces tidied, or missing where a cell is blank or says NA."""
    if values.dtype.kind in "iu":
        return pd.array(pa.array(values).cast(pa.large_string()), dtype=TEXT)
    codes, distinct = pd.factorize(values)
    texts = [_text(cell) for cell in distinct.tolist()]
    return pd.array([*(None if text in vocabulary.NO_NAME else text for text in texts), None], dtype=TEXT).take(codes)


def numbers_or_labels(values: pd.Series, column: Column, faults: Faults) -> Any:
    """Return numbers if most of the cells are numbers, and otherwise labels. A categorical column is always labels."""
    if values.dtype.kind in "biuf":
        numbers = values.to_numpy(float, na_value=np.nan)
    else:
        texts = pd.Series(labels(values))
        numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float, na_value=np.nan)
        if isinstance(values.dtype, pd.CategoricalDtype) or 2 * np.isfinite(numbers).sum() <= texts.count():
            return texts.array
        words = np.isnan(numbers) & texts.notna().to_numpy()
        words[words] = ~texts[words].map(vocabulary.plain).isin(vocabulary.UNKNOWN)
        faults.note_cells(words, values, column, "that is not a number, as the rest of the column is.")
        commas = texts.str.fullmatch(parsing.THOUSANDS.pattern, na=False).to_numpy(bool)
        if not (texts.str.contains(",", na=False).to_numpy(bool) & ~commas).any():
            faults.note_cells(commas, values, column, parsing.COMMA, fatal=True)
    faults.note_cells(huge := np.abs(numbers) > 1e15, values, column, "that is too large.")
    return np.where(huge, np.nan, numbers)


def key(label: str) -> str:
    """Return what spellings of one name share, whatever their case, Unicode form, width or closing full stop."""
    if not label.isascii():
        label = _INVISIBLE.sub("", unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold()))
    return _CLOSING_STOP.sub("", label.lower()) if "." in label or not label.isascii() else label.lower()


def keys(names: pd.Series) -> pd.Series:
    """Return the `key` of each cell as a label, or missing where there is no label."""
    codes, distinct = pd.factorize(names)
    texts = [None if text in vocabulary.NO_NAME else key(text) for text in map(_text, distinct.tolist())]
    return pd.Series(pd.array([*texts, None], dtype=TEXT).take(codes), names.index)


def levels(names: pd.Series, what: str) -> tuple[Any, list[str]]:
    """Return each row's level, and the levels in order of name. Names with one `key` are one, as first spelt."""
    codes, distinct = pd.factorize(names)
    spellings = distinct.tolist()
    _, first, merged = np.unique(np.array([*map(key, spellings)], object), return_index=True, return_inverse=True)
    if len(first) < len(spellings):
        other = int(np.flatnonzero(first[merged] != np.arange(len(spellings)))[0])
        logging.getLogger("fairjax").warning(
            "Names that differ only in case or form were taken as one %s, such as %r and %r (%s in all).",
            *(what, spellings[first[merged[other]]], spellings[other], len(spellings) - len(first)),
        )
    return merged[codes], [spellings[index] for index in first]


def positions(names: pd.Series, known: list[str]) -> Integers:
    """Where each name stands among the known levels; -1 if it is not one."""
    codes, distinct = pd.factorize(names)
    # A saved fit may have two levels that share a key. Each then answers to its own spelling.
    places = {key(name): i for i, name in enumerate(known)} | {name.casefold(): i for i, name in enumerate(known)}
    texts = [_text(name) for name in distinct.tolist()]
    found = np.array([places.get(text.casefold(), places.get(key(text), -1)) for text in texts], np.intp)
    return np.append(found, -1)[codes]


def _text(cell: Any) -> str:
    """Return a cell as one line of text. A whole number loses the .0 that a column with gaps gave it."""
    whole = isinstance(cell, float) and cell.is_integer()
    return " ".join(unicodedata.normalize("NFC", str(int(cell) if whole else cell)).replace("\0", "").split())
