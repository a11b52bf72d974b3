"""The times of one race: a three-parameter lognormal in each leg, tied together by each athlete's ability.

For a leg with mean m, SD s and signed shape w, where w = 0 is the normal:

    time = m + s (exp(w z - w^2 / 2) - 1) / c        c = sign(w) sqrt(exp(w^2) - 1)
    z = loading * ability + sqrt(1 - loading^2) * residual,  both standard normal
"""

import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax import increments
from fairjax.triathlon.core.growth import decay, namespace


class Race(NamedTuple):
    """For each leg: the logs of its mean and SD in minutes, its shape, and the inverse tanh of its loading."""

    log_mean: Any
    log_sd: Any
    shape: Any
    link: Any


class Nodes(NamedTuple):
    """A race's times, compressed.

    Each leg's are standardised by `centre` and `spread`, and replaced by `time` [leg, node] with weights `root**2`.
    For each pair of legs, the sum of f(first) g(second) over the athletes is (root f)' `overlap` (root g). The support
    must hold the standardised times from `low` to `high`.
    """

    count: Any
    centre: Any
    spread: Any
    low: Any
    high: Any
    time: Any
    root: Any
    overlap: Any


def pairs(legs: int) -> list[tuple[int, int]]:
    """The pairs of legs, in the order of `Nodes.overlap`."""
    return list(itertools.combinations(range(legs), 2))


def from_position(position: Array, nodes: Nodes) -> tuple[Race, Array]:
    """The race at the samplers' coordinates [4, leg], and the log Jacobian.

    With t the standardised time, log(1 + b t) / b is Normal(mu, sigma^2). The coordinates are the logit of b within
    the bounds that the support sets, mu, log sigma and the link. Unlike (m, s, w), every point of them is valid.
    """
    logit, mu, log_sigma, link = jnp.unstack(position)
    b = _bend(logit, nodes)
    shape, shift = b * jnp.exp(log_sigma), mu + b * jnp.exp(2 * log_sigma) / 2
    log_mean = jnp.log(jnp.maximum(nodes.centre + nodes.spread * shift * decay(-b * shift), nodes.centre / 100))
    log_sd = jnp.log(nodes.spread) + b * shift + log_sigma + jnp.log(decay(-(shape**2))) / 2
    jacobian = log_sigma - log_mean + jax.nn.log_sigmoid(logit) + jax.nn.log_sigmoid(-logit)
    return Race(log_mean, log_sd, shape, link), jnp.sum(
        jacobian + jnp.log(nodes.spread * (1 / nodes.high - 1 / nodes.low))
    )


def log_likelihood(position: Any, nodes: Nodes) -> Any:
    """The log-density of all the race's times in minutes. The coordinates [4, leg] may be `Incremented`."""
    logit, mu, log_sigma, link = increments.unstack(position)
    b, size = _bend(logit, nodes), len(nodes.spread)
    y = increments.log1p(b[:, None] * nodes.time) * (1 / b)[:, None]
    z = nodes.root * (y - mu[:, None]) * increments.exp(-log_sigma)[:, None]
    jacobian = -b * (nodes.root**2 * y).sum(1) - nodes.count * (log_sigma + jnp.log(nodes.spread))

    # With one factor, the inverse of the correlation matrix is diag(cosh^2) - g g' / total.
    # Its diagonal is formed from the other legs, since that difference loses its digits as a loading nears 1.
    sinh, cosh = increments.sinh(link), increments.cosh(link)
    own, g, total = cosh**2, sinh * cosh, 1 + (sinh**2).sum()
    others = 1 + increments.product(1 - jnp.eye(size, dtype=nodes.time.dtype), sinh**2)
    legs = increments.unstack(z * g[:, None])
    products = sum(
        (legs[first] * increments.product(overlap, legs[second])).sum()
        for (first, second), overlap in zip(pairs(size), nodes.overlap, strict=True)
    )
    squares = ((own * others * (z**2).sum(1)).sum() - 2 * products) / total
    log_determinant = increments.log(total) - increments.log(own).sum() + size * math.log(2 * math.pi)
    return jacobian.sum() - (squares + nodes.count * log_determinant) / 2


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


def _bend(logit: Any, nodes: Nodes) -> Any:
    """b, kept a rounding error away from zero, where it divides."""
    b = -increments.sigmoid(-logit) / nodes.high - increments.sigmoid(logit) / nodes.low

    def away(b: Array) -> Array:
        least = jnp.finfo(b.dtype).eps ** 0.5
        return lax.stop_gradient(jnp.where(jnp.abs(b) < least, least - b, 0))

    return increments.nudged(b, away)
