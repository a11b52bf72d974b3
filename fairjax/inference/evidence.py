"""The marginal likelihood of a collapsed model, by importance sampling from the proposal of independence Metropolis."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fairjax import devices
from fairjax.inference import compilation, preconditioner
from fairjax.inference.compilation import lightweight
from fairjax.inference.modes import Modes
from fairjax.inference.options import Options
from fairjax.inference.problem import Problem
from fairjax.inference.progress import ProgressBar
from fairjax.inference.samplers import Metropolis
from fairjax.inference.stages import METROPOLIS
from fairjax.inference.target import Density

_POINTS, _AIMING_DRAWS = 8192, 1024


def log_evidence(problem: Problem, draws: Any, seed: int) -> tuple[float, float]:
    """Return the log of the integral of a problem's density, and its Monte Carlo standard error.

    `draws` are posterior draws of the parameters along a first axis, by whose moments the first proposal is aimed.
    """
    chosen = jax.tree.map(lambda leaf: leaf[np.linspace(0, len(leaf) - 1, _AIMING_DRAWS).astype(int)][None], draws)
    options = Options(chains=devices.CPU_CHAINS, precision=problem.precision)
    sampler = Metropolis(problem, problem.run(_moments, (), chosen), [seed], options, 2, ProgressBar(False))
    sampler.warm_up(METROPOLIS[0], 0)
    chunks = sampler.sample(_POINTS // options.chains)
    log_weights = np.ravel(compilation.to_host([chunk.log_weight for group in chunks for chunk in group])).astype(float)
    weights = np.exp(log_weights - log_weights.max())
    return float(log_weights.max() + np.log(weights.mean())), float(weights.std() / weights.mean() / math.sqrt(_POINTS))


@lightweight
def _moments(density: Density, draws: Any) -> Modes:
    """Return the normal with the draws' mean and covariance, in place of a Laplace approximation."""
    positions = jax.vmap(density.flatten)(draws)
    root = preconditioner.symmetric_power(jnp.atleast_2d(jnp.cov(positions.T)), 0.5)
    normal = preconditioner.isotropic(positions.mean(axis=0), density.shared, (0, 0), 1.0)._replace(shared=root)
    return Modes(jax.tree.map(lambda leaf: leaf[None], normal), jnp.int32(0), *[None] * (len(Modes._fields) - 2))
