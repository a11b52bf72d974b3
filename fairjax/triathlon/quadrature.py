"""Gauss quadrature rules for weighted points, by Lanczos steps and the Golub-Welsch eigenproblem.

A rule of n nodes gives the exact weighted sum of any polynomial of degree below 2n, and so nearly that of any smooth
function. The same code serves NumPy, for the times in a file, and JAX, for resamples that are drawn on the device.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.lapack import eigh


class Step(NamedTuple):
    """One Lanczos step: its `vector` [point], and each group's `diagonal` and `below` entry of the Jacobi matrix."""

    vector: Any
    diagonal: Any
    below: Any


def lanczos(x: Any, weight: Any, total: Callable[[Any], Any], spread: Callable[[Any], Any]) -> Iterator[Step]:
    """Yield Lanczos steps without end, for groups of weighted points side by side.

    Args:
        x: The points [point].
        weight: Their weights [point].
        total: From values [point] to each group's sum [group].
        spread: From values [group] to each point's [point].
    """
    xp = x.__array_namespace__()
    vector = xp.sqrt(weight / spread(xp.maximum(total(weight), 1e-30)))
    previous = norm = xp.zeros_like(x)
    while True:
        following = x * vector - norm * previous
        diagonal = total(following * vector)
        following = following - spread(diagonal) * vector
        below = xp.sqrt(total(following**2))
        yield Step(vector, diagonal, below)
        norm = spread(xp.maximum(below, 1e-30))
        previous, vector = vector, following / norm


def gauss_rule(steps: Sequence[Step]) -> tuple[Any, Any]:
    """Return the rule with one node for each step.

    Returns:
        The nodes [group, node], and the Jacobi matrix's eigenvectors [group, step, node]. The square of their first row
        is each node's share of its group's weight.
    """
    xp, size = steps[0].diagonal.__array_namespace__(), len(steps)
    diagonal, below = (xp.stack(entries, axis=1)[:, None] for entries in list(zip(*steps, strict=True))[1:])
    lower = below * np.eye(size, k=-1, dtype=below.dtype)[None]
    jacobi = diagonal * np.eye(size, dtype=below.dtype)[None] + lower + lower.mT
    values, vectors = np.linalg.eigh(jacobi) if xp is np else eigh(jacobi)
    return values, vectors
