"""What every fit by the mixed-model engine shares."""

import functools
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.inference import Fit, Model
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.mixed import estimation, record
from fairjax.mixed.design import Design
from fairjax.mixed.posterior import Posterior


class EngineFit(Fit):
    """A fit of a mixed model, by sampling or by REML."""

    def _engine(self) -> tuple[Design, Floats]:
        """Return the design that was fitted, and the response [row] as users know it."""
        raise NotImplementedError

    @functools.cached_property
    def _posterior(self) -> Posterior:
        return record.from_groups(self._engine()[0], self.groups, self.spec)

    def _rebuild(self) -> tuple[Model, Any]:
        return estimation.sampled_model(self._posterior, self._engine()[1])

    @property
    def problems(self) -> list[str]:
        """The convergence checks that failed, in plain words."""
        return super().problems + estimation.problems(self.spec)

    def verdict(self) -> str:
        """Say in one line whether the fit can be trusted, with the remedy if not."""
        if "reml" not in self.spec:
            return super().verdict()
        if not self.converged:
            return "The fit did not converge: REML found no maximum. Use a Bayesian model, or a simpler one."
        error = self.spec["reml"].get("criterion_error")
        criterion = f"{self.spec['reml']['criterion']:.3f}" + (f" (standard error {error:.1g})" if error else "")
        return f"Converged: REML criterion {criterion}. The intervals take the SDs as known."

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give a row for each parameter, with mean, sd, lower and upper at this `level`, ess and rhat.

        Under REML, mean is the estimate and sd its standard error. SDs and correlations then have only an estimate.
        """
        table = super().summary(level)
        if "reml" in self.spec:
            table.loc[[np.ptp(draws) == 0 for draws in self.draws.values()], "sd"] = np.nan
            half = NormalDist().inv_cdf((1 + level) / 2) * table["sd"]
            table = table.assign(lower=table["mean"] - half, upper=table["mean"] + half)
        return table
