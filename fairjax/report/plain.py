"""Tables as plain data, which `json.dumps` takes."""

import math
from typing import Any

import pandas as pd

LIMITS = ("median", "lower", "upper")


def rows(frame: pd.DataFrame) -> dict[str, Any]:
    """Give each row under its label, with None for what JSON has no number for."""
    return _finite(frame).to_dict("index")


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Give the rows in order, without their labels, and with None for what JSON has no number for."""
    return _finite(frame).to_dict("records")


def with_intervals(row: dict[str, Any]) -> dict[str, Any]:
    """Gather a row's `NAME_median`, `NAME_lower` and `NAME_upper` into an interval under `NAME`."""
    gathered: dict[str, Any] = {}
    for column, value in row.items():
        name, _, key = column.rpartition("_")
        if name and key in LIMITS:
            gathered.setdefault(name, {})[key] = value
        else:
            gathered[column] = value
    return gathered


def _finite(frame: pd.DataFrame) -> pd.DataFrame:
    cells = frame.astype(object)
    return cells.where(cells.notna() & ~cells.isin([math.inf, -math.inf]), None)
