"""A file of any kind, or a DataFrame, as a table of cells under its header."""

import logging
import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.results import binary, delimited, vocabulary
from fairjax.results.header import Header
from fairjax.results.hints import Hints

Source: TypeAlias = PathLike | pd.DataFrame

FRAME = "The table"
_SUMMARIES = [
    form + end for word in vocabulary.SUMMARIES for form in (word, word.title(), word.upper()) for end in ("", ":")
]


def read_table(source: Source, header: Header, hints: Hints) -> tuple[pd.DataFrame, str]:
    """The table, and what to call it. A file's rows are indexed by their number in it."""
    if isinstance(source, pd.DataFrame):
        return source, FRAME
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Results must be a DataFrame or the path of a file; got {type(source).__name__}.")
    path = Path(source).expanduser()
    if path.suffix.lower() in (".parquet", ".pq"):
        return binary.read_parquet(path), str(source)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return binary.read_workbook(path, header, hints.sheet), str(source)
    return delimited.read(path, header, hints.encoding), str(source)


def without_other_rows(table: pd.DataFrame, timed: int, source: str, names_first: bool = False) -> pd.DataFrame:
    """A file's rows without the empty ones, repeats of the header, totals, and lines of text such as a footer.

    `timed` is the position of a column of times. With `names_first`, a lone first cell is an athlete with no results.
    What was skipped is noted in `attrs["breaks"]`: each row's number, and its text if it may be a title.
    """
    if source == FRAME:
        return table
    filled = table.notna().to_numpy()
    count, times, first = filled.sum(axis=1), table.iloc[:, timed], table.iloc[:, 0]
    other, title = np.zeros((2, len(table)), bool)
    if times.dtype.kind == "O":
        other |= times.isin([table.columns[timed], str(table.columns[timed]).strip()]).to_numpy()
    if first.dtype.kind == "O":
        other |= first.isin(_SUMMARIES).to_numpy()
        if not names_first and table.shape[1] > 1 and (alone := filled[:, 0] & (count == 1)).any():
            texts = first[alone].astype(str)
            cell = texts.map(vocabulary.plain).isin([*vocabulary.STATUSES, *vocabulary.SEXES])
            title[alone] = ~(cell | texts.str.match(r"[A-Za-z]{0,2}[\d:.,]+$")).to_numpy()
    if (other := other | title).any():
        logging.getLogger("fairjax").warning(
            "%s: skipped what is not an athlete, such as a repeated header or a total (%s in all: row %s).",
            *(source, other.sum(), some_rows(table.index, other)),
        )
    kept = table if (keep := (count > 0) & ~other).all() else table[keep]
    kept.attrs["breaks"] = dict(zip(table.index[other][:1000], first.where(title)[other], strict=False))
    return kept


def some_rows(index: pd.Index, rows: Any) -> str:
    """The first few rows of a mask, for a message."""
    return ", ".join(map(str, index[rows][:5])) + (", ..." if np.count_nonzero(rows) > 5 else "")
