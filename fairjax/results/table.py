"""A delimited text file to a table of cells under its header row."""

import csv
import gzip
import io
import itertools
import re
import warnings
import zlib
from pathlib import Path

import charset_normalizer
import pandas as pd

from fairjax.errors import InputError
from fairjax.results.columns import candidates
from fairjax.results.tidy import leg_names

MAX_BYTES = 512 * 2**20
MAX_CELLS = 100_000_000
MAX_COLUMNS = 1_000
_HEADER_ROWS, _HEADER_BYTES = 50, 100_000
_SEPARATORS = ",;\t|"
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]

NO_LEGS = (
    "found no header naming two or more legs. Head the time columns Swim, Bike and Run, "
    "or LEG_s beside LEG_km for other legs."
)


def read_table(path: Path) -> pd.DataFrame:
    """The cells below the header, indexed by their row in the file. Those whose header has a unit may be numbers."""
    content = _utf8(path)
    separator, row, headers, end = _find_header(content[:_HEADER_BYTES].decode(errors="ignore"), path)
    width = len(headers)
    if width > MAX_COLUMNS or width * content.count(b"\n") > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")
    numeric = {column.position for columns in candidates(headers).values() for column in columns if column.unit}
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


def _find_header(text: str, path: Path) -> tuple[str, int, list[str], int]:
    """The separator, and the number, cells and closing byte offset of the first row that names two legs."""
    for separator in _SEPARATORS:
        lines = io.StringIO(text)
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for number, cells in enumerate(itertools.islice(rows, _HEADER_ROWS), 1):
            if len(leg_names(candidates(cells))) > 1:
                return separator, number, cells, len(text[: lines.tell()].encode())
    raise InputError(f"{path}: {NO_LEGS}" if text.strip() else f"{path} is empty.")
