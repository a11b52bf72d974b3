"""The mixed model with every effect integrated out, at a cost that does not grow with the rows or the athletes.

With B the shared effects' design and y beside it as a last column, and V the covariance of the rows given those
effects, everything follows from P = [B y]' V^-1 [B y]. Athletes of one `Shape` have the same V, so P is a weighted
sum of a few matrices that are worked out once: the scatter within athletes, and three for each shape.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from fairjax.effects.core import athletes
from fairjax.effects.core.batching import singly, singly_with_gradient
from fairjax.effects.core.priors import Priors, log_prior, variances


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
    """P's lower triangle; the shared effects' prior means and variances; and log det (2 pi V)."""

    packed: Array
    mean: Array
    variance: Array
    log_determinant: Array


class Factor(NamedTuple):
    """`lower` is the Cholesky factor of P plus the prior's part, in columns multiplied by `scale`."""

    lower: Array
    scale: Array
    log_likelihood: Array

    def draw(self, noise: Array) -> Array:
        """The shared effects, from standard normal noise [column]. Zero noise gives their mean."""
        right = jnp.append(noise, -self.lower[-1, -1])[:, None]
        solved = lax.linalg.triangular_solve(self.lower, right, left_side=True, lower=True, transpose_a=True)
        return (self.scale * solved[:, 0])[:-1]


def collapsed_log_density(sd: Array, sums: Sums, priors: Priors) -> Array:
    """log p(y, sd)."""
    log_likelihood = singly_with_gradient(lambda system: factorise(system).log_likelihood)
    return log_likelihood(assemble(sd, sums, priors)) + log_prior(sd, priors)


def draw_shared(sd: Array, noise: Array, sums: Sums, priors: Priors) -> tuple[Array, Array]:
    """An exact draw of the shared effects given y and the SDs, from standard normal noise; and log p(y, sd)."""

    def solve(inputs: tuple[System, Array]) -> tuple[Array, Array]:
        factor = factorise(inputs[0])
        return factor.draw(inputs[1]), factor.log_likelihood

    shared, log_likelihood = singly(solve)((assemble(sd, sums, priors), noise))
    return shared, log_likelihood + log_prior(sd, priors)


def assemble(sd: Array, sums: Sums, priors: Priors) -> System:
    """Add up P. Its matrices are numbered: the scatter, then entry 11 of each class, then 12, then 22."""
    variance = variances(sd, priors)
    *entries, determinant = athletes.precision(sums.shape, *variance.athlete, variance.residual)
    weights = jnp.concatenate([1 / variance.residual[None], *entries])
    packed = jnp.matmul(weights[sums.dense_of], sums.dense, precision="highest")
    if sums.sparse.size:
        packed = packed.at[sums.sparse_at].add(weights[sums.sparse_of] * sums.sparse)
    ratios = jnp.sum(sums.count * jnp.log(determinant / variance.residual**2))
    log_determinant = sums.rows * jnp.log(2 * math.pi * variance.residual) + ratios
    return System(packed, jnp.asarray(priors.mean), variance.shared, log_determinant)


def factorise(system: System) -> Factor:
    """The one factorisation behind log p(y | sd) and the posterior of the shared effects.

    Columns are scaled by their prior SDs, so that a variance of zero is as sound as any other.
    """
    size = len(system.mean) + 1
    row, column = (lax.broadcasted_iota(jnp.int32, (size, size), axis) for axis in (0, 1))
    high, low = jnp.maximum(row, column), jnp.minimum(row, column)
    sd = jnp.sqrt(jnp.where(system.variance > 0, system.variance, 1))
    scale, offset = jnp.append(jnp.where(system.variance > 0, sd, 0), 1), system.mean / sd
    edge = jnp.append(offset, jnp.sum(offset**2))
    prior = jnp.eye(size, dtype=sd.dtype) + jnp.where(high == size - 1, edge[low], 0)
    matrix = system.packed[high * (high + 1) // 2 + low] * scale[:, None] * scale[None, :] + prior
    lower = lax.linalg.cholesky(matrix, symmetrize_input=False)

    # The last pivot squared is the quadratic form, plus the 1 that keeps it positive.
    pivots = jnp.diagonal(lower)
    total = system.log_determinant + 2 * jnp.sum(jnp.log(pivots[:-1])) + pivots[-1] ** 2 - 1
    return Factor(lower, scale, -total / 2)
