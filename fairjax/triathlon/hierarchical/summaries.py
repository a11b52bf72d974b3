"""Each race as four summaries of each leg, with their sampling noise. Nothing later needs an athlete's times.

The summaries are the log of the finishers' mean, the log of their SD, the shape of the shifted lognormal that has their
skewness, and a link score. The mean of two legs' link scores is Fisher's z of their correlation.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.triathlon.core import race
from fairjax.triathlon.core.growth import decay, namespace
from fairjax.triathlon.core.race import Race

PARTS = ("mean", "sd", "shape", "link")
# A small race tells little about its own noise, so this many finishers with the usual variances are added. The
# variance of the log mean is always the race's own.
_PRIOR_FINISHERS, _USUAL_VARIANCES = 20, (0.8, 1.0, 2.5)
# Two legs share one correlation, which would leave their noise singular.
_RIDGE = 0.01
_LEAST_CORRELATION, _MOST_CORRELATION = 0.01, 0.995


class Summaries(NamedTuple):
    """Races' `value` [race, part, leg], the `noise` covariance [race, part, leg, leg] of one finisher, and counts."""

    value: Floats
    noise: Floats
    finishers: Floats


def summarise(races: Sequence[Floats]) -> Summaries:
    """Summarise each race's minutes [athlete, leg]."""
    value, noise = map(np.array, zip(*map(_of_one_race, races), strict=True))
    return Summaries(value, noise, np.array([len(minutes) for minutes in races], float))


def as_race(value: Any) -> Race:
    """Return the races with the summaries `value` [..., part, leg], in NumPy or JAX.

    One factor reproduces the correlations of three legs, unless a loading would pass 1, and is fitted to those of more.
    """
    xp, (log_mean, log_sd, shape, score) = namespace(value), (value[..., part, :] for part in range(len(PARTS)))
    first, second, from_pairs = _pairs(value.shape[-1])
    scale = xp.sqrt(decay(-(shape**2)))
    scaled = xp.tanh((score[..., first] + score[..., second]) / 2) * scale[..., first] * scale[..., second]
    normal = scaled
    for _ in range(3):  # This inverts `race.correlation`, whose correction for skew is a few percent.
        normal = scaled / decay(-shape[..., first] * shape[..., second] * xp.clip(normal, -1, 1))
    logs = xp.log(xp.clip(normal, _LEAST_CORRELATION, _MOST_CORRELATION))
    loading = xp.exp(logs @ from_pairs.T.astype(value.dtype))
    return Race(log_mean, log_sd, shape, xp.arctanh(xp.minimum(loading, _MOST_CORRELATION)))


def link_scores(shape: Floats, link: Floats) -> Floats:
    """Return the link scores [..., leg] of races with this `shape` and `link`."""
    first, second, from_pairs = _pairs(link.shape[-1])
    return 2 * np.arctanh(race.correlation(shape, link)[..., first, second]) @ from_pairs.T


@functools.cache
def _pairs(legs: int) -> tuple[Any, Any, Floats]:
    """Return each pair's first and second leg, and the least-squares map [leg, pair] from pairs' sums to the legs."""
    first, second = np.array(list(itertools.combinations(range(legs), 2)), int).reshape(-1, 2).T
    return first, second, np.linalg.pinv(np.eye(legs)[first] + np.eye(legs)[second])


def _of_one_race(minutes: Floats) -> tuple[Floats, Floats]:
    """Return one race's summaries, and their noise from each finisher's influence on them."""
    (count, legs), times = minutes.shape, np.ascontiguousarray(minutes.T)
    mean, sd = times.mean(axis=1, keepdims=True), times.std(axis=1, keepdims=True)
    z = (times - mean) / sd
    squares = z * z
    cubes = squares * z
    skewness = cubes.mean(axis=1, keepdims=True)
    # A shifted lognormal's skewness is c^3 + 3 c, with c^2 = exp(shape^2) - 1.
    c = 2 * np.sinh(np.arcsinh(skewness * np.sqrt(count * (count - 1)) / (count - 2) / 2) / 3)
    shape = np.sign(c) * np.sqrt(np.log1p(c**2))
    slope = np.sqrt(decay(-(shape**2))) / (3 * (1 + c**2) ** 2)
    # A sample seldom holds the far tail that moves its skewness most. The jackknife allows for that, by these moments
    # of the others when each finisher is left out.
    shift, square, cube = np.array([-z, count - squares, count * skewness - cubes]) / (count - 1)
    variance = np.maximum(square - shift * shift, 1e-12)
    left_out = (cube - shift * (3 * square - 2 * shift * shift)) / (variance * np.sqrt(variance))

    first, second, from_pairs = _pairs(legs)
    products = z[first] * z[second]
    r = products.mean(axis=1, keepdims=True).clip(-_MOST_CORRELATION, _MOST_CORRELATION)
    influence = np.array(
        [
            z * (sd / mean),
            (squares - 1) / 2,
            slope * (count - 1) * (left_out.mean(axis=1, keepdims=True) - left_out),
            2 * from_pairs @ ((products - r * (squares[first] + squares[second]) / 2) / (1 - r**2)),
        ]
    )
    usual = np.array([(sd / mean)[:, 0] ** 2, *np.outer(_USUAL_VARIANCES, np.ones(legs))])[..., None] * np.eye(legs)
    noise = (influence @ influence.mT + _PRIOR_FINISHERS * usual) / (count + _PRIOR_FINISHERS) + _RIDGE * usual

    # The log of a sample's SD is too low by about its own variance.
    log_sd = np.log(times.std(axis=1, ddof=1)) + noise[1].diagonal() / count
    return np.array([np.log(mean[:, 0]), log_sd, shape[:, 0], 2 * from_pairs @ np.arctanh(r[:, 0])]), noise
