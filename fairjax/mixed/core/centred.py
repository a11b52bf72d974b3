"""The collapsed density as a change from a point near its top, which float32 can hold at any number of rows.

At a million rows the log-density is about ten million, where float32 steps by 1. Here y has had the shared effects at
that point taken off, and the terms that grow with the rows are built from the variances' changes alone.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from fairjax import increments
from fairjax.increments import Incremented
from fairjax.lapack import singly, singly_with_gradient
from fairjax.mixed.core import athletes, collapsed
from fairjax.mixed.core.collapsed import Sums, System
from fairjax.mixed.core.priors import Priors, Variances, log_prior, variances


class Centre(NamedTuple):
    """The SDs at the point, and the entry for y'y in each matrix of the sums."""

    sd: Any
    squares: Any


def log_density(sd: Array, sums: Sums, priors: Priors, centre: Centre) -> Array:
    """As `collapsed_log_density`, up to a constant."""
    misfit = singly_with_gradient(lambda given: _misfit(*given)[0])
    return _total(misfit((collapsed.assemble(sd, sums, priors), priors.mean)), sd, sums, priors, centre)


def draw_shared(sd: Array, noise: Array, sums: Sums, priors: Priors, centre: Centre) -> tuple[Array, Array]:
    """As `collapsed.draw_shared`, with that log-density."""

    def one(inputs: tuple[System, Array, Array]) -> tuple[Array, Array]:
        misfit, lower = _misfit(*inputs[:2])
        return collapsed.solve(lower, inputs[2]), misfit

    shared, misfit = singly(one)((collapsed.assemble(sd, sums, priors), priors.mean, noise))
    return shared, _total(misfit, sd, sums, priors, centre)


def _misfit(system: System, mean: Array) -> tuple[Array, Array]:
    """The part of -2 log p(y | sd) that involves the shared effects, and the Cholesky factor.

    The quadratic form is taken at its minimum, where an error in the effects counts only by its square.
    """
    lower = collapsed.factorise(system._replace(diagonal=system.diagonal.at[-1].multiply(2)))
    best, precision = lax.stop_gradient(collapsed.solve(lower, jnp.zeros_like(mean))), system.diagonal[:-1]
    point = jnp.append(-best, 1)
    data = point * jnp.matmul(collapsed.square(system.packed.at[-1].set(0), len(point)), point, precision="highest")
    prior = precision * (best - mean) ** 2 + jnp.log(jnp.diagonal(lower)[:-1] ** 2 / precision)
    return jnp.sum(data) + jnp.sum(prior), lower


def _total(misfit: Array, sd: Array, sums: Sums, priors: Priors, centre: Centre) -> Array:
    """Adds the changes in y'V^-1 y and in log det V."""
    shared, athlete, residual = variances(Incremented(centre.sd, sd - centre.sd), priors)
    found: Any = athletes.precision(sums.shape, Variances(shared, increments.unstack(athlete), residual))
    *entries, determinant = found
    weights = jnp.concatenate([(1 / residual).by[None], *(entry.by for entry in entries)])
    logs = sums.rows * increments.log(residual) + (sums.count * increments.log(determinant / residual**2)).sum()
    return log_prior(sd, priors) - (misfit + logs.by + jnp.sum(weights * centre.squares)) / 2
