"""The terms of the default model and their priors: what a result's runner, date and course contribute to its log time.

The priors' centres are round figures from fits to British fell races, international trail races and Ironman races.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.reading.cells.units import CLIMB_AS_DISTANCE, RIEGEL

# The years in which the slow and the quick drift lose all but 1/e of their correlation.
SLOW_YEARS, QUICK_YEARS = 8.0, 1 / 3
# The prior median of each SD, in log time. `sd_event` is `UNMEASURED_SD` if no race has a distance.
PRIOR_SDS = {
    "sd_runner": 0.12,
    "sd_slow": 0.08,
    "sd_quick": 0.02,
    "sd_distance": 0.025,
    "sd_climb": 0.012,
    "sd_event": 0.1,
    "sd_race": 0.035,
    "scale_day": 0.02,
}
UNMEASURED_SD = 0.4
# The scales of the priors of nu - 1, which is gamma with shape 2, and of the skew, which is half-normal.
SHAPE_SCALES = 1.5, 2.0
# The prior means and SDs of a race's intercept, and of its powers of distance and of the stretch that climb adds.
COURSE_MEANS, COURSE_SDS = np.array([0, RIEGEL, 1.0]), np.array([1.0, 0.08, 0.25])
# A runner's leaning to steep races is counted for each this many metres of climb in a kilometre.
_STEEPNESS = 25.0
# The age curve is linear between these ages, and these are the prior's slopes in log time a year.
_AGES = np.array([6, 12, 16, 20, 30, 40, 50, 60, 70, 95])
_AGE_SLOPES = np.array([-0.04, -0.03, -0.01, 0, 0.003, 0.006, 0.009, 0.013, 0.02])
_USUAL_AGE = 42.0
# A day's luck counts for more in a longer race, by this power of distance, and by this share more in a first race.
_SPREAD_POWER, _SPREAD_AT_FIRST = 0.15, 0.25


class Course(NamedTuple):
    """The log of a race's `distance` in km, and its `steepness` in metres of climb a km. NaN means unknown."""

    distance: Any
    steepness: Any

    @classmethod
    def of(cls, km: Any, climb_m: Any) -> Course:
        """Return the course of each race with this length and climb [race]."""
        km = np.asarray(km, float)
        return cls(np.log(km), np.clip(np.asarray(climb_m, float) / km, 0, 400))

    def take(self, index: Any) -> Course:
        """Return some of the races."""
        return Course(self.distance[index], self.steepness[index])


class Starts(NamedTuple):
    """What is known of each start before it is run. All are [start].

    Attributes:
        female: 1 for a woman, 0 for a man, and NaN if unknown.
        age: In years, or NaN.
        earlier: How many results the runner had by then. It is NaN if the races have no dates.
        course: The race's course.
        usual: The mean of the courses that the runner has run.
    """

    female: Floats
    age: Floats
    earlier: Floats
    course: Course
    usual: Course


def course_columns(course: Course, typical: Course) -> Floats:
    """Return the columns [race, 3] of the regression of a race's effect on its course, measured from the `typical`."""
    columns = np.ones_like(course.distance), course.distance - typical.distance, stretch(course) - stretch(typical)
    return np.nan_to_num(np.stack(columns, axis=-1))


def stretch(course: Course) -> Floats:
    """Return the log of how much longer its climb makes each course [race]."""
    return np.log1p(CLIMB_AS_DISTANCE * course.steepness / 1000)


def leanings(course: Course, typical: Course) -> dict[str, Floats]:
    """Return how much each course [race] counts as long and as steep, under the names of the leanings' SDs."""
    distance, steepness = (np.nan_to_num(own - usual) for own, usual in zip(course, typical, strict=True))
    return {"sd_distance": distance, "sd_climb": np.clip(steepness / _STEEPNESS, -4, 4)}


def covariates(starts: Starts, typical: Course) -> tuple[Floats, Floats]:
    """Return what all runners have in common.

    Returns:
        The prior mean of each start's log time [start], and the columns that may move it [covariate, start], each
        times its coefficient's prior SD.
    """
    female, age = np.nan_to_num(starts.female - 0.3), np.nan_to_num(starts.age, nan=_USUAL_AGE)
    spans = np.clip(age, _AGES[:-1, None], _AGES[1:, None]) - np.clip(_USUAL_AGE, _AGES[:-1], _AGES[1:])[:, None]
    curve, new = _AGE_SLOPES @ spans, np.nan_to_num(1 / (1 + starts.earlier) - 0.4)
    columns = [
        0.04 * female,
        0.05 * np.isnan(starts.female),
        0.05 * np.isnan(starts.age),
        *((0.003 + 0.4 * np.abs(_AGE_SLOPES))[:, None] * spans),
        0.03 * new,
        *(0.04 * each for each in leanings(starts.usual, typical).values()),
    ]
    return 0.14 * female + curve, np.array(columns, np.float32)


def day_spread(starts: Starts, typical: Course) -> Floats:
    """Return each start's residual scale [start], as a multiple of a seasoned runner's in the typical race."""
    long = np.clip(leanings(starts.course, typical)["sd_distance"], -3, 3)
    return np.exp(_SPREAD_POWER * long) * (1 + np.nan_to_num(_SPREAD_AT_FIRST / (1 + starts.earlier)))
