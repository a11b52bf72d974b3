"""Rows of text to a table, for the formats that can hold several: a workbook's sheets, or a page's tables."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from fairjax.errors import InputError
from fairjax.reading import limits
from fairjax.reading.formats.header import ROWS, Header
from fairjax.strings import TEXT

Rows = list[list[str]]
# The first and the last cell of a merged range, each as its row and column.
Range = tuple[tuple[int, int], tuple[int, int]]


def choose(path: Path, sheets: Mapping[str, Rows], header: Header, wanted: str | None) -> tuple[str, pd.DataFrame]:
    """Return the name and the table of the sheet that is `wanted`, or else of the one that has such a header."""
    if wanted is not None and wanted not in sheets:
        raise InputError(f"{path} has no sheet {wanted!r}. Its sheets are {', '.join(sheets)}.")
    sheets = {name: rows for name, rows in sheets.items() if wanted in (None, name)}
    found = {name: location for name, rows in sheets.items() if (location := header.locate(rows)).score}
    if not found:
        raise header.refusal(path, [row for rows in sheets.values() for row in rows[:ROWS]])
    if len(found) > 1:
        raise InputError(
            f"{path} has several tables of results: {', '.join(found)}. Choose one with `Hints(sheet=...)`."
        )
    ((name, (_, headers, above)),) = found.items()
    rows = sheets[name][above:]
    width = max(map(len, [headers, *rows]))
    limits.require_shape(path, len(rows), width)
    headers, *rows = (cells + [""] * (width - len(cells)) for cells in (headers, *rows))
    table = pd.DataFrame(rows, pd.RangeIndex(above + 1, above + 1 + len(rows)), headers, dtype=TEXT)
    return name, table.where(table != "")


def unmerge(rows: Rows, ranges: Iterable[Range]) -> None:
    """Write out merged cells in place. The rows must be equally long.

    A cell that spans rows holds for each of them. One that spans columns holds for the first alone, unless it heads
    a second row of headers, as Swim does over Time and Rank. The two rows then become one.
    """
    groups: dict[int, list[range]] = {}
    for (top, left), (bottom, right) in ranges:
        if top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
            if right > left and top == bottom and top + 1 < len(rows):
                groups.setdefault(top, []).append(range(left, min(right + 1, len(rows[top]))))
    for top, spans in groups.items():
        upper, lower = rows[top], rows[top + 1]
        below = [lower[position] for span in spans for position in span]
        if sum(map(bool, upper)) > 1 and all(re.match(r"[^\W\d]|\d+ ?[kKm]", cell) for cell in below):
            rows[top], rows[top + 1] = [""] * len(upper), [own or over for own, over in zip(lower, upper, strict=True)]
            for span in spans:
                for position in span:
                    rows[top + 1][position] = _joined(upper[span.start], lower[position])


def _joined(group: str, own: str) -> str:
    """Return a header under a heading. One such as Splits, over the legs' own names, adds nothing."""
    generic = re.fullmatch(r"(split|time|result|athlete|runner|participant|leg)s?( times)?", group.lower())
    return own if generic else f"{group} {own}".strip()
