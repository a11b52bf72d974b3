"""Whether a file stops at some elapsed time, as one from a stopped or running race does, and who is overdue by then."""

import math
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.pacing.chunks import over_mats, over_runners
from fairjax.pacing.core import forecast, quantiles
from fairjax.pacing.field import Field
from fairjax.reading import format_duration

_SAMPLE = 1024
# Waves start apart, so one moment on the clock is a range of elapsed times. These are the ranges tried, in seconds.
_RAMPS = (0, 300, 600, 1200, 1800, 2700, 3600, 5400)
# The share of the field that is taken to start with the gun. The others are spread over the range.
_FIRST_WAVE = 0.2
# The gain in log-likelihood that shows a cut-off, and the chance of a stray time beyond one.
_MIN_LOG_LIKELIHOOD_RATIO, _STRAY = 8, 1e-4
# What is assumed of a mat with no runners to go by: the share that it detects, and the most that any does.
_USUAL_RATE, _BEST_RATE = 0.98, 0.999
# The least share that a working mat detects.
_LEAST_RATE = 0.9
# A runner is overdue after a walk to the next mat at this km/h, and these seconds more. One who was slow already has
# a multiple of their expected time instead, which in an ultra or a multisport race allows for a rest.
_WALKING_KMH, _GRACE_S, _LATE, _ULTRA_LATE = 5.0, 600, 1.3, 2.0
# The largest share of starters that drops out: in a run up to 50 km, in a longer one, and in a multisport race.
_DROPOUTS, _ULTRA_DROPOUTS, _MULTISPORT_DROPOUTS, _ULTRA_KM = 0.06, 0.5, 0.25, 51
_LEAST_FINISHERS = 20
# A mat has failed if it has timed nobody for these seconds, in which at least this many were due.
_SILENT_S, _SILENT_RUNNERS = 180, 30
# The SD of log(a segment's time / its expected time), where no network gives one.
_SEGMENT_SD = 0.07
# The normal scores at which a runner's time at the next mat is forecast, and their positions among a network's knots.
_DUE_SCORES, _DUE_KNOTS = np.array([-1, 0, 1, 2.5]), quantiles.MIDDLE + np.array([-2, 0, 2, 5])


class Cutoff(NamedTuple):
    """Where a file's times stop. They count from the first gun if the starts are known, and else from each one's own.

    Attributes:
        early: The start of the cut-off, up to which all times are in the file. It is infinite if there is no cut-off.
        ramp: The seconds from then to its end, over which a falling share of the times is in the file.
        rates: The detection rates: the share of runners at each mat who are seen at the next, if in time for it [mat].
        passed: The time that every runner's clock has surely reached, or 0 if a missing time shows nothing.
    """

    early: float
    ramp: float
    rates: Floats
    passed: float

    def reached(self, field: Field) -> Floats:
        """Return the elapsed time that each runner's own clock has surely reached, or 0 [runner]."""
        return np.maximum(self.passed - field.delay, 0)

    def earliest_finish(self, field: Field) -> Floats:
        """Return the time [runner] until which the finish would have seen each, or 0 if it has timed nobody."""
        return self.reached(field) * field.working[-1]


class Arrivals(NamedTuple):
    """A sample of runners on their way from one mat to the next. Times count as a `Cutoff`'s do.

    Attributes:
        mat: The mat that each has passed [arrival].
        arrived: The time at the next mat, or NaN if there is none [arrival].
        due: The forecast quantiles of that time, at the normal scores -1, 0, 1 and 2.5 [4, arrival].
        scores: The normal scores of the real times, if a network made the forecast [arrival].
        basis: The radial basis functions of the runners' paces, likewise [basis, arrival].
        left: The time at the mat that each has passed, likewise [arrival].
    """

    mat: Any
    arrived: Any
    due: Any
    scores: Any = None
    basis: Any = None
    left: Any = None


def sample_arrivals(model: forecast.Model, field: Field, among: Any) -> Arrivals | None:
    """Sample the mask `among` [runner] at each mat, with the network's forecasts. It is None if they have no splits."""

    def at(mat: int) -> Arrivals:
        runners = field.sample(among & field.seen[mat], _SAMPLE)
        arrived = field.seconds[mat + 1, runners]
        ratios = np.tile(np.nan_to_num(field.log_pace_ratio(mat, runners, mat + 1, arrived)), (2, 1))
        scores, predicted = over_runners(forecast.normal_scores, (model,), (field.inputs(mat, runners), ratios))
        due = field.arrival(mat, runners, mat + 1, predicted.following[_DUE_KNOTS]) + field.delay[runners]
        left, arrived = field.since_gun[mat : mat + 2, runners].astype("f4")
        basis = predicted.terms[1 : 1 + len(forecast.CENTRES)]
        return Arrivals(np.full(len(runners), mat), arrived, due.astype("f4"), scores[1], basis, left)

    parts = over_mats(at, (among & field.seen[:-1]).any(axis=1))
    return Arrivals(*(np.concatenate(leaves, axis=-1) for leaves in zip(*parts, strict=True))) if parts else None


def by_pace(field: Field, among: Any, at: float | None) -> Cutoff:
    """Estimate the cut-off as `find` does, with the field's usual pacing in place of a network's forecast.

    `among` [runner] masks the rows to estimate it from. If it is None, there is only the cut-off that `at` states.
    """
    if among is None:
        return stated(len(field.km) - 1, at)
    pacing, parts = field.usual_pacing, []
    for mat in range(len(field.km) - 1):
        if len(runners := field.sample(among & field.seen[mat], _SAMPLE)):
            spread = np.exp(_SEGMENT_SD * _DUE_SCORES[:, None])
            due = field.seconds[mat, runners] * (1 + (pacing[mat + 1] / pacing[mat] - 1) * spread)
            parts.append((np.full(len(runners), mat), field.since_gun[mat + 1, runners], due + field.delay[runners]))
    if not parts:
        return stated(len(field.km) - 1, at)
    mats, arrived, due = (np.concatenate(leaves, axis=-1) for leaves in zip(*parts, strict=True))
    return find(field, Arrivals(mats, arrived, due), at, among)


def overdue(field: Field, stop: Cutoff) -> Any:
    """Mark the runners [runner] who by the cut-off are long late at their next mat, and due at the one after it too.

    The second condition spares a runner whom one mat has missed. One who has been missed before may have a faulty chip,
    and must be due at the finish. Only mats that have timed someone count.
    """
    late, working = np.zeros(len(field), bool), np.flatnonzero(field.working)
    if not stop.passed:
        return late
    pacing, multiple = field.usual_pacing, _ULTRA_LATE if field.km[-1] > _ULTRA_KM or field.multisport else _LATE
    # A multisport race's next leg is so long that it must count before anyone has finished it.
    ahead = np.r_[working, np.arange(working.max(initial=0) + 1, len(field.km))] if field.multisport else working
    for index, mat in enumerate(working[:-1]):
        runners, following = np.flatnonzero(field.last == mat), working[index + 1]
        elapsed, never_missed = field.seconds[mat, runners], field.seen[working[:index, None], runners].all(axis=0)
        second = np.where(never_missed, ahead[min(index + 2, len(ahead) - 1)], ahead[-1])
        pace = elapsed / pacing[mat]
        if index:  # one who has just slowed down is expected to stay slow
            before = working[index - 1]
            pace = np.fmax(pace, (elapsed - field.seconds[before, runners]) / (pacing[mat] - pacing[before]))
        walk = 0 if field.multisport else 3600 * (field.km[following] - field.km[mat]) / _WALKING_KMH
        allowed = np.maximum(multiple * pace * (pacing[following] - pacing[mat]), walk)
        late[runners] = (
            stop.passed - field.delay[runners]
            > elapsed + np.maximum(allowed, pace * (pacing[second] - pacing[mat])) + _GRACE_S
        )
    return late


def due_at_next(field: Field, mat: int, runners: Any) -> Floats:
    """Return the time since the gun at which `runners` at a mat are due at the next, at the field's usual pacing."""
    return field.seconds[mat, runners] * (field.usual_pacing[mat + 1] / field.usual_pacing[mat]) + field.delay[runners]


def silences(field: Field, stop: Cutoff) -> Floats:
    """Return the time of each mat's last read if it has failed since, and otherwise infinity [mat].

    It has if it has timed none of many who were due, while other mats went on.
    """
    found = np.full(len(field.km), np.inf)
    for mat in np.flatnonzero(field.working[1:] & bool(stop.passed)).tolist():
        last_read = np.nanmax(field.since_gun[mat + 1], initial=0)
        due = due_at_next(field, mat, field.last >= mat) if last_read < stop.passed - _SILENT_S else np.zeros(0)
        if np.count_nonzero((due > last_read) & (due < stop.passed)) >= max(_SILENT_RUNNERS, 0.02 * len(due)):
            found[mat + 1] = last_read
    return found


def most_dropouts(field: Field) -> float:
    """Return the largest share of starters that drops out of a race of this kind."""
    if field.multisport:
        return _MULTISPORT_DROPOUTS
    return _ULTRA_DROPOUTS if field.km[-1] > _ULTRA_KM else _DROPOUTS


def stated(mats: int, at: float | None) -> Cutoff:
    """Return the cut-off at the elapsed time `at`, or none, with the usual detection rate for each of `mats` mats."""
    return Cutoff(math.inf if at is None else at, 0, np.full(mats, _USUAL_RATE), at if at and math.isfinite(at) else 0)


def find(field: Field, arrivals: Arrivals, at: float | None, among: Any) -> Cutoff:
    """Estimate the cut-off by maximum likelihood, from who was seen at their next mat and who was due there.

    Args:
        field: The runners.
        arrivals: A sample of them, with forecasts of their next times.
        at: The elapsed time at which the cut-off ends, if that is known.
        among: A mask [runner] of those that the sample was drawn from.
    """
    model = _Detection(arrivals, len(field.km) - 1)
    starters = among & (field.last >= 0)
    unfinished = np.count_nonzero(starters & ~field.seen[-1])
    max_dropouts = most_dropouts(field) * np.count_nonzero(starters)
    if at is not None:
        early, ramp = _ending_at(model, at)
        if at > (end := field.last_time) + _RAMPS[-1] and unfinished > max(_LEAST_FINISHERS, max_dropouts):
            raise InputError(
                f"The file's latest time is {format_duration(end)}, so it cannot end at {format_duration(at)}. Give "
                "`at=...` as the time since the start, and not as a time of day."
            )
    else:
        early, ramp = _most_likely(model, field)
        # If more runners would be overdue than usually drop out, and than are still racing, there is no cut-off: their
        # later splits have been left out instead.
        late = np.count_nonzero(overdue(field, stated(model.mats, early)) & starters)
        if late > max(max_dropouts, min(unfinished - late, 4 * max_dropouts)):
            early, ramp = math.inf, 0

    rates, passed = model.rates(1.0 * (arrivals.due[-1] < early)), early
    least = 1 - _MULTISPORT_DROPOUTS if field.multisport else _LEAST_RATE  # many stop in a long leg
    if not math.isfinite(early) or (at is None and field.working[-1] and rates[-1] < least):
        passed = 0  # a finish that seems to miss so many would not have seen a runner
    elif (at is None or ramp) and np.median(rates) < least:
        passed = max(early + ramp - _RAMPS[-1], 0)  # those whom most mats seem to miss have started late
    return Cutoff(early, ramp, rates, passed)


class _Detection:
    """The model of which arrivals are in the file: those that come before the cut-off, and that the mat detects."""

    def __init__(self, arrivals: Arrivals, mats: int) -> None:
        lower, median, upper, _ = arrivals.due
        self.mats, self._mat, self._arrived = mats, arrivals.mat, arrivals.arrived
        self._seen, self._due, self._variance = ~np.isnan(arrivals.arrived), median, (upper - lower) ** 2 / 4
        self._first_wave: dict[float, Floats] = {}

    def rates(self, in_time: Floats) -> Floats:
        """Estimate the detection rates [mat], shrunk to their mean, from each arrival's chance of being `in_time`."""
        detected = np.bincount(self._mat, self._seen * (in_time > 0), self.mats)
        expected = np.bincount(self._mat, in_time, self.mats)
        pooled = min((detected.sum() + 10 * _USUAL_RATE) / (expected.sum() + 10), _BEST_RATE)
        return np.minimum((detected + 10 * pooled) / (expected + 10), _BEST_RATE)

    def log_likelihood(self, early: float, ramp: float) -> float:
        """Return the log-likelihood of a cut-off that starts at `early` seconds and ends `ramp` seconds later."""
        # A logistic curve stands in for the ramp, convolved with the forecast's distribution of each arrival.
        end = early + ramp
        if end not in self._first_wave:
            self._first_wave[end] = np.tanh(0.8 * (end - self._due) / np.sqrt(self._variance))
        later_waves = np.tanh(0.8 * (early + ramp / 2 - self._due) / np.sqrt(self._variance + ramp**2 / 12))
        in_time = (1 + (1 - _FIRST_WAVE) * later_waves + _FIRST_WAVE * self._first_wave[end]) / 2
        rate = self.rates(in_time + 1e-9).astype(np.float32)[self._mat]

        # For an arrival that was seen, the time is known and needs no forecast.
        ramp_left = (end + 1 - self._arrived) / (ramp + 1)
        recorded = np.where(ramp_left > 0, np.minimum(_FIRST_WAVE + (1 - _FIRST_WAVE) * ramp_left, 1), _STRAY)
        return float(np.log(np.where(self._seen, rate * recorded, 1 - rate * in_time)).sum(dtype=float))


def _ending_at(model: _Detection, at: float) -> tuple[float, float]:
    """Return the start and the ramp of the likeliest cut-off that ends at this time. A ramp needs clear evidence."""
    ramp = max(_RAMPS, key=lambda ramp: model.log_likelihood(at - ramp, ramp) - _MIN_LOG_LIKELIHOOD_RATIO * bool(ramp))
    return at - ramp, ramp


def _most_likely(model: _Detection, field: Field) -> tuple[float, float]:
    """Return the start and the ramp of the likeliest cut-off.

    With no sign of one the race may be over, and its last finish is then the cut-off. Otherwise the start is infinite.
    """
    # The cut-off ends at the latest time, unless a few are stray.
    latest_first = -np.sort(-np.fmax.reduce(field.since_gun)[field.last >= 0])
    ends = latest_first[[rank for rank in (0, 1, 3, 10, 30) if rank <= len(latest_first) // 100]]
    candidates = [(float(end) - ramp, ramp) for end in np.unique(ends) for ramp in _RAMPS]
    log_likelihoods = [model.log_likelihood(*candidate) for candidate in candidates]
    if max(log_likelihoods) > model.log_likelihood(1e12, 0) + _MIN_LOG_LIKELIHOOD_RATIO:
        return candidates[np.argmax(log_likelihoods)]
    if np.count_nonzero(field.seen[-1]) >= _LEAST_FINISHERS:
        return float(np.nanmax(field.since_gun[-1])), 0
    return math.inf, 0
