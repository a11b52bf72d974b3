"""Tidy frames as CSV that opens rightly in a spreadsheet."""

import re
from typing import Any

import numpy as np
import pandas as pd

from fairjax.files import PathLike, replacing
from fairjax.reading.cells.units import format_duration

# A spreadsheet runs a cell that starts with one of these signs, full-width or not, unless it is only a signed number or
# time. Where its separator is not a comma, a cell also starts after a semicolon, a tab or a line break.
_FORMULA = re.compile(
    r"""(?:^|(?<=[;\t\r\n]))(?![-+]?[\d:.,]*\Z)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=[\t\r])"""
)
_QUOTED = re.compile(r'[,"\r\n]')
_SPECIAL = r'[,";\t\r\n=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]'


def to_csv(frame: pd.DataFrame) -> str:
    """Return CSV text, in which whatever a spreadsheet would run as a formula gets an apostrophe before it."""
    columns = []
    for _, cells in frame.items():
        codes, distinct = pd.factorize(cells)
        texts = np.array([*distinct.tolist(), ""], object)
        # Most text needs no care, and that is quicker to find for a whole column at once.
        plain = isinstance(distinct.dtype, pd.StringDtype) and distinct.dtype.storage == "pyarrow"
        special = np.flatnonzero(distinct.str.contains(_SPECIAL)) if plain else np.arange(len(distinct))
        texts[special] = [*map(_cell, texts[special])]
        columns.append(texts[codes].tolist())
    lines = [",".join(map(_cell, frame.columns)), *map(",".join, zip(*columns, strict=True)), ""]
    return "\n".join(lines)


def for_excel(text: str) -> str:
    """Return a file's text with the byte-order mark without which Excel garbles accents. Plain ASCII is spared it."""
    return text if text.isascii() else f"\ufeff{text}"


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table as a file, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_bytes(for_excel(to_csv(frame)).encode(errors="replace"))


def with_clock_times(frame: pd.DataFrame, headers: dict[str, str]) -> pd.DataFrame:
    """Return the table with some columns of seconds again as `h:mm:ss`, each under its new name in `headers`.

    They come last, so that a program which counts columns is not disturbed.
    """
    added = {}
    for name, seconds in frame.items():
        if name in headers and seconds.dtype.kind == "f":
            codes, distinct = pd.factorize(seconds.round())
            added[headers[name]] = pd.array([*map(format_duration, distinct.tolist()), None], dtype="str").take(codes)
    return pd.concat([frame, pd.DataFrame(added, frame.index)], axis="columns")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, int):
        return str(value)
    text = _FORMULA.sub("'", str(value))
    return '"' + text.replace('"', '""') + '"' if _QUOTED.search(text) else text
