"""The effect in seconds and in percent: on average, for a newcomer, and for each athlete and course."""

from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.inference.intervals import interval
from fairjax.mixed.draws import Draws
from fairjax.mixed.models import SLOPES

AVERAGE, NEW = "average", "new athlete on a new course"


def change(draws: Draws, intercept: Any = 0.0, slope: Any = 0.0) -> tuple[Floats, Floats]:
    """Give what the treatment adds to the untreated time [..., draw], in seconds and in percent.

    `intercept` and `slope` [..., draw] are an athlete's or a course's departures from the mean.
    """
    design, fixed = draws.design, draws.effects["fixed"]
    level, slope = design.response.mean() + fixed[:, 0] + intercept, fixed[:, 1] + slope
    without, treated = (design.to_seconds(level + slope * z) for z in design.coding)
    return treated - without, 100 * (treated / without - 1)


def describe(seconds: Floats, percent: Floats, level: float) -> dict[str, Any]:
    """Give the columns of an answer at this `level`, from the effect in `seconds` and in `percent` [..., draw]."""
    units = {"s": interval(seconds, level), "percent": interval(percent, level)}
    columns = {f"{name}_{unit}": value for unit, limits in units.items() for name, value in limits.items()}
    return columns | {"p_gain": np.mean(seconds < 0, axis=-1)}


def overall(draws: Draws) -> dict[str, tuple[Floats, Floats]]:
    """Give draws [draw] of the average effect and, where the model lets it vary, of a newcomer's."""
    found = {AVERAGE: change(draws)}
    if draws.design.has_slopes:
        slope = np.hypot(*map(draws.sd, SLOPES)) * draws.random(1).standard_normal(len(draws))
        found[NEW] = change(draws, -slope * draws.design.coding[0], slope)
    return found


def by_level(draws: Draws, factor: str, level: float) -> pd.DataFrame:
    """Give a row for each athlete on the average course or, by `factor`, for each course with the average athlete."""
    observed = draws.design.observed
    if factor == "athlete":
        blocks = draws.over_athletes(lambda _, own: describe(*change(draws, *own), level))
    else:
        none = np.zeros((len(draws), len(observed.labels[factor])))
        blocks = [
            describe(*change(draws, *(draws.effects.get(term, none).T for term in ("course", "course_slope"))), level)
        ]
    columns = dict(zip(("results", "treated"), observed.seen(factor), strict=True))
    columns |= {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    return pd.DataFrame(columns, index=pd.Index(observed.labels[factor], name=factor))


def variation(draws: Draws, level: float) -> pd.DataFrame:
    """Give the SD of the effect between athletes and between courses, where the model has one."""
    design, rows = draws.design, {}
    baseline = design.to_seconds(design.response.mean() + draws.effects["fixed"][:, :2] @ [1, design.coding[0]])
    for term in filter(design.terms.__contains__, SLOPES):
        sd = draws.sd(term) * np.ptp(design.coding) * (baseline if design.model.log else design.model.seconds)
        rows[term.removesuffix("_slope")] = describe(sd, 100 * sd / baseline, level)
    return table(rows, "between").drop(columns="p_gain", errors="ignore")


def time_unit(seconds: Any) -> tuple[str, float]:
    """Choose the unit in which to show effects of about these `seconds`, and give its length in seconds."""
    return ("min", 60.0) if np.max(np.abs(seconds)) >= 120 else ("s", 1.0)


def table(rows: dict[Any, dict[str, Any]], name: str) -> pd.DataFrame:
    """Make a frame of the `rows` of an answer, whose index has this `name`."""
    return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis(name)
