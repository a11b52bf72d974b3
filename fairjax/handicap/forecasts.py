"""The distribution of a time to come: its quantiles, and the chance that it wins a staggered race."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr

from fairjax.arrays import Floats, Integers
from fairjax.handicap.terms import Course
from fairjax.mixed.core.residuals import Mixture

# Quantiles are interpolated between this many SDs, each found by this many halvings of a range of log time.
_SDS, _HALVINGS, _RANGE = 96, 30, 20.0
# The finishing times at which a race is followed, in units of about 2% of a time, around the first expected finish.
_MOMENTS = 0.02 * np.sinh(np.linspace(-4.5, 3.5, 161))
_RUNNERS_AT_ONCE, _ROUNDS, _EVEN = 512, 60, 0.02


class Forecast(NamedTuple):
    """The `mean` and `variance` of expected log times, and the multiple of the residual to add to each [start]."""

    mean: Floats
    variance: Floats
    spread: Floats

    def take(self, index: Any) -> Forecast:
        """Return some of the starts."""
        return Forecast(*(each[index] for each in self))


class Estimates(Protocol):
    """What the tables need of a fitted model. `mixes` are weights [race, mix] that each make a mean of races.

    Where a start's race is given by number, the mixes are numbered after the races.
    """

    @property
    def residual(self) -> Mixture:
        """The distribution of a day's residual in log time."""

    @property
    def scale(self) -> float:
        """The residuals' scale."""

    def of_runners(
        self, runner: Integers, year: Floats, course: Course, race: Integers, mixes: Floats | None = None
    ) -> Forecast:
        """Forecast each runner's start [start] at this date and on this course, in the race or mix with this number."""

    def difficulties(self, mixes: Floats, mix: Integers) -> tuple[Floats, Floats]:
        """Return the mean and variance of each race's effect [race], less that of the mix with this number [race]."""

    def limits(self, forecast: Forecast, level: float) -> Floats:
        """Return the medians, and the ends of the intervals at this `level`, of log times to come [3, start]."""

    def multiple(self, level: float) -> float:
        """Return how many posterior SDs an interval of an effect reaches to each side."""


def probabilities(residual: Mixture, sd: Floats, x: Floats) -> Floats:
    """Return the probability that a residual plus a normal error with this `sd` is below `x`, with their shape."""
    return ndtr((x[..., None] - residual.mean) / np.sqrt(residual.variance + sd[..., None] ** 2)) @ residual.probability


def quantiles(residual: Mixture, forecast: Forecast, shares: Any) -> Floats:
    """Return the log times [share, start] that are beaten with these probabilities."""
    own, wanted = np.sqrt(forecast.variance) / forecast.spread, np.asarray(shares)[:, None]
    sds = np.r_[0, np.geomspace(1e-3, 4, _SDS)]
    found = np.zeros((len(wanted), len(sds)))
    for halving in range(1, _HALVINGS):
        found += _RANGE / 2**halving * np.sign(wanted - probabilities(residual, sds, found))
    return forecast.mean + forecast.spread * np.array([np.interp(own, sds, row) for row in found])


def winning_chances(residual: Mixture, forecast: Forecast, start: Floats) -> Floats:
    """Return the probability [start] that each runner finishes first, after leaving at `start` seconds.

    The first finish falls in one of a series of short spells, and is each runner's in proportion to their hazard.
    """
    usual = np.exp(forecast.mean)
    moments = (start + usual).min() + np.median(usual) * _MOMENTS
    sd, hazards = np.sqrt(forecast.variance) / forecast.spread, np.empty((len(usual), len(moments)))
    for first in range(0, len(usual), _RUNNERS_AT_ONCE):
        some = slice(first, first + _RUNNERS_AT_ONCE)
        logs = np.log(np.maximum(moments - start[some, None], 1e-9)) - forecast.mean[some, None]
        finished = probabilities(residual, sd[some, None], logs / forecast.spread[some, None])
        hazards[some] = np.diff(-np.log(np.maximum(1 - finished, 1e-15)), prepend=0)
    total = np.maximum(hazards.sum(axis=0), 1e-300)
    chances = hazards @ (-np.diff(np.exp(-np.cumsum(total)), prepend=1) / total)
    return chances / chances.sum()


def equalised(residual: Mixture, forecast: Forecast, start: Floats) -> Floats:
    """Move some starts [start], in seconds, until all have nearly the same chance of finishing first."""
    width = np.exp(forecast.mean) * np.sqrt(forecast.variance + forecast.spread**2 * residual.variance.min())
    for _ in range(_ROUNDS):
        excess = np.log(np.maximum(winning_chances(residual, forecast, start) * len(start), 1e-3))
        if np.abs(excess).max() < _EVEN:
            break
        start = start + 0.4 * width * excess
    return start - start.min()
