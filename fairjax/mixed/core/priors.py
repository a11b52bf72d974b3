"""A mixed model's parameters, their priors, and the covariances that they give to the effects.

The parameters are one vector: the estimated SDs, the canonical partial correlations, and then the residuals' degrees
of freedom and skew, if they have those. Every function here takes NumPy or JAX arrays, and vectors [..., parameter].
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

HALF_NORMAL, GAMMA_PRECISION, FLAT, LOG_NORMAL = range(4)
# Under a log-normal prior, an SD lies within a factor of three of its scale nine times in ten.
_LOG_SD = 0.67
# The re-analysis of the Vaporfly study gives every precision a Gamma(0.1, 0.1).
_SHAPE = _RATE = 0.1
# The scales of the priors on the residuals' shape: nu - 1 is gamma with shape 2, and the skew is half-normal.
SHAPE_SCALES = {"normal": (), "student": (10.0,), "skewed": (10.0, 2.0)}
# A variance of zero is replaced by this share of the residual's, and 1 - correlation^2 is at least this.
_TINY = 1e-14


class Variances(NamedTuple):
    """The variances of the fixed `coefficients` [coefficient], the `random` columns [column], and the `residual`."""

    coefficients: Any
    random: Any
    residual: Any


class Priors(NamedTuple):
    """The effects are normal, with variances `fixed + weights @ sd**2`. A variance may be zero.

    Attributes:
        mean: The coefficients' prior mean [coefficient]. Random effects have mean zero.
        fixed: The part of each variance that is known.
        weights: For each variance, 1 under each SD whose square it includes [..., SD].
        scale: The scale of each SD's prior [SD].
        family: Whether each sd / scale is half-normal, has a Gamma(0.1, 0.1) precision, is flat, or is log-normal.
        exponential: Whether an SD that would be half-normal is exponential instead [SD].
        placement: For each partial correlation, a 1 at its place below the diagonal [correlation, column, column].
        concentration: Both parameters of each partial correlation's beta prior [correlation], as LKJ's implies.
        shape_scale: One of `SHAPE_SCALES` [shape]. Its length says which family the residuals have.
    """

    mean: Any
    fixed: Variances
    weights: Variances
    scale: Any
    family: Any
    exponential: Any
    placement: Any
    concentration: Any
    shape_scale: Any


class Parameters(NamedTuple):
    """The parts of a vector of parameters. `nu` and `skew` have one entry each, or none."""

    sd: Any
    partial: Any
    nu: Any
    skew: Any


class Covariances(NamedTuple):
    """What the parameters mean for the Gaussian model.

    Attributes:
        coefficients: The prior variances of the fixed coefficients [coefficient].
        root: The lower Cholesky factor of the random columns' covariance [column, column], a block for each factor.
        residual: The square of the residuals' scale.
    """

    coefficients: Any
    root: Any
    residual: Any


def namespace(*arrays: Any) -> Any:
    """Return `jax.numpy` if any of the arrays is JAX's, and otherwise NumPy."""
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


def split(parameters: Any, priors: Priors) -> Parameters:
    """Take a vector of parameters apart."""
    sds = len(priors.scale)
    shapes = sds + len(priors.concentration)
    ends = (0, sds), (sds, shapes), (shapes, shapes + 1), (shapes + 1, shapes + 2)
    return Parameters(*(parameters[..., start:stop] for start, stop in ends))


def variances(parameters: Any, priors: Priors) -> Variances:
    """Return every effect's prior variance."""
    xp, squares = namespace(parameters, priors.scale), split(parameters, priors).sd ** 2
    parts = [xp.tensordot(squares, weights, ([-1], [-1])) for weights in priors.weights]
    return Variances(
        *(part + xp.broadcast_to(fixed, part.shape) for part, fixed in zip(parts, priors.fixed, strict=True))
    )


def correlation_root(parameters: Any, priors: Priors) -> Any:
    """Return the lower Cholesky factor [..., column, column] of the random columns' correlation matrix."""
    xp = namespace(parameters, priors.scale)
    below = xp.tensordot(split(parameters, priors).partial, priors.placement, 1)
    identity = xp.broadcast_to(xp.eye(below.shape[-1], dtype=below.dtype), below.shape)
    if not len(priors.concentration):
        return identity
    # Each entry takes its share of the length that the entries to its left have not used.
    logs = xp.log(xp.maximum(1 - below**2, _TINY))
    return (below + identity) * xp.exp((xp.cumsum(logs, axis=-1) - logs) / 2)


def covariances(parameters: Any, priors: Priors) -> Covariances:
    """Return the prior covariances of all effects."""
    xp, (coefficients, random, residual) = namespace(parameters, priors.scale), variances(parameters, priors)
    least = _TINY * residual[..., None]
    sd = xp.sqrt(xp.maximum(random, least))
    return Covariances(xp.maximum(coefficients, least), sd[..., None] * correlation_root(parameters, priors), residual)


def log_prior(parameters: Any, priors: Priors) -> Any:
    """Return log p(parameters), or 0 if the prior is flat. It is normalised, except in the correlations."""
    xp, (sd, partial, nu, skew) = namespace(parameters, priors.scale), split(parameters, priors)
    ratio = sd / priors.scale
    positive = xp.where(_logged(priors), ratio, 1)
    constant = math.log(2) + _SHAPE * math.log(_RATE) - math.lgamma(_SHAPE)
    gamma = constant - (2 * _SHAPE + 1) * xp.log(positive) - _RATE / positive**2
    nu_scale, skew_scale = priors.shape_scale[: nu.shape[-1]], priors.shape_scale[1:][: skew.shape[-1]]
    falling = xp.where(priors.exponential, -ratio, _half_normal(ratio))
    log_normal = _half_normal(xp.log(positive) / _LOG_SD) - xp.log(2 * _LOG_SD * positive)
    long_tailed = xp.where(priors.family == LOG_NORMAL, log_normal, gamma)
    terms = [
        xp.where(_logged(priors), long_tailed, falling) - xp.log(priors.scale),
        (priors.concentration - 1) * xp.log(xp.maximum(1 - partial**2, _TINY)),
        xp.log((nu - 1) / nu_scale**2) - (nu - 1) / nu_scale,
        _half_normal(skew / skew_scale) - xp.log(skew_scale),
    ]
    return xp.where(priors.family == FLAT, 0, xp.concatenate(terms, axis=-1).sum(axis=-1))


def _logged(priors: Priors) -> Any:
    """Return whether the SDs' priors have long upper tails, so that they are sampled as logs."""
    return (priors.family == GAMMA_PRECISION) | (priors.family == LOG_NORMAL)


def _half_normal(ratio: Any) -> Any:
    return math.log(2 / math.pi) / 2 - ratio**2 / 2


def constrain(position: Array, priors: Priors) -> tuple[Array, Array]:
    """Return the parameters at an unconstrained position [parameter], and the log Jacobian.

    A prior's long upper tail is tamed by the log. Under a half-normal the log would make that tail a cliff, so
    there the map turns linear above a tenth of the scale.
    """
    sd, partial, nu, skew = split(position, priors)
    logged = _logged(priors)
    log_ratio = jnp.where(logged, sd, 0)
    ratio = jnp.where(logged, jnp.exp(log_ratio), jax.nn.softplus(sd) / 10)
    slopes = [
        jnp.where(logged, log_ratio, jax.nn.log_sigmoid(sd) - math.log(10)) + jnp.log(priors.scale),
        math.log(4) - 2 * jnp.logaddexp(partial, -partial),
        nu,
        jax.nn.log_sigmoid(skew),
    ]
    parameters = [priors.scale * ratio, jnp.tanh(partial), 1 + jnp.exp(nu), jax.nn.softplus(skew)]
    return jnp.concatenate(parameters), jnp.concatenate(slopes).sum()


def unconstrain(parameters: Array, priors: Priors) -> Array:
    """Return the position [parameter] at which `constrain` gives these parameters."""

    def inverse_softplus(value: Array) -> Array:
        return value + jnp.log(-jnp.expm1(-value))

    sd, partial, nu, skew = split(parameters, priors)
    ratio = sd / priors.scale
    first = jnp.where(_logged(priors), jnp.log(ratio), inverse_softplus(10 * ratio))
    return jnp.concatenate([first, jnp.arctanh(partial), jnp.log(nu - 1), inverse_softplus(skew)])


def sample_parameters(key: Array, priors: Priors) -> Array:
    """Return a draw of the parameters [parameter] from their prior, if it is not flat."""
    shape, keys = priors.scale.shape, jax.random.split(key, 4)
    from_gamma = jnp.exp((math.log(_RATE) - jax.random.loggamma(keys[0], _SHAPE, shape)) / 2)
    falling = jnp.where(
        priors.exponential, jax.random.exponential(keys[0], shape), jnp.abs(jax.random.normal(keys[0], shape))
    )
    ratio = jnp.where(priors.family == GAMMA_PRECISION, from_gamma, falling)
    ratio = jnp.where(priors.family == LOG_NORMAL, jnp.exp(_LOG_SD * jax.random.normal(keys[0], shape)), ratio)
    partial = 2 * jax.random.beta(keys[1], priors.concentration, priors.concentration) - 1
    nu = 1 + priors.shape_scale[:1] * jax.random.exponential(keys[2], (2,)).sum()
    skew = priors.shape_scale[1:] * jnp.abs(jax.random.normal(keys[3]))
    return jnp.concatenate([priors.scale * ratio, partial, nu, skew])
