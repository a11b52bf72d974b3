"""The Gaussian model with every effect integrated out, as a function of its parameters.

These functions factorise a dense matrix, so they need `Sums` that has `pairs`. With Student-t or skewed residuals
they are those of the Gaussian model that the sites define.
"""

import math

import jax.numpy as jnp
from jax import Array

from fairjax.lapack import singly
from fairjax.mixed.core import conditional, dense, residuals
from fairjax.mixed.core.elimination import Sums
from fairjax.mixed.core.priors import Priors, covariances, log_prior


def collapsed_log_density(parameters: Array, sums: Sums, priors: Priors) -> Array:
    """Return log p(y, parameters). The vector of `parameters` may stop after the SDs and correlations."""
    return _factorise(jnp.asarray(parameters), sums, priors)[1]


def draw_shared(parameters: Array, noise: Array, sums: Sums, priors: Priors) -> tuple[Array, Array]:
    """Draw the shared effects exactly, from standard normal `noise` [effect].

    Returns:
        The whitened random effects and then the coefficients [effect]; and log p(y, parameters).
    """

    def one(inputs: tuple[Array, Array, Sums, Priors]) -> tuple[Array, Array]:
        parameters, noise, sums, priors = inputs
        factor, log_density = _factorise(parameters, sums, priors)
        shared = dense.back_substitute(factor, factor.solved + noise[:, None])[:, 0]
        return shared.at[len(factor.random) :].add(priors.mean), log_density

    return singly(one)((jnp.asarray(parameters), noise, sums, priors))


def leave_one_out(parameters: Array, sums: Sums, priors: Priors) -> Array:
    """Return log p(y[i] | the other rows, parameters) [chunk, row]. A level seen once is then simply a new level."""
    cavity = conditional.moments(sums, covariances(parameters, priors)).cavity
    return conditional.log_predictive(sums, residuals.mixture(parameters, priors), cavity)


def _factorise(parameters: Array, sums: Sums, priors: Priors) -> tuple[dense.Factorisation, Array]:
    if sums.pairs is None:
        raise ValueError("This model is too large for a dense factor. Use `conditional.moments` and `fit.model`.")
    prior, weight = covariances(parameters, priors), jnp.asarray(sums.sites.weight)
    chunks = conditional.eliminate(sums, prior)
    factor = dense.factorise(sums, chunks, prior, jnp.asarray(sums.sites.y)[..., None])
    rows = jnp.sum(weight > 0, dtype=weight.dtype) * jnp.log(2 * math.pi * prior.residual)
    determinants = chunks.log_determinant.sum() + factor.log_determinant + jnp.log(prior.coefficients).sum()
    deviance = rows - jnp.log(jnp.where(weight > 0, weight, 1)).sum() + determinants + factor.squares[0]
    return factor, log_prior(parameters, priors) - deviance / 2
