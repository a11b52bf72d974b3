"""The rows of a study, as numbers."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.mixed import tables

FACTORS = ("athlete", "course", "race")


class Observations(NamedTuple):
    """Rows as numbers.

    Attributes:
        seconds: The times [row].
        treatments: Each treatment's values [row, treatment]: 0 or 1, or any numbers if it is continuous.
        codes: For each factor, the rows' levels [row], which index its `labels`.
        covariates: The values to adjust for [row, covariate].
        labels: The names of each factor's levels, of each `treatment`, and of each `covariate`.
        years: The dates in years [row], if they are known.
        variables: The columns that a formula names, if there is one.
    """

    seconds: Floats
    treatments: Floats
    codes: Mapping[str, Integers]
    covariates: Floats
    labels: Mapping[str, list[str]]
    years: Floats | None = None
    variables: pd.DataFrame | None = None

    @property
    def continuous(self) -> Any:
        """Whether each treatment [treatment] takes other values than 0 and 1."""
        return ((self.treatments != 0) & (self.treatments != 1)).any(axis=0)

    @property
    def treated(self) -> Integers:
        """1 for a row [row] with any treatment that is not continuous, and otherwise 0."""
        return self.treatments[:, ~self.continuous].any(axis=1).astype(np.intp)

    def seen(self, factor: str, treatment: int | None = None) -> tuple[Integers, Integers]:
        """Return the number of each level's results, and of those with one `treatment` or with any."""
        codes = self.codes[factor]
        treated = self.treated if treatment is None else self.treatments[:, treatment] != 0
        return np.bincount(codes), np.bincount(codes, treated).astype(np.intp)

    def athlete_means(self, values: Floats) -> Floats:
        """Return each athlete's mean [athlete] of some `values` [row]."""
        return np.bincount(self.codes["athlete"], values) / np.bincount(self.codes["athlete"])

    def switchers(self, which: Any = slice(None)) -> Any:
        """Return whether each athlete [athlete] was seen at more than one value of a treatment, or of any."""
        athlete, values = self.codes["athlete"], self.treatments[:, which].reshape(len(self.seconds), -1)
        first = np.empty((athlete.max() + 1, values.shape[1]))
        first[athlete] = values
        return np.bincount(athlete, (values != first[athlete]).any(axis=1)) > 0

    def subset(self, keep: Any) -> Self:
        """Return the rows that a mask `keep`s [row], with each factor's levels numbered afresh."""
        codes, labels = {}, dict(self.labels)
        for factor, old in self.codes.items():
            present, codes[factor] = np.unique(old[keep], return_inverse=True)
            labels[factor] = [self.labels[factor][level] for level in present]
        years = None if self.years is None else self.years[keep]
        variables = None if self.variables is None else tables.complete(self.variables[keep])
        return type(self)(
            self.seconds[keep], self.treatments[keep], codes, self.covariates[keep], labels, years, variables
        )

    def adjusted_for(self, columns: Mapping[str, Any]) -> Self:
        """Return these rows with further covariates [row], by name."""
        labels = {**self.labels, "covariate": [*self.labels["covariate"], *columns]}
        return self._replace(covariates=np.column_stack([self.covariates, *columns.values()]), labels=labels)

    def unadjusted(self) -> Self:
        """Return these rows with no covariates."""
        return self._replace(covariates=self.covariates[:, :0], labels={**self.labels, "covariate": []})
