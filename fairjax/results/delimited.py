"""A delimited text file, gzipped or not, to a table of cells."""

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
from fairjax.results import limits, vocabulary
from fairjax.results.header import ROWS, Header

_HEADER_BYTES = 100_000
_SEPARATORS = ",;\t|"
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read(path: Path, header: Header, encoding: str | None) -> pd.DataFrame:
    """The cells below the header, indexed by their row in the file."""
    content = _utf8(path, encoding)
    separator, row, headers, end = _find_header(content[:_HEADER_BYTES].decode(errors="ignore"), path, header)
    width = len(headers)
    limits.require_shape(path, content.count(b"\n"), width)
    numeric, body = header.numeric(headers), io.BytesIO(content)
    body.seek(end)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            # One spare column takes a trailing separator, or shows that a row is too long.
            table = pd.read_csv(
                body,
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
        f"{path}, row {row}: more cells than the header has. Put quotes around any that hold the separator, "
        "as a town's name may."
    )


def _utf8(path: Path, encoding: str | None) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(limits.MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    limits.require_size(path, len(content))
    try:
        decoded = (
            content.decode(encoding)
            if encoding
            else charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
        )
    except (LookupError, ValueError) as error:
        raise InputError(f"Cannot read {path} as {encoding}: {error}.") from None
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(
            f"{path} is not CSV text. A gzipped file's name must end in .gz, a workbook's in .xlsx (save an older one "
            "again) and a Parquet file's in .parquet. Give an unusual encoding with --encoding."
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").encode()


def _find_header(text: str, path: Path, header: Header) -> tuple[str, int, list[str], int]:
    """The separator, and the number, cells and closing byte offset of the header row."""

    def split(separator: str) -> list[tuple[list[str], int]]:
        lines = io.StringIO(text)
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [(cells, lines.tell()) for cells in itertools.islice(rows, 2 * ROWS)]

    tried = {separator: split(separator) for separator in _SEPARATORS if separator in text or separator == ","}
    found = {separator: header.best(cells for cells, _ in rows) for separator, rows in tried.items()}
    separator = max(found, key=lambda separator: found[separator][0])
    (score, above), rows = found[separator], tried[separator]
    if not score:
        firsts = (next((cells for cells, _ in rows if "".join(cells).strip()), None) for rows in tried.values())
        raise header.refusal(path, max(filter(None, firsts), key=len, default=None))
    headers, end = rows[above]
    widths = [len(cells) for cells, _ in rows[above + 1 :] if len(cells) > 2 and cells != headers]
    if len(widths) > 2 and set(widths) == {len(headers) - 1} and vocabulary.plain(headers[-1]) not in _OPTIONAL:
        raise InputError(
            f"{path}: the header has {len(headers)} cells and the rows below it {len(headers) - 1}, so the columns may "
            "stand under the wrong names. Remove the header that has no column."
        )
    return separator, above + 1, headers, len(text[:end].encode())


_OPTIONAL = vocabulary.REMARKS | {""}
