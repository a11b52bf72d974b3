"""A club's races by difficulty, a runner's form, and the times against the model's."""

import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from fairjax.arrays import Floats
from fairjax.report import style
from fairjax.report.protocols import Captioned

_MOST = 50


def races(table: pd.DataFrame, caption: Captioned, level: float) -> Figure:
    """Plot the difficulties in the `table` of `HandicapFit.races`, whose intervals are at this `level`.

    Of many races, those with the most runners are shown. Each group has its colour.
    """
    heading = f"Difficulty, with {level:.0%} intervals" + (f": the {_MOST} largest races" if len(table) > _MOST else "")
    table = table.nlargest(_MOST, "runners").sort_values(
        ["group", "difficulty"], ascending=[False, True], ignore_index=True
    )
    figure, ((ax,),) = style.grid(1, 1, caption, heading, size=(6, 1 + 0.2 * len(table)))
    colours = [style.colour(group - 1) for group in table["group"]]
    ax.hlines(table.index, table["lower"], table["upper"], colours)
    ax.scatter(table["difficulty"], table.index, 14, colours)
    ax.axvline(1, color=style.GREY, linewidth=0.6)
    ax.set_yticks(
        table.index,
        [name if len(name) <= 32 else f"{name[:20]}…{name[-11:]}" for name in table["race"]],
        parse_math=False,
        fontsize="small",
    )
    ax.set(xlabel="time, over that of the typical race", ylim=(-0.7, len(table) - 0.3))
    return figure


def form(curve: pd.DataFrame, results: pd.DataFrame, name: str, caption: Captioned, level: float) -> Figure:
    """Plot the two tables of `Tables.form` for the runner with this `name`. The band is at this `level`."""
    heading = f"{style.legible([name[:40]], 'Runner')[0]}: form, with its {level:.0%} interval"
    figure, ((ax,),) = style.grid(1, 1, caption, heading, size=(6.5, 3.6))
    along, run = (pd.Timestamp(0) + pd.to_timedelta((each["year"] - 1970) * 365.25, "D") for each in (curve, results))
    ax.fill_between(along, curve["lower_s"], curve["upper_s"], color=style.colour(0), alpha=0.2, linewidth=0)
    ax.plot(along, curve["time_s"], color=style.colour(0), label="form")
    ax.plot(run, results["time_s"], ".", color=style.colour(1), label="results, as in the typical race")
    ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.set(ylabel="time in the typical race")
    style.clock(ax.yaxis)
    style.legend(ax, "best")
    return figure


def checks(seconds: Floats, residuals: Floats, caption: Captioned) -> Figure:
    """Plot how far each time in `seconds` [result] lies from the model's, given the `residuals` in log time."""
    figure, ((ax,),) = style.grid(1, 1, caption, "Each time against the model's", size=(6, 3.4))
    ax.plot(
        seconds / np.exp(residuals),
        100 * np.expm1(residuals),
        ".",
        color=style.colour(0),
        markersize=4,
        alpha=min(1, 0.1 + 200 / len(seconds)),
    )
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set(xlabel="the model's time", ylabel="slower than that, %")
    style.clock(ax.xaxis)
    return figure
