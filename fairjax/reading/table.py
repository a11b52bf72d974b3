"""A file of any kind, or a frame, as a table of cells under its header."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fairjax.files import PathLike
from fairjax.reading.cells import vocabulary
from fairjax.reading.cells.units import KILOMETRES, SECONDS
from fairjax.reading.faults import FRAME, Faults, some_rows
from fairjax.reading.formats import delimited, html, parquet, records, workbook
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import Hints
from fairjax.reading.sources import Resolved, Source, resolve
from fairjax.strings import TEXT

_WORKBOOKS, _PARQUET = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".parquet", ".pq")
_JSON, _HTML = (".json", ".jsonl", ".ndjson"), (".html", ".htm")
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "")
# Files of these kinds as often hold prose as a table.
PROSE_SUFFIXES = (".txt", "", *_JSON, *_HTML)
SUFFIXES = (*TEXT_SUFFIXES, *_WORKBOOKS, *_PARQUET, *_JSON, *_HTML)
_SUMMARIES = [
    form + end for word in vocabulary.SUMMARIES for form in (word, word.title(), word.upper()) for end in ("", ":")
]


def read_table(source: Source, header: Header, hints: Hints) -> tuple[pd.DataFrame, Faults]:
    """Read a file or a frame as a table of cells.

    Args:
        source: The path of a file, whose suffix tells its format, or a pandas, Polars or Arrow table.
        header: How to know the header among a file's first rows.
        hints: Overrides for the reading.

    Returns:
        The table, in which a file's rows are indexed by their number; and its faults so far, which also hold its name.
    """
    resolved = resolve(source)
    if isinstance(resolved, pd.DataFrame):
        return resolved, Faults(FRAME)
    path, faults = Path(resolved).expanduser(), Faults(str(resolved))
    header = header._replace(numbered=header.numbered or hints.numbered)
    if (suffix := suffix_of(path)) in _PARQUET:
        return parquet.read(path), faults
    if suffix in _WORKBOOKS:
        table = workbook.read(path, header, hints.sheet)
    elif suffix in _JSON + _HTML:
        table = (records if suffix in _JSON else html).read(path, header, hints.encoding, hints.sheet)
    else:
        table = delimited.read(path, header, hints.encoding, faults)
    return _without_units(table, faults.source), faults


def readers(source: Resolved, header: Header, hints: Hints) -> dict[str, Callable[[], tuple[pd.DataFrame, Faults]]]:
    """Return a function that does what `read_table` does for each sheet of a workbook, by the sheet's name.

    Any other source has one such function, under an empty name.
    """
    if isinstance(source, pd.DataFrame) or suffix_of(source) not in _WORKBOOKS:
        return {"": partial(read_table, source, header, hints)}
    header = header._replace(numbered=header.numbered or hints.numbered)
    sheets = workbook.read_each(Path(source).expanduser(), header, hints.sheet)

    def read(sheet: str) -> tuple[pd.DataFrame, Faults]:
        faults = Faults(f"{source}, sheet {sheet!r}" if len(sheets) > 1 else str(source))
        return _without_units(sheets[sheet](), faults.source), faults

    return {sheet: partial(read, sheet) for sheet in sheets}


def suffix_of(path: PathLike) -> str:
    """Return the suffix that tells a file's format, in lower case."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _without_units(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """If the first row gives the columns' units, move those of bare numbers into the headers and drop the row."""
    cells = table.iloc[0] if len(table) else pd.Series()
    units = ["" if pd.isna(cell) else vocabulary.plain(cell) for cell in cells]
    # A dash stands under a column that has no unit. A lone letter may be a result, such as the sex H.
    if not set(units) <= vocabulary.UNITS | {""} or (cells.count() < 2 and max(map(len, units), default=0) < 2):
        return table
    logging.getLogger("fairjax").info("%s: took row %s for the columns' units.", source, table.index[0])
    headers = [
        f"{header} ({unit})" if unit in SECONDS | KILOMETRES and not str(header).endswith(")") else header
        for header, unit in zip(table.columns, units, strict=True)
    ]
    return table.iloc[1:].set_axis(headers, axis="columns")


def without_other_rows(table: pd.DataFrame, timed: int, faults: Faults, names_first: bool = False) -> pd.DataFrame:
    """Return a file's rows without the empty ones, repeats of the header, totals, and lines of text such as a footer.

    `timed` is the position of a column of times. With `names_first`, a lone first cell is an athlete with no results.
    What was skipped is noted in `attrs["breaks"]`: each row's number, and its text if it may be a title.
    """
    if faults.source == FRAME:
        return table
    filled = table.notna().to_numpy()
    count, times, first = filled.sum(axis=1), table.iloc[:, timed], table.iloc[:, 0]
    other, title = np.zeros((2, len(table)), bool)
    if times.dtype.kind == "O":
        other |= times.isin([table.columns[timed], str(table.columns[timed]).strip()]).to_numpy()
    if first.dtype.kind == "O":
        other |= first.isin(_SUMMARIES).to_numpy()
        if not names_first and table.shape[1] > 1 and (alone := filled[:, 0] & (count == 1)).any():
            texts = first[alone].astype(TEXT)
            cell = texts.map(vocabulary.plain).isin([*vocabulary.STATUSES, *vocabulary.SEXES])
            title[alone] = ~(cell | texts.str.match(r"[A-Za-z]{0,2}[\d:.,]+$", na=False)).to_numpy()
    ragged = faults.rows(table.index)
    if (other := (other | title) & ~ragged).any():
        logging.getLogger("fairjax").warning(
            "%s: skipped what is not an athlete, such as a repeated header or a total (%s in all: row %s).",
            *(faults.source, other.sum(), some_rows(table.index, other)),
        )
    kept = table if (keep := ((count > 0) | ragged) & ~other).all() else table[keep]
    kept.attrs["breaks"] = dict(zip(table.index[other][:1000], first.where(title)[other], strict=False))
    return kept
