"""One race's times, compressed for a signed shape and for the products of its legs.

The likelihood needs sums of smooth functions of each leg's times, and of products of two. In the logit of a time's
place within the support, such a function is close to a polynomial, so the times are projected on those.
"""

import numpy as np

from fairjax.arrays import Floats
from fairjax.triathlon.core.race import Nodes, pairs

NODES = 16
# The support reaches this many SDs past the fastest and the slowest time.
_MARGIN = 0.05


def compress_race(minutes: Floats, size: int = NODES) -> Nodes:
    """The nodes of times [athlete, leg]. A leg with no more than `size` distinct times is kept exactly."""
    centre, spread = minutes.mean(axis=0), minutes.std(axis=0)
    times = ((minutes - centre) / spread).T
    low, high = times.min(axis=1) - _MARGIN, times.max(axis=1) + _MARGIN
    time, basis = map(np.array, zip(*(_rule(*leg, size) for leg in zip(times, low, high, strict=True)), strict=True))
    overlap = np.array([basis[first].T @ basis[second] for first, second in pairs(len(times))])
    return Nodes(float(len(minutes)), centre, spread, low, high, time, basis.sum(axis=1), overlap)


def _rule(times: Floats, low: float, high: float, size: int) -> tuple[Floats, Floats]:
    """Gauss nodes, and orthonormal columns [athlete, node] that each sum to the root of their node's weight."""
    distinct, which, counts = np.unique(times, return_inverse=True, return_counts=True)
    x, root, used = np.log((distinct - low) / (high - distinct)), np.sqrt(counts)[:, None], min(size, len(distinct))
    polynomials = np.linalg.qr(root * np.polynomial.chebyshev.chebvander(2 * (x - x[0]) / np.ptp(x) - 1, used - 1)).Q
    nodes, turn = np.linalg.eigh(polynomials.T * x @ polynomials)
    basis = np.pad(polynomials @ turn / root, ((0, 0), (0, size - used)))
    return np.pad(low + (high - low) / (1 + np.exp(-nodes)), (0, size - used)), basis[which]
