"""What referees ask for: the effect within athletes, by ability, around adoption, and under other models.

Each is a refit. A `Refit` takes changes to the design, and gives the new draws, or None if they did not converge.
"""

import contextlib
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from fairjax.effects import adoption, answers, checks
from fairjax.effects.answers import Draws, Effect, row_name
from fairjax.effects.encoded import Observations
from fairjax.effects.models import MODELS, SLOPES, TRENDS
from fairjax.errors import InputError
from fairjax.mixed.core.priors import SHAPE_SCALES

Refit = Callable[..., Draws | None]
Effects = dict[str, Effect | None]

WITHIN, DIFFERENCE = "within athletes", "fast less slow"
# The athletes whose effects are given, by the share of all who are faster.
ABILITIES = {"fast (10th percentile)": 0.1, "median": 0.5, "slow (90th percentile)": 0.9}
# An event study has up to this many dates on each side of adoption, and pools the outer ones to have this many results.
_REACH, _FEWEST_RESULTS = 4, 20
_ADOPTER, _ALWAYS = "an adopter", "treated from the start"


def within(draws: Draws, refit: Refit) -> Effects:
    """Give the effect among switchers alone, with each one's mean treatment as a covariate (Mundlak 1978).

    No comparison between athletes then enters it, so it does not matter who chose the treatment.
    """
    observed = draws.design.observed
    if (switchers := observed.switchers()).sum() < checks.FEW_ATHLETES:
        raise InputError(f"A within-athlete estimate needs {checks.FEW_ATHLETES} athletes who were seen both ways.")
    rows = observed.subset(switchers[observed.codes["athlete"]])
    means = [rows.athlete_means(values)[rows.codes["athlete"]] for values in rows.treatments.T]
    rows = rows.adjusted_for({f"athlete's mean treatment {index}": mean for index, mean in enumerate(means)})
    return _averages(draws, refit(WITHIN, observed=rows), WITHIN)


def without_selected(draws: Draws, refit: Refit, test: str) -> Effects:
    """Give the effect with the results left out that a `test` of adoption is about."""
    rows = draws.design.observed.subset(~adoption.events(draws.design.observed).marked(test))
    try:
        return _averages(draws, refit(adoption.WITHOUT, observed=rows), adoption.WITHOUT)
    except InputError:  # too little is left to compare
        return _averages(draws, None, adoption.WITHOUT)


def by_ability(draws: Draws, refit: Refit) -> Effects:
    """Give the effect for fast, median and slow athletes, from the correlation of their intercepts and slopes.

    Ability is the athlete's own intercept, never an observed time, so regression to the mean does not enter.
    """
    if not {"athlete", "athlete_slope"} <= set(draws.design.terms):
        raise InputError("The effect by ability needs athletes with several results, and a slope for each.")
    fitted, found = refit("ability", by_ability=True), dict[str, Effect | None]()
    for index, name in enumerate(draws.treatments):
        own: list[Any] = [None] * (len(ABILITIES) + 1)
        if fitted:
            column = fitted.posterior.design.matrices.columns.index(fitted.design.slope("athlete", index))
            loadings = fitted.posterior.prior.root[:, [0, column], 0].T
            own = [fitted.change(index, *loadings * NormalDist().inv_cdf(share)) for share in ABILITIES.values()]
            own.append(tuple(np.subtract(own[0], own[-1])))
        found |= {row_name(name, what): each for what, each in zip([*ABILITIES, DIFFERENCE], own, strict=True)}
    return found


def event_study(draws: Draws, refit: Refit, level: float) -> pd.DataFrame:
    """Give the change in time at each date around adoption, against adopters' earliest results.

    Several treatments count as one, and continuous ones as covariates.
    """
    observed = draws.design.observed
    if reason := adoption.untestable(observed):
        raise InputError(f"There can be no event study, since {reason}.")
    found = adoption.events(observed)
    reference, last = (
        max([least, *(reach for reach in range(least, _REACH + 1) if (side >= reach).sum() >= _FEWEST_RESULTS)])
        for side, least in ((found.before, 2), (found.after, 1))
    )
    if not (found.before >= reference).any():
        raise InputError("An event study needs athletes with results on two or more dates before adoption.")
    event = np.where(found.before > 0, -np.minimum(found.before, reference), np.minimum(found.after, last) - 1)
    placed = (found.before > 0) | (found.after > 0)
    marks = {time: placed & (event == time) for time in range(-reference, last)}
    columns = {_ADOPTER: found.adopter, _ALWAYS: (observed.treated > 0) & ~found.adopter}
    columns |= {f"event {time}": mark for time, mark in marks.items() if time not in (-reference, 0)}
    fitted = refit("event study", observed=_as_one_treatment(observed).adjusted_for(columns))

    effects: dict[Any, Effect | None] = dict.fromkeys(marks)
    if fitted:
        fixed, (names, *_, unit) = fitted.posterior.fixed, fitted.design.adjustments
        coefficients = dict(zip(names, (fixed[:, 2:] / unit).T, strict=False)) | dict.fromkeys(
            ["event 0", f"event {-reference}"], 0
        )
        for time in filter(lambda time: f"event {time}" in coefficients, marks):
            effects[time] = fitted.between(
                fixed[:, 0], fixed[:, 0] + coefficients[f"event {time}"] + fixed[:, 1] * (time >= 0)
            )
    table = answers.summarise(effects, "event", level)
    table.loc[-reference, "p_gain"] = np.nan
    return table.assign(results=[int(mark.sum()) for mark in marks.values()])


def choices(draws: Draws, refit: Refit) -> Effects:
    """Give the effect as fitted, and with each of the model's choices changed in turn, as far as the data allows."""
    design, changes = draws.design, dict[str, dict[str, Any]]()
    if design.model.kind == "default":
        changes |= {f"{name} residuals": {"residuals": name} for name in SHAPE_SCALES if name != design.residuals}
        name, other = ("in seconds", "additive") if design.model.log else ("in log time", "default")
        changes[name] = {"model": MODELS[other]}
    for name, dropped in {"no trends": TRENDS, "no slopes": SLOPES, "no race days": ("race",)}.items():
        if set(dropped) & set(design.terms):
            changes[name] = {"terms": [term for term in design.terms if term not in dropped]}
    if design.model.kind == "default" and design.columns.covariates:
        changes["no covariates"] = {"observed": design.observed.unadjusted()}

    found = _averages(draws, draws, "as fitted")
    for name, change in changes.items():
        found |= _averages(draws, refit(name, **change), name)
    if design.model.kind == "default":
        with contextlib.suppress(InputError):  # there are too few switchers
            found |= within(draws, refit)
    return found


def _averages(draws: Draws, fitted: Draws | None, what: str) -> Effects:
    return {**answers.averages(fitted, what)} if fitted else {row_name(name, what): None for name in draws.treatments}


def _as_one_treatment(observed: Observations) -> Observations:
    """Return rows whose one treatment is having any that is not continuous. Those that are become covariates."""
    named = zip(observed.labels["treatment"], observed.treatments.T, observed.continuous, strict=True)
    rows = observed.adjusted_for({name: values for name, values, continuous in named if continuous})
    return rows._replace(treatments=observed.treated[:, None].astype(float), labels={**rows.labels, "treatment": [""]})
