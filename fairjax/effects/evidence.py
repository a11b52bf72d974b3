"""How well a model accounts for the data: its marginal likelihood, and its leave-one-out predictions."""

import contextlib
import functools
import math
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax import devices
from fairjax.inference import compilation
from fairjax.inference.evidence import log_evidence
from fairjax.inference.threads import in_threads
from fairjax.mixed import core, data
from fairjax.mixed.draws import Draws

# Leave-one-out takes the most draws, within these limits, that keep its table to this size.
_LOO_DRAWS, _LOO_ENTRIES = (128, 1024), 2**24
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


def log_marginal_likelihood(draws: Draws) -> tuple[float, float]:
    """log p(response) by importance sampling over the SDs, and its Monte Carlo standard error."""
    design = draws.design
    named = dict(zip(data.layout_of(design).parameters, _sds(draws).T, strict=True))
    # In float32 the density is known only up to a constant.
    place = contextlib.nullcontext() if draws.precision == "float64" else devices.host_cpu()
    with place, compilation.one_blas_thread():
        return log_evidence(data.problem_of(design, "float64"), named, int(draws.random(4).integers(2**63)))


def leave_one_out(draws: Draws) -> pd.DataFrame:
    """Each row's `elpd`, `pareto_k`, and whether that is `reliable`.

    The effects are integrated out exactly, and the SDs by Pareto-smoothed importance sampling.
    """
    from arviz_stats.base import array_stats

    design, rows = draws.design, len(draws.design.response)
    count = min(len(draws), int(np.clip(_LOO_ENTRIES // rows, *_LOO_DRAWS)))
    sds = _sds(draws)[np.linspace(0, len(draws) - 1, count).astype(int)]
    given = compilation.to_device((design.sums, design.priors, design.data, design.projection.basis), draws.precision)
    program = functools.partial(compilation.run, core.leave_one_out, (), draws.precision)
    with compilation.one_blas_thread():
        densities = np.stack(in_threads(lambda sd: program(sd, *given), sds), axis=1, dtype=float)
    with warnings.catch_warnings(action="ignore"):  # a poor fit of the tail is reported by its k
        log_weights, shape = array_stats.psislw(densities, r_eff=1.0)
    elpd = np.logaddexp.reduce(log_weights + densities, axis=1)
    return pd.DataFrame({"elpd": elpd, "pareto_k": shape, "reliable": shape < min(1 - 1 / np.log10(count), 0.7)})


def compare(varying: Draws, constant: Draws) -> SlopeComparison:
    """Compare two fits of the same rows."""
    (first, first_error), (second, second_error) = map(log_marginal_likelihood, (varying, constant))
    left, right = map(leave_one_out, (varying, constant))
    gains, unreliable = left["elpd"] - right["elpd"], ~(left["reliable"] & right["reliable"])
    error = math.hypot(first_error, second_error)
    return SlopeComparison(
        first - second, error, float(gains.sum()), float(gains.std() * len(gains) ** 0.5), int(unreliable.sum())
    )


def _sds(draws: Draws) -> Any:
    return np.stack([draws.estimated[name] for name in draws.design.sds], axis=1)
