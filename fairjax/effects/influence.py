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

# An outlier has a studentised residual over this, as one sound row in a thousand does. It is set aside if it moves the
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
    """The rows to set aside next, given the estimated `sd` of each of `design.sds`.

    A paper's model loses only gross outliers, so that it reproduces the paper. An outlier makes its neighbours look
    odd too, so only the worst row of any athlete or race is given, and the caller asks again without those.
    """
    found, count = deletions(design, sd), len(design.response)
    size, freedom = np.abs(found.residual), max(count - len(design.observed.labels["athlete"]), 3)
    wider = 1 + 2.5 / freedom  # as Student's t is than the normal
    flagged = (size > _GROSS * wider) & (size**2 / (2 * count) > _INFLATION)
    if design.model.kind == "default" and not flagged.any():
        flagged = (size > _OUTLIER * wider) & (np.abs(found.shift) > _INFLUENTIAL)
    rows = found.rows[flagged][np.argsort(-size[flagged], kind="stable")]
    for factor in ("athlete", "race"):
        if len(design.observed.labels[factor]) > 1:
            rows = rows[np.sort(np.unique(design.observed.codes[factor][rows], return_index=True)[1])]
    return rows


def deletions(design: Design, sd: Floats) -> Deletions:
    """What deleting each row would do, given the `sd` of each of `design.sds`."""
    data, priors = design.data, design.priors
    shared, own, residual = (
        fixed + weights @ sd**2 for fixed, weights in zip(priors.fixed, priors.weights, strict=True)
    )
    matrix = as_matrix(data.column, data.value, design.columns)
    # Each shared effect is scaled by its prior SD, so that the effects' prior precision is the identity.
    response, scaled = data.y - matrix @ priors.mean, matrix @ sparse.diags_array(np.sqrt(shared))
    root = _athlete_root(data.who, data.z, own, residual)

    def within(values: Any) -> Any:
        """The values times the precision that the rows have given the shared effects."""
        return values / residual - root @ (root.T @ values)

    projected = root.T @ scaled
    precision = np.eye(design.columns) + (scaled.T @ scaled / residual - projected.T @ projected).toarray()
    units = np.diagonal(precision) ** -0.5
    covariance = units[:, None] * np.linalg.inv(units[:, None] * precision * units) * units
    gradient = within(response - scaled @ (covariance @ (scaled.T @ within(response))))

    diagonal = 1 / residual - root.multiply(root).sum(axis=1)
    rows = np.argsort(-(gradient**2) / np.maximum(diagonal, 1e-300))[:_EXAMINED]
    loadings = (scaled[rows] / residual - root[rows] @ projected).toarray()
    weights = loadings @ covariance
    own_precision = np.maximum(diagonal[rows] - np.sum(weights * loadings, axis=1), 1e-9 * diagonal[rows] + 1e-300)
    internal = gradient[rows] / np.sqrt(own_precision)
    # The SDs were estimated with the row, and without it they would all be smaller by this factor.
    squares = response @ gradient
    shrinkage = np.sqrt(
        np.maximum(squares - internal**2, 1e-9 * squares) / (len(response) - design.spans["fixed"].stop)
    )
    shift = weights[:, 1] * gradient[rows] / own_precision / np.sqrt(covariance[1, 1])
    return Deletions(rows, internal / shrinkage, shift / shrinkage)


def _athlete_root(who: Integers, z: Floats, variances: Floats, residual: float) -> Any:
    """The sparse R [row, 2 athlete] for which I / residual - R R' is the precision given the shared effects."""
    columns = np.array([np.ones(len(z)), z]) * np.sqrt(variances / residual)[:, None]
    first, cross, second = (np.bincount(who, columns[i] * columns[j])[who] for i, j in ((0, 0), (0, 1), (1, 1)))
    # Each athlete's columns are whitened by the Cholesky factor of I + their 2 x 2 cross-products.
    intercept = columns[0] / np.sqrt(1 + first)
    slope = (columns[1] - cross / (1 + first) * columns[0]) / np.sqrt(1 + second - cross**2 / (1 + first))
    return as_matrix(np.c_[2 * who, 2 * who + 1], np.c_[intercept, slope] / np.sqrt(residual), 2 * (who.max() + 1))
