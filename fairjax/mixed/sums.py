"""From a model's matrices to chunks of rows, with the choice between a dense factor and conjugate gradients."""

import math
from typing import Any, NamedTuple

import numpy as np

from fairjax import devices
from fairjax.arrays import Floats, Integers
from fairjax.inference.padding import bucket
from fairjax.mixed.core.elimination import Nesting, Pairs, Rows, Sums
from fairjax.mixed.core.residuals import Sites
from fairjax.mixed.matrices import Matrices

# The rows in a chunk, on a CPU and on an accelerator.
_CHUNK_ROWS = 4096, 2**21
# The dense factor's limits, which bound its memory.
MAX_DENSE, _MAX_PAIRS = 5_000, 40_000_000
# Seconds on one CPU core: for each cube of the shared effects, each pair, and each row, when factorising; and for
# each row when a solve by conjugate gradients takes the place of the first two.
_PER_CUBE, _PER_PAIR, _PER_ROW, _PER_ITERATED_ROW = 4e-11, 2e-8, 2e-7, 3e-6
# A factorisation that takes no longer than this is always used. REML, which needs few, can afford more for exactness.
_CHEAP, _CHEAP_FOR_REML = 0.02, 0.4
# The random probes in all, on many rows and on fewer. Each shared column has at least two.
_PROBES, _MANY_ROWS = (6, 16), 200_000


class Layout(NamedTuple):
    """The `sums`, each row's `position` among the chunks' rows, and the rough `cost` of one solve in seconds."""

    sums: Sums
    position: Integers
    cost: float

    @property
    def piece(self) -> int:
        """How many vectors of parameters one call of a program should take, so that calls are neither tiny nor long."""
        return 64 if self.cost < 0.005 else 1

    def in_chunks(self, values: Any) -> Any:
        """Lay out `values` [row, ...] as [chunk, row, ...], with zeros for padding."""
        return _scatter(values, self.position, self.sums.data.y.shape)

    def in_rows(self, values: Any) -> Any:
        """Undo `in_chunks`."""
        return np.reshape(values, (-1, *values.shape[2:]))[self.position]


def lay_out(matrices: Matrices, observed: Sites, exact: bool) -> Layout:
    """Lay out the rows. Arrays are padded to sizes that recur, so that programs are reused.

    Args:
        matrices: The model's matrices.
        observed: The response less its prior mean, and the weights [row].
        exact: Whether to prefer the dense factor even where it is somewhat slower.
    """
    first, rows, (place, value) = matrices.factors[0], len(observed.y), matrices.shared()
    counts = np.bincount(first.codes, minlength=first.levels)
    chunks = max(min(-(-rows // _CHUNK_ROWS[not devices.on_cpu()]), rows // (2 * int(counts.max()))), 1)
    chunks = chunks if chunks < 3 else min(_rounded(chunks, 8), first.levels)
    # The levels are dealt to the chunks in order of size, so that all chunks are about as full.
    rank = np.empty(first.levels, np.intp)
    rank[np.argsort(-counts, kind="stable")] = np.arange(first.levels)
    level, chunk = np.divmod(rank[first.codes], chunks)
    fineness = 2 if chunks == 1 else 8
    order = np.argsort(chunk * first.levels + level, kind="stable")
    position = np.empty(rows, np.intp)
    position[order], shape = _positions(chunk[order], chunks, fineness)

    def by_column(columns: Any, dtype: Any = float) -> Any:
        laid = np.empty((chunks, len(columns), shape[1]), dtype)
        for index, column in enumerate(columns):
            laid[:, index] = _scatter(column.astype(dtype, copy=False), position, shape)
        return laid

    levels = np.empty((chunks, _rounded(-(-first.levels // chunks), fineness), 0))
    columns = by_column(first.values), by_column(place, np.int32), by_column(value), by_column(matrices.fixed.T)
    laid, size = Rows(_scatter(level.astype(np.int32), position, shape), *columns, levels), _size(matrices)
    data = Sites(*(_scatter(each, position, shape) for each in observed))
    sums = Sums(laid, data, data, None, None, _partners(matrices, size))

    iterated = rows * _PER_ITERATED_ROW
    allowed = max(iterated, _CHEAP_FOR_REML if exact else _CHEAP) - size**3 * _PER_CUBE
    if size <= MAX_DENSE and allowed > 0:
        keys = ((chunk * levels.shape[1] + level)[None] * size + place).ravel()
        if found := _pairs(keys, (chunks, levels.shape[1], size), min(allowed / _PER_PAIR, _MAX_PAIRS), fineness):
            pairs = found._replace(entry=by_column(found.entry.reshape(-1, rows), np.int32))
            cost = size**3 * _PER_CUBE + pairs.first.size * _PER_PAIR + rows * _PER_ROW
            return Layout(sums._replace(pairs=pairs), position, cost)
    return Layout(sums._replace(nesting=_nesting(matrices, place, size)), position, iterated)


def _size(matrices: Matrices) -> int:
    """Return the padded number of shared random effects."""
    count = max((span.stop for span in matrices.spans.values()), default=1)
    return bucket(count, least=16) if count < 512 else -(-count // 32) * 32


def _rounded(size: int, fineness: int) -> int:
    """Return the next size that recurs, of which there are `fineness` from one power of two to the next."""
    step = max(2 ** max(size - 1, 1).bit_length() // (2 * fineness), 1 if fineness > 2 else 32)
    return max(-(-size // step), 1) * step


def _scatter(values: Any, position: Integers, shape: tuple[int, ...]) -> Any:
    laid = np.zeros((math.prod(shape), *values.shape[1:]), values.dtype)
    laid[position] = values
    return laid.reshape(*shape, *values.shape[1:])


def _positions(chunk: Integers, chunks: int, fineness: int, spare: int = 0) -> tuple[Integers, tuple[int, int]]:
    """Return the flat positions of items that are sorted by `chunk`, in an array [chunk, item] and that shape."""
    counts = np.bincount(chunk, minlength=chunks)
    length = _rounded(int(counts.max()) + spare, fineness)
    return np.arange(len(chunk)) + np.repeat(np.arange(chunks) * length - counts.cumsum() + counts, counts), (
        chunks,
        length,
    )


def _pairs(keys: Integers, sizes: tuple[int, int, int], most: float, fineness: int) -> Pairs | None:
    """Return the pattern of the dense matrix, unless it has over the `most` pairs.

    `keys` are flat indices into an array [chunk, level, shared effect] of these `sizes`, for each row and column.
    """
    distinct, entry = np.unique(keys, return_inverse=True)
    group, place = np.divmod(distinct, sizes[2])
    chunk, level = np.divmod(group, sizes[1])
    # Each entry is paired with those of its level that come before it.
    counts = np.bincount(group)
    earlier = np.arange(len(group)) - np.repeat(counts.cumsum() - counts, counts)
    if earlier.sum() > most:
        return None
    position, shape = _positions(chunk, sizes[0], fineness, spare=1)
    local = (position % shape[1]).astype(np.int32)

    ends = np.searchsorted(chunk, np.arange(sizes[0] + 1))
    length = _rounded(int(np.bincount(chunk, earlier, sizes[0]).max()), fineness)
    first, second = np.full((2, sizes[0], length), shape[1] - 1, np.int32)
    for index in range(sizes[0]):
        own, before = local[ends[index] : ends[index + 1]], earlier[ends[index] : ends[index + 1]]
        count = int(before.sum())
        first[index, :count] = np.repeat(own, before)
        second[index, :count] = np.repeat(own - before.cumsum(), before) + np.arange(count)
    levels, places = (_scatter(each.astype(np.int32), position, shape) for each in (level, place))
    return Pairs(local[entry], levels, places, first, second)


def _partners(matrices: Matrices, size: int) -> Any:
    """Return, for each shared effect, the effects of the same level [column, effect]."""
    spans, factors = matrices.spans, matrices.factors[1:]
    partner = np.tile(np.arange(size, dtype=np.int32), (max((len(f.columns) for f in factors), default=1), 1))
    for factor in factors:
        for name in factor.columns:
            for index, other in enumerate(factor.columns):
                partner[index, spans[name]] = np.arange(spans[other].start, spans[other].stop)
    return partner


def _nesting(matrices: Matrices, place: Integers, size: int) -> Nesting:
    """Return the preconditioner's pattern, and the probes of a stochastic estimate of the precision's inverse."""
    fixed = matrices.fixed.shape[1]
    parent = np.zeros((len(place) + fixed, size + fixed), np.int32)
    parent[len(place) :] = size + np.arange(fixed)[:, None]
    for parents, column in zip(parent, place, strict=False):
        parents[place[0]] = column
    nested = [0, *((parents[place[0]] == column).all() for parents, column in zip(parent[1:], place[1:], strict=False))]

    # Each column has its own probes, so that a small variance's gradient takes no noise from a large one.
    each, random = max(_PROBES[len(place[0]) < _MANY_ROWS] // len(place), 2), np.random.default_rng(0)
    probes: Floats = np.zeros((size + fixed, each * len(place) + fixed))
    for index, span in enumerate(matrices.spans.values()):
        signs = random.choice([-1.0, 1.0], (span.stop - span.start, each))
        probes[span, index * each : (index + 1) * each] = signs / math.sqrt(each)
    probes[size:, -fixed:] = np.eye(fixed)
    return Nesting(parent, np.r_[nested, np.ones(fixed)], probes)
