"""A distribution fitted to a posterior in a few dimensions, which can be drawn from and evaluated exactly."""

import math
from typing import NamedTuple

import numpy as np

from fairjax.arrays import Floats

_FREEDOM, _CELLS = 3, 512
_KNOTS = np.array([0.001, 0.01, 0.07, 0.25, 0.5, 0.75, 0.93, 0.99, 0.999])
# Past the outer knots the fitted log-density falls by at least this much an SD, for this many SDs.
_LEAST_SLOPE, _REACH = 0.5, 8
# Points count in the regression by this power of their weights: mostly the bulk, but the tails too.
_EMPHASIS = 0.4
_DEFENCES = (0.04, 0.15, 0.4)


class Proposal(NamedTuple):
    """Positions are `origin + scale @ w`, and w comes from a mixture.

    With the chance `defence` it is a multivariate t, whose tails outlast the posterior's. Otherwise its coordinates
    are independent: each is flat between its evenly spaced `edges`, with the `cumulative` probabilities there.
    """

    origin: Floats
    scale: Floats
    defence: float = 1.0
    edges: Floats = np.empty((0, 2))
    cumulative: Floats = np.empty((0, 2))

    def draw(self, random: np.random.Generator, count: int) -> Floats:
        """Independent positions [point, parameter]."""
        wide = random.random(count) < self.defence
        w = np.empty((len(self.origin), count))
        w[:, wide] = random.standard_normal((len(w), wide.sum())) / np.sqrt(
            random.chisquare(_FREEDOM, wide.sum()) / _FREEDOM
        )
        for row, edges, cumulative in zip(w, self.edges, self.cumulative, strict=False):
            row[~wide] = np.interp(random.random(count - wide.sum()), cumulative, edges)
        return self.origin + w.T @ self.scale.T

    def whiten(self, positions: Floats) -> Floats:
        """The coordinates w [parameter, point]."""
        return np.linalg.inv(self.scale) @ (positions - self.origin).T

    def log_density(self, positions: Floats) -> Floats:
        """Normalised, at each of the positions."""
        w, size = self.whiten(positions), len(self.origin)
        power = (_FREEDOM + size) / 2
        constant = math.lgamma(power) - math.lgamma(_FREEDOM / 2) - size / 2 * math.log(_FREEDOM * math.pi)
        wide, fitted = np.exp(constant - power * np.log1p((w**2).sum(axis=0) / _FREEDOM)), np.ones(len(positions))
        for row, edges, cumulative in zip(w, self.edges, self.cumulative, strict=False):
            heights, width = np.diff(cumulative, prepend=0, append=cumulative[-1]), edges[1] - edges[0]
            fitted *= heights[np.clip((row - edges[0]) / width + 1, 0, len(edges)).astype(int)] / width
        return np.log(self.defence * wide + (1 - self.defence) * fitted) - np.linalg.slogdet(self.scale).logabsdet


def normalised(log_weights: Floats) -> Floats:
    """Weights that add up to 1."""
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def fit_proposal(positions: Floats, log_density: Floats, weights: Floats) -> Proposal:
    """The proposal for a posterior known at weighted points.

    The log-density is regressed on a natural spline in each whitened coordinate. Its values are exact, so a few
    hundred points fit better than thousands would by their moments.
    """
    log_density, weights = log_density - log_density.max(), weights / weights.sum()
    # One heavy point would otherwise flatten the covariance.
    damped = np.minimum(weights, 0.4 / math.sqrt(len(weights)))
    damped /= damped.sum()
    origin = damped @ positions
    covariance = (positions - origin).T * damped @ (positions - origin)
    sd = np.sqrt(np.diagonal(covariance))
    # A symmetric root keeps the axes as close as they can be to the parameters' own, along which the skew lies.
    fitted = Proposal(origin, sd[:, None] * _power(covariance / np.outer(sd, sd), 0.5))

    def regress(w: Floats, *more: Floats) -> tuple[Floats, Floats]:
        knots = np.quantile(w, _KNOTS, axis=1, weights=damped, method="inverted_cdf").T + 1e-3 * _KNOTS
        terms = np.vstack([*_spline(w, knots), np.ones(len(damped)), *more]) * damped**_EMPHASIS
        return knots, np.linalg.solve(
            terms @ terms.T + 1e-9 * np.eye(len(terms)), terms @ (log_density * damped**_EMPHASIS)
        )

    # The coefficients of products show what correlation the noisy moments left, and turning the axes removes it.
    w, left, (first, second) = fitted.whiten(positions), np.eye(len(sd)), np.triu_indices(len(sd), 1)
    splines = len(sd) * (len(_KNOTS) - 1)
    left[first, second] = left[second, first] = -regress(w, w[first] * w[second])[1][splines + 1 :]
    fitted = fitted._replace(scale=fitted.scale @ _power(left, -0.5, least=0.25))
    knots, coefficients = regress(fitted.whiten(positions))

    edges = np.linspace(knots[:, 0] - _REACH, knots[:, -1] + _REACH, _CELLS + 1, axis=1)
    middles = (edges[:, 1:] + edges[:, :-1]) / 2
    inside = np.clip(middles, knots[:, :1], knots[:, -1:])
    heights, held = (
        np.vecmat(coefficients[:splines].reshape(len(sd), -1), _spline(at, knots)) for at in (middles, inside)
    )
    heights = np.minimum(heights, held - _LEAST_SLOPE * np.abs(middles - inside))
    cumulative = np.cumsum([np.r_[0, normalised(row)] for row in heights], axis=1)

    proposals = [Proposal(origin, fitted.scale, defence, edges, cumulative) for defence in _DEFENCES]
    scores = [weights @ np.exp(log_density - proposal.log_density(positions)) for proposal in proposals]
    return proposals[int(np.argmin(scores))]


def _spline(w: Floats, knots: Floats) -> Floats:
    """A natural cubic spline's basis [parameter, term, point] at w [parameter, point], without the constant."""
    beyond = np.maximum(w[:, None] - knots[..., None], 0)
    cubes = beyond * beyond * beyond
    cubes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[:, -1:] - knots[:, :-1])[..., None]
    return np.concatenate([w[:, None], cubes[:, :-1] - cubes[:, -1:]], axis=1)


def _power(matrix: Floats, exponent: float, least: float = 1e-8) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, least) ** exponent @ vectors.T
