"""The mixed model, row by row.

y = fixed @ coefficients + sum over factors and their columns of value * effect[level] + residual / sqrt(weight)
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.stats import norm

from fairjax.mixed.core import residuals
from fairjax.mixed.core.priors import Priors, covariances, log_prior


class Data(NamedTuple):
    """The rows of a mixed model.

    Attributes:
        y: The response [row].
        weight: The weights [row]. A residual's variance is inversely proportional to its weight.
        fixed: The fixed columns [row, coefficient].
        codes: For each grouping factor, the rows' levels [row].
        values: For each grouping factor, its columns [column, row].
    """

    y: Any
    weight: Any
    fixed: Any
    codes: tuple[Any, ...]
    values: tuple[Any, ...]


class Params(NamedTuple):
    """The vector of `parameters`, the fixed `coefficients`, and each factor's random `effects` [column, level]."""

    parameters: Any
    coefficients: Any
    effects: tuple[Any, ...]


def expected(params: Params, data: Data) -> Array:
    """Return each row's expected value [row], given all effects."""
    factors = zip(params.effects, data.codes, data.values, strict=True)
    random = sum((jnp.asarray(effects)[:, codes] * values).sum(axis=0) for effects, codes, values in factors)
    return jnp.matmul(data.fixed, params.coefficients, precision="highest") + random


def log_density(params: Params, data: Data, priors: Priors) -> Array:
    """Return log p(y, effects, parameters)."""
    parameters = jnp.asarray(params.parameters)
    prior = covariances(parameters, priors)
    total = norm.logpdf(params.coefficients, priors.mean, jnp.sqrt(prior.coefficients)).sum()
    for root, effects in zip(_blocks(prior.root, data), params.effects, strict=True):
        whitened = lax.linalg.triangular_solve(root, jnp.asarray(effects), left_side=True, lower=True)
        total += (norm.logpdf(whitened) - jnp.log(jnp.diagonal(root))[:, None]).sum()
    known = residuals.Cavity(mean := expected(params, data), jnp.zeros_like(mean))
    rows = residuals.log_predictive(residuals.mixture(parameters, priors), residuals.Sites(data.y, data.weight), known)
    return total + rows.sum() + log_prior(parameters, priors)


def simulate(key: Array, parameters: Array, data: Data, priors: Priors, levels: Sequence[int]) -> tuple[Params, Array]:
    """Draw the effects from their priors, for this many `levels` of each factor, and then a response [row]."""
    prior, keys = covariances(jnp.asarray(parameters), priors), jax.random.split(key, 2 + len(levels))
    coefficients = priors.mean + jnp.sqrt(prior.coefficients) * jax.random.normal(keys[0], prior.coefficients.shape)
    factors = zip(_blocks(prior.root, data), levels, keys[2:], strict=True)
    effects = tuple(root @ jax.random.normal(own, (len(root), count)) for root, count, own in factors)
    params = Params(parameters, coefficients, effects)
    noise = residuals.sample(keys[1], residuals.mixture(jnp.asarray(parameters), priors), jnp.asarray(data.weight))
    return params, expected(params, data) + noise


def _blocks(root: Array, data: Data) -> list[Array]:
    """Return each factor's block of the covariance's root."""
    blocks, start = [], 0
    for values in data.values:
        blocks.append(root[start : start + len(values), start : start + len(values)])
        start += len(values)
    return blocks
