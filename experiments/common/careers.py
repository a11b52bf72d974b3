"""Simulated shoe studies in which athletes keep the shoe once they have taken it up."""

from typing import Any

import numpy as np
import pandas as pd

COLUMNS = {"time": "time_s", "treatment": "shoe", "athlete": "athlete", "course": "course", "race": "year"}
# In log time: the SDs of the Vaporfly study's men under normal residuals.
SDS = {"athlete": 0.03, "course": 0.013, "race": 0.013, "athlete_slope": 0.008, "course_slope": 0.006, "resid": 0.029}
_MARATHON_S, _MARATHON_KM, _YEARS = 8400, 42.195, 5


def simulated_study(
    seed: Any,
    athletes: int = 300,
    rows: int | None = None,
    courses: int = 8,
    gain: float = 0.02,
    improvement: float = 0.0,
    km: tuple[float, ...] = (_MARATHON_KM,),
    after_bad_race: bool = False,
    blow_ups: float = 0.0,
    **sds: float,
) -> pd.DataFrame:
    """Return results over five years, in which a few athletes race often and most race once or twice.

    Args:
        seed: A seed or a generator.
        athletes, rows, courses: Their numbers. By default there are three rows for each athlete.
        gain: What the shoe takes off the log time, on average.
        improvement: What a year takes off an athlete's log time, on average. Rates differ by half of this.
        km: The courses' lengths, in turn.
        after_bad_race: Whether athletes adopt after a race an SD slower than their form, and not at a random date.
        blow_ups: If not 0, the residuals are skewed, and this share of races is a further 10 to 30% slower.
        sds: Changes to `SDS`.

    Returns:
        The results, with each course's true effect in percent as `course_effect`.
    """
    random, sd, rows = np.random.default_rng(seed), SDS | sds, rows or 3 * athletes
    keenness = random.exponential(size=athletes)
    athlete = np.r_[np.arange(athletes), random.choice(athletes, rows - athletes, p=keenness / keenness.sum())]
    course, year = random.integers(courses, size=rows), random.integers(_YEARS, size=rows)
    date = year + (course + 0.5) / courses
    athlete, course, year, date = (each[np.lexsort((date, athlete))] for each in (athlete, course, year, date))

    def term(name: str, level: np.ndarray) -> np.ndarray:
        return random.normal(0, sd[name], level.max() + 1)[level]

    residual = term("resid", np.arange(rows))
    if blow_ups:
        skewed = 0.5 * residual + sd["resid"] * 0.8 * (random.exponential(size=rows) - 1)
        residual = skewed + (random.random(rows) < blow_ups) * random.uniform(0.1, 0.3, rows)
    # As in the Vaporfly study, nobody has the shoe in the first two years, and most have it by the last.
    shoe = date > random.uniform(2, 6, athletes)[athlete]
    if after_bad_race:
        bad = pd.Series(np.where(residual > sd["resid"], date, np.inf)).groupby(athlete).transform("min")
        shoe = date > bad.to_numpy()

    first = pd.Series(date).groupby(athlete).transform("min").to_numpy()
    rate, length = improvement * random.normal(1, 0.5, athletes)[athlete], np.array(km)[course % len(km)]
    on_course = -gain + term("course_slope", course)
    log_time = 1.06 * np.log(length / _MARATHON_KM) + term("athlete", athlete) + term("course", course)
    log_time += term("race", course * _YEARS + year) + shoe * (on_course + term("athlete_slope", athlete))
    table = {
        "athlete": pd.Series(athlete + 1).map("A{:06}".format),
        "course": pd.Series(course + 1).map("Course {:04}".format),
        "year": 2015 + year,
        "date": np.datetime64("2015-01-01") + (365.25 * date).astype("timedelta64[D]"),
        "shoe": shoe,
        "time_s": np.rint(_MARATHON_S * np.exp(log_time + residual - rate * (date - first))).astype(int),
    }
    return pd.DataFrame(table | {"km": length, "course_effect": 100 * np.expm1(on_course)})
