"""The linear map under which a posterior is nearly standard normal.

It is a square root of the inverse of an arrowhead matrix: dense among the shared coordinates, dense within each block,
and zero between blocks. With no blocks it is dense, and with no shared coordinates and blocks of one it is diagonal.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.lapack import eigh

product = functools.partial(jnp.matmul, precision="highest")
_contract = functools.partial(jnp.einsum, precision="highest")
# Adaptation shrinks towards the present preconditioner by this many draws' worth.
_PRIOR_DRAWS = 5


class Root(NamedTuple):
    """A square matrix [..., size, size] with its inverse and the log of its absolute determinant."""

    matrix: Any
    inverse: Any
    log_determinant: Any

    def times(self, other: Root) -> Root:
        """Return the product of the two."""
        matrix, inverse = product(self.matrix, other.matrix), product(other.inverse, self.inverse)
        return Root(matrix, inverse, self.log_determinant + other.log_determinant)


class Curvature(NamedTuple):
    """Minus the Hessian: `shared` [shared, shared], `coupling` [block, width, shared], `own` [block, width, width]."""

    shared: Any
    coupling: Any
    own: Any


class Preconditioner(NamedTuple):
    """The map from whitened coordinates z to a position, both of which list the shared coordinates and then the blocks.

        shared = origin + shared.matrix @ z_shared
        block  = origin + link @ z_shared + own.matrix @ z_block

    `origin` is [coordinate], `link` is [block, width, shared], and `own` has a root for each block.
    """

    origin: Any
    shared: Root
    link: Any
    own: Root

    def split(self, vector: Array) -> tuple[Array, Array]:
        """Return a vector's shared part [shared] and its blocks [block, width]."""
        size = self.link.shape[2]
        return vector[:size], vector[size:].reshape(self.link.shape[:2])

    def step(self, z: Array) -> Array:
        """Return the step from the origin [coordinate] to a whitened point."""
        shared, blocks = self.split(z)
        steps = _contract("bjk,bk->bj", self.own.matrix, blocks) + product(self.link, shared)
        return jnp.concatenate([product(self.shared.matrix, shared), steps.ravel()])

    def whiten(self, position: Array) -> Array:
        """Return the whitened point [coordinate] at a position."""
        shared, blocks = self.split(position - self.origin)
        z = product(self.shared.inverse, shared)
        return jnp.concatenate([z, _contract("bjk,bk->bj", self.own.inverse, blocks - product(self.link, z)).ravel()])

    def whiten_gradient(self, gradient: Array) -> Array:
        """Return a gradient [coordinate] with respect to the whitened coordinates."""
        return jax.linear_transpose(self.step, gradient)(gradient)[0]

    @property
    def log_volume(self) -> Array:
        """The log-determinant of the map."""
        return self.shared.log_determinant + jnp.sum(self.own.log_determinant)


class Moments(NamedTuple):
    """The sums over draws of a whitened vector [coordinate], of its squares and of its shared outer product."""

    first: Any
    squares: Any
    outer: Any

    @classmethod
    def of(cls, vectors: Array, shared: int) -> Moments:
        """Return the sums of vectors [draw, coordinate]."""
        return cls(vectors.sum(0), jnp.sum(vectors**2, 0), product(vectors[:, :shared].T, vectors[:, :shared]))

    def covariance(self, count: Array) -> tuple[Array, Array, Array]:
        """Return the mean and variance [coordinate] and the shared covariance, shrunk a little to the identity."""
        mean, size, total = self.first / count, len(self.outer), count + _PRIOR_DRAWS
        scatter = self.outer - count * jnp.outer(mean[:size], mean[:size])
        variance = (jnp.maximum(self.squares - count * mean**2, 0) + _PRIOR_DRAWS) / total
        return mean, variance, (scatter + _PRIOR_DRAWS * jnp.eye(size, dtype=mean.dtype)) / total


def from_curvature(origin: Array, curvature: Curvature) -> Preconditioner:
    """Return the preconditioner of the Laplace approximation at `origin`, by eliminating each block in turn."""
    own = jax.vmap(inverse_root)(curvature.own) if curvature.own.size else _diagonal(curvature.own.sum(-1))
    coupled = product(own.matrix.mT, curvature.coupling)
    shared = inverse_root(curvature.shared - _contract("bjg,bjh->gh", coupled, coupled))
    return Preconditioner(origin, shared, -product(product(own.matrix, coupled), shared.matrix), own)


def isotropic(origin: Array, shared: int, blocks: tuple[int, int], scale: float) -> Preconditioner:
    """Return the preconditioner that multiplies every coordinate by `scale`."""
    top, own = (_diagonal(jnp.full(shape, scale, origin.dtype)) for shape in ((shared,), blocks))
    return Preconditioner(origin, top, jnp.zeros((*blocks, shared), origin.dtype), own)


def adapted(present: Preconditioner, count: Array, points: Moments, gradients: Moments) -> tuple[Preconditioner, Array]:
    """Refit a preconditioner to the moments of `count` whitened draws and of their gradients.

    The new covariance is the geometric mean of the draws' covariance and the inverse of the gradients', which minimises
    the Fisher divergence from a normal. For a normal posterior it is nearly exact however few the draws are.

    Returns:
        The preconditioner, and the largest SD of the draws in its shared coordinates, or 1 if there are none.
    """
    (mean, variance, covariance), (_, slope_variance, slope_covariance) = (
        each.covariance(count) for each in (points, gradients)
    )
    first = inverse_root(slope_covariance)
    second = symmetric_power(product(product(first.inverse, covariance), first.inverse.T), 0.25)
    shared, own = first.times(second), _diagonal(present.split((variance / slope_variance) ** 0.25)[1])
    refitted = Preconditioner(
        present.origin + present.step(mean),
        present.shared.times(shared),
        product(present.link, shared.matrix),
        present.own.times(own),
    )
    return refitted, jnp.sqrt(jnp.max(jnp.sum(product(shared.inverse, covariance) * shared.inverse, 1), initial=1))


def inverse_root(matrix: Array) -> Root:
    """Return S such that S S' is the inverse of a symmetric matrix, taking each of its eigenvalues as positive."""
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    matrix = jnp.where(jnp.isfinite(matrix).all(), matrix, identity)
    units = jnp.sqrt(jnp.maximum(jnp.abs(jnp.diagonal(matrix)), 1e-12))
    root = symmetric_power(matrix / jnp.outer(units, units), -0.5)
    return Root(root.matrix / units[:, None], root.inverse * units[None], root.log_determinant - jnp.log(units).sum())


def symmetric_power(matrix: Array, exponent: float, least: float = 1e-10) -> Root:
    """Return a power of a symmetric matrix, with each eigenvalue taken as positive and at least `least`."""
    if not matrix.size:
        return Root(matrix, matrix, jnp.zeros((), matrix.dtype))
    values, vectors = eigh(matrix)
    powers = jnp.maximum(jnp.abs(values), max(least, float(jnp.finfo(matrix.dtype).eps))) ** exponent
    return Root(
        product(vectors * powers[None], vectors.T), product(vectors / powers[None], vectors.T), jnp.log(powers).sum()
    )


def _diagonal(scales: Array) -> Root:
    """Return the diagonal matrices with entries [..., size]."""
    identity = jnp.broadcast_to(jnp.eye(scales.shape[-1], dtype=scales.dtype), (*scales.shape, scales.shape[-1]))
    return Root(identity * scales[..., None], identity / scales[..., None], jnp.log(scales).sum(-1))
