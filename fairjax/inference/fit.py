"""What every study's result shares: labelled draws, their checks, and how they were made."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairjax import devices
from fairjax.display import Shown, View
from fairjax.errors import ConvergenceError, InputError
from fairjax.files import PathLike
from fairjax.inference.diagnostics import Diagnostics, diagnose_parts
from fairjax.inference.intervals import DEFAULT_LEVEL, interval

if TYPE_CHECKING:
    import xarray as xr

# The first axes of every variable that has draws.
DRAW = ("chain", "draw")


class Variable(NamedTuple):
    """An array and the names of its axes."""

    dims: tuple[str, ...]
    values: NDArray[Any]


Groups = Mapping[str, Mapping[str, Variable]]


@dataclass(repr=False, eq=False)
class Fit(Shown):
    """A posterior and its record.

    `groups` follows ArviZ's layout (`posterior`, `sample_stats`, `observed_data`), and `coords` labels its axes.
    `spec` is plain JSON data: the study, the model, the sampling options and the library versions.
    """

    groups: Groups
    coords: Mapping[str, list[str]]
    spec: dict[str, Any]

    @property
    def sampled(self) -> bool:
        """False for a single set of estimates, such as a published one."""
        return "sampling" in self.spec

    @property
    def seed(self) -> int | None:
        """The seed of the draws; None for a model that is not sampled."""
        return self.spec.get("sampling", {}).get("seed")

    @property
    def precision(self) -> str:
        """The precision of the fit, in which its answers are worked out too if the device has it."""
        fitted = self.spec.get("sampling", {}).get("precision", "float64")
        return devices.default_precision() if fitted == "float64" else fitted

    @property
    def versions(self) -> dict[str, str]:
        """The versions of fairjax and its libraries that made the fit."""
        return self.spec["versions"]

    @property
    def posterior(self) -> "xr.Dataset":
        """The draws, labelled by chain, draw and the model's own axes."""
        return self.to_datatree()["posterior"].to_dataset()

    @functools.cached_property
    def draws(self) -> dict[str, NDArray[Any]]:
        """The draws [chain, draw] of each scalar parameter, under a name such as `swim.tau1`."""
        found = []
        for name, (dims, values) in self.groups["posterior"].items():
            for index in itertools.product(*map(range, values.shape[2:])):
                labels = [self.coords[dim][i] for dim, i in zip(dims[2:], index, strict=True)]
                found.append((index, ".".join([*labels, name]), np.moveaxis(values, (0, 1), (-2, -1))[index]))
        return {name: values for _, name, values in sorted(found, key=lambda entry: entry[0])}

    @functools.cached_property
    def diagnostics(self) -> Diagnostics:
        """R-hat and ESS in the order of `draws`."""
        self.require_sampled()
        diverging = self.groups["sample_stats"]["diverging"].values
        halves = np.array_split(np.stack(list(self.draws.values())), min(len(self.draws), 2))
        return diagnose_parts(halves, int(diverging.sum()), self.spec["sampling"].get("superchains", 0))

    @property
    def problems(self) -> list[str]:
        """The convergence checks that failed, in plain words."""
        return self.diagnostics.problems(list(self.draws)) if self.sampled else []

    @property
    def converged(self) -> bool:
        """Whether every R-hat is under 1.01, every bulk and tail ESS is over 1,000, and nothing diverged."""
        return not self.problems

    def describe(self) -> str:
        """One line on the model and its data."""
        if "rows" not in self.spec:
            return f"The {self.spec['model']} model."
        rows, source = self.spec["rows"], self.spec["source"]
        used = f"{rows['used']:,}" if rows["used"] == rows["read"] else f"{rows['used']:,} of {rows['read']:,}"
        return f"The {self.spec['model']} model, fitted to {used} rows{f' from {source}' if source else ''}."

    def verdict(self) -> str:
        """One line on whether the draws can be trusted, with the remedy if not."""
        if not self.sampled:
            return "These are point estimates, so there are no intervals."
        if self.converged:
            rhat, ess = self.diagnostics.rhat.max(), self.diagnostics.ess.min()
            return f"Converged: R-hat at most {rhat:.3f}, at least {ess:,.0f} effective draws."
        fixed = self.spec["sampling"]["draws"] is not None
        remedy = "Ask for more draws, or leave that option out." if fixed else "Check the data and the priors."
        return f"The fit did not converge: {'; '.join(self.problems)}. {remedy}"

    def require_sampled(self) -> None:
        """Refuse to show data or draws that the fit does not have."""
        if not self.sampled:
            raise InputError(f"The {self.spec['model']} model is a set of estimates, with no data or draws to show.")

    def require_converged(self) -> None:
        """Raise `ConvergenceError` unless the draws passed their checks."""
        if not self.converged:
            raise ConvergenceError(self.verdict())

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """A row for each parameter: mean, sd, lower, upper, ess (the smaller of bulk and tail) and rhat."""
        flat = np.stack([values.ravel() for values in self.draws.values()])
        limits = interval(flat, level)
        columns = {
            "mean": flat.mean(1),
            "sd": flat.std(1, ddof=1),
            "lower": limits["lower"],
            "upper": limits["upper"],
            "ess": self.diagnostics.ess if self.sampled else np.nan,
            "rhat": self.diagnostics.rhat if self.sampled else np.nan,
        }
        return pd.DataFrame(columns, index=pd.Index(list(self.draws), name="parameter"))

    def view(self) -> View:
        """What a terminal or a notebook shows."""
        following, *notes = self._next()
        return View([self.describe(), self.verdict(), *notes], self.summary(), following)

    def _next(self) -> tuple[str, ...]:
        """What to call next, and then any cautions."""
        return (".summary(), .save()",)

    def to_datatree(self) -> "xr.DataTree":
        """Everything in the fit, as ArviZ reads it."""
        from fairjax.inference import storage

        return storage.to_datatree(self.groups, self.coords, self.spec)

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, whole or not at all. `fairjax.load` opens it."""
        from fairjax.inference import storage

        storage.write(self.to_datatree(), path)
