"""The rows of a mixed model, as numbers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fairjax.arrays import Floats, Integers

FACTORS = ("athlete", "course", "race")


class Observations(NamedTuple):
    """Rows as numbers. `codes` index `labels` for each factor, and `labels["covariate"]` heads `covariates`."""

    seconds: Floats
    treated: Integers
    codes: Mapping[str, Integers]
    covariates: Floats
    labels: Mapping[str, list[str]]

    def seen(self, factor: str) -> tuple[Integers, Integers]:
        """The number of each level's results, and of those with the treatment."""
        codes = self.codes[factor]
        return np.bincount(codes), np.bincount(codes, self.treated).astype(np.intp)
