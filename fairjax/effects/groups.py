"""One fit for each group of rows, and the differences between them."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.effects import answers
from fairjax.effects.result import EffectsFit
from fairjax.errors import ConvergenceError, InputError
from fairjax.files import PathLike
from fairjax.inference import Fit, Variable
from fairjax.inference.groups import DRAW
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.reading.tables import named

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False, eq=False)
class GroupFits(Mapping[str, EffectsFit]):
    """Each group's own fit, by name. `by` is the column that made the groups, or `file`."""

    fits: dict[str, EffectsFit]
    by: str

    def __getitem__(self, name: str) -> EffectsFit:
        return self.fits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values()))

    def _repr_html_(self) -> str:
        return "".join(fit._repr_html_() for fit in self.values())

    @property
    def converged(self) -> bool:
        """Whether every group's fit converged."""
        return all(fit.converged for fit in self.values())

    def describe(self) -> str:
        """One line on the model and its data."""
        spec = next(iter(self.values())).spec
        source = f" in {spec['source']}" if spec["source"] and self.by != "file" else ""
        return f"The {spec['model']} model, fitted to each {self.by}{source}."

    def verdict(self) -> str:
        """Each failed fit's verdict, under its group's name."""
        return " ".join(f"{name}: {fit.verdict()}" for name, fit in self.items() if not fit.converged) or "Converged."

    def require_converged(self) -> None:
        """Raise `ConvergenceError` unless every group's fit converged."""
        if not self.converged:
            raise ConvergenceError(self.verdict())

    def effect(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Each group's `effect`, one under the other."""
        return self._stacked(lambda fit: fit.effect(level))

    def effect_by(self, each: str, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Each group's `effect_by`, one under the other."""
        return self._stacked(lambda fit: fit.effect_by(each, level))

    def _stacked(self, ask: Callable[[EffectsFit], pd.DataFrame]) -> pd.DataFrame:
        return pd.concat({name: ask(fit) for name, fit in self.items()}, names=["group"])

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Each group's `summary`, one under the other."""
        return self._stacked(lambda fit: fit.summary(level))

    def difference_draws(self) -> dict[str, tuple[Floats, Floats]]:
        """For each pair, under `A - B`, draws of the difference of their average effects, in seconds and in percent."""
        self.require_converged()
        average = {name: np.array(fit.effect_draws()[answers.AVERAGE]) for name, fit in self.items()}
        count = min(draws.shape[1] for draws in average.values())
        pairs = itertools.combinations(average, 2)
        return {f"{a} - {b}": tuple(average[a][:, :count] - average[b][:, :count]) for a, b in pairs}

    def differences(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """A row for each pair, with the columns of `effect`. `p_gain` is the chance that the first gains more time."""
        rows = {name: answers.describe(*draws, level) for name, draws in self.difference_draws().items()}
        return answers.table(rows, "difference")

    def predict(self, rows: named.Source, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Each row's time under the fit of the group that its column `by` names."""
        table, places, called = named.read_named(rows, [self.by])
        names = pd.Series(named.labels(table.iloc[:, places[self.by].position]))
        group = named.positions(names, list(self))
        if (group < 0).any():
            raise InputError(
                f"{called}, row {table.index[group.argmin()]}: {self.by} must be one of {', '.join(self)}."
            )
        parts = [fit.predict(table[group == index], level) for index, fit in enumerate(self.values())]
        return pd.concat(parts).iloc[np.argsort(np.argsort(group, kind="stable"))]

    def plot_effect(self, level: float = DEFAULT_LEVEL) -> "Figure":
        """The posterior of each group's effect, and of their differences."""
        from fairjax.effects import plots

        return plots.effects(self, self, level, self.difference_draws())

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, in which the groups and axes of fit number N end in `_N`. `fairjax.load` opens it."""
        groups: dict[str, Any] = {}
        coords: dict[str, list[str]] = {}
        for index, fit in enumerate(self.values()):
            coords |= {f"{dim}_{index}": labels for dim, labels in fit.coords.items()}
            for name, variables in fit.groups.items():
                groups[f"{name}_{index}"] = _renamed(variables, lambda dim, index=index: f"{dim}_{index}")
        specs = [[name, fit.spec] for name, fit in self.items()]
        Fit(groups, coords, {"study": "effects", "by": self.by, "fits": specs}).save(path)

    @classmethod
    def restore(cls, whole: Fit) -> Self:
        """The inverse of `save`."""

        def own(parts: Mapping[str, Any], end: str) -> dict[str, Any]:
            return {name.removesuffix(end): part for name, part in parts.items() if name.endswith(end)}

        fits = {}
        for index, (name, spec) in enumerate(whole.spec["fits"]):
            groups = {
                key: _renamed(part, lambda dim: dim.rpartition("_")[0])
                for key, part in own(whole.groups, f"_{index}").items()
            }
            fits[name] = EffectsFit(groups, own(whole.coords, f"_{index}"), spec)
        return cls(fits, whole.spec["by"])


def _renamed(variables: Mapping[str, Variable], rename: Callable[..., str]) -> dict[str, Variable]:
    return {
        name: Variable(tuple(dim if dim in DRAW else rename(dim) for dim in dims), values)
        for name, (dims, values) in variables.items()
    }
