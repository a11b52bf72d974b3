"""Excel workbooks and Parquet files to tables of cells."""

import contextlib
import datetime
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.errors import InputError
from fairjax.results import limits
from fairjax.results.header import ROWS, Header

# Excel keeps a duration as a date, if its format has no [h]. It counts from here.
_EPOCH, _DURATIONS_END = datetime.datetime(1899, 12, 31), datetime.datetime(1900, 2, 1)


@contextlib.contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    """These libraries raise errors of a dozen kinds on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except InputError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"it is not {kind}, or it is damaged or has a password"
        raise InputError(f"Cannot read {path}: {cause}.") from error


def read_parquet(path: Path) -> pd.DataFrame:
    """The columns in their own types, with the rows numbered from 1."""
    from pyarrow import parquet

    with _reading(path, "a Parquet file"), path.open("rb") as file:
        about = parquet.read_metadata(file)
        columns = [about.schema.column(index) for index in range(about.num_columns)]
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        values = sum(group.column(index).num_values for group in groups for index in range(len(columns)))
        limits.require_shape(path, max(about.num_rows, values // max(len(columns), 1)), len(columns))
        limits.require_size(path, sum(group.total_byte_size for group in groups))
        # As dictionaries, since a long text that repeats would unpack to any size.
        texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
        table = parquet.ParquetFile(file, read_dictionary=texts).read().to_pandas()
    table = table.reset_index(drop=not any(table.index.names))
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def read_workbook(path: Path, header: Header, wanted: str | None) -> pd.DataFrame:
    """The cells below the header, as text, from the one sheet that has such a header."""
    import openpyxl

    with _reading(path, "an Excel workbook"):
        with zipfile.ZipFile(path) as archive:
            limits.require_size(path, sum(part.file_size for part in archive.infolist()), limits.MAX_WORKBOOK_BYTES)
        with contextlib.closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets if wanted in (None, sheet.title)}
            if not sheets:
                raise InputError(f"{path} has no sheet {wanted!r}. Its sheets are {', '.join(book.sheetnames)}.")
            tops = {name: list(itertools.islice(_rows(sheet, path), ROWS)) for name, sheet in sheets.items()}
            found = {name: best[1] for name, rows in tops.items() if (best := header.best(rows))[0]}
            if not found:
                raise header.refusal(path, next((row for rows in tops.values() for row in rows if row), None))
            if len(found) > 1:
                raise InputError(f"{path} has results on the sheets {', '.join(found)}. Choose one with --sheet.")
            ((name, above),) = found.items()
            headers, *rows = itertools.islice(_rows(sheets[name], path), above, None)
    width = max(map(len, [headers, *rows]))
    for cells in (headers, *rows):
        cells += [""] * (width - len(cells))
    table = pd.DataFrame(rows, pd.RangeIndex(above + 2, above + 2 + len(rows)), headers, dtype="str")
    return table.where(table != "")


def _rows(sheet: Any, path: Path) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # which some programs state wrongly
    widest = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [*map(_text, values)]
        while cells and not cells[-1]:
            cells.pop()
        limits.require_shape(path, number, widest := max(widest, len(cells)))
        yield cells


def _text(value: Any) -> str:
    """A cell as a CSV file would have it."""
    if isinstance(value, datetime.datetime):
        if value >= _DURATIONS_END:
            return str(value).removesuffix(" 00:00:00")
        value = value - _EPOCH
    if isinstance(value, datetime.timedelta) and value.days >= 0:
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return "" if value is None else str(value).strip()
