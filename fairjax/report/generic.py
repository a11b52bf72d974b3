"""The answer of a fit that belongs to no study, such as that of a user's own model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from fairjax.files import PathLike
from fairjax.report import plain, provenance
from fairjax.report.page import Page
from fairjax.report.protocols import Posterior
from fairjax.report.text import Heading, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_PANELS, _COLUMNS = 200, 12, 4


def to_dict(fit: Posterior, level: float = 0.9) -> dict[str, Any]:
    """Give the fit's checks, and its `summary` at this `level` under `parameters`, as plain data."""
    return {
        "model": fit.spec.get("model"),
        "description": fit.describe(),
        "level": level,
        "converged": fit.converged,
        "verdict": fit.verdict(),
        "problems": fit.problems,
        "seed": fit.seed,
        "parameters": plain.rows(fit.summary(level)),
    }


def report(fit: Posterior, path: PathLike, level: float = 0.9) -> None:
    """Write a page to `path` with the fit's verdict, its `summary` at this `level`, its posteriors and its traces."""
    summary = fit.summary(level)
    figures = {}
    if fit.sampled:
        chosen = _choice(len(summary), _MOST_PANELS)
        figures[f"The posterior of each parameter.{chosen}"] = plot_posteriors(fit, level)
        figures[f"The sampler's first chains, which should overlap.{chosen}"] = plot_traces(fit)
    table = _table(_least_certain(summary, _MOST_ROWS), level)
    details = [Heading("Parameters"), table, _choice(len(summary), _MOST_ROWS).strip()]
    checks = [fit.describe(), fit.verdict()]
    page = Page("The fitted model", checks, details, figures, checks, failed=not fit.converged)
    page.write(path, provenance.recorded(fit.spec))


def plot_traces(fit: Posterior) -> Figure:
    """Plot the chains of each parameter or, of many, those of the 12 with the fewest effective draws."""
    from fairjax.report import draws

    shown = _least_certain(fit.summary(), _MOST_PANELS)
    return draws.traces(fit.draws, shown, fit, _columns(shown))


def plot_posteriors(fit: Posterior, level: float = 0.9) -> Figure:
    """Plot the posteriors, with intervals at this `level`, of the parameters that `plot_traces` shows."""
    from fairjax.report import draws

    shown = _least_certain(fit.summary(level), _MOST_PANELS)
    return draws.posteriors(fit.draws, shown, fit, _columns(shown), level)


def _columns(shown: pd.DataFrame) -> int:
    """A caption needs the width of two panels."""
    return max(2, min(len(shown), _COLUMNS))


def _least_certain(summary: pd.DataFrame, count: int) -> pd.DataFrame:
    """The `count` rows with the fewest effective draws, in the model's order. A stuck parameter has none."""
    return summary[summary["ess"].fillna(0).rank(method="first") <= count]


def _choice(parameters: int, shown: int) -> str:
    return f" These are the {shown} of {parameters:,} with the fewest effective draws." if parameters > shown else ""


def _table(summary: pd.DataFrame, level: float) -> Table:
    forms = {"mean": ".4g", "sd": ".3g", "lower": ".4g", "upper": ".4g", "ess": ",.0f", "rhat": ".3f"}
    lines = [["parameter", "mean", "SD", f"{100 * level:g}% from", "to", "effective draws", "R-hat"]]
    for name, row in summary.iterrows():
        lines.append([name, *("-" if pd.isna(row[key]) else format(row[key], form) for key, form in forms.items())])
    return Table(lines)
