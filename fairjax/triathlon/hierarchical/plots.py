"""Plots of a hierarchical fit: the curves over the races, and each race's fit."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.intervals import interval
from fairjax.report import style
from fairjax.triathlon import fair
from fairjax.triathlon.hierarchical import profile
from fairjax.triathlon.hierarchical.record import LEVELS

if TYPE_CHECKING:
    from fairjax.triathlon.auditing import Audit
    from fairjax.triathlon.hierarchical.result import HierarchicalFit


def curves(fit: "HierarchicalFit") -> Figure:
    """The typical race's mean and SD, with 90% intervals, and a point for each race fitted."""
    figure, axes = style.grid(2, len(fit.legs), fit, "Races against distance", size=(4.2, 3.2))
    draws = fit.profile(typical=True, checked=False)
    for row, (name, curve) in enumerate({"mean": profile.mean_time, "sd": profile.sd_time}.items()):
        for index, (leg, ax) in enumerate(zip(fit.legs, axes[row], strict=True)):
            km, colour = (
                np.geomspace(0.6 * fit.range_km[index, 0], 1.7 * fit.range_km[index, 1], 128),
                style.colour(index),
            )
            band = interval(fair.evaluate(curve, draws, index, km, fit.precision), 0.9)
            ax.fill_between(km, band["lower"], band["upper"], color=colour, alpha=0.25, linewidth=0)
            ax.plot(km, band["median"], color=colour, label="typical race, with 90% interval")
            if "races" in fit.groups:
                races = fit.races().xs(leg, level="leg")
                ax.plot(
                    races["km"], races[f"{name}_s"] / 60, "o", color="black", alpha=0.4, markersize=3, label="a race"
                )
            ax.set(xlabel="distance (km)", ylabel=f"{'SD' if row else 'mean'} of times (min)")
            style.log_axes(ax)
            style.title(ax, leg)
    style.legend(axes[0, 0])
    return figure


def residuals(fit: "HierarchicalFit", leg: str) -> Figure:
    """A line for each race: how far its quantiles lie from the fitted ones, in its own SDs."""
    races, index = fit.races().xs(leg, level="leg"), fit.legs.index(leg)
    observed, fitted = (fit.groups["races"][name].values[:, index] for name in ("observed_s", "fitted_s"))
    seen = races[["finishers"]].to_numpy() * np.minimum(LEVELS, 1 - LEVELS) >= 1
    gaps = np.where(seen, (observed - fitted) / races[["sd_s"]].to_numpy(), np.nan)
    figure, axes = style.grid(1, 1, fit, f"Each race's {leg} times against its fitted distribution", size=(8.5, 4.5))
    ax = axes[0, 0]
    ax.plot(normal_quantiles(LEVELS), gaps.T, ".-", color=style.colour(index), alpha=max(len(races) ** -0.5, 0.1))
    ax.axhline(0, color="black", linewidth=1)
    ax.set(xlabel="normal quantile (fast to slow)", ylabel="observed less fitted, in SDs")
    return figure


def audit(found: "Audit") -> Figure:
    """Each leg's SD and share, with their intervals, and the typical ones on this course."""
    heading = "Which leg spreads the field" + (" (diamonds: a typical race)" if found.finishers else "")
    figure, (axes,) = style.grid(1, 2, found.fit, heading, size=(3.6, 3))
    legs, places = found.legs, np.arange(len(found.legs))
    for ax, (name, unit, label) in zip(
        axes, [("sd_s", 60, "SD, minutes"), ("share", 0.01, "share of the variance, %")], strict=True
    ):
        ax.bar(places, legs[f"{name}_median"] / unit, 0.6, color=[*map(style.colour, range(len(legs)))], alpha=0.7)
        ax.vlines(places, legs[f"{name}_lower"] / unit, legs[f"{name}_upper"] / unit, "black")
        if found.finishers:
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
