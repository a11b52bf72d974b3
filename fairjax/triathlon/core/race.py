"""The times of one race: a three-parameter lognormal in each leg, tied together by each athlete's ability.

For a leg with mean m, SD s and signed shape w, where w = 0 is the normal:

    time = m + s (exp(w z - w^2 / 2) - 1) / c        c = sign(w) sqrt(exp(w^2) - 1)
    z = loading * ability + sqrt(1 - loading^2) * residual,  both standard normal
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax.triathlon.core.growth import decay, namespace

_EDGE = 0.01


class Race(NamedTuple):
    """For each leg: the logs of its mean and SD in minutes, its shape, and the inverse tanh of its loading."""

    log_mean: Any
    log_sd: Any
    shape: Any
    link: Any


def log_density(race: Race, minutes: Array) -> Array:
    """Return the joint log-density of one athlete's times [leg], with the ability integrated out.

    A time past the end of its leg's distribution counts as just inside it.
    """
    scale = jnp.sqrt(decay(-(race.shape**2))) * jnp.exp(-race.log_sd)
    standard = scale * (minutes - jnp.exp(race.log_mean))
    logged = jnp.log1p(jnp.maximum(race.shape * standard, _EDGE - 1))
    z = jnp.where(race.shape == 0, standard, logged / jnp.where(race.shape == 0, 1, race.shape)) + race.shape / 2
    sinh, cosh = jnp.sinh(race.link), jnp.cosh(race.link)
    precision = 1 + jnp.sum(sinh**2)
    legs = jnp.log(scale * cosh / math.sqrt(2 * math.pi)) - logged - (cosh * z) ** 2 / 2
    return jnp.sum(legs) + (jnp.sum(sinh * cosh * z) ** 2 / precision - jnp.log(precision)) / 2


def time_at(race: Race, z: Any) -> Any:
    """Return the times in minutes [..., leg] at the normal scores `z`, which broadcast against the race's arrays.

    Like `correlation` and `shares`, it stays in NumPy if it is given only NumPy arrays.
    """
    shift = z - race.shape / 2
    xp = namespace(race.log_mean, race.log_sd, shift)
    score = shift * decay(-race.shape * shift) / xp.sqrt(decay(-(race.shape**2)))
    return xp.exp(race.log_mean) + xp.exp(race.log_sd) * score


def simulate_athlete(key: Array, race: Race) -> Array:
    """One athlete's time in each leg, in minutes."""
    noise = jax.random.normal(key, (len(race.link) + 1,), race.link.dtype)
    return time_at(race, jnp.tanh(race.link) * noise[0] + noise[1:] / jnp.cosh(race.link))


def correlation(shape: Any, link: Any) -> Any:
    """Return the correlations [..., leg, leg] of the legs' times, given their `shape` and `link` [..., leg]."""

    def outer(values: Any) -> Any:
        return values[..., :, None] * values[..., None, :]

    xp = namespace(shape, link)
    products = outer(xp.tanh(link))
    normal = xp.where(np.broadcast_to(np.eye(link.shape[-1], dtype=bool), products.shape), 1, products)
    return normal * decay(-outer(shape) * normal) / outer(xp.sqrt(decay(-(shape**2))))


def shares(sd: Any, correlations: Any) -> Any:
    """Return each leg's covariance with the total, over the total's variance [..., leg].

    The legs' `sd` are [..., leg], and their `correlations` [..., leg, leg].
    """
    covariance = sd * (correlations * sd[..., None, :]).sum(axis=-1)
    return covariance / covariance.sum(axis=-1, keepdims=True)


def equal_share_sds(correlations: Array) -> Array:
    """SDs, up to a common factor, at which all legs have the same share: each solves sd * (correlations @ sd) = 1."""

    def improve(_: Array, sd: Array) -> Array:
        others = jnp.sum(correlations * sd[None], axis=1) - sd
        return jnp.sqrt(sd * (jnp.sqrt(others**2 + 4) - others) / 2)

    return lax.fori_loop(0, 100, improve, jnp.ones_like(correlations[0]))
