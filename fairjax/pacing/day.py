"""Learning the day's conditions from a file's own runners, and projecting them.

The mats are taken from the last to the first. At each, the runners who went further show how the history's forecast
errs today. One who has not finished stands in with a draw from their own forecast, which is corrected already.
"""

import functools
import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from fairjax.arrays import Floats, Integers
from fairjax.inference import compilation
from fairjax.inference.threads import in_threads
from fairjax.pacing import cutoff
from fairjax.pacing.chunks import in_blocks, over_runners
from fairjax.pacing.core import forecast, quantiles
from fairjax.pacing.core.forecast import Correction, Model
from fairjax.pacing.core.network import WIDTH
from fairjax.pacing.field import Field

_TEACHERS = 6144
# Prior SDs, in normal scores: of the day's shift for everyone, and of its changes with the plain and hidden terms.
_SHIFT_SD, _BUMP_SD, _PLAIN_SD, _HIDDEN_SD = 0.13, 0.1, 0.1, 0.14
_TREND_SD, _CARRY = 0.1, 2.5
# The history's spread counts for this many of today's runners. With fewer, the shift is the same for all.
_HISTORY_RUNNERS = 50
# Only runners who were this sure to reach the next mat before a cut-off may teach, or the slow would be missing.
_SURE = quantiles.MIDDLE + 4
# In SDs, the furthest that a score and a term may count for. One who cut the course can be at thirty.
_WILDEST, _BOUND = 4.5, 3.0


def project(
    model: Model,
    field: Field,
    chances: Floats,
    target: Floats,
    teaches: Any,
    at: float | None = None,
    known: Mapping[int, Correction] | None = None,
) -> tuple[Floats, Floats, dict[int, Correction], cutoff.Cutoff]:
    """Quantiles of finish times [chance, runner], the chances of `target` [target, runner], the day and the cut-off.

    The runners in the mask `teaches` show the day's conditions, unless it is None or these are `known`. They also
    show the cut-off.
    """
    mats, learning = len(field.km) - 1, known is None and teaches is not None
    trend = np.zeros(1 + len(forecast.PACES))
    if learning and (steps := cutoff.steps(model, field, teaches)):
        stop = cutoff.find(field, steps, at, teaches)
        trend, teaches = _trend(field, steps, stop.early), teaches & ~cutoff.overdue(field, stop)
    else:
        stop = cutoff.by_pace(field, teaches, at)
    times, chance = np.full((len(chances) + 1, len(field)), np.nan), np.full(target.shape, np.nan)
    times[-1], day = field.seconds[-1], dict(known or {})
    for mat in reversed(range(mats)) if learning else np.unique(field.last[(field.last >= 0) & (field.last < mats)]):
        if mat not in day:
            teachers = field.sample(teaches & field.seen[mat] & (field.last > mat) if learning else [], _TEACHERS)
            day[mat] = _learn(model, field, mat, teachers, times[-1], stop.early, trend)
        if len(waiting := np.flatnonzero(field.last == mat)):
            found = _forecast(model, day[mat], stop, field, mat, waiting, chances, target)
            times[:, waiting], chance[:, waiting] = found
    return times[:-1], chance, day, stop


def _trend(field: Field, steps: cutoff.Steps, early: float) -> Floats:
    """How much slower than expected the segments so far have been, in scores: for all, and at each bump of pace."""
    sure = ~np.isnan(steps.arrived) & (steps.due[-1] < early)
    design = np.vstack([_SHIFT_SD * np.ones(sure.sum()), _TREND_SD * steps.bumps[:, sure]])
    weighted = design * np.minimum(np.diff(field.km) / field.km[-1] * 8, 1)[steps.mat[sure]]
    found = np.linalg.solve(weighted @ design.T + np.eye(len(design)), weighted @ np.clip(steps.scores[sure], -3, 3))
    return found * np.r_[_SHIFT_SD, np.full(len(forecast.PACES), _TREND_SD)]


def _learn(
    model: Model, field: Field, mat: int, runners: Integers, finishes: Floats, early: float, trend: Floats
) -> Correction:
    """Bayesian regressions on the day's terms, of the scores of runners who passed this mat."""
    scores, terms, pace = np.zeros((2, 0), np.float32), np.zeros((forecast.TERMS, 0), np.float32), np.zeros(0)
    if len(runners):
        later = [(-1, finishes[runners]), (mat + 1, field.filled[mat + 1, runners])]
        outcomes = np.array([field.outcome(mat, runners, *pair) for pair in later])
        scores, (_, knots, pace, terms) = over_runners(
            forecast.assess, (model,), (field.inputs(mat, runners), outcomes)
        )
        if not (sure := field.arrival(mat, runners, mat + 1, knots[_SURE]) < early).all():
            scores, terms, pace = scores[:, sure], terms[:, sure], pace[sure]

    smooth, reach = len(trend), -100.0
    centre, sds, prior = np.zeros(len(terms), np.float32), np.zeros(len(terms), np.float32), np.zeros((2, len(terms)))
    bound = np.ones(len(terms), np.float32)
    sds[0], sds[1:smooth] = _SHIFT_SD, _BUMP_SD
    prior[:, :smooth] = np.outer([1, 0.6], trend) * min(_CARRY * (1 - field.km[mat] / field.km[-1]), _CARRY / 2)
    if len(pace) >= _HISTORY_RUNNERS:
        centre[smooth:], reach = terms[smooth:].mean(axis=1), np.quantile(pace, 0.98)
        sizes = np.repeat([_PLAIN_SD / forecast.PLAIN**0.5, _HIDDEN_SD / WIDTH**0.5], [forecast.PLAIN, WIDTH])
        bound[smooth:] = _BOUND * (terms[smooth:].std(axis=1) + 0.02)
        sds[smooth:] = sizes * _BOUND / bound[smooth:]
    # In these units every coefficient's prior is the standard normal.
    design = np.clip(terms - centre[:, None], -bound[:, None], bound[:, None]) * sds[:, None]
    scores = np.clip(scores / model.stretch, -_WILDEST, _WILDEST) - (prior.astype(np.float32) @ terms)
    root = np.linalg.inv(np.linalg.cholesky(design @ design.T + np.eye(len(design))))
    shift = (scores @ design.T) @ root.T @ root
    squares = np.sum((scores - shift.astype(np.float32) @ design) ** 2, axis=1) + np.sum(shift**2, axis=1)
    scale = np.sqrt((squares + _HISTORY_RUNNERS) / (len(pace) + _HISTORY_RUNNERS))
    shift, scale, root = ((model.stretch * part).astype("f4") for part in (prior + shift * sds, scale, root * sds))
    return Correction(shift, scale, root, centre, bound, np.float32(reach))


def _forecast(
    model: Model,
    day: Correction,
    stop: cutoff.Cutoff,
    field: Field,
    mat: int,
    runners: Integers,
    chances: Floats,
    target: Floats,
) -> tuple[Floats, Floats]:
    """The times at `chances` and lastly at each runner's luck, and the chances of beating the targets."""
    here, following, finish = field.km[[mat, mat + 1, -1]]
    mixing = _mixing(round(float(forecast.correlation(model.link, (following - here) / (finish - here))), 3))
    # With no cut-off, an absence says nothing.
    rate, early = (stop.rates[mat], stop.early) if math.isfinite(stop.early) else (0.0, 0.0)
    absence = forecast.Absence(following - here, rate, float(stop.ramp), mixing)
    blocks, earliest = in_blocks(runners), stop.earliest_finish(field)
    shared = compilation.to_device((model, day, absence), "float32") if len(blocks) > 1 else (model, day, absence)

    def block(runners: Integers) -> tuple[Floats, Floats]:
        levels = np.array([*(np.full(len(runners), level) for level in chances), field.luck[runners]], np.float32)
        least = field.outcome(mat, runners, -1, earliest)
        each = (field.inputs(mat, runners), early - field.seconds[mat, runners], least, levels)
        aim = field.outcome(mat, runners, -1, target[:, runners])
        outcomes, chance = over_runners(forecast.forecast, shared, (*each, aim))
        return field.arrival(mat, runners, -1, outcomes), chance

    times, chance = zip(*(in_threads if len(blocks) > 1 else map)(block, blocks), strict=True)
    return np.hstack(times), np.hstack(chance)


@functools.lru_cache(256)
def _mixing(correlation: float) -> Any:
    """For two normal scores, the chance of each cell of the second given the middle of each cell of the first."""
    middles, normal = (
        (forecast.EDGES[1:] + forecast.EDGES[:-1]) / 2,
        NormalDist(0, max(1 - correlation**2, 1e-6) ** 0.5),
    )
    below = np.vectorize(normal.cdf)(forecast.EDGES[1:-1] - correlation * middles[:, None])
    return np.diff(below, prepend=0, append=1).astype(np.float32)
