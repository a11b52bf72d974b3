"""Learning the day's conditions from a file's own runners, and projecting them.

The mats are taken from the last to the first. At each, the runners who went further show how the history's forecast
errs today. One who has not finished is imputed with a draw from their own forecast, which is corrected already.
"""

import functools
import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from fairjax import devices
from fairjax.arrays import Floats, Integers
from fairjax.inference import compilation
from fairjax.inference.padding import piece
from fairjax.inference.threads import in_threads
from fairjax.pacing import conditions, cutoff, dropouts
from fairjax.pacing.answers import Ahead, Answer, Ask, Day
from fairjax.pacing.background import Background
from fairjax.pacing.chunks import in_blocks, over_runners
from fairjax.pacing.core import forecast, learning
from fairjax.pacing.core.forecast import Correction, Forecast, Model
from fairjax.pacing.field import Field

# The training rows of one mat are padded to one of these numbers, and are at most the last.
_TRAINING_ROWS = 1536, 6144
# The prior SD of the trend so far at each basis function, and the multiple of it that carries on over a whole race.
_TREND_SD, _CARRY = 0.1, 2.5
# With a network of another length of race, its spread counts for this many of today's runners.
_BORROWED_RUNNERS = 10
# One who was due at a mat before it failed may still have come after, up to this multiple of their due time.
_LATE_FOR_MAT = 1.04


class _Today(NamedTuple):
    """What the forecasts at all mats have in common."""

    model: Model
    field: Field
    stop: cutoff.Cutoff
    ask: Ask
    silences: Floats


def project(model: Model, background: Background | None, field: Field, ask: Ask, known: Day | None = None) -> Answer:
    """Project every runner who has a split and has not finished.

    Args:
        model: The trained network.
        background: What its history says of whole races.
        field: Today's runners.
        ask: What to give, and which rows to learn the day from.
        known: A day to use in place of learning one.
    """
    finish_mat, training, shared = len(field.km) - 1, ask.training, None
    trend, learning_day = np.zeros(learning.SMOOTH), known is None and training is not None
    if known is None:
        field, shared, arrivals, stop = conditions.estimate(model, background, field, training, ask.at)
        known = Day({}, field.km, shared.anomalies, 0 * field.km)
        if arrivals:
            trend, training = _trend(field, arrivals, stop.early), training & ~cutoff.overdue(field, stop)
    else:
        field = field.replace(km=known.km)
        stop = ask.cutoff or cutoff.by_pace(field, training, ask.at)

    today, corrections = _Today(model, field, stop, ask, cutoff.silences(field, stop)), dict(known.corrections)
    sizes = len(ask.probabilities), len(ask.probabilities), len(ask.target), 1, 2
    found = Forecast(*(np.full((size, len(field)), np.nan) for size in sizes))
    finishes = field.seconds[-1].astype(float)  # those of the runners still racing are imputed as the mats are taken
    unfinished = (field.last >= 0) & (field.last < finish_mat)
    for mat in reversed(range(finish_mat)) if learning_day else np.unique(field.last[unfinished]):
        if shared is not None:
            prior = _prior(field, mat, trend, shared, background.mismatch if background else 0)
            went_further = training & field.seen[mat] & (field.last > mat) if learning_day else []
            corrections[mat] = _learn(today, mat, field.sample(went_further, _TRAINING_ROWS[-1]), finishes, prior)
        if len(runners := np.flatnonzero(field.last == mat)):
            _forecast(today, corrections[mat], mat, runners, found, finishes)
    absence = found.absence[0]
    if learning_day and model.dropouts is not None and stop.passed:
        known = known._replace(stopping=dropouts.shifts(model, field, ask.training, found.odds, absence))
    ahead = Ahead(found.following, absence, *dropouts.chances(field, known.stopping, found.odds, absence))
    return Answer(found.finish, found.under_target, known._replace(corrections=corrections), stop, ahead)


def _trend(field: Field, arrivals: cutoff.Arrivals, early: float) -> Floats:
    """Estimate how much slower than forecast the segments so far have been, by ridge regression of their scores.

    The coefficients [1 + basis] are of a constant and of the pace basis. `early` is the start of the cut-off.
    """
    uncensored = ~np.isnan(arrivals.arrived) & (arrivals.due[-1] < early)
    design = np.vstack([learning.SHIFT_SD * np.ones(uncensored.sum()), _TREND_SD * arrivals.basis[:, uncensored]])
    weights = np.minimum(np.diff(field.km) / field.km[-1] * 8, 1)  # a short segment counts for less
    weighted = design * weights[arrivals.mat[uncensored]]
    scores = np.clip(arrivals.scores[uncensored], -3, 3)
    coefficients = np.linalg.solve(weighted @ design.T + np.eye(len(design)), weighted @ scores)
    return coefficients * np.r_[learning.SHIFT_SD, np.full(len(forecast.CENTRES), _TREND_SD)]


def _prior(field: Field, mat: int, trend: Floats, shared: conditions.Conditions, mismatch: float) -> learning.Prior:
    """Return what is expected of the day at a mat. The `trend` so far carries on, unless the sport changes."""
    carried = 0 if field.multisport else min(_CARRY * (1 - field.km[mat] / field.km[-1]), _CARRY / 2)
    mean = np.zeros((2, forecast.TERMS))
    mean[:, : len(trend)] = np.outer([1, 0.6], trend) * carried
    runners = _BORROWED_RUNNERS if mismatch else learning.HISTORY_RUNNERS
    return learning.Prior(mean, (conditions.MISMATCH_SD * mismatch) ** 2 / 4, float(runners), shared.doubts(mat))


def _learn(today: _Today, mat: int, runners: Integers, finishes: Floats, prior: learning.Prior) -> Correction:
    """Fit the correction at a mat to the `runners` who went further, whose `finishes` [runner] may be imputed."""
    model, field, stop = today[:3]
    if not len(runners):
        return learning.unlearnt(model, prior)
    to_finish = field.log_pace_ratio(mat, runners, -1, finishes[runners])
    to_next_mat = field.log_pace_ratio(mat, runners, mat + 1, field.filled[mat + 1, runners])
    size = _TRAINING_ROWS[len(runners) > _TRAINING_ROWS[0] or not devices.on_cpu()]
    deadline = np.full(size, -np.inf)
    deadline[: len(runners)] = field.log_pace_ratio(mat, runners, mat + 1, stop.early - field.delay[runners])
    rows = piece((field.inputs(mat, runners), np.array([to_finish, to_next_mat])), 0, size, axis=-1)
    return compilation.run_on_device(
        learning.learn, (), "float32", model._replace(dropouts=None), prior, *rows, deadline
    )


def _forecast(today: _Today, day: Correction, mat: int, runners: Integers, found: Forecast, draws: Floats) -> None:
    """Forecast the `runners` who were last seen at `mat`, under the `day`'s correction there.

    Their columns of `found` get the forecast, with elapsed seconds in place of its log ratios. Their entries of `draws`
    [runner] get a draw of each one's finish.
    """
    model, field, stop, ask, silences = today
    here, following, finish = field.km[[mat, mat + 1, -1]]
    correlation = forecast.correlation(model.link, (following - here) / (finish - here))
    transition = _transition_matrix(round(float(correlation), 3))
    # With no cut-off, a missing time says nothing.
    rate, early = (stop.rates[mat], stop.early) if math.isfinite(stop.early) else (0.0, 0.0)
    censoring = forecast.Censoring(following - here, finish / here - 1, rate, float(stop.ramp), transition)
    # A mat that has timed nobody may not be working, so that an absence there says nothing.
    reached = stop.reached(field) * field.working[mat + 1]
    blocks, earliest = in_blocks(runners), stop.earliest_finish(field)
    shared = compilation.to_device((model, day, censoring), "float32") if len(blocks) > 1 else (model, day, censoring)
    next_two = mat + 1, min(mat + 2, len(field.km) - 1)

    def block(runners: Integers) -> None:
        levels = np.array([*(np.full(len(runners), p) for p in ask.probabilities), field.uniform[runners]], np.float32)
        elapsed, missed_before = field.seconds[mat, runners], field.times_seen[mat, runners] <= mat
        missed = np.maximum(field.missing[mat + 1], forecast.MISSED_AGAIN * missed_before)
        if math.isfinite(silences[mat + 1]):
            missed[_LATE_FOR_MAT * cutoff.due_at_next(field, mat, runners) > silences[mat + 1]] = 1
        waiting = forecast.Waiting(
            min(early, silences[mat + 1]) - field.delay[runners] - elapsed,
            field.log_pace_ratio(mat, runners, -1, earliest[runners]),
            np.array([field.log_pace_ratio(mat, runners, later, reached[runners]) for later in next_two]),
            missed,
            np.zeros(len(runners)) if ask.doubt is None else ask.doubt[runners],
            None if ask.career is None else ask.career[:, runners] - [np.log(elapsed), 0 * elapsed],
        )
        targets = field.log_pace_ratio(mat, runners, -1, ask.target[:, runners])
        own = over_runners(forecast.forecast, shared, (field.inputs(mat, runners), waiting, levels, targets))
        finishes = field.arrival(mat, runners, -1, own.finish)
        own = own._replace(finish=finishes[:-1], following=field.arrival(mat, runners, mat + 1, own.following[:-1]))
        draws[runners] = finishes[-1]
        for whole, part in zip(found, own, strict=True):
            whole[:, runners] = part

    in_threads(block, blocks)


@functools.lru_cache(256)
def _transition_matrix(correlation: float) -> Any:
    """For two correlated normal scores, return P(the second's cell | the middle of the first's cell) [cell, cell]."""
    middles = (forecast.EDGES[1:] + forecast.EDGES[:-1]) / 2
    conditional = NormalDist(0, max(1 - correlation**2, 1e-6) ** 0.5)
    below = np.vectorize(conditional.cdf)(forecast.EDGES[1:-1] - correlation * middles[:, None])
    return np.diff(below, prepend=0, append=1).astype(np.float32)
