"""The priors of a Gaussian mixed model: how a few SDs set every effect's variance, and the priors on those SDs."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax import increments

# The re-analysis of the Vaporfly study gives every precision a Gamma(0.1, 0.1).
_SHAPE = _RATE = 0.1
HALF_NORMAL, GAMMA_PRECISION, FLAT = range(3)


class Variances(NamedTuple):
    """Of each shared effect [column], of an athlete's intercept and slope [2], and of the residual."""

    shared: Any
    athlete: Any
    residual: Any


class Priors(NamedTuple):
    """Effects are independent normals, with variances `fixed + weights @ sd**2`. A variance may be zero.

    `mean` is that of the shared effects; an athlete's have mean zero. Each leaf of `weights` has one more axis than
    that of `fixed`, for the SDs. Under `family`, each sd / scale is half-normal, has a Gamma(0.1, 0.1) precision,
    or is flat.
    """

    mean: Any
    fixed: Variances
    weights: Variances
    scale: Any
    family: Any


def variances(sd: Any, priors: Priors) -> Variances:
    """Every effect's prior variance, given the SDs."""
    return jax.tree.map(lambda fixed, weights: fixed + increments.product(weights, sd**2), priors.fixed, priors.weights)


def log_prior(sd: Array, priors: Priors) -> Array:
    """log p(sd), normalised unless it is flat."""
    ratio = sd / priors.scale
    half_normal = math.log(2 / math.pi) / 2 - ratio**2 / 2
    constant = math.log(2) + _SHAPE * math.log(_RATE) - math.lgamma(_SHAPE)
    positive = jnp.where(priors.family == GAMMA_PRECISION, ratio, 1)
    gamma = constant - (2 * _SHAPE + 1) * jnp.log(positive) - _RATE / positive**2
    proper = jnp.sum(jnp.where(priors.family == GAMMA_PRECISION, gamma, half_normal) - jnp.log(priors.scale))
    return jnp.where(priors.family == FLAT, 0, proper)


def constrain(position: Array, priors: Priors) -> tuple[Array, Array]:
    """The SDs at an unconstrained position, and the log Jacobian.

    The gamma prior's long upper tail is tamed by the log. Under the half-normal, the log would make that tail a
    cliff, so the map turns linear above a tenth of the scale. A flat prior is for maximising, and has no Jacobian:
    its SDs are signed, which makes zero an ordinary point.
    """
    gamma, flat = priors.family == GAMMA_PRECISION, priors.family == FLAT
    log_ratio = jnp.where(gamma, position, 0)
    ratio = jnp.where(gamma, jnp.exp(log_ratio), jnp.where(flat, position, jax.nn.softplus(position) / 10))
    slope = jnp.where(gamma, log_ratio, jax.nn.log_sigmoid(position) - math.log(10))
    return priors.scale * ratio, jnp.where(flat, 0, jnp.sum(slope + jnp.log(priors.scale)))


def unconstrain(sd: Array, priors: Priors) -> Array:
    """Return the position [SD] at which `constrain` gives these SDs."""
    ratio = sd / priors.scale
    half_normal = 10 * ratio + jnp.log(-jnp.expm1(-10 * ratio))
    return jnp.where(priors.family == HALF_NORMAL, half_normal, jnp.where(priors.family == FLAT, ratio, jnp.log(ratio)))


def sample_sds(key: Array, priors: Priors) -> Array:
    """Return a draw of the SDs [SD] from their prior, if it is not flat."""
    shape = priors.scale.shape
    from_gamma = jnp.exp((math.log(_RATE) - jax.random.loggamma(key, _SHAPE, shape)) / 2)
    return priors.scale * jnp.where(
        priors.family == GAMMA_PRECISION, from_gamma, jnp.abs(jax.random.normal(key, shape))
    )
