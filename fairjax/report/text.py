"""Lines of text that a terminal prints as they are, and that a page sets as headings and tables."""

from collections.abc import Sequence
from typing import Self

import pandas as pd

from fairjax.reading import format_duration

_WORST_PARAMETERS = 6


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


class Folded(str):
    """Lines that a page folds away under their `summary`, unless it has no answer. A terminal prints them all."""

    summary: str
    lines: Sequence[str]

    def __new__(cls, summary: str, lines: Sequence[str]) -> Self:
        folded = super().__new__(cls, "\n".join(lines))
        folded.summary, folded.lines = summary, lines
        return folded


def listed(items: Sequence[str]) -> str:
    """Join the items as in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def span(lower: float, upper: float) -> str:
    """Write an interval of times, which are given in seconds."""
    return f"{format_duration(lower)} to {format_duration(upper)}" if upper > lower else "-"


def worst_parameters(summary: pd.DataFrame, label: str = "The sampler's table, for a statistician") -> list[str]:
    """Tabulate the rows of a sampled fit's `summary` that have the fewest effective draws, folded under a `label`."""
    lines = [["parameter", "mean", "SD", "effective draws", "R-hat"]]
    for name, row in summary.sort_values("ess").head(_WORST_PARAMETERS).iterrows():
        lines.append([name, f"{row['mean']:.4g}", f"{row['sd']:.3g}", f"{row['ess']:,.0f}", f"{row['rhat']:.3f}"])
    meaning = "The parameters with the fewest effective draws. Each needs over 1,000, and an R-hat under 1.01."
    return [Folded(label, [meaning, Table(lines)])]
