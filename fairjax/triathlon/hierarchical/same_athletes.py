"""How times grow with distance for the same athletes, from those who finished two lengths in one year."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.triathlon.hierarchical.cleaning import Field

# A comparison is of two courses in one year. Its own hills and weather count as growth, so several are needed.
MIN_PAIRS, _MIN_COMPARISONS, _MIN_IN_A_COMPARISON = 1000, 3, 30
# Every leg must be longer by this factor.
_LEAST_RATIO = 1.2
# Where the two total times are less correlated than this, the names are not those of the same people.
_LEAST_CORRELATION = 0.3
# Growth drifts over the years, so a comparison counts half as much for each so many years of its age.
_HALF_LIFE = 2


class Measured(NamedTuple):
    """The powers of distance at which the mean and the SD grow.

    Attributes:
        exponent: Those of the mean and of the SD [2, leg].
        covariance: The covariance [2 * leg, 2 * leg] of the flattened exponents.
        km: The typical shorter and longer distance [2, leg].
        pairs: The number of pairs of results.
    """

    exponent: Floats
    covariance: Floats
    km: Floats
    pairs: int

    def draw(self, random: np.random.Generator, count: int) -> Floats:
        """Return draws [draw, 2, leg] of the exponents."""
        return random.multivariate_normal(self.exponent.ravel(), self.covariance, count).reshape(count, 2, -1)


def pairs(frame: pd.DataFrame, fields: Sequence[Field]) -> pd.DataFrame:
    """Return a row for each athlete, year and two courses that the athlete finished, of which one is longer.

    `row_short` and `row_long` count through the fields' finishers, and `race_short` and `race_long` through the fields.
    Of several races on one course in a year, the first in the results is taken.
    """
    race = np.repeat(np.arange(len(fields)), [len(field.rows) for field in fields])
    km = np.array([field.km for field in fields])
    course: Integers = np.unique(np.nan_to_num(km), axis=0, return_inverse=True)[1]
    athlete = pd.factorize(frame["name"])[0][np.concatenate([field.rows for field in fields])]
    year = np.array([field.year or 0 for field in fields])
    table = pd.DataFrame({"athlete": athlete, "year": year[race], "course": course[race], "race": race})
    table = table[athlete >= 0].drop_duplicates(["athlete", "year", "course"]).reset_index(names="row")
    table = table[table.duplicated(["athlete", "year"], keep=False)]
    both = table.merge(table, on=["athlete", "year"], suffixes=("_short", "_long"))
    return both[(km[both["race_long"]] >= _LEAST_RATIO * km[both["race_short"]]).all(axis=1)]


def measure(frame: pd.DataFrame, fields: Sequence[Field]) -> Measured | None:
    """Measure the growth, or return None if too few athletes are seen at two lengths. Athletes are told by `name`.

    Each time is taken from its race's mean, so that a course's difficulty is no part of an SD. Comparisons are weighed
    by their pairs and how recent they are. The covariance is that of the growth in one more of them.
    """
    if "name" not in frame or len(found := pairs(frame, fields)) < MIN_PAIRS:
        return None
    minutes = np.concatenate([field.minutes for field in fields])
    means, km = np.array([field.minutes.mean(axis=0) for field in fields]), np.array([field.km for field in fields])
    growths, courses, counts, years = [], [], [], []
    for (year, *_), compared in found.groupby(["year", "course_short", "course_long"]):
        rows, races = (compared[[f"{name}_short", f"{name}_long"]].to_numpy().T for name in ("row", "race"))
        centred = minutes[rows] - means[races]
        if len(compared) >= _MIN_IN_A_COMPARISON and np.corrcoef(centred.sum(axis=2))[0, 1] > _LEAST_CORRELATION:
            growths.append(np.diff(np.log([minutes[rows].mean(axis=1), centred.std(axis=1)]), axis=1)[:, 0])
            courses.append(np.log(km[races[:, 0]]))
            counts.append(len(compared))
            years.append(year)
    if len(counts) < _MIN_COMPARISONS or sum(counts) < MIN_PAIRS:
        return None

    stretch = np.diff(courses, axis=1)
    exponents = (growths / stretch).reshape(len(counts), -1)
    precision = counts * np.mean(stretch**2, axis=(1, 2))
    weights = precision * 0.5 ** ((max(years) - np.array(years)) / _HALF_LIFE)
    weights /= weights.sum()
    covariance = np.cov(exponents.T, aweights=precision) * (1 + np.sum(weights**2))
    typical_km = np.exp(np.average(courses, axis=0, weights=weights))
    return Measured((weights @ exponents).reshape(2, -1), covariance, typical_km, sum(counts))
