"""Who enters races: the typical race on any course, and new races around it. All of it is in NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fairjax.arrays import Floats
from fairjax.triathlon.core import scaling
from fairjax.triathlon.core.hierarchy import widening
from fairjax.triathlon.core.scaling import Growth, Scaling
from fairjax.triathlon.hierarchical import lengths
from fairjax.triathlon.hierarchical.priors import SIZES, name_of
from fairjax.triathlon.hierarchical.settings import Constants
from fairjax.triathlon.hierarchical.summaries import PARTS

_MOST_CORRELATION = 0.95
# Each use of random numbers has its own stream. A new one goes last, so that saved fits keep their answers.
_STREAMS = ("mean drift", "sd drift", "series", "resizing", "growth", "races", "coupling", "new races", "groups")


@dataclass(frozen=True)
class Entrants:
    """A fitted population of races.

    Attributes:
        draws: The parameters and the typical race's departures by name, as [draw], [draw, leg] or [draw, leg, knot].
        spec: The fit's specification.
        growth: The shape of the curves.
        constants: The model's assumed numbers.
    """

    draws: Mapping[str, Floats]
    spec: Mapping[str, Any]
    growth: Growth
    constants: Constants

    def __len__(self) -> int:
        return len(self.draws["shape"])

    @property
    def legs(self) -> list[dict[str, Any]]:
        """Each leg's specification."""
        return list(self.spec["legs"].values())

    def resampled(self, count: int) -> Self:
        """Return the population with `count` draws, taken evenly from these."""
        rows = np.arange(count) * len(self) // count
        return replace(self, draws={name: values[rows] for name, values in self.draws.items()})

    def of_legs(self, key: str, *shape: int) -> Floats:
        """Return an entry [*shape, leg] of each leg's specification, with NaN where a leg has none."""
        missing = np.full(shape, np.nan)
        return np.array([leg.get(key) or missing for leg in self.legs], float).T

    def random(self, purpose: str) -> np.random.Generator:
        """Return a generator that depends only on the fit's seed and the purpose, so that answers repeat."""
        return np.random.default_rng([self.spec["sampling"]["seed"], _STREAMS.index(purpose)])

    def drift(self, part: str) -> Floats:
        """Return the factor [draw, leg] on an exponent outside the distances that it rests on."""
        noise = self.random(f"{part} drift").standard_normal((len(self), 1 + len(self.legs)))
        return np.exp(getattr(self.constants, f"{part}_drift") * (noise[:, :1] + noise[:, 1:]))

    def curve(self, part: str) -> Scaling:
        """Return the curve of the log mean or the log SD, without departures. A leg with no distance is at 1."""
        level, exponent, bend = (self.draws.get(name_of(part, role)) for role in ("level", "exponent", "bend"))
        pivot, ends = (np.nan_to_num(each, nan=1) for each in (self.of_legs("pivot_km"), self.of_legs("range_km", 2)))
        outside = self.drift(part) * self.draws[f"{part}_exponent"]
        return Scaling(level, exponent, bend, pivot, ends[0], ends[1], outside, outside, self.growth)

    def typical(self, km: Floats) -> Floats:
        """Return the summaries [draw, part, leg] of the typical race on the course `km` [leg].

        The series in the data are no random sample. So the draws also spread as series do, by as much as the races of
        that length are split among series: little where one large series holds most of them.
        """
        near, noise = self._near(km), self.random("series").standard_normal((len(self), len(PARTS), 1 + len(km)))
        trends = [scaling.log_size(self.curve(part), np.nan_to_num(km, nan=1)) for part in SIZES]
        trends += [self.draws[name_of(part, "level")] for part in PARTS[len(SIZES) :]]
        departures = self._of_parts("departure") @ near
        shared = self._of_parts("series_field") * widening(self._of_parts("field_short"), self._minutes(km))
        series = shared[..., None] * noise[..., :1] + self._of_parts("series_scatter")[..., None] * noise[..., 1:]
        return np.stack(trends, axis=1) + departures + np.sqrt(near @ self.spec["other_series"]) * series

    def new_races(self, km: Floats) -> Floats:
        """Return the summaries [draw, part, leg] of a race of a new event on the course `km` [leg]."""
        shared, own = self._of_parts("field")[..., None], self._of_parts("scatter")
        noise, total = (
            self.random("new races").standard_normal((len(self), len(PARTS), 1 + len(km))),
            np.hypot(shared, own),
        )
        # A slow race is also widely spread, by as much as `coupling` says.
        correlation = (self.draws["coupling"] * total[:, 0] / total[:, 1]).clip(-_MOST_CORRELATION, _MOST_CORRELATION)
        correlation = np.column_stack([correlation.mean(axis=1), correlation])
        noise[:, 1] = correlation * noise[:, 0] + np.sqrt(1 - correlation**2) * noise[:, 1]
        wider = widening(self._of_parts("short"), self._minutes(km))[..., None]
        return self.typical(km) + wider * (shared * noise[..., :1] + own * noise[..., 1:])

    def _of_parts(self, role: str) -> Floats:
        """Return the draws [draw, part, ...] of one parameter of every part."""
        return np.stack([self.draws[f"{part}_{role}"] for part in PARTS], axis=1)

    def _minutes(self, km: Floats) -> Floats:
        """Return the mean total time of the races fitted, at this length. It does not shrink if legs are left out."""
        return self._near(km) @ self.spec["knot_minutes"]

    def _near(self, km: Floats) -> Floats:
        return lengths.weights(self.of_legs("knots_km", lengths.KNOTS), km)
