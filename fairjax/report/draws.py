"""Traces and posteriors of any fit's parameters."""

from typing import Any

from matplotlib.figure import Figure

from fairjax.inference import Fit
from fairjax.report import style

_MAX_CHAINS = 6


def traces(fit: Fit, columns: int) -> Figure:
    """The first few chains of each parameter, with the R-hat and ESS of all."""
    figure, panels = _panels(fit, columns, "Traces")
    for (name, row), ax in zip(fit.summary().iterrows(), panels, strict=False):
        for index, chain in enumerate(fit.draws[name][:_MAX_CHAINS]):
            ax.plot(chain, color=style.colour(index), linewidth=0.4, alpha=0.6)
        style.title(ax, f"{name}\nR-hat {row['rhat']:.3f}, ESS {row['ess']:,.0f}")
        ax.set_xlabel("draw")
    return figure


def posteriors(fit: Fit, level: float, columns: int) -> Figure:
    """A histogram of each parameter, with its mean and interval."""
    figure, panels = _panels(fit, columns, f"Posteriors, with means and {level:.0%} intervals")
    for index, ((name, row), ax) in enumerate(zip(fit.summary(level).iterrows(), panels, strict=False)):
        ax.hist(
            fit.draws[name].ravel(), bins=40, histtype="stepfilled", color=style.colour(index // columns), alpha=0.6
        )
        ax.axvline(row["mean"], color="black", linewidth=1)
        ax.plot([row["lower"], row["upper"]], [0, 0], color="black", linewidth=4, clip_on=False)
        style.title(ax, f"{name}: {row['mean']:.4g}")
        ax.set_yticks([])
        ax.locator_params(axis="x", nbins=3)
    return figure


def _panels(fit: Fit, columns: int, heading: str) -> tuple[Figure, Any]:
    fit.require_sampled()
    figure, axes = style.grid(-(-len(fit.draws) // columns), columns, fit, heading, size=(2.7, 2.1))
    for spare in axes.flat[len(fit.draws) :]:
        spare.remove()
    return figure, axes.flat
