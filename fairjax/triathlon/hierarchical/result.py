"""A fitted population of races, and the questions it answers."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.inference import Diagnostics, Model, Variable
from fairjax.inference.diagnostics import MAX_BLOCK_RHAT
from fairjax.inference.groups import Groups
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level
from fairjax.reading import parse_distance
from fairjax.reading.tables.tidy import sport
from fairjax.triathlon import fair
from fairjax.triathlon.core import resizing, scaling
from fairjax.triathlon.core.race import Race
from fairjax.triathlon.core.resizing import Profile
from fairjax.triathlon.hierarchical import covariates, lengths, migration, races, record, settings
from fairjax.triathlon.hierarchical.entrants import Entrants
from fairjax.triathlon.hierarchical.priors import SIZES
from fairjax.triathlon.hierarchical.resizer import Resizer, as_legs
from fairjax.triathlon.hierarchical.summaries import as_race
from fairjax.triathlon.result import TriathlonFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEW_RACES = 8192


class HierarchicalFit(TriathlonFit):
    """A fit of the default triathlon model, in which each race has its own means and SDs. Units are minutes and km.

    The model describes both who enters races of each length, and how the same athletes' times grow with distance.
    Answers are for the typical race or, where a few races were fitted with the reference, for those races.

    A race's field is its athletes, and it stays the same when the race is resized to other distances. The typical field
    is that of the usual course whose last leg is as long as the answer's.
    """

    # Until the fit is saved, this gives its races with their athletes' times, and draws of their summaries.
    athletes: Callable[[], tuple[races.Data, Variable]] | None = None

    @property
    def own(self) -> bool:
        """Whether the answers are for the races fitted, and not for the typical one."""
        return "own_sd" in self.groups["posterior"]

    @property
    def cautions(self) -> list[str]:
        """A list of sentences on what limits this fit's answers."""
        return self.spec["cautions"]

    @property
    def range_km(self) -> Floats:
        """Each leg's shortest and longest distance in the data [leg, 2], in km. Beyond them, answers extrapolate."""
        return np.array([leg["range_km"] or [np.nan] * 2 for leg in self.spec["legs"].values()])

    @functools.cached_property
    def growth(self) -> scaling.Growth:
        """The shape of the curves."""
        if "curve_fingerprint" in self.spec:
            raise InputError(
                f"This fit has the curve {self.spec['curve']!r}, and a saved fit holds no code. "
                "Give the function again, as in fit.with_curve(function)."
            )
        return scaling.CURVES[self.spec["curve"]]

    def with_curve(self, function: Callable[..., Any]) -> Self:
        """Return a loaded fit with your own growth curve put back, since a saved fit holds no code.

        Args:
            function: The function `h(ratio, bend)` that was passed to `fit` as its `curve`.
        """
        growth, fit = settings.growth(function), type(self)(self.groups, self.coords, self.spec)
        same_tracing = self.versions["jax"] == jax.__version__
        if "curve_fingerprint" not in self.spec or (
            same_tracing and growth.fingerprint != self.spec["curve_fingerprint"]
        ):
            raise InputError(f"This function is not the curve {self.spec['curve']!r} with which the fit was made.")
        fit.growth = growth
        return fit

    @functools.cached_property
    def entrants(self) -> Entrants:
        """The population of races, with its draws flattened."""
        draws, spec = self._flat("posterior") | self._flat("effects"), self.spec
        if migration.is_needed(spec):
            km = self.groups["races"]["km"].values if "races" in self.groups else None
            draws, spec = migration.upgraded(draws, spec, km)
        return Entrants(draws, spec, self.growth, settings.Constants(**spec["constants"]))

    @functools.cached_property
    def population(self) -> Any:
        """A named tuple with each parameter's draws, as [draw] or [draw, leg]."""
        draws = self._flat("posterior")
        return collections.namedtuple("Population", draws)(**draws)

    def _flat(self, group: str) -> dict[str, Floats]:
        variables = self.groups.get(group, {})
        return {name: each.reshape(-1, *each.shape[2:]).astype(float) for name, (_, each) in variables.items()}

    def _rebuild(self) -> tuple[Model, Any]:
        if "model_data" not in self.groups or migration.is_needed(self.spec):
            raise InputError(
                "The reference, and fits saved in formats 1 and 2, hold no model or data. Fit results to get them."
            )
        return record.restore(self.groups["model_data"], self.growth)

    def _predictive_groups(self) -> Groups:
        """Predictions are of each athlete's times, given the race."""
        from fairjax.inference import prediction

        if self.athletes is None:
            raise InputError("A saved hierarchical fit holds no athlete's times to predict. Fit the results again.")
        data, draws = self.athletes()
        parameters = {races.SUMMARIES: draws}
        return prediction.with_predictions(self.groups, parameters, races.MODEL, data, self.seed or 0, self.precision)

    @functools.cached_property
    def diagnostics(self) -> Diagnostics:
        """Each parameter's R-hat and effective sample size (ESS), in the order of `draws`.

        Where the draws come from a reference fit, the ESS is capped at that fit's own.
        """
        found, most = super().diagnostics, self.spec["sampling"].get("most_ess", np.inf)
        return found._replace(ess_bulk=np.minimum(found.ess_bulk, most), ess_tail=np.minimum(found.ess_tail, most))

    def profile(self, criterion: str = "sd", km: Floats | None = None) -> Profile:
        """The field that answers are for, as `core.resizing` takes it: every leaf is [draw, leg].

        It is the field on the course `km` [leg], by default the usual course in the middle of those fitted.
        """
        return self._resizer.profile(self._resizer.usual_course() if km is None else km, criterion)

    @functools.cached_property
    def _resizer(self) -> Resizer:
        self.require_converged()
        return Resizer(self.entrants, self.own, self.precision)

    def source_of(self, leg: str) -> str | None:
        """The fit's leg that can stand for this one, such as `run` for `run2`."""
        fitting = [name for name in (leg, sport(leg)) if name in self.legs and self.spec["legs"][name]["resizable"]]
        return fitting[0] if fitting else None

    def for_legs(self, legs: Sequence[str]) -> Self:
        """Return this fit for a race with other legs, such as a duathlon.

        Args:
            legs: The legs' names in race order, as in `["run1", "bike", "run2"]`. Each takes the parameters of the
                fitted leg of its sport, so a sport may be left out or come twice.
        """
        if lacking := [leg for leg in legs if self.source_of(leg) is None]:
            raise InputError(
                f"The fit has no curve for {lacking[0]!r}. It has {', '.join(self.legs)}; another leg needs results."
            )
        sources = [str(self.source_of(leg)) for leg in legs]
        index = [self.legs.index(source) for source in sources]
        groups = {
            name: {
                key: Variable(dims, values.take(index, dims.index("leg")) if "leg" in dims else values)
                for key, (dims, values) in variables.items()
            }
            for name, variables in self.groups.items()
            if name != "model_data"
        }
        described = {leg: self.spec["legs"][source] for leg, source in zip(legs, sources, strict=True)}
        fit = type(self)(groups, {**self.coords, "leg": list(legs)}, self.spec | {"legs": described})
        fit.growth = self.growth
        return fit

    def at(self, settings: Mapping[str, Any]) -> Self:
        """Return the fit whose answers are for a race with given values of the covariates.

        Args:
            settings: The values by the covariates' names, such as `{"wetsuit": "yes"}`. Those that are not given stay
                as they are over the races fitted.
        """
        if not self.spec.get("formula", {}).get("variables"):
            raise InputError("This fit has no covariates to set. Fit results with `covariates=...`.")
        if not isinstance(settings, Mapping):
            raise InputError(f'Give the covariates by name, as in `{{"wetsuit": "yes"}}`; got {settings!r}.')
        before, settings = self.spec.get("at", {}), self.spec.get("at", {}) | {k: str(v) for k, v in settings.items()}
        step = covariates.at(self.spec["formula"], settings) - covariates.at(self.spec["formula"], before)
        changes = {f"{part}_level": self.entrants.draws[f"{part}_coefficient"] @ step for part in SIZES}
        earlier = covariates.outside(self.spec["formula"], before)
        cautions = [each for each in self.cautions if each not in earlier]
        return self.shifted(
            changes, at=settings, cautions=cautions + covariates.outside(self.spec["formula"], settings)
        )

    def shifted(self, changes: Mapping[str, Floats], **spec: Any) -> Self:
        """Return the fit with `changes`, which broadcast against [draw, leg], added to some parameters' draws."""
        posterior = dict(self.groups["posterior"])
        for name, change in changes.items():
            dims, values = posterior[name]
            posterior[name] = Variable(dims, (values.reshape(-1, len(self.legs)) + change).reshape(values.shape))
        fit = type(self)({**self.groups, "posterior": posterior}, self.coords, self.spec | spec)
        fit.growth, fit.diagnostics = self.growth, self.diagnostics
        return fit

    def course(
        self,
        distances: Mapping[str, str] | None = None,
        typical: bool = False,
        present: Mapping[str, str] | None = None,
    ) -> Race:
        """Give posterior draws of how the same athletes' times would be distributed on another course.

        Args:
            distances: Every leg's distance, as in `{"swim": "1.5km", "bike": "40km", "run": "10km"}`. With none, the
                race stays on its own course.
            typical: Whether to answer for the typical race, even if this fit's answers are for its `own` races.
            present: The course whose typical athletes race the new one, in the same form. By default it is the usual
                course with a last leg as long as the new one's.

        Returns:
            A named tuple of arrays [draw, leg]. `log_mean` and `log_sd` are the logs of the times' mean and SD in
            minutes. `shape` measures their skewness, and `link` is the inverse tanh of the leg's loading on the
            athlete's ability.
        """
        resizer = Resizer(self._resizer.entrants, self.own and not typical, self.precision)
        if distances is None and len(resizer.courses) > 1:
            raise InputError("The fit has races of several lengths, so give the course's distances.")
        km = resizer.courses[0] if distances is None else self._kilometres(distances)
        if self.own and typical:  # The usual courses are the reference's, and not those of the few races.
            knots = self.entrants.of_legs("knots_km", lengths.KNOTS)
            resizer.courses = np.where(np.isnan(knots), km, knots)
        field = resizer.field_for(lambda _: km, self._present(present))
        return resizing.race_on(resizer.profile(field), np.nan_to_num(km, nan=1))

    def _present(self, distances: Mapping[str, str] | None) -> Floats | None:
        return self._kilometres(distances) if distances else None

    def _kilometres(self, distances: Mapping[str, str]) -> Floats:
        """Return a course [leg] in km. A leg that was fitted with no distance needs none, and is NaN."""
        needed = [leg for leg, described in self.spec["legs"].items() if described["pivot_km"]]
        if set(distances) != set(needed):
            raise InputError(f"Give a distance for each of {', '.join(needed)}; got {', '.join(distances)}.")
        return np.array([parse_distance(distances[leg]) if leg in needed else np.nan for leg in self.legs])

    def new_races(self, distances: Mapping[str, str]) -> Race:
        """Give predictive draws of the times' distribution in a new event, with whoever enters races of its length.

        Args:
            distances: Every leg's distance, as in `{"swim": "1.5km", "bike": "40km", "run": "10km"}`.

        Returns:
            A named tuple of arrays [draw, leg], as from `course`.
        """
        self.require_converged()
        return as_race(self.entrants.resampled(_NEW_RACES).new_races(self._kilometres(distances)))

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
        """Find the distances, in km, at which every leg's time has the same SD for the same athletes.

        The arguments and the table are those of `TriathlonFit.fair_distances`. `attrs["field_km"]` is the course whose
        field is resized. For the typical race, `race_lower` and `race_upper` bound the fair distance of any one race.
        """
        check_level(level)
        target = fair.parse_target(self.legs, anchor, sd, total, criterion)
        resizer = self._require_resizable()
        km = resizer.fair_field(target, criterion, self._present(present))
        table = fair.summarise(
            resizer.solve(resizer.profile(km, criterion), target), self.legs, self.range_km, level, True
        )
        if not self.own:
            limits = fair.limits(resizer.solve(resizer.new_fields(km, criterion), target), level)
            table.insert(3, "race_lower", limits["lower"])
            table.insert(4, "race_upper", limits["upper"])
        table.attrs |= {"criterion": criterion, "field_km": dict(zip(self.legs, km.round(6).tolist(), strict=True))}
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
        """Give the posterior draws that `fair_distances` summarises."""
        target = fair.parse_target(self.legs, anchor, sd, total, criterion)
        resizer = self._require_resizable()
        km = resizer.fair_field(target, criterion, self._present(present))
        return resizer.solve(resizer.profile(km, criterion), target)

    def races(self) -> pd.DataFrame:
        """Give a row for each fitted race and leg, with its `finishers`, `km`, `mean_s`, `sd_s`, `shape` and `loading`.

        `shape` measures the times' skewness, and is 0 for normal times. `loading` is the leg's loading on the athlete's
        ability, which is what makes the legs correlated.
        """
        if "races" not in self.groups:
            raise InputError("The reference fit holds only the population, and none of its races.")
        stored, index = (
            self.groups["races"],
            pd.MultiIndex.from_product([self.coords["race"], self.legs], names=["race", "leg"]),
        )
        columns = {name: stored[name].values.ravel() for name in ("km", "mean_s", "sd_s", "shape", "loading")}
        return pd.DataFrame({"finishers": stored["finishers"].values.repeat(len(self.legs)), **columns}, index)

    def design(
        self,
        anchor: Mapping[str, str] | None = None,
        *,
        total: str | timedelta | None = None,
        shortest: Mapping[str, str] | None = None,
        longest: Mapping[str, str] | None = None,
        laps: Mapping[str, str] | None = None,
        present: Mapping[str, str] | None = None,
        criterion: str = "sd",
        level: float = DEFAULT_LEVEL,
    ) -> pd.DataFrame:
        """Find the fairest course that meets practical limits on the legs' distances.

        Give at least one of `anchor`, `total`, `shortest` and `longest`, to set the race's size.

        Args:
            anchor: The distances of legs that are fixed, as in `{"run": "10km"}`.
            total: The mean time of the legs together, without transitions, such as `"2h30m"`.
            shortest: The least distance allowed for any of the legs, as in `{"bike": "45km"}`.
            longest: The greatest distance allowed for any of the legs, as in `{"swim": "2km"}`.
            laps: The length of a lap, for legs that must be a whole number of laps, as in `{"run": "2.5km"}`.
            present: Every leg's distance on the present course, whose athletes race the new one.
            criterion: The measure to make equal between the legs: the `sd` of their times, their `share` of the
                variance of the total, or their `mean` time.
            level: The probability inside each interval.

        Returns:
            A row for each leg, with `km`, `laps`, `sd_s` and `mean_s`. `attrs["unfairness"]` is the interval of the
            largest leg's measure over the smallest's, which is 1 on a fair course. Its median is what is minimised.
            For the `present` course, by default the one that all fitted races share, there are also `present_km`,
            `present_sd_s`, `present_mean_s` and `attrs["present_unfairness"]`.
        """
        from fairjax.triathlon import design

        require_choice("criterion", criterion, fair.CRITERIA)
        limits = design.parse_limits(self.legs, anchor or {}, shortest or {}, longest or {}, laps or {}, total)
        fitted: Any = np.unique(self.groups["races"]["km"].values, axis=0) if "races" in self.groups else np.empty(0)
        km = self._kilometres(present) if present else fitted[0] if len(fitted) == 1 else None
        resizer = self._require_resizable()

        @functools.cache
        def fairest(*field: float) -> pd.DataFrame:
            draws = self.profile(criterion, km=np.array(field))
            return design.fairest(draws, self.legs, limits, km, level, self.precision)

        field = resizer.field_for(lambda field: fairest(*field)["km"].to_numpy(), self._present(present))
        table = fairest(*field)
        table.attrs["field_km"] = dict(zip(self.legs, field.round(6).tolist(), strict=True))
        return table

    def _require_resizable(self) -> Resizer:
        for leg, described in self.spec["legs"].items():
            if not described["pivot_km"]:
                raise InputError(f"The {leg} has no distance, so the race cannot be resized. An audit works without.")
            if not described["resizable"]:
                raise InputError(
                    f"The {leg} cannot be resized: the reference has no such leg, and it is seen at too few distances "
                    "to tell how its spread grows. Add races of other lengths. An audit works without them."
                )
        return self._resizer

    def _legs_of(self, km: pd.Series, attrs: Mapping[Any, Any]) -> fair.Legs:
        field = np.array(list(attrs["field_km"].values()))
        return as_legs(resizing.on_course(self.profile(km=field), np.where(km > 0, km, field)))

    @property
    def problems(self) -> list[str]:
        """The convergence checks that failed, in plain words."""
        rhat = self.spec["sampling"].get("race_rhat", 1)  # Formats 1 and 2 sampled each race.
        return super().problems + (
            [] if rhat < MAX_BLOCK_RHAT else [f"the chains disagree on a race (R-hat {rhat:.2f})"]
        )

    def describe(self) -> str:
        """One line on the model and its data."""
        if "races" not in self.groups:
            group = f", for {self.spec['group']}" if "group" in self.spec else ""
            races = f"{self.spec['races']:,} age-group races"
            return f"The typical race in the reference fit{group}: {races}, {self.spec['curve']} curve."
        races = f"{self.spec['races']:,} race{'s' * (self.spec['races'] > 1)}"
        combined = f", combined with {self.spec['reference']}" if self.spec["reference"] else ""
        resized = ", resized" * all(leg["resizable"] for leg in self.spec["legs"].values())
        whose = ("these races" if self.spec["races"] > 1 else "this race") + resized if self.own else "the typical race"
        if given := self.spec.get("at"):
            whose += ", with " + ", ".join(f"{name}={value}" for name, value in given.items())
        return f"{super().describe().removesuffix('.')}: {races}{combined}. The answers are for {whose}."

    @property
    def curves(self) -> Any:
        """The thesis model's alone."""
        raise InputError("curves belongs to the thesis model. Use profile(), or fit with model='thesis'.")

    def plot_curves(self) -> Figure:
        """Plot the typical race's mean and SD against distance for each leg, with a point for each fitted race."""
        from fairjax.triathlon.hierarchical import plots

        return plots.curves(self.entrants, self.races() if "races" in self.groups else None, self)

    def plot_residuals(self, leg: str) -> Figure:
        """Plot each race's observed quantiles of one leg's times against the fitted ones.

        Args:
            leg: The leg's name, such as `swim`.
        """
        from fairjax.triathlon.hierarchical import plots

        require_choice("leg", leg, self.legs)
        races, index = self.races().xs(leg, level="leg"), self.legs.index(leg)
        observed, fitted = (self.groups["races"][name].values[:, index] for name in ("observed_s", "fitted_s"))
        return plots.residuals(leg, index, races, observed, fitted, self)
