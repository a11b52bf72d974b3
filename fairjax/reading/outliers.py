"""Finishers whose times are both too far out to belong to their race, and enough by themselves to move its SD.

Neither test will do alone. In a field of hundreds the slowest real athletes each move an SD by over a quarter of its
standard error, and leaving them out would shrink it. In a field of thousands an improbable time moves nothing.
"""

import logging
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.reading import groups
from fairjax.reading.cells.units import format_duration

REASON = "an outlier that would move the answer"
# A time is improbable if a race of that size would have this many so far out, over all its legs.
_EXPECTED = 0.5
# It is influential if it moves its leg's SD by this many standard errors.
_INFLUENTIAL = 0.25
# Where there are many races, each has its chance of an improbable time, so one must also be this many SDs out.
_GROSS = 4.0
_LEAST_ROWS, _LEAST_SPREAD, _MOST_NAMED = 10, 0.04, 30
_DECILE = NormalDist().inv_cdf(0.9)


def find(times: Floats, race: Integers, among: Any, pooled: bool, many: bool = False) -> Any:
    """Return a mask of the outliers.

    Args:
        times: The legs' times [row, leg].
        race: The number of each row's race.
        among: A mask of the rows that are fitted.
        pooled: Whether the answer rests on all races together, and not on each one's own rows.
        many: Whether there are many races, each with an SD of its own.
    """
    found, rows = np.zeros(len(times), bool), np.count_nonzero(among)
    for members in groups.members(race, among).values():
        if (count := len(members)) < _LEAST_ROWS:
            continue
        own = times[members] / groups.medians(times[members])
        # The spread of a small race is uncertain, which widens the limit as Student's t widens the normal's.
        improbable = -NormalDist().inv_cdf(_EXPECTED / (2 * own.size)) * (1 + 10 / count)
        # One of n values at z SDs moves their SD by (z**2 - 1) / sqrt(2 n) standard errors.
        influential = np.sqrt(1 + _INFLUENTIAL * np.sqrt(2 * (rows if pooled else count)))
        # Times are skewed either way, so one must be far out both as it is and as a log.
        limit = max(improbable, influential, _GROSS * (pooled or many))
        if (far := _scores(own) > limit).any():
            found[members] = (far & (_scores(np.log(own)) > limit)).any(axis=1)
    return found


def _scores(values: Floats) -> Floats:
    """Return how many SDs each value [row, leg] lies from its median, by the deciles on its own side of that."""
    low, middle, high = np.quantile(values[:: 1 + len(values) // 5000], [0.1, 0.5, 0.9], axis=0)
    spread = np.maximum(np.where(values > middle, high - middle, middle - low), 0.4 * (high - low)) / _DECILE
    return np.abs(values - middle) / np.maximum(spread, _LEAST_SPREAD)


def name(index: pd.Index, athletes: Iterable[Any], seconds: Floats) -> list[str]:
    """Describe rows by their label in `index`, their athlete if named, and their `seconds` [row, time]."""
    return [
        f"row {row} ({', '.join([*([] if pd.isna(athlete) else [str(athlete)[:60]]), *map(format_duration, times)])})"
        for row, athlete, times in zip(index, athletes, seconds, strict=True)
    ]


def report(named: Sequence[str], prefix: str = "") -> None:
    """Log the outliers that were set aside, as `name` gives them."""
    if named:
        logging.getLogger("fairjax").warning(
            "%sSet aside as outliers, each far from what the other rows predict and enough by itself to move the "
            "answer: %s%s. Check them; `screen=False` keeps them.",
            *(prefix, "; ".join(named[:_MOST_NAMED]), "; ..." * (len(named) > _MOST_NAMED)),
        )
