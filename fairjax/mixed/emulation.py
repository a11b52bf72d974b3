"""Fitting an emulator of the likelihood, in rounds, until it predicts the true gradient at new posterior draws.

Its error is the root mean square of that misprediction, with each parameter in posterior SDs. For a posterior near to
normal, that bounds how many SDs a posterior mean can be off.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.inference.progress import ProgressBar
from fairjax.inference.threads import in_threads
from fairjax.mixed.core import emulator as core
from fairjax.mixed.core.emulator import Emulator, Frame
from fairjax.mixed.core.priors import Priors, split
from fairjax.mixed.design import Design
from fairjax.mixed.likelihood import jacobian
from fairjax.mixed.search import Mode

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
# With more parameters than this, the cubic has no terms in three different ones.
_FULL_CUBIC = 13
# The offsets that are tried, as multiples of a variance's posterior median.
_OFFSETS = np.geomspace(0.03, 30, 10)


class Emulation(NamedTuple):
    """An `emulator`, its `error` on new points, how many `points` it was fitted to, and their posterior `centre`."""

    emulator: Emulator
    error: float
    points: int
    centre: Floats


class _Points(NamedTuple):
    """Positions `x` and the likelihood's `gradient` [point, parameter], with the coefficients' posterior at each."""

    x: Floats
    gradient: Floats
    mean: Floats
    covariance: Floats


def emulate(mode: Mode, progress: bool = False) -> Emulation:
    """Fit the emulator around a posterior's mode. It depends on the data alone, and not on any seed."""
    likelihood, chart, size, random = mode.likelihood, mode.chart, len(mode.x), np.random.default_rng(0)
    priors, cost = chart.priors, likelihood.design.layout.cost * (1 if likelihood.design.normal else 3)

    def evaluate(x: Floats) -> _Points:
        point = likelihood.at(chart.parameters(x), mode.point.state, SWEEPS)
        done.append(None)
        bar.update("Mapping the likelihood", len(done), planned)
        return _Points(x, likelihood.gradient(point, chart.parameters, x), point.coefficients, point.covariance)

    def emulated(x: Floats) -> Floats:
        return core.log_likelihood(core.coordinates(chart.parameters(x), priors, emulator.frame), emulator)

    def trusted(x: Floats) -> Floats:
        """Return the emulated posterior's log-density, which is -inf far beyond the points."""
        near = (np.abs(x - known.x.mean(axis=0)) < _REACH * known.x.std(axis=0)).all(axis=1)
        return np.where(near, emulated(x) + chart.log_prior(x), -np.inf)

    gradient = likelihood.gradient(mode.point, chart.parameters, mode.x)
    points, done = [_Points(mode.x, gradient, mode.point.coefficients, mode.point.covariance)], [None]
    spread = random.multivariate_normal(0 * mode.x, mode.covariance, _PARTICLES, method="eigh")
    particles, count, error = mode.x + spread / np.maximum(spread.std(axis=0), 1), size + 2, np.inf
    enough = min(_ENOUGH_POINTS, _CHEAP / cost)
    with ProgressBar(progress) as bar:
        while True:
            planned = len(done) + count
            chosen = particles[random.choice(_PARTICLES, count, replace=False)]
            chosen[1::2] = _widened(chosen[1::2], particles, priors)
            new = in_threads(evaluate, chosen)
            if len(points) > 1:
                x, true, *_ = map(np.array, zip(*new[::2], strict=True))
                missed = jacobian(lambda each: emulated(each)[..., None], x)[..., 0] - true
                error = float(np.sqrt(np.mean((_whitening(x, particles, priors) @ missed[..., None]) ** 2)))
            points += [point for point in new if np.isfinite(point.gradient).all()]
            known = _Points(*map(np.array, zip(*points, strict=True)))
            emulator = _fit(known, particles, chart.parameters, priors)
            tired = error < LIMIT and len(done) * cost > _PATIENCE
            aim = np.interp(len(done), [0, _RISE], [AIM, LIMIT])
            if (error < aim and len(done) > enough) or tired or len(done) >= _MOST_POINTS:
                break
            particles = _move(particles, trusted, _MOVES[np.isfinite(error).item()], random)
            count = min(max(len(done) // 2, int(enough) // 2, 6), _MOST_POINTS // 4) // 2 * 2
    return Emulation(emulator, error, len(points), chart.parameters(particles.mean(axis=0)))


def placeholder(design: Design) -> tuple[Floats, Emulator]:
    """Return a start [1, parameter] and an emulator with a design's shapes, by which to compile its sampler."""
    size, priors = len(design.names), design.priors
    start = np.r_[priors.scale, 0 * priors.concentration, 1 + priors.shape_scale]
    frame = Frame(priors.scale**2, np.zeros(size), np.ones(size))
    frame = frame._replace(centre=core.coordinates(start, priors, frame), spread=np.full(size, 0.01))
    terms = np.zeros(size), -np.eye(size) / 2, np.zeros((size + 1,) * 3), np.zeros((len(core.POWERS), size))
    return start[None], Emulator(frame, *terms, None, None, None)


def _unlogged(x: Floats, priors: Priors) -> tuple[Floats, Any]:
    """Return x with the SDs and the skew in place of their logs, and which coordinates [parameter] those are.

    Distances are measured so, because the log of an SD that may be zero has a long tail in which nothing changes.
    """
    sd, *_, skew = split(np.arange(x.shape[-1]), priors)
    logged = np.isin(np.arange(x.shape[-1]), np.r_[sd, skew])
    return np.where(logged, np.exp(x), x), logged


def _whitening(x: Floats, particles: Floats, priors: Priors) -> Floats:
    """Return the matrices [point, parameter, parameter] that turn a gradient at each `x` into one per posterior SD."""
    (values, logged), spread = _unlogged(x, priors), _unlogged(particles, priors)[0]
    root: Any = np.linalg.qr(spread - spread.mean(axis=0), mode="r")
    return root / len(particles) ** 0.5 / np.where(logged, values, 1)[:, None]


def _widened(x: Floats, particles: Floats, priors: Priors) -> Floats:
    """Return points `x` [point, parameter] moved out from the particles' centre. An SD shrinks by 30% at most."""
    (values, logged), centre = _unlogged(x, priors), _unlogged(particles, priors)[0].mean(axis=0)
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


def _fit(points: _Points, particles: Floats, chart: Callable[[Floats], Floats], priors: Priors) -> Emulator:
    """Fit the gradients by least squares, with most weight where the `particles` say the posterior lies."""
    drawn, size, whitening = chart(particles), particles.shape[1], _whitening(points.x, particles, priors)
    # Only a point far out in a tail has a steep gradient, and there a small share of it is error enough.
    weight = 1 / (1 + ((whitening @ points.gradient[..., None]) ** 2).sum(axis=(1, 2)) / (4 * size + 8))
    frame = Frame(np.median(split(drawn, priors).sd ** 2, axis=0), np.zeros(size), np.ones(size))
    if len(weight) > 3 * size:
        frame = frame._replace(offset=_offsets(points, weight, chart, priors, frame))
    plain = core.coordinates(drawn, priors, frame)
    frame = frame._replace(centre=plain.mean(axis=0), spread=plain.std(axis=0))
    z = core.coordinates(chart(points.x), priors, frame)
    distance = np.einsum("pj,jk,pk->p", z, np.linalg.pinv(np.atleast_2d(np.corrcoef(plain.T))), z)
    weight /= 1 + (distance / (2 * size + 4)) ** 2
    whitening *= weight[:, None, None]
    chain_rule = whitening @ jacobian(lambda x: core.coordinates(chart(x), priors, frame), points.x)

    def scaled(gradients: Floats) -> Floats:
        """Turn gradients in z [point, parameter, term] into weighted rows of a regression."""
        return (chain_rule @ gradients).reshape(len(z) * size, -1)

    target = (whitening @ points.gradient[..., None]).ravel()
    rows, columns = np.tril_indices(size)
    terms = scaled(jacobian(lambda z: np.concatenate([z, z[..., rows] * z[..., columns]], axis=-1), z))
    solution, quadratic = np.linalg.lstsq(terms, target)[0], np.zeros((size, size))
    quadratic[rows, columns] = solution[size:] / 2
    values, vectors = np.linalg.eigh(quadratic + quadratic.T)
    linear, quadratic = solution[:size], vectors * np.minimum(values, 0) @ vectors.T
    left = target - scaled((linear + 2 * z @ quadratic)[..., None])[:, 0]

    triples = list(itertools.combinations_with_replacement(range(size + 1), 3))[1:]
    i, j, k = np.transpose([each for each in triples if size <= _FULL_CUBIC or len(set(each) - {0}) < 3])

    def bounded(z: Floats) -> Floats:
        t, extended = core.bent(z), core.with_one(core.bent(z))
        return np.concatenate(
            [extended[..., i] * extended[..., j] * extended[..., k], *(t**p for p in core.POWERS)], -1
        )

    solution, cubic = _ridge(scaled(jacobian(bounded, z)), left), np.zeros((size + 1,) * 3)
    cubic[i, j, k] = solution[: len(i)]
    given = _coefficients(points, z, weight)
    return Emulator(frame, linear, quadratic, cubic, solution[len(i) :].reshape(-1, size), *given)


def _offsets(
    points: _Points, weight: Floats, chart: Callable[[Floats], Floats], priors: Priors, frame: Frame
) -> Floats:
    """Return for each variance the multiple of its offset in `frame` that makes its gradient most nearly linear."""
    parameters, offsets = chart(points.x), frame.offset.copy()
    terms, sd = core.with_one(core.coordinates(parameters, priors, frame)), split(parameters, priors).sd
    for index, (own, gradient) in enumerate(zip(sd.T, points.gradient.T, strict=False)):
        misfits, candidates = [], offsets[index] * _OFFSETS
        for offset in candidates:
            # The gradient in the SD is that in the coordinate, times the coordinate's derivative.
            terms[:, 1 + index] = coordinate = np.cbrt(offset / (own**2 + offset))
            rows, target = terms * (weight * coordinate**4 * own)[:, None], weight * gradient / own
            misfits.append(np.linalg.norm(target - rows @ np.linalg.lstsq(rows, target)[0]))
        offsets[index] = candidates[np.argmin(misfits)]
        terms[:, 1 + index] = np.cbrt(offsets[index] / (own**2 + offsets[index]))
    return offsets


def _ridge(terms: Floats, target: Floats) -> Floats:
    """Return the ridge regression whose penalty is best by generalised cross-validation."""
    values, vectors = np.linalg.eigh(terms.T @ terms)
    projected, penalties = vectors.T @ (terms.T @ target), values[-1] * np.logspace(-8, 0, 17)[:, None]
    solutions = projected / (values + penalties)
    squares = target @ target - (solutions * (2 * projected - values * solutions)).sum(axis=1)
    # Counting each degree of freedom 1.4 times guards against too little smoothing (Kim and Gu 2004).
    freedom = np.maximum(len(target) - 1.4 * (values / (values + penalties)).sum(axis=1), 1e-9)
    return vectors @ solutions[np.argmin(np.maximum(squares, 1e-12 * target @ target) / freedom**2)]


def _coefficients(points: _Points, z: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Regress the coefficients' conditional mean and covariance on z, and return the emulator's last three parts."""
    base = np.linalg.cholesky(points.covariance[0])
    change, diagonal = np.linalg.solve(base, np.linalg.cholesky(points.covariance)), np.arange(len(base))
    change[:, diagonal, diagonal] = np.log(change[:, diagonal, diagonal])
    terms, size = core.regressors(z), z.shape[1]
    gram = (terms.T * weight) @ terms + np.diag(np.r_[0, np.full(size, 0.02), np.full(size, 0.02)])
    smoother = np.linalg.solve(gram, terms.T * weight)
    return smoother @ points.mean, base, np.tensordot(smoother, change, 1)
