"""What every study's result shares: labelled draws, their checks, and how they were made."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairjax import devices
from fairjax.display import Shown, View
from fairjax.errors import ConvergenceError, InputError
from fairjax.files import PathLike
from fairjax.inference.diagnostics import MAX_BLOCK_RHAT, Diagnostics, statistics
from fairjax.inference.groups import Groups, Variable
from fairjax.inference.intervals import DEFAULT_LEVEL, interval
from fairjax.inference.model import Model

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


@dataclass(repr=False, eq=False)
class Fit(Shown):
    """Posterior draws, with their checks and a record of how they were made.

    `groups` follows ArviZ's layout (`posterior`, `sample_stats`, `observed_data`), and `coords` labels its axes.
    `spec` is plain JSON data: the study, the model, the sampling options and the library versions.
    `statistics` has the R-hat, bulk ESS and tail ESS [3, ...] of each variable, if the sampler has worked them out.
    `source` gives the model and its data, when they are first asked for.
    """

    groups: Groups
    coords: Mapping[str, list[str]]
    spec: dict[str, Any]
    statistics: Mapping[str, NDArray[Any]] | None = None
    source: Callable[[], tuple[Model, Any]] | None = None

    @property
    def sampled(self) -> bool:
        """Whether the fit has posterior draws, and not just one set of estimates such as a published one."""
        return "sampling" in self.spec

    @property
    def seed(self) -> int | None:
        """The seed of the draws; None for a model that is not sampled."""
        return self.spec.get("sampling", {}).get("seed")

    @property
    def precision(self) -> str:
        """The fit's floating-point precision, `float64` or `float32`. Its answers use it too, if the device has it."""
        fitted = self.spec.get("sampling", {}).get("precision", "float64")
        return devices.default_precision() if fitted == "float64" else fitted

    @property
    def versions(self) -> dict[str, str]:
        """The versions of fairjax and its libraries that made the fit."""
        return self.spec["versions"]

    @property
    def posterior(self) -> xr.Dataset:
        """The draws, labelled by chain, draw and the model's own axes."""
        return self.to_datatree()["posterior"].to_dataset()

    @property
    def model(self) -> Model:
        """The model that was sampled. Its functions take `data`."""
        return self._sampled[0]

    @property
    def data(self) -> Any:
        """The pytree of arrays to which `model` was fitted."""
        return self._sampled[1]

    @functools.cached_property
    def _sampled(self) -> tuple[Model, Any]:
        self.require_sampled()
        return self.source() if self.source else self._rebuild()

    def _rebuild(self) -> tuple[Model, Any]:
        """Return the model and its data from what a file holds."""
        raise InputError("This fit has its draws but not its model, since a saved fit holds no code.")

    def _parameter_draws(self) -> Mapping[str, Variable]:
        """Return the draws of the model's parameters, some of which may be thinned."""
        return {**self.groups["posterior"], **self.groups.get("blocks", {})}

    @functools.cached_property
    def _scalars(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        """The variable and the index of each scalar, by its name. Those with the same labels stand together."""
        found = []
        for name, (dims, values) in self.groups["posterior"].items():
            for index in itertools.product(*map(range, values.shape[2:])):
                places = list(zip(dims[2:], index, strict=True))
                labelled = [(i, self.coords[dim][i]) for dim, i in places if dim in self.coords]
                numbers = ",".join(str(i) for dim, i in places if dim not in self.coords)
                label = ".".join([*(str(label) for _, label in labelled), name]) + (numbers and f"[{numbers}]")
                found.append(([i for i, _ in labelled], label, (name, index)))
        return {label: place for _, label, place in sorted(found, key=lambda entry: entry[0])}

    @functools.cached_property
    def draws(self) -> dict[str, NDArray[Any]]:
        """The draws [chain, draw] of each scalar parameter, under a name such as `swim.tau1` or `beta[0]`."""
        posterior = self.groups["posterior"]
        return {label: posterior[name].values.T[index[::-1]].T for label, (name, index) in self._scalars.items()}

    @functools.cached_property
    def diagnostics(self) -> Diagnostics:
        """Each parameter's R-hat and effective sample size (ESS), in the order of `draws`."""
        self.require_sampled()
        if self.statistics:
            values = np.transpose([self.statistics[name].T[index[::-1]] for name, index in self._scalars.values()])
        else:
            values = statistics(np.stack(list(self.draws.values())), self.spec["sampling"].get("superchains", 0))
        rhat, bulk, tail = values
        return Diagnostics(rhat, bulk, tail, int(self.groups["sample_stats"]["diverging"].values.sum()))

    @property
    def problems(self) -> list[str]:
        """The convergence checks that failed, in plain words."""
        found = self.diagnostics.problems(list(self.draws)) if self.sampled else []
        if (rhat := self.spec.get("sampling", {}).get("block_rhat", 1)) >= MAX_BLOCK_RHAT:
            found.append(f"the chains disagree on a block (R-hat {rhat:.2f}, needs under {MAX_BLOCK_RHAT})")
        return found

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
        """Say in one line whether the draws can be trusted, with the remedy if not."""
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
        """Give a row for each parameter, with its posterior mean, sd, lower and upper limits, ess and rhat.

        The ess is the smaller of the bulk and the tail effective sample size.

        Args:
            level: The probability inside each interval.
        """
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
        return (".summary(), .report(), .to_datatree(), .save()",)

    def to_dict(self, level: float = DEFAULT_LEVEL) -> dict[str, Any]:
        """Return the checks, and the rows of `summary` under `parameters`, as plain data.

        Args:
            level: The probability inside each interval.
        """
        from fairjax.report import generic

        return generic.to_dict(self, level)

    def report(self, path: PathLike, level: float = DEFAULT_LEVEL) -> None:
        """Write the verdict, the summary and the plots as one HTML page.

        Args:
            path: The page to write.
            level: The probability inside each interval.
        """
        from fairjax.report import generic

        generic.report(self, path, level)

    def plot_traces(self) -> Figure:
        """Plot the chains of each parameter or, of many, of the 12 with the fewest effective draws."""
        from fairjax.report import generic

        self.require_sampled()
        return generic.plot_traces(self)

    def plot_posteriors(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot the posteriors, with their intervals, of the parameters that `plot_traces` shows.

        Args:
            level: The probability inside each interval.
        """
        from fairjax.report import generic

        self.require_sampled()
        return generic.plot_posteriors(self, level)

    def to_datatree(self, predictive: bool = False) -> xr.DataTree:
        """Return everything in the fit, as ArviZ reads it.

        With `predictive`, the tree also has `prior`, `posterior_predictive` and `log_likelihood`, as far as the model
        can give them, for ArviZ's LOO and predictive checks. If those would be large, all its draws are thinned.
        """
        from fairjax.inference import storage

        if predictive:
            self.require_converged()
        return storage.to_datatree(self._predictive_groups() if predictive else self.groups, self.coords, self.spec)

    def _predictive_groups(self) -> Groups:
        from fairjax.inference import prediction

        parameters, seed = self._parameter_draws(), self.seed or 0
        return prediction.with_predictions(self.groups, parameters, self.model, self.data, seed, self.precision)

    def save(self, path: PathLike) -> None:
        """Write the fit to one netCDF file, whole or not at all. `fairjax.load` opens it.

        Args:
            path: The file to write, such as `fit.nc`. One that exists is replaced.
        """
        from fairjax.inference import storage

        storage.write(self.to_datatree(), path)
