"""The effect in seconds and in percent: on average, for a newcomer, and for each athlete and course."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.effects.design import Design
from fairjax.effects.models import SLOPES
from fairjax.inference.intervals import interval
from fairjax.mixed.posterior import Posterior

AVERAGE, NEW = "average", "new athlete on a new course"
# Draws [..., draw] of an effect, in seconds and in percent.
Effect = tuple[Floats, Floats]


class Draws(NamedTuple):
    """A study's `design`, and the engine's `posterior` of it."""

    design: Design
    posterior: Posterior

    @property
    def complete(self) -> Draws:
        """These draws with their shared random effects, and thinned if the study is large."""
        return Draws(self.design, self.posterior.complete)

    @property
    def treatments(self) -> list[str]:
        """Each treatment's name, or one empty name if there is only one."""
        names = self.design.observed.labels["treatment"]
        return names if len(names) > 1 else [""]

    def change(self, treatment: int = 0, intercept: Any = 0.0, slope: Any = 0.0) -> Effect:
        """Give what a treatment, by its number, adds to the untreated time.

        `intercept` and `slope` [..., draw] are an athlete's or a course's departures from the mean.
        """
        fixed, (low, high) = self.posterior.fixed, self.design.coding[:, treatment]
        level, slope = fixed[:, 0] + intercept, fixed[:, 1 + treatment] + slope
        return self.between(level + slope * low, level + slope * high)

    def between(self, before: Any, after: Any) -> Effect:
        """Give the change from one value of the centred response to another."""
        before, after = self.design.to_seconds(before), self.design.to_seconds(after)
        return after - before, 100 * (after / before - 1)


def row_name(treatment: str, what: str) -> str:
    """Return the name of an answer's row, which starts with the treatment's if there are several."""
    return f"{treatment}: {what}" if treatment else what


def describe(seconds: Floats, percent: Floats, level: float) -> dict[str, Any]:
    """Give the columns of an answer at this `level`, from the effect in `seconds` and in `percent` [..., draw]."""
    units = {"s": interval(seconds, level), "percent": interval(percent, level)}
    columns = {f"{name}_{unit}": value for unit, limits in units.items() for name, value in limits.items()}
    return columns | {"p_gain": np.mean(seconds < 0, axis=-1)}


def averages(draws: Draws, what: str = AVERAGE) -> dict[str, Effect]:
    """Give each treatment's average effect, in a row that says `what` it is."""
    return {row_name(name, what): draws.change(index) for index, name in enumerate(draws.treatments)}


def overall(draws: Draws) -> dict[str, Effect]:
    """Give each treatment's average effect and, where the model lets it vary, a newcomer's."""
    found = {}
    for index, name in enumerate(draws.treatments):
        found[row_name(name, AVERAGE)] = draws.change(index)
        if draws.design.has_slopes:
            noise = draws.posterior.random(1).standard_normal(len(draws.posterior))
            slope = np.hypot(*map(draws.posterior.sd, SLOPES)) * noise
            found[row_name(name, NEW)] = draws.change(index, -slope * draws.design.coding[0, index], slope)
    return found


def contrasts(draws: Draws) -> dict[str, Effect]:
    """Give the difference between each pair of treatments that are not continuous, under `A - B`."""
    named = [each for each in enumerate(draws.treatments) if not draws.design.observed.continuous[each[0]]]
    pairs = itertools.combinations(named, 2)
    return {f"{a} - {b}": tuple(np.subtract(draws.change(i), draws.change(j))) for (i, a), (j, b) in pairs}


def by_level(draws: Draws, factor: str, level: float) -> pd.DataFrame:
    """Give a row for each athlete on the average course or, by `factor`, for each course with the average athlete.

    With several treatments there are such rows for each, and the index says which.
    """
    design, posterior = draws = draws.complete
    columns, parts = posterior.design.matrices.factors[0].columns, {}
    for index, name in enumerate(draws.treatments):
        slope = design.slope(factor, index)
        if factor == "athlete":

            def summarise(_: slice, own: Floats, index: int = index, slope: str = slope) -> dict[str, Any]:
                return describe(*draws.change(index, own[0], own[columns.index(slope)]), level)

            blocks = posterior.over_levels(summarise)
        else:
            intercept = posterior.effects(factor) if factor in design.terms else 0.0
            blocks = [describe(*draws.change(index, intercept, posterior.effects(slope)), level)]
        found = dict(zip(("results", "treated"), design.observed.seen(factor, index), strict=True))
        found |= {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
        parts[name] = pd.DataFrame(found, index=pd.Index(design.observed.labels[factor], name=factor))
    return parts[""] if "" in parts else pd.concat(parts, names=["treatment"])


def variation(draws: Draws, level: float) -> pd.DataFrame:
    """Give the SD of the first treatment's effect between athletes and between courses, where the model has one."""
    (design, posterior), rows, (low, high) = draws, {}, draws.design.coding[:, 0]
    untreated = posterior.fixed[:, :2] @ [1, low]
    for term in filter(design.terms.__contains__, SLOPES):
        half = posterior.sd(term) * (high - low) / 2
        sd = design.to_seconds(untreated + half) - design.to_seconds(untreated - half)
        rows[term.removesuffix("_slope")] = describe(sd, 100 * sd / design.to_seconds(untreated), level)
    return table(rows, "between").drop(columns="p_gain", errors="ignore")


def time_unit(seconds: Any) -> tuple[str, float]:
    """Choose the unit in which to show effects of about these `seconds`, and give its length in seconds."""
    return ("min", 60.0) if np.max(np.abs(seconds)) >= 120 else ("s", 1.0)


def table(rows: dict[Any, dict[str, Any]], name: str) -> pd.DataFrame:
    """Make a frame of the `rows` of an answer, whose index has this `name`. An empty row is NaN throughout."""
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=name), dtype=float)


def summarise(effects: dict[str, Effect | None], name: str, level: float) -> pd.DataFrame:
    """Make a frame with a row for each of some `effects`. One that could not be estimated is NaN throughout."""
    columns = list(describe(np.zeros(2), np.zeros(2), level))
    rows = {key: describe(*pair, level) if pair else {} for key, pair in effects.items()}
    return table(rows, name).reindex(columns=columns)
