"""Fitting an emulator of the likelihood, in rounds, until it predicts the true gradient at new posterior draws.

Its error is the root mean square of that misprediction, with each parameter in posterior SDs. For a posterior near to
normal, that bounds how many SDs a posterior mean can be off.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.inference.progress import ProgressBar
from fairjax.inference.threads import in_threads
from fairjax.mixed.core import emulator as core
from fairjax.mixed.core.emulator import Emulator, Frame
from fairjax.mixed.core.priors import Priors
from fairjax.mixed.likelihood import Point, jacobian
from fairjax.mixed.regression import Points, fit_emulator, unlogged, whitening_at
from fairjax.mixed.search import Chart, Mode

# The error at which to stop, and the most that a converged fit may have. Further points gain less and less, so the
# first rises to the second over this many.
AIM, LIMIT, _RISE = 0.2, 0.5, 200
# The evaluations to make at most, whose rough cost may add up to this many seconds once the error is within the limit.
_MOST_POINTS, _PATIENCE = 400, 20.0
_PARTICLES = 128
# The particles stay within this many SDs of the points that have been evaluated.
_REACH = 6
# The moves for each parameter: from the search's rough covariance, and from one emulator's posterior to the next.
_MOVES = 12, 4
# However small the error, there are this many points, unless they would take over this many seconds in all.
_ENOUGH_POINTS, _CHEAP = 90, 0.25
# Every other point is this many times as far from the centre as a posterior draw, so that the tails are known too.
_WIDENING = 1.4
# The sites start from the mode's, and are updated this many times at each point.
SWEEPS = 6


class Emulation(NamedTuple):
    """An `emulator`, its `error` on new points, how many `points` it was fitted to, and their posterior `centre`."""

    emulator: Emulator
    error: float
    points: int
    centre: Floats


def emulate(mode: Mode, progress: bool = False) -> Emulation:
    """Fit the emulator around a posterior's mode. It depends on the data alone, and not on any seed.

    An ensemble of particles follows the posterior of each round's emulator, and gives the next round's points.
    """
    cost, chart, random = mode.likelihood.cost, mode.chart, np.random.default_rng(0)
    enough = min(_ENOUGH_POINTS, _CHEAP / cost)
    spread = random.multivariate_normal(0 * mode.x, mode.covariance, _PARTICLES, method="eigh")
    particles = mode.x + spread / np.maximum(spread.std(axis=0), 1)

    points, emulator, error, tried, count = [_point(mode, mode.x, mode.point)], None, np.inf, 1, len(mode.x) + 2
    with ProgressBar(progress) as bar:
        while True:
            chosen = particles[random.choice(_PARTICLES, count, replace=False)]
            chosen[1::2] = _widened(chosen[1::2], particles, chart.priors)
            new, tried = _evaluate(mode, chosen, bar), tried + count
            if emulator is not None:
                error = _error(emulator, chart, _stacked(new[::2]), particles)
            points += [point for point in new if np.isfinite(point.gradient).all()]
            known = _stacked(points)
            emulator = fit_emulator(known, particles, chart.parameters, chart.priors)

            accurate = tried > enough and error < np.interp(tried, [0, _RISE], [AIM, LIMIT])
            if accurate or (error < LIMIT and tried * cost > _PATIENCE) or tried >= _MOST_POINTS:
                return Emulation(emulator, error, len(points), chart.parameters(particles.mean(axis=0)))
            log_density = functools.partial(_trusted_density, emulator, chart, known.x)
            particles = _move(particles, log_density, _MOVES[math.isfinite(error)], random)
            count = min(max(tried // 2, int(enough) // 2, 6), _MOST_POINTS // 4) // 2 * 2


def _point(mode: Mode, x: Floats, at: Point) -> Points:
    return Points(x, mode.likelihood.gradient(at, mode.chart.parameters, x), at.coefficients, at.covariance)


def _stacked(points: list[Points]) -> Points:
    return Points(*map(np.array, zip(*points, strict=True)))


def _evaluate(mode: Mode, positions: Floats, bar: ProgressBar) -> list[Points]:
    """Evaluate the likelihood at some `positions` [point, parameter], side by side."""
    finished = itertools.count(1)

    def one(x: Floats) -> Points:
        point = _point(mode, x, mode.likelihood.at(mode.chart.parameters(x), mode.point.state, SWEEPS))
        bar.update("Mapping the likelihood", next(finished), len(positions))
        return point

    return in_threads(one, list(positions))


def _emulated(emulator: Emulator, chart: Chart, x: Floats) -> Floats:
    """Return the emulated log-likelihood [...] at x [..., parameter]."""
    return core.log_likelihood(core.coordinates(chart.parameters(x), chart.priors, emulator.frame), emulator)


def _error(emulator: Emulator, chart: Chart, new: Points, particles: Floats) -> float:
    """Return the emulator's error at some `new` points."""
    missed = jacobian(lambda x: _emulated(emulator, chart, x)[..., None], new.x) - new.gradient[..., None]
    return float(np.sqrt(np.mean((whitening_at(new.x, particles, chart.priors) @ missed) ** 2)))


def _trusted_density(emulator: Emulator, chart: Chart, known: Floats, x: Floats) -> Floats:
    """Return the emulated posterior's log-density at x [particle, parameter], or -inf far from the `known` points."""
    near = (np.abs(x - known.mean(axis=0)) < _REACH * known.std(axis=0)).all(axis=1)
    return np.where(near, _emulated(emulator, chart, x) + chart.log_prior(x), -np.inf)


def placeholder(priors: Priors) -> tuple[Floats, Emulator]:
    """Return a start [1, parameter] and an emulator with the priors' shapes, by which to compile its sampler."""
    start = np.r_[priors.scale, 0 * priors.concentration, 1 + priors.shape_scale]
    size = len(start)
    frame = Frame(priors.scale**2, np.zeros(size), np.ones(size))
    frame = frame._replace(centre=core.coordinates(start, priors, frame), spread=np.full(size, 0.01))
    terms = np.zeros(size), -np.eye(size) / 2, np.zeros((size + 1,) * 3), np.zeros((len(core.POWERS), size))
    return start[None], Emulator(frame, *terms, None, None, None)


def _widened(x: Floats, particles: Floats, priors: Priors) -> Floats:
    """Return points `x` [point, parameter] moved out from the particles' centre. An SD shrinks by 30% at most."""
    (values, logged), centre = unlogged(x, priors), unlogged(particles, priors)[0].mean(axis=0)
    moved = centre + _WIDENING * (values - centre)
    return np.where(logged, np.log(np.maximum(moved, np.abs(values) * 0.7)), moved)


def _move(
    particles: Floats, log_density: Callable[[Floats], Floats], moves: int, random: np.random.Generator
) -> Floats:
    """Move an ensemble [particle, parameter] towards a density, by differential evolution (ter Braak 2006)."""
    (count, size), height = particles.shape, log_density(particles)
    for _ in range(moves * (size + 2)):
        apart = particles[random.permutation(count)] - particles[random.permutation(count)]
        offered = particles + apart * (random.uniform(0.3, 2.2, (count, 1)) / size**0.5)
        with np.errstate(all="ignore"):
            taken = (there := log_density(offered)) - height > -random.exponential(size=count)
        particles, height = np.where(taken[:, None], offered, particles), np.where(taken, there, height)
    return particles
