"""Plots of a hierarchical fit: the curves over the races, and each race's fit."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fairjax.arrays import Floats
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.intervals import interval
from fairjax.report import style
from fairjax.report.protocols import Captioned
from fairjax.triathlon.hierarchical import lengths
from fairjax.triathlon.hierarchical.entrants import Entrants
from fairjax.triathlon.hierarchical.priors import SIZES
from fairjax.triathlon.hierarchical.record import LEVELS


def curves(entrants: Entrants, races: pd.DataFrame | None, caption: Captioned) -> Figure:
    """Plot the typical race's mean and SD on the usual courses, the same athletes' growth, and each race fitted.

    Args:
        entrants: The population.
        races: The table of `HierarchicalFit.races`, or None for a fit that holds no races.
        caption: The fit that the caption describes.
    """
    entrants, courses = entrants.resampled(1024), _usual_courses(entrants)
    typical, paired = np.exp([entrants.typical(km) for km in courses]), entrants.of_legs("paired_km", 2)
    figure, axes = style.grid(2, len(entrants.legs), caption, "Races against distance", size=(4.2, 3.2))
    for row, part in enumerate(SIZES):
        for index, (leg, ax) in enumerate(zip(entrants.spec["legs"], axes[row], strict=True)):
            km, colour, band = courses[:, index], style.colour(index), interval(typical[:, :, row, index], 0.9)
            ax.set(xlabel="distance (km)", ylabel=f"{'SD' if row else 'mean'} of times (min)")
            style.title(ax, leg)
            if np.isnan(km[0]):
                continue
            ax.fill_between(km, band["lower"], band["upper"], color=colour, alpha=0.25, linewidth=0)
            ax.plot(km, band["median"], color=colour, label="typical race, with 90% interval")
            if races is not None:
                own = races.xs(leg, level="leg")
                ax.plot(own["km"], own[f"{part}_s"] / 60, "o", color="black", alpha=0.3, markersize=3, label="a race")
            if np.isfinite(ends := paired[:, index]).all():
                start = np.exp(np.interp(np.log(ends[0]), np.log(km), np.log(band["median"])))
                sizes = start * (ends / ends[0]) ** np.median(entrants.draws[f"{part}_growth"][:, index])
                ax.plot(ends, sizes, "--", color="black", label="the same athletes")
            style.log_axes(ax)
    style.legend(axes[0, 0])
    return figure


def _usual_courses(entrants: Entrants) -> Floats:
    """Return courses [course, leg] from the shortest to the longest that the curves rest on, through the knots."""
    ends, knots = entrants.of_legs("range_km", 2), entrants.of_legs("knots_km", lengths.KNOTS)
    knots = np.where(np.isnan(knots), np.geomspace(ends[0], ends[1], lengths.KNOTS), knots.clip(*ends))
    return np.concatenate(np.geomspace(knots[:-1], knots[1:], 8, axis=1))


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
