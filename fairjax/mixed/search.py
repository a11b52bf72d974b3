"""The search for REML's estimates, or for the posterior's mode, by BFGS.

It uses gradients alone, since conjugate gradients give those more cheaply and more exactly than values.
"""

import functools
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference.progress import ProgressBar
from fairjax.mixed.core.priors import FLAT, Priors, log_prior, split, variances
from fairjax.mixed.design import Design
from fairjax.mixed.likelihood import Likelihood, jacobian

_MAX_STEPS, _BACKFITS, _SWEEPS, _LAST_SWEEPS = 150, 5, 3, 8
# In standard errors, how near the top a search stops. The posterior's emulator finds its own centre afterwards.
_NEAR_FOR_POSTERIOR, _NEAR_IF_PROBED, _NEAR_FOR_REML, _AT_THE_TOP = 0.4, 0.05, 0.03, 1e-4
# REML also goes on until each SD is known to this share of itself. Under this share of its unit, an SD is zero.
_DIGITS, _ZERO = 1e-4, 3e-3
# A residual SD under this share of the response's is rounding error.
_EXACT = 1e-4
_FIRST_NU, _FIRST_SKEW = 6.0, 1.0


class Chart(NamedTuple):
    """Coordinates x [..., parameter] without bounds, in which a likelihood is not far from quadratic.

    For a posterior they are logs and inverse tanhs. For REML an SD is `unit * sinh(x)` and a correlation `sin(x)`, so
    that a singular fit is an ordinary point.
    """

    priors: Priors
    unit: Floats

    def parameters(self, x: Floats) -> Floats:
        """Return the parameters [..., parameter]."""
        sd, partial, nu, skew = split(x, self.priors)
        if self.priors.family != FLAT:
            return np.concatenate([np.exp(sd), np.tanh(partial), 1 + np.exp(nu), np.exp(skew)], axis=-1)
        # An SD that passes through zero turns its correlations round.
        signs = np.copysign(1, sd) @ self.priors.weights.random.T
        turned = np.einsum("...j,cjk,...k->...c", signs, self.priors.placement, signs)
        return np.concatenate([self.unit * np.abs(np.sinh(sd)), turned * np.sin(partial)], axis=-1)

    def log_prior(self, x: Floats) -> Floats:
        """Return the prior's log-density [...] in these coordinates, or 0 for REML."""
        sd, partial, nu, skew = split(x, self.priors)
        slopes = np.concatenate([sd, -2 * np.logaddexp(partial, -partial), nu, skew], axis=-1)
        return (self.priors.family != FLAT) * (log_prior(self.parameters(x), self.priors) + slopes.sum(axis=-1))


class MarginalLikelihood(Protocol):
    """What the search and the emulator need of a model whose effects are integrated out, as `Likelihood` has it."""

    @property
    def cost(self) -> float:
        """Roughly the seconds that an evaluation takes on one core."""

    @property
    def normal(self) -> bool:
        """Whether the residuals are normal, so that there are no sites to update."""

    def at(self, parameters: Floats, state: Any = None, sweeps: int = 0) -> Any:
        """Return a point with the `parameters`, the `coefficients`, their `covariance`, and a `state`."""

    def gradient(self, point: Any, chart: Callable[[Floats], Floats], x: Floats) -> Floats:
        """Return the gradient in coordinates `x`, from which `chart` gives the point's parameters."""


Searched = TypeVar("Searched", bound=MarginalLikelihood)
Evaluation = TypeVar("Evaluation")


class Mode(NamedTuple, Generic[Searched, Evaluation]):
    """Where a search ended.

    Attributes:
        likelihood: What was searched.
        chart: The coordinates.
        x: The position [parameter].
        point: The model there.
        covariance: BFGS's estimate of the posterior's covariance in x [parameter, parameter].
        converged: Whether this is the top.
    """

    likelihood: Searched
    chart: Chart
    x: Floats
    point: Evaluation
    covariance: Floats
    converged: bool

    @property
    def estimates(self) -> Floats:
        """The parameters, with an SD that is zero to within the search's accuracy set to zero."""
        vanished = np.zeros(len(self.x), bool)
        vanished[: len(self.chart.unit)] = np.abs(self.x[: len(self.chart.unit)]) < _ZERO
        return np.where(vanished & (self.chart.priors.family == FLAT), 0, self.chart.parameters(self.x))


def find_mode(design: Design, progress: bool = False) -> Mode:
    """Climb from moment estimates to the highest point nearby."""
    near = _NEAR_FOR_POSTERIOR if not design.reml else _NEAR_IF_PROBED if design.layout.sums.nesting else _NEAR_FOR_REML
    digits = _DIGITS if near == _NEAR_FOR_REML else np.inf
    check = functools.partial(_require_noise, design)
    return climb(Likelihood(design), *_start(design), check, progress, near=near, digits=digits)


def climb(
    likelihood: Searched,
    chart: Chart,
    x: Floats,
    information: Floats,
    check: Callable[[Floats], None],
    progress: bool,
    *,
    near: float = _NEAR_FOR_POSTERIOR,
    digits: float = np.inf,
) -> Mode[Searched, Any]:
    """Climb to the highest point nearby.

    Args:
        likelihood: What to search, together with the chart's prior.
        chart: The coordinates.
        x: The start [parameter].
        information: Roughly the Fisher information there [parameter].
        check: It is given the parameters at each step, and raises an error if they show that the data is at fault.
        progress: Whether a long search shows a progress bar.
        near, digits: The search stops when its next step is under `near` standard errors, and under `digits` in x.
    """

    def evaluate(at: Floats, nearby: Any, sweeps: int) -> tuple[Any, Floats]:
        point = likelihood.at(chart.parameters(at), nearby and nearby.state, sweeps)
        prior = jacobian(lambda each: chart.log_prior(each)[..., None], at)[:, 0]
        return point, likelihood.gradient(point, chart.parameters, at) + prior

    (point, gradient), hessian, longest = evaluate(x, None, 2 * _SWEEPS), np.diag(information), 1.0
    with ProgressBar(progress) as bar:
        first = None
        for _ in range(_MAX_STEPS):
            check(point.parameters)
            step = np.linalg.solve(hessian, gradient)
            distance = np.sqrt(gradient @ step)
            converged = distance < _AT_THE_TOP or (distance < near and np.abs(step).max() < digits)
            if converged or not np.isfinite(distance):
                break
            first = first or distance
            bar.update("Searching", int(100 * np.log(first / distance) / np.log(max(first / near, 2))), 100)

            step *= min(longest / np.abs(step).max(), 1)
            there, slope = evaluate(x + step, point, _SWEEPS)
            if not np.isfinite(slope).all():
                longest /= 4
                continue
            hessian = _updated(hessian, step, gradient - slope)
            if (gradient + slope) @ step > 0:  # by the trapezoid rule, the step went uphill
                x, point, gradient = x + step, there, slope
            elif not likelihood.normal:  # the sites may have lagged, and spoilt the gradient here
                point, gradient = evaluate(x, point, _SWEEPS)
    if not likelihood.normal:
        point = likelihood.at(point.parameters, point.state, _LAST_SWEEPS)
    return Mode(likelihood, chart, x, point, np.linalg.inv(hessian), bool(converged))


def _updated(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """Return BFGS's update, with Powell's damping, which keeps it positive definite without a line search."""
    expected = hessian @ step
    curvature, found = step @ expected, step @ change
    if found < 0.2 * curvature:
        change = expected + 0.8 * curvature / (curvature - found) * (change - expected)
    return hessian + np.outer(change, change) / (step @ change) - np.outer(expected, expected) / curvature


def _require_noise(design: Design, parameters: Floats) -> None:
    if variances(parameters, design.priors).residual < (_EXACT * design.y.std()) ** 2 * design.weight.mean():
        raise InputError(
            "The results follow exactly from the model's terms, so nothing shows how much a result varies. Check that "
            "they are results, and not predictions or copies."
        )


def _start(design: Design) -> tuple[Chart, Floats, Floats]:
    """Return the chart, a position near the mode, and roughly the Fisher information [parameter] there."""
    priors, rows = design.priors, len(design.y)
    variance, noise, counts, residual, freedom, coefficients = _backfit(design)
    weights, of_residual = priors.weights.random, priors.weights.residual
    shares = weights / np.maximum(weights.sum(axis=0), 1)
    own = (priors.weights.coefficients.sum(axis=0) > 0) * (coefficients**2 @ priors.weights.coefficients + residual)
    sd = np.sqrt(variance @ shares + residual * of_residual + own)
    unit = np.sqrt(noise @ shares + 1e-4 * residual * of_residual + own)
    information = 2 * (counts @ weights + freedom * of_residual)

    linked = np.einsum("cjk,jk->c", priors.placement, np.minimum.outer(counts, counts))
    shapes = len(priors.shape_scale)
    if design.reml:
        x = np.arcsinh(sd / unit)
        return Chart(priors, unit), np.r_[x, 0 * linked], np.r_[information / np.tanh(x) ** 2, linked] + 0.5
    x = np.r_[
        np.log(sd * (1 - 0.2 * of_residual * bool(shapes))), 0 * linked, np.log([_FIRST_NU - 1, _FIRST_SKEW])[:shapes]
    ]
    return Chart(priors, unit), x, np.r_[information, linked, np.full(shapes, 0.04 * rows)] + 2


def _backfit(design: Design) -> tuple[Floats, Floats, Floats, float, float, Floats]:
    """Estimate the variances by fitting each column in turn to what the others leave, with MacKay's update.

    Returns:
        For each random column: its variance, the sampling variance of a typical level, and the number of levels that
        its variance is worth. Then the residual's variance and degrees of freedom, and the coefficients.
    """
    (fixed, factors), weight = design.matrices, design.weight
    columns = [(factor.codes, z, weight * z, factor.levels) for factor in factors for z in factor.values]
    sizes = [np.bincount(codes, weighted * z, levels) for codes, z, weighted, levels in columns]
    gram = (fixed.T * weight) @ fixed
    coefficients = np.linalg.lstsq(gram, (weight * design.y) @ fixed)[0]
    left = design.y - fixed @ coefficients
    residual = max(np.mean(weight * left**2), 1e-12 * np.mean(weight * design.y**2)) / 2
    typical = np.array([size @ size / max(size.sum(), 1e-300) for size in sizes]) + 1e-300
    variance = residual * len(left) / np.array([size.sum() + 1e-300 for size in sizes]) / len(columns)
    absent = design.priors.weights.random.sum(axis=1) == 0
    variance, counts = np.where(absent, design.priors.fixed.random, variance), np.zeros(len(columns))
    effects = [np.zeros(len(size)) for size in sizes]
    for _ in range(_BACKFITS):
        used = fixed.shape[1]
        for index in np.argsort([len(size) for size in sizes], kind="stable"):
            (codes, z, weighted, levels), size, old = columns[index], sizes[index], effects[index]
            gain = variance[index] / (size * variance[index] + residual)
            effects[index] = gain * (np.bincount(codes, weighted * left, levels) + size * old)
            left -= z * (effects[index] - old)[codes]
            used, counts[index] = used + gain @ size, np.sum((gain * size) ** 2)
            if not absent[index]:
                variance[index] = max(effects[index] @ effects[index] / (gain @ size), 0.1 * residual / typical[index])
        freedom = max(len(left) - used, 0.2 * len(left))
        residual = max(left @ (weight * left) / freedom, 0.01 * residual)
    return variance, residual / typical, counts, residual, freedom, coefficients - design.priors.mean
