"""The audits of several races, side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from fairjax.display import Shown, View
from fairjax.files import PathLike
from fairjax.inference.groups import Groups
from fairjax.report import provenance
from fairjax.report.page import Page
from fairjax.triathlon import audit_file, audit_report, comparison_report
from fairjax.triathlon.audit_result import Audit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False, eq=False)
class AuditComparison(Shown):
    """The audits of several years or races, and what changed between them.

    Attributes:
        audits: Each race's `Audit` by its name, in order of year if all have one.
        changes: Each leg's change in share, SD and mean from race to race, with the medians `before` and `after`, and
            the `median`, `lower` and `upper` of the difference. `beyond_chance` marks the changes that are too large
            for chance, allowing for the number of comparisons.
        labels: A short name for each race, which for the years of one event is the year.
        notes: The races that were left out, in plain words.
        title: The races, their years and any subset.
    """

    audits: dict[str, Audit]
    changes: pd.DataFrame
    labels: list[str]
    notes: list[str]
    title: str

    @property
    def legs(self) -> pd.DataFrame:
        """A row for each race and leg, with the columns of `Audit.legs`."""
        return pd.concat({name: audit.legs for name, audit in self.audits.items()}, names=["race", "leg"])

    @property
    def standings(self) -> pd.DataFrame | None:
        """The standings of every race that has a fair version, with places within each race, or None if none has."""
        tables = [audit.standings for audit in self.audits.values() if audit.standings is not None]
        return pd.concat(tables) if tables else None

    def summary(self) -> pd.DataFrame:
        """Give a row for each race and leg, as in `legs`."""
        return self.legs

    def to_dict(self) -> dict[str, Any]:
        """Give the changes and each race's audit as plain data, as `fairjax audit --json` prints them."""
        return comparison_report.to_dict(self)

    def report(self, path: PathLike) -> None:
        """Write the comparison, its plot and each race's checks to `path`, as one HTML page."""
        specs = (audit.fit.spec | {"group": name} for name, audit in self.audits.items())
        self.page().write(path, provenance.recorded(*specs))

    def page(self) -> Page:
        """Lay out the page that `report` writes."""
        return comparison_report.page(self, self.plot(), next(iter(self.audits.values())).miles)

    def plot(self) -> Figure:
        """Plot each leg's SD and share of the variance, race by race."""
        from fairjax.triathlon import plots

        level = next(iter(self.audits.values())).level
        return plots.comparison([audit.legs for audit in self.audits.values()], self.labels, level)

    def save(self, path: PathLike) -> None:
        """Write every audit and its fit to one netCDF file, which `fairjax.load` opens.

        The file holds the standings, with any athletes' names in them.

        Args:
            path: The file to write, such as `audits.nc`. One that exists is replaced.
        """
        from fairjax.inference import storage

        nodes = {name: f"race_{number}" for number, name in enumerate(self.audits, 1)}
        rest = {"labels": self.labels, "notes": self.notes, "title": self.title}
        groups = {"comparison": audit_file.to_variables({"changes": self.changes})}
        tree = storage.to_datatree(groups, {}, {"study": "triathlon", "nodes": nodes, "comparison": rest})
        for name, audit in self.audits.items():
            tree[nodes[name]] = audit.to_datatree()
        storage.write(tree, path)

    @classmethod
    def restore(cls, audits: dict[str, Audit], groups: Groups, spec: Mapping[str, Any]) -> Self:
        """Rebuild a comparison from its `audits`, and the groups and specification at the root of its file."""
        return cls(audits, audit_file.from_variables(groups["comparison"])["changes"], **spec["comparison"])

    def view(self) -> View:
        """Give what a terminal or a notebook shows."""
        lines = [audit_report.heading(self.title), *comparison_report.opening(self)]
        table = self.legs.filter(regex="^km|median").dropna(axis=1, how="all")
        return View(lines, table, ".audits, .changes, .plot(), .report()")
