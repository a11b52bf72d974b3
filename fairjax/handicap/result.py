"""A club's fitted handicaps, and the questions they answer."""

import datetime
import functools
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.handicap import posterior
from fairjax.handicap.additive import Moments, Results
from fairjax.inference import Fit
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level
from fairjax.reading import parse_duration
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.table import Source
from fairjax.reading.tables import named
from fairjax.reading.tables.club import read_entrants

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
        pseudo = self.groups["observed_data"]["pseudo_time_s"].values
        return posterior.moments(self, posterior.design(self.results, pseudo, self.coords))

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
        """A row for each runner and race: `time_s` if it was run, `predicted_s`, `lower_s`, `upper_s` and a `note`.

        The interval is that of a time to come, luck on the day included.
        """
        (runners, races), results = self._linked, self.results
        linked, times = runners[:, None] == races, np.full((len(runners), len(races)), np.nan)
        times[results.runner, results.race] = results.seconds
        mean, variance = (np.where(linked, part, np.nan) for part in self._moments.of(slice(None), np.eye(len(races))))
        limits = self._limits(mean, variance, level, luck=True)
        runner, race = np.divmod(np.arange(times.size), len(races))
        columns = {
            "runner": self._names("runner").take(runner),
            "race": self._names("race").take(race),
            "time_s": times.ravel(),
        }
        columns |= {name: values.ravel().round(1) for name, values in zip(_LIMITS, limits, strict=True)}
        return pd.DataFrame(columns | {"note": pd.array([_UNLINKED, ""], dtype="str").take(linked.ravel().astype(int))})

    def sheet(self) -> pd.DataFrame:
        """The completed table of runners by races: the real time, or else the predicted."""
        table = self.predict()
        times = table["time_s"].fillna(table["predicted_s"]).to_numpy().reshape(len(self.coords["runner"]), -1)
        sheet = pd.DataFrame(times, columns=self.coords["race"])
        sheet.insert(0, "runner", self._names("runner"), allow_duplicates=True)
        return sheet

    def races(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Each race's `difficulty`, its time over that of its group's typical race; and the average runner's."""
        moments, (runners, races) = self._moments, self._linked
        contrasts = np.eye(len(races)) - self._typical[:, races]
        variance = np.maximum(np.sum(contrasts * (moments.race_covariance @ contrasts), axis=0), 0)
        limits = self._limits(moments.race @ contrasts, variance, level, luck=False).round(4)
        average = np.exp(moments.race + (np.bincount(runners, moments.runner) / np.bincount(runners))[races])
        columns = {"race": self._names("race"), "group": races + 1, "runners": np.bincount(self.results.race)}
        return pd.DataFrame(
            columns
            | dict(zip(("difficulty", "lower", "upper"), limits, strict=True))
            | {"average_runner_s": average.round(1)}
        )

    def runners(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Each runner's usual time in their group's typical race, fastest first, with its ratio to the average."""
        groups = self._linked[0]
        mean, variance = (part[np.arange(len(groups)), groups] for part in self._moments.of(slice(None), self._typical))
        columns = {"runner": self._names("runner"), "group": groups + 1, "races": np.bincount(self.results.runner)}
        columns["rating"] = np.exp(mean - (np.bincount(groups, mean) / np.bincount(groups))[groups]).round(4)
        columns |= dict(
            zip(("typical_s", *_LIMITS[1:]), self._limits(mean, variance, level, luck=False).round(1), strict=True)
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
        """A staggered start at which all are expected to finish together: the slowest goes at `start_s` 0.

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
        limits = self._limits(mean + shift, variance, level, luck=True)
        start = step * np.round((np.nanmax(limits[0]) - limits[0]) / step)
        columns = {"runner": names.array, "start_s": start} | dict(zip(_LIMITS, limits.round(1), strict=True))
        columns["races"] = np.where(who < 0, 0, np.bincount(self.results.runner)[who])
        columns["note"] = np.select([known, who < 0], ["", "no earlier result, so set this start by hand"], _UNLINKED)
        return pd.DataFrame(columns).sort_values("predicted_s", ascending=False, kind="stable", ignore_index=True)

    def _names(self, axis: str) -> Any:
        return pd.array(self.coords[axis], dtype="str")

    def _limits(self, mean: Floats, variance: Floats, level: float, luck: bool) -> Floats:
        """The middle and the ends, from a log's mean and variance. With `luck`, those of one day's time."""
        check_level(level)
        if not self.sampled:
            from scipy.special import stdtrit

            half = stdtrit(self.results.freedom(), (1 + level) / 2) * np.sqrt(
                variance + luck * self._least_squares[1] ** 2
            )
        elif luck:
            half = posterior.half_widths(self, variance, level)
        else:
            half = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(variance)
        return np.exp([mean, mean - half, mean + half])

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """A row for each parameter, in log time: mean, sd, lower, upper, ess and rhat."""
        if self.sampled:
            return super().summary(level)
        table = pd.DataFrame(
            np.nan, pd.Index(["sd_day"], name="parameter"), ["mean", "sd", "lower", "upper", "ess", "rhat"]
        )
        return table.assign(mean=self._least_squares[1])

    def verdict(self) -> str:
        """One line on whether the fit can be trusted, with the remedy if not."""
        return super().verdict() if self.sampled else "Least squares, with the intervals of normal theory."

    def describe(self) -> str:
        """One line on the model and its data."""
        counts = ", ".join(f"{len(self.coords[name]):,} {name}s" for name in ("runner", "race"))
        return f"{super().describe().removesuffix('.')}: {counts}."

    def _next(self) -> tuple[str, ...]:
        return ".predict(), .races(), .runners(), .start_list(), .plot_races(), .save()", *self.cautions

    def plot_races(self, level: float = DEFAULT_LEVEL) -> "Figure":
        """Each race's difficulty."""
        from fairjax.handicap import plots

        return plots.races(self, level)

    def plot_checks(self) -> "Figure":
        """Each time against the model's."""
        from fairjax.handicap import plots

        return plots.checks(self, self.results.seconds, self.results.residuals(self._moments))
