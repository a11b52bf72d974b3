"""Whether the effect varies: a fit with slopes against one without."""

import math
from typing import NamedTuple

from fairjax.effects.answers import Draws
from fairjax.mixed import evidence

# A Bayes factor counts beyond this ratio. A leave-one-out difference counts beyond this, and twice its error.
_CLEAR_FACTOR, _CLEAR_ELPD = 10, 4


class SlopeComparison(NamedTuple):
    """With slopes against without: positive differences, and a Bayes factor over 1, favour slopes.

    `elpd` is the sum of the rows' leave-one-out log-densities. `unreliable_rows` counts those with a high Pareto k.
    """

    log_bayes_factor: float
    log_bayes_factor_error: float
    elpd_difference: float
    elpd_difference_error: float
    unreliable_rows: int

    @property
    def bayes_factor(self) -> float:
        """The ratio of the marginal likelihoods, held within what a float can hold."""
        return math.exp(min(self.log_bayes_factor, 700))

    @property
    def verdict(self) -> str:
        """The comparison in plain words."""
        evidence = math.log(_CLEAR_FACTOR) + 2 * self.log_bayes_factor_error
        prediction = max(_CLEAR_ELPD, 2 * self.elpd_difference_error)
        signs = {
            math.copysign(1, value)
            for value, bar in ((self.log_bayes_factor, evidence), (self.elpd_difference, prediction))
            if abs(value) > bar
        }
        if len(signs) != 1:
            return "The data cannot tell whether the effect varies."
        return "The effect varies." if signs == {1} else "The effect varies less than the prior expects, if at all."


def compare(varying: Draws, constant: Draws) -> SlopeComparison:
    """Compare two fits of the same rows."""
    (first, first_error), (second, second_error) = (
        evidence.log_marginal_likelihood(draws.posterior) for draws in (varying, constant)
    )
    left, right = (evidence.leave_one_out(draws.posterior) for draws in (varying, constant))
    gains, unreliable = left["elpd"] - right["elpd"], ~(left["reliable"] & right["reliable"])
    error = math.hypot(first_error, second_error)
    return SlopeComparison(
        first - second, error, float(gains.sum()), float(gains.std() * len(gains) ** 0.5), int(unreliable.sum())
    )
