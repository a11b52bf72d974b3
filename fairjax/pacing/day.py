"""Learning the day's conditions from a file's own runners, and projecting them.

The mats are taken from the last to the first. At each, the runners who went further show how the history's forecast
errs today. One who has not finished is imputed with a draw from their own forecast, which is corrected already.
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

_MAX_TRAINING_ROWS = 6144
# Prior SDs, in normal scores: of the day's shift for everyone, and of the pace basis, the linear and the hidden terms.
_SHIFT_SD, _BASIS_SD, _LINEAR_SD, _HIDDEN_SD = 0.13, 0.1, 0.1, 0.14
# The prior SD of the trend so far at each basis function, and the multiple of it that carries on over a whole race.
_TREND_SD, _CARRY = 0.1, 2.5
# The history's spread counts for this many of today's runners. With fewer, the shift is the same for all.
_HISTORY_RUNNERS = 50
# A training row must be due at the next mat before the cut-off even at this knot, or the slow would be missing.
_LATE_KNOT = quantiles.MIDDLE + 4
# The limits, in SDs, at which scores and terms are clipped. One who cut the course can be at thirty.
_MAX_SCORE, _MAX_TERM = 4.5, 3.0


def project(
    model: Model,
    field: Field,
    probabilities: Floats,
    target: Floats,
    training: Any,
    at: float | None = None,
    known: Mapping[int, Correction] | None = None,
) -> tuple[Floats, Floats, dict[int, Correction], cutoff.Cutoff]:
    """Project every runner who has a split and has not finished.

    Args:
        model: The trained network.
        field: Today's runners.
        probabilities: The probabilities at which to give quantiles [quantile].
        target: Finish times to compare with, in seconds [target, runner].
        training: A mask [runner] of the rows that the day's corrections and the cut-off are estimated from, or None.
        at: The elapsed time at which the file ends, if that is known.
        known: Corrections by mat, to use in place of estimating them.

    Returns:
        The quantiles of the finish times [quantile, runner], the probability of beating each target [target, runner],
        the correction at each mat, and the cut-off.
    """
    finish_mat, learning = len(field.km) - 1, known is None and training is not None
    trend = np.zeros(1 + len(forecast.CENTRES))
    if learning and (arrivals := cutoff.sample_arrivals(model, field, training)):
        stop = cutoff.find(field, arrivals, at, training)
        trend = _trend(field, arrivals, stop.early)
        training = training & ~cutoff.overdue(field, stop)
    else:
        stop = cutoff.by_pace(field, training, at)

    times, chance = np.full((len(probabilities), len(field)), np.nan), np.full(target.shape, np.nan)
    finishes, day = field.seconds[-1].astype(float), dict(known or {})  # finishes are imputed as the mats are taken
    unfinished = (field.last >= 0) & (field.last < finish_mat)
    for mat in reversed(range(finish_mat)) if learning else np.unique(field.last[unfinished]):
        if mat not in day:
            went_further = training & field.seen[mat] & (field.last > mat) if learning else []
            rows = field.sample(went_further, _MAX_TRAINING_ROWS)
            day[mat] = _fit_correction(model, field, mat, rows, finishes, stop.early, trend)
        if len(runners := np.flatnonzero(field.last == mat)):
            found, chance[:, runners] = _forecast(model, day[mat], stop, field, mat, runners, probabilities, target)
            times[:, runners], finishes[runners] = found[:-1], found[-1]
    return times, chance, day, stop


def _trend(field: Field, arrivals: cutoff.Arrivals, early: float) -> Floats:
    """Estimate how much slower than forecast the segments so far have been, by ridge regression of their scores.

    The coefficients [1 + basis] are of a constant and of the pace basis. `early` is the start of the cut-off.
    """
    uncensored = ~np.isnan(arrivals.arrived) & (arrivals.due[-1] < early)
    design = np.vstack([_SHIFT_SD * np.ones(uncensored.sum()), _TREND_SD * arrivals.basis[:, uncensored]])
    weights = np.minimum(np.diff(field.km) / field.km[-1] * 8, 1)  # a short segment counts for less
    weighted = design * weights[arrivals.mat[uncensored]]
    scores = np.clip(arrivals.scores[uncensored], -3, 3)
    coefficients = np.linalg.solve(weighted @ design.T + np.eye(len(design)), weighted @ scores)
    return coefficients * np.r_[_SHIFT_SD, np.full(len(forecast.CENTRES), _TREND_SD)]


def _fit_correction(
    model: Model, field: Field, mat: int, runners: Integers, finishes: Floats, early: float, trend: Floats
) -> Correction:
    """Fit the day's correction at one mat, by Bayesian linear regression of the training rows' normal scores.

    Args:
        model: The trained network.
        field: Today's runners.
        mat: The mat that the correction is for.
        runners: The positions of the training rows, who were seen there and further on.
        finishes: Everyone's finish time, real or imputed [runner].
        early: The start of the cut-off, in elapsed seconds.
        trend: The coefficients from `_trend`, which set the prior mean.
    """
    scores, terms, pace = _training_data(model, field, mat, runners, finishes, early)
    centre, bound, prior_sd = _standardisation(terms, len(trend))
    reach = np.quantile(pace, 0.98) if len(pace) >= _HISTORY_RUNNERS else -100.0
    carried = min(_CARRY * (1 - field.km[mat] / field.km[-1]), _CARRY / 2)
    prior_mean = np.zeros((2, len(terms)))
    prior_mean[:, : len(trend)] = np.outer([1, 0.6], trend) * carried

    # In these units every coefficient's prior is the standard normal.
    design = np.clip(terms - centre[:, None], -bound[:, None], bound[:, None]) * prior_sd[:, None]
    response = np.clip(scores / model.stretch, -_MAX_SCORE, _MAX_SCORE) - (prior_mean.astype(np.float32) @ terms)
    root = np.linalg.inv(np.linalg.cholesky(design @ design.T + np.eye(len(design))))
    coefficients = (response @ design.T) @ root.T @ root
    residuals = response - coefficients.astype(np.float32) @ design
    squares = np.sum(residuals**2, axis=1) + np.sum(coefficients**2, axis=1)
    residual_sd = np.sqrt((squares + _HISTORY_RUNNERS) / (len(pace) + _HISTORY_RUNNERS))

    posterior = prior_mean + coefficients * prior_sd, residual_sd, root * prior_sd
    shift, scale, root = ((model.stretch * part).astype(np.float32) for part in posterior)
    return Correction(shift, scale, root, centre, bound, np.float32(reach))


def _training_data(
    model: Model, field: Field, mat: int, runners: Integers, finishes: Floats, early: float
) -> tuple[Any, Any, Any]:
    """Return the scores [2, row], terms [term, row] and paces [row] of the runners whom no cut-off can hide."""
    if not len(runners):
        return np.zeros((2, 0), np.float32), np.zeros((forecast.TERMS, 0), np.float32), np.zeros(0)
    to_finish = field.log_pace_ratio(mat, runners, -1, finishes[runners])
    to_next_mat = field.log_pace_ratio(mat, runners, mat + 1, field.filled[mat + 1, runners])
    each = field.inputs(mat, runners), np.array([to_finish, to_next_mat])
    scores, predicted = over_runners(forecast.normal_scores, (model,), each)
    uncensored = field.arrival(mat, runners, mat + 1, predicted.following[_LATE_KNOT]) < early
    if uncensored.all():
        return scores, predicted.terms, predicted.pace
    return scores[:, uncensored], predicted.terms[:, uncensored], predicted.pace[uncensored]


def _standardisation(terms: Any, smooth: int) -> tuple[Any, Any, Any]:
    """Return the centre, the clipping bound and the coefficient's prior SD for each of the `terms` [term, row].

    The first `smooth` terms are the constant and the pace basis. With few rows, the others get a prior SD of 0.
    """
    centre, prior_sd = np.zeros((2, len(terms)), np.float32)
    bound = np.ones(len(terms), np.float32)
    prior_sd[0], prior_sd[1:smooth] = _SHIFT_SD, _BASIS_SD
    if terms.shape[1] >= _HISTORY_RUNNERS:
        centre[smooth:] = terms[smooth:].mean(axis=1)
        bound[smooth:] = _MAX_TERM * (terms[smooth:].std(axis=1) + 0.02)
        sizes = np.repeat([_LINEAR_SD / forecast.LINEAR**0.5, _HIDDEN_SD / WIDTH**0.5], [forecast.LINEAR, WIDTH])
        prior_sd[smooth:] = sizes * _MAX_TERM / bound[smooth:]
    return centre, bound, prior_sd


def _forecast(
    model: Model,
    day: Correction,
    stop: cutoff.Cutoff,
    field: Field,
    mat: int,
    runners: Integers,
    probabilities: Floats,
    target: Floats,
) -> tuple[Floats, Floats]:
    """Forecast the finish of `runners` who were last seen at `mat`, under the `day`'s correction there.

    Returns:
        The times at `probabilities` and lastly one draw from the forecast [quantile + 1, runner], and the probability
            of beating each target [target, runner].
    """
    here, following, finish = field.km[[mat, mat + 1, -1]]
    correlation = forecast.correlation(model.link, (following - here) / (finish - here))
    transition = _transition_matrix(round(float(correlation), 3))
    # With no cut-off, a missing time says nothing.
    rate, early = (stop.rates[mat], stop.early) if math.isfinite(stop.early) else (0.0, 0.0)
    censoring = forecast.Censoring(following - here, rate, float(stop.ramp), transition)
    blocks, earliest = in_blocks(runners), stop.earliest_finish(field)
    shared = compilation.to_device((model, day, censoring), "float32") if len(blocks) > 1 else (model, day, censoring)

    def block(runners: Integers) -> tuple[Floats, Floats]:
        levels = np.array([*(np.full(len(runners), p) for p in probabilities), field.uniform[runners]], np.float32)
        lower_bound = field.log_pace_ratio(mat, runners, -1, earliest)
        each = (field.inputs(mat, runners), early - field.seconds[mat, runners], lower_bound, levels)
        target_ratios = field.log_pace_ratio(mat, runners, -1, target[:, runners])
        log_ratios, chance = over_runners(forecast.forecast, shared, (*each, target_ratios))
        return field.arrival(mat, runners, -1, log_ratios), chance

    times, chance = zip(*in_threads(block, blocks), strict=True)
    return np.hstack(times), np.hstack(chance)


@functools.lru_cache(256)
def _transition_matrix(correlation: float) -> Any:
    """For two correlated normal scores, return P(the second's cell | the middle of the first's cell) [cell, cell]."""
    middles = (forecast.EDGES[1:] + forecast.EDGES[:-1]) / 2
    conditional = NormalDist(0, max(1 - correlation**2, 1e-6) ** 0.5)
    below = np.vectorize(conditional.cdf)(forecast.EDGES[1:-1] - correlation * middles[:, None])
    return np.diff(below, prepend=0, append=1).astype(np.float32)
