"""A club's fitted handicaps, and the questions they answer."""

import datetime
import functools
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.handicap import posterior, report
from fairjax.handicap.additive import Moments, Results
from fairjax.handicap.report import Answer
from fairjax.inference import Fit, Model, Variable
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level
from fairjax.mixed import estimation
from fairjax.mixed.design import Design
from fairjax.reading import parse_duration
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.table import Source
from fairjax.reading.tables import named
from fairjax.reading.tables.club import read_entrants
from fairjax.report import provenance
from fairjax.report.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNLINKED = "no runner links this race to the runner's own"
_LIMITS = ("predicted_s", "lower_s", "upper_s")


class HandicapFit(Fit):
    """Every runner's time in every race. Answers raise `ConvergenceError` if the fit failed.

    Races that no chain of runners links are in different groups, and are never compared.
    """

    @functools.cached_property
    def results(self) -> Results:
        """The results that were fitted."""
        return Results(*(self.groups["observed_data"][name].values for name in ("runner_of", "race_of", "time_s")))

    def _rebuild(self) -> tuple[Model, Any]:
        return posterior.sampled_model(self, self._design)

    def _parameter_draws(self) -> Mapping[str, Variable]:
        return posterior.parameter_draws(self)

    @property
    def problems(self) -> list[str]:
        """The convergence checks that failed, in plain words."""
        return super().problems + estimation.problems(self.spec)

    @functools.cached_property
    def _design(self) -> Design:
        return posterior.design(self.results, self.groups["observed_data"]["pseudo_time_s"].values)

    @functools.cached_property
    def _linked(self) -> tuple[Integers, Integers]:
        return self.results.groups()

    @functools.cached_property
    def _least_squares(self) -> tuple[Moments, float]:
        return self.results.least_squares()

    @functools.cached_property
    def _moments(self) -> Moments:
        self.require_converged()
        if not self.sampled:
            return self._least_squares[0]
        return posterior.moments(self, self._design)

    @functools.cached_property
    def _typical(self) -> Floats:
        """The weights [race, group] that make each group's typical race."""
        member = np.equal.outer(self._linked[1], np.arange(self._linked[1].max() + 1))
        return member / member.sum(axis=0)

    @property
    def cautions(self) -> list[str]:
        """What limits the answer, in plain words."""
        groups = pd.Series(self.coords["race"]).groupby(self._linked[1]).agg(list)
        listed = "; ".join(
            ", ".join(races[:4]) + (f" and {len(races) - 4} more" if len(races) > 4 else "") for races in groups[:6]
        )
        return [f"The races fall into {len(groups)} groups that share no runner, and are not compared: {listed}."] * (
            len(groups) > 1
        )

    def predict(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give a row for each runner and race: `time_s` if run, `predicted_s`, `lower_s`, `upper_s` and `note`.

        The interval is that of a time to come, with its residual.
        """
        (runners, races), results = self._linked, self.results
        linked, times = runners[:, None] == races, np.full((len(runners), len(races)), np.nan)
        times[results.runner, results.race] = results.seconds
        mean, variance = (np.where(linked, part, np.nan) for part in self._moments.of(slice(None), np.eye(len(races))))
        limits = self._limits(mean, variance, level, residual=True)
        runner, race = np.divmod(np.arange(times.size), len(races))
        columns = {
            "runner": self._names("runner").take(runner),
            "race": self._names("race").take(race),
            "time_s": times.ravel(),
        }
        columns |= {name: values.ravel().round(1) for name, values in zip(_LIMITS, limits, strict=True)}
        return pd.DataFrame(columns | {"note": pd.array([_UNLINKED, ""], dtype="str").take(linked.ravel().astype(int))})

    def sheet(self) -> pd.DataFrame:
        """Give the completed table of runners by races, with the real time or else the predicted."""
        table = self.predict()
        times = table["time_s"].fillna(table["predicted_s"]).to_numpy().reshape(len(self.coords["runner"]), -1)
        sheet = pd.DataFrame(times, columns=self.coords["race"])
        sheet.insert(0, "runner", self._names("runner"), allow_duplicates=True)
        return sheet

    def races(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give each race's `difficulty`, with its interval at this `level`, and the average runner's time.

        The difficulty is the race's time over that of its group's typical race.
        """
        moments, (runners, races) = self._moments, self._linked
        contrasts = np.eye(len(races)) - self._typical[:, races]
        variance = np.maximum(np.sum(contrasts * (moments.race_covariance @ contrasts), axis=0), 0)
        limits = self._limits(moments.race @ contrasts, variance, level, residual=False).round(4)
        average = np.exp(moments.race + (np.bincount(runners, moments.runner) / np.bincount(runners))[races])
        columns = {"race": self._names("race"), "group": races + 1, "runners": np.bincount(self.results.race)}
        return pd.DataFrame(
            columns
            | dict(zip(("difficulty", "lower", "upper"), limits, strict=True))
            | {"average_runner_s": average.round(1)}
        )

    def runners(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give each runner's usual time in their group's typical race, fastest first, and its ratio to the average."""
        groups = self._linked[0]
        mean, variance = (part[np.arange(len(groups)), groups] for part in self._moments.of(slice(None), self._typical))
        columns = {"runner": self._names("runner"), "group": groups + 1, "races": np.bincount(self.results.runner)}
        columns["rating"] = np.exp(mean - (np.bincount(groups, mean) / np.bincount(groups))[groups]).round(4)
        columns |= dict(
            zip(("typical_s", *_LIMITS[1:]), self._limits(mean, variance, level, residual=False).round(1), strict=True)
        )
        return pd.DataFrame(columns).sort_values(["group", "typical_s"], kind="stable", ignore_index=True)

    def start_list(
        self,
        race: str | None = None,
        *,
        typical: str | datetime.timedelta | None = None,
        entrants: Source | Sequence[str] | None = None,
        every: str | datetime.timedelta = "1s",
        level: float = DEFAULT_LEVEL,
        hints: Hints = NO_HINTS,
    ) -> pd.DataFrame:
        """Give a staggered start at which all are expected to finish together. The slowest goes at `start_s` 0.

        Args:
            race: A fitted race that the coming one is like.
            typical: Or, on a new course, the time that the club's average runner would take, such as `42min`.
            entrants: Names, or a table with a `runner` column. By default, all who can be compared.
            every: Starts are rounded to a multiple of this, such as `10s`.
        """
        if (race is None) == (typical is None):
            raise InputError("Give either a race that the coming one is like, or the average runner's time in it.")
        moments, (runners, races), step = self._moments, self._linked, parse_duration(every)
        names = pd.Series(self.coords["runner"]) if entrants is None else read_entrants(entrants, hints)
        names = names[~named.keys(names).duplicated()]
        who = named.positions(names, self.coords["runner"])
        if race is not None:
            if (index := named.positions(pd.Series([race]), self.coords["race"])[0]) < 0:
                raise InputError(f"There is no race {race!r}. The races include {', '.join(self.coords['race'][:30])}.")
            group, weights, shift = races[index], np.eye(len(races))[:, [index]], 0.0
        else:
            group = int(np.bincount(runners[who[who >= 0]], minlength=1).argmax())
            weights = self._typical[:, [group]]
            shift = np.log(parse_duration(typical or "")) - moments.of(runners == group, weights)[0].mean()
        if not (known := (who >= 0) & (runners[who] == group)).any():
            raise InputError("None of the entrants has a result that can be compared with this race.")
        mean, variance = (np.where(known, part[:, 0], np.nan) for part in moments.of(who, weights))
        limits = self._limits(mean + shift, variance, level, residual=True)
        start = step * np.round((np.nanmax(limits[0]) - limits[0]) / step)
        columns = {"runner": names.array, "start_s": start} | dict(zip(_LIMITS, limits.round(1), strict=True))
        columns["races"] = np.where(who < 0, 0, np.bincount(self.results.runner)[who])
        columns["note"] = np.select([known, who < 0], ["", "no earlier result, so set this start by hand"], _UNLINKED)
        return pd.DataFrame(columns).sort_values("predicted_s", ascending=False, kind="stable", ignore_index=True)

    def _names(self, axis: str) -> Any:
        return pd.array(self.coords[axis], dtype="str")

    def _limits(self, mean: Floats, variance: Floats, level: float, residual: bool) -> Floats:
        """The middle and the ends, from a log's mean and variance. With `residual`, those of one day's time."""
        check_level(level)
        if not self.sampled:
            from scipy.special import stdtrit

            half = stdtrit(self.results.freedom(), (1 + level) / 2) * np.sqrt(
                variance + residual * self._least_squares[1] ** 2
            )
        elif residual:
            half = posterior.half_widths(self, variance, level)
        else:
            half = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(variance)
        return np.exp([mean, mean - half, mean + half])

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give a row for each parameter, in log time, with mean, sd, lower and upper at this `level`, ess and rhat."""
        if self.sampled:
            return super().summary(level)
        table = pd.DataFrame(
            np.nan, pd.Index(["sd_day"], name="parameter"), ["mean", "sd", "lower", "upper", "ess", "rhat"]
        )
        return table.assign(mean=self._least_squares[1])

    def verdict(self) -> str:
        """Say in one line whether the fit can be trusted, with the remedy if not."""
        return super().verdict() if self.sampled else "Least squares, with the intervals of normal theory."

    def describe(self) -> str:
        """Say in one line what model was fitted, and to what data."""
        counts = ", ".join(f"{len(self.coords[name]):,} {name}s" for name in ("runner", "race"))
        return f"{super().describe().removesuffix('.')}: {counts}."

    def _next(self) -> tuple[str, ...]:
        return ".predict(), .races(), .runners(), .start_list(), .plot_races(), .report(), .save()", *self.cautions

    def to_dict(self, level: float = DEFAULT_LEVEL, *, starts: pd.DataFrame | None = None) -> dict[str, Any]:
        """Give the rows of `races` and `runners`, the parameters and the checks as plain data.

        A fit that did not converge has its parameters, and no races or runners.

        Args:
            level: The probability inside each interval.
            starts: A table from `start_list` at the same level, whose rows then stand under `start_list`.
        """
        return report.to_dict(self, self._answer(level, starts))

    def report(self, path: PathLike, level: float = DEFAULT_LEVEL, *, starts: pd.DataFrame | None = None) -> None:
        """Write the handicaps, their plots and the checks to `path`, as one HTML page. The rest is as for `to_dict`."""
        self.page(level, starts).write(path, provenance.recorded(self.spec))

    def page(self, level: float = DEFAULT_LEVEL, starts: pd.DataFrame | None = None) -> Page:
        """Lay out the page that `report` writes."""
        if not self.converged:
            return report.failed_page(self, level)
        return report.page(self, self._answer(level, starts), self.plot_races(level), self.plot_checks())

    def _answer(self, level: float, starts: pd.DataFrame | None) -> Answer:
        check_level(level)
        races, runners = (ask(level) if self.converged else pd.DataFrame() for ask in (self.races, self.runners))
        return Answer(races, runners, starts, level, self.cautions)

    def plot_races(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot each race's difficulty, with its interval at this `level`."""
        from fairjax.handicap import plots

        return plots.races(self.races(level), self, level)

    def plot_checks(self) -> Figure:
        """Plot each time against the model's."""
        from fairjax.handicap import plots

        return plots.checks(self.results.seconds, self.results.residuals(self._moments), self)
