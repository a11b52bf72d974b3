"""A history of results as the arrays and priors of the default model."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.handicap import lanes, terms
from fairjax.handicap.core.courses import Courses
from fairjax.handicap.core.kalman import Careers
from fairjax.handicap.core.propagation import Data, Rows
from fairjax.handicap.terms import Course, Starts
from fairjax.mixed.core import Priors, Variances
from fairjax.mixed.core.priors import LOG_NORMAL
from fairjax.mixed.core.residuals import Sites
from fairjax.mixed.design import make_priors
from fairjax.reading.club.copies import is_copy

# For the preconditioner alone: a rough SD of a result around its runner's mean, and of those means.
_WITHIN, _BETWEEN = 0.04, 0.15
_LEAST_RACES = 32
# The fewest shared times that show one race to be a copy of another.
_FEWEST_COPIED = 4


@dataclass(frozen=True, eq=False)
class Design:
    """The default model of some results.

    Attributes:
        results: A row for each result, with the numbers of its `runner` and `race`, and its `time_s`.
        runners: A row for each runner, with `sex` and the year `born`.
        races: A row for each race, with its `event`, `year`, `km` and `climb_m`. A runner or race may have no result.
        like: A larger design whose shapes to keep to, so that its compiled programs serve.
    """

    results: pd.DataFrame
    runners: pd.DataFrame
    races: pd.DataFrame
    like: Design | None = None

    @functools.cached_property
    def runner(self) -> Integers:
        """Each result's runner [result]."""
        return self.results["runner"].to_numpy()

    @functools.cached_property
    def race(self) -> Integers:
        """Each result's race [result]."""
        return self.results["race"].to_numpy()

    @functools.cached_property
    def log_times(self) -> Floats:
        """The log of each result's seconds [result]."""
        return np.log(self.results["time_s"].to_numpy())

    @functools.cached_property
    def year(self) -> Floats:
        """Each result's date in years [result]."""
        return self.races["year"].to_numpy()[self.race]

    @functools.cached_property
    def dated(self) -> bool:
        """Whether the races were on more than one date, so that form can drift."""
        return self.races["year"].nunique() > 1

    @functools.cached_property
    def counts(self) -> Integers:
        """How many results each runner has [runner]."""
        return np.bincount(self.runner, minlength=len(self.runners))

    @functools.cached_property
    def fields(self) -> Integers:
        """How many results each race has [race]."""
        return np.bincount(self.race, minlength=len(self.races))

    @functools.cached_property
    def course(self) -> Course:
        """Each race's course [race]."""
        return Course.of(self.races["km"], self.races["climb_m"])

    @functools.cached_property
    def typical(self) -> Course:
        """The mean of the races' courses, from which all are measured."""
        return Course(*(pd.Series(each[self.fields > 0]).mean() for each in self.course))

    @functools.cached_property
    def events(self) -> tuple[Integers, pd.Index]:
        """The number of each race's event [race], and the events' names."""
        return pd.factorize(self.races["event"])

    @functools.cached_property
    def components(self) -> tuple[str, ...]:
        """The names of the SDs of those parts of a runner's form that the results can show."""
        measured = zip(("sd_distance", "sd_climb"), self.course, strict=True)
        leanings = [name for name, known in measured if np.isfinite(known).any()]
        return "sd_runner", *(("sd_slow", "sd_quick") if self.dated else ()), *leanings

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters."""
        return *self.components, "sd_event", "sd_race", "scale_day", "nu", "skew"

    @functools.cached_property
    def priors(self) -> Priors:
        """The priors of the parameters."""
        medians = terms.PRIOR_SDS | ({} if "sd_distance" in self.components else {"sd_event": terms.UNMEASURED_SD})
        scales, none = np.array([medians[name] for name in self.names[:-2]]), np.zeros(0)
        known, estimated = Variances(none, none, 0.0), Variances(none, none, len(scales) - 1)
        priors = make_priors(none, known, estimated, scales, LOG_NORMAL)
        return priors._replace(shape_scale=np.array(terms.SHAPE_SCALES))

    @functools.cached_property
    def centre(self) -> float:
        """The prior mean of the log time in the typical race."""
        return float(self.log_times.mean() - self.course_means(self.course)[self.race].mean())

    def course_means(self, course: Course) -> Floats:
        """Return what the prior adds to `centre` for each course [race]."""
        return terms.course_columns(course, self.typical) @ terms.COURSE_MEANS

    def unmeasured(self, course: Course) -> Floats:
        """Return the variance [race] that an event has for lacking a distance, where others have one."""
        return terms.UNMEASURED_SD**2 * np.isnan(course.distance) * ("sd_distance" in self.components)

    @functools.cached_property
    def order(self) -> tuple[Integers, Floats]:
        """How many of its runner's results come before each result [result], and the years since the last of them."""
        return in_careers(self.runner, self.year)

    @functools.cached_property
    def usual(self) -> Course:
        """The mean of the courses that each runner has run [runner]."""
        known = [np.isfinite(each)[self.race] for each in self.course]
        with np.errstate(invalid="ignore"):
            return Course(
                *(
                    np.bincount(self.runner[has], each[self.race[has]], len(self.runners))
                    / np.bincount(self.runner[has], minlength=len(self.runners))
                    for each, has in zip(self.course, known, strict=True)
                )
            )

    @functools.cached_property
    def female(self) -> Floats:
        """1 for each woman, 0 for each man, and NaN for the other runners [runner]."""
        return is_female(self.runners["sex"])

    def starts(self, runner: Integers, year: Floats, earlier: Integers, course: Course) -> Starts:
        """Return what is known of some runners' starts [start] in these years and on these courses."""
        age = year - self.runners["born"].to_numpy()[runner]
        return Starts(
            self.female[runner], age, earlier * (1 if self.dated else np.nan), course, self.usual.take(runner)
        )

    def dynamics(self, gap: Floats, course: Course) -> tuple[Floats, Floats]:
        """Return the decays and the loadings [component, row] of rows on these courses, this `gap` after the last."""
        years = {"sd_slow": terms.SLOW_YEARS, "sd_quick": terms.QUICK_YEARS}
        leanings, continues = terms.leanings(course, self.typical), np.isfinite(gap) * 1.0
        decay = [np.exp(-gap / years[name]) if name in years else continues for name in self.components]
        return np.array(decay), np.array([leanings.get(name, np.ones(len(gap))) for name in self.components])

    def rows(self, layout: lanes.Lanes, gap: Floats, course: Course, race: Integers, columns: Floats, y: Sites) -> Rows:
        """Return some rows as the model takes them.

        Args:
            layout: Where each row goes.
            gap: The years since the runner's last row, or infinity for the first [row].
            course, race: Each row's course, and the number of its race [row].
            columns: The covariates [covariate, row].
            y: The observations and their weights [row].
        """
        careers = Careers(*map(layout.pack, self.dynamics(gap, course)))
        covariates = np.stack([layout.pack(column).reshape(layout.shape[0], -1) for column in columns], axis=1)
        return Rows(careers, layout.pack(race.astype(np.int32)), covariates, Sites(*map(layout.pack, y)))

    @functools.cached_property
    def layout(self) -> lanes.Lanes:
        """Where each result lies among the lanes."""
        return lanes.lay_out(self.runner, self.order[0], self.like.layout.shape if self.like else (1, 1, 1))

    @functools.cached_property
    def run(self) -> Starts:
        """What was known of each result before it was run."""
        return self.starts(self.runner, self.year, self.order[0], self.course.take(self.race))

    @functools.cached_property
    def covariates(self) -> tuple[Floats, Floats]:
        """What `terms.covariates` gives for the results."""
        return terms.covariates(self.run, self.typical)

    @functools.cached_property
    def weight(self) -> Floats:
        """The inverse square of each result's `terms.day_spread` [result]. A copied race has no weight."""
        return terms.day_spread(self.run, self.typical) ** -2 * ~np.isin(self.race, list(self.copies))

    @functools.cached_property
    def copies(self) -> dict[int, int]:
        """Each race that repeats an earlier one's times, runner for runner, with the number of the earlier."""
        key = self.runner * 100.0 + self.log_times
        order = np.flatnonzero(pd.Index(key).duplicated(keep=False))
        order = order[np.argsort(self.year[order], kind="stable")]
        first = pd.Series(self.race[order]).groupby(key[order]).transform("first")
        shared = Counter(zip(self.race[order].tolist(), first.tolist(), strict=True))
        fields = self.fields
        return {
            copy: original
            for (copy, original), count in shared.items()
            if copy != original and count >= _FEWEST_COPIED and is_copy(count, fields[copy])
        }

    @functools.cached_property
    def race_prior_means(self) -> Floats:
        """The prior mean of each race's effect [race]."""
        return self.centre + self.course_means(self.course)

    @functools.cached_property
    def prior_means(self) -> Floats:
        """The prior mean of each result's log time [result]."""
        return self.covariates[0] + self.race_prior_means[self.race]

    @functools.cached_property
    def centred(self) -> Floats:
        """Each result's log time, less its prior mean [result]."""
        return self.log_times - self.prior_means

    @property
    def padded_races(self) -> int:
        """The number of races, filled out to a size that recurs."""
        return max(2 ** len(self.races).bit_length(), _LEAST_RACES)

    def data(self) -> Data:
        """Return the model's arrays."""
        observed = Sites(self.centred, self.weight)
        rows = self.rows(self.layout, self.order[1], self.run.course, self.race, self.covariates[1], observed)
        return Data(rows, self.courses(), self._rough_root())

    def courses(self) -> Courses:
        """Return what the prior knows of the races. Each race of padding is an event of its own."""
        size = self.padded_races
        event, of_races, unmeasured = np.arange(size, dtype=np.int32), np.zeros((size, 3)), np.zeros(size)
        event[: len(self.races)] = self.events[0]
        of_races[: len(self.races)] = terms.course_columns(self.course, self.typical) * terms.COURSE_SDS
        np.maximum.at(unmeasured, self.events[0], self.unmeasured(self.course))
        return Courses(of_races, event, unmeasured)

    def _rough_root(self) -> Floats:
        """Return a root of the coefficients' posterior covariance, as if each runner's form were fixed."""
        columns = self.covariates[1].astype(float)
        sums = np.array([np.bincount(self.runner, column, len(self.runners)) for column in columns])
        gram = columns @ columns.T - (sums / (self.counts + (_WITHIN / _BETWEEN) ** 2)) @ sums.T
        return np.linalg.inv(np.linalg.cholesky(np.eye(len(gram)) + gram / _WITHIN**2)).T


def is_female(sex: Any) -> Floats:
    """Return 1 for each `F`, 0 for each `M`, and otherwise NaN."""
    return np.select([sex == "F", sex == "M"], [1.0, 0.0], np.nan)


def in_careers(runner: Integers, year: Floats) -> tuple[Integers, Floats]:
    """Return how many of its runner's rows come before each row, and the years since the last, or infinity [row]."""
    order, counts = np.argsort(runner * 1e4 + year, kind="stable"), np.bincount(runner)
    earlier, gap = np.empty(len(runner), np.int64), np.empty(len(runner))
    earlier[order] = np.arange(len(runner)) - np.repeat(np.cumsum(counts) - counts, counts)
    gap[order] = np.diff(year[order], prepend=0)
    return earlier, np.where(earlier > 0, gap, np.inf)
