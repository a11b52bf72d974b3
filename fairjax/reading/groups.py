"""Rows that belong together, found quickly among millions."""

from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers


def members(group: Integers, among: Any) -> dict[int, Integers]:
    """Return the rows of each `group` [row] that are in the mask `among` [row]. Groups with none are left out."""
    rows = np.flatnonzero(among)
    order = rows[np.argsort(group[rows], kind="stable")]
    parts = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
    return {int(group[part[0]]): part for part in parts if len(part)}


def medians(values: Floats) -> Floats:
    """Return the median of each column of `values` [row, column], none of which is missing."""
    ordered = np.sort(values.T)
    return (ordered[:, (len(values) - 1) // 2] + ordered[:, len(values) // 2]) / 2


def not_unique(values: Floats | Integers) -> Any:
    """Mark the `values` [row] that another row has too."""
    ordered = np.sort(values)
    return pd.Series(values).isin(ordered[1:][ordered[1:] == ordered[:-1]]).to_numpy()
