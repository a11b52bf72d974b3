"""Student-t and right-skewed residuals as mixtures of normals, and expectation propagation (EP) on them.

A skewed residual is a noncentral t, moved and scaled so that its peak stays near 0 and about one `scale` wide:

    residual = scale * ((z + skew) / sqrt(g) - skew) / sqrt(1 + skew^2 / (2 nu)),   z ~ N(0, 1),  g ~ chi^2(nu) / nu

With no skew that is Student's t. The trapezoid rule over log g makes it a mixture of a few normals.

EP (Minka 2001) replaces each row's likelihood by a normal *site*: a weight and a working response. It chooses the
site so that the row's expected value has the mean and variance that the true likelihood would give it, starting
from the *cavity*, which is what all other rows say of it.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairjax.mixed.core.priors import Priors, namespace, split, variances

# The nodes of log g, in units of sqrt(2 / nu). The first is the widest normal.
_NODES = np.linspace(-12.5, 3.25, 16)
# An outlier's site would have a negative weight. It keeps this share of its weight in reweighted least squares.
_LEAST_WEIGHT = 0.1
# All sites move at once, so each goes only this share of the way.
STEP = 0.7


class Mixture(NamedTuple):
    """The `probability`, `mean` and `variance` [..., component] of each normal in a residual of weight 1."""

    probability: Any
    mean: Any
    variance: Any


class Sites(NamedTuple):
    """Each row as an observation `y` with the variance scale^2 / `weight`. With normal residuals these are the data."""

    y: Any
    weight: Any


class Cavity(NamedTuple):
    """The `mean` and `variance` [row] of each row's expected value, given the other rows."""

    mean: Any
    variance: Any


def mixture(parameters: Any, priors: Priors) -> Mixture:
    """Return the residuals' distribution at some parameters [..., parameter], in NumPy or JAX."""
    xp, (_, _, nu, skew) = namespace(parameters, priors.scale), split(parameters, priors)
    variance = variances(parameters, priors).residual[..., None]
    if not nu.shape[-1]:
        return Mixture(xp.ones_like(variance), xp.zeros_like(variance), variance)
    skew = skew.sum(axis=-1, keepdims=True)
    log_g = xp.asarray(_NODES, variance.dtype) * xp.sqrt(2 / nu)
    density, width = xp.exp(nu / 2 * (log_g - xp.expm1(log_g))), xp.exp(-log_g / 2)
    scale = xp.sqrt(variance / (1 + skew**2 / (2 * nu)))
    return Mixture(density / density.sum(axis=-1, keepdims=True), scale * skew * (width - 1), (scale * width) ** 2)


def sample(key: Array, residual: Mixture, weight: Array) -> Array:
    """Return a residual [row] for each row with this `weight` [row]."""
    choosing, drawing = jax.random.split(key)
    which = jax.random.choice(choosing, len(residual.mean), weight.shape, p=residual.probability)
    noise = jax.random.normal(drawing, weight.shape, residual.mean.dtype)
    return (residual.mean[which] + jnp.sqrt(residual.variance[which]) * noise) / jnp.sqrt(weight)


def cavity_of(sites: Sites, scale_squared: Array, mean: Array, cavity_variance: Array) -> Cavity:
    """Take each row's own site out of its posterior `mean` [row]."""
    return Cavity(sites.y - (sites.y - mean) * (1 + sites.weight / scale_squared * cavity_variance), cavity_variance)


def cavity_variance(precision: Array, variance: Array) -> Array:
    """Take a site of this `precision` [row] out of each row's posterior `variance` [row]."""
    return variance / jnp.maximum(1 - precision * variance, 1e-9)


def log_predictive(residual: Mixture, data: Sites, cavity: Cavity) -> Array:
    """Return the log-density [row] of each observation in `data`, given the other rows. Padding gets 0."""
    heights, *_, log_unit = _components(residual, data, cavity)
    return jnp.where(data.weight > 0, jnp.log(heights.sum(axis=0)) + log_unit, 0)


def mixture_gradient(residual: Mixture, data: Sites, cavity: Cavity) -> Mixture:
    """Return the gradient of the sum of `log_predictive` in the mixture. It is five times as quick as `jax.grad`'s."""
    heights, precisions, scores, _ = _components(residual, data, cavity)
    share, variance = (data.weight > 0) / heights.sum(axis=0), 1 / jnp.where(data.weight > 0, data.weight, 1)
    return Mixture(
        heights @ share / residual.probability,
        (heights * scores) @ (share * jnp.sqrt(variance)),
        (heights * (scores**2 - precisions)) @ (share * variance / 2),
    )


def update_sites(
    residual: Mixture, scale_squared: Array, data: Sites, cavity: Cavity, sites: Sites, step: Any = STEP
) -> Sites:
    """Move each site a `step` towards the one that matches the moments of its cavity times its true likelihood."""
    heights, precisions, scores, _ = _components(residual, data, cavity)
    total = heights.sum(axis=0)
    mean_precision, score, square = ((heights * each).sum(axis=0) / total for each in (precisions, scores, scores**2))
    curvature = mean_precision - (square - score**2)
    least = _LEAST_WEIGHT * mean_precision / (1 - mean_precision * cavity.variance)
    precision = jnp.maximum(curvature / (1 - curvature * cavity.variance), least)
    y = cavity.mean + score * (1 / precision + cavity.variance)

    new, old = step * precision * scale_squared, (1 - step) * sites.weight
    return Sites(
        *(jnp.where(data.weight > 0, each, 0) for each in ((new * y + old * sites.y) / (new + old), new + old))
    )


def _components(residual: Mixture, data: Sites, cavity: Cavity) -> tuple[Array, Array, Array, Array]:
    """Return each normal's density at the observation, its precision, and its score, all [component, row].

    The densities are in a unit of the row's own, so that a far outlier does not underflow. Its log comes last.
    """
    spread = jax.lax.rsqrt(jnp.where(data.weight > 0, data.weight, 1))[None]
    precisions = 1 / (cavity.variance[None] + residual.variance[:, None] * spread**2)
    errors = (data.y - cavity.mean)[None] - residual.mean[:, None] * spread
    exponents = -(errors**2) * precisions / 2
    unit = jax.lax.stop_gradient(exponents[0])
    heights = residual.probability[:, None] * jnp.sqrt(precisions) * jnp.exp(jnp.minimum(exponents - unit[None], 80))
    return heights, precisions, errors * precisions, unit - math.log(2 * math.pi) / 2
