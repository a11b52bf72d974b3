"""A delimited text file to a table of cells under its header row."""

import csv
import gzip
import io
import itertools
import logging
import re
import warnings
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.results import vocabulary
from fairjax.results.columns import Column

MAX_BYTES = 512 * 2**20
MAX_CELLS = 100_000_000
MAX_COLUMNS = 1_000
_HEADER_ROWS, _HEADER_BYTES = 50, 100_000
_SEPARATORS = ",;\t|"
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SUMMARIES = [
    form + end for word in vocabulary.SUMMARIES for form in (word, word.title(), word.upper()) for end in ("", ":")
]

FRAME = "The table"


class Header(NamedTuple):
    """How to know the header row: it is the first with the highest `score`, which runs from 0 to 1.

    `missing` is the error if no row scores, and `numeric` gives the columns of a header that may be read as numbers.
    """

    score: Callable[[list[str]], float]
    missing: str
    numeric: Callable[[list[str]], Collection[int]] = lambda row: ()


def read_table(path: Path, header: Header) -> pd.DataFrame:
    """The cells below the header, indexed by their row in the file."""
    content = _utf8(path)
    separator, row, headers, end = _find_header(content[:_HEADER_BYTES].decode(errors="ignore"), path, header)
    width = len(headers)
    if width > MAX_COLUMNS or width * content.count(b"\n") > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")
    numeric = header.numeric(headers)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            # One spare column takes a trailing separator, or shows that a row is too long.
            table = pd.read_csv(
                io.BytesIO(content[end:]),
                sep=separator,
                names=range(width + 1),
                index_col=False,
                dtype={position: str for position in range(width + 1) if position not in numeric},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserWarning:
        raise _too_long(path, row + 1) from None
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise _too_long(path, row + int(line[1])) from None
        raise InputError(f"{path} is not valid CSV; look for an unclosed quote. ({str(error).strip()})") from None
    table.index += row + 1
    if (spilled := table.pop(width).dropna()).size:
        raise _too_long(path, spilled.index[0])
    return table.set_axis(headers, axis="columns")


def without_other_rows(table: pd.DataFrame, timed: Column, source: str) -> pd.DataFrame:
    """A file's rows without the empty ones, repeats of the header, totals, and lines of text such as a footer."""
    filled = table.notna().to_numpy()
    count, times = filled.sum(axis=1), table.iloc[:, timed.position]
    other = np.zeros(len(table), bool)
    if times.dtype.kind == "O":
        other |= times.isin([timed.header, table.columns[timed.position]]).to_numpy()
    if (first := table.iloc[:, 0]).dtype.kind == "O":
        other |= first.isin(_SUMMARIES).to_numpy()
    if (alone := filled[:, 0] & (count == 1)).any():
        other[alone] = ~first[alone].astype(str).str.match(r"[\d:.,]+$").to_numpy()
    if other.any():
        rows = ", ".join(map(str, table.index[other][:5])) + (", ..." if other.sum() > 5 else "")
        logging.getLogger("fairjax").warning(
            "%s: skipped what is not an athlete, such as a repeated header or a total (%s in all: row %s).",
            source,
            other.sum(),
            rows,
        )
    return table if (keep := (count > 0) & ~other).all() else table[keep]


def _too_long(path: Path, row: int) -> InputError:
    return InputError(
        f"{path}, row {row}: more cells than the header has. Put quotes around any that hold the separator."
    )


def _utf8(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB, unpacked.")
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not CSV text. Save it as CSV in UTF-8; a gzipped file's name must end in .gz.")
    return str(match).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").encode()


def _find_header(text: str, path: Path, header: Header) -> tuple[str, int, list[str], int]:
    """The separator, and the number, cells and closing byte offset of the header row."""
    best, found = 0.0, None
    for separator in _SEPARATORS:
        lines = io.StringIO(text)
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for number, cells in enumerate(itertools.islice(rows, _HEADER_ROWS), 1):
            if (score := header.score(cells)) > best:
                best, found = score, (separator, number, cells, len(text[: lines.tell()].encode()))
                if score == 1:
                    return found
    if found is None:
        raise InputError(f"{path}: {header.missing}" if text.strip() else f"{path} is empty.")
    return found
