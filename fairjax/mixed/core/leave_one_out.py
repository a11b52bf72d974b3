"""Each row's density given all the others and the variances, with every effect integrated out.

With C the covariance of y, row i's error is g / c and its variance 1 / c, where g = (C^-1 (y - E y))[i] and
c = (C^-1)[i, i] (Sundararajan and Keerthi 2001). An athlete seen once is then simply a new athlete.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from fairjax.lapack import singly
from fairjax.mixed.core import athletes
from fairjax.mixed.core.collapsed import Sums, assemble, factorise, solve
from fairjax.mixed.core.joint import Data
from fairjax.mixed.core.priors import Priors, variances

# Columns are taken this many at a time, so that nothing is as large as rows times columns.
COLUMN_STEP = 8


class Basis(NamedTuple):
    """Each row's entries of Q [2, row], and the `Shape` of each athlete."""

    q: Any
    shape: athletes.Shape


def leave_one_out(sd: Array, sums: Sums, priors: Priors, data: Data, basis: Basis) -> Array:
    """log p(y[i] | the other rows, sd) for each row."""
    return singly(lambda inputs: _densities(*inputs))((sd, sums, priors, data, basis))


def _densities(sd: Array, sums: Sums, priors: Priors, data: Data, basis: Basis) -> Array:
    variance, lower = variances(sd, priors), factorise(assemble(sd, sums, priors))
    first, cross, second, _ = athletes.precision(basis.shape, variance)
    # Given the shared effects, an athlete's rows have the precision I / residual + Q (V^-1 - I / residual) Q'.
    first, cross, second = (entry[data.who] for entry in (first, cross, second))
    q1, q2 = basis.q
    p1, p2 = (first - 1 / variance.residual) * q1 + cross * q2, cross * q1 + (second - 1 / variance.residual) * q2

    def times_precision(columns: Array) -> Array:
        empty = jnp.zeros((len(basis.shape.r11), columns.shape[1]), columns.dtype)
        t1, t2 = (empty.at[data.who].add(q[:, None] * columns)[data.who] for q in (q1, q2))
        return columns / variance.residual + p1[:, None] * t1 + p2[:, None] * t2

    def times_design(effects: Array) -> Array:
        slots = zip(data.column.T, data.value.T, strict=True)
        return sum((value[:, None] * effects[column] for column, value in slots), jnp.zeros((), effects.dtype))

    def discount(diagonal: Array, part: Array) -> tuple[Array, None]:
        return diagonal - jnp.sum(times_precision(times_design(part.T)) ** 2, axis=1), None

    size = len(lower) - 1
    # The shared effects' covariance is root' root.
    root = lax.linalg.triangular_solve(lower[:-1, :-1], jnp.eye(size, dtype=lower.dtype), left_side=True, lower=True)
    root = jnp.pad(root, ((0, -size % COLUMN_STEP), (0, 0)))
    c, _ = lax.scan(discount, 1 / variance.residual + p1 * q1 + p2 * q2, root.reshape(-1, COLUMN_STEP, size))
    mean = solve(lower, jnp.zeros_like(variance.shared))
    g = times_precision(data.y[:, None] - times_design(mean[:, None]))[:, 0]
    return (jnp.log(c) - g**2 / c - math.log(2 * math.pi)) / 2
