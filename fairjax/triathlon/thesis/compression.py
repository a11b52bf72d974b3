"""Any number of times, replaced by a few weighted ones with the same likelihood.

The likelihood sees the times at one distance only through the sums of log(time + alpha) and of its square. Both are
smooth in log time for every alpha >= 0, so a Gauss quadrature rule of the group's own log times reproduces them.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.triathlon import quadrature

MAX_DISTANCES = 2_000
TOLERANCE = 1e-4

# Few sizes, so that compiled programs are met again.
_NODES = (6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
# The error is measured at these shifts, as multiples of the typical time, and allows for a curve that misses
# each group by this many residual SDs and for a variance this fraction of the data's own.
_SHIFTS = (0.01, 0.05, 0.2, 1.0, 5.0, 25.0)
_MISFIT, _VARIANCE = 10.0, 0.25


class Tally(NamedTuple):
    """A leg's results with ties merged: one entry for each distinct (distance, time), sorted by both."""

    distance: Floats
    time: Floats
    weight: Floats


class Rule(NamedTuple):
    """`distance` [group], `time` and `weight` [group, node], and the largest log-likelihood error measured."""

    distance: Floats
    time: Floats
    weight: Floats
    error: float


def tally(distance: ArrayLike, time: ArrayLike) -> Tally:
    """Count how often each time occurs at each distance in one leg's results, as the input to `compress`.

    Args:
        distance: The distance of each result [result], in miles for the thesis's priors. At most 2,000 may be distinct.
        time: The time of each result [result], in minutes for the thesis's priors.

    Returns:
        A named tuple of `distance`, `time` and `weight`, which is the count, with an entry for each distinct pair.
    """
    group, distances = pd.factorize(np.asarray(distance, float), sort=True)
    if len(distances) > MAX_DISTANCES:
        raise InputError(
            f"A leg has {len(distances):,} different distances; the limit is {MAX_DISTANCES:,}. Round them."
        )
    ordered = np.asarray(time, float)[np.argsort(group.astype(np.int16), kind="stable")]
    parts = np.split(ordered, np.cumsum(np.bincount(group))[:-1])
    times, counts = zip(*(np.unique(part, return_counts=True) for part in parts), strict=True)
    sizes = [len(part) for part in times]
    return Tally(np.repeat(distances, sizes), np.concatenate(times), np.concatenate(counts).astype(float))


def compress(results: Tally, tolerance: float = TOLERANCE) -> Rule:
    """Replace one leg's times by a few weighted ones that give the thesis model almost the same likelihood.

    Args:
        results: The leg's times as `tally` returns them. They must be positive.
        tolerance: The largest error to allow in the log-likelihood, as measured over a range of the model's shifts.

    Returns:
        The smallest Gauss quadrature rule that is accurate enough, for `model_data`. It is a named tuple of `distance`
        [distance], `time` and `weight` [distance, node], and the `error` that was measured.
    """
    groups = _Groups(results)
    exact = [_sums(results, groups, alpha) for alpha in groups.shifts]
    for time, weight in _rules(results, groups):
        error = max(_error(time, weight, groups, *at) for at in zip(groups.shifts, exact, strict=True))
        if error <= tolerance or groups.size.max() <= time.shape[1]:
            return Rule(results.distance[groups.start], time, weight, error)
    raise InputError(
        f"Times from {results.time.min():.3g} to {results.time.max():.3g} minutes are spread too widely to fit "
        "accurately. Screen out the impossible ones."
    )


class _Groups:
    """The runs of one distance in a tally."""

    def __init__(self, results: Tally) -> None:
        self.start = np.flatnonzero(np.diff(results.distance, prepend=np.nan))
        self.size = np.diff(self.start, append=len(results.distance))
        self.count = self.sum(results.weight)
        self.centre = np.exp(self.sum(results.weight * np.log(results.time)) / self.count)
        self.offset = results.time - self.spread(self.centre)
        self.shifts = np.multiply(_SHIFTS, np.exp(np.average(np.log(self.centre), weights=self.count)))

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.start)

    def spread(self, values: Floats) -> Floats:
        return np.repeat(values, self.size)


def _sums(results: Tally, groups: _Groups, alpha: float) -> tuple[Floats, Floats]:
    """Each group's sums of y and y^2, where y is log(time + alpha) less its value at the group's centre."""
    y = np.log1p(groups.offset / groups.spread(groups.centre + alpha))
    weighted = results.weight * y
    return groups.sum(weighted), groups.sum(weighted * y)


def _error(time: Floats, weight: Floats, groups: _Groups, alpha: float, exact: tuple[Floats, Floats]) -> float:
    """How far the rule's errors in the two sums can move the log-likelihood at this alpha."""
    first, second = exact
    centre = groups.centre[:, None]
    y = np.log1p((time - centre) / (centre + alpha))
    first_error = np.abs((weight * y).sum(1) - first).sum()
    second_error = np.abs((weight * y**2).sum(1) - second).sum()
    variance = max(_VARIANCE * (second - first**2 / groups.count).sum() / groups.count.sum(), 1e-12)
    return float(first_error * (1 + _MISFIT / np.sqrt(variance)) + second_error / (2 * variance))


def _rules(results: Tally, groups: _Groups) -> Iterator[tuple[Floats, Floats]]:
    """Yield ever larger Gauss rules for all groups at once, as times and weights [group, node]."""
    x = np.log(results.time / groups.spread(groups.centre))
    lanczos, steps = quadrature.lanczos(x, results.weight, groups.sum, groups.spread), list[quadrature.Step]()
    for nodes in _NODES:
        steps += [step._replace(vector=None) for step in itertools.islice(lanczos, nodes - len(steps))]
        (roots, vectors), index = quadrature.gauss_rule(steps), np.arange(nodes)

        # A group with no more distinct times than nodes keeps them.
        kept, last = (groups.size <= nodes)[:, None], groups.size[:, None] - 1
        own = groups.start[:, None] + np.minimum(index, last)
        yield (
            np.where(kept, results.time[own], groups.centre[:, None] * np.exp(roots)),
            np.where(kept, results.weight[own] * (index <= last), groups.count[:, None] * vectors[:, 0] ** 2),
        )
