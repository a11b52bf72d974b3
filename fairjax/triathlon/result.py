"""A fitted triathlon model, and the questions it answers."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.files import PathLike
from fairjax.inference import Fit, Model
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level
from fairjax.reading import KM_PER_MILE
from fairjax.report import provenance
from fairjax.report.page import Page
from fairjax.triathlon import cutoffs, fair, report
from fairjax.triathlon.core import Leg, Params, mean_time, sd_time
from fairjax.triathlon.core.race import Race
from fairjax.triathlon.cutoffs import Cutoff
from fairjax.triathlon.report import Answer
from fairjax.triathlon.thesis import data, published
from fairjax.triathlon.thesis.compression import Tally
from fairjax.triathlon.thesis.model import MODEL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_FIELD = 'Cut-offs, and a field on another course, need `model="hierarchical"`: the thesis treats each leg alone.'


class Question(TypedDict, total=False):
    """The keywords of `fair_distances`, those of `design` for a course within limits, and any time limits."""

    anchor: Mapping[str, str] | None
    sd: str | timedelta | None
    total: str | timedelta | None
    criterion: str
    shortest: Mapping[str, str] | None
    longest: Mapping[str, str] | None
    laps: Mapping[str, str] | None
    present: Mapping[str, str] | None
    cutoff: Cutoff | None


def written(km: pd.Series | Mapping[str, float]) -> dict[str, str]:
    """Write the legs' distances in km as a fit's methods take them."""
    return {leg: f"{value:.9f}km" for leg, value in km.items()}


class TriathlonFit(Fit):
    """A fit of how each leg's times grow and spread with distance.

    The thesis model gives this class, with parameters in minutes and miles. The default model gives its subclass,
    `HierarchicalFit`.
    """

    @property
    def legs(self) -> list[str]:
        """The legs' names, in race order."""
        return list(self.coords["leg"])

    @property
    def curves(self) -> Leg:
        """The thesis model's draws as the functions in `core` take them: parameters [draw, leg] and knots [leg, 2]."""
        posterior = self.groups["posterior"]
        params = Params(*(posterior[name].values.reshape(-1, len(self.legs)) for name in Params._fields))
        return Leg(params, np.array([self.spec["legs"][leg]["knots_mi"] for leg in self.legs]))

    def observed(self, leg: str) -> Tally:
        """Give the distances in miles, the times in minutes and the counts [time] that this `leg` was fitted to."""
        self.require_sampled()
        if "observed_data" not in self.groups:
            raise InputError(
                'Only a fit of the thesis model keeps its times. Use races(), or fit with `model="thesis"`.'
            )
        return Tally(*(self.groups["observed_data"][f"{leg}_{name}"].values for name in ("miles", "minutes", "count")))

    def _rebuild(self) -> tuple[Model, Any]:
        return MODEL, data.restore(
            [self.observed(leg) for leg in self.legs], [self.spec["legs"][leg] for leg in self.legs]
        )

    def fair_distances(
        self,
        anchor: Mapping[str, str] | None = None,
        *,
        sd: str | timedelta | None = None,
        total: str | timedelta | None = None,
        criterion: str = "sd",
        level: float = DEFAULT_LEVEL,
        present: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Find the distances, in km, at which every leg's time has the same SD.

        Give one of `anchor`, `sd` and `total`, to set the race's size.

        Args:
            anchor: One leg's distance to hold fixed, as in `{"run": "10km"}`.
            sd: The SD that every leg's time should have, such as `"8min"`.
            total: The mean time of the legs together, without transitions, such as `"2h30m"`.
            criterion: What to make equal between the legs: the `sd` of their times, their `share` of the variance of
                the total, or their `mean` time.
            level: The probability inside each interval.
            present: Every leg's distance on the course whose athletes the answer is for. Only the hierarchical model
                uses it, since the thesis model has the same athletes at every length.

        Returns:
            A row for each leg. `median`, `lower` and `upper` count a draw with no fair distance as zero or infinity,
            and are NaN where they land on one. `p_exists` is the share of draws that have one, `sd_s` and `mean_s`
            describe the times there, and `sd_s_lower` and `sd_s_upper` bound that SD. `outside_data` marks an
            extrapolated median, and `note` puts that and any missing distance in words.

        Raises:
            ConvergenceError: If the fit did not converge.
        """
        check_level(level)
        courses = self.fair_draws(anchor, sd=sd, total=total, criterion=criterion)
        table = fair.summarise(courses, self.legs, self.range_km, level, self.sampled)
        table.attrs["criterion"] = criterion
        return table

    def fair_draws(
        self,
        anchor: Mapping[str, str] | None = None,
        *,
        sd: str | timedelta | None = None,
        total: str | timedelta | None = None,
        criterion: str = "sd",
        present: Mapping[str, str] | None = None,
    ) -> fair.Courses:
        """Give the posterior draws that `fair_distances` summarises.

        The result is a named tuple of arrays [leg, draw]. `distance` is in km, and is 0 or inf where no fair distance
        `exists`. The times' SD and mean there are in minutes.
        """
        target = fair.parse_target(self.legs, anchor, sd, total, criterion)
        self.require_converged()
        return fair.solve(self._legs(criterion), target, self.precision)

    def design(self, *limits: Any, **more_limits: Any) -> pd.DataFrame:
        """Refuse to find a course within limits, which only a `HierarchicalFit` can do."""
        raise InputError('A course within limits needs `model="hierarchical"`.')

    def course(self, *course: Any, **whose: Any) -> Race:
        """Refuse to put a field on another course, which only a `HierarchicalFit` can do."""
        raise InputError(NO_FIELD)

    def cutoffs(
        self,
        cutoff: Cutoff,
        distances: Mapping[str, str] | None = None,
        *,
        present: Mapping[str, str] | None = None,
        level: float = DEFAULT_LEVEL,
    ) -> pd.DataFrame:
        """Find how many of the field would miss time limits on any course, and how the others' times would spread.

        It needs a fit of the hierarchical model.

        Args:
            cutoff: Limits on a leg alone, on the time from the start to a leg's end, or on the total with its
                transitions: `{"swim": "1:10:00", "bike_end": "5h30m", "total": "8h30m"}`.
            distances, present: The course, and the one whose field races it, as for `HierarchicalFit.course`.
            level: The probability inside each interval.

        Returns:
            A row for each leg, for each `LEG_end` that has a limit, and for the `total`, with its `limit_s`. There are
            the `_median`, `_lower` and `_upper` of `missed`, the share of the field that is over this limit, and of the
            `mean_s` and `sd_s` of those who meet every limit. `field_mean_s` and `field_sd_s` are the whole field's.
            `attrs["missed"]` is the interval of the share that misses any limit.
        """
        return cutoffs.simulated(self.course(distances, present=present), self.legs, cutoff, level)

    @property
    def range_km(self) -> Floats:
        """Each leg's shortest and longest distance in the data [leg, 2], in km. Beyond them, answers extrapolate."""
        return KM_PER_MILE * np.array([self.spec["legs"][leg]["range_mi"] for leg in self.legs])

    def _legs(self, criterion: str) -> fair.Legs:
        """The thesis's legs are independent, so their shares are equal where their SDs are."""
        params, knots = self.curves
        draws = Leg(params, np.broadcast_to(knots, (*params.tau1.shape, 2)))
        return fair.Legs(draws, mean_time if criterion == "mean" else sd_time, sd_time, mean_time, KM_PER_MILE)

    def _legs_of(self, km: pd.Series, attrs: Mapping[Any, Any]) -> fair.Legs:
        """The curves through the course `km`, of the answer whose table has these `attrs`."""
        return self._legs("sd")

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give a row for each parameter, with mean, sd, lower and upper at this `level`, ess and rhat.

        The published estimates have limits only at 95%, as the thesis printed them.
        """
        if self.sampled:
            return super().summary(level)
        check_level(level)
        printed = {"mean": published.MEANS, "sd": published.SDS}
        if level == published.LIMITS_LEVEL:
            printed |= {"lower": published.LOWER, "upper": published.UPPER}
        columns = {name: np.ravel(list(table.values())) for name, table in printed.items()}
        frame = pd.DataFrame(columns, index=pd.Index(list(self.draws), name="parameter"))
        return frame.reindex(columns=["mean", "sd", "lower", "upper", "ess", "rhat"])

    def describe(self) -> str:
        """Say in one line what model was fitted, and to what data."""
        return super().describe() if self.sampled else "The published estimates of Curtis (2004), Table 4.5."

    def _next(self) -> tuple[str, ...]:
        return (".fair_distances(), .plot_curves(), .report(), .save()",)

    def to_dict(self, level: float = DEFAULT_LEVEL, **question: Unpack[Question]) -> dict[str, Any]:
        """Give the fair distances, the parameters and the checks as plain data, as `fairjax fair --json` prints them.

        Args:
            level: The probability inside each interval.
            question: `anchor`, `sd` or `total`, and `criterion`, as for `fair_distances`. With `shortest`, `longest` or
                `laps`, the answer also has the course of `HierarchicalFit.design`. `present` is the course whose field
                is resized, and `cutoff` puts the time limits of `cutoffs` on the designed course or else the fair one.
                If nothing sets the race's size, the run is held at 10 km, or with no run the last leg in the middle of
                those fitted.
        """
        return report.to_dict(self, self.answer(level, **question))

    def report(
        self, path: PathLike, level: float = DEFAULT_LEVEL, *, miles: bool | None = None, **question: Unpack[Question]
    ) -> None:
        """Write the fair distances, their plots and the checks to `path`, as one HTML page.

        The `level` and the `question` are those of `to_dict`. With `miles`, distances are in miles first, as they are
        by default if the anchor is.
        """
        miles = report.in_miles(question.get("anchor")) if miles is None else miles
        self.page(self.answer(level, **question), miles).write(path, provenance.recorded(self.spec))

    def answer(self, level: float = DEFAULT_LEVEL, **question: Unpack[Question]) -> Answer:
        """Work out the tables that `to_dict`, `page` and `figures` show. The arguments are those of `to_dict`."""
        check_level(level)
        if unknown := question.keys() - Question.__optional_keys__:
            raise TypeError(f"Unexpected keyword {min(unknown)!r}; choose from {', '.join(Question.__annotations__)}.")
        if not self.converged:
            return Answer(self.legs, level, reason=self.verdict())
        if (cutoff := question.get("cutoff")) is None:
            return self._distances(level, question)
        if self.spec["model"] != "hierarchical":
            raise InputError(NO_FIELD)
        cutoffs.parse(cutoff, self.legs)
        answer = self._distances(level, question)
        if answer.distances is None:
            return answer
        table, column = (answer.distances, "median") if answer.course is None else (answer.course, "km")
        if table[column].isna().any():
            return answer._replace(reason="There is no fair course, so the cut-offs were not applied.")
        field = written(table.attrs["field_km"])
        return answer._replace(cutoffs=self.cutoffs(cutoff, written(table[column]), present=field, level=level))

    def _distances(self, level: float, question: Question) -> Answer:
        """The answer without its cut-offs. Beside a design, the fair course is for the same field and total time."""
        anchor, sd, total = question.get("anchor"), question.get("sd"), question.get("total")
        criterion, present, course = question.get("criterion", "sd"), question.get("present"), None
        limits = {name: question.get(name) for name in ("shortest", "longest", "laps")}
        if any(limits.values()):
            if sd is not None:
                raise InputError("Within limits the SDs may differ, so give `anchor=...` or `total=...`, not `sd=...`.")
            course = self.design(anchor, total=total, **limits, present=present, criterion=criterion, level=level)
            anchor, total, present = None, timedelta(seconds=course["mean_s"].sum()), written(course.attrs["field_km"])
        elif anchor is None and sd is None and total is None:
            return self._usual_answer(level, criterion, present)
        table = self.fair_distances(anchor, sd=sd, total=total, criterion=criterion, level=level, present=present)
        return Answer(self.legs, level, table, course)

    def _usual_answer(self, level: float, criterion: str, present: Mapping[str, str] | None) -> Answer:
        """The answer when nothing sets the race's size. A fit that cannot be resized says so in place of one."""
        require_choice("criterion", criterion, fair.CRITERIA)
        middle = float(f"{np.sqrt(self.range_km[-1].prod()):.2g}")
        anchor = {"run": "10km"} if "run" in self.legs else {self.legs[-1]: f"{middle:f}km"}
        try:
            table = self.fair_distances(anchor, criterion=criterion, level=level, present=present)
            return Answer(self.legs, level, table)
        except InputError as error:
            if present:  # which may itself be the fault
                raise
            return Answer(self.legs, level, reason=str(error))

    def page(self, answer: Answer, miles: bool = False) -> Page:
        """Lay out the page that `report` writes for this `answer`."""
        if answer.distances is None:
            figures = {"traces": self.plot_traces()}
        else:
            figures = {"fair": self._plot_table(answer.distances, answer.course)}
            figures |= {"curves": self.plot_curves()} if self.sampled else {}
        return report.page(self, answer, figures, miles)

    def figures(self, answer: Answer) -> dict[str, Figure]:
        """Draw every plot that the fit supports for this `answer`, each under a name that suits a file."""
        figures = {} if answer.distances is None else {"fair": self._plot_table(answer.distances, answer.course)}
        if self.sampled:
            figures |= {"curves": self.plot_curves(), "traces": self.plot_traces()}
            figures |= {"posteriors": self.plot_posteriors(answer.level)}
        if self.groups.keys() & {"observed_data", "races"}:
            figures |= {f"residuals_{leg}": self.plot_residuals(leg) for leg in self.legs}
        return figures

    def plot_curves(self) -> Figure:
        """Plot each leg's fitted mean and the band for 90% of athletes, over the data."""
        from fairjax.triathlon.thesis import plots

        return plots.curves({leg: self.observed(leg) for leg in self.legs}, self.curves, self, self.precision)

    def plot_fair(
        self,
        anchor: Mapping[str, str] | None = None,
        *,
        sd: str | timedelta | None = None,
        total: str | timedelta | None = None,
        criterion: str = "sd",
        level: float = DEFAULT_LEVEL,
        present: Mapping[str, str] | None = None,
    ) -> Figure:
        """Plot each leg's SD against its distance, with the fair point. The arguments are those of `fair_distances`."""
        table = self.fair_distances(anchor, sd=sd, total=total, criterion=criterion, level=level, present=present)
        return self._plot_table(table)

    def _plot_table(self, table: pd.DataFrame, course: pd.DataFrame | None = None) -> Figure:
        from fairjax.triathlon import plots

        if course is not None:
            legs = self._legs_of(course["km"], course.attrs)
            return plots.design(course, table, legs, self.range_km, self, self.precision)
        return plots.fair(table, self._legs_of(table["median"], table.attrs), self.range_km, self, self.precision)

    def plot_residuals(self, leg: str) -> Figure:
        """Plot histograms and normal plots of one leg's standardised residuals, overall and by distance.

        Args:
            leg: The leg's name, such as `swim`.
        """
        from fairjax.triathlon.thesis import plots

        require_choice("leg", leg, self.legs)
        return plots.residuals(leg, self.observed(leg), self.curves, self.legs.index(leg), self, self.precision)

    def plot_traces(self) -> Figure:
        """Plot each parameter's chains."""
        from fairjax.report import draws

        self.require_sampled()
        return draws.traces(self.draws, self.summary(), self, len(Params._fields))

    def plot_posteriors(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot each parameter's posterior, with its interval at this `level`."""
        from fairjax.report import draws

        self.require_sampled()
        return draws.posteriors(self.draws, self.summary(level), self, len(Params._fields), level)
