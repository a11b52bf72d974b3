"""Whether a file stops at some elapsed time, as one from a stopped or running race does."""

import math
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.pacing.chunks import over_runners
from fairjax.pacing.core import forecast, quantiles
from fairjax.pacing.field import Field

_SAMPLE = 1024
# Waves start apart, so one moment on the clock is a range of elapsed times. These are the ranges tried, in seconds.
_RAMPS = (0, 300, 600, 1200, 1800, 2700, 3600, 5400)
# The gain in log-likelihood that shows a cut-off, and the chance of a stray time beyond one.
_EVIDENCE, _STRAY = 8, 1e-4
# What is assumed of a mat with no runners to go by: the share that it shows, and the most that any does.
_USUAL_RATE, _BEST_RATE = 0.98, 0.999


class Cutoff(NamedTuple):
    """Elapsed times up to `early` are in the file, none after `early + ramp`, and a falling share of those between.

    `rates` [mat] are the shares of early runners at each mat who were seen at the next one.
    """

    early: float
    ramp: float
    rates: Floats


class Steps(NamedTuple):
    """A sample of runners at a `mat`, with the time that each `arrived` at the next, if seen there.

    `due` [4, step] are that time's quantiles at the scores -1, 0, 1 and 2.5 under the history's forecast.
    `scores` are those of the arrivals, and `bumps` [bump, step] tell the runners' paces.
    """

    mat: Any
    arrived: Any
    due: Any
    scores: Any
    bumps: Any


def steps(model: forecast.Model, field: Field, among: Any) -> Steps | None:
    """A sample of these runners at each mat; None if they have no splits."""
    parts = []
    for mat in range(len(field.km) - 1):
        if len(runners := field.sample(among & field.seen[mat], _SAMPLE)):
            arrived = field.seconds[mat + 1, runners]
            outcomes = np.tile(np.nan_to_num(field.outcome(mat, runners, mat + 1, arrived)), (2, 1))
            scores, seen = over_runners(forecast.assess, (model,), (field.inputs(mat, runners), outcomes))
            due = field.arrival(mat, runners, mat + 1, seen.following[quantiles.MIDDLE + np.array([-2, 0, 2, 5])])
            bumps = seen.terms[1 : 1 + len(forecast.PACES)]
            parts.append(Steps(np.full(len(runners), mat), arrived.astype("f4"), due.astype("f4"), scores[1], bumps))
    return Steps(*(np.concatenate(leaves, axis=-1) for leaves in zip(*parts, strict=True))) if parts else None


def stated(mats: int, at: float | None) -> Cutoff:
    """The cut-off at a known elapsed time, or none, with no field to learn from."""
    return Cutoff(math.inf if at is None else at, 0, np.full(mats, _USUAL_RATE))


def find(field: Field, steps: Steps, at: float | None) -> Cutoff:
    """The likeliest cut-off, given who was seen at their next mat and who was due there. `at` fixes its time."""
    mats, (mat, arrived, (soon, due, late, latest)) = len(field.km) - 1, steps[:3]
    seen = ~np.isnan(arrived)

    def rates(shown: Floats) -> Floats:
        hits, chances = np.bincount(mat, seen * (shown > 0), mats), np.bincount(mat, shown, mats)
        usual = min((hits.sum() + 10 * _USUAL_RATE) / (chances.sum() + 10), _BEST_RATE)
        return np.minimum((hits + 10 * usual) / (chances + 10), _BEST_RATE)

    def likelihood(early: float, ramp: float) -> float:
        # A logistic curve stands in for the ramp, blurred by the doubt about each runner's arrival.
        shown = (1 + np.tanh(0.8 * (early + ramp / 2 - due) / np.sqrt((late - soon) ** 2 / 4 + ramp**2 / 12))) / 2
        rate = rates(shown + 1e-9).astype(np.float32)[mat]
        timely = np.clip((early + ramp + 1 - arrived) / (ramp + 1), _STRAY, 1)
        return float(np.log(np.where(seen, rate * timely, 1 - rate * shown)).sum(dtype=float))

    early, ramp = at, 0.0
    if early is None:
        # The cut-off ends at the latest time, unless a few are stray.
        times = -np.sort(-np.fmax.reduce(field.seconds)[field.last >= 0])
        ends = times[[rank for rank in (0, 1, 3, 10, 30) if rank <= len(times) // 100]]
        tried = [(float(end) - ramp, ramp) for end in np.unique(ends) for ramp in _RAMPS]
        scores = [likelihood(*pair) for pair in tried]
        early, ramp = tried[np.argmax(scores)] if max(scores) > likelihood(1e12, 0) + _EVIDENCE else (math.inf, 0)
    return Cutoff(early, ramp, rates(1.0 * (latest < early)))
