"""The shared effects' posterior by preconditioned conjugate gradients, whose every step is one pass over the rows.

The preconditioner takes the diagonal of inverse(V) for the whole of it. It then eliminates the second factor against
the fixed columns and the factors in which it is nested, as race days are in courses, and keeps the diagonal of what
is left. It is a change of coordinates, shared = T x, in which the posterior precision is close to the identity.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from fairjax.mixed.core import elimination, residuals
from fairjax.mixed.core.elimination import Eliminated, Sums, add_at, take
from fairjax.mixed.core.priors import Covariances

MAX_STEPS = 1000


class Preconditioner(NamedTuple):
    """T. Each effect's `parent` effects [column, effect], its `regression` on them, and the `scale` [effect]."""

    parent: Array
    regression: Array
    scale: Array

    def forward(self, x: Array) -> Array:
        """Return T x [effect, side]."""
        shared = self.scale[:, None] * x
        return shared - (self.regression[:, :, None] * take(shared, self.parent)).sum(axis=0)

    def backward(self, shared: Array) -> Array:
        """Return T' times `shared` [effect, side]."""
        return self.scale[:, None] * add_at(shared, self.parent, -self.regression[:, :, None] * shared[None])


class Solution(NamedTuple):
    """Where conjugate gradients ended.

    Attributes:
        x: The solutions in the preconditioner's coordinates [effect, side], from which a later solve can start.
        steps: The number of steps taken. `MAX_STEPS` means failure.
        lengths, ratios: Each step's alpha and beta [step, side], which make the Lanczos matrix. Unused ones are 0.
    """

    x: Array
    steps: Array
    lengths: Array
    ratios: Array


def precondition(sums: Sums, chunks: Eliminated, prior: Covariances) -> Preconditioner:
    """Work out the preconditioner."""
    nesting: Any = sums.nesting
    size, fixed = sums.partner.shape[1], len(prior.coefficients)

    def add_chunk(carry: tuple[Array, Array], chunk: Eliminated) -> tuple[Any, None]:
        rows = chunk.rows
        weight = chunk.precision * (1 - chunk.precision * (rows.own**2).sum(axis=0))
        squared = rows._replace(value=rows.value**2, fixed=rows.fixed**2)
        products = (weight * rows.value[0])[:, None] * jnp.concatenate([rows.value, rows.fixed]).T
        diagonal = elimination.add_transposed(squared, carry[0], weight[:, None])
        return (diagonal, add_at(carry[1], rows.place[0], products)), None

    start = _prior_precision(sums, prior), jnp.zeros((size + fixed, len(nesting.parent)))
    (diagonal, coupling), _ = elimination.over_chunks(add_chunk, start, chunks)
    regression = nesting.nested[:, None] * (coupling / diagonal).T
    left = add_at(diagonal[:, 0], nesting.parent, -regression * coupling.T)
    return Preconditioner(nesting.parent, regression, lax.rsqrt(left))


def shared_cavity_variance(chunk: Eliminated, basis: Preconditioner) -> Array:
    """Return about how much the shared effects add to each cavity's variance [row], by the preconditioner alone.

    They add to it directly, and through the level's other rows. Probes would give this without bias, but where a level
    has few rows their noise would swamp what is left once a row's own site is taken out.
    """
    rows, precision = chunk.rows, chunk.precision
    left = 1 - precision * (rows.own**2).sum(axis=0)
    fixed = jnp.broadcast_to(basis.scale[len(basis.scale) - len(rows.fixed) :, None], rows.fixed.shape)
    loadings = jnp.concatenate([rows.value, rows.fixed]) - take(basis.regression.T, rows.place[0]).T * rows.value[:1]
    variances = (loadings * jnp.concatenate([take(basis.scale, rows.place), fixed])) ** 2
    direct = residuals.cavity_variance((precision * left)[None], variances).sum(axis=0)

    outer = rows.own.T[:, :, None] * rows.own.T[:, None]
    each = (precision**2 * variances.sum(axis=0))[:, None, None] * outer
    others = take(elimination.totals(len(rows.levels), rows.level, each), rows.level) - each
    return direct + (outer * others).sum(axis=(1, 2)) / left**2


def right_sides(sums: Sums, chunks: Eliminated, responses: Array) -> Array:
    """Return B' inverse(V) y [effect, side] for some `responses` [chunk, row, side]."""

    def add_chunk(total: Array, inputs: tuple[Eliminated, Array]) -> tuple[Array, None]:
        return elimination.add_transposed(inputs[0].rows, total, elimination.times_precision(*inputs)), None

    size = sums.partner.shape[1] + sums.rows.fixed.shape[1]
    return elimination.over_chunks(add_chunk, jnp.zeros((size, responses.shape[-1])), (chunks, responses))[0]


def solve(
    sums: Sums, chunks: Eliminated, prior: Covariances, basis: Preconditioner, right: Array, start: Array, error: float
) -> Solution:
    """Solve T' precision T x = `right` [effect, side] from `start`, until each residual's length is under `error`."""

    def product(x: Array) -> Array:
        shared = basis.forward(x)

        def add_chunk(total: Array, chunk: Eliminated) -> tuple[Array, None]:
            weighted = elimination.times_precision(chunk, elimination.times(chunk.rows, shared))
            return elimination.add_transposed(chunk.rows, total, weighted), None

        return basis.backward(elimination.over_chunks(add_chunk, _prior_precision(sums, prior) * shared, chunks)[0])

    return conjugate_gradients(product, right, start, error)


def conjugate_gradients(product: Callable[[Array], Array], right: Array, start: Array | None, error: Any) -> Solution:
    """Solve `product(x) = right` [effect, side] from `start` or 0, until each residual's length is under `error`."""

    def step(state: tuple[Solution, Array, Array]) -> tuple[Solution, Array, Array]:
        # The first pass, which is step -1, only works out the residual. So `product` is compiled once.
        (x, steps, lengths, ratios), residual, direction = state
        image, before, first = product(direction), (residual**2).sum(axis=0), steps < 0
        active = (before > error**2) & ~first
        length = jnp.where(active, before / (direction * image).sum(axis=0), jnp.where(first, 1.0, 0.0))
        residual = residual - length[None] * image
        ratio = jnp.where(active, (residual**2).sum(axis=0) / before, 0)
        at = jnp.maximum(steps, 0)
        record = lengths.at[at].set(jnp.where(active, length, 0)), ratios.at[at].set(ratio)
        return Solution(x + length[None] * direction, steps + 1, *record), residual, residual + ratio[None] * direction

    def unfinished(state: tuple[Solution, Array, Array]) -> Array:
        steps = state[0].steps
        return (steps < 0) | ((steps < MAX_STEPS) & ((state[1] ** 2).sum(axis=0).max() > error**2))

    unused = jnp.zeros((MAX_STEPS, right.shape[1]))
    first = Solution(jnp.zeros_like(right), jnp.int32(0 if start is None else -1), unused, unused)
    return lax.while_loop(unfinished, step, (first, right, right if start is None else start))[0]


def _prior_precision(sums: Sums, prior: Covariances) -> Array:
    return jnp.concatenate([jnp.ones(sums.partner.shape[1]), 1 / prior.coefficients])[:, None]
