"""Tables as text and as JSON, and plots as files, for any command."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fairjax.errors import InputError
from fairjax.files import replacing
from fairjax.results import format_duration, to_csv

_PARAMETERS = 6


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


def write_csv(frame: pd.DataFrame, path: Path, what: str) -> None:
    """A table as a file, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(to_csv(frame), encoding="utf-8")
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
