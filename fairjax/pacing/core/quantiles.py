"""A piecewise linear quantile function: its knots are its values at the standard normal `SCORES`."""

from statistics import NormalDist

import jax.numpy as jnp
import numpy as np
from jax import Array

_STEP = 0.5
SCORES = np.arange(-3, 3.1, _STEP)
MIDDLE = len(SCORES) // 2
LEVELS = np.array([*map(NormalDist().cdf, SCORES)])
# The range of each linear piece, in steps. The two outer ones are extrapolated.
_LEAST = np.r_[-np.inf, np.zeros(len(SCORES) - 2)].astype(np.float32)
_MOST = np.r_[np.ones(len(SCORES) - 2), np.inf].astype(np.float32)


def value_at(knots: Array, score: Array) -> Array:
    """Evaluate the quantile function with these `knots` [knot, runner] at normal scores [point, runner]."""
    pieces = (
        (knots[k + 1] - knots[k])[None] * jnp.clip((score - float(SCORES[k])) / _STEP, _LEAST[k], _MOST[k])
        for k in range(len(SCORES) - 1)
    )
    return sum(pieces, knots[:1])


def score_of(knots: Array, value: Array) -> Array:
    """Return the normal score of each `value` [point, runner]. It is the inverse of `value_at`."""
    pieces = (
        jnp.clip((value - knots[k][None]) / (knots[k + 1] - knots[k])[None], _LEAST[k], _MOST[k])
        for k in range(len(SCORES) - 1)
    )
    return float(SCORES[0]) + _STEP * sum(pieces, jnp.zeros_like(value))


def pinball(knots: Array, value: Array) -> Array:
    """Return the pinball loss [runner] of `knots` [knot, runner] for the observed `value` [runner].

    The true quantiles minimise it. The tails, whose losses are small, get more weight.
    """
    error, level = value[None] - knots, jnp.asarray(LEVELS, knots.dtype)[:, None]
    weight = jnp.asarray(np.exp(SCORES**2 / 4) * np.where(SCORES == 0, 3, 1), knots.dtype)[:, None]
    return jnp.mean(weight * jnp.maximum(level * error, (level - 1) * error), axis=0)
