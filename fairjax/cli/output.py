"""Tables as text and as JSON, and plots as files, for any command."""

import contextlib
import logging
import math
import os
import re
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fairjax.errors import InputError
from fairjax.reading import format_duration, to_csv, writing

_PARAMETERS = 6
# The columns of times that fairjax adds to a table. A difference, which may be negative, has no form as a clock time.
_TIMES = re.compile(
    r"(finish|lower|upper|q[\d.]+|standard|time|usual|predicted|start|typical|average_runner|(fair_)?total)_s"
)


def rows(frame: pd.DataFrame) -> dict[str, Any]:
    """Each row by its label, with null for what JSON has no number for."""
    frame = frame.replace([math.inf, -math.inf], math.nan)
    return frame.astype(object).where(frame.notna(), None).to_dict("index")


class Heading(str):
    """A line that a page sets as a heading."""

    heading = True


class Table(str):
    """Text in columns, the first to the left and the others to the right. It keeps its `cells` for a page."""

    cells: Sequence[Sequence[str]]

    def __new__(cls, cells: Sequence[Sequence[str]]) -> Self:
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ("   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells)
        table = super().__new__(cls, "\n".join(lines))
        table.cells = cells
        return table


def listed(items: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def span(lower: float, upper: float) -> str:
    """An interval of times."""
    return f"{format_duration(lower)} to {format_duration(upper)}" if upper > lower else "-"


def parameters(fit: Any, level: float) -> list[str]:
    """A sampled fit's parameters and their checks, for a page."""
    if not fit.sampled:
        return []
    lines = [["parameter", "mean", "SD", "effective draws", "R-hat"]]
    for name, row in fit.summary(level).sort_values("ess").head(_PARAMETERS).iterrows():
        lines.append([name, f"{row['mean']:.4g}", f"{row['sd']:.3g}", f"{row['ess']:,.0f}", f"{row['rhat']:.3f}"])
    return [
        "The parameters with the fewest effective draws. Each needs over 1,000, and an R-hat under 1.01.",
        Table(lines),
    ]


def for_people(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with each time in seconds also as `h:mm:ss`, under a header such as `finish_hms`."""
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
    """A table as a file, whole or not at all."""
    writing.write_csv(frame, path)
    logging.getLogger("fairjax").info("Wrote %s to %s.", what, path)


def write_plots(figures: Mapping[str, Any], folder: Path) -> None:
    """Each figure as NAME.png."""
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
