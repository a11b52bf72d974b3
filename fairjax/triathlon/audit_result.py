"""The audit of one race or planned course."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairjax.display import Shown, View
from fairjax.files import PathLike
from fairjax.inference.groups import Groups
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.report import provenance
from fairjax.report.page import Page
from fairjax.triathlon import audit_file, audit_report
from fairjax.triathlon.hierarchical.result import HierarchicalFit

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


@dataclass(repr=False, eq=False)
class Audit(Shown):
    """The result of `audit`: which leg decides a race, how it compares with others, and what a fair version changes.

    Attributes:
        legs: A row for each leg, with `km` and the `_median`, `_lower` and `_upper` of `mean_s`, `sd_s`, `share` and
            `places_percent`. For the SD and the share it has the `typical_` ones in like races of these distances, and
            the race's `_percentile` among them. With results, `observed_sd_s` is the plain SD of the times used. `km`
            is NaN for a leg with no distance.
        fair: The table of `fair_distances`, or None if a leg cannot be resized.
        transitions: The mean and SD of each transition, or None for a planned course.
        standings: Every row of the results with its place now and on the fair course, or None without either.
        finishers: The number of rows used, or None for a planned course.
        notes: What limits the answer, in plain words.
        fit: The `HierarchicalFit` from which these tables were worked out.
        level: The probability inside each interval.
        miles: Whether the distances were given in miles, which a report then puts first.
        title: The race, its year and any subset, as far as they are known.
        cutoffs: For any time limits, their table on the `present` course and on the `fair` one, if there is one. Its
            columns are those of `TriathlonFit.cutoffs`.
    """

    legs: pd.DataFrame
    fair: pd.DataFrame | None
    transitions: pd.DataFrame | None
    standings: pd.DataFrame | None
    finishers: int | None
    notes: list[str]
    fit: HierarchicalFit
    level: float = DEFAULT_LEVEL
    miles: bool = False
    title: str = ""
    cutoffs: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def movement(self) -> dict[str, Any] | None:
        """A dict of how far athletes would move in the standings on the fair course, or None with no standings.

        `median_places` and `most_places` are the median and the largest move. `top_ten_kept` counts those who stay in
        the top ten, and `same_winner` says whether the winner stays.
        """
        if self.standings is None:
            return None
        before, after = self.standings[["place", "fair_place"]].dropna().to_numpy(int).T
        moves = np.abs(after - before)
        return {
            "median_places": float(np.median(moves)),
            "most_places": int(moves.max()),
            "top_ten_kept": int(((before <= 10) & (after <= 10)).sum()),
            "same_winner": bool(after[before.argmin()] == 1),
        }

    def summary(self) -> pd.DataFrame:
        """Give a row for each leg, as in `legs`. The model's parameters are in `fit.summary()`."""
        return self.legs.copy()

    def to_dict(self) -> dict[str, Any]:
        """Give the audit as plain data, as `fairjax audit --json` prints it."""
        return audit_report.to_dict(self)

    def report(self, path: PathLike) -> None:
        """Write the audit, its plot and its checks to `path`, as one HTML page."""
        self.page().write(path, provenance.recorded(self.fit.spec))

    def page(self) -> Page:
        """Lay out the page that `report` writes."""
        return audit_report.page(self, self.plot(), self.miles)

    def plot(self) -> Figure:
        """Plot each leg's SD and share of the variance, beside what is typical of these distances."""
        from fairjax.triathlon import plots

        return plots.audit(self.legs, self.fit, compared=bool(self.finishers))

    def save(self, path: PathLike) -> None:
        """Write the audit and its fit to one netCDF file, which `fairjax.load` opens.

        The file holds the standings, with any athletes' names in them.

        Args:
            path: The file to write, such as `audit.nc`. One that exists is replaced.
        """
        from fairjax.inference import storage

        storage.write(self.to_datatree(), path)

    def to_datatree(self) -> xr.DataTree:
        """Return what `save` writes: the fit's tree, with the audit's tables as bytes in a group `audit`."""
        tables = {name: getattr(self, name) for name in audit_file.TABLES}
        tables |= {audit_file.CUTOFFS + course: table for course, table in self.cutoffs.items()}
        rest = {name: getattr(self, name) for name in ("finishers", "notes", "level", "miles", "title")}
        groups = {**self.fit.groups, "audit": audit_file.to_variables(tables)}
        return HierarchicalFit(groups, self.fit.coords, self.fit.spec | {"audit": rest}).to_datatree()

    @classmethod
    def restore(cls, groups: Groups, coords: Mapping[str, list[str]], spec: Mapping[str, Any]) -> Self:
        """Rebuild an audit from the groups, labels and specification of the file that `save` wrote."""
        groups, spec = dict(groups), dict(spec)
        tables: dict[str, Any] = dict.fromkeys(audit_file.TABLES) | audit_file.from_variables(groups.pop("audit"))
        limited = [name for name in tables if name.startswith(audit_file.CUTOFFS)]
        cutoffs = {name.removeprefix(audit_file.CUTOFFS): tables.pop(name) for name in limited}
        rest = spec.pop("audit")
        return cls(**tables, **rest, cutoffs=cutoffs, fit=HierarchicalFit(groups, coords, spec))

    def view(self) -> View:
        """Give what a terminal or a notebook shows."""
        table = self.legs.filter(regex="^km|median|percentile").dropna(axis=1, how="all")
        lines = [audit_report.heading(self.title), *audit_report.opening(self), self.fit.describe()]
        return View(lines, table.T if len(table) < 6 else table, ".fair, .standings, .movement, .plot(), .report()")
