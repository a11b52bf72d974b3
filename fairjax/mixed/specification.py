"""The design of a formula: its matrices, its default priors, and the quantities that it reports."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference.groups import DRAW
from fairjax.mixed import core
from fairjax.mixed.core.priors import FLAT, HALF_NORMAL, correlation_root
from fairjax.mixed.design import FLAT_SD, Design, correlated_pairs, make_priors, shape_names
from fairjax.mixed.formula import EXAMPLE, Formula, Grouping
from fairjax.mixed.matrices import Factor, Matrices
from fairjax.mixed.posterior import Posterior

MAX_PARAMETERS = 40
# The prior SD of each orthonormal fixed column's coefficient, in SDs of the response.
COEFFICIENT_SD = 2.5
# A fixed column with less than this share of its length left over by the earlier ones follows from them.
_COLLINEAR = 1e-7


@dataclass(frozen=True, eq=False)
class Specification:
    """A formula's model of some rows.

    Attributes:
        formula: The formula.
        table: Its variables, for the rows that are fitted.
        weight: Those rows' weights [row].
        reml: Whether the priors are flat.
        residuals: `normal`, `student` or `skewed`.
        prior_scale: It multiplies the scale of the priors on the coefficients and the SDs.
    """

    formula: Formula
    table: pd.DataFrame
    weight: Floats
    reml: bool
    residuals: str
    prior_scale: float

    @functools.cached_property
    def y(self) -> Floats:
        """The response [row]."""
        return self.formula.y(self.table)

    @functools.cached_property
    def groupings(self) -> list[Grouping]:
        """The grouping factors, with the largest first."""
        found = self.formula.factors(self.table)
        for factor, *_ in found:
            if factor.levels < 2:
                raise InputError(f"The grouping factor {factor.name!r} has one level, and it needs two or more.")
            if factor.levels == len(self.table) and np.ptp(factor.values, axis=1).min() == np.ptp(self.weight) == 0:
                raise InputError(f"Every row has its own {factor.name!r}, so that term is the residual. Leave it out.")
        for one, other in itertools.combinations([each.factor for each in found], 2):
            alike = one.levels == other.levels and set(one.columns) & set(other.columns)
            if alike and len(pd.unique(one.codes * other.levels + other.codes)) == one.levels:
                raise InputError(
                    f"{one.name!r} and {other.name!r} group the rows in the same way, so their SDs cannot be told "
                    "apart. Leave one out."
                )
        return sorted(found, key=lambda each: -each.factor.levels * len(each.factor.columns))

    @functools.cached_property
    def _fixed(self) -> tuple[Floats, list[str], Floats]:
        """The fixed columns, their names, and the matrix that makes those that are kept orthonormal."""
        values, names = self.formula.fixed_columns(self.table)
        kept = independent(values)
        if not kept.any():
            raise InputError(f"The formula needs an intercept or another fixed term, as in {EXAMPLE}.")
        if len(values) < kept.sum() + 3:
            raise InputError(f"{len(values)} complete rows are too few for {kept.sum()} coefficients.")
        upper: Any = np.linalg.qr(values[:, kept], mode="r") / len(values) ** 0.5
        basis = np.zeros((len(names), len(upper)))
        basis[kept] = np.linalg.inv(upper) * np.sign(np.diagonal(upper))
        return values, names, basis

    @property
    def dropped(self) -> list[str]:
        """The fixed columns that follow from those before them, and are left out."""
        return [name for name, row in zip(*self._fixed[1:], strict=True) if not row.any()]

    @property
    def basis(self) -> Floats:
        """The matrix [coefficient, coefficient] from the design's coefficients to the formula's."""
        return self._fixed[2][self._fixed[2].any(axis=1)]

    def matrices(self, new: pd.DataFrame | None = None) -> Matrices:
        """Return the matrices of the rows that are fitted, or of `new` ones."""
        fixed = self._fixed[0] if new is None else self.formula.fixed_columns(self.table, new)[0]
        found = {
            each.factor.name: each
            for each in (self.groupings if new is None else self.formula.factors(self.table, new))
        }
        return Matrices(
            fixed @ self._fixed[2], tuple(renamed(found[each.factor.name].factor) for each in self.groupings)
        )

    @functools.cached_property
    def design(self) -> Design:
        """The model as the engine takes it."""
        y, matrices = self.y, self.matrices()
        if np.ptp(y) == 0:
            raise InputError(f"The response {self.formula.response!r} never varies.")
        fixed, columns = matrices.fixed, matrices.columns
        mean = y.mean() * fixed.mean(axis=0)
        spread = np.sqrt(np.mean((y - fixed @ mean) ** 2) * len(y) / (len(y) - 1))
        scales = [*(scale for each in self.groupings for scale in column_scales(each)), self.weight.mean() ** 0.5]
        width = FLAT_SD if self.reml else COEFFICIENT_SD * self.prior_scale
        known = core.Variances(np.full(len(mean), (width * spread) ** 2), np.zeros(len(columns)), 0.0)
        estimated = core.Variances(np.full(len(mean), -1), np.arange(len(columns)), len(columns))
        scale, family = self.prior_scale * spread * np.array(scales), FLAT if self.reml else HALF_NORMAL
        blocks, correlations = correlation_names(self.groupings, columns)
        priors = make_priors(mean, known, estimated, scale, family, self.residuals, blocks)
        names = (*(f"sd_{name}" for name in columns), "sigma", *correlations[0], *shape_names(self.residuals))
        if len(names) > MAX_PARAMETERS:
            raise InputError(f"The model has {len(names)} SDs and correlations, and the limit is {MAX_PARAMETERS}.")
        return Design(y, self.weight, matrices, priors, names, float(np.linalg.slogdet(self.basis)[1]))

    def quantities(self, posterior: Posterior) -> dict[str, Floats]:
        """Return the draws [chain, draw] of the coefficients, the parameters and the correlations, by name."""
        design, found = self.design, posterior.named()
        root = correlation_root(posterior.parameters, design.priors)
        for name, row, column in correlation_names(self.groupings, design.matrices.columns)[1][1]:
            found[name] = (root[..., row, :] * root[..., column, :]).sum(axis=-1)
        kept = [_storable(name) for name in self._fixed[1] if name not in self.dropped]
        names = [name + "_" * (name in (*found, *DRAW)) for name in kept]
        return dict(zip(names, np.moveaxis(posterior.coefficients @ self.basis.T, -1, 0), strict=True)) | found


def independent(columns: Floats) -> Any:
    """Return which of some `columns` [row, column] do not follow from those before them."""
    upper: Any = np.linalg.qr(columns, mode="r")
    basis, kept = np.empty((len(upper), 0)), np.zeros(columns.shape[1], bool)
    for index, column in enumerate(upper.T):
        left = column - basis @ (basis.T @ column)
        left -= basis @ (basis.T @ left)
        kept[index] = np.linalg.norm(left) > _COLLINEAR * np.linalg.norm(column)
        basis = np.c_[basis, left / np.linalg.norm(left)] if kept[index] else basis
    return kept


def renamed(factor: Factor) -> Factor:
    """Return a formula's factor with its columns' stored names: `a` for an intercept, and `a_x` for a slope."""
    columns = tuple(
        _storable(factor.name if name == "Intercept" else f"{factor.name}_{name}") for name in factor.columns
    )
    return factor._replace(name=_storable(f"{factor.name}_level"), columns=columns)


def column_scales(grouping: Grouping) -> list[float]:
    """Return the prior scale of each random column's SD, in SDs of the response.

    A slope's moves the response by that much over one SD of its variable. An intercept's allows for its slopes'
    variables being far from zero.
    """
    values = grouping.factor.values
    mean, sd = values.mean(axis=1), values.std(axis=1)
    if (empty := (mean == 0) & (sd == 0)).any():
        raise InputError(f"The random column {grouping.factor.columns[empty.argmax()]!r} is zero in every row.")
    offset = np.sqrt(1 + np.sum((mean[sd > 0] / sd[sd > 0]) ** 2))
    return [1 / each if each > 0 else offset / abs(level) for level, each in zip(mean, sd, strict=True)]


def correlation_names(
    groupings: list[Grouping], columns: list[str]
) -> tuple[list[list[int]], tuple[list[str], tuple[tuple[str, int, int], ...]]]:
    """Return each correlated set as numbers among all the random `columns`, and two lists of names.

    The first names the partial correlations, which for a set's first column are plain ones. The second has the name,
    row and column of each plain correlation that is not among those.
    """
    blocks, partial, further = [], [], []
    for factor, _, correlated in groupings:
        numbers = [columns.index(name) for name in renamed(factor).columns]
        short = dict(zip(numbers, factor.columns, strict=True))
        for names in correlated:
            blocks.append(block := [numbers[factor.columns.index(name)] for name in names])
            for row, column, _ in correlated_pairs([block]):
                name = _storable(f"cor_{factor.name}_{short[column]}_{short[row]}")
                partial.append(name if column == block[0] else f"partial_{name}")
                further += [(name, row, column)] * (column != block[0])
    return blocks, (partial, tuple(further))


def _storable(name: str) -> str:
    """Return a name that netCDF takes: it may not hold a slash, so that becomes the sign for division."""
    return name.replace("/", "\N{DIVISION SIGN}")
