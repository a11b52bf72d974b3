"""The likelihood of a model's parameters, with every effect integrated out, and its gradient.

The gradient is the posterior expectation of the complete data's (Fisher's identity), so it needs only the effects'
second moments. With Student-t or skewed residuals both are those of expectation propagation.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.inference import compilation
from fairjax.mixed.core import conditional, iterative, residuals
from fairjax.mixed.core.priors import Covariances, covariances
from fairjax.mixed.core.residuals import Cavity, Mixture, Sites
from fairjax.mixed.design import Design

_STEP = 1e-5


class State(NamedTuple):
    """What one evaluation hands to the next, on the device: the `sites`, and two parts of the `Moments`."""

    sites: Sites
    shared_variance: Any = None
    start: Any = None


class Point(NamedTuple):
    """The model at one vector of `parameters`.

    Attributes:
        parameters: [parameter].
        log_likelihood: The value, or NaN if conjugate gradients started from an earlier solution.
        error: The standard error of that value, which conjugate gradients estimate from random probes.
        slopes: The gradient in the covariances, and in the residuals' mixture.
        coefficients: Their posterior mean [coefficient].
        covariance: Their posterior covariance [coefficient, coefficient].
        state: Where to start an evaluation nearby.
        cavity: Each row's cavity [chunk, row], on the device.
    """

    parameters: Floats
    log_likelihood: float
    error: float
    slopes: tuple[Covariances, Mixture]
    coefficients: Floats
    covariance: Floats
    state: State
    cavity: Cavity


def in_float64() -> Any:
    """Return a context in which programs have float64: the default device, or beside a TPU the host's CPU."""
    return contextlib.nullcontext() if devices.default_precision() == "float64" else devices.host_cpu()


def jacobian(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """Return the derivatives [..., coordinate, value] at `x` [..., coordinate], by central differences."""
    steps = _STEP * np.eye(x.shape[-1])
    return (function(x[..., None, :] + steps) - function(x[..., None, :] - steps)) / (2 * _STEP)


class Likelihood:
    """A design's rows on the device, and the programs that evaluate its likelihood. Any thread may call them."""

    def __init__(self, design: Design, sites: Sites | None = None) -> None:
        """Move the rows to the device, with the `sites` [row] of an earlier fit if there are any."""
        self.design, sums = design, design.sums(sites)
        with in_float64():
            # The sites start as the data, so those need to be moved only once.
            placed = compilation.to_device(sums._replace(sites=Sites(None, None)), "float64")
            own = placed.data if sites is None else compilation.to_device(sums.sites, "float64")
        self.sums = placed._replace(sites=own)
        self.normal, self.cost = design.normal, design.layout.cost * (1 if design.normal else 3)

    def run(self, program: Callable[..., Any], sites: Sites, *arguments: Any) -> Any:
        """Return `program(sums, *arguments)` with these `sites`, on the device."""
        with in_float64():
            return compilation.run_on_device(program, (), "float64", self.sums._replace(sites=sites), *arguments)

    def at(self, parameters: Floats, state: State | None = None, sweeps: int = 0, value: bool = False) -> Point:
        """Evaluate the model.

        Args:
            parameters: [parameter].
            state: That of an evaluation nearby.
            sweeps: How many times to update the sites first, unless the residuals are normal.
            value: Whether the log-likelihood is needed even from conjugate gradients, which must then start afresh.
        """
        design, nesting = self.design, self.design.layout.sums.nesting
        prior, mixture = covariances(parameters, design.priors), residuals.mixture(parameters, design.priors)
        zeros = None if nesting is None else np.zeros(np.add(nesting.probes.shape, (0, 1)))
        if sweeps and not design.normal:
            sites, variance, start = state or self.at(parameters).state
            sites, start = self.run(conditional.propagate, sites, prior, mixture, variance, start, np.int32(sweeps))
        else:
            sites, _, start = state or State(self.sums.sites, None, zeros)
        found = self.run(conditional.moments, sites, prior, zeros if value else start)
        shared, covariance, partners, own, residual, deviance = compilation.to_host(found[:6])

        log_likelihood, error, start = -(deviance + len(design.y) * math.log(2 * math.pi)) / 2, 0.0, None
        if nesting is not None:
            start, solution = found.solution.x, compilation.to_host(found.solution._replace(x=None))
            more, error = _log_determinant(solution, nesting.probes, len(covariance)) if value else (np.nan, np.nan)
            log_likelihood -= more / 2
            own = own if solution.steps < iterative.MAX_STEPS else np.nan * own
        in_residual, in_mixture = residual / (2 * prior.residual), Mixture(*np.zeros((3, len(mixture.mean))))
        if not design.normal:
            more, in_mixture = compilation.to_host(
                self.run(conditional.correction, sites, prior, mixture, found.cavity)
            )
            log_likelihood, in_residual = log_likelihood + more, 0.0

        mean = shared[-len(covariance) :]
        in_coefficients = ((mean**2 + np.diagonal(covariance)) / prior.coefficients - 1) / (2 * prior.coefficients)
        in_root = np.linalg.solve(prior.root.T, self._excess(own, shared, partners))
        slopes = Covariances(in_coefficients, in_root, in_residual), in_mixture
        state = State(sites, found.shared_variance, start)
        moments = design.priors.mean + mean, covariance
        return Point(parameters, float(log_likelihood), error / 2, slopes, *moments, state, found.cavity)

    def times_precision(self, point: Point, values: Floats) -> Floats:
        """Multiply `values` [row] by the precision of the point's sites, with every effect integrated out."""
        layout, (sites, _, start) = self.design.layout, point.state
        prior = covariances(point.parameters, self.design.priors)
        fresh = None if start is None else np.c_[np.zeros(len(start)), np.asarray(start)[:, 1:]]
        cavity = self.run(conditional.moments, sites._replace(y=layout.in_chunks(values)), prior, fresh).cavity
        mean, variance, weight = map(layout.in_rows, compilation.to_host((*cavity, sites.weight)))
        return (values - mean) / (variance + prior.residual / weight)

    def gradient(self, point: Point, chart: Callable[[Floats], Floats], x: Floats) -> Floats:
        """Return the log-likelihood's gradient in coordinates `x`, from which `chart` gives the point's parameters."""

        def flattened(nearby: Floats) -> Floats:
            parameters, priors = chart(nearby), self.design.priors
            parts = *covariances(parameters, priors), *residuals.mixture(parameters, priors)
            return np.hstack([part.reshape(len(nearby), -1) for part in parts])

        return jacobian(flattened, x) @ np.concatenate([np.ravel(part) for group in point.slopes for part in group])

    def _excess(self, own: Floats, shared: Floats, partners: Floats) -> Floats:
        """Return the sum over each factor's levels of E[u u'] less the identity, as one matrix [column, column]."""
        matrices, start = self.design.matrices, len(own)
        excess = np.zeros((len(matrices.columns),) * 2)
        excess[:start, :start] = own
        for factor in matrices.factors[1:]:
            size, first = len(factor.columns), matrices.spans[factor.columns[0]].start
            span = slice(first, first + size * factor.levels)
            mean, covariance = shared[span].reshape(size, -1), partners[:size, span].reshape(size, size, -1)
            block = (covariance - np.eye(size)[..., None]).sum(axis=-1)
            excess[start : start + size, start : start + size] = mean @ mean.T + (block + block.T) / 2
            start += size
        return excess


def _log_determinant(solution: iterative.Solution, probes: Floats, fixed: int) -> tuple[float, float]:
    """Estimate log det(T' precision T) by stochastic Lanczos quadrature, and give the standard error too."""
    terms = []
    for lengths, ratios, probe in zip(solution.lengths.T[1:], solution.ratios.T[1:], probes.T, strict=True):
        alpha = lengths[lengths > 0]
        beta = ratios[: len(alpha) - 1]
        off = np.sqrt(beta) / alpha[:-1]
        values, vectors = np.linalg.eigh(np.diag(1 / alpha + np.r_[0, beta / alpha[:-1]]) + np.diag(off, -1))
        terms.append(probe @ probe * vectors[0] ** 2 @ np.log(values))
    each = round(np.abs(probes[:, 0]).max() ** -2)
    by_column = np.reshape(terms[:-fixed], (-1, each))
    return float(np.sum(terms)), float(np.sqrt(each * by_column.var(axis=1, ddof=1).sum()))
