"""The growth curve of log time in distance, smooth through beta = 0.

With E(z) = (1 - exp(-z)) / z, the curve's progress from knot d1 to knot d2 is

    h = (d - d1) E(beta (d - d1)) / ((d2 - d1) E(beta (d2 - d1)))
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

# Below this size E comes from its Taylor series, whose terms here reach float64 accuracy at twice the size.
_SMALL = 0.1
_SERIES = [(-1) ** k / math.factorial(k + 1) for k in reversed(range(12))]


def growth_curve(distance: ArrayLike, tau1: ArrayLike, tau2: ArrayLike, beta: ArrayLike, knots: Array) -> Array:
    """mu(d) = tau1 + (tau2 - tau1) (1 - exp(-beta (d - d1))) / (1 - exp(-beta (d2 - d1))), with knots (d1, d2).

    It passes through (d1, tau1) and (d2, tau2), and is the straight line between them at beta = 0.
    """
    return jnp.subtract(tau2, tau1) * progress(distance, beta, knots) + tau1


def progress(distance: ArrayLike, beta: ArrayLike, knots: Array) -> Array:
    """h: 0 at the first knot and 1 at the second."""
    reach, span = jnp.subtract(distance, knots[0]), jnp.subtract(knots[1], knots[0])
    return reach * decay(reach * beta) / (span * decay(span * beta))


def progress_growth(distance: Array, beta: Array, step: Array, knots: Array) -> Array:
    """h(beta + step) / h(beta) - 1 for a vector of distances, accurate however small the step."""
    reach = jnp.append(distance, knots[1]) - knots[0]
    growth = _decay_change(beta * reach, step * reach) / decay(beta * reach)
    return (growth[:-1] - growth[-1]) / (1 + growth[-1])


def namespace(*arrays: Any) -> Any:
    """Return NumPy if all the arrays are NumPy's, so that nothing is compiled for them, and otherwise `jax.numpy`."""
    return np if all(isinstance(array, np.ndarray | np.generic) for array in arrays) else jnp


def decay(z: Any) -> Any:
    """E(z), in NumPy for a NumPy array. Each branch sees only arguments it can take, which keeps gradients finite."""
    xp = namespace(z)
    small = xp.abs(z) < _SMALL
    near, far = xp.where(small, z, 0), xp.where(small, 1, z)
    return xp.where(small, _horner(near)[-1], -xp.expm1(-far) / far)


@jax.custom_jvp
def _decay_change(z: Array, step: Array) -> Array:
    """E(z + step) - E(z), without subtracting nearly equal numbers."""
    end = z + step
    ends_small, starts_small = jnp.abs(end) < _SMALL, jnp.abs(z) < 2 * _SMALL
    closed = step * (jnp.exp(-z) * decay(step) - decay(z)) / jnp.where(ends_small, 1, end)
    # Horner's partial sums at z are the coefficients of (E(end) - E(z)) / (end - z) as a polynomial in end.
    # From a z outside the series' range the step is large, and the same sums at 0 give E(end) - 1.
    near = jnp.where(ends_small, end, 0)
    slope = _horner(near, _horner(jnp.where(starts_small, z, 0))[:-1])[-1]
    return jnp.where(ends_small, jnp.where(starts_small, step * slope, near * slope + 1 - decay(z)), closed)


@_decay_change.defjvp
def _decay_change_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    """Slopes lose no digits, so they come straight from E, which is cheaper than differentiating the above."""
    (z, step), (z_dot, step_dot) = primals, tangents
    at_start, at_end = (jax.jvp(decay, (x,), (jnp.ones_like(x),))[1] for x in (z, z + step))
    return _decay_change(z, step), at_end * (z_dot + step_dot) - at_start * z_dot


def _horner(z: Array, coefficients: list[float] | list[Array] = _SERIES) -> list[Array]:
    """The partial sums of a polynomial, highest power first; the last is its value."""
    sums = [namespace(z).zeros_like(z) + coefficients[0]]
    for coefficient in coefficients[1:]:
        sums.append(sums[-1] * z + coefficient)
    return sums
