"""One athlete's intercept and slope, in closed form.

An athlete's design [1, z] factors as Q R, with orthonormal Q and R = [[r11, r12], [0, r22]]. All that the athlete's
residuals e say about the two effects is in t = Q'e, which is Normal(0, V) with V = residual I + R diag(variances) R'.
Where z never changes, r22 and the second column of Q are zero. Every function here broadcasts.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from fairjax.mixed.core.priors import Variances

Pair = tuple[Array, Array]


class Shape(NamedTuple):
    """R: the root of the number of results, that times the mean of z, and the root of z's sum of squares about it."""

    r11: Any
    r12: Any
    r22: Any


def precision(shape: Shape, variance: Variances) -> tuple[Array, Array, Array, Array]:
    """The entries 11, 12 and 22 of the inverse of V, and V's determinant."""
    (r11, r12, r22), (intercept, slope), residual = shape, variance.athlete, variance.residual
    level, change = residual + intercept * r11**2, residual + slope * r22**2
    determinant = level * change + slope * r12**2 * residual
    return change / determinant, -slope * r12 * r22 / determinant, (level + slope * r12**2) / determinant, determinant


def draw(shape: Shape, intercept: Array, slope: Array, residual: Array, t: Pair, noise: Pair) -> Pair:
    """The intercept and the slope given t's two entries, from two standard normal noises."""
    r11, r12, r22 = shape
    level, change = 1 / (residual + intercept * r11**2), 1 / residual
    # First the slope, with the intercept integrated out; then the intercept, given the slope.
    variance = slope / (1 + slope * (r12**2 * level + r22**2 * change))
    second = variance * (r12 * t[0] * level + r22 * t[1] * change) + jnp.sqrt(variance) * noise[1]
    first = intercept * r11 * level * (t[0] - r12 * second) + jnp.sqrt(intercept * residual * level) * noise[0]
    return first, second
