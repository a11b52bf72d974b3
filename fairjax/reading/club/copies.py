"""Races that a club's files hold twice: in a copy of a file, or in a sheet that gathers the others."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.reading.club.races import Race

# One race repeats another if it has at least this number and this share of its results.
FEWEST, _SHARE = 3, 0.8


def is_copy(shared: int, size: int) -> bool:
    """Return whether a race of this `size` is repeated by one with which it has `shared` results."""
    return shared >= max(FEWEST, _SHARE * size)


def originals(results: pd.DataFrame, races: Sequence[Race], wide: Sequence[bool], table: Sequence[int]) -> Integers:
    """Return the race that each of the `races` repeats, or its own number. The repeats are logged.

    A column of a `wide` sheet may repeat any race in another `table` that is not wide. Any other race must also have
    the original's name within its own, as `Park (1)` has.
    """
    found = np.arange(len(races))
    if "runner" not in results:
        return found
    timed = results.loc[results["time_s"].notna() & (results["race"] >= 0), ["runner", "time_s", "race"]]
    sizes, twice = np.bincount(timed["race"]), timed[timed.duplicated(["runner", "time_s"], keep=False)]
    pairs = twice.merge(twice, on=["runner", "time_s"]).value_counts(["race_x", "race_y"])
    for (copy, original), shared in pairs.items():
        one, other = races[copy], races[original]
        if table[copy] == table[original] or wide[original] or not is_copy(shared, sizes[original]):
            continue
        renamed = other.title in one.title != other.title and one.when == other.when
        if (wide[copy] or renamed) and found[copy] == copy:
            found[copy] = original
            logging.getLogger("fairjax").warning("%r repeats the results of %r.", one.label, other.label)
    return found
