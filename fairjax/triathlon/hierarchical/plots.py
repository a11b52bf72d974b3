"""Plots of a hierarchical fit: the curves over the races, and each race's fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fairjax.arrays import Floats
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.intervals import interval
from fairjax.report import style
from fairjax.report.protocols import Captioned
from fairjax.triathlon import fair
from fairjax.triathlon.hierarchical import profile
from fairjax.triathlon.hierarchical.record import LEVELS


def curves(
    draws: profile.Profile,
    legs: Sequence[str],
    range_km: Floats,
    races: pd.DataFrame | None,
    caption: Captioned,
    precision: str,
) -> Figure:
    """Plot the typical race's mean and SD, with 90% intervals, and a point for each race fitted.

    Args:
        draws: The typical race, with leaves [draw, leg].
        legs: The legs' names, in race order.
        range_km: The shortest and the longest distance [leg, 2] in the data.
        races: The table of `HierarchicalFit.races`, or None for a fit that holds no races.
        caption: The fit that the caption describes.
        precision: The precision in which the curves are worked out.
    """
    figure, axes = style.grid(2, len(legs), caption, "Races against distance", size=(4.2, 3.2))
    for row, (name, curve) in enumerate({"mean": profile.mean_time, "sd": profile.sd_time}.items()):
        for index, (leg, ax) in enumerate(zip(legs, axes[row], strict=True)):
            km, colour = (
                np.geomspace(0.6 * range_km[index, 0], 1.7 * range_km[index, 1], 128),
                style.colour(index),
            )
            band = interval(fair.evaluate(curve, draws, index, km, precision), 0.9)
            ax.fill_between(km, band["lower"], band["upper"], color=colour, alpha=0.25, linewidth=0)
            ax.plot(km, band["median"], color=colour, label="typical race, with 90% interval")
            if races is not None:
                own = races.xs(leg, level="leg")
                ax.plot(own["km"], own[f"{name}_s"] / 60, "o", color="black", alpha=0.4, markersize=3, label="a race")
            ax.set(xlabel="distance (km)", ylabel=f"{'SD' if row else 'mean'} of times (min)")
            style.log_axes(ax)
            style.title(ax, leg)
    style.legend(axes[0, 0])
    return figure


def residuals(
    leg: str, index: int, races: pd.DataFrame, observed: Floats, fitted: Floats, caption: Captioned
) -> Figure:
    """Plot a line for each race: how far its quantiles lie from the fitted ones, in its own SDs.

    Args:
        leg: The leg's name.
        index: Its place in the race, which sets its colour.
        races: Its rows of `HierarchicalFit.races`.
        observed: The quantiles [race, quantile] of its times, in seconds.
        fitted: The same quantiles under the fit.
        caption: The fit that the caption describes.
    """
    seen = races[["finishers"]].to_numpy() * np.minimum(LEVELS, 1 - LEVELS) >= 1
    gaps = np.where(seen, (observed - fitted) / races[["sd_s"]].to_numpy(), np.nan)
    figure, axes = style.grid(
        1, 1, caption, f"Each race's {leg} times against its fitted distribution", size=(8.5, 4.5)
    )
    ax = axes[0, 0]
    ax.plot(normal_quantiles(LEVELS), gaps.T, ".-", color=style.colour(index), alpha=max(len(races) ** -0.5, 0.1))
    ax.axhline(0, color="black", linewidth=1)
    ax.set(xlabel="normal quantile (fast to slow)", ylabel="observed less fitted, in SDs")
    return figure
