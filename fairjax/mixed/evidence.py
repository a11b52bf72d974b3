"""How well a mixed model accounts for its rows: its marginal likelihood, and its leave-one-out predictions."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from jax import Array, lax

from fairjax.inference import compilation
from fairjax.inference.evidence import log_evidence
from fairjax.inference.padding import in_pieces
from fairjax.inference.problem import Problem
from fairjax.inference.threads import in_threads
from fairjax.mixed import core, model
from fairjax.mixed.core import emulator
from fairjax.mixed.emulation import SWEEPS
from fairjax.mixed.likelihood import Likelihood, in_float64
from fairjax.mixed.posterior import Posterior

# Leave-one-out takes the most draws, within these limits, that keep its table to this size and its cost to this time.
_LOO_DRAWS, _LOO_ENTRIES, _PATIENCE = (128, 1024), 2**24, 10.0
# An emulator's constant comes from the true likelihood at this many draws.
_ANCHORS = 8


def log_marginal_likelihood(posterior: Posterior) -> tuple[float, float]:
    """Return log p(response) by importance sampling over the parameters, and its Monte Carlo standard error."""
    design, stand_in, parameters = posterior.design, posterior.emulator, _spaced(posterior, len(posterior))
    target, data = model.for_sampling(design.priors, parameters[: 1 if stand_in else 3], stand_in or design.sums())
    named = dict(zip(model.numbered(len(design.names)), parameters.T, strict=True))
    seed = int(posterior.random(4).integers(2**63))
    with in_float64(), compilation.one_blas_thread():
        value, error = log_evidence(Problem.of(target, [data], "float64"), named, seed)
        if stand_in is None:
            return value, error
        likelihood, anchors = Likelihood(design, posterior.sites), _spaced(posterior, _ANCHORS)
        points = in_threads(lambda each: likelihood.at(each, None, 2 * SWEEPS, value=True)[1:3], anchors)
    true, errors = np.transpose(points)
    gaps = true - emulator.log_likelihood(emulator.coordinates(anchors, design.priors, stand_in.frame), stand_in)
    return value + float(gaps.mean()), float(np.sqrt(error**2 + gaps.var(ddof=1) / _ANCHORS + errors.mean() ** 2))


def leave_one_out(posterior: Posterior) -> pd.DataFrame:
    """Return each row's `elpd`, its `pareto_k`, and whether that is `reliable`.

    The effects are integrated out, and the parameters by Pareto-smoothed importance sampling.
    """
    from arviz_stats.base import array_stats

    design, likelihood = posterior.design, Likelihood(posterior.design, posterior.sites)
    count = min(
        len(posterior), int(np.clip(min(_LOO_ENTRIES / len(design.y), _PATIENCE / design.layout.cost), *_LOO_DRAWS))
    )

    def evaluate(parameters: Any) -> Any:
        found = compilation.to_host(likelihood.run(_densities, likelihood.sums.sites, design.priors, parameters))
        return found.reshape(len(found), -1)[:, design.layout.position]

    with compilation.one_blas_thread():
        densities = in_pieces(evaluate, _spaced(posterior, count), design.layout.piece).T
    with warnings.catch_warnings(action="ignore"):  # a poor fit of the tail is reported by its k
        log_weights, shape = array_stats.psislw(densities, r_eff=1.0)
    elpd = np.logaddexp.reduce(log_weights + densities, axis=1)
    return pd.DataFrame({"elpd": elpd, "pareto_k": shape, "reliable": shape < min(1 - 1 / np.log10(count), 0.7)})


def _spaced(posterior: Posterior, count: int) -> Any:
    """Return evenly spaced draws of the parameters [draw, parameter]."""
    return posterior.parameters.reshape(len(posterior), -1)[np.linspace(0, len(posterior) - 1, count).astype(int)]


def _densities(sums: core.Sums, priors: core.Priors, parameters: Array) -> Array:
    return lax.map(lambda each: core.leave_one_out(each, sums, priors), parameters)
