"""A fitted formula, and the questions it answers."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError, require_choice
from fairjax.inference.intervals import DEFAULT_LEVEL, interval
from fairjax.mixed import tables
from fairjax.mixed.base import EngineFit
from fairjax.mixed.design import Design
from fairjax.mixed.formula import Formula
from fairjax.mixed.posterior import Posterior
from fairjax.mixed.specification import Specification
from fairjax.reading import Sources

# A correlation this near to 1 or -1 is on the boundary.
_PERFECT = 1 - 1e-4


class MixedFit(EngineFit):
    """A fitted mixed model. Asking for an answer raises `ConvergenceError` if it did not converge."""

    @functools.cached_property
    def specification(self) -> Specification:
        """The parsed formula with its data. `specification.design` is what the functions in `mixed.core` take."""
        spec, observed = self.spec, self.groups["observed_data"]
        table = tables.from_arrays(spec["variables"], observed, self.coords)
        choices = not self.sampled, spec["residuals"], spec["prior_scale"]
        return Specification(Formula.parse(spec["formula"]), table, observed["weight"].values, *choices)

    def _engine(self) -> tuple[Design, Floats]:
        return self.specification.design, self.specification.y

    @property
    def reml_criterion(self) -> float:
        """-2 times the restricted log-likelihood at its maximum, as lme4 gives it."""
        if self.sampled:
            raise InputError('Only a fit with `method="reml"` has a REML criterion.')
        self.require_converged()
        return self.spec["reml"]["criterion"]

    @property
    def singular(self) -> bool:
        """Whether REML's estimates are on the boundary: an SD is zero, or a correlation is 1 or -1."""
        design = self.specification.design
        sd, partial = np.split(np.abs(self._posterior.parameters[0, 0]), [len(design.priors.scale)])
        return not self.sampled and bool((sd == 0).any() or (partial > _PERFECT).any())

    def random_effects(self, group: str | None = None, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give a row for each level of a grouping factor and each of its columns, with mean, sd, lower and upper.

        Args:
            group: The factor as the formula names it, such as `a` or `b:c`. It may be left out if there is only one.
            level: The probability inside each interval.
        """
        self.require_converged()
        names = [each.factor.name for each in self.specification.groupings]
        require_choice("group", group := group or (names[0] if len(names) == 1 else ""), names)
        factor, labels, _ = self.specification.groupings[index := names.index(group)]

        def describe(_: Any, draws: Floats) -> Floats:
            limits = interval(draws, level)
            return np.stack([draws.mean(axis=-1), draws.std(axis=-1), limits["lower"], limits["upper"]], axis=-1)

        def summarise(posterior: Posterior) -> Floats:
            if not index:
                return np.concatenate(posterior.over_levels(describe), axis=1)
            return describe(None, np.array([*map(posterior.effects, posterior.design.matrices.factors[index].columns)]))

        values = summarise(self._posterior.complete)
        if not self.sampled:
            values[..., 0] = summarise(self._posterior.at_estimates)[..., 0]
        rows = labels.to_frame(index=False).convert_dtypes().set_index(labels.names).index
        parts = [pd.DataFrame(each, rows, ["mean", "sd", "lower", "upper"]) for each in values]
        return pd.concat(parts, keys=factor.columns, names=["column"])

    def predict(self, rows: Sources, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the median and an interval at this `level` for a new response of weight 1, as the formula transforms it.

        The result has a row for each of the `rows`, with `predicted`, `lower` and `upper`. A level that is blank or was
        not in the fit counts as new. A row that lacks any other variable gets no numbers.
        """
        self.require_converged()
        model = self.specification
        given, new = tables.read(rows, model.formula.variables)
        new = tables.match(new, model.table, model.formula)
        complete = np.flatnonzero(new[model.formula.predictors].notna().all(axis=1))
        limits = np.full((len(new), 3), np.nan)

        def fill(numbers: Integers, draws: Floats) -> None:
            limits[complete[numbers]] = np.transpose([*interval(draws, level).values()])

        if len(complete):
            self._posterior.complete.predict(
                matrices := model.matrices(new.iloc[complete]), fill, np.ones(len(complete))
            )
            if not self.sampled:
                self._posterior.at_estimates.over_rows(
                    matrices, lambda rows, mean: limits[:, 0].put(complete[rows], mean)
                )
        return pd.DataFrame(limits, given.index, ["predicted", "lower", "upper"])

    def describe(self) -> str:
        """Say in one line what model was fitted, and to what data."""
        counts = ", ".join(f"{count:,} levels of {name}" for name, count in self.spec["levels"].items())
        line = super().describe().removesuffix(".").replace(" model,", f" model {self.spec['formula']},", 1)
        return f"{line}: {counts}; {self.spec['residuals']} residuals."

    def _next(self) -> tuple[str, ...]:
        notes = ["The fit is singular: an SD is zero, or a correlation is 1 or -1."] * self.singular
        return ".summary(), .random_effects(), .predict(), .report(), .save()", *notes

    def to_dict(self, level: float = DEFAULT_LEVEL) -> dict[str, Any]:
        """Return the checks, the `summary` at this `level` under `parameters`, and the count of rows, as plain data."""
        reml = {} if self.sampled or not self.converged else {"reml_criterion": self.reml_criterion}
        return super().to_dict(level) | {"formula": self.spec["formula"], "rows": dict(self.spec["rows"])} | reml
