"""Rows that lie far from what the others predict, and that move the answer by themselves.

These are the case-deletion diagnostics of a linear mixed model, at given SDs. With P the precision of all times,
g = P y and c = diag(P), row i's studentised residual is g[i] / sqrt(c[i]). Deleting it changes a coefficient
whose estimate is u'y by u[i] g[i] / c[i].
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fairjax.arrays import Floats, Integers
from fairjax.mixed.design import Design
from fairjax.mixed.sums import as_matrix

# An outlier has a studentised residual over this, as one valid row in a thousand does. It is set aside if it moves the
# effect by this many posterior SDs.
_OUTLIER, _INFLUENTIAL = 3.3, 0.25
# A gross outlier's is over this, and it is set aside if it raises the residual SD by this share.
_GROSS, _INFLATION = 6.0, 0.03
# Only the rows with the largest residuals given their athlete alone are examined in full.
_EXAMINED = 2000


class Deletions(NamedTuple):
    """For some `rows`: the externally studentised `residual`, and the effect's `shift` in posterior SDs."""

    rows: Integers
    residual: Floats
    shift: Floats


def outliers(design: Design, sd: Floats) -> Integers:
    """Return the positions of the rows to set aside next, given the estimated `sd` of each of `design.sds`.

    A paper's model loses only gross outliers, so that it reproduces the paper. An outlier makes its neighbours look odd
    too, so only the worst row of any athlete or race is given, and the caller asks again without those.
    """
    found, count = deletions(design, sd), len(design.response)
    size, freedom = np.abs(found.residual), max(count - len(design.observed.labels["athlete"]), 3)
    t_correction = 1 + 2.5 / freedom  # as Student's t is than the normal
    flagged = (size > _GROSS * t_correction) & (size**2 / (2 * count) > _INFLATION)
    if design.model.kind == "default" and not flagged.any():
        flagged = (size > _OUTLIER * t_correction) & (np.abs(found.shift) > _INFLUENTIAL)
    rows = found.rows[flagged][np.argsort(-size[flagged], kind="stable")]
    for factor in ("athlete", "race"):
        if len(design.observed.labels[factor]) > 1:
            rows = rows[np.sort(np.unique(design.observed.codes[factor][rows], return_index=True)[1])]
    return rows


def deletions(design: Design, sd: Floats) -> Deletions:
    """Work out what deleting each of the likeliest outliers would do, given the `sd` of each of `design.sds`."""
    data, priors = design.data, design.priors
    shared_variance, athlete_variance, residual = (
        fixed + weights @ sd**2 for fixed, weights in zip(priors.fixed, priors.weights, strict=True)
    )
    matrix = as_matrix(data.column, data.value, design.columns)
    # Each shared effect is scaled by its prior SD, so that the effects' prior precision is the identity.
    response, scaled = data.y - matrix @ priors.mean, matrix @ sparse.diags_array(np.sqrt(shared_variance))
    root = _athlete_root(data.who, data.z, athlete_variance, residual)

    def times_precision(values: Any) -> Any:
        """Multiply `values` [row] by the precision of the times, conditional on the shared effects."""
        return values / residual - root @ (root.T @ values)

    # The posterior covariance of the shared effects, and from it g = P y.
    projected = root.T @ scaled
    precision = np.eye(design.columns) + (scaled.T @ scaled / residual - projected.T @ projected).toarray()
    covariance = _equilibrated_inverse(precision)
    weighted_residuals = times_precision(response - scaled @ (covariance @ (scaled.T @ times_precision(response))))

    # c = diag(P) is worked out only for the rows whose conditional residuals are largest.
    diagonal = 1 / residual - root.multiply(root).sum(axis=1)
    rows = np.argsort(-(weighted_residuals**2) / np.maximum(diagonal, 1e-300))[:_EXAMINED]
    loadings = (scaled[rows] / residual - root[rows] @ projected).toarray()
    weights = loadings @ covariance
    precision_diagonal = np.maximum(diagonal[rows] - np.sum(weights * loadings, axis=1), 1e-9 * diagonal[rows] + 1e-300)
    internal = weighted_residuals[rows] / np.sqrt(precision_diagonal)
    # The SDs were estimated with the row, and without it they would all be smaller by this factor.
    squares = response @ weighted_residuals
    shrinkage = np.sqrt(
        np.maximum(squares - internal**2, 1e-9 * squares) / (len(response) - design.spans["fixed"].stop)
    )
    shift = weights[:, 1] * weighted_residuals[rows] / precision_diagonal / np.sqrt(covariance[1, 1])
    return Deletions(rows, internal / shrinkage, shift / shrinkage)


def _equilibrated_inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix after scaling it to a unit diagonal, which keeps the inverse accurate."""
    scales = np.diagonal(matrix) ** -0.5
    return scales[:, None] * np.linalg.inv(scales[:, None] * matrix * scales) * scales


def _athlete_root(athlete: Integers, z: Floats, variances: Floats, residual: float) -> Any:
    """Return the sparse R [row, 2 athlete] for which I / residual - R R' is the precision given the shared effects.

    Args:
        athlete: The number of each row's athlete [row].
        z: The coded treatment [row].
        variances: The variances of an athlete's intercept and slope [2].
        residual: The residual variance.
    """
    columns = np.array([np.ones(len(z)), z]) * np.sqrt(variances / residual)[:, None]
    first, cross, second = (np.bincount(athlete, columns[i] * columns[j])[athlete] for i, j in ((0, 0), (0, 1), (1, 1)))
    # Each athlete's columns are whitened by the Cholesky factor of I + their 2 x 2 cross-products.
    intercept = columns[0] / np.sqrt(1 + first)
    slope = (columns[1] - cross / (1 + first) * columns[0]) / np.sqrt(1 + second - cross**2 / (1 + first))
    return as_matrix(
        np.c_[2 * athlete, 2 * athlete + 1], np.c_[intercept, slope] / np.sqrt(residual), 2 * int(athlete.max() + 1)
    )
