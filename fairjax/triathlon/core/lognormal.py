"""The three-parameter lognormal: log(x + alpha) ~ Normal(mu, sigma2). Arguments broadcast."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def log_pdf(x: ArrayLike, mu: ArrayLike, sigma2: ArrayLike, alpha: ArrayLike) -> Array:
    """The log-density of `x`, with the Jacobian 1 / (x + alpha); minus infinity at and below -alpha."""
    shifted = jnp.add(x, alpha)
    outside = shifted <= 0
    y = jnp.log(jnp.where(outside, 1, shifted))
    return jnp.where(outside, -jnp.inf, -y - ((y - mu) ** 2 / sigma2 + jnp.log(sigma2) + math.log(2 * math.pi)) / 2)


def mean(mu: ArrayLike, sigma2: ArrayLike, alpha: ArrayLike) -> Array:
    """exp(mu + sigma2 / 2) - alpha."""
    return jnp.exp(mu + sigma2 / 2) - alpha


def sd(mu: ArrayLike, sigma2: ArrayLike) -> Array:
    """exp(mu + sigma2 / 2) sqrt(exp(sigma2) - 1), whatever the shift."""
    return jnp.exp(mu + sigma2 / 2) * jnp.sqrt(jnp.expm1(sigma2))


def from_normal(z: ArrayLike, mu: ArrayLike, sigma2: ArrayLike, alpha: ArrayLike) -> Array:
    """The value with the same quantile as the standard normal score `z`."""
    return jnp.exp(mu + jnp.sqrt(sigma2) * z) - alpha


def sample(key: Array, mu: ArrayLike, sigma2: ArrayLike, alpha: ArrayLike) -> Array:
    """One draw for each element of the broadcast parameters."""
    shape = jnp.broadcast_shapes(jnp.shape(mu), jnp.shape(sigma2), jnp.shape(alpha))
    return from_normal(jax.random.normal(key, shape, jnp.result_type(mu, sigma2, alpha, float)), mu, sigma2, alpha)
