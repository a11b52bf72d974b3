"""A file's bytes as text, and the errors of the libraries that read files."""

import contextlib
import gzip
import json
import logging
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from fairjax.errors import InputError
from fairjax.reading import limits
from fairjax.reading.faults import NoTableError

_UNICODE = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CODE_PAGES = {"cp1252": "Windows-1252 (Western)", "cp1250": "Windows-1250 (Central European)"}
# Names are too short for the library to tell the two code pages apart, so it is left to spellings that are Polish.
_POLISH = re.compile(r"[ĄŁŚŹŻ][a-zóęąA-Z]|[a-zó][ąłźż]|ńsk|ś[cćlmnw]")


@contextlib.contextmanager
def opening(path: Path, kind: str) -> Iterator[None]:
    """Turn any error into one that names the file. The libraries raise a dozen kinds on a damaged one."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except InputError:
        raise
    except Exception as error:
        place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        cause = getattr(error, "strerror", None) or f"it is not {kind}, or it is damaged{place}"
        raise InputError(f"Cannot read {path}: {cause}.") from error


def read(path: Path, encoding: str | None) -> str:
    """Return the text of a file, which may be gzipped.

    If it was taken to be in a Windows code page, the log says which.
    """
    with opening(path, "gzipped text"), (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read(limits.MAX_BYTES + 1)
    limits.require_size(path, len(content))
    try:
        text = content.decode(encoding) if encoding else _detected(content, path)
    except (LookupError, ValueError) as error:
        raise InputError(f"Cannot read {path} as {encoding}: {error}.") from None
    if text is None or "\0" in text:
        raise InputError(
            f"{path} is not text. A gzipped file's name must end in .gz, a workbook's in .xlsx, .xls or .ods, and a "
            "Parquet file's in .parquet. Give an unusual encoding with `Hints(encoding=...)`."
        )
    if not text or text.isspace():
        raise NoTableError(f"{path} is empty.")
    return text.removeprefix("\ufeff")


def _detected(content: bytes, path: Path) -> str | None:
    matches = list(charset_normalizer.from_bytes(content, cp_isolation=[*_UNICODE, *_CODE_PAGES], threshold=1.0))
    # Text that is valid UTF-8 is so by design, however odd a short file's names look to the library.
    matches.sort(key=lambda match: match.encoding != "utf_8" or b"\0" in content)
    if not matches or matches[0].encoding in _UNICODE:
        return str(matches[0]) if matches else None
    best = max(matches, key=lambda match: (bool(_POLISH.search(str(match))), match.encoding == "cp1252"))
    logging.getLogger("fairjax").info(
        "%s: took the text to be in %s. If names look wrong, give another with `Hints(encoding=...)`, as in "
        "cp1250 or cp1252.",
        *(path, _CODE_PAGES["cp1252" if "cp1252" in best.could_be_from_charset else "cp1250"]),
    )
    return str(best)
