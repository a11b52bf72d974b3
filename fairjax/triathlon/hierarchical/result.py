"""A fitted population of races, and the questions it answers."""

import functools
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.inference import Model, Variable, compilation
from fairjax.inference.diagnostics import MAX_BLOCK_RHAT
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.reading import parse_distance
from fairjax.reading.tables.tidy import sport
from fairjax.triathlon import fair
from fairjax.triathlon.core import hierarchy, scaling
from fairjax.triathlon.core.hierarchy import Axes, Population
from fairjax.triathlon.core.race import Race
from fairjax.triathlon.hierarchical import data, model, profile, record, settings
from fairjax.triathlon.hierarchical.profile import Profile
from fairjax.triathlon.result import TriathlonFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Nothing shows how a curve goes on past the data, so there the log of its exponent is uncertain by this much: for each
# leg alone, and as much again for all together.
DRIFT = {"mean": 0.05, "sd": 0.15}
_NEW_RACES = 8192


class HierarchicalFit(TriathlonFit):
    """How races' means and SDs grow with distance, and scatter. Parameters are in minutes and km.

    Answers are for the typical race or, where a few races were fitted with the reference, for those races.
    """

    @property
    def own(self) -> bool:
        """Whether the answers are for the races fitted, and not for the typical one."""
        return "own_sd" in self.groups["posterior"]

    @property
    def cautions(self) -> list[str]:
        """What limits the answers, in plain words."""
        return self.spec["cautions"]

    @property
    def range_km(self) -> Floats:
        """The shortest and the longest distance [leg, 2] that the curves rest on."""
        return np.array([self.spec["legs"][leg]["range_km"] for leg in self.legs])

    @property
    def axes(self) -> Axes:
        """What the core's curves need besides the population."""
        return Axes(np.array([self.spec["legs"][leg]["pivot_km"] for leg in self.legs]), self.growth)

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
        """Return a loaded fit with the user's own curve, the one that it was fitted with, put back."""
        growth, fit = settings.growth(function), type(self)(self.groups, self.coords, self.spec)
        same_tracing = self.versions["jax"] == jax.__version__
        if "curve_fingerprint" not in self.spec or (
            same_tracing and growth.fingerprint != self.spec["curve_fingerprint"]
        ):
            raise InputError(f"This function is not the curve {self.spec['curve']!r} with which the fit was made.")
        fit.growth = growth
        return fit

    @property
    def constants(self) -> hierarchy.Constants:
        """The numbers in the model that are not estimated."""
        return hierarchy.Constants(**self.spec.get("constants", {}))

    def _rebuild(self) -> tuple[Model, Any]:
        if "model_data" not in self.groups:
            raise InputError(
                "This fit does not hold its races' times, so it has no data for the model. Fit them again."
            )
        arrays = record.restore_data(self.groups["model_data"], self.growth, self.constants)
        return model.hierarchical_model(data.years_in_a_block(arrays.event), self.own), arrays

    def _parameter_draws(self) -> Mapping[str, Variable]:
        if not self.unsaved:
            raise InputError("A saved hierarchical fit holds no athlete's times to predict. Fit the results again.")
        return super()._parameter_draws()

    @functools.cached_property
    def population(self) -> Population:
        """All draws as the core takes them, [draw] or [draw, leg]."""
        return Population(*(self._flat(name) for name in Population._fields))

    def _flat(self, name: str) -> Floats:
        """A parameter's draws; zeros for one that the fit lacks."""
        posterior = self.groups["posterior"]
        values = posterior[name].values if name in posterior else np.zeros_like(posterior["shape"].values)
        return values.reshape(-1, *values.shape[2:]).astype(float)

    def profile(self, criterion: str = "sd", typical: bool = False, checked: bool = True) -> Profile:
        """The race that answers are for, or the typical one, with every leaf [draw, leg]."""
        if checked:
            self.require_converged()
        own, random = self.own and not typical, np.random.default_rng([self.seed or 0, 1])
        curves = dict(zip(DRIFT, hierarchy.curves(self.population, self.axes), strict=True))
        for name, curve in curves.items():
            noise = DRIFT[name] * random.standard_normal((len(curve.level), 1 + len(self.legs)))
            level, (shortest, longest) = curve.level + own * self._flat(f"own_{name}"), self.range_km.T
            curve = curve._replace(level=level, drift=noise[:, :1] + noise[:, 1:], shortest=shortest, longest=longest)
            curves[name] = jax.tree.map(functools.partial(np.broadcast_to, shape=level.shape), curve)
        shape, link = (self._flat("own_" * own + name) for name in ("shape", "link"))
        found = Profile(curves["mean"], curves["sd"], shape, link, curves["mean" if criterion == "mean" else "sd"])
        if criterion == "share":
            level = found.sd.level - compilation.run(profile.log_share_sds, (), self.precision, found)
            return found._replace(measure=found.sd._replace(level=level))
        return found

    def source_of(self, leg: str) -> str | None:
        """The fit's leg that can stand for this one, such as `run` for `run2`."""
        fitting = [name for name in (leg, sport(leg)) if name in self.legs and self.spec["legs"][name]["resizable"]]
        return fitting[0] if fitting else None

    def for_legs(self, legs: Sequence[str]) -> Self:
        """The same population with other legs: fewer, or a sport twice, as in `["run1", "bike", "run2"]`."""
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

    def course(self, distances: Mapping[str, str], typical: bool = False) -> Race:
        """Draws [draw, leg] of the race that answers are for, or of the typical one, on this course."""
        km = self._kilometres(distances)
        return compilation.run(profile.on_course, (), self.precision, self.profile(typical=typical), km)

    def _kilometres(self, distances: Mapping[str, str]) -> Floats:
        if set(distances) != set(self.legs):
            raise InputError(f"Give a distance for each of {', '.join(self.legs)}; got {', '.join(distances)}.")
        return np.array([parse_distance(distances[leg]) for leg in self.legs])

    def new_races(self, distances: Mapping[str, str]) -> Race:
        """Draws [draw, leg] of a race of a new event on this course, in minutes."""
        inputs = self.population, self.course(distances, typical=True)
        inputs = jax.tree.map(lambda leaf: leaf[np.arange(_NEW_RACES) % len(leaf)], inputs)
        key = np.random.default_rng([self.seed or 0, 2]).integers(2**32, size=2, dtype=np.uint32)
        return compilation.run(profile.new_races, (), self.precision, key, *inputs, self.constants)

    def races(self) -> pd.DataFrame:
        """A row for each race and leg fitted: `finishers`, `km`, `mean_s`, `sd_s`, `shape` and `loading`."""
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
        """The fairest course within limits: legs fixed by `anchor` or bounded, whole `laps`, and a mean `total` time.

        Returns:
            A row for each leg, with `km`, `laps`, `sd_s` and `mean_s`. `attrs["unfairness"]` is the interval of the
            largest leg's measure over the smallest's, which is 1 on a fair course. Its median is what is minimised.
            For the `present` course, by default the one that all fitted races share, there are also `present_km`,
            `present_sd_s`, `present_mean_s` and `attrs["present_unfairness"]`.
        """
        from fairjax.triathlon import design

        require_choice("criterion", criterion, fair.CRITERIA)
        limits = design.parse_limits(self.legs, anchor or {}, shortest or {}, longest or {}, laps or {}, total)
        fitted = np.unique(self.groups["races"]["km"].values, axis=0) if "races" in self.groups else np.empty(0)
        km = self._kilometres(present) if present else fitted[0] if len(fitted) == 1 else None
        return design.fairest(self._legs(criterion).draws, self.legs, limits, km, level, self.precision)

    def _legs(self, criterion: str) -> fair.Legs:
        if stuck := [leg for leg in self.legs if not self.spec["legs"][leg]["resizable"]]:
            raise InputError(
                f"The {stuck[0]} cannot be resized: the reference has no such leg, and it is seen at too few distances "
                "to tell how its spread grows. Add races of other lengths. An audit works without them."
            )
        return fair.Legs(self.profile(criterion), profile.measure, profile.sd_time, profile.mean_time, 1.0)

    @property
    def problems(self) -> list[str]:
        """The convergence checks that failed, in plain words."""
        rhat = self.spec["sampling"]["race_rhat"]
        return super().problems + (
            [] if rhat < MAX_BLOCK_RHAT else [f"the chains disagree on a race (R-hat {rhat:.2f})"]
        )

    def describe(self) -> str:
        """One line on the model and its data."""
        if "races" not in self.groups:
            return "The typical race in the reference fit: {races} age-group races, {curve} curve.".format(**self.spec)
        races = f"{self.spec['races']:,} race{'s' * (self.spec['races'] > 1)}"
        combined = f", combined with {self.spec['reference']}" if self.spec["reference"] else ""
        whose = (
            f"{'these races' if self.spec['races'] > 1 else 'this race'}, resized" if self.own else "the typical race"
        )
        return f"{super().describe().removesuffix('.')}: {races}{combined}. The answers are for {whose}."

    @property
    def curves(self) -> Any:
        """The thesis model's alone."""
        raise InputError("curves belongs to the thesis model. Use profile(), or fit with model='thesis'.")

    def plot_curves(self) -> "Figure":
        """For each leg, the typical mean and SD against distance, over the races."""
        from fairjax.triathlon.hierarchical import plots

        typical, races = self.profile(typical=True, checked=False), self.races() if "races" in self.groups else None
        return plots.curves(typical, self.legs, self.range_km, races, self, self.precision)

    def plot_residuals(self, leg: str) -> "Figure":
        """Each race's observed quantiles of one leg against the fitted ones."""
        from fairjax.triathlon.hierarchical import plots

        require_choice("leg", leg, self.legs)
        races, index = self.races().xs(leg, level="leg"), self.legs.index(leg)
        observed, fitted = (self.groups["races"][name].values[:, index] for name in ("observed_s", "fitted_s"))
        return plots.residuals(leg, index, races, observed, fitted, self)
