"""The tables of a club's races and runners, from any fitted model."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.handicap import forecasts, terms
from fairjax.handicap.design import Design
from fairjax.handicap.forecasts import Estimates, Forecast
from fairjax.handicap.form import Form
from fairjax.handicap.records.history import History
from fairjax.handicap.terms import Course
from fairjax.strings import TEXT

MAX_PAIRS = 10_000_000
LIMITS = ("predicted_s", "lower_s", "upper_s")
UNLINKED = "no runner links this race to the runner's own"
# A trend is the change in form over this many years.
_TREND_YEARS = 0.25
_DAY = 1 / 365.25


@dataclass(frozen=True, eq=False)
class Tables:
    """A fitted model's answers about the results that it holds.

    Attributes:
        history: The results.
        design: The same as arrays.
        estimates: The fitted model.
        linked: The group of each runner [runner] and of each race [race], from 0 for the largest.
    """

    history: History
    design: Design
    estimates: Estimates
    linked: tuple[Integers, Integers]

    @property
    def now(self) -> float:
        """The date of current form, in years, which is the day after the latest race."""
        return self.history.races["year"].max() + _DAY

    @property
    def drifts(self) -> bool:
        """Whether form changes with time."""
        return isinstance(self.estimates, Form) and self.design.dated

    @functools.cached_property
    def typical(self) -> Floats:
        """The weights [race, group] that make each group's typical race."""
        member = np.equal.outer(self.linked[1], np.arange(self.linked[1].max() + 1))
        return member / member.sum(axis=0)

    def main_group(self, runner: Integers) -> int:
        """Return the group that has most of these runners [entry]. Newcomers, who are -1, do not count."""
        return int(np.bincount(self.linked[0][runner[runner >= 0]], minlength=1).argmax())

    def in_typical(self, runner: Integers, year: Any, leaning: Course | None = None) -> Forecast:
        """Forecast runners [start] in their group's typical race, with their `leaning` to another course if given."""
        usual = leaning or self.design.typical
        year, *course = (np.broadcast_to(each, runner.shape) for each in (year, *usual))
        return self.estimates.of_runners(
            runner, year, Course(*course), len(self.typical) + self.linked[0][runner], self.typical
        )

    def in_races(self, runner: Integers, race: Integers) -> Forecast:
        """Forecast runners [start] in fitted races [start], on the days that those were run."""
        year = self.history.races["year"].to_numpy()[race]
        return self.estimates.of_runners(runner, year, self.design.course.take(race), race)

    def usual(self, forecast: Forecast) -> Floats:
        """Return the median log time [start] of runners whose form is known to be a forecast's mean."""
        return forecast.mean + self._median_residual * forecast.spread

    def around(self, mean: Floats, variance: Floats, level: float) -> Floats:
        """Return the middle and the ends [3, ...] of an effect's interval, from the mean and variance of its log."""
        half = self.estimates.multiple(level) * np.sqrt(variance)
        return np.exp([mean, mean - half, mean + half])

    def pairs(self, level: float) -> pd.DataFrame:
        """Give a row for each runner and race."""
        (runners, races), design = self.linked, self.design
        if len(runners) * len(races) > MAX_PAIRS:
            raise InputError(
                f"{len(runners):,} runners in {len(races):,} races make over {MAX_PAIRS:,} pairs, too many for "
                "one table. Ask for the runners' ratings, or give the entries to predict."
            )
        runner, race = np.divmod(np.arange(len(runners) * len(races)), len(races))
        linked, times, limits = runners[runner] == races[race], *np.split(np.full((4, len(runner)), np.nan), [1])
        times[0, design.runner * len(races) + design.race] = design.results["time_s"]
        limits[:, linked] = np.exp(self.estimates.limits(self.in_races(runner[linked], race[linked]), level))
        columns = {"runner": self.names("runners").take(runner), "race": self.names("races").take(race)}
        columns |= {"time_s": times[0]} | dict(zip(LIMITS, limits.round(1), strict=True))
        return pd.DataFrame(columns | {"note": pd.array([UNLINKED, ""], dtype=TEXT).take(linked.astype(int))})

    def races(self, level: float) -> pd.DataFrame:
        """Give a row for each race."""
        groups, known = self.linked[1], self.history.races
        mean, variance = self.estimates.difficulties(self.typical, groups)
        columns = {"race": self.names("races"), "group": groups + 1, "runners": self.design.fields}
        columns |= dict(zip(("difficulty", "lower", "upper"), self.around(mean, variance, level).round(4), strict=True))
        columns["average_runner_s"] = np.exp(mean + self._average[groups]).round(1)
        described = known[["date", "km", "climb_m"]].replace("", None).dropna(axis=1, how="all")
        return pd.DataFrame(columns).join(described)

    def runners(self, level: float) -> pd.DataFrame:
        """Give a row for each runner, fastest first."""
        groups, current = self.linked[0], self._current
        columns = {"runner": self.names("runners"), "group": groups + 1, "races": self.design.counts}
        columns["rating"] = np.exp(self.usual(current) - self._average[groups]).round(4)
        limits = self.around(self.usual(current), current.variance, level).round(1)
        columns |= dict(zip(("typical_s", *LIMITS[1:]), limits, strict=True))
        if self.drifts:
            before = self.in_typical(np.arange(len(groups)), self.now - _TREND_YEARS)
            last = np.empty(len(groups), int)
            last[self.design.runner[self.later == 0]] = self.design.race[self.later == 0]
            columns["trend_percent"] = (100 * np.expm1(current.mean - before.mean)).round(1) + 0.0
            columns["last_race"] = self.history.races["date"].array.take(last)
        return pd.DataFrame(columns).sort_values(["group", "typical_s"], kind="stable", ignore_index=True)

    def equivalents(self, km: Sequence[float], typical_km: float | None, level: float) -> pd.DataFrame:
        """Give each runner's current time at each flat distance. `typical_km` stands in if races lack distances."""
        start = self.design.typical.distance if typical_km is None else np.log(typical_km)
        if np.isnan(start):
            raise InputError('The races have no distances. Add a column of them, or give `distance="5km"`.')
        if typical_km is not None and np.isfinite(self.design.typical.distance):
            raise InputError("The races have their own distances, so leave out `distance=...`.")
        runner, which = np.divmod(np.arange(len(self.linked[0]) * len(km)), len(km))
        further = np.log(km)[which] - start
        flat = Course(further + self.design.typical.distance, np.zeros(len(runner)))
        mean, variance, spread = self.in_typical(runner, self.now, flat)
        if isinstance(self.estimates, Form) and "sd_distance" in self.design.components:
            more, doubt = self.estimates.of_courses(flat)
        else:
            more = terms.RIEGEL * further - np.nan_to_num(terms.stretch(self.design.typical))
            doubt = (terms.COURSE_SDS[1] ** 2 + terms.PRIOR_SDS["sd_distance"] ** 2) * further**2
        limits = self.estimates.limits(Forecast(mean + more, variance + doubt, spread), level)
        columns = {"runner": self.names("runners").take(runner), "km": np.round(km, 3)[which]}
        return pd.DataFrame(columns | dict(zip(LIMITS, np.exp(limits).round(1), strict=True)))

    def residuals(self, results: Integers) -> tuple[Floats, Forecast]:
        """Return the residuals in log time of some `results` [result], and the forecasts that they are from."""
        fitted = self.in_races(self.design.runner[results], self.design.race[results])
        return self.design.log_times[results] - fitted.mean, fitted

    def form(self, runner: int, level: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Give a runner's form over their career, and their results as they would be in the typical race.

        Both have `year` and `time_s`, and the first has `lower_s` and `upper_s`.
        """
        results = np.flatnonzero(self.design.runner == runner)
        run = self.design.year[results]
        years = np.r_[run, np.linspace(min(run.min(), self.now - _TREND_YEARS) - _DAY, self.now, 200)]
        found = self.in_typical(np.full(len(years), runner), years)
        limits = self.around(self.usual(found), found.variance, level)
        curve = pd.DataFrame({"year": years} | dict(zip(("time_s", *LIMITS[1:]), limits, strict=True)))[len(run) :]
        return curve, pd.DataFrame({"year": run, "time_s": np.exp(found.mean[: len(run)] + self.residuals(results)[0])})

    def names(self, table: str) -> Any:
        """Return the names of the `runners` or of the `races`."""
        return getattr(self.history, table)["name"].array

    @functools.cached_property
    def _current(self) -> Forecast:
        return self.in_typical(np.arange(len(self.linked[0])), self.now)

    @functools.cached_property
    def _average(self) -> Floats:
        """The mean of each group's runners' usual log times in its typical race [group]."""
        return np.bincount(self.linked[0], self.usual(self._current)) / np.bincount(self.linked[0])

    @functools.cached_property
    def later(self) -> Integers:
        """How many of its runner's results come after each result [result]."""
        return self.design.counts[self.design.runner] - 1 - self.design.order[0]

    @functools.cached_property
    def _median_residual(self) -> float:
        if not isinstance(self.estimates, Form):
            return 0.0
        return float(forecasts.quantiles(self.estimates.residual, Forecast(*np.c_[[0.0, 0, 1]]), [0.5])[0, 0])
