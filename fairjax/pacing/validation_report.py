"""The table of `validate`, as plain data and as text."""

import math
from typing import Any

import pandas as pd

from fairjax.pacing.validation import MINUTES
from fairjax.report import plain
from fairjax.report.text import Table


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
