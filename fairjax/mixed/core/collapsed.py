"""The mixed model with every effect integrated out, at a cost that does not grow with the rows or the athletes.

With B the shared effects' design and y beside it as a last column, and V the covariance of the rows given those
effects, everything follows from P = [B y]' V^-1 [B y]. Athletes of one `Shape` have the same V, so P is a weighted
sum of a few matrices that are worked out once: the scatter within athletes, and three for each shape.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from fairjax.lapack import singly, singly_with_gradient
from fairjax.mixed.core import athletes
from fairjax.mixed.core.priors import Priors, log_prior, variances

_LEAST_VARIANCE = 1e-16


class Sums(NamedTuple):
    """All that the collapsed model needs of the data.

    `shape` and `count` describe each class of athletes. The matrices are numbered as `assemble` says,
    and hold their lower triangles, row after row. The fuller ones are the rows of `dense`, with numbers `dense_of`.
    The rest are sparse: matrix `sparse_of` has `sparse` at place `sparse_at`.
    """

    rows: Any
    shape: athletes.Shape
    count: Any
    dense: Any
    dense_of: Any
    sparse: Any
    sparse_of: Any
    sparse_at: Any


class System(NamedTuple):
    """A symmetric matrix: P's lower triangle, with the prior's part to add to its `diagonal` and to its last row and
    column (`edge`). `constant` is what -2 log p(y | sd) holds besides that matrix's part.
    """

    packed: Array
    diagonal: Array
    edge: Array
    constant: Array


def collapsed_log_density(sd: Array, sums: Sums, priors: Priors) -> Array:
    """log p(y, sd)."""
    log_likelihood = singly_with_gradient(lambda system: _log_likelihood(system, jnp.diagonal(factorise(system))))
    return log_likelihood(assemble(sd, sums, priors)) + log_prior(sd, priors)


def draw_shared(sd: Array, noise: Array, sums: Sums, priors: Priors) -> tuple[Array, Array]:
    """An exact draw of the shared effects given y and the SDs, from standard normal noise; and log p(y, sd)."""

    def one(inputs: tuple[System, Array]) -> tuple[Array, Array]:
        lower = factorise(inputs[0])
        return solve(lower, inputs[1]), jnp.diagonal(lower)

    system = assemble(sd, sums, priors)
    shared, pivots = singly(one)((system, noise))
    return shared, _log_likelihood(system, pivots) + log_prior(sd, priors)


def conditional(sd: Array, sums: Sums, priors: Priors) -> tuple[Array, Array, Array]:
    """Return the shared effects' mean given y and the SDs, a root R of their covariance R'R, and log p(y, sd)."""
    system = assemble(sd, sums, priors)
    lower, size = factorise(system), len(priors.mean)
    root = lax.linalg.triangular_solve(lower[:-1, :-1], jnp.eye(size, dtype=sd.dtype), left_side=True, lower=True)
    log_density = _log_likelihood(system, jnp.diagonal(lower)) + log_prior(sd, priors)
    return solve(lower, jnp.zeros(size, sd.dtype)), root, log_density


def assemble(sd: Array, sums: Sums, priors: Priors) -> System:
    """Add up P. Its matrices are numbered: the scatter, then entry 11 of each class, then 12, then 22."""
    variance = variances(sd, priors)
    *entries, determinant = athletes.precision(sums.shape, variance)
    weights = jnp.concatenate([1 / variance.residual[None], *entries])
    packed = jnp.matmul(weights[sums.dense_of], sums.dense, precision="highest")
    if sums.sparse.size:
        packed = packed.at[sums.sparse_at].add(weights[sums.sparse_of] * sums.sparse)
    ratios = jnp.sum(sums.count * jnp.log(determinant / variance.residual**2))

    # A variance of zero becomes one too small to matter. The 1 keeps the last pivot positive.
    shared = jnp.maximum(variance.shared, _LEAST_VARIANCE * variance.residual)
    diagonal = jnp.append(1 / shared, 1 + jnp.sum(priors.mean**2 / shared))
    constant = sums.rows * jnp.log(2 * math.pi * variance.residual) + ratios + jnp.sum(jnp.log(shared)) - 1
    return System(packed, diagonal, jnp.append(priors.mean / shared, 0), constant)


def factorise(system: System) -> Array:
    """The lower Cholesky factor, which is behind both log p(y | sd) and the posterior of the shared effects."""
    size = len(system.diagonal)
    row, column = (lax.broadcasted_iota(jnp.int32, (size, size), axis) for axis in (0, 1))
    edges = jnp.where(row == size - 1, system.edge[None], jnp.where(column == size - 1, system.edge[:, None], 0))
    matrix = square(system.packed, size) + jnp.where(row == column, system.diagonal[None], edges)
    return lax.linalg.cholesky(matrix, symmetrize_input=False)


def square(packed: Array, size: int) -> Array:
    """The symmetric matrix with this lower triangle."""
    row, column = (lax.broadcasted_iota(jnp.int32, (size, size), axis) for axis in (0, 1))
    high, low = jnp.maximum(row, column), jnp.minimum(row, column)
    return packed.at[(high * (high + 1) >> 1) + low].get(mode="promise_in_bounds", wrap_negative_indices=False)


def solve(lower: Array, noise: Array) -> Array:
    """The shared effects, from standard normal noise [column]. Zero noise gives their mean."""
    right = jnp.append(noise, -lower[-1, -1])[:, None]
    return lax.linalg.triangular_solve(lower, right, left_side=True, lower=True, transpose_a=True)[:-1, 0]


def _log_likelihood(system: System, pivots: Array) -> Array:
    """The last pivot squared is the quadratic form, and the others give the determinant."""
    return -(system.constant + 2 * jnp.sum(jnp.log(pivots[:-1])) + pivots[-1] ** 2) / 2
