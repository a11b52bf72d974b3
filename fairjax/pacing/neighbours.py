"""The published methods that look up runners who ran alike: `knn` and `rescaled-knn`."""

from typing import Any

import numpy as np

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.inference import compilation, padding
from fairjax.pacing.chunks import over_runners
from fairjax.pacing.core import published

NEIGHBOURS, RESCALED_NEIGHBOURS = 200, 100
_BLOCK = 16_384


def nearest_200(segments: Any, known: Any, queries: Any) -> Any:
    """Search by brute force, which suits an accelerator. The arguments are those of `published.nearest`."""
    return published.nearest(min(NEIGHBOURS, len(segments)), segments, known, queries)


class Neighbours:
    """A history's segments [row, segment] up to one mat, ready to search."""

    def __init__(self, segments: Floats, elapsed: Floats, finishes: Floats, precision: str) -> None:
        # Segments rise and fall together, so a tree cuts far better along their principal axes. Distances are the same.
        self._centre, self._precision = segments.mean(axis=0), precision
        self._axes = np.linalg.eigh(np.atleast_2d(np.cov(segments.T)))[1]
        points = (segments - self._centre) @ self._axes
        order = np.argsort(points[:, -1])
        points, self._size, self._tree = points[order], len(points), None
        if devices.on_cpu():
            from scipy.spatial import KDTree

            self._tree = KDTree(points, leafsize=64, balanced_tree=False)
        # Columns of zeros make a width that recurs.
        wide = np.pad(points, ((0, 0), (0, -points.shape[1] % 3)))
        parts = np.c_[wide, (finishes - elapsed)[order]], (finishes / elapsed)[order], np.ones(len(points))
        self._history, self._ratios, self._known = (
            compilation.to_device(padding.padded(p, 4096), precision) for p in parts
        )

    def knn(self, segments: Floats, probabilities: Floats) -> Floats:
        """Return quantiles [quantile, runner] of the time left after `segments` [runner, segment].

        They are those of the prediction interval of a regression among each runner's neighbours.
        """
        from scipy.special import stdtrit

        def block(points: Floats, found: Any) -> Floats:
            mean, squares, leverage = over_runners(
                published.local_regression, (self._history,), (points, found), self._precision, many=256, most=4096
            )
            freedom = max(len(found) - segments.shape[1] - 1, 1)
            return mean + stdtrit(freedom, probabilities)[:, None] * np.sqrt(np.abs(squares * (1 + leverage)) / freedom)

        return self._search(segments, NEIGHBOURS, block)

    def rescaled(self, segments: Floats, probabilities: Floats) -> Floats:
        """Return quantiles [quantile, runner] of finish time / elapsed time, given `segments` [runner, segment]."""

        def block(_: Floats, found: Any) -> Floats:
            return over_runners(published.rescaled, (self._ratios, probabilities), (found,), self._precision, most=4096)

        return self._search(segments, RESCALED_NEIGHBOURS, block)

    def _search(self, segments: Floats, count: int, block: Any) -> Floats:
        """Find each runner's `count` neighbours, and apply `block(points, neighbours)` to blocks of the runners."""
        points, count = (segments - self._centre) @ self._axes, min(count, self._size)
        order, done = np.argsort(points[:, -1]), []  # runners who are alike meet the same part of the tree
        for part in np.split(points[order], range(_BLOCK, len(points), _BLOCK)):
            wide = np.pad(part, ((0, 0), (0, -part.shape[1] % 3))).T
            if self._tree is None:
                shared = np.asarray(self._history)[:, :-1], self._known
                found = over_runners(nearest_200, shared, (wide,), self._precision, most=1024)[:count]
            else:
                found = self._tree.query(part, count, workers=-1)[1].astype(np.int32).T
            done.append(block(wide, found))
        return np.hstack(done)[:, np.argsort(order)]
