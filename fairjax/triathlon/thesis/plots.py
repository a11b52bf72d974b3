"""Plots of the thesis model: its curves over the data, and its residuals."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax import Array
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from fairjax.arrays import Floats
from fairjax.inference import compilation
from fairjax.reading import KM_PER_MILE
from fairjax.report import style
from fairjax.report.protocols import Captioned
from fairjax.triathlon.core import Leg, lognormal, mean_time
from fairjax.triathlon.core.thesis import location
from fairjax.triathlon.thesis.compression import Tally

_GRID, _DRAWS = 128, 1024
_POINTS_A_DISTANCE, _MAX_PANELS = 300, 11


def curves(observed: Mapping[str, Tally], draws: Leg, caption: Captioned, precision: str) -> Figure:
    """Plot each leg's mean time and the band for 90% of athletes, over the data.

    Args:
        observed: The distances and times of each leg, in race order.
        draws: The parameters [draw, leg] and the knots [leg, 2].
        caption: The fit that the caption describes.
        precision: The precision in which the curves are worked out.
    """
    figure, axes = style.grid(1, len(observed), caption, "Times against distance")
    for index, ((leg, data), ax) in enumerate(zip(observed.items(), axes.flat, strict=True)):
        distances = np.unique(data.distance)
        levels = norm.cdf(np.linspace(-3.5, 3.5, _POINTS_A_DISTANCE))
        shown = [_quantiles(data.time, data.weight, data.distance == at, [0, *levels, 1]) for at in distances]
        shown = [np.unique(times) for times in shown]
        km = np.repeat(distances * KM_PER_MILE, [len(times) for times in shown])
        ax.plot(km, np.concatenate(shown), "_", color=style.GREY, alpha=0.25, markersize=7, rasterized=True)
        means = [np.average(data.time, weights=data.weight * (data.distance == at)) for at in distances]
        ax.plot(distances * KM_PER_MILE, means, "o", color="black", markersize=4, zorder=3, label="mean in the data")

        grid = np.geomspace(distances[0] / 1.1, distances[-1] * 1.1, _GRID)
        values = {name: np.median(each, axis=-1) for name, each in _evaluate(draws, index, grid, precision).items()}
        colour = style.colour(index)
        ax.plot(grid * KM_PER_MILE, values["mean"], color=colour, label="fitted mean")
        band = values["fast"], values["slow"]
        ax.fill_between(grid * KM_PER_MILE, *band, color=colour, alpha=0.2, linewidth=0, label="fitted 90% of athletes")
        ax.set(xlabel="distance (km)", ylabel="time (min)", ylim=(0.8 * data.time.min(), 1.25 * data.time.max()))
        style.log_axes(ax)
        style.title(ax, leg)
        style.legend(ax)
    return figure


def residuals(leg: str, data: Tally, draws: Leg, index: int, caption: Captioned, precision: str) -> Figure:
    """Plot (log(time + alpha) - mu) / sigma at the posterior means, overall and at the best-attended distances.

    The `leg` has this `data`, and this `index` along the draws' leg axis. The other arguments are those of `curves`.
    """
    at = Leg(jax.tree.map(lambda values: values[:, index].mean(), draws.params), draws.knots[index])
    distances, group = np.unique(data.distance, return_inverse=True)
    mu = compilation.run(location, (), precision, at, np.resize(distances, _GRID * -(-len(distances) // _GRID)))
    z = (np.log(data.time + at.params.alpha) - mu[group]) / np.sqrt(at.params.sigma2)

    largest = np.sort(np.argsort(-np.bincount(group, data.weight))[:_MAX_PANELS])
    panels = {"all": group >= 0} | {f"{distances[g] * KM_PER_MILE:.4g} km": group == g for g in largest}
    bands = 1 if len(panels) <= 6 else 2
    columns = -(-len(panels) // bands)
    figure, axes = style.grid(2 * bands, columns, caption, f"Standardised residuals of the {leg}", size=(2.5, 2.1))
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


def _evaluate(draws: Leg, index: int, miles: Floats, precision: str) -> dict[str, Floats]:
    """One leg's curves [distance, draw], for draws spread evenly through the posterior."""
    params, knots = draws
    rows = np.linspace(0, len(params.tau1) - 1, _DRAWS).astype(int)
    leg = Leg(jax.tree.map(lambda values: values[rows, index], params), knots[index])
    return compilation.run(_curves_at, (), precision, leg, miles)


def _curves_at(leg: Leg, miles: Array) -> dict[str, Array]:
    def at(distance: Array) -> dict[str, Array]:
        shape = location(leg, distance), leg.params.sigma2, leg.params.alpha
        fast, slow = (lognormal.from_normal(float(z), *shape) for z in norm.interval(0.9))
        return {"mean": mean_time(leg, distance), "fast": fast, "slow": slow}

    return jax.vmap(at)(miles)
