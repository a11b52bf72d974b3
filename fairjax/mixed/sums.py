"""From rows to the sums that the collapsed model needs. The work is sparse, and in float64."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fairjax.errors import InputError
from fairjax.inference.padding import padded
from fairjax.mixed.core import Basis, Data, Sums
from fairjax.mixed.core.athletes import Shape

MAX_ENTRIES = 100_000_000
# A dense entry costs about this share of a sparse one. Below the size, a scatter is not worth its compiling.
_DENSE_SHARE, _ALL_DENSE = 0.03, 2_000_000


class Projection(NamedTuple):
    """Each athlete's `Basis`; the design with y beside it [row, column]; and Q' times that, twice [athlete, column]."""

    basis: Basis
    design: Any
    first: Any
    second: Any


class Sizes(NamedTuple):
    """The least lengths to which a design's arrays are padded, so that many designs can share one program."""

    columns: int = 0
    classes: int = 0
    dense: int = 0
    sparse: int = 0


UNPADDED = Sizes()


def as_matrix(column: Any, value: Any, columns: int) -> Any:
    """Entries [row, slot] as a sparse matrix."""
    rows, slots = column.shape
    return sparse.csr_array((value.flatten(), column.flatten(), np.arange(rows + 1) * slots), (rows, columns))


def project(data: Data, columns: int) -> Projection:
    """Factor each athlete's own design, and project the shared one on it. Athletes are numbered with no gaps."""
    rows = len(data.y)
    count = np.bincount(data.who)
    mean = np.bincount(data.who, data.z) / count
    deviation = data.z - mean[data.who]
    deviation[np.abs(deviation) < 1e-12 * np.abs(data.z).max()] = 0
    spread = np.sqrt(np.bincount(data.who, deviation**2))
    q = np.array([count[data.who] ** -0.5, deviation / np.where(spread > 0, spread, 1)[data.who]])

    design = as_matrix(np.c_[data.column, np.full(rows, columns)], np.c_[data.value, data.y], columns + 1)
    first, second = (sparse.csr_array((part, (data.who, np.arange(rows)))) @ design for part in q)
    return Projection(Basis(q, Shape(np.sqrt(count), np.sqrt(count) * mean, spread)), design, first, second)


def summarise(projection: Projection, least: Sizes = UNPADDED) -> Sums:
    """Add up the athletes of each shape. Arrays are padded to sizes that recur, so that programs are reused."""
    basis, design, first, second = projection
    shapes, size = np.array(basis.shape), design.shape[1]
    keys = np.round(shapes / np.maximum(np.abs(shapes).max(axis=1, keepdims=True), 1e-300), 10)
    _, example, kind, count = np.unique(keys, axis=1, return_index=True, return_inverse=True, return_counts=True)
    classes = len(count := padded(count, least=least.classes or 32))
    entries = np.bincount(kind, np.diff(first.indptr).astype(float) ** 2)
    if np.minimum(entries, size**2).sum() > MAX_ENTRIES:
        raise InputError(
            "Too many athletes have results in very many races to fit at once. Fit fewer years or courses."
        )

    def by_class(left: Any, right: Any) -> Any:
        """The sum of left' right over each class, one above the other."""
        places = left.indices + size * np.repeat(kind, np.diff(left.indptr))
        return sparse.csr_array((left.data, places, left.indptr), (len(kind), classes * size)).T @ right

    within = design.T @ design - first.T @ first - second.T @ second
    cross = by_class(first, second) + by_class(second, first)
    stacked = sparse.vstack([within, by_class(first, first), cross, by_class(second, second)], format="coo")
    (matrix, row), column = np.divmod(stacked.row, size), stacked.col
    matrix, at, value = (part[column <= row] for part in (matrix, row * (row + 1) // 2 + column, stacked.data))

    places, filled = size * (size + 1) // 2, np.bincount(matrix, minlength=1)
    full = filled > (0 if np.count_nonzero(filled) * places <= _ALL_DENSE else _DENSE_SHARE * places)
    dense_of, chosen = padded(np.flatnonzero(full), least=least.dense or 16), full[matrix]
    dense = np.zeros((len(dense_of), places))
    dense[(np.cumsum(full) - 1)[matrix[chosen]], at[chosen]] = value[chosen]
    rest = (
        padded(np.r_[part[~chosen], np.zeros(min(least.sparse, 1), part.dtype)], least.sparse or 1)
        for part in (value, matrix.astype(np.int32), at.astype(np.int32))
    )
    shape = Shape(*(padded(part[example], least=least.classes or 32) for part in shapes))
    return Sums(float(design.shape[0]), shape, count.astype(float), dense, dense_of.astype(np.int32), *rest)
