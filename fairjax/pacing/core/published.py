"""The arithmetic of the methods of Hammerling et al. (2014), for many runners at once along the last axis."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from fairjax.pacing.core.network import product

# In square seconds. It settles a regression whose neighbours are too few or too alike, and changes no other.
_RIDGE = 1e-3


def weighted(weights: Array, values: Array, group: Array) -> Array:
    """Sum each runner's `values` [value, runner] with the `weights` [group, value] of their `group` [runner]."""
    return jnp.take_along_axis(product(weights, values), group.astype(jnp.int32)[None], axis=0)[0]


def nearest(count: int, segments: Array, known: Array, queries: Array) -> Array:
    """Find the `count` rows of `segments` [row, segment] that are nearest to each of `queries` [segment, runner].

    Only rows where `known` [row] is positive count. The result is their positions [neighbour, runner].
    """
    distances = jnp.where(known > 0, jnp.sum(segments**2, axis=1), jnp.inf)[None] - 2 * product(queries.T, segments.T)
    return lax.top_k(-distances, count)[1].T


def local_regression(history: Array, queries: Array, neighbours: Array) -> tuple[Array, Array, Array]:
    """Regress the remaining time on the segments, among each runner's neighbours.

    Args:
        history: The segments, and lastly the remaining time [row, segment + 1].
        queries: The runners' segments [segment, runner].
        neighbours: Positions in the history [neighbour, runner].

    Returns:
        The prediction, the residual sum of squares, and the leverage, each [runner].
    """
    near = history[neighbours.T]
    mean = near.mean(axis=1)
    centred = near - mean[:, None]
    squares = jnp.einsum("rni,rnj->ijr", centred, centred, precision="highest")
    size = len(queries)
    # Eliminating the segments from [squares, offset] leaves the residual's, the prediction and the leverage.
    offset = jnp.concatenate([queries - mean.T[:-1], jnp.zeros_like(queries[:1])])
    matrix = jnp.concatenate([squares, offset[None]])
    matrix = jnp.concatenate([matrix, jnp.concatenate([offset, offset[-1:]])[:, None]], axis=1)
    floor = _RIDGE + 16 * jnp.finfo(matrix.dtype).eps * jnp.max(squares, axis=(0, 1))

    def eliminate(index: Any, matrix: Array) -> Array:
        row = matrix[index]
        return matrix - row[:, None] * (row / (jnp.abs(row[index]) + floor)[None])[None]

    left = lax.fori_loop(0, size, eliminate, matrix)
    return mean[:, -1] - left[size, -1], left[size, size], 1 / len(neighbours) - left[-1, -1]


def rescaled(ratios: Array, probabilities: Array, neighbours: Array) -> Array:
    """Return quantiles [quantile, runner] of `ratios` [row] among each runner's `neighbours` [neighbour, runner]."""
    return jnp.quantile(ratios[neighbours.T], probabilities, axis=1)
