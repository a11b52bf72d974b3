"""The published methods whose remaining time is a weighted sum, of the segments so far or of their logarithms.

Each takes today's mats at `km` [mat], the number of them that the runners have passed, `seen`, and the history, `past`.
It returns a `Formula`, or None if it gives nothing from so early a mat.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.pacing.field import interpolation
from fairjax.reading.cells.units import MARATHON_KM

# The paper's constants for men and women, after these km of a marathon.
_RATIO_KM = (20, 25, 30, 35, 40)
_RATIOS = np.array([[5.0648, 3.8765, 2.5761, 1.4333, 0.4207], [4.8354, 3.6965, 2.4876, 1.4055, 0.4230]])
_BRITT = {40: 1.06, 35: 1.23}
_SPEEDS, _SLOWDOWNS, _FOLDS, _LEAST_GROUP = 8, 4, 5, 10


class Past(NamedTuple):
    """A history's `segments` [segment, runner] between today's mats at `km`, and its runners' sexes."""

    km: Floats
    segments: Floats
    sex: Floats


class Formula(NamedTuple):
    """The remaining time as a weighted sum.

    Attributes:
        weights: A constant, and then a weight for each segment [group, 1 + segment].
        group: The function from runners' segments [segment, runner] and sexes [runner] to their groups [runner].
        log: Whether the sum is of log segments, and gives the log of the remaining time.
        sd: A regression's residual SD.
        root: A square root of the covariance of a regression's weights, in units of that SD.
    """

    weights: Floats
    group: Callable[[Floats, Floats], Any] = lambda segments, sex: np.zeros(len(sex))
    log: bool = False
    sd: float | None = None
    root: Any = None


def constant_pace(km: Floats, seen: int, past: Past | None) -> Formula:
    """Keep up the pace so far."""
    return Formula(np.r_[0, np.full(seen, km[-1] / km[seen - 1] - 1)][None])


def britt(km: Floats, seen: int, past: Past | None) -> Formula | None:
    """Multiply the time at 40 km, or else at 35 km, by a constant. There is no formula for an earlier mat."""
    for place, factor in _BRITT.items():
        if km[seen - 1] >= place:
            return Formula(np.r_[0, factor * _until(km[:seen], place) - 1][None])
    return None


def split_ratio(km: Floats, seen: int, past: Past | None) -> Formula | None:
    """Multiply the time for the last 5 km of a marathon, or that share of another race, by a constant for each sex."""
    here = km[seen - 1]
    window = 1 - _until(km[:seen], max(here - 5 * km[-1] / MARATHON_KM, 0))
    if past is not None:
        ratios = past.segments[seen:].sum(axis=0) / (window @ past.segments[:seen])
        groups = (past.sex == sex for sex in (-1, 1))
        men, women = (ratios[among if among.sum() >= _LEAST_GROUP else slice(None)].mean() for among in groups)
        constants = [men, ratios.mean(), women]
    elif here >= _RATIO_KM[0]:
        men, women = (np.interp(here, [*_RATIO_KM, km[-1]], [*row, 0]) for row in _RATIOS)
        constants = [men, (men + women) / 2, women]
    else:
        return None
    return Formula(np.outer(constants, np.r_[0, window]), lambda segments, sex: sex + 1)


def linear(km: Floats, seen: int, past: Past) -> Formula:
    """Regress the remaining time on the segments so far, by least squares."""
    design, remaining = np.vstack([np.ones(len(past.sex)), past.segments[:seen]]), past.segments[seen:].sum(axis=0)
    # The history's mats may be fewer than today's, which makes some segments multiples of others.
    squares, axes = np.linalg.eigh(np.atleast_2d(np.cov(design[1:])) * (len(remaining) - 1))
    inverse = (axes / np.sqrt(np.abs(squares) + 1e-300))[:, squares > 1e-10 * squares.max()].T
    root = np.vstack(
        [np.eye(1, len(design)) / len(remaining) ** 0.5, np.c_[-inverse @ design[1:].mean(axis=1), inverse]]
    )
    weights = root.T @ (root @ design @ remaining)
    sd = np.sqrt(np.sum((remaining - weights @ design) ** 2) / max(len(remaining) - len(root), 1))
    return Formula(weights[None], sd=sd, root=root)


def anova(km: Floats, seen: int, past: Past) -> Formula:
    """Fit log segment time = runner + segment, within groups by half-way time and by the slowdown since."""
    half = min(km[-1] / 2, km[seen - 1])
    first = _until(km[:seen], half)
    # Up to about half way there is no slowdown to go by, and a short history cannot fill every group.
    speeds = int(np.clip(len(past.sex) // (_SLOWDOWNS * _LEAST_GROUP), 1, _SPEEDS))
    slowdowns = _SLOWDOWNS if km[seen - 1] > 1.05 * half else 1

    def measures(segments: Floats) -> tuple[Floats, Floats]:
        return first @ segments, segments.sum(axis=0) / (first @ segments)

    times, ratios = measures(past.segments[:seen])
    cuts = np.quantile(times, np.arange(1, speeds) / speeds)
    bands = [ratios[np.searchsorted(cuts, times) == band] for band in range(speeds)]
    inner = np.array(
        [np.quantile(band if len(band) else ratios, np.arange(1, slowdowns) / slowdowns) for band in bands]
    )

    def group(segments: Floats, sex: Floats) -> Any:
        times, ratios = measures(segments)
        band = np.searchsorted(cuts, times)
        return slowdowns * band + np.sum(ratios[:, None] > inner[band], axis=1)

    members, logs = group(past.segments[:seen], past.sex), np.log(past.segments)
    weights = np.full((_SPEEDS * _SLOWDOWNS, 1 + seen), 1 / seen)
    for index, row in enumerate(weights):
        effects = logs[:, among if (among := members == index).any() else slice(None)].mean(axis=1)
        row[0] = np.log(np.exp(effects[seen:]).sum()) - effects[:seen].mean()
    return Formula(weights, group, log=True)


def svd(km: Floats, seen: int, past: Past) -> Formula:
    """Fit a low-rank matrix to the history, and find each runner's factor scores by the pseudo-inverse."""

    def weights(segments: Floats) -> list[Floats]:
        values, vectors = _spectrum(segments)
        ranks = range(1, np.count_nonzero(values > 1e-6 * values[0]) + 1)
        loadings = (vectors[:, :rank] * values[:rank] for rank in ranks)
        return [np.r_[0, each[seen:].sum(axis=0) @ np.linalg.pinv(each[:seen], 1e-6)] for each in loadings]

    return _cross_validated(weights, seen, past)


def soft_impute(km: Floats, seen: int, past: Past) -> Formula:
    """Find the fixed point of soft-thresholded SVD for one runner beside a complete history: a ridge regression."""

    def weights(segments: Floats) -> list[Floats]:
        mean = segments.mean(axis=1)
        values, vectors = _spectrum(segments - mean[:, None])
        found = []
        for threshold in (values[0] + 1e-9) * np.geomspace(1e-3, 0.5, 12):
            shrunk = vectors * np.maximum(values - threshold, 0) @ vectors.T
            slopes = np.linalg.solve(shrunk[:seen, :seen] + threshold * np.eye(seen), shrunk[:seen, seen:].sum(axis=1))
            found.append(np.r_[mean[seen:].sum() - slopes @ mean[:seen], slopes])
        return found

    return _cross_validated(weights, seen, past)


def _until(km: Floats, place: float) -> Floats:
    """Return the share of each segment that lies before `place` km [segment]."""
    return np.cumsum(interpolation(km, [place])[0, ::-1])[::-1]


def _spectrum(segments: Floats) -> tuple[Floats, Floats]:
    """Return the singular values of `segments` [segment, runner], largest first, and the vectors [segment, value]."""
    squares, vectors = np.linalg.eigh(segments @ segments.T)
    return np.sqrt(np.maximum(squares[::-1], 0)), vectors[:, ::-1]


def _cross_validated(candidates: Callable[[Floats], list[Floats]], seen: int, past: Past) -> Formula:
    """Choose the weights among `candidates(segments)` that have the least absolute error in cross-validation."""
    fold, whole = np.arange(len(past.sex)) % _FOLDS, candidates(past.segments)
    errors = np.zeros(len(whole))
    for index in range(_FOLDS):
        tried, held = np.array(candidates(past.segments[:, fold != index])), past.segments[:, fold == index]
        tried = tried[np.minimum(np.arange(len(whole)), len(tried) - 1)]
        errors += np.abs(tried[:, :1] + tried[:, 1:] @ held[:seen] - held[seen:].sum(axis=0)).sum(axis=1)
    return Formula(whole[errors.argmin()][None])


FORMULAS: dict[str, Callable[..., Formula | None]] = {
    "linear": linear,
    "anova": anova,
    "svd": svd,
    "split-ratio": split_ratio,
    "soft-impute": soft_impute,
    "britt": britt,
    "constant-pace": constant_pace,
}
