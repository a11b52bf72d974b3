"""The table of `validate`, as plain data and as text."""

import math
from typing import Any

import pandas as pd

from fairjax.pacing.validation import MINUTES
from fairjax.report import plain
from fairjax.report.text import Table

_MEASURES = {
    "mae_s": ("mean absolute error, minutes", ".2f"),
    "coverage": ("covered", ".1%"),
    "brier_skill": ("Brier skill", ".3f"),
    "worst_decile_gap": ("worst gap by decile", ".1%"),
    "dropouts_listed": ("drop-outs an hour late who are listed", ".1%"),
    "finishers_listed": ("finishers who are listed", ".2%"),
    "relative_error": ("error in arrivals by quarter hour", ".1%"),
}


def to_dict(table: pd.DataFrame) -> dict[str, Any]:
    """Give the settings of the validation, and the rows of its `table` under `errors`."""
    return table.attrs | {"errors": plain.records(table)}


def as_lines(table: pd.DataFrame) -> list[str]:
    """Write the `table` for people, in minutes."""
    lines = [["runners", "method", "n", "MAE", "MSE", *(f"<={n}" for n in MINUTES), "covered", "width"]]
    for row in table.to_dict("records"):
        group = f"age {row['group']}" if row["by"] == "age" else row["group"]
        cells = [f"{row['runners']:,}", f"{row['mae_s'] / 60:.2f}", f"{row['mse_s2'] / 3600:.1f}"]
        cells += [f"{row[f'within_{n}_min']:.0%}" for n in MINUTES]
        cells += ["-", "-"] if math.isnan(row["coverage"]) else [f"{row['coverage']:.1%}", f"{row['width_s'] / 60:.1f}"]
        lines.append([group, row["method"], *cells])
    heading = f"Errors in minutes, the shares within so many minutes, and {table.attrs['level']:.0%} intervals"
    return [heading, "", Table(lines)]


def live_lines(table: pd.DataFrame) -> list[str]:
    """Write the `table` of `validate_live` for people."""
    lines = [["question", "measure", "value", "cases"]]
    for question, measure, value, count in table.itertuples(index=False):
        words, form = _MEASURES[measure]
        lines.append([question, words, format(value / 60 if measure == "mae_s" else value, form), f"{count:,}"])
    return [f"The live answers of the default method, with {table.attrs['level']:.0%} intervals", "", Table(lines)]
