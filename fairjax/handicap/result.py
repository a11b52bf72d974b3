"""A club's fitted handicaps, and the questions they answer."""

from __future__ import annotations

import datetime
import functools
import logging
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairjax.errors import ConvergenceWarning, InputError
from fairjax.files import PathLike
from fairjax.handicap import backtest, checks, coming, pseudo_times, report, sampling, starts
from fairjax.handicap.additive import Results
from fairjax.handicap.design import Design
from fairjax.handicap.fixed_ability import FixedAbility
from fairjax.handicap.form import GROWTH, TOLERANCE, Form
from fairjax.handicap.likelihood import Likelihood
from fairjax.handicap.records.history import History
from fairjax.handicap.report import Answer
from fairjax.handicap.tables import Tables
from fairjax.inference import Fit, Model, Options, Variable
from fairjax.inference.cache import versions
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level
from fairjax.mixed import estimation
from fairjax.reading import Sources, parse_distance, parse_duration
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.report import provenance
from fairjax.report.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTTED = 20_000
_log = logging.getLogger("fairjax")


class HandicapFit(Fit):
    """A fit of a club's results, which predicts every runner's time in every race.

    Asking for an answer raises `ConvergenceError` if the fit did not converge. Races that no chain of runners links are
    in different groups, and are never compared.
    """

    @classmethod
    def of(cls, history: History, asked: Mapping[str, Any], progress: bool, earlier: HandicapFit | None = None) -> Self:
        """Fit a history as `fairjax.handicap.fit` was `asked` to, from an `earlier` fit of part of it if one serves."""
        groups, coords, spec = history.to_groups()
        fit = cls(groups, coords, {"study": "handicap", **asked, **spec, "versions": dict(versions())})
        vars(fit)["history"] = history
        if asked["model"] == "published":
            checks.require_published(history)
        else:
            checks.require_default(history, fit.design, fit.results)
            vars(fit)["_form"] = form = fit._add_parameters(earlier, progress)
            fit.groups = {**fit.groups, **form.to_groups()}
            fit.spec["form"]["change"] = form.change
        for caution in fit.cautions:
            _log.warning("%s", caution)
        if not fit.converged:
            warnings.warn(fit.verdict(), ConvergenceWarning, stacklevel=3)
        return fit

    def _add_parameters(self, earlier: HandicapFit | None, progress: bool) -> Form:
        """Add the draws of the parameters, which are an `earlier` fit's if it had most of the results."""
        design, settings = self.design, self.spec["settings"]
        same = earlier and earlier._has_form and earlier.converged and earlier.design.names == design.names
        if earlier and same and len(design.results) <= GROWTH * earlier.spec["form"]["learnt_from"]:
            form = earlier._form.updated(Likelihood(design))
            groups = {name: earlier.groups[name] for name in ("posterior", "sample_stats", "emulator")}
            spec = {name: dict(earlier.spec[name]) for name in ("sampling", "emulator", "form")}
            vars(self)["diagnostics"] = earlier.diagnostics
        else:
            options = Options.given(**settings, progress=progress)
            form, groups, spec = sampling.sample(design, options, settings["backend"] is None)
            spec["form"] = {"learnt_from": len(design.results)}
        self.groups, self.spec = {**self.groups, **groups}, self.spec | spec
        return form

    def update(self, times: Sources, *, aliases: Any = None, progress: bool = True, hints: Hints = NO_HINTS) -> Self:
        """Return a new fit that also has later results. Those that this fit holds are not added again.

        The model's parameters are kept, and all races and runners are brought up to date with them. Once the results
        have grown by a quarter, the parameters are learnt again. The arguments are as for `fairjax.handicap.fit`.
        """
        settings = {"seed": self.seed, "backend": None}
        asked = {
            name: self.spec.get(name, usual)
            for name, usual in (("model", ""), ("screen", True), ("settings", settings))
        }
        history = self.history.extended(times, aliases=aliases, screen=asked["screen"], hints=hints)
        return self.of(history, asked, progress, self)

    @functools.cached_property
    def history(self) -> History:
        """The data that were fitted, as three tables: `history.results`, `history.runners` and `history.races`."""
        return History.from_groups(self.groups, self.coords, self.spec)

    @functools.cached_property
    def results(self) -> Results:
        """The results that were fitted."""
        return Results(*(self.groups["observed_data"][name].values for name in ("runner_of", "race_of", "time_s")))

    @functools.cached_property
    def design(self) -> Design:
        """The results as the default model's arrays and priors."""
        return Design(self.history.results, self.history.runners, self.history.races)

    @property
    def _has_form(self) -> bool:
        """False for least squares, and for a default fit that was saved in a format before 5."""
        return "form" in self.spec

    @functools.cached_property
    def _form(self) -> Form:
        return Form.from_groups(self.design, self.groups, self.spec["form"]["change"])

    @functools.cached_property
    def _least_squares(self) -> FixedAbility:
        return FixedAbility.least_squares(self.results)

    @functools.cached_property
    def _tables(self) -> Tables:
        self.require_converged()
        if self._has_form:
            return Tables(self.history, self.design, self._form, self.results.groups())
        fixed = pseudo_times.estimates(self, self.results) if self.sampled else self._least_squares
        return Tables(self.history, self.design, fixed, self.results.groups())

    def _rebuild(self) -> tuple[Model, Any]:
        return (
            sampling.sampled_model(self, self._form)
            if self._has_form
            else pseudo_times.sampled_model(self, self.results)
        )

    def _parameter_draws(self) -> Mapping[str, Variable]:
        return super()._parameter_draws() if self._has_form else pseudo_times.parameter_draws(self)

    @property
    def problems(self) -> list[str]:
        """The convergence checks that failed, in plain words."""
        unsettled = self._has_form and not self.spec["form"]["change"] < TOLERANCE
        return super().problems + estimation.problems(self.spec) + ["the runners' form did not settle"] * unsettled

    @property
    def cautions(self) -> list[str]:
        """A list of sentences on what limits this fit's answers."""
        doubts = checks.cautions(self._form) if self._has_form else []
        return report.unlinked(self.coords["race"], self.results.groups()[1]) + doubts + self.history.cautions

    def predict(self, entries: Any = None, level: float = DEFAULT_LEVEL, *, hints: Hints = NO_HINTS) -> pd.DataFrame:
        """Give each entry's `predicted_s`, `lower_s`, `upper_s` and a `note`, in the order of the entries.

        The interval is that of a time to come, given the level of the race. `overall_lower_s` and `overall_upper_s`
        allow also for what is unknown of the course and the day.

        Args:
            entries: A file or table with the columns of the results less the time, or a list of names. A newcomer may
                have a declared time. With none, the table has a row for each fitted runner and race, with the
                runner's form on that day and their `time_s` if they ran. A number here is taken for the `level`.
            level: The probability inside each interval.
            hints: Overrides for the reading.
        """
        if isinstance(entries, Real):
            entries, level = None, float(entries)
        check_level(level)
        if entries is None:
            return self._tables.pairs(level)
        return coming.predictions(self._tables, self.history.entries(entries, hints), level)

    def sheet(self) -> pd.DataFrame:
        """Give the completed table of runners by races, with the real time or else the predicted."""
        table = self.predict()
        times = table["time_s"].fillna(table["predicted_s"]).to_numpy().reshape(len(self.coords["runner"]), -1)
        sheet = pd.DataFrame(times, columns=self.coords["race"])
        sheet.insert(0, "runner", self._tables.names("runners"), allow_duplicates=True)
        return sheet

    def races(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give each race's `difficulty`, with its interval at this `level`, and the average runner's time.

        The difficulty is the race's time over that of its group's typical race.
        """
        check_level(level)
        return self._tables.races(level)

    def runners(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give each runner's usual time in their group's typical race, fastest first, and its ratio to the average.

        With dates these are of current form, and `trend_percent` is the change in time over the last three months.

        Args:
            level: The probability inside each interval.
        """
        check_level(level)
        return self._tables.runners(level)

    def equivalents(
        self, distances: str | Sequence[str], level: float = DEFAULT_LEVEL, *, distance: str | None = None
    ) -> pd.DataFrame:
        """Give each runner's time, on current form, at other distances on the flat.

        Args:
            distances: One or more, each with its unit, such as `["10km", "13.1mi"]`.
            level: The probability inside each interval.
            distance: The length of the typical race, if the results have no distances.
        """
        check_level(level)
        km = [parse_distance(each) for each in ([distances] if isinstance(distances, str) else distances)]
        return self._tables.equivalents(km, None if distance is None else parse_distance(distance), level)

    def names(self) -> pd.DataFrame:
        """List the names that may be one runner spelt in two ways, or two runners who share a name.

        Near matches are never merged unless you say so. Fill in the column `same`, and pass the table to `fit` as its
        `aliases`.
        """
        return self.history.names_to_review()

    def start_list(
        self,
        race: str | None = None,
        *,
        typical: str | datetime.timedelta | None = None,
        entrants: Any = None,
        every: str | datetime.timedelta = "1s",
        equal_chances: bool = False,
        level: float = DEFAULT_LEVEL,
        hints: Hints = NO_HINTS,
    ) -> pd.DataFrame:
        """Give a staggered start at which all are expected to finish together, with each one's chance of winning.

        The first goes at `start_s` 0. The race need not be given if the entrants or the results show what it is.

        Args:
            race: A fitted race that the coming one is like, or the event of which it is the next running.
            typical: Or, on a new course, the time that the club's average runner would take, such as `42min`.
            entrants: Entries as for `predict`. By default, all who can be compared.
            every: Starts are rounded to a multiple of this, such as `10s`.
            equal_chances: Whether to make the chances of winning equal, in place of the expected finishes. That holds
                back those of whom little is known.
            level: The probability inside each interval.
            hints: Overrides for the reading.
        """
        check_level(level)
        entries = None if entrants is None else self.history.entries(entrants, hints)
        seconds = None if typical is None else parse_duration(typical)
        return starts.start_list(self._tables, entries, race, seconds, parse_duration(every), level, equal_chances)

    def backtest(self, level: float = DEFAULT_LEVEL, *, progress: bool = True) -> pd.DataFrame:
        """Replay the races in order, and give the errors of the default model and of the usual rules.

        Each race is predicted from earlier races alone. The errors are mean absolute ones, in percent and in seconds.
        `coverage` is the share of the times that fell inside the model's intervals.

        Args:
            level: The probability inside each interval.
            progress: Whether a long run shows a progress bar.
        """
        check_level(level)
        return backtest.scores(backtest.replay(self.history, level, progress))

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give a row for each parameter, in log time, with mean, sd, lower and upper at this `level`, ess and rhat."""
        if self.sampled:
            return super().summary(level)
        table = pd.DataFrame(
            np.nan, pd.Index(["sd_day"], name="parameter"), ["mean", "sd", "lower", "upper", "ess", "rhat"]
        )
        return table.assign(mean=self._least_squares.scale)

    def verdict(self) -> str:
        """Say in one line whether the fit can be trusted, with the remedy if not."""
        return super().verdict() if self.sampled else "Least squares, with the intervals of normal theory."

    def describe(self) -> str:
        """Say in one line what model was fitted, and to what data."""
        counts = ", ".join(f"{len(self.coords[name]):,} {name}s" for name in ("runner", "race"))
        return f"{super().describe().removesuffix('.')}: {counts}."

    def _next(self) -> tuple[str, ...]:
        return (
            ".predict(), .runners(), .races(), .start_list(), .backtest(), .update(), .report(), .save()",
            *self.cautions,
        )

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

    def plot_form(self, runner: str, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot a runner's results and their form, which is the time that they would run on an ordinary day.

        It needs the default model, and races with dates.

        Args:
            runner: The runner's name, as in the results.
            level: The probability inside the interval around the form.
        """
        from fairjax.handicap import plots

        check_level(level)
        entry = self.history.entries([runner]).iloc[0]
        if entry["runner"] < 0:
            raise InputError(
                f"There is no form to plot for {runner!r}: {entry['note']}{'.' * (entry['note'][-1] != '?')}"
            )
        if not self._tables.drifts:
            raise InputError("Form over time needs the default model, and races with dates.")
        name = self.coords["runner"][entry["runner"]]
        return plots.form(*self._tables.form(entry["runner"], level), name, self, level)

    def plot_checks(self) -> Figure:
        """Plot the observed times against the fitted ones. With very many, it shows only some of the runners."""
        from fairjax.handicap import plots

        some = np.flatnonzero(self.results.runner % -(-len(self.results.runner) // _MOST_PLOTTED) == 0)
        return plots.checks(self.results.seconds[some], self._tables.residuals(some)[0], self)
