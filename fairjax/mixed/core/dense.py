"""The shared effects' posterior by a dense Cholesky factor, whose cost grows with the cube of their number.

With B their whitened design, the posterior precision is the prior's plus B' inverse(V) B. The random effects' block
of it is added up from pairs of a level's entries, and the fixed columns and the responses are then solved against it.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from fairjax.mixed.core import elimination
from fairjax.mixed.core.elimination import Eliminated, Pairs, Sums, add_at, take, totals
from fairjax.mixed.core.priors import Covariances

# A matrix larger than this is inverted by halves, which skips the zeros of its factor.
_LARGEST_BLOCK = 400


class Factorisation(NamedTuple):
    """The lower Cholesky factor of the shared effects' precision, in blocks, and some responses solved against it.

    Attributes:
        random: The random effects' block [effect, effect].
        cross: The transpose of the block below it [effect, coefficient].
        fixed: The coefficients' block [coefficient, coefficient].
        solved: The inverse of the whole factor, times B' inverse(V) y [shared effect, side].
        squares: Each response's quadratic form, with every effect integrated out [side].
    """

    random: Array
    cross: Array
    fixed: Array
    solved: Array
    squares: Array

    @property
    def log_determinant(self) -> Array:
        """The log-determinant of the precision."""
        return 2 * (jnp.log(jnp.diagonal(self.random)).sum() + jnp.log(jnp.diagonal(self.fixed)).sum())


def factorise(sums: Sums, chunks: Eliminated, prior: Covariances, responses: Array) -> Factorisation:
    """Add up the precision, factorise it, and solve some `responses` [chunk, row, side] against it."""
    size, fixed, sides = sums.partner.shape[1], len(prior.coefficients), responses.shape[-1]

    def add_chunk(carry: tuple[Array, Array, Array], inputs: tuple[Eliminated, Pairs, Array]) -> tuple[Any, None]:
        (matrix, cross, squares), (chunk, pairs, y) = carry, inputs
        weighted = elimination.times_precision(chunk, jnp.concatenate([chunk.rows.fixed.T, y], axis=1))
        cross = elimination.add_transposed(chunk.rows, cross, weighted)
        return (
            _add_lower_triangle(matrix, size, chunk, pairs),
            cross,
            squares + (y * weighted[:, fixed:]).sum(0),
        ), None

    start = jnp.eye(size).ravel(), jnp.zeros((size + fixed, fixed + sides)), jnp.zeros(sides)
    (matrix, cross, squares), _ = elimination.over_chunks(add_chunk, start, (chunks, sums.pairs, responses))
    random = lax.linalg.cholesky(matrix.reshape(size, size), symmetrize_input=False)
    upper = _solve(random, cross[:size])
    rest = cross[size:] - upper[:, :fixed].T @ upper
    corner = lax.linalg.cholesky(rest[:, :fixed] + jnp.diag(1 / prior.coefficients), symmetrize_input=False)
    solved = jnp.concatenate([upper[:, fixed:], _solve(corner, rest[:, fixed:])])
    return Factorisation(random, upper[:, :fixed], corner, solved, squares - (solved**2).sum(axis=0))


def back_substitute(factor: Factorisation, right: Array) -> Array:
    """Solve by the factor's transpose. `factor.solved` gives the posterior means, and with standard noise, draws."""
    size = len(factor.random)
    coefficients = _solve(factor.fixed, right[size:], transposed=True)
    return jnp.concatenate([random_given(factor, right[:size], coefficients), coefficients])


def random_given(factor: Factorisation, right: Array, coefficients: Array) -> Array:
    """Do the random effects' part of `back_substitute`, given the `coefficients` [coefficient, side]."""
    return _solve(factor.random, right - factor.cross @ coefficients, transposed=True)


def invert(lower: Array) -> Array:
    """Return the inverse of the matrix that has this lower Cholesky factor."""
    if (size := len(lower)) <= _LARGEST_BLOCK:
        return _solve(lower, _solve(lower, jnp.eye(size)), transposed=True)
    half = size // 2
    gain = lax.linalg.triangular_solve(lower[:half, :half], lower[half:, :half], left_side=False, lower=True)
    last = invert(lower[half:, half:])
    below = -last @ gain
    return jnp.block([[invert(lower[:half, :half]) - gain.T @ below, below.T], [below, last]])


def propagate(chunk: Eliminated, pairs: Pairs, covariance: Array) -> tuple[Array, Array]:
    """Return what the shared random effects' `covariance` [effect, effect] adds to a chunk's posterior.

    Returns:
        The covariance of each level's L'u [level, column, column], and the variance of each row's expected value.
    """
    rows, size, flat = chunk.rows, len(covariance), covariance.ravel()
    loadings, q = _loadings(chunk, pairs), rows.own.T
    between = take(flat, take(pairs.place, pairs.first) * size + take(pairs.place, pairs.second))[:, None]
    spread = take(flat, pairs.place * (size + 1))[:, None] * loadings
    spread = add_at(spread, pairs.first, between * take(loadings, pairs.second))
    spread = add_at(spread, pairs.second, between * take(loadings, pairs.first))
    levels = totals(len(rows.levels), pairs.level, loadings[:, :, None] * spread[:, None])

    direct = rows.value[:, None] * rows.value[None] * take(flat, rows.place[:, None] * size + rows.place[None])
    cross = rows.value[:, :, None] * take(spread, pairs.entry) * q[None]
    indirect = q[:, :, None] * q[:, None] * take(levels, rows.level)
    return levels, direct.sum(axis=(0, 1)) - 2 * cross.sum(axis=(0, 2)) + indirect.sum(axis=(1, 2))


def _loadings(chunk: Eliminated, pairs: Pairs) -> Array:
    """Return Q' diag(precision) B at each entry [entry, column]."""
    rows = chunk.rows
    return totals(len(pairs.level), pairs.entry, (rows.value * chunk.precision[None])[:, :, None] * rows.own.T[None])


def _add_lower_triangle(matrix: Array, size: int, chunk: Eliminated, pairs: Pairs) -> Array:
    """Add a chunk's part of B' inverse(V) B to the flattened `matrix` [size * size]."""
    rows, loadings = chunk.rows, _loadings(chunk, pairs)
    lower = [(j, k) for j in range(len(rows.value)) for k in range(j + 1)]
    places = [rows.place[j] * size + rows.place[k] for j, k in lower]
    values = [chunk.precision * rows.value[j] * rows.value[k] for j, k in lower]
    places, values = [*places, pairs.place * (size + 1)], [*values, -(loadings**2).sum(axis=1)]
    matrix = add_at(matrix, jnp.concatenate(places), jnp.concatenate(values))
    products: Any = sum(take(column, pairs.first) * take(column, pairs.second) for column in loadings.T)
    return add_at(matrix, take(pairs.place, pairs.first) * size + take(pairs.place, pairs.second), -products)


def _solve(lower: Array, right: Array, transposed: bool = False) -> Array:
    return lax.linalg.triangular_solve(lower, right, left_side=True, lower=True, transpose_a=transposed)
