"""A delimited text file, gzipped or not, to a table of cells."""

import csv
import io
import itertools
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fairjax.arrays import Integers
from fairjax.errors import InputError
from fairjax.reading import limits
from fairjax.reading.cells import vocabulary
from fairjax.reading.faults import Faults
from fairjax.reading.formats import text
from fairjax.reading.formats.header import CLOCK, ROWS, Header, Location
from fairjax.strings import TEXT, with_text

_HEADER_BYTES = 100_000
_SEPARATORS = ",;\t|"
_OPTIONAL = vocabulary.REMARKS | {""}


def read(path: Path, header: Header, encoding: str | None, faults: Faults) -> pd.DataFrame:
    """Return the cells below the header, indexed by their row in the file. Ragged rows are noted in `faults`."""
    content = text.read(path, encoding).encode()
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    separator, found, start = _find_header(content[:_HEADER_BYTES].decode(errors="ignore"), path, header)
    width, numeric, content = len(found.cells), header.numeric(found.cells), content[start:]
    limits.require_shape(path, content.count(b"\n"), width)
    widths = _widths(content, separator, path, found)
    widest = int(widths.max(initial=width))
    limits.require_shape(path, len(widths), widest)
    table = _plain_cells(content, separator, width, numeric) if np.all(widths == width) else None
    table = _cells(content, separator, widest, numeric, path) if table is None else table
    table.index += found.above + 1
    if np.any(widths != width):
        table = _without_shifted_cells(table, widths, width, faults)
    return table.iloc[:, :width].set_axis(found.cells, axis="columns")


def _cells(content: bytes, separator: str, widest: int, numeric: Collection[int], path: Path) -> pd.DataFrame:
    """Return the cells as text or, in a column that may be `numeric` and is, as numbers."""
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                io.BytesIO(content),
                sep=separator,
                names=range(widest),
                index_col=False,
                dtype={position: str for position in range(widest) if position not in numeric},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        raise InputError(f"{path} is not valid CSV; look for an unclosed quote. ({str(error).strip()})") from None
    return with_text(cells)


def _plain_cells(content: bytes, separator: str, width: int, numeric: Collection[int]) -> pd.DataFrame | None:
    """Return what `_cells` does, several times sooner, or None if the rows have quotes, padding or numbers to read."""
    marks = (b'"', b"\0", b"\n ", f"{separator} ".encode())
    if width < 2 or not content[:1].strip() or any(mark in content for mark in marks):
        return None
    names = [str(position) for position in range(width)]
    cells = arrow_csv.read_csv(
        pa.BufferReader(content),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        arrow_csv.ParseOptions(delimiter=separator),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
        ),
    )
    columns: dict[int, Any] = {position: pd.array(each, dtype=TEXT) for position, each in enumerate(cells.columns)}
    for position in numeric:
        if not len(filled := cells.column(position).drop_null()):
            columns[position] = np.full(len(cells), np.nan)
        elif ":" not in filled[0].as_py():
            return None
    return pd.DataFrame(columns, copy=False)


def _widths(content: bytes, separator: str, path: Path, header: Location) -> Integers:
    """Return the number of cells in each row."""
    # If quotes come in pairs with no separator or line break between them, the separators need only be counted.
    marks = content.translate(None, bytes(set(range(256)) - set(f'{separator}\n"'.encode()))).replace(b'""', b"")
    if b'"' not in marks:
        ends = np.flatnonzero(np.frombuffer(marks + b"\n" * (content[-1:] not in b"\n"), np.uint8) == ord("\n"))
        return np.diff(ends, prepend=-1)
    rows, widths, lines = csv.reader(io.StringIO(content.decode()), delimiter=separator, skipinitialspace=True), [], 0
    try:
        for row in rows:
            # A cell may span lines, but one that holds a whole row's separators has swallowed the rows below it.
            if rows.line_num > lines + 1 and "".join(row).count(separator) >= max(len(header.cells) - 1, 2):
                raise csv.Error
            widths.append(len(row))
            lines = rows.line_num
    except csv.Error:
        raise InputError(
            f"{path}, row {header.above + len(widths) + 1}: an unclosed quote runs on into the rows below. Remove it."
        ) from None
    return np.array(widths, np.intp)


def _without_shifted_cells(table: pd.DataFrame, widths: Integers, width: int, faults: Faults) -> pd.DataFrame:
    """Blank the times of the rows whose cells do not stand under their headers, and note those rows.

    Programs add and drop separators at the end of a line freely, so a row's length alone shows nothing. It is ragged
    if it has text past the header, or if it is of an unusual length and has times and words in each other's columns.
    """
    ragged = table.iloc[:, width:].notna().any(axis=1).to_numpy(copy=True)
    usual = width if np.any(widths == width) else np.bincount(widths).argmax()
    regular, odd, first_timed = table[widths == usual][:2000], (widths != usual) & (widths > 2), None
    for position in range(width):
        cells, known = table[position][odd].astype(TEXT), regular[position].dropna().astype(TEXT)
        share = known.str.match(CLOCK, na=False).mean() if len(known) else np.nan
        if share > 0.5:
            first_timed = position
            words = cells.str.contains("[1-9A-Za-z]", na=False) & ~cells.str.match(CLOCK, na=False)
            ragged[odd] |= (words & ~_is_status(cells.where(words))).to_numpy(bool) & (widths[odd] > usual)
            break
        if share == 0:
            ragged[odd] |= cells.str.match(CLOCK, na=False).to_numpy(bool)
    if 2 * ragged.sum() > np.count_nonzero(widths > 1):
        raise InputError(
            f"{faults.source}, row {table.index[ragged][0]}: more cells than the header has, as in most rows. Give "
            "each column a header, and put quotes around cells that hold the separator, as a town's name may."
        )
    faults.note_rows(
        table.index[ragged], "its cells do not stand under the headers, as when a name holds the separator"
    )
    table.iloc[np.flatnonzero(ragged), first_timed or 1 :] = np.nan
    return table


def _is_status(cells: pd.Series) -> Any:
    return cells.map(vocabulary.plain, na_action="ignore").isin([*vocabulary.STATUSES, *vocabulary.MISSING])


def _find_header(top: str, path: Path, header: Header) -> tuple[str, Location, int]:
    """Return the separator, the header, and the byte offset of the first row of results."""

    def split(separator: str) -> tuple[list[list[str]], list[int]]:
        lines, rows, ends = io.StringIO(top), [], [0]
        for cells in itertools.islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), 2 * ROWS):
            rows.append(cells)
            ends.append(lines.tell())
        return rows, ends

    tried = {separator: split(separator) for separator in _SEPARATORS if separator in top or separator == ","}
    located = {separator: header.locate(rows) for separator, (rows, _) in tried.items()}
    separator = max(located, key=lambda separator: located[separator].score)
    found, (rows, ends) = located[separator], tried[separator]
    if not found.score:
        raise header.refusal(path, max((rows for rows, _ in tried.values()), key=lambda rows: sum(map(len, rows))))
    widths = [len(cells) for cells in rows[found.above :] if len(cells) > 2 and cells != found.cells]
    if len(widths) > 2 and set(widths) == {len(found.cells) - 1} and vocabulary.plain(found.cells[-1]) not in _OPTIONAL:
        raise InputError(
            f"{path}: the header has {len(found.cells)} cells and the rows below it {widths[0]}, so the columns may "
            "stand under the wrong names. Remove the header that has no column."
        )
    return separator, found, len(top[: ends[found.above]].encode())
