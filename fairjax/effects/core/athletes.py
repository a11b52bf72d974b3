"""One athlete's intercept and slope, in closed form.

An athlete's design [1, z] factors as Q R, with orthonormal Q and R = [[r11, r12], [0, r22]]. All that the athlete's
residuals e say about the two effects is in t = Q'e, which is Normal(0, V) with V = residual I + R diag(variances) R'.
Where z never changes, r22 and the second column of Q are zero. Every function here broadcasts.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class Shape(NamedTuple):
    """R: the root of the number of results, that times the mean of z, and the root of z's sum of squares about it."""

    r11: Any
    r12: Any
    r22: Any


def precision(shape: Shape, intercept: Array, slope: Array, residual: Array) -> tuple[Array, Array, Array, Array]:
    """The entries 11, 12 and 22 of the inverse of V, and V's determinant, for these three variances."""
    r11, r12, r22 = shape
    level, change = residual + intercept * r11**2, residual + slope * r22**2
    determinant = level * change + slope * r12**2 * residual
    return change / determinant, -slope * r12 * r22 / determinant, (level + slope * r12**2) / determinant, determinant


def draw(shape: Shape, intercept: Array, slope: Array, residual: Array, t: Array, noise: Array) -> Array:
    """The intercept and slope [2, ...] given t [2, ...], from standard normal noise [2, ...]."""
    r11, r12, r22 = shape
    level = residual + intercept * r11**2
    # First the slope, with the intercept integrated out; then the intercept, given the slope.
    variance = slope / (1 + slope * (r12**2 / level + r22**2 / residual))
    second = variance * (r12 * t[0] / level + r22 * t[1] / residual) + jnp.sqrt(variance) * noise[1]
    first = intercept * r11 * (t[0] - r12 * second) / level + jnp.sqrt(intercept * residual / level) * noise[0]
    return jnp.stack([first, second])
