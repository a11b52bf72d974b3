"""One runner's fan chart, a field's projections, the flow at a mat, and errors by checkpoint."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from fairjax.arrays import Floats
from fairjax.pacing.field import Field
from fairjax.reading import format_duration
from fairjax.report import style
from fairjax.report.protocols import Captioned

_BANDS = {"90%": (1, 2, 0.18), "50%": (3, 4, 0.35)}
_LEAST = 20


def fan(field: Field, row: int, times: Floats, name: str, caption: Captioned) -> Figure:
    """Plot a race against an even pace, fanning out to the finish, and the projection as it stood at each mat.

    Args:
        field: The runners' splits.
        row: The position of the runner among them.
        times: The finish times [quantile, mat] projected at each mat where the runner was seen before the finish.
            The quantiles are the median, the ends of the 90% interval, and the quartiles.
        name: What the runner is called.
        caption: The fit that the caption describes.
    """
    mats = np.flatnonzero(field.seen[:-1, row])
    figure, ((left, right),) = style.grid(1, 2, caption, name)
    km, elapsed = np.r_[0, field.km[mats]], np.r_[0, field.seconds[mats, row]]
    pace, length, colour = elapsed[-1] / km[-1], field.km[-1], style.colour(0)
    places = np.arange(len(mats)) if field.multisport else km[1:]
    behind = (times[:, -1] - pace * length) / 60
    left.plot(km, (elapsed - pace * km) / 60, "o-", color="black", markersize=4, label="so far")
    left.plot([km[-1], length], [0, behind[0]], color=colour, label="projected")
    right.plot(places, times[0], "o-", color=colour, markersize=4, label="projected")
    right.plot(places, elapsed[1:] / km[1:] * length, ":", color=style.GREY, label="at constant pace")
    for band, (lower, upper, alpha) in _BANDS.items() if np.isfinite(behind[1]) else ():
        left.fill_between(
            [km[-1], length], [0, behind[lower]], [0, behind[upper]], color=colour, alpha=alpha, lw=0, label=band
        )
        right.fill_between(places, times[lower], times[upper], color=colour, alpha=alpha, lw=0)
    if field.seen[-1, row]:
        left.plot(
            length,
            (field.seconds[-1, row] - pace * length) / 60,
            "*",
            color=style.colour(1),
            markersize=10,
            label="finish",
        )
        right.axhline(field.seconds[-1, row], color=style.colour(1), linewidth=1, label="finish")
    left.axhline(0, color=style.GREY, linewidth=0.5)
    left.set(xlabel="km", ylabel="minutes behind an even pace")
    right.set(xlabel="last mat, km")
    if course := field.multisport:
        ends = np.flatnonzero((course.along == 1) & (course.part % 2 == 0))
        left.set_xticks(field.km[ends], np.take(field.labels, ends))
        right.set_xticks(places, [field.labels[mat].replace("_", "\n") for mat in mats])
        left.set(xlabel="the end of each leg", ylabel="minutes behind a typical race at this pace")
        right.set_xlabel("last mat")
    style.clock(right.yaxis)
    style.title(left, f"From {field.labels[mats[-1]].replace('_', ' ')}: {format_duration(times[0, -1])}")
    style.title(right, "The finish time, as projected at each mat")
    style.legend(left)
    style.legend(right, "best")
    return figure


def finishes(table: pd.DataFrame, caption: Captioned) -> Figure:
    """Plot the finish times, real and projected, in the `table` of `project`."""
    figure, ((ax,),) = style.grid(1, 1, caption, "Finish times", size=(6, 3.4))
    parts = [table["finish_s"][table["state"] == state].dropna() for state in ("finished", "racing")]
    low, high = table["finish_s"].quantile([0.0005, 0.9995]).fillna(0) + np.array([-30, 30])
    bins = np.linspace(low, high, int(np.clip(len(table) ** 0.5, 10, 60)))
    ax.hist(
        [part.clip(low, high) for part in parts],
        bins.tolist(),
        stacked=True,
        color=[style.GREY, style.colour(0)],
        label=["finished", "projected"],
    )
    ax.set(xlabel="finish time", ylabel="runners")
    ax.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    style.clock(ax.xaxis)
    style.legend(ax, "upper right")
    return figure


def flow(table: pd.DataFrame, minutes: float, caption: Captioned) -> Figure:
    """Plot the counts at one mat in the `table` of `Live.flow`, whose periods are this many `minutes` long."""
    mat = table["mat"].iloc[0].replace("_", " ") if len(table) else "the mat"
    figure, ((ax,),) = style.grid(1, 1, caption, f"Runners at {mat} in each {minutes:g} minutes", size=(7, 3.4))
    look: dict[str, Any] = {"width": 0.9, "align": "edge"}
    ax.bar(table.index, table["passed"], color=style.GREY, label="passed", **look)
    ax.bar(table.index, table["expected"], bottom=table["passed"], color=style.colour(0), label="expected", **look)
    by_clock, ticks = "from_clock" in table, table[:: len(table) // 10 + 1]
    labels = ticks["from_clock"] if by_clock else ticks["from_s"].map(format_duration)
    ax.set_xticks(ticks.index, [label[:-3] for label in labels])
    ax.set(xlabel="time of day" if by_clock else "hours and minutes since the start", ylabel="runners")
    ax.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    style.legend(ax, "upper right")
    return figure


def errors(table: pd.DataFrame) -> Figure:
    """Plot each method's mean absolute error and coverage by checkpoint, from the `table` of `validate`."""
    level, rows = table.attrs["level"], table[table["by"] == "checkpoint"]
    caption = f"The {table.attrs['design']} design. Checkpoints with under {_LEAST} runners are left out."
    figure, ((left, right),) = style.grid(1, 2, caption, "Errors by the last mat seen")
    rows = rows[rows["runners"] >= min(_LEAST, rows["runners"].max())]
    by_distance = rows["group"].str.match(r"\d", na=False).all().item()
    for index, (method, part) in enumerate(rows.groupby("method", sort=False)):
        km = pd.to_numeric(part["group"].str.removesuffix("km")) if by_distance else part["group"]
        look: dict[str, Any] = {
            "color": style.colour(index),
            "marker": "os"[index // 6],
            "markersize": 4,
            "label": method,
        }
        left.plot(km, part["mae_s"] / 60, linestyle="-:"[index // 6], **look)
        right.plot(km, 100 * part["coverage"], linestyle="-:"[index // 6], **look)
    right.axhline(100 * level, color=style.GREY, linewidth=0.8, linestyle="--")
    left.set(xlabel="km" * by_distance, ylabel="mean absolute error, minutes", ylim=(0, None))
    right.set(xlabel="km" * by_distance, ylabel=f"finishes inside the {level:.0%} interval, %")
    style.legend(left, "upper right")
    return figure
