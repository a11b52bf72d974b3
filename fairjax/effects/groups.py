"""One fit for each group of rows, and the differences between them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.effects import answers, report
from fairjax.effects.result import EffectsFit
from fairjax.errors import ConvergenceError, InputError
from fairjax.files import PathLike
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.reading import Sources
from fairjax.reading.tables import named
from fairjax.report import provenance
from fairjax.report.page import Page

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

_GROUPS_CHECKED = 4


@dataclass(repr=False, eq=False)
class GroupFits(Mapping[str, EffectsFit]):
    """A mapping from each group's name to its `EffectsFit`, which `fit` returns when it is given `by`.

    The attribute `by` is the column that made the groups, or `file`.
    """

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
        """Say in one line what model was fitted, and to what data."""
        spec = next(iter(self.values())).spec
        source = f" in {spec['source']}" if spec["source"] and self.by != "file" else ""
        return f"The {spec['model']} model, fitted to each {self.by}{source}."

    def verdict(self) -> str:
        """Give each failed fit's verdict, under its group's name."""
        return " ".join(f"{name}: {fit.verdict()}" for name, fit in self.items() if not fit.converged) or "Converged."

    def require_converged(self) -> None:
        """Raise `ConvergenceError` unless every group's fit converged."""
        if not self.converged:
            raise ConvergenceError(self.verdict())

    def effect(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the table of `EffectsFit.effect` at this `level` for each group, one under the other."""
        return self._stacked(lambda fit: fit.effect(level))

    def effect_by(self, each: str, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the table of `EffectsFit.effect_by` for each group, one under the other.

        Args:
            each: `athlete` for a row for each athlete, or `course` for a row for each course.
            level: The probability inside each interval.
        """
        return self._stacked(lambda fit: fit.effect_by(each, level))

    def _stacked(self, ask: Callable[[EffectsFit], pd.DataFrame]) -> pd.DataFrame:
        return pd.concat({name: ask(fit) for name, fit in self.items()}, names=["group"])

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give each group's `summary` at this `level`, one under the other."""
        return self._stacked(lambda fit: fit.summary(level))

    def difference_draws(self) -> dict[str, tuple[Floats, Floats]]:
        """Give draws [draw] of each pair's difference in average effect, in seconds and in percent, under `A - B`."""
        self.require_converged()
        average = {name: fit.average_draws() for name, fit in self.items()}
        count, found = min(len(pair[0]) for rows in average.values() for pair in rows.values()), {}
        for a, b in itertools.combinations(average, 2):
            for row in average[a]:
                first, second = (np.array(average[name][row])[:, :count] for name in (a, b))
                found[f"{row.removesuffix(answers.AVERAGE)}{a} - {b}"] = tuple(first - second)
        return found

    def differences(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the difference in average effect between each pair of groups, with intervals at this `level`.

        The columns are those of `effect`. `p_gain` is the chance that the first gains more time.
        """
        rows = {name: answers.describe(*draws, level) for name, draws in self.difference_draws().items()}
        return answers.table(rows, "difference")

    def predict(self, rows: Sources, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Predict times as `EffectsFit.predict` does, each by the fit of its own group.

        Args:
            rows: A table or a file with the fit's columns, less the time. The column that made the groups is needed
                too.
            level: The probability inside each interval.
        """
        table, places, faults = named.read_named(rows, [], [self.by])
        if self.by not in places:
            raise InputError(
                f"{faults.source} needs a column {self.by!r}, which says for each row one of {', '.join(self)}."
            )
        names = pd.Series(named.labels(table.iloc[:, places[self.by].position]))
        group = named.positions(names, list(self))
        if (group < 0).any():
            raise InputError(
                f"{faults.source}, row {table.index[group.argmin()]}: {self.by} must be one of {', '.join(self)}."
            )
        parts = [fit.predict(table[group == index], level) for index, fit in enumerate(self.values())]
        return pd.concat(parts).iloc[np.argsort(np.argsort(group, kind="stable"))]

    def to_dict(self, level: float = DEFAULT_LEVEL, **asked: bool) -> dict[str, Any]:
        """Give each group's answers under `groups`, and their `differences`, as plain data.

        Args:
            level: The probability inside each interval.
            asked: The further analyses to include, as the keywords of `EffectsFit.to_dict`, such as `sensitivity=True`.
        """
        groups = {name: fit.to_dict(level, **asked) for name, fit in self.items()}
        return {
            "model": next(iter(groups.values()))["model"],
            "level": level,
            "by": self.by,
            "groups": groups,
            "differences": report.by_row(self.differences(level)) if self.converged else {},
            "converged": self.converged,
        }

    def report(self, path: PathLike, level: float = DEFAULT_LEVEL, **asked: bool) -> None:
        """Write the effects, their plots and the checks to `path`, as one HTML page.

        Args:
            path: The page to write.
            level: The probability inside each interval.
            asked: The further analyses to include, as the keywords of `EffectsFit.to_dict`, such as `sensitivity=True`.
        """
        answer = self.to_dict(level, **asked)
        self.page(answer).write(path, provenance.recorded(*(fit.spec for fit in self.values())))

    def page(self, answer: Mapping[str, Any]) -> Page:
        """Lay out the page that `report` writes, from the `answer` of `to_dict`."""
        if not self.converged:
            return report.failed_page(self, self, answer["level"])
        more = {name: self[name].page_figures(answer["groups"][name]) for name in list(self)[:_GROUPS_CHECKED]}
        return report.page(answer, self, self.plot_effect(answer["level"]), more)

    def figures(self, level: float = DEFAULT_LEVEL, **asked: bool) -> dict[str, Figure]:
        """Draw every plot by name. Each group's own are numbered from 1, since its name may not suit a file."""
        figures = {"effect": self.plot_effect(level)} if self.converged else {}
        for number, fit in enumerate(self.values(), 1):
            figures |= {
                f"{name}_{number}": figure for name, figure in fit.figures(level, effect=False, **asked).items()
            }
        return figures

    def plot_effect(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot the posterior of each group's effect and of their differences, with intervals at this `level`."""
        from fairjax.effects import plots

        differences = self.difference_draws()
        return plots.effects({name: fit.effect_draws() for name, fit in self.items()}, differences, self, level)

    def to_datatree(self, predictive: bool = False) -> xr.DataTree:
        """Give a node for each group, as ArviZ reads it, and a `posterior` of all along the dimension `group`.

        That `posterior` has the parameters that all groups share, and as many chains and draws as the shortest fit.
        With `predictive`, each group's node also has what its own `to_datatree(predictive=True)` adds.
        """
        from fairjax.effects import groups_file

        options = {"predictive": True} if predictive else {}
        return groups_file.join({name: fit.to_datatree(**options) for name, fit in self.items()}, self.by)

    def save(self, path: PathLike) -> None:
        """Write every group's fit to one netCDF file, whole or not at all. `fairjax.load` opens it.

        Args:
            path: The file to write, such as `fit.nc`. One that exists is replaced.
        """
        from fairjax.inference import storage

        storage.write(self.to_datatree(), path)
