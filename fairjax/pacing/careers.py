"""What athletes' earlier races say of today's: features for a multisport network, and an ability for any race."""

from __future__ import annotations

import dataclasses
import functools
import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax import reading
from fairjax.arrays import Floats, Integers
from fairjax.pacing import legs
from fairjax.pacing.field import Field
from fairjax.reading.cells.units import CLIMB_AS_DISTANCE, RIEGEL
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.tables.splits import Splits

# A result's weight falls by a factor of e in this many years.
_MEMORY_YEARS = 2.0
# In the model of athlete plus race, the results that the mean athlete and the mean race of a kind count for.
_MEAN_ATHLETE, _MEAN_RACE, _BACKFITS = 0.4, 4.0, 4
# A race of unknown length needs this many results to show what a time in it is worth.
_LEAST_FIELD = 5
# The limits of a log time against its race's, beyond which it is a fault of timing or a very bad day.
_LIMITS = -0.55, 0.7
# The SDs in log time of a day around an athlete's ability, and of the level of a race that nobody has yet run.
_DAY_SD, _LEVEL_SD, _UNKNOWN_LEVEL_SD = 0.06, 0.065, 0.15
_COLUMNS = ("swim_s", "transitions_s", "bike_s", "run_s", "total_s")
_SWIM, _TRANSITIONS, _BIKE, _RUN, _TOTAL = range(5)


class Ability(NamedTuple):
    """What earlier races alone say of each runner's log finish time today.

    Attributes:
        expected: The median, or NaN for one who has no earlier race [runner].
        sd: The SD around it, given the level of today's race [runner].
        level_sd: The SD of that level.
    """

    expected: Floats
    sd: Floats
    level_sd: float


@dataclass(frozen=True, eq=False)
class Careers:
    """Athletes' earlier results, read once for any number of projections. `read_careers` makes it.

    Attributes:
        table: The results, as they were read.
        until: A year from which on no result is used.
    """

    table: Any
    until: float | None = None

    @functools.cached_property
    def has_legs(self) -> bool:
        """Whether the results have the times of a triathlon's bike and run."""
        return bool(self.table.results[["bike_s", "run_s"]].notna().all(axis=1).any())

    def without(self, splits: Splits) -> Careers:
        """Return these careers up to the race of these `splits`, if they hold it."""
        return dataclasses.replace(self, until=self.before(splits, None).year)

    def before(self, splits: Splits, year: float | None) -> Earlier:
        """Return the results of a race's entrants from before that `year`, or else before the race itself."""
        athlete = reading.match_athletes(splits, self.table)
        order, ends = self._by_athlete
        counts = np.where(athlete >= 0, ends[athlete + 1] - ends[athlete], 0)
        runner = np.repeat(np.arange(len(athlete)), counts)
        rows = order[np.arange(len(runner)) + np.repeat(ends[athlete] - np.cumsum(counts) + counts, counts)]
        race, years = (self.table.results[name].to_numpy()[rows] for name in ("race", "year"))
        # A table that holds today's race would give its times away.
        today = self._same_race(splits, rows, runner, race)
        year = self.until if year is None else year
        if year is None and today.any():
            logging.getLogger("fairjax").info("The careers hold this race too, so only those before it are used.")
            year = years[today][0]
        year = self._latest + 0.1 if year is None else year
        kept = ~(today | (years > year - 1e-3))
        return Earlier(self, len(athlete), rows[kept], runner[kept], np.nan_to_num(year - years[kept], nan=1.0), year)

    def _same_race(self, splits: Splits, rows: Integers, runner: Integers, race: Integers) -> Any:
        """Mark the `rows` of a race in which most entrants' first leg or finish took just as long as today."""
        course = splits.multisport
        column, mat = ("swim_s", int(np.argmax(course.along == 1))) if course else ("total_s", -1)
        timed = ~np.isnan(today := splits.seconds[mat, runner])
        same = np.abs(self.table.results[column].to_numpy()[rows] - today) < 0.6
        return (np.bincount(race, same) > np.maximum(np.bincount(race, timed) / 2, 2))[race]

    @functools.cached_property
    def _latest(self) -> float:
        return float(np.nan_to_num(self.table.results["year"].max()))

    @functools.cached_property
    def _by_athlete(self) -> tuple[Integers, Integers]:
        """The rows in order of athlete and date, and where each athlete's start [athlete + 1]."""
        athlete, year = (self.table.results[name].to_numpy() for name in ("athlete", "year"))
        order = np.argsort(athlete * 1e4 + np.nan_to_num(year), kind="stable")
        return order, np.r_[0, np.cumsum(np.bincount(athlete))]

    @functools.cached_property
    def flat_km(self) -> Floats:
        """The length of a flat run as hard as each row's race, or NaN [row]."""
        results = self.table.results
        return (results["km"] + CLIMB_AS_DISTANCE * results["climb_m"].fillna(0) / 1000).to_numpy()

    @functools.cached_property
    def level(self) -> float:
        """The average runner's log time for a flat kilometre at Riegel's pace, or NaN if no race has a distance."""
        logs = np.log(self.table.results["total_s"]) - RIEGEL * np.log(self.flat_km) - self.relative[_TOTAL]
        return float(logs.median())

    @functools.cached_property
    def kinds(self) -> Floats:
        """The log of the typical bike leg's time in each row's race, which tells a half from a full; or NaN [row]."""
        results = self.table.results
        return np.log(results["bike_s"].groupby(results["race"]).transform("median").to_numpy())

    @functools.cached_property
    def relative(self) -> Floats:
        """The log of each time, less that of an average athlete in the same race [column, row]."""
        results = self.table.results
        times = results.assign(
            transitions_s=results["t1_s"] + results["t2_s"], total_s=results["total_s"].where(results["finished"])
        )
        athlete, race = results["athlete"].to_numpy(), results["race"].to_numpy()
        # Races of one format, or of known distances, or with bike legs of about one length, are of a kind.
        guessed = np.nan_to_num(np.round((self.kinds - np.log(10_800)) / np.log(2)), nan=99)
        formats = pd.factorize(results["format"].mask(results["format"] == ""))[0]
        measured = np.isfinite(self.flat_km) & np.isnan(self.kinds)
        kind = pd.factorize(np.select([measured, formats >= 0], [98, 100 + formats], guessed))[0]
        unknown = (guessed == 99) & (formats < 0) & ~measured
        found = np.full((len(_COLUMNS), len(results)), np.nan)
        for own, name in zip(found, _COLUMNS, strict=True):
            logs = np.log(times[name].to_numpy()) - np.where(measured, RIEGEL * np.log(self.flat_km), 0)
            rows = np.flatnonzero(np.isfinite(logs) & ~(unknown & (np.bincount(race)[race] < _LEAST_FIELD)))
            if len(rows):
                own[rows] = _against_race(logs[rows], athlete[rows], race[rows], kind[rows], unknown[rows])
        return found


class Earlier(NamedTuple):
    """The results of so many `runners` before a `year`: `rows` of the `careers`, whose they are, and how long `ago`."""

    careers: Careers
    runners: int
    rows: Integers
    runner: Integers
    ago: Floats
    year: float

    def ability(self, field: Field, typical: float) -> Ability:
        """Return each runner's ability. `typical` is the log time that the history's middle finisher takes."""
        mean, count = self._mean(self.careers.relative[_TOTAL, self.rows])
        expected = np.where(count > 0, mean * count / (count + 0.1), np.nan)
        sd = np.sqrt(_DAY_SD**2 + _DAY_SD**2 / (count + 0.3))
        if field.multisport:
            return Ability(expected + typical, sd, _LEVEL_SD)
        return _levelled(expected, sd, self.careers.level + RIEGEL * np.log(field.km[-1]), typical)

    def features(self, field: Field) -> Floats:
        """Return the features [feature, runner] of a multisport race's network. They are 0 without earlier races."""
        relative, results = self.careers.relative[:, self.rows], self.careers.table.results
        course: Any = field.multisport
        means, counts = np.transpose([self._mean(column) for column in relative], (1, 0, 2))
        # Today's times count against today's field, so earlier ones must count against the same athletes.
        centres = np.sum(means, axis=1) / (np.count_nonzero(counts, axis=1) + 10)
        means = np.where(counts > 0, means - centres[:, None], 0)
        run, stopped = relative[_RUN] - centres[_RUN], ~results["finished"].to_numpy()[self.rows]
        best, since = np.full((2, self.runners), np.inf)
        np.fmin.at(best, self.runner, run + 0.02 * self.ago)
        np.fmin.at(since, self.runner, self.ago)
        bike = np.log(legs.nominal_lengths(course.parts, course.km)[2] * legs.PACE_S)
        alike = np.where(np.abs(self.careers.kinds[self.rows] - bike) < 0.35, relative[_RUN] - relative[_BIKE], np.nan)
        fading, same_length = self._mean(alike)
        found = [
            *means,
            self._mean(run, 3)[0],
            np.nan_to_num(best, posinf=0),
            fading,
            np.sqrt(np.minimum(same_length, 4)),
            np.sqrt(np.minimum(counts[_RUN], 9)),
            self._mean(1.0 * stopped)[0],
            1 / (1 + since),
        ]
        return np.array(found, np.float32)

    def _mean(self, values: Floats, forgetting: float = 1) -> tuple[Floats, Floats]:
        """Return each runner's mean of some `values` [row], weighted towards the recent, and the sum of the weights."""
        weight = np.exp(-forgetting * np.minimum(self.ago, 20) / _MEMORY_YEARS) * np.isfinite(values)
        total = np.bincount(self.runner, weight, self.runners)
        return np.bincount(self.runner, weight * np.nan_to_num(values), self.runners) / np.maximum(total, 1e-30), total


def read_careers(source: Any, hints: Hints = NO_HINTS) -> Careers:
    """Read athletes' earlier results from a file or a table, so that many projections need read them only once.

    Args:
        source: A file or a table with a row for each earlier result. Only the athlete and the total time are required.
        hints: Overrides for the reading, such as which column holds the time.

    Returns:
        An object to pass as the `careers` of `PacingFit.project`.
    """
    return source if isinstance(source, Careers) else Careers(reading.read_careers(source, hints))


def is_handicap(source: Any) -> bool:
    """Return whether the earlier races are given as a fit of `fairjax.handicap`."""
    return hasattr(source, "start_list")


def from_handicap(fit: Any, splits: Splits, field: Field, typical: float) -> Ability:
    """Return the abilities that a fit of `fairjax.handicap` predicts, on current form and on a flat course."""
    measured = not field.multisport and bool(fit.history.races["km"].notna().any())
    entries = pd.DataFrame({"runner": reading.athlete_names(splits).array})
    table = fit.predict(entries.assign(race="today", km=field.km[-1], climb_m=0.0) if measured else entries)
    middle, lower = (np.log(table[name].where(table["races"] > 0).to_numpy()) for name in ("predicted_s", "lower_s"))
    sd = np.hypot((middle - lower) / 1.645, _DAY_SD / 2)
    return _levelled(middle, sd, 0 if measured and "skew" in fit.summary().index else np.nan, typical)


def _levelled(expected: Floats, sd: Floats, level: float, typical: float) -> Ability:
    """Add a `level` to log times or, if it is NaN, move them so that their middle is the history's `typical`."""
    if np.isfinite(level):
        return Ability(expected + level, sd, _LEVEL_SD)
    return Ability(expected + typical - pd.Series(expected).median(), sd, _UNKNOWN_LEVEL_SD)


def _against_race(logs: Floats, athlete: Integers, race: Integers, kind: Integers, unknown: Any) -> Floats:
    """Fit log time = athlete + race to some rows by backfitting, and return each log time less its race's effect."""
    logs = logs - (np.bincount(kind, logs) / np.maximum(np.bincount(kind), 1))[kind]
    races, starts = np.bincount(race)[race], np.bincount(athlete)[athlete]
    # A large race speaks for itself, and a small one is taken to be like the others of its kind.
    weight = 1 / (races + np.where(unknown, 0, _MEAN_RACE))
    level = np.bincount(race, logs)[race] * weight
    for _ in range(_BACKFITS):
        relative = np.clip(logs - level, *_LIMITS)
        ability = np.bincount(athlete, relative)[athlete] / (starts + _MEAN_ATHLETE)
        level = np.bincount(race, level + relative - ability)[race] * weight
    return np.clip(logs - level, *_LIMITS)
