"""Excel and OpenDocument workbooks to tables of cells."""

import datetime
import logging
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from fairjax.errors import InputError
from fairjax.reading import limits
from fairjax.reading.formats import sheets
from fairjax.reading.formats.header import Header
from fairjax.reading.formats.text import opening

# Excel keeps a duration as a date, if its format has no [h]. It counts from here.
_EPOCH, _DURATIONS_END = datetime.datetime(1899, 12, 31), datetime.datetime(1900, 2, 1)
# In a sheet's XML: a cell with content far to the right or far down, and a formula with no value after it.
_FAR_CELL = re.compile(rb'<c r="(?:([A-Z]{3})\d+|[A-Z]+(\d{6,}))"[^>/]*>')
_UNCOMPUTED = re.compile(rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def read(path: Path, header: Header, wanted: str | None) -> pd.DataFrame:
    """Return the cells below the header, as text, from the one visible sheet that has such a header."""
    return _table(path, *_open(path, wanted), header, wanted)


def read_each(path: Path, header: Header, wanted: str | None) -> dict[str, Callable[[], pd.DataFrame]]:
    """Return a reader for every visible sheet, or for the one that is `wanted`. Each does what `read` does."""
    grids, uncomputed = _open(path, wanted)
    names = list(grids) if wanted is None else [wanted]
    return {name: partial(_table, path, grids, uncomputed, header, name) for name in names}


def _table(
    path: Path, grids: dict[str, sheets.Rows], uncomputed: dict[str, list[str]], header: Header, wanted: str | None
) -> pd.DataFrame:
    """Return the table in one sheet, and report its formulas that have no stored value."""
    name, table = sheets.choose(path, grids, header, wanted)
    if cells := uncomputed.get(name):
        _report_formulas(path, cells, table)
    return table


def _open(path: Path, wanted: str | None) -> tuple[dict[str, sheets.Rows], dict[str, list[str]]]:
    """Return each visible sheet's rows, which are empty if another is `wanted`, and its formulas with no value."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with opening(path, "a workbook without a password (if it is a saved web page, name it .html)"):
        limits.require_size(path, path.stat().st_size, limits.MAX_WORKBOOK_BYTES)
        uncomputed = _inspect(path) if zipfile.is_zipfile(path) else {}
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
                and (sheet.visible == SheetVisibleEnum.Visible or sheet.name == wanted)
            ]
            merges = path.suffix.lower() != ".ods"  # the library does not read those of OpenDocument
            grids = {
                name: _rows(book.get_sheet_by_name(name, load_merged_cells=merges), path, merges)
                if wanted in (None, name)
                else []
                for name in names
            }
    return grids, uncomputed


def _rows(sheet: Any, path: Path, merges: bool) -> sheets.Rows:
    last_row, last_column = sheet.end or (0, 0)
    limits.require_shape(path, last_row + 1, last_column + 1)
    rows = [[*map(_text, values)] for values in sheet.to_python(skip_empty_area=False)]
    sheets.unmerge(rows, (sheet.merged_cell_ranges or ()) if merges else ())
    return rows


def _inspect(path: Path) -> dict[str, list[str]]:
    """Refuse an archive that would take too much memory. Gives each sheet's formulas that have no stored value."""
    with zipfile.ZipFile(path) as archive:
        limits.require_size(path, sum(part.file_size for part in archive.infolist()), limits.MAX_WORKBOOK_BYTES)
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
        found = {}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            part = parts.get(next((value for key, value in sheet.items() if key.endswith("}id")), None), "")
            content = archive.read(part) if part in archive.namelist() else b""
            # The library holds the whole rectangle of a sheet in memory, however few of its cells are filled.
            for letters, row in _FAR_CELL.findall(content):
                limits.require_shape(path, int(row or 1), _column_number(letters.decode()))
            found[sheet.get("name", "")] = [cell.decode() for cell in _UNCOMPUTED.findall(content)]
        return found


def _column_number(cell: str) -> int:
    """Return the column of a cell such as AB12, counted from 1."""
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(cell.rstrip("0123456789")[::-1]))


def _report_formulas(path: Path, cells: list[str], table: pd.DataFrame) -> None:
    """Say which formulas were never calculated. It is an error if they leave a column with no value at all."""
    message = (
        f"{path}: formulas have no stored value ({len(cells):,} in all: {', '.join(cells[:5])}), so they read as "
        "blank. Open the workbook in a spreadsheet program and save it again, or delete those cells."
    )
    filled = table.notna().any().tolist()
    columns = {number for number in map(_column_number, cells) if number <= len(filled)}
    if any(not filled[number - 1] and table.columns[number - 1] for number in columns):
        raise InputError(message)
    logging.getLogger("fairjax").warning("%s", message)


def _text(value: Any) -> str:
    """Return a cell as a CSV file would have it."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.date):
        moment = value if isinstance(value, datetime.datetime) else datetime.datetime.combine(value, datetime.time())
        if moment >= _DURATIONS_END:
            return str(value).removesuffix(" 00:00:00")
        value = moment - _EPOCH
    if isinstance(value, datetime.timedelta) and value.days >= 0:
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return str(value).strip()
