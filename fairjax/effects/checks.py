"""What a table can and cannot tell about a treatment."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.effects.observations import FACTORS, Columns, Observations
from fairjax.errors import InputError
from fairjax.mixed.design import Design
from fairjax.mixed.models import SLOPES, Specification

MIN_ROWS = 6
_FEW_ATHLETES = 5
# A residual SD under this share of the times' SD is rounding error.
_EXACT = 1e-4


def positive_scale(scale: float) -> float:
    """Check a factor for the priors' scales, and return it as a float."""
    if not isinstance(scale, Real) or not 1e-3 <= scale <= 1e3:
        raise InputError(f"A prior's scale must be a number from 0.001 to 1,000; got {scale!r}.")
    return float(scale)


def require_distinct(columns: Columns) -> None:
    """Refuse one column in two roles. A treatment among the covariates is left to be reported as confounded."""
    roles = [name for name in columns[:5] if name is not None]
    if not all(isinstance(name, str) for name in (*columns[:3], *roles, *columns.covariates)):
        raise InputError("time, treatment, athlete and the other roles each take the name of a column, as text.")
    if twice := [
        name for name in roles if roles.count(name) > 1 or (name == columns.time and name in columns.covariates)
    ]:
        raise InputError(f"The column {twice[0]!r} is given two roles.")


def require_rows(rows: int, set_aside: Mapping[str, int]) -> None:
    """Refuse a table that is nearly empty."""
    if rows < MIN_ROWS:
        reasons = "".join(f" {count:,} were set aside: {reason}." for reason, count in set_aside.items())
        raise InputError(f"A fit needs at least {MIN_ROWS} complete rows, and there are {rows}.{reasons}")


def require_estimable(observed: Observations, columns: Columns) -> None:
    """Refuse data that says nothing about the effect, whatever the model."""
    rows, names = len(observed.treated), observed.labels["covariate"]
    if rows < MIN_ROWS + len(names):
        raise InputError(f"{rows} complete rows are too few for covariates with {len(names)} coefficients.")
    if np.ptp(observed.treated) == 0:
        hint = (
            "If a blank means untreated, write 0 there."
            if observed.treated[0]
            else "Check the column and `treated=...`."
        )
        raise InputError(
            f"The treatment {columns.treatment!r} never varies: {'all' if observed.treated[0] else 'none'} of the "
            f"{rows:,} complete rows have it, so there is nothing to compare. {hint}"
        )
    if np.ptp(observed.seconds) == 0:
        raise InputError(f"Every time in {columns.time!r} is the same, so there is nothing to compare.")

    # A column that the earlier ones explain has nothing left on the diagonal.
    fixed = np.c_[observed.covariates, observed.treated]
    upper: Any = np.linalg.qr((fixed - fixed.mean(axis=0)) / fixed.std(axis=0) / np.sqrt(rows), mode="r")
    for index in np.flatnonzero(np.abs(np.diagonal(upper)) < 1e-6):
        weights = np.linalg.solve(upper[:index, :index], upper[:index, index])
        others = ", ".join(repr(name) for name, weight in zip(names, weights, strict=False) if abs(weight) > 1e-6)
        what = f"The covariate {names[index]!r}" if index < len(names) else f"The treatment {columns.treatment!r}"
        raise InputError(
            f"{what} is confounded with the covariate {others}: one follows from the other, so their effects cannot "
            "be told apart. Leave a covariate out."
        )


def require_noise(design: Design, sd: Floats) -> None:
    """Refuse times that the model fits exactly, given the estimated `sd` of each of `design.sds`."""
    if sd[design.sds.index("resid")] < _EXACT * design.response.std():
        raise InputError(
            "The times follow exactly from the athletes, the races and the treatment, so nothing shows how much a "
            "time varies. Check that they are results, and not predictions or copies."
        )


def choose_terms(name: str, model: Specification, observed: Observations, columns: Columns, slopes: bool) -> list[str]:
    """Return the terms to fit.

    The default leaves out those that the table has no levels for. For a paper's model that is an error.

    Args:
        name: The model's name, for messages.
        model: Its specification.
        observed: The complete rows.
        columns: The column that has each role.
        slopes: Whether the effect may vary between athletes and between courses.
    """
    levels = {factor: len(observed.labels[factor]) for factor in FACTORS}
    terms, lacking = [term for term in model.terms if slopes or term not in SLOPES], {}
    for term in terms:
        factor = term.removesuffix("_slope")
        if term == "race" and levels["race"] <= levels["course"]:
            lacking[term] = "a column that tells the runnings of a course apart (`race=...`), such as the year"
        elif levels[factor] < 2:
            lacking[term] = f"two or more {factor}s (`{factor}=...`)"
        elif term == factor and levels[factor] == len(observed.treated):  # the residual takes its place
            lacking[term] = f"more than one result for some {factor}"
    if model.kind != "default" and lacking:
        raise InputError(f"The {name} model needs {next(iter(lacking.values()))}.")
    if model.kind == "published" and columns.covariates:
        raise InputError(f"The {name} model is as published, with no covariates. Use the default model.")
    return [term for term in terms if term not in lacking]


def both_ways(observed: Observations) -> int:
    """Return the number of athletes seen with the treatment and without."""
    results, treated = observed.seen("athlete")
    return int(((treated > 0) & (treated < results)).sum())


def cautions(model: Specification, observed: Observations, terms: Sequence[str]) -> list[str]:
    """Return a sentence for each thing that limits the answer of a fit with these `terms`."""
    found, compared, levels = [], both_ways(observed), {factor: len(observed.labels[factor]) for factor in FACTORS}
    if compared < min(_FEW_ATHLETES, levels["athlete"]):
        found.append(
            f"{f'Only {compared} of the' if compared else 'None of the'} athletes were seen both ways, so the estimate "
            "leans on comparing different people. It is biased if the faster ones were likelier to be treated."
        )
    if model.kind == "published":
        found.append("This model leaves out race days, and its priors hold the slope SDs away from zero.")
    if model.kind == "default":
        for factor in ("athlete", "course"):
            if levels[factor] == 1:
                found.append(f"There is one {factor}, so the answer holds for that {factor} alone.")
            elif factor not in terms:
                found.append(f"Each {factor} has one result, so the residual includes the differences between them.")
        if levels["race"] <= levels["course"]:
            found.append("Race days are not modelled. If a course was run more than once, give the year as the race.")
    return found
