"""Plots that serve every triathlon model: the fair point on the SD curves, and an audit."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fairjax.arrays import Floats
from fairjax.inference.intervals import interval
from fairjax.report import style
from fairjax.report.protocols import Captioned, Posterior
from fairjax.triathlon.fair import Legs, evaluate

_GRID = 128


def fair(table: pd.DataFrame, legs: Legs, range_km: Floats, caption: Posterior, precision: str) -> Figure:
    """Plot each leg's SD against distance, dashed outside the data, and where it meets the common SD.

    Args:
        table: The table of `fair_distances`.
        legs: The model's curves, and its draws with leaves [draw, leg].
        range_km: The shortest and the longest distance [leg, 2] in the data.
        caption: The fit that the caption describes.
        precision: The precision in which the curves are worked out.
    """
    level = table.attrs["level"]
    title = f"Fair distances, with {level:.0%} intervals" if caption.sampled else "Fair distances"
    figure, axes = style.grid(1, 1, caption, f"{title} (dashed: outside the data)", size=(8.5, 5))
    ax = axes[0, 0]
    for index, (leg, row) in enumerate(table.iterrows()):
        shortest, longest = range_km[index]
        ends = np.array([shortest, longest, *row[["median", "lower", "upper"]]], float)
        km = np.geomspace(np.nanmin(ends) / 1.5, np.nanmax(ends) * 2, _GRID)
        sd, colour = (
            interval(evaluate(legs.sd, legs.draws, index, km / legs.km, precision), level),
            style.colour(index),
        )
        ax.fill_between(km, sd["lower"], sd["upper"], color=colour, alpha=0.2, linewidth=0)
        ax.plot(km, sd["median"], "--", color=colour, linewidth=1)
        answer = "no fair distance" if np.isnan(row["median"]) else f"{row['median']:.3g} km"
        if np.isfinite(row["lower"]) and row["lower"] < row["upper"]:
            answer += f" ({row['lower']:.3g} to {row['upper']:.3g})"
        inside = np.where((shortest <= km) & (km <= longest), sd["median"], np.nan)
        ax.plot(km, inside, color=colour, linewidth=2, label=f"{leg}: {answer}")
        ax.plot(row["median"], row["sd_s"] / 60, "o", color=colour, markeredgecolor="black", zorder=3)
    if table["sd_s"].notna().any() and table.attrs["criterion"] == "sd":
        common = table["sd_s"].median() / 60
        ax.axhline(common, color=style.GREY, linewidth=1, zorder=1, label=f"common SD: {common:.3g} min")
    ax.set(xlabel="distance (km)", ylabel="SD of times (min)")
    style.log_axes(ax)
    style.legend(ax)
    return figure


def audit(legs: pd.DataFrame, caption: Captioned, compared: bool) -> Figure:
    """Plot each leg's SD and share from an audit's `legs`, with intervals and, if `compared`, the typical ones."""
    heading = "Which leg spreads the field" + (" (diamonds: a typical race)" if compared else "")
    figure, (axes,) = style.grid(1, 2, caption, heading, size=(3.6, 3))
    places = np.arange(len(legs))
    for ax, (name, unit, label) in zip(
        axes, [("sd_s", 60, "SD, minutes"), ("share", 0.01, "share of the variance, %")], strict=True
    ):
        ax.bar(places, legs[f"{name}_median"] / unit, 0.6, color=[*map(style.colour, range(len(legs)))], alpha=0.7)
        ax.vlines(places, legs[f"{name}_lower"] / unit, legs[f"{name}_upper"] / unit, "black")
        if compared:
            ax.plot(
                places + 0.15,
                legs[f"typical_{name}"] / unit,
                "D",
                color="black",
                markerfacecolor="white",
            )
        ax.set_xticks(places, list(legs.index), parse_math=False)
        ax.set_ylabel(label)
    return figure
