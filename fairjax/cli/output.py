"""Printing answers as text, JSON or CSV, and writing tables and plots as files, for any command."""

import contextlib
import json
import logging
import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.cli import wording
from fairjax.errors import InputError
from fairjax.files import replacing
from fairjax.reading import to_csv, writing

# The columns of times that fairjax adds to a table. A difference, which may be negative, has no form as a clock time.
_TIMES = re.compile(
    r"(finish|(overall_|next_)?(lower|upper)|q[\d.]+|standard|time|usual|predicted|start|typical|average_runner"
    r"|(fair_)?total|next|arrival|last|due|late|from)_s"
)


def print_json(answer: Mapping[str, Any]) -> None:
    """Print a result's plain data."""
    print(json.dumps(answer, indent=2, allow_nan=False))


def print_lines(lines: Iterable[str]) -> None:
    """Print an answer for people."""
    print(*wording.for_command(lines), sep="\n")


def for_people(frame: pd.DataFrame) -> pd.DataFrame:
    """Give the table with each time in seconds also as `h:mm:ss`, under a header such as `finish_hms`."""
    times = [name for name in frame.columns if _TIMES.fullmatch(str(name))]
    headers = {name: f"{name.removesuffix('_s')}_hms" for name in times}
    frame = frame.rename(columns={name: f"input_{name}" for name in headers.values()})
    return writing.with_clock_times(frame, headers)


def print_csv(frame: pd.DataFrame) -> None:
    """Print a table. A file that it is sent to starts as `write_csv` would start it; a pipe gets the text alone."""
    text = to_csv(frame)
    with contextlib.suppress(OSError):  # a stream need not be a file at all
        target = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(target.st_mode) and not target.st_size:
            text = writing.for_excel(text)
    sys.stdout.write(text)


def write_csv(frame: pd.DataFrame, path: Path, what: str) -> None:
    """Write a table to `path`, whole or not at all, and log `what` was written."""
    write_bytes(path, writing.csv_bytes(frame))
    log_written(path, what)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file's `content` to `path`, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def log_written(path: Path, what: str) -> None:
    """Log `what` was written to `path`."""
    logging.getLogger("fairjax").info("Wrote %s to %s.", what, path)


def write_plots(figures: Mapping[str, Any], folder: Path) -> None:
    """Write each of the `figures` to the `folder`, as NAME.png."""
    from fairjax.report.style import save

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    for name, figure in figures.items():
        save(figure, folder / f"{name}.png")
    logging.getLogger("fairjax").info(
        "Wrote %s to %s.", ", ".join(f"{name}.png" for name in figures) or "nothing", folder
    )
