"""Tidy frames as CSV that opens rightly in a spreadsheet."""

import functools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairjax.arrays import Floats
from fairjax.files import PathLike, replacing
from fairjax.reading.cells.units import HOUR, format_duration
from fairjax.strings import TEXT

# A spreadsheet runs a cell that starts with one of these signs, full-width or not, unless it is only a signed number or
# time. Where its separator is not a comma, a cell also starts after a semicolon, a tab or a line break.
_FORMULA = re.compile(
    r"""(?:^|(?<=[;\t\r\n]))(?![-+]?[\d:.,]*\Z)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=[\t\r])"""
)
_QUOTED = re.compile(r'[,"\r\n]')
# This finds all that `_FORMULA` does and little else, in a form that Arrow can search a whole column for.
_SUSPECT = r"(?:^|[;\t\r\n])[^\pL\pN]*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|^[\t\r]"
_DIGITS = 10
# This many rows are written at a time, since their cells take far more memory than their text.
_ROWS = 2**16
_TEXT = pa.large_string()


def to_csv(frame: pd.DataFrame) -> str:
    """Return CSV text, in which whatever a spreadsheet would run as a formula gets an apostrophe before it."""
    header = ",".join(map(_cell, frame.columns)) + "\n"
    if frame.empty:
        return header
    return "".join([header, *(_lines(frame.iloc[start : start + _ROWS]) for start in range(0, len(frame), _ROWS))])


def _lines(frame: pd.DataFrame) -> str:
    """Return the CSV text of some rows."""
    columns = [_column(cells) for _, cells in frame.items()]
    columns[-1] = _joined(columns[-1], pa.scalar("\n", _TEXT), separator="")
    lines = _joined(*columns, separator=",")
    size = np.frombuffer(lines.buffers()[1], np.int64)[len(lines)]
    return str(memoryview(lines.buffers()[2])[:size], "utf-8", "surrogatepass")


def for_excel(text: str) -> str:
    """Return a file's text with the byte-order mark without which Excel garbles accents. Plain ASCII is spared it."""
    return text if text.isascii() else f"\ufeff{text}"


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """Return the content of a table's file."""
    return for_excel(to_csv(frame)).encode(errors="replace")


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table as a file, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_bytes(csv_bytes(frame))


def with_clock_times(frame: pd.DataFrame, headers: dict[str, str]) -> pd.DataFrame:
    """Return the table with some columns of seconds again as `h:mm:ss`, each under its new name in `headers`.

    They come last, so that a program which counts columns is not disturbed.
    """
    added = {}
    for name, seconds in frame.items():
        if name in headers and seconds.dtype.kind == "f":
            added[headers[name]] = pd.array(_clock_times(seconds.to_numpy(float, na_value=np.nan)), dtype=TEXT)
    return pd.concat([frame, pd.DataFrame(added, frame.index)], axis="columns")


def _clock_times(seconds: Floats) -> pa.Array:
    """Return what `format_duration` does for each of the `seconds` [row], or null where there are none."""
    codes, whole = pd.factorize(np.round(seconds))
    usual = (whole >= 0) & (whole < 1e15)
    hours, rest = np.divmod(np.where(usual, whole, 0).astype(np.int64), HOUR)
    texts = _joined(pa.array(hours).cast(_TEXT), _within_hour().take(rest), separator="")
    return _replaced(texts, ~usual, map(format_duration, whole[~usual].tolist())).take(pa.array(codes, mask=codes < 0))


@functools.cache
def _within_hour() -> pa.Array:
    return pa.array([format_duration(second).removeprefix("0") for second in range(HOUR)], _TEXT)


def _column(cells: pd.Series) -> pa.Array:
    """Return what `_cell` does for each of the cells [row], or null for one that is missing."""
    if isinstance(cells.dtype, pd.StringDtype) and cells.dtype.storage == "pyarrow":
        return _texts(_as_text(cells))
    if cells.dtype.kind in "iu" and not isinstance(cells.dtype, pd.CategoricalDtype | pd.SparseDtype):
        return _as_text(cells)
    codes, distinct = pd.factorize(cells)
    if distinct.dtype.kind == "f":
        texts = _numbers(distinct.to_numpy(float))
    else:
        texts = _encoded(map(_cell, distinct.tolist()))
    return texts.take(pa.array(codes, mask=codes < 0))


def _as_text(cells: pd.Series) -> pa.Array:
    """Return the cells in an array of their own, which shares no buffer with the column's other rows."""
    texts = pa.array(cells).cast(_TEXT)
    return pa.concat_arrays(texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts])


def _numbers(values: Floats) -> pa.Array:
    """Format numbers. Arrow writes the fewest digits that read back, which is right unless they are too many."""
    texts, sizes = pa.array(values).cast(_TEXT), np.abs(values)
    other = ~((sizes >= 1e-4) & (sizes < 10**_DIGITS) & (np.asarray(pc.binary_length(texts)) <= _DIGITS + 1))
    return _replaced(texts, other, map(_cell, values[other].tolist()))


def _texts(texts: pa.Array) -> pa.Array:
    """Guard and quote text. Most needs neither, and that is quicker to find for a whole column at once."""
    content = texts.buffers()[2].to_pybytes() if texts.buffers()[2] else b""
    guarded = texts
    if any(mark in content for mark in (b",", b'"', b"\r", b"\n")):
        quote = pa.scalar('"', _TEXT)
        quoted = _joined(quote, pc.replace_substring(texts, '"', '""'), quote, separator="")
        guarded = pc.if_else(pc.match_substring_regex(texts, _QUOTED.pattern), quoted, texts)
    # Every full-width sign starts with the last of these bytes.
    if any(mark in content for mark in b"=+-@\t\r\xef"):
        suspect = pc.match_substring_regex(texts, _SUSPECT).fill_null(False)
        guarded = _replaced(guarded, np.asarray(suspect), map(_cell, texts.filter(suspect).to_pylist()))
    return guarded


def _replaced(texts: pa.Array, mask: Any, others: Iterable[str]) -> pa.Array:
    return pc.replace_with_mask(texts, pa.array(mask), _encoded(others)) if mask.any() else texts


def _encoded(texts: Iterable[str]) -> pa.Array:
    """Return texts as an array, also where one has half of a surrogate pair, as a file's name may."""
    return pa.array([text.encode(errors="surrogatepass") for text in texts], pa.large_binary()).view(_TEXT)


def _joined(*columns: Any, separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*columns, pa.scalar(separator, _TEXT), null_handling="replace")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.{_DIGITS}g}"
    if isinstance(value, int):
        return str(value)
    text = _FORMULA.sub("'", str(value))
    return '"' + text.replace('"', '""') + '"' if _QUOTED.search(text) else text
