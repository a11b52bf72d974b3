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
# With more panels than this, fitting the layout to their labels takes longer than drawing them.
_MAX_FITTED_PANELS = 25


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
        ax.locator_params(nbins=3)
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
    if count > _MAX_FITTED_PANELS:
        _fix_margins(figure)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, axes.flat


def _fix_margins(figure: Figure) -> None:
    """Leave room for the usual labels, heading and caption without measuring them. The margins are in inches."""
    width, height = figure.get_size_inches()
    heading, caption = figure.texts
    below = 0.9 + 0.2 * caption.get_text().count("\n")
    figure.set_layout_engine(None)
    figure.subplots_adjust(0.8 / width, below / height, 1 - 0.3 / width, 1 - 0.9 / height, wspace=0.35, hspace=0.85)
    heading.set_y(1 - 0.1 / height)
    caption.set_y(0.1 / height)
