"""Whether a file stops at some elapsed time, as one from a stopped or running race does, and who is overdue by then."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.pacing.chunks import over_runners
from fairjax.pacing.core import forecast, quantiles
from fairjax.pacing.field import Field
from fairjax.reading import format_duration

_SAMPLE = 1024
# Waves start apart, so one moment on the clock is a range of elapsed times. These are the ranges tried, in seconds.
_RAMPS = (0, 300, 600, 1200, 1800, 2700, 3600, 5400)
# The share of the field that is taken to start with the gun. The others are spread over the range.
_FIRST_WAVE = 0.2
# The gain in log-likelihood that shows a cut-off, and the chance of a stray time beyond one.
_EVIDENCE, _STRAY = 8, 1e-4
# What is assumed of a mat with no runners to go by: the share that it shows, and the most that any does.
_USUAL_RATE, _BEST_RATE = 0.98, 0.999
# The least share that a sound mat shows.
_LEAST_RATE = 0.9
# A runner is overdue after a walk to the next mat at this km/h, and these seconds more. One who was slow already has
# a multiple of their expected time instead, which in an ultra allows for a rest.
_WALKING_KMH, _GRACE_S, _LATE, _ULTRA_LATE = 5.0, 600, 1.3, 2.0
# The largest share of starters that drops out: in a race up to 50 km, and in a longer one.
_DROPOUTS, _ULTRA_DROPOUTS, _ULTRA_KM = 0.06, 0.5, 51
_LEAST_FINISHERS = 20
# The SD of log(a segment's time / its expected time), where no network gives one.
_SEGMENT_SD = 0.07


class Cutoff(NamedTuple):
    """Elapsed times up to `early` are in the file, none after `early + ramp`, and a falling share of those between.

    `rates` [mat] are the shares of early runners at each mat who were seen at the next one. `passed` is the elapsed
    time that every runner's clock has surely reached, or 0 if an absence shows nothing.
    """

    early: float
    ramp: float
    rates: Floats
    passed: float

    def earliest_finish(self, field: Field) -> float:
        """The time until which the finish mat would have seen a runner; 0 if it has timed nobody, and may not work."""
        return self.passed if field.working[-1] else 0.0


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


def by_pace(field: Field, among: Any, at: float | None) -> Cutoff:
    """`find` with no forecast of the next mat. Runners are due there when the field's usual pacing says.

    If `among` is None the field shows nothing, and there is only the cut-off that `at` states.
    """
    if among is None:
        return stated(len(field.km) - 1, at)
    pacing, parts = field.usual_pacing, []
    for mat in range(len(field.km) - 1):
        if len(runners := field.sample(among & field.seen[mat], _SAMPLE)):
            spread = np.exp(_SEGMENT_SD * np.array([[-1], [0], [1], [2.5]]))
            due = field.seconds[mat, runners] * (1 + (pacing[mat + 1] / pacing[mat] - 1) * spread)
            parts.append((np.full(len(runners), mat), field.seconds[mat + 1, runners], due))
    if not parts:
        return stated(len(field.km) - 1, at)
    mats, arrived, due = (np.concatenate(leaves, axis=-1) for leaves in zip(*parts, strict=True))
    return find(field, Steps(mats, arrived, due, None, None), at, among)


def overdue(field: Field, stop: Cutoff) -> Any:
    """A mask of the runners who by the cut-off are long late at their next mat, and due at the one after it too.

    The second condition spares a runner whom one mat has missed. One who has been missed before may have a faulty
    chip, and must be due at the finish. Only mats that have timed someone count.
    """
    late, working = np.zeros(len(field), bool), np.flatnonzero(field.working)
    if not stop.passed:
        return late
    pacing, multiple = field.usual_pacing, _ULTRA_LATE if field.km[-1] > _ULTRA_KM else _LATE
    for index, mat in enumerate(working[:-1]):
        runners, following = np.flatnonzero(field.last == mat), working[index + 1]
        elapsed, sound = field.seconds[mat, runners], field.seen[working[:index, None], runners].all(axis=0)
        second = np.where(sound, working[min(index + 2, len(working) - 1)], working[-1])
        pace = elapsed / pacing[mat]
        if index:  # one who has just slowed down is expected to stay slow
            before = working[index - 1]
            pace = np.fmax(pace, (elapsed - field.seconds[before, runners]) / (pacing[mat] - pacing[before]))
        walk = 3600 * (field.km[following] - field.km[mat]) / _WALKING_KMH
        allowed = np.maximum(multiple * pace * (pacing[following] - pacing[mat]), walk)
        late[runners] = stop.passed > elapsed + np.maximum(allowed, pace * (pacing[second] - pacing[mat])) + _GRACE_S
    return late


def stated(mats: int, at: float | None) -> Cutoff:
    """The cut-off at a known elapsed time, or none, with no field to learn from."""
    return Cutoff(math.inf if at is None else at, 0, np.full(mats, _USUAL_RATE), at if at and math.isfinite(at) else 0)


def find(field: Field, steps: Steps, at: float | None, among: Any) -> Cutoff:
    """The likeliest cut-off, given who of the mask `among` was seen at their next mat and who was due there.

    `at` fixes its end. With no sign of one the race may be over, and its last finish is then the cut-off. A cut-off
    that would leave more runners overdue than usually drop out, and than are still racing, is none: their later
    splits have been left out instead.
    """
    mats, (mat, arrived, (soon, due, late, latest)) = len(field.km) - 1, steps[:3]
    seen, variance = ~np.isnan(arrived), (late - soon) ** 2 / 4

    @functools.cache
    def ending(end: float) -> Floats:
        return np.tanh(0.8 * (end - due) / np.sqrt(variance))

    def rates(shown: Floats) -> Floats:
        hits, chances = np.bincount(mat, seen * (shown > 0), mats), np.bincount(mat, shown, mats)
        usual = min((hits.sum() + 10 * _USUAL_RATE) / (chances.sum() + 10), _BEST_RATE)
        return np.minimum((hits + 10 * usual) / (chances + 10), _BEST_RATE)

    def likelihood(early: float, ramp: float) -> float:
        # A logistic curve stands in for the ramp, blurred by the doubt about each runner's arrival.
        falling = np.tanh(0.8 * (early + ramp / 2 - due) / np.sqrt(variance + ramp**2 / 12))
        shown = (1 + (1 - _FIRST_WAVE) * falling + _FIRST_WAVE * ending(early + ramp)) / 2
        rate = rates(shown + 1e-9).astype(np.float32)[mat]
        left = (early + ramp + 1 - arrived) / (ramp + 1)
        timely = np.where(left > 0, np.minimum(_FIRST_WAVE + (1 - _FIRST_WAVE) * left, 1), _STRAY)
        return float(np.log(np.where(seen, rate * timely, 1 - rate * shown)).sum(dtype=float))

    starters = among & (field.last >= 0)
    waiting = np.count_nonzero(starters & ~field.seen[-1])
    most = (_ULTRA_DROPOUTS if field.km[-1] > _ULTRA_KM else _DROPOUTS) * np.count_nonzero(starters)
    if at is not None:
        early, ramp = max(
            ((at - ramp, ramp) for ramp in _RAMPS), key=lambda pair: likelihood(*pair) - _EVIDENCE * bool(pair[1])
        )
        if at > (end := np.nanmax(field.seconds)) + _RAMPS[-1] and waiting > max(_LEAST_FINISHERS, most):
            raise InputError(
                f"The file's latest time is {format_duration(end)}, so it cannot end at {format_duration(at)}. Give "
                "`at=...` as the time since the start, and not as a time of day."
            )
    else:
        # The cut-off ends at the latest time, unless a few are stray.
        times = -np.sort(-np.fmax.reduce(field.seconds)[field.last >= 0])
        ends = times[[rank for rank in (0, 1, 3, 10, 30) if rank <= len(times) // 100]]
        tried = [(float(end) - ramp, ramp) for end in np.unique(ends) for ramp in _RAMPS]
        scores = [likelihood(*pair) for pair in tried]
        early, ramp = tried[np.argmax(scores)] if max(scores) > likelihood(1e12, 0) + _EVIDENCE else (math.inf, 0)
        if not math.isfinite(early) and np.count_nonzero(field.seen[-1]) >= _LEAST_FINISHERS:
            early = float(np.nanmax(field.seconds[-1]))
        late_runners = np.count_nonzero(overdue(field, stated(mats, early)) & starters)
        if late_runners > max(most, min(waiting - late_runners, 4 * most)):
            early, ramp = math.inf, 0
    shares, passed = rates(1.0 * (latest < early)), early
    if not math.isfinite(early) or (at is None and field.working[-1] and shares[-1] < _LEAST_RATE):
        passed = 0  # a finish that seems to miss so many would not have seen a runner
    elif (at is None or ramp) and np.median(shares) < _LEAST_RATE:
        passed = max(early + ramp - _RAMPS[-1], 0)  # those whom most mats seem to miss have started late
    return Cutoff(early, ramp, shares, passed)
