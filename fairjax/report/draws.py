"""Traces and posteriors of any fit's parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from fairjax.report import style
from fairjax.report.protocols import Captioned

_MAX_CHAINS = 6


def traces(draws: Mapping[str, NDArray[Any]], summary: pd.DataFrame, caption: Captioned, columns: int) -> Figure:
    """Plot the first few chains of each parameter, with the R-hat and ESS of all.

    Args:
        draws: The draws [chain, draw] of each parameter, by name.
        summary: The rows of the fit's `summary` that get a panel.
        caption: The fit that the caption describes.
        columns: The number of panels in a row.
    """
    figure, panels = _panels(len(summary), columns, caption, "Traces")
    for (name, row), ax in zip(summary.iterrows(), panels, strict=False):
        for index, chain in enumerate(draws[name][:_MAX_CHAINS]):
            ax.plot(chain, color=style.colour(index), linewidth=0.4, alpha=0.6)
        style.title(ax, f"{name}\nR-hat {row['rhat']:.3f}, ESS {row['ess']:,.0f}")
        ax.set_xlabel("draw")
    return figure


def posteriors(
    draws: Mapping[str, NDArray[Any]], summary: pd.DataFrame, caption: Captioned, columns: int, level: float
) -> Figure:
    """Plot a histogram of each parameter, with its mean and interval.

    The arguments are those of `traces`, and the `level` of the intervals in `summary`.
    """
    figure, panels = _panels(len(summary), columns, caption, f"Posteriors, with means and {level:.0%} intervals")
    for index, ((name, row), ax) in enumerate(zip(summary.iterrows(), panels, strict=False)):
        finite = draws[name][np.isfinite(draws[name])].astype(float)
        ax.hist(finite, bins=_bins(finite), histtype="stepfilled", color=style.colour(index // columns), alpha=0.6)
        ax.axvline(row["mean"], color="black", linewidth=1)
        ax.plot([row["lower"], row["upper"]], [0, 0], color="black", linewidth=4, clip_on=False)
        style.title(ax, f"{name}: {row['mean']:.4g}")
        ax.set_yticks([])
        ax.locator_params(axis="x", nbins=3)
    return figure


def _bins(values: NDArray[Any]) -> int:
    """Draws that differ only by rounding, as those of a simplex's sum do, have no room for more than one bin."""
    return 40 if len(values) and np.ptp(values) > 1e-12 * np.abs(values).max() else 1


def _panels(count: int, columns: int, caption: Captioned, heading: str) -> tuple[Figure, Any]:
    figure, axes = style.grid(-(-count // columns), columns, caption, heading, size=(2.7, 2.1))
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, axes.flat
