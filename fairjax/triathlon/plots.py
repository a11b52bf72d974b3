"""Plots that serve every triathlon model: a course on the SD curves, an audit, and a comparison of audits."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairjax.arrays import Floats
from fairjax.inference.intervals import interval
from fairjax.report import style
from fairjax.report.protocols import Captioned, Posterior
from fairjax.triathlon.audit_report import spoken
from fairjax.triathlon.fair import Legs, evaluate

_GRID = 128
# An audit's two panels: the measure, the size of its unit, and the axis's label.
_PANELS = (("sd_s", 60, "SD, minutes"), ("share", 0.01, "share of the variance, %"))
# More legs than this would share colours.
_MOST_COLOURS = 6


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
        answer = "no fair distance" if np.isnan(row["median"]) else f"{row['median']:.3g} km"
        if np.isfinite(row["lower"]) and row["lower"] < row["upper"]:
            answer += f" ({row['lower']:.3g} to {row['upper']:.3g})"
        if (ends := row.reindex(["race_lower", "race_upper"]).to_numpy(float))[0] < ends[1]:
            answer += f"; a given race, {ends[0]:.3g} to {ends[1]:.3g}"
            ax.hlines(row["sd_s"] / 60, *ends, style.colour(index), linewidth=4, alpha=0.6, zorder=2)
        shown = [*row[["median", "lower", "upper"]], *ends]
        _curve(ax, legs, index, range_km[index], shown, f"{leg}: {answer}", level, precision)
        ax.plot(row["median"], row["sd_s"] / 60, "o", color=style.colour(index), markeredgecolor="black", zorder=3)
    if table["sd_s"].notna().any() and table.attrs["criterion"] == "sd":
        common = table["sd_s"].median() / 60
        ax.axhline(common, color=style.GREY, linewidth=1, zorder=1, label=f"common SD: {common:.3g} min")
    _label_curves(ax)
    return figure


def design(
    course: pd.DataFrame, table: pd.DataFrame, legs: Legs, range_km: Floats, caption: Posterior, precision: str
) -> Figure:
    """Plot the `course` that `design` recommends on each leg's SD curve, beside the fair one and any present one.

    The other arguments are those of `fair`, whose `table` is for the same total time with no limits.
    """
    level = course.attrs["level"]
    title = "The fairest course within the limits (dashed: outside the data)"
    figure, axes = style.grid(1, 1, caption, title, size=(8.5, 5))
    ax = axes[0, 0]
    for index, (leg, row) in enumerate(course.iterrows()):
        laps = "" if np.isnan(row["laps"]) else f" in {row['laps']:.0f} lap{'s' * int(row['laps'] != 1)}"
        shown = [row["km"], row.get("present_km", np.nan), table.loc[leg, "median"]]
        _curve(ax, legs, index, range_km[index], shown, f"{leg}: {row['km']:.4g} km{laps}", level, precision)
    marks = {"color": "black", "linestyle": "none", "zorder": 3}
    ax.plot(course["km"], course["sd_s"] / 60, marker="o", markersize=9, label="recommended", **marks)
    if "present_km" in course:
        present = course["present_km"], course["present_sd_s"] / 60
        ax.plot(*present, marker="s", markersize=11, markerfacecolor="none", label="present course", **marks)
    ax.plot(table["median"], table["sd_s"] / 60, marker="x", label="fair, with no limits", **marks)
    _label_curves(ax)
    km = np.hstack([course.filter(regex="km$").to_numpy().ravel(), table["median"]])
    minutes = np.hstack([course.filter(regex="sd_s$").to_numpy().ravel(), table["sd_s"]]) / 60
    ax.set(xlim=(np.nanmin(km) / 2, np.nanmax(km) * 2), ylim=(np.nanmin(minutes) / 2, np.nanmax(minutes) * 3))
    return figure


def _curve(
    ax: Axes, legs: Legs, index: int, seen: Floats, shown: Iterable[float], label: str, level: float, precision: str
) -> None:
    """Draw one leg's SD curve and its band. It is solid over the range `seen` in km, and reaches past all `shown`."""
    ends, colour = np.array([*seen, *shown], float), style.colour(index)
    km = np.geomspace(np.nanmin(ends) / 1.5, np.nanmax(ends) * 2, _GRID)
    sd = interval(evaluate(legs.sd, legs.draws, index, km / legs.km, precision), level)
    ax.fill_between(km, sd["lower"], sd["upper"], color=colour, alpha=0.2, linewidth=0)
    ax.plot(km, sd["median"], "--", color=colour, linewidth=1)
    inside = np.where((seen[0] <= km) & (km <= seen[1]), sd["median"], np.nan)
    ax.plot(km, inside, color=colour, linewidth=2, label=label)


def _label_curves(ax: Axes) -> None:
    ax.set(xlabel="distance (km)", ylabel="SD of times (min)")
    style.log_axes(ax)
    style.legend(ax)


def audit(legs: pd.DataFrame, caption: Captioned, compared: bool) -> Figure:
    """Plot each leg's SD and share from an audit's `legs`, with intervals and, if `compared`, any typical ones."""
    compared = compared and bool(legs["typical_sd_s"].notna().any())
    heading = "Which leg spreads the field" + (" (diamonds: a typical race of these distances)" if compared else "")
    figure, (axes,) = style.grid(1, 2, caption, heading, size=(3.9, 1.4 + 0.25 * max(len(legs), 4)))
    places = np.arange(len(legs))
    colours = [style.colour(index if len(legs) <= _MOST_COLOURS else 0) for index in range(len(legs))]
    for ax, (name, unit, label) in zip(axes, _PANELS, strict=True):
        ax.barh(places, legs[f"{name}_median"] / unit, 0.65, color=colours, alpha=0.7)
        ax.hlines(places, legs[f"{name}_lower"] / unit, legs[f"{name}_upper"] / unit, "black")
        if compared:
            ax.plot(legs[f"typical_{name}"] / unit, places + 0.18, "D", color="black", markerfacecolor="white")
        ax.set(xlabel=label, ylim=(len(legs) - 0.4, -0.6))
        style.names(ax.yaxis, [*map(spoken, legs.index)], "leg")
    axes[1].tick_params(labelleft=False)
    return figure


def comparison(tables: Sequence[pd.DataFrame], labels: Sequence[str], level: float) -> Figure:
    """Plot each leg's SD and share in each race, from the `legs` of their audits, under the races' short `labels`.

    A few legs are lines across the races. Many are a row each, in which later races are darker.
    """
    legs = list(dict.fromkeys(leg for table in tables for leg in table.index))
    names, many = [*map(spoken, legs)], len(legs) > _MOST_COLOURS
    caption = (
        f"Bars are {100 * level:g}% intervals. Each race is fitted alone, and they are in the order of the tables."
    )
    size = (4.2, 1.4 + 0.1 * len(legs) * min(len(tables) + 1, 5)) if many else (max(4.2, 0.22 * len(tables)), 3.6)
    figure, (axes,) = style.grid(1, 2, caption, "Which leg spreads the field, race by race", size=size)
    for ax, (name, unit, label) in zip(axes, _PANELS, strict=True):
        columns = [f"{name}_{key}" for key in ("median", "lower", "upper")]
        values = np.array([table.reindex(legs)[columns] for table in tables]) / unit  # [race, leg, limit]
        if many:
            _rows_of_legs(ax, values, names, labels)
            ax.set_xlabel(label)
        else:
            _lines_of_legs(ax, values, names, labels)
            ax.set_ylabel(label)
    axes[1].tick_params(labelleft=not many)
    for text in axes[1].legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
        text.set_parse_math(False)
    return figure


def _lines_of_legs(ax: Axes, values: Floats, legs: Sequence[str], races: Sequence[str]) -> None:
    """Draw a line for each leg across the races, from the median, lower and upper `values` [race, leg, limit]."""
    for index, leg in enumerate(style.legible(legs, "leg")):
        (median, lower, upper), colour = values[:, index].T, style.colour(index)
        places = np.arange(len(races)) + 0.05 * (index - (len(legs) - 1) / 2)
        ax.plot(places, median, "o-", color=colour, linewidth=1, markersize=4, label=leg)
        ax.vlines(places, lower, upper, colour)
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if sum(map(len, races)) > 24 else {}
    style.names(ax.xaxis, races, "race", **slanted)
    ax.set(xlim=(-0.5, len(races) - 0.5), ylim=(min(0, np.nanmin(values)), 1.08 * np.nanmax(values)))


def _rows_of_legs(ax: Axes, values: Floats, legs: Sequence[str], races: Sequence[str]) -> None:
    """Draw a row for each leg with a point for each race, from the `values` of `_lines_of_legs`."""
    for index, race in enumerate(style.legible(races, "race")):
        (median, lower, upper), progress = values[index].T, index / (len(races) - 1)
        places, colour = np.arange(len(legs)) + 0.4 * (progress - 0.5), colormaps["viridis"](0.8 * (1 - progress))
        ax.plot(median, places, "o", color=colour, markersize=4, label=race)
        ax.hlines(places, lower, upper, [colour])
    for row in range(0, len(legs), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f0f0f0", zorder=0)
    style.names(ax.yaxis, legs, "leg")
    ax.set(xlim=(min(0, np.nanmin(values)), None), ylim=(len(legs) - 0.4, -0.6))
