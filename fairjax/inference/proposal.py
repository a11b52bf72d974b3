"""A distribution fitted to a posterior in a few dimensions, which can be drawn from and evaluated exactly."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax.inference import noise
from fairjax.inference.preconditioner import Root, inverse_root, product, symmetric_power
from fairjax.lapack import singly

_FREEDOM, _CELLS = 3, 512
_KNOT_LEVELS = np.array([0.001, 0.01, 0.07, 0.25, 0.5, 0.75, 0.93, 0.99, 0.999])
# Past the outer knots the fitted log-density falls by at least this much an SD, for this many SDs.
_LEAST_SLOPE, _REACH = 0.5, 8
# Points count in the regression by this power of their weights: mostly the bulk, but the tails too.
_EMPHASIS, _RIDGE = 0.4, 3e-5
_DEFENSIVE_WEIGHTS = np.array([0.04, 0.15, 0.4])


class Proposal(NamedTuple):
    """The distribution of `origin + scale.matrix @ w`, where w comes from a defensive mixture.

    With the probability `defensive_weight`, w is a multivariate t, whose tails outlast the posterior's. Otherwise its
    coordinates are independent histograms, whose equal cells start at `low` [coordinate] and have the `cell_width`
    [coordinate]. `cumulative` [coordinate, cell + 1] is the probability below each cell's edge.
    """

    origin: Any
    scale: Root
    defensive_weight: Any
    low: Any
    cell_width: Any
    cumulative: Any

    @classmethod
    def student_t(cls, origin: Array, scale: Root) -> Proposal:
        """Return the proposal that is only the multivariate t."""
        ones = jnp.ones_like(origin)
        flat = jnp.outer(ones, jnp.linspace(0, 1, _CELLS + 1, dtype=origin.dtype))
        return cls(origin, scale, ones[0], -ones, ones, flat)

    @property
    def words(self) -> int:
        """The number of random uint32 that one draw takes."""
        return len(self.origin) + _FREEDOM + 1

    def draw(self, bits: Array) -> Array:
        """Return independent positions [point, coordinate] from random bits [word, point]."""
        size = len(self.origin)
        uniform, normal = noise.uniform(bits, self.origin.dtype), noise.normal(bits[:-1], self.origin.dtype)
        heavy_tailed = normal[:size] * lax.rsqrt(jnp.mean(normal[size:] ** 2, axis=0, keepdims=True))
        edges = jnp.arange(_CELLS + 1, dtype=self.origin.dtype)
        cells = jax.vmap(jnp.interp, (0, 0, None))(uniform[:size], self.cumulative, edges)
        histogram = self.low[:, None] + self.cell_width[:, None] * cells
        w = jnp.where(uniform[-1:] < self.defensive_weight, heavy_tailed, histogram)
        return self.origin[None] + product(self.scale.matrix, w).T

    def whiten(self, positions: Array) -> Array:
        """Return w [coordinate, point] at positions [point, coordinate]."""
        return product(self.scale.inverse, (positions - self.origin[None]).T)

    def log_density(self, positions: Array) -> Array:
        """Return the normalised log-density [point] at positions [point, coordinate]."""
        w, size = self.whiten(positions), len(self.origin)
        power = (_FREEDOM + size) / 2
        constant = math.lgamma(power) - math.lgamma(_FREEDOM / 2) - size / 2 * math.log(_FREEDOM * math.pi)
        heavy_tailed = jnp.exp(constant - power * jnp.log1p(jnp.sum(w**2, axis=0) / _FREEDOM))
        heights = jnp.pad(jnp.diff(self.cumulative), ((0, 0), (1, 1))) / self.cell_width[:, None]
        cells = jnp.clip((w - self.low[:, None]) / self.cell_width[:, None] + 1, 0, _CELLS + 1).astype(jnp.int32)
        histogram = jnp.prod(jnp.take_along_axis(heights, cells, axis=1, mode="clip"), axis=0)
        mixture = self.defensive_weight * heavy_tailed + (1 - self.defensive_weight) * histogram
        return jnp.log(mixture) - self.scale.log_determinant


def fit_proposal(positions: Array, log_density: Array, weights: Array) -> tuple[Proposal, Array]:
    """Fit a proposal to a posterior that is known at weighted points.

    The log-density is regressed on a natural spline in each whitened coordinate. Its values are exact, so a few hundred
    points fit better than thousands would by their moments.

    Args:
        positions: The points [point, coordinate].
        log_density: The posterior's finite log-density [point] there, normalised as well as it can be.
        weights: Their importance weights [point], which add up to 1. A point with none is ignored.

    Returns:
        The proposal, and the share of its draws that should be effective.
    """
    # One heavy point would otherwise flatten the covariance.
    capped = jnp.minimum(weights, 0.4 * lax.rsqrt(jnp.sum(weights > 0, dtype=weights.dtype)))
    capped /= capped.sum()
    origin = product(capped, positions)
    centred = positions - origin[None]
    # A symmetric root keeps the axes as close as they can be to the parameters' own, along which the skew lies.
    whitening = inverse_root(product(centred.T * capped[None], centred))
    scale = Root(whitening.inverse.T, whitening.matrix.T, -whitening.log_determinant)

    def regress(scale: Root, with_products: Array) -> tuple[Root, Any]:
        knots, splines, remaining = _regress(product(scale.inverse, centred.T), log_density, capped, with_products)
        return scale.times(symmetric_power(remaining, -0.5, least=0.25)), (knots, splines)

    # The coefficients of products show what correlation the noisy moments left, and turning the axes removes it.
    scale, fitted = lax.scan(regress, scale, jnp.array([1, 0], positions.dtype))
    histograms = _histograms(fitted[0][1], fitted[1][1])

    def variance(defensive_weight: Array) -> Array:
        ratios = jnp.exp(log_density - Proposal(origin, scale, defensive_weight, *histograms).log_density(positions))
        return jnp.sum(jnp.where(weights > 0, weights * ratios, 0))

    choices = jnp.asarray(_DEFENSIVE_WEIGHTS, positions.dtype)
    variances = jax.vmap(variance)(choices)
    return Proposal(origin, scale, choices[jnp.argmin(variances)], *histograms), 1 / variances.min()


def _regress(w: Array, log_density: Array, weights: Array, with_products: Array) -> tuple[Array, Array, Array]:
    """Regress the log-density on a spline in each row of w [coordinate, point] and, if asked, on the rows' products.

    Returns:
        The knots [coordinate, knot], the splines' coefficients [coordinate, term], and the precision matrix
        [coordinate, coordinate] that the products imply.
    """
    size = len(w)
    knots, (first, second) = _knots(w, weights), np.triu_indices(size, 1)
    splines = _spline_basis(w, knots).reshape(-1, w.shape[1])
    rows = jnp.vstack([splines, with_products * w[first] * w[second], jnp.ones_like(weights), log_density])
    rows = jnp.where(weights[None] > 0, rows * weights[None] ** _EMPHASIS, 0)
    coefficients = singly(_least_squares)(jnp.vstack([rows.T, _RIDGE * jnp.eye(len(rows), dtype=w.dtype)]))

    pair = np.zeros((size, size), np.int32)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    precision = jnp.where(np.eye(size, dtype=bool), 1, -coefficients[len(splines) + pair])
    return knots, coefficients[: len(splines)].reshape(size, -1), precision


def _least_squares(table: Array) -> Array:
    """Return the coefficients of the last column on the others. QR keeps enough digits in float32."""
    upper = jnp.linalg.qr(table, mode="r")
    return lax.linalg.triangular_solve(upper[:-1, :-1], upper[:-1, -1:], left_side=True)[:, 0]


def _knots(w: Array, weights: Array) -> Array:
    """Return weighted quantiles [coordinate, knot] of w [coordinate, point], by bisection since sorting is slow."""
    levels = jnp.asarray(_KNOT_LEVELS, w.dtype)[None]

    def halve(step: Array, knots: Array) -> Array:
        below = product((w[:, None] < knots[..., None]).astype(w.dtype), weights)
        return knots + jnp.where(below < levels, 4, -4) * 0.5 ** step.astype(w.dtype)

    return lax.fori_loop(0, 8, halve, jnp.zeros((len(w), levels.size), w.dtype)) + 1e-3 * levels


def _spline_basis(w: Array, knots: Array) -> Array:
    """Return a natural cubic spline's basis [coordinate, term, point] at w [coordinate, point], less the constant."""
    cubes = jnp.maximum(w[:, None] - knots[..., None], 0) ** 3
    cubes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[:, -1:] - knots[:, :-1])[..., None]
    return jnp.concatenate([w[:, None], cubes[:, :-1] - cubes[:, -1:]], axis=1)


def _histograms(knots: Array, splines: Array) -> tuple[Array, Array, Array]:
    """Return the `low`, `cell_width` and `cumulative` of histograms whose log heights are these splines."""
    low, cell_width = knots[:, 0] - _REACH, (knots[:, -1] - knots[:, 0] + 2 * _REACH) / _CELLS
    middles = low[:, None] + jnp.outer(cell_width, np.arange(_CELLS, dtype=knots.dtype) + 0.5)
    inside = jnp.clip(middles, knots[:, :1], knots[:, -1:])
    heights, at_edge = jnp.split(
        jnp.sum(splines[..., None] * _spline_basis(jnp.hstack([middles, inside]), knots), axis=1), 2, axis=1
    )
    heights = jnp.minimum(heights, at_edge - _LEAST_SLOPE * jnp.abs(middles - inside))
    masses = jnp.exp(heights - heights.max(axis=1, keepdims=True))
    # A sequential sum never falls, as a tree of partial sums can by rounding.
    total, below = lax.scan(lambda total, mass: (total + mass, total), jnp.zeros_like(low), masses.T)
    return low, cell_width, jnp.vstack([below, total]).T / total[:, None]
