"""A mixed model's fixed columns and grouping factors, for some rows."""

from typing import NamedTuple

import numpy as np

from fairjax.arrays import Floats, Integers


class Factor(NamedTuple):
    """A grouping factor and its random columns.

    Attributes:
        name: What its levels are called.
        levels: How many there are.
        codes: Each row's level [row]. In a row to predict, -1 is a level that the fit has not seen.
        columns: The name of each random column.
        values: Those columns [column, row].
    """

    name: str
    levels: int
    codes: Integers
    columns: tuple[str, ...]
    values: Floats


class Matrices(NamedTuple):
    """The `fixed` columns [row, coefficient] and the `factors` of some rows.

    The first factor is eliminated, and should be the largest. The second should be the largest of the rest.
    """

    fixed: Floats
    factors: tuple[Factor, ...]

    @property
    def columns(self) -> list[str]:
        """The names of all random columns, in order."""
        return [name for factor in self.factors for name in factor.columns]

    @property
    def spans(self) -> dict[str, slice]:
        """Where each column of every factor but the first has its levels among the shared effects."""
        sizes = {name: factor.levels for factor in self.factors[1:] for name in factor.columns}
        ends = np.cumsum(list(sizes.values()), dtype=int).tolist()
        return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    def shared(self) -> tuple[Integers, Floats]:
        """Return the place among the shared effects and the value [column, row] of those factors' columns.

        An unseen level has the value 0.
        """
        spans, shape = self.spans, (-1, len(self.fixed))
        columns = [(f, spans[name], z) for f in self.factors[1:] for name, z in zip(f.columns, f.values, strict=True)]
        if not columns:
            return np.empty((0, shape[1]), np.intp), np.empty((0, shape[1]))
        places = [span.start + np.maximum(factor.codes, 0) for factor, span, _ in columns]
        return np.array(places), np.array([z * (factor.codes >= 0) for factor, _, z in columns])
