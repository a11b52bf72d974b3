"""What a whole field shares: the day, the course, and where the mats really are.

A segment's *anomaly* is the log of how much longer the field takes over it than the network forecast. In a running race
a large anomaly moves a mat. In a multisport race every anomaly lengthens or shortens its segment, since no two courses
are alike. What no runner has yet shown is a *doubt*: a variance that every forecast has in common.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.pacing import cutoff, legs
from fairjax.pacing.background import Background
from fairjax.pacing.core.forecast import Model
from fairjax.pacing.cutoff import Arrivals, Cutoff
from fairjax.pacing.field import Field
from fairjax.reading.tables.tidy import sport

# A mat is usually within this SD in km of where it should be. This share of them are misplaced, with the last SD.
_USUAL_KM, _MISPLACED, _MISPLACED_KM = 0.06, 0.1, 0.45
# The SD of a mat's new place, as a share of the move. It may be the history's mat that was misplaced.
_MOVE_SD = 0.2
# The forecast takes a segment that seems quick for a sign of form, and carries this share of it forward.
_ECHO = 0.6
# In log time on the road: the SD of a 5 km segment's anomaly, and of the day's drift over a whole race.
_SEGMENT_SD, _DRIFT_SD = 0.025, 0.02
# The SD that a network of another length of race adds, for each unit of the log of the lengths' ratio.
MISMATCH_SD = 0.08
# For each sport, the SDs of a whole leg's anomaly and of a segment's within it. Then a transition's, and the day's.
_LEG_SDS = {"swim": (0.15, 0.08), "bike": (0.05, 0.08), "run": (0.05, 0.03)}
_OTHER_SDS, _TRANSITION_SD, _DAY_SD = (0.1, 0.08), 0.3, 0.045
# What is added to those variances, as a multiple, with a network of a race of quite other lengths.
_BORROWED_LEGS = 5.0
# The SD of the log of the time to the first mat, among athletes.
_FIRST_SD = 0.17
_ROUNDS, _SETTLED, _SCORING_STEPS = 4, 0.01, 8


class Conditions(NamedTuple):
    """What today's runners show of the race.

    Attributes:
        km: Where the mats seem to be [mat].
        anomalies: Those that are left, of the segment before each mat [mat].
        posterior: The covariance of the segments' true anomalies, given today's runners [mat, mat].
        misplacement: The variance of each mat's place in km, as far as the segments on both sides leave it open [mat].
    """

    km: Floats
    anomalies: Floats
    posterior: Floats
    misplacement: Floats

    def doubts(self, mat: int) -> Floats:
        """Return the shared variances [2] of the log pace ratios from a mat to the finish and to the next mat."""
        ahead = np.arange(len(self.km)) > mat
        lengths = np.diff(self.km, prepend=0) * np.array([ahead, np.arange(len(self.km)) == mat + 1])
        weights, to_go = lengths / lengths.sum(axis=1, keepdims=True), lengths.sum(axis=1)
        # This mat's misplacement also spoils the paces so far. A later one matters where runners have yet to go on.
        behind = (1 - _ECHO) / self.km[mat] + _ECHO / np.diff(self.km, prepend=0)[mat]
        own = self.misplacement[mat] * (1 / to_go + behind) ** 2
        own[0] += self.misplacement[ahead].sum() / to_go[0] ** 2
        return np.sum(weights @ self.posterior * weights, axis=1) + own


def estimate(
    model: Model, background: Background | None, field: Field, training: Any, at: float | None
) -> tuple[Field, Conditions, Arrivals | None, Cutoff]:
    """Find the mats' places, the day's doubts and the cut-off together.

    Args:
        model: The trained network.
        background: What its history says of whole races. A fit that was saved without one has no doubts.
        field: Today's runners.
        training: A mask [runner] of the rows to go by, or None.
        at: The time at which the file ends, if that is known.

    Returns:
        The field with its mats where they seem to be, the conditions, a sample of arrivals, and the cut-off.
    """
    course, count = field.multisport, len(field.km)
    nominal = background.positions(course) if course and background else field.km
    field = field.replace(km=nominal) if course else field
    measured, noise, arrivals = np.zeros(count), np.full(count, np.inf), None
    stop = cutoff.stated(count - 1, at)
    for turn in range(_ROUNDS):
        if training is not None and (arrivals := cutoff.sample_arrivals(model, field, training)):
            stop = cutoff.find(field, arrivals, at, training)
            measured, noise = _anomalies(field, arrivals, stop, training)
        if background is None:
            return field, Conditions(field.km, 0 * measured, np.zeros((count, count)), 0 * measured), arrivals, stop
        rule = _multisport_course if course else _road_course
        km, prior, misplacement = rule(field, nominal, measured, noise, background)
        if turn == _ROUNDS - 1 or np.allclose(np.diff(km, prepend=0), np.diff(field.km, prepend=0), _SETTLED, 0.02):
            break
        field = field.replace(km=km)
    gain = _gain(prior, noise)
    return field, Conditions(field.km, gain @ measured, prior - gain @ prior, misplacement), arrivals, stop


def _gain(prior: Floats, noise: Floats) -> Floats:
    """Return the matrix that turns anomalies, measured with this variance [mat], into their posterior means."""
    return np.linalg.solve(prior + np.diag(np.minimum(noise, 1e6)), prior).T


def _anomalies(field: Field, arrivals: Arrivals, stop: Cutoff, training: Any) -> tuple[Floats, Floats]:
    """Estimate the anomaly of the segment before each mat, and its variance [mat], by censored maximum likelihood.

    Log segment times are taken to be logistic. Those who have not arrived by the cut-off count, so that a segment
    which only the leaders have finished does not seem short.
    """
    segment, left, arrived, due = arrivals.mat + 1, arrivals.left, arrivals.arrived, arrivals.due[:3]
    if field.multisport:
        first = field.sample(training & ((field.last >= 0) | np.isfinite(stop.early) & (field.last.max() < 2)), 1024)
        usual = field.km[0] * legs.PACE_S * np.exp(_FIRST_SD * np.array([[-1], [0], [1]])) + field.delay[first]
        more = np.zeros(len(first), int), field.delay[first], field.since_gun[0, first], usual
        segment, left, arrived, due = map(np.hstack, zip((segment, left, arrived, due), more, strict=True))
    lower, expected, upper = np.log(np.maximum(due - left, 1e-3))
    seen, waited = ~np.isnan(arrived), np.maximum(min(stop.early + stop.ramp / 2, 1e12) - left, 1)
    excess = np.log(np.where(seen, np.maximum(arrived - left, 1e-3), waited)) - expected
    scale = np.sqrt((upper - lower) ** 2 / 4 + ~seen * (stop.ramp / waited) ** 2 / 12 + 1e-6) / 1.7
    missed, count = np.r_[0.1, np.maximum(1 - stop.rates, 0.01)][segment], len(field.km)

    arrivals_by_mat, found = np.bincount(segment, seen, count), np.zeros(count)
    information = np.bincount(segment, seen / scale**2 / 3, count)
    for step in range(_SCORING_STEPS):
        over = (1 - np.tanh((excess - found[segment]) / scale / 2)) / 2
        # One who has not arrived may have been missed or have stopped, and then says nothing.
        waiting = over * (1 - over) * (1 - missed) / (missed + (1 - missed) * over)
        score = np.bincount(segment, np.where(seen, 1 - 2 * over, waiting) / scale, count)
        curvature = information + np.bincount(segment, ~seen * waiting / scale**2 / 3, count)
        found += (arrivals_by_mat > 0) * score / np.maximum(curvature, 1e-9) * (1 if step else 0.7)
    with np.errstate(divide="ignore"):
        # The first to arrive are few and unlike the rest, so they count for less.
        return found, (1 + 5 / arrivals_by_mat) / information


def _multisport_course(
    field: Field, nominal: Floats, measured: Floats, noise: Floats, background: Background
) -> tuple[Floats, Floats, Floats]:
    """Return the mats' places that the anomalies imply, their prior covariance, and the mats' misplacements."""
    course: Any = field.multisport
    lengths, parts = np.diff(nominal, prepend=0), [sport(course.parts[part]) for part in course.part]
    moving = np.array(course.km)[course.part] > 0
    whole, own = np.where(
        moving, np.transpose([_LEG_SDS.get(part, _OTHER_SDS) for part in parts]), [[_TRANSITION_SD], [0]]
    )
    same = np.equal.outer(course.part, course.part)
    # A leg's hills and winds make some of its segments slow and others quick, and add nothing to the whole.
    apart = np.eye(len(lengths)) - same * lengths / (same @ lengths)[:, None]
    prior = (1 + _BORROWED_LEGS * min(background.mismatch, 1)) * (_DAY_SD**2 + same * np.outer(whole, whole))
    prior += apart * own**2 @ apart.T
    anomalies = _gain(prior, noise) @ (measured + np.log(np.diff(field.km, prepend=0) / lengths))
    return np.cumsum(lengths * np.exp(anomalies)), prior, np.zeros(len(lengths))


def _road_course(
    field: Field, nominal: Floats, measured: Floats, noise: Floats, background: Background
) -> tuple[Floats, Floats, Floats]:
    """Do what `_multisport_course` does for a running race, in which only the most surely misplaced mat is moved."""
    lengths, shown = np.diff(field.km, prepend=0), noise < _SEGMENT_SD**2
    # A course that is unlike the history's shows itself by anomalies all along it. The usual SD counts for two.
    found = 1.48 * np.median(np.abs(measured[shown])) if shown.any() else 0
    spread = (2 * _SEGMENT_SD + shown.sum() * found) / (2 + shown.sum())
    own = spread**2 * np.sqrt(5 / lengths)
    middles = field.stages - lengths / field.km[-1] / 2
    prior = (_DRIFT_SD**2 + 3 * (MISMATCH_SD * background.mismatch) ** 2) * np.minimum.outer(
        middles, middles
    ) + np.diag(own)

    # A mat that lies e km too far on adds e to the segment before it, and takes as much from the one after.
    weight, extra = 1 / (own + noise), np.expm1(measured)
    before, after = 1 / lengths[:-1], -1 / lengths[1:] - _ECHO / lengths[:-1]
    information = before**2 * weight[:-1] + after**2 * weight[1:]
    score = before * weight[:-1] * extra[:-1] + after * weight[1:] * extra[1:]
    # The history's mats may have been misplaced too, which tells most if it is of few races.
    either = 1 + 1 / background.races
    sds, share = np.c_[[_USUAL_KM * either**0.5, _MISPLACED_KM]], _MISPLACED * either
    variances = 1 / (information + sds**-2)
    evidence = np.log(np.c_[[1 - share, share]] * np.sqrt(variances) / sds) + score**2 * variances / 2
    misplaced = (1 + np.tanh((evidence[1] - evidence[0]) / 2)) / 2
    # A mat that has been moved already is known to be misplaced.
    misplaced[field.km[:-1] != nominal[:-1]] = 1
    moves, km = score * variances, field.km.copy()
    squares = np.array([1 - misplaced, misplaced]) * (variances + moves**2 + (_MOVE_SD * (km - nominal)[:-1]) ** 2)
    if (
        misplaced.any()
        and misplaced[mat := int(np.argmax(np.where(misplaced > 0.5, np.abs(score) * np.sqrt(variances[1]), 0)))] > 0.5
    ):
        km[mat] += np.clip(moves[1, mat], -lengths[mat] / 2, lengths[mat + 1] / 2)
    # A mat's place matters only to a forecast from it, or until runners have gone on from it.
    unresolved = 1 / (1 + _SEGMENT_SD**2 / noise)
    reached = np.r_[1, 1 - unresolved[1:-1]] if math.isfinite(noise.min()) else np.ones(len(km) - 1)
    return km, prior, np.r_[squares.sum(axis=0) * unresolved[1:] * reached, 0]
