"""The tables of a saved web page to a table of cells. Nothing that the page links to is fetched."""

from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.errors import InputError
from fairjax.reading import limits
from fairjax.reading.formats import sheets, text
from fairjax.reading.formats.header import Header


def read(path: Path, header: Header, encoding: str | None, wanted: str | None) -> pd.DataFrame:
    """Return the cells below the header, from the one table that has such a header.

    Tables are named by number, from 1.
    """
    import lxml.html

    content = text.read(path, encoding).encode()
    with text.opening(path, "a web page"):
        page = lxml.html.document_fromstring(content, lxml.html.HTMLParser(encoding="utf-8", huge_tree=True))
    for element in page.xpath("//script | //style"):
        element.drop_tree()
    for element in page.iter("br"):
        element.tail = f" {element.tail or ''}"
    tables = {str(number): _rows(table, path) for number, table in enumerate(page.xpath("//table[not(.//table)]"), 1)}
    if not tables:
        cause = "fixed-width text is not read" if page.xpath("//pre") else "a script may fill it in only in a browser"
        raise InputError(f"{path} has no table: {cause}. Paste the results into a spreadsheet, and save it as CSV.")
    return sheets.choose(path, tables, header, wanted)[1]


def _rows(table: Any, path: Path) -> sheets.Rows:
    rows: sheets.Rows = []
    merged: list[sheets.Range] = []
    covered: dict[int, int] = {}  # for a column, the last row that a cell above spans
    width = 0
    for number, line in enumerate(table.iter("tr")):
        row: list[str] = []
        rows.append(row)
        for cell in line.iterchildren("td", "th"):
            while covered.get(len(row), -1) >= number:
                row.append("")
            down, across = (_span(cell, name) for name in ("rowspan", "colspan"))
            if down or across:
                merged.append(((number, len(row)), (number + down, len(row) + across)))
                covered |= dict.fromkeys(range(len(row), len(row) + across + 1), number + down)
            row += [" ".join(cell.text_content().split()), *[""] * across]
            limits.require_shape(path, len(rows), width := max(width, len(row)))
    rows = [row + [""] * (width - len(row)) for row in rows]
    sheets.unmerge(rows, merged)
    return rows


def _span(cell: Any, name: str) -> int:
    """Return how many further rows or columns a cell takes."""
    given = cell.get(name, "").strip()
    return max(int(given) - 1, 0) if given.isdecimal() and len(given) < 6 else 0
