"""An emulator's coefficients, by least squares on the likelihood's gradient at some points."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.mixed.core import emulator as core
from fairjax.mixed.core.emulator import Emulator, Frame
from fairjax.mixed.core.priors import Priors, split
from fairjax.mixed.likelihood import jacobian

# With more parameters than this, the cubic has no terms in three different ones.
_FULL_CUBIC = 13
# The offsets that are tried, as multiples of a variance's posterior median.
_OFFSETS = np.geomspace(0.03, 30, 10)


class Points(NamedTuple):
    """Positions `x` and the likelihood's `gradient` [point, parameter], with the coefficients' posterior at each."""

    x: Floats
    gradient: Floats
    mean: Floats
    covariance: Floats


def fit_emulator(points: Points, particles: Floats, chart: Callable[[Floats], Floats], priors: Priors) -> Emulator:
    """Fit the gradients by least squares, with most weight where the `particles` say the posterior lies."""
    drawn, size, whitening = chart(particles), particles.shape[1], whitening_at(points.x, particles, priors)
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


def _offsets(points: Points, weight: Floats, chart: Callable[[Floats], Floats], priors: Priors, frame: Frame) -> Floats:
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


def _coefficients(points: Points, z: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Regress the coefficients' conditional mean and covariance on z, and return the emulator's last three parts."""
    base = np.linalg.cholesky(points.covariance[0])
    change, diagonal = np.linalg.solve(base, np.linalg.cholesky(points.covariance)), np.arange(len(base))
    change[:, diagonal, diagonal] = np.log(change[:, diagonal, diagonal])
    terms, size = core.regressors(z), z.shape[1]
    gram = (terms.T * weight) @ terms + np.diag(np.r_[0, np.full(size, 0.02), np.full(size, 0.02)])
    smoother = np.linalg.solve(gram, terms.T * weight)
    return smoother @ points.mean, base, np.tensordot(smoother, change, 1)


def unlogged(x: Floats, priors: Priors) -> tuple[Floats, Any]:
    """Return x with the SDs and the skew in place of their logs, and which coordinates [parameter] those are.

    Distances are measured so, because the log of an SD that may be zero has a long tail in which nothing changes.
    """
    sd, *_, skew = split(np.arange(x.shape[-1]), priors)
    logged = np.isin(np.arange(x.shape[-1]), np.r_[sd, skew])
    return np.where(logged, np.exp(x), x), logged


def whitening_at(x: Floats, particles: Floats, priors: Priors) -> Floats:
    """Return the matrices [point, parameter, parameter] that turn a gradient at each `x` into one per posterior SD."""
    (values, logged), spread = unlogged(x, priors), unlogged(particles, priors)[0]
    root: Any = np.linalg.qr(spread - spread.mean(axis=0), mode="r")
    return root / len(particles) ** 0.5 / np.where(logged, values, 1)[:, None]
