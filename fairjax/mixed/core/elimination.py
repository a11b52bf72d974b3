"""The rows in chunks, and the largest grouping factor integrated out of each.

Random effects are whitened: a level's effects are `root @ u`, with standard normal u. Given the *shared* effects,
which are the other factors' and then the fixed coefficients, the largest factor's levels are independent. Level a
has the posterior precision M = I + sum of precision * w w' over its rows, where w = root' z. With M = L L' and
q = inverse(L) w, the rows' precision with that factor integrated out is

    inverse(V) = diag(precision) - diag(precision) Q Q' diag(precision)

A chunk holds all the rows of some levels. On a CPU chunks are small enough to stay in the processor's cache.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from fairjax.mixed.core.priors import Covariances, namespace
from fairjax.mixed.core.residuals import Sites

_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


class Rows(NamedTuple):
    """One chunk of the model's matrices. A row of padding is zero throughout.

    Attributes:
        level: Each row's level of the eliminated factor, counted within the chunk [row].
        own: That factor's columns [column, row].
        place: For each column of the other factors, which shared effect it multiplies [column, row].
        value: Those columns [column, row].
        fixed: The fixed columns [coefficient, row].
        levels: An empty array [level, 0], which gives the number of levels.
    """

    level: Any
    own: Any
    place: Any
    value: Any
    fixed: Any
    levels: Any


class Pairs(NamedTuple):
    """The pattern of one chunk's part of the dense matrix. An *entry* is a level and a shared effect that it meets.

    Attributes:
        entry: The entry of each row's shared columns [column, row].
        level, place: Each entry's level and shared effect [entry].
        first, second: Each pair of one level's entries [pair]. The first has the later place.
    """

    entry: Any
    level: Any
    place: Any
    first: Any
    second: Any


class Nesting(NamedTuple):
    """What conjugate gradients need in place of `Pairs`.

    Attributes:
        parent: For each level of the second factor, the effect of each shared column that it meets [column, effect].
        nested: 1 for a column in which every such level meets only one effect, and otherwise 0 [column].
        probes: Random signs and unit vectors [effect, probe], such that `probes @ probes.T` is about the identity.
    """

    parent: Any
    nested: Any
    probes: Any


class Sums(NamedTuple):
    """The observations, laid out for the sums that the model needs. All but the last two are [chunk, ...].

    Attributes:
        rows: The model's matrices.
        data: The response less its prior mean, and the rows' weights.
        sites: The same for the Gaussian model that stands in for it.
        pairs: The pattern of the dense matrix, if that is factorised.
        nesting: The pattern of the preconditioner, if it is not.
        partner: For each shared random effect, those of the same level [column, effect].
    """

    rows: Rows
    data: Sites
    sites: Sites
    pairs: Pairs | None
    nesting: Nesting | None
    partner: Any


class Eliminated(NamedTuple):
    """A chunk at some parameters.

    Attributes:
        rows: Its matrices, in which `own` is now q, and `value` is whitened.
        precision: Each row's precision [row].
        inverse_root: The inverse of each level's L [column, column, level].
        log_determinant: The sum of log det M over the levels.
    """

    rows: Rows
    precision: Any
    inverse_root: Any
    log_determinant: Any


def take(table: Array, index: Array) -> Array:
    """Return `table[index]`, for an index that is known to be in range."""
    return jnp.asarray(table).at[index].get(**_UNCHECKED)


def add_at(table: Array, index: Array, values: Array) -> Array:
    """Return the table with `values` added at `index`, which is known to be in range."""
    return table.at[index].add(values, **_UNCHECKED)


def totals(size: int, index: Array, values: Array) -> Array:
    """Return the sums [size, ...] of the `values` that have each `index`."""
    return add_at(jnp.zeros((size, *values.shape[index.ndim :]), values.dtype), index, values)


def over_chunks(step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, chunks: Any) -> tuple[Any, Any]:
    """Do what `lax.scan` does, without a loop if there is one chunk."""
    if len(jax.tree.leaves(chunks)[0]) > 1:
        return lax.scan(step, carry, chunks)
    carry, result = step(carry, jax.tree.map(lambda leaf: leaf[0], chunks))
    return carry, jax.tree.map(lambda leaf: leaf[None], result)


def inverse_cholesky(matrix: list[list[Any]]) -> list[list[Any]]:
    """Return the inverse of the Cholesky factor of many small matrices at once, in NumPy or JAX.

    Both are lower triangles, as a list of rows whose entries are arrays.
    """
    xp, inverse = namespace(matrix[0][0]), list[list[Any]]()
    for size, row in enumerate(matrix):
        lower = [sum(inverse[j][k] * row[k] for k in range(j + 1)) for j in range(size)]
        last = 1 / xp.sqrt(row[size] - sum(entry**2 for entry in lower))
        inverse.append([*(-last * sum(lower[j] * inverse[j][k] for j in range(k, size)) for k in range(size)), last])
    return inverse


def eliminate(rows: Rows, sites: Sites, prior: Covariances) -> Eliminated:
    """Whiten a chunk, and factorise each level's precision."""
    size, precision = len(rows.own), sites.weight / prior.residual
    own = (prior.root[:size, :size, None] * rows.own[:, None]).sum(axis=0)
    value = (prior.root[size:, size:, None] * rows.value[:, None]).sum(axis=0)
    lower = [(j, k) for j in range(size) for k in range(j + 1)]
    products = jnp.stack([precision * own[j] * own[k] for j, k in lower], axis=1)
    sums = dict(zip(lower, totals(len(rows.levels), rows.level, products).T, strict=True))
    inverse = inverse_cholesky([[sums[j, k] + float(j == k) for k in range(j + 1)] for j in range(size)])
    root = jnp.array([[*row, *[jnp.zeros_like(row[0])] * (size - len(row))] for row in inverse])
    q = jnp.stack([sum(take(root[j, k], rows.level) * own[k] for k in range(j + 1)) for j in range(size)])
    return Eliminated(rows._replace(own=q, value=value), precision, root, -2 * jnp.log(jnp.diagonal(root)).sum())


def times(rows: Rows, shared: Array) -> Array:
    """Return the part [row, side] of the rows' expected values that some `shared` effects [effect, side] make."""
    fixed = jnp.matmul(rows.fixed.T, shared[len(shared) - len(rows.fixed) :], precision="highest")
    return sum(
        (value[:, None] * take(shared, place) for place, value in zip(rows.place, rows.value, strict=True)), fixed
    )


def add_transposed(rows: Rows, shared: Array, values: Array) -> Array:
    """Return `shared` [effect, side] plus the transpose of `times`, applied to `values` [row, side]."""
    for place, value in zip(rows.place, rows.value, strict=True):
        shared = add_at(shared, place, value[:, None] * values)
    return shared.at[len(shared) - len(rows.fixed) :].add(jnp.matmul(rows.fixed, values, precision="highest"))


def fit_levels(chunk: Eliminated, values: Array) -> tuple[list[Array], Array]:
    """Fit the eliminated factor to `values` [row, side].

    Returns:
        For each column, the levels' posterior means of L'u [level, side]; and the fitted values [row, side].
    """
    rows, weighted = chunk.rows, chunk.precision[:, None] * values
    means = [totals(len(rows.levels), rows.level, q[:, None] * weighted) for q in rows.own]
    fitted: Any = sum(q[:, None] * take(mean, rows.level) for q, mean in zip(rows.own, means, strict=True))
    return means, fitted


def times_precision(chunk: Eliminated, values: Array) -> Array:
    """Return inverse(V) times `values` [row, side]."""
    return chunk.precision[:, None] * (values - fit_levels(chunk, values)[1])
