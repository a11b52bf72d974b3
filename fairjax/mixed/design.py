"""A mixed model of some rows: its matrices, its priors, and the names of its parts."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.mixed import core, sums
from fairjax.mixed.core.priors import FLAT, SHAPE_SCALES
from fairjax.mixed.core.residuals import Sites
from fairjax.mixed.matrices import Matrices

# LKJ's parameter, which leans a little towards no correlation.
_LKJ = 2.0
# In SDs of the response: a prior this wide matches REML's flat one on the coefficients to eight digits.
FLAT_SD = 1e5


@dataclass(frozen=True, eq=False)
class Design:
    """All that the engine needs to fit a model.

    Attributes:
        y: The response [row].
        weight: The rows' weights [row].
        matrices: The fixed and random columns.
        priors: The priors of the effects and of the parameters.
        names: The name of each parameter.
        log_jacobian: The log-determinant of the map from these coefficients to those that users know, on which the
            REML criterion depends.
    """

    y: Floats
    weight: Floats
    matrices: Matrices
    priors: core.Priors
    names: tuple[str, ...]
    log_jacobian: float = 0.0

    @property
    def reml(self) -> bool:
        """Whether the priors are flat, so that the model is for maximising."""
        return bool(self.priors.family == FLAT)

    @property
    def normal(self) -> bool:
        """Whether the residuals are normal."""
        return not len(self.priors.shape_scale)

    @property
    def data(self) -> core.Data:
        """The rows, as the joint density takes them."""
        fixed, factors = self.matrices
        return core.Data(self.y, self.weight, fixed, tuple(f.codes for f in factors), tuple(f.values for f in factors))

    @functools.cached_property
    def observed(self) -> Sites:
        """The response less its prior mean, and the weights [row]."""
        return Sites(self.y - self.matrices.fixed @ self.priors.mean, self.weight)

    @functools.cached_property
    def layout(self) -> sums.Layout:
        """The rows in chunks, and how the shared effects are solved for."""
        return sums.lay_out(self.matrices, self.observed, exact=self.reml)

    def sums(self, sites: Sites | None = None) -> core.Sums:
        """Return the rows as the collapsed model takes them, with other `sites` [row] than the data if given."""
        layout = self.layout
        return layout.sums if sites is None else layout.sums._replace(sites=Sites(*map(layout.in_chunks, sites)))


def make_priors(
    mean: Floats,
    known: core.Variances,
    estimated: core.Variances,
    scale: Floats,
    family: int,
    residuals: str = "normal",
    correlated: Sequence[Sequence[int]] = (),
) -> core.Priors:
    """Return a model's priors.

    Args:
        mean: The coefficients' prior mean [coefficient].
        known: The known part of each variance.
        estimated: For each variance, the number of the SD whose square is added to it, or -1 for none.
        scale: The scale of each SD's prior [SD].
        family: The family of those priors.
        residuals: `normal`, `student` or `skewed`.
        correlated: Each set of random columns, by number, whose effects are correlated.
    """
    weights = core.Variances(*(np.equal.outer(part, np.arange(len(scale))).astype(float) for part in estimated))
    pairs = correlated_pairs(correlated)
    placement = np.zeros((len(pairs), *[len(known.random)] * 2))
    for index, (row, column, _) in enumerate(pairs):
        placement[index, row, column] = 1
    concentration = np.array([_LKJ + (later - 1) / 2 for *_, later in pairs], float)
    shapes = np.array(SHAPE_SCALES[residuals], float)
    return core.Priors(
        mean, known, weights, scale, family, np.zeros(len(scale), bool), placement, concentration, shapes
    )


def correlated_pairs(correlated: Sequence[Sequence[int]]) -> list[tuple[int, int, int]]:
    """Return the row and column of each partial correlation, and how many of its set's columns follow that column."""
    return [
        (row, column, len(block) - 1 - index)
        for block in correlated
        for index, column in enumerate(block)
        for row in block[index + 1 :]
    ]


def shape_names(residuals: str) -> tuple[str, ...]:
    """Return the names of the parameters that a family of residuals has besides its scale."""
    return ("nu", "skew")[: len(SHAPE_SCALES[residuals])]


def positive_scale(scale: float) -> float:
    """Check a factor for the priors' scales, and return it as a float."""
    if not isinstance(scale, Real) or not 1e-3 <= scale <= 1e3:
        raise InputError(f"A prior's scale must be a number from 0.001 to 1,000; got {scale!r}.")
    return float(scale)
