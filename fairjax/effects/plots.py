"""Plots of a treatment's effect: its posterior by group, a forest of courses and athletes, and predictive checks."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairjax.arrays import Floats, Integers
from fairjax.effects import answers
from fairjax.effects.answers import Draws
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.intervals import interval
from fairjax.report import style
from fairjax.report.protocols import Captioned

_MAX_ROWS, _REPLICATES, _QUANTILES, _NAME_LENGTH = 40, 40, 400, 32


def effects(
    groups: Mapping[str, Mapping[str, tuple[Floats, Floats]]],
    differences: Mapping[str, tuple[Floats, Floats]],
    caption: Captioned,
    level: float,
) -> Figure:
    """Plot a row for each group's average and newcomer, and for each difference, in time and in percent.

    Args:
        groups: The `effect_draws` of each group, or of a single fit under an empty name.
        differences: For each pair of groups, the draws [draw] of their difference in seconds and in percent.
        caption: The fit that the caption describes.
        level: The probability inside each interval.
    """
    rows = [
        (
            ", ".join(filter(None, [_short(group), _short(name.replace(answers.NEW, "newcomer"), 2)])),
            pair,
            style.colour(index),
        )
        for index, (group, effects) in enumerate(groups.items())
        for name, pair in effects.items()
    ]
    rows += [(_short(name, 2), pair, style.GREY) for name, pair in list(differences.items())[:_MAX_ROWS]]
    unit, size = answers.time_unit([np.median(pair[0]) for _, pair, _ in rows])
    heading = f"Effect of the treatment, with medians and {100 * level:g}% intervals"
    figure, axes = style.grid(1, 2, caption, heading, size=(5, 1 + 0.55 * len(rows)))
    for panel, (ax, scale, label) in enumerate(zip(axes.flat, (size, 1), (unit, "%"), strict=True)):
        for place, (_, pair, colour) in enumerate(rows):
            draws = pair[panel] / scale
            heights, edges = np.histogram(draws, 40, np.quantile(draws, [0.002, 0.998]).tolist())
            ax.stairs(place - 0.7 * heights / heights.max(), edges, baseline=place, fill=True, color=colour, alpha=0.4)
            _intervals(ax, np.array(place), interval(draws, level), colour)
        _finish(ax, [name for name, _, _ in rows] if panel == 0 else [""] * len(rows), label)
    return figure


def forest(
    tables: Mapping[str, pd.DataFrame], average: Mapping[str, float], treatment: str, caption: Captioned, level: float
) -> Figure:
    """Plot each course's and athlete's effect, beside the average. Of many, those best compared are shown.

    Args:
        tables: The table of `effect_by` under `course`, `athlete` or both.
        average: The average's row of `effect`.
        treatment: The treatment's name, if there are several.
        caption: The fit that the caption describes.
        level: The probability inside those intervals.
    """
    unit, size = answers.time_unit([average["lower_s"], average["upper_s"]])
    height = 1.5 + 0.17 * min(max(map(len, tables.values())), _MAX_ROWS)
    heading = (
        f"Effects{treatment and ' of '}{_short(treatment)}, with {100 * level:g}% intervals; the band is the average's"
    )
    figure, axes = style.grid(1, len(tables), caption, heading, (6, height))
    for index, ((name, table), ax) in enumerate(zip(tables.items(), axes.flat, strict=True)):
        compared = np.minimum(table["treated"], table["results"] - table["treated"]) + table["results"] / 1e9
        shown = table.loc[compared.nlargest(_MAX_ROWS).index].sort_values("median_s")
        ax.axvspan(average["lower_s"] / size, average["upper_s"] / size, color=style.GREY, alpha=0.15, linewidth=0)
        limits = {key: shown[f"{key}_s"].to_numpy() / size for key in ("median", "lower", "upper")}
        _intervals(ax, np.arange(len(shown)), limits, style.colour(index))
        counts = zip(shown.index, shown["treated"], shown["results"], strict=True)
        _finish(ax, [f"{_short(label)} ({treated}/{results})" for label, treated, results in counts], unit)
        ax.tick_params(axis="y", labelsize="x-small")
        chosen = f"{name}s" if len(shown) == len(table) else f"the {len(shown)} best compared of {len(table):,} {name}s"
        style.title(ax, f"{chosen} (treated/results)")
    return figure


def checks(draws: Draws, caption: Captioned) -> Figure:
    """Plot the times, the residuals and each athlete's own difference, beside data simulated from the `draws`."""
    (design, posterior), observed = draws.complete, draws.design.observed
    picked, random = np.linspace(0, len(posterior) - 1, _REPLICATES).astype(int), posterior.random(5)
    means, scale = np.empty((len(design.response), _REPLICATES)), np.sqrt(posterior.prior.residual[picked])

    def keep(numbers: Integers, values: Floats) -> None:
        means[numbers] = values[:, picked]

    posterior.over_rows(posterior.design.matrices, keep)
    noise = np.column_stack([posterior.residuals(random, len(means), [draw]) for draw in picked])
    unit, size = answers.time_unit(observed.seconds)
    times = np.c_[observed.seconds, design.to_seconds(means + noise)] / size
    left = (posterior.design.y - means[:, -1]) / scale[-1]
    panels = {f"time ({unit})": times, "residual, in units of its scale": np.c_[left, noise / scale]}
    results, treated = observed.seen("athlete")
    if (both := (treated > 0) & (treated < results)).sum() > 1:
        who = observed.codes["athlete"]
        weights = np.where(observed.treated, 1, -1) / np.where(observed.treated, treated[who], (results - treated)[who])
        differences = np.stack([np.bincount(who, weights * column)[both] for column in times.T], axis=1)
        panels[f"an athlete's mean, treated less untreated ({unit})"] = differences

    figure, axes = style.grid(1, len(panels), caption, "Predictive checks: the data should lie among the simulations")
    for ax, (name, values) in zip(axes.flat, panels.items(), strict=True):
        scores = normal_quantiles((np.arange(len(values)) + 0.5) / len(values))
        ranks = np.unique(
            np.searchsorted(scores, np.linspace(scores[0], scores[-1], _QUANTILES)).clip(0, len(values) - 1)
        )
        ordered = np.sort(values, axis=0)[ranks]
        ax.plot(scores[ranks], ordered[:, 1:], color=style.colour(0), linewidth=0.6, alpha=0.3)[0].set_label(
            "simulated"
        )
        ax.plot(scores[ranks], ordered[:, 0], ".", color="black", markersize=3, label="data")
        # A simulation's farthest outlier would squeeze everything else flat.
        low, high = np.quantile(ordered[[0, -1]], [0.25, 0.75], axis=1).diagonal()
        low, high = min(low, ordered[0, 0]), max(high, ordered[-1, 0])
        ax.set(xlabel="normal quantile", ylim=(low - (high - low) / 20, high + (high - low) / 20))
        style.title(ax, name)
    style.legend(axes[0, 0])
    return figure


def event_study(table: pd.DataFrame, caption: Captioned, level: float) -> Figure:
    """Plot the `table` of `event_study`, whose intervals have this `level`. `caption` is the fit."""
    heading = f"Times around adoption, with {100 * level:g}% intervals"
    figure, axes = style.grid(1, 1, caption, heading, size=(7.5, 3.8))
    ax, events = axes[0, 0], table.index.to_numpy()
    for name, side, colour in (
        ("before", events < 0, style.colour(1)),
        ("with the treatment", events >= 0, style.colour(0)),
    ):
        ax.vlines(events[side], table["lower_percent"][side], table["upper_percent"][side], color=colour)
        ax.plot(events[side], table["median_percent"][side], "o", color=colour, label=name)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.axvline(-0.5, color=style.GREY, linewidth=0.8, linestyle="dashed")
    ends = {events[0]: " or earlier", events[-1]: " or later"}
    ax.set_xticks(events, [f"{event}{ends.get(event, '')}\n({count:,})" for event, count in table["results"].items()])
    ax.set(xlabel="races from the first with the treatment (results)", ylabel="change in time (%); negative is a gain")
    style.legend(ax, "best")
    return figure


def sensitivity(table: pd.DataFrame, treatments: Sequence[str], caption: Captioned, level: float) -> Figure:
    """Plot the effect under each choice in a `table`, with a panel for each treatment.

    Args:
        table: Rows with the columns of `effect`. Each treatment's first is the one that was fitted.
        treatments: The names with which the rows start, or one empty name.
        caption: The fit that the caption describes.
        level: The probability inside each interval.
    """
    heading = f"The average effect under other choices, with {100 * level:g}% intervals"
    figure, axes = style.grid(len(treatments), 1, caption, heading, size=(8, 1.2 + 0.3 * len(table) / len(treatments)))
    for index, (name, ax) in enumerate(zip(treatments, axes.flat, strict=True)):
        own = table[table.index.str.startswith(prefix := answers.row_name(name, ""))]
        limits = {key: own[f"{key}_percent"].to_numpy() for key in ("median", "lower", "upper")}
        ax.axvspan(limits["lower"][0], limits["upper"][0], color=style.GREY, alpha=0.15, linewidth=0)
        _intervals(ax, np.arange(len(own)), limits, style.colour(index))
        failed = own["median_percent"].isna()
        _finish(ax, [label.removeprefix(prefix) + " (no estimate)" * lost for label, lost in failed.items()], "%")
        style.title(ax, _short(name))
    return figure


def _intervals(ax: Axes, places: Integers, limits: Mapping[str, Floats], colour: str) -> None:
    ax.hlines(places, limits["lower"], limits["upper"], color=colour, linewidth=1.5)
    ax.plot(limits["median"], places, "o", color=colour, markersize=4)


def _finish(ax: Axes, labels: list[str], unit: str) -> None:
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set(xlabel=f"effect ({unit}); negative is a gain", ylim=(len(labels) - 0.5, -1))


def _short(label: str, names: int = 1) -> str:
    return label if len(label) <= names * _NAME_LENGTH else f"{label[: names * _NAME_LENGTH - 3]}..."
