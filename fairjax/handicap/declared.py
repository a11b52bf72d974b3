"""Newcomers' declared times, as forecasts for the race that they have entered."""

from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.handicap import terms
from fairjax.handicap.terms import Course

# The SD in log time of a declared time as a guide, and what each unit of log distance to be converted adds to it.
_DECLARED_SD, _CONVERSION_SD = 0.06, 0.03
# The SD of an error in converting declared times that all of them share. Climb adds this share of its stretch.
_SHARED_SD, _ROUGHNESS = 0.02, 0.3
# A declared time this many SDs from what the model expects is a slip, such as 2:45 for 2:45:00.
_SLIP = 4.0
# The columns that entries for one race have in common.
RACE = ["race", "race_name", "year", "event", "km", "climb_m"]


def implied(
    entries: pd.DataFrame, expected: Floats, variance: Floats, race_variance: Floats
) -> tuple[Floats, Floats, Any]:
    """Convert declared times to the entries' races, by Riegel's and Scarf's rules.

    Where runners with results have declared times too, they show how far the conversion is out for that race.

    Args:
        entries: The rows of `History.entries`, with their courses filled in.
        expected, variance: The model's log time for each entry, and its variance given the race's level [entry].
        race_variance: The variance of that level [entry].

    Returns:
        The log time that each declared time implies, or NaN; its variance; and whether it is a slip [entry].
    """
    course, converted = Course.of(entries["km"], entries["climb_m"]), entries["declared_km"].notna().to_numpy()
    further = np.where(converted, course.distance - np.log(entries["declared_km"].to_numpy()), 0)
    stretch = converted * np.nan_to_num(terms.stretch(course))
    mean = np.log(entries["declared_s"].to_numpy()) + terms.RIEGEL * further + stretch
    own = _DECLARED_SD**2 + (_CONVERSION_SD * further) ** 2
    shared = race_variance + _SHARED_SD**2 + (_ROUGHNESS * stretch) ** 2
    slip = np.abs(mean - expected) > _SLIP * np.sqrt(own + shared + variance)

    race = entries.groupby(RACE, dropna=False, sort=False).ngroup().to_numpy()
    gaps = np.where((entries["runner"].to_numpy() >= 0) & ~slip, expected - mean, np.nan)
    information = np.bincount(race, np.where(np.isnan(gaps), 0, 1 / (own + variance)))[race]
    left, gap = 1 / (information + 1 / shared), pd.Series(gaps).groupby(race).transform("median").fillna(0)
    return mean + gap.to_numpy() * information * left, own + left, slip
