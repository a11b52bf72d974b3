"""Tidy frames as CSV."""

import csv
import io
import re
from typing import Any

import numpy as np
import pandas as pd

# A spreadsheet runs a cell that starts with one of these, unless it is only a signed number or time.
_FORMULA = re.compile(r"(?![-+]?[\d:.,]*$)\s*[=+\-@\t\r]")


def to_csv(frame: pd.DataFrame) -> str:
    """CSV text, in which a cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    columns = []
    for _, cells in frame.items():
        codes, distinct = pd.factorize(cells)
        columns.append(np.array([*map(_cell, distinct.tolist()), ""], object)[codes].tolist())
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, frame.columns))
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return f"'{value}" if _FORMULA.match(str(value)) else str(value)
