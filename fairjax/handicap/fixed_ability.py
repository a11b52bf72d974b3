"""The answers of models in which a runner is equally good in every race: least squares, and fits of pseudo-times."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fairjax.arrays import Floats, Integers
from fairjax.handicap.additive import Moments, Results
from fairjax.handicap.forecasts import Forecast
from fairjax.handicap.terms import Course
from fairjax.mixed.core.residuals import Mixture


@dataclass(frozen=True, eq=False)
class FixedAbility:
    """The `Estimates` of log time = runner + race, which take no notice of dates or courses.

    Attributes:
        moments: Those of the effects.
        scale: The residuals' scale.
        half_widths: From the variances of expected log times and a level, to half the widths of times' intervals.
        multiple: From a level to the number of SDs that an effect's interval reaches to each side.
    """

    moments: Moments
    scale: float
    half_widths: Callable[[Floats, float], Floats]
    multiple: Callable[[float], float]

    @classmethod
    def least_squares(cls, results: Results) -> FixedAbility:
        """Fit the published model, whose intervals are those of normal theory."""
        (moments, sd), freedom = results.least_squares(), results.freedom()

        def multiple(level: float) -> float:
            return float(stdtrit(freedom, (1 + level) / 2))

        return cls(moments, sd, lambda variance, level: multiple(level) * np.sqrt(variance + sd**2), multiple)

    @property
    def residual(self) -> Mixture:
        """A normal distribution with the residuals' scale."""
        return Mixture(np.ones(1), np.zeros(1), np.full(1, self.scale**2))

    def of_runners(
        self, runner: Integers, year: Floats, course: Course, race: Integers, mixes: Floats | None = None
    ) -> Forecast:
        """Forecast each runner's start [start], in the race or mix with this number."""
        (wanted, race), each = np.unique(race, return_inverse=True), np.eye(len(self.moments.race))
        mean, variance = self.moments.of(slice(None), (each if mixes is None else np.c_[each, mixes])[:, wanted])
        return Forecast(mean[runner, race], variance[runner, race], np.ones(len(runner)))

    def difficulties(self, mixes: Floats, mix: Integers) -> tuple[Floats, Floats]:
        """Return the mean and variance of each race's effect [race], less that of the mix with this number [race]."""
        contrasts = np.eye(len(mix)) - mixes[:, mix]
        variance = np.sum(contrasts * (self.moments.race_covariance @ contrasts), axis=0)
        return self.moments.race @ contrasts, np.maximum(variance, 0)

    def limits(self, forecast: Forecast, level: float) -> Floats:
        """Return the medians, and the ends of the intervals at this `level`, of log times to come [3, start]."""
        half = self.half_widths(forecast.variance, level)
        return np.array([forecast.mean, forecast.mean - half, forecast.mean + half])
