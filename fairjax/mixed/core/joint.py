"""The Gaussian mixed model, row by row.

    y = sum over slots of value * shared[column] + athlete[who, 0] + athlete[who, 1] * z + residual

Shared effects are those that are not an athlete's own: fixed coefficients, and the levels of courses and race days.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.stats import norm

from fairjax.mixed.core.priors import Priors, log_prior, variances


class Data(NamedTuple):
    """For each row: the response, the athlete's number and the slope's variable; `column` and `value` by slot."""

    y: Any
    who: Any
    z: Any
    column: Any
    value: Any


class Params(NamedTuple):
    """The SDs, the shared effects [column], and the athletes' intercepts and slopes [athlete, 2]."""

    sd: Any
    shared: Any
    athlete: Any


def expected(params: Params, data: Data) -> Array:
    """Each row's mean, given all effects."""
    own = jnp.asarray(params.athlete)[data.who]
    return jnp.sum(data.value * jnp.asarray(params.shared)[data.column], axis=1) + own[:, 0] + own[:, 1] * data.z


def log_density(params: Params, data: Data, priors: Priors) -> Array:
    """log p(y, effects, sd). An effect whose variance is zero must be zero, and adds nothing."""

    def normal(deviation: Array, variance: Array) -> Array:
        return jnp.sum(
            jnp.where(variance > 0, norm.logpdf(deviation, 0, jnp.where(variance > 0, variance, 1) ** 0.5), 0)
        )

    variance = variances(params.sd, priors)
    effects = normal(params.shared - priors.mean, variance.shared) + normal(params.athlete, variance.athlete[None])
    return normal(data.y - expected(params, data), variance.residual) + effects + log_prior(params.sd, priors)


def simulate(key: Array, sd: Array, data: Data, priors: Priors, athletes: int) -> tuple[Params, Array]:
    """Effects drawn from their priors given the SDs, and a response for each row of `data`."""
    variance, keys = variances(sd, priors), jax.random.split(key, 3)
    shared = priors.mean + jnp.sqrt(variance.shared) * jax.random.normal(keys[0], variance.shared.shape, sd.dtype)
    params = Params(sd, shared, jnp.sqrt(variance.athlete)[None] * jax.random.normal(keys[1], (athletes, 2), sd.dtype))
    noise = jnp.sqrt(variance.residual) * jax.random.normal(keys[2], data.y.shape, sd.dtype)
    return params, expected(params, data) + noise
