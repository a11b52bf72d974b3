"""Plots of a triathlon fit: curves over the data, SD curves with the fair point, and residuals."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from fairjax.arrays import Floats
from fairjax.inference import compilation
from fairjax.inference.intervals import interval
from fairjax.reading import KM_PER_MILE
from fairjax.report import style
from fairjax.triathlon.core import Leg, lognormal, mean_time
from fairjax.triathlon.core.thesis import location
from fairjax.triathlon.fair import Legs, evaluate

if TYPE_CHECKING:
    from fairjax.triathlon.result import TriathlonFit

_GRID, _DRAWS = 128, 1024
_POINTS_A_DISTANCE, _MAX_PANELS = 300, 11


def curves(fit: "TriathlonFit") -> Figure:
    """The mean time and the band for 90% of athletes, over the data."""
    observed = [fit.observed(leg) for leg in fit.legs]
    figure, axes = style.grid(1, len(fit.legs), fit, "Times against distance")
    for index, (leg, data, ax) in enumerate(zip(fit.legs, observed, axes.flat, strict=True)):
        distances = np.unique(data.distance)
        levels = norm.cdf(np.linspace(-3.5, 3.5, _POINTS_A_DISTANCE))
        shown = [_quantiles(data.time, data.weight, data.distance == at, [0, *levels, 1]) for at in distances]
        shown = [np.unique(times) for times in shown]
        km = np.repeat(distances * KM_PER_MILE, [len(times) for times in shown])
        ax.plot(km, np.concatenate(shown), "_", color=style.GREY, alpha=0.25, markersize=7, rasterized=True)
        means = [np.average(data.time, weights=data.weight * (data.distance == at)) for at in distances]
        ax.plot(distances * KM_PER_MILE, means, "o", color="black", markersize=4, zorder=3, label="mean in the data")

        grid = np.geomspace(distances[0] / 1.1, distances[-1] * 1.1, _GRID)
        values = {name: np.median(draws, axis=-1) for name, draws in _evaluate(fit, index, grid).items()}
        colour = style.colour(index)
        ax.plot(grid * KM_PER_MILE, values["mean"], color=colour, label="fitted mean")
        band = values["fast"], values["slow"]
        ax.fill_between(grid * KM_PER_MILE, *band, color=colour, alpha=0.2, linewidth=0, label="fitted 90% of athletes")
        ax.set(xlabel="distance (km)", ylabel="time (min)", ylim=(0.8 * data.time.min(), 1.25 * data.time.max()))
        style.log_axes(ax)
        style.title(ax, leg)
        style.legend(ax)
    return figure


def fair(fit: "TriathlonFit", table: pd.DataFrame, legs: Legs) -> Figure:
    """Each leg's SD against distance, dashed outside the data, and where it meets the common SD."""
    level = table.attrs["level"]
    title = f"Fair distances, with {level:.0%} intervals" if fit.sampled else "Fair distances"
    figure, axes = style.grid(1, 1, fit, f"{title} (dashed: outside the data)", size=(8.5, 5))
    ax = axes[0, 0]
    for index, (leg, row) in enumerate(table.iterrows()):
        shortest, longest = fit.range_km[index]
        ends = np.array([shortest, longest, *row[["median", "lower", "upper"]]], float)
        km = np.geomspace(np.nanmin(ends) / 1.5, np.nanmax(ends) * 2, _GRID)
        sd, colour = (
            interval(evaluate(legs.sd, legs.draws, index, km / legs.km, fit.precision), level),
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


def residuals(fit: "TriathlonFit", leg: str) -> Figure:
    """(log(time + alpha) - mu) / sigma at the posterior means, overall and at the best-attended distances."""
    data, index = fit.observed(leg), fit.legs.index(leg)
    at = Leg(jax.tree.map(lambda draws: draws[:, index].mean(), fit.curves.params), fit.curves.knots[index])
    distances, group = np.unique(data.distance, return_inverse=True)
    mu = compilation.run(location, (), fit.precision, at, np.resize(distances, _GRID * -(-len(distances) // _GRID)))
    z = (np.log(data.time + at.params.alpha) - mu[group]) / np.sqrt(at.params.sigma2)

    largest = np.sort(np.argsort(-np.bincount(group, data.weight))[:_MAX_PANELS])
    panels = {"all": group >= 0} | {f"{distances[g] * KM_PER_MILE:.4g} km": group == g for g in largest}
    bands = 1 if len(panels) <= 6 else 2
    columns = -(-len(panels) // bands)
    figure, axes = style.grid(2 * bands, columns, fit, f"Standardised residuals of the {leg}", size=(2.5, 2.1))
    pairs = [(axes[row, column], axes[row + 1, column]) for row in range(0, 2 * bands, 2) for column in range(columns)]
    for (name, rows), (above, below) in zip(panels.items(), pairs, strict=False):
        style.title(above, f"{name}, n = {data.weight[rows].sum():,.0f}")
        _residual_panels(above, below, z[rows], data.weight[rows], style.colour(index))
    for above, below in pairs[len(panels) :]:
        above.remove()
        below.remove()
    return figure


def _residual_panels(above: Axes, below: Axes, z: Floats, weight: Floats, colour: str) -> None:
    reach = np.linspace(min(-4, z.min()), max(4, z.max()), 201)
    above.hist(z, bins=reach[::5].tolist(), weights=weight, density=True, color=colour, alpha=0.6)
    above.plot(reach, norm.pdf(reach), color="black", linewidth=1)
    above.set(xlabel="residual", yticks=[])

    count = weight.sum()
    extreme = norm.isf(0.5 / count)
    levels = (np.unique(np.floor(count * norm.cdf(np.linspace(-extreme, extreme, 300)))) + 0.5) / count
    below.axline((0, 0), slope=1, color="black", linewidth=1)
    below.plot(norm.ppf(levels), _quantiles(z, weight, slice(None), levels), ".", color=colour, markersize=3)
    below.set(xlabel="normal quantile", ylabel="residual")


def _quantiles(values: Floats, weight: Floats, rows: Any, levels: Any) -> Floats:
    return np.quantile(values[rows], levels, weights=weight[rows], method="inverted_cdf")


def _evaluate(fit: "TriathlonFit", index: int, miles: Floats) -> dict[str, Floats]:
    """One leg's curves [distance, draw], for draws spread evenly through the posterior."""
    params, knots = fit.curves
    rows = np.linspace(0, len(params.tau1) - 1, _DRAWS).astype(int)
    leg = Leg(jax.tree.map(lambda draws: draws[rows, index], params), knots[index])
    return compilation.run(_curves_at, (), fit.precision, leg, miles)


def _curves_at(leg: Leg, miles: Array) -> dict[str, Array]:
    def at(distance: Array) -> dict[str, Array]:
        shape = location(leg, distance), leg.params.sigma2, leg.params.alpha
        fast, slow = (lognormal.from_normal(float(z), *shape) for z in norm.interval(0.9))
        return {"mean": mean_time(leg, distance), "fast": fast, "slow": slow}

    return jax.vmap(at)(miles)
