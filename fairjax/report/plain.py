"""Tables as plain data, which `json.dumps` takes."""

import math
from typing import Any

import pandas as pd


def rows(frame: pd.DataFrame) -> dict[str, Any]:
    """Give each row under its label, with None for what JSON has no number for."""
    return _finite(frame).to_dict("index")


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Give the rows in order, without their labels, and with None for what JSON has no number for."""
    return _finite(frame).to_dict("records")


def _finite(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.replace([math.inf, -math.inf], math.nan)
    return frame.astype(object).where(frame.notna(), None)
