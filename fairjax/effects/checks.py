"""What a table can and cannot tell about a treatment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fairjax import formulas
from fairjax.effects.columns import Columns
from fairjax.effects.design import Design
from fairjax.effects.encoded import FACTORS, Observations
from fairjax.effects.models import SLOPES, TRENDS, Specification
from fairjax.errors import InputError
from fairjax.mixed.formula import EXAMPLE

MIN_ROWS, FEW_ATHLETES = 6, 5


def require_distinct(columns: Columns) -> None:
    """Refuse one column in two roles. A treatment among the covariates is left to be reported as confounded."""
    needed: list[Any] = [columns.time, columns.athlete, *columns.treatment_columns]
    needed += [None] * (not columns.treatment_columns)
    roles = needed + [name for name in (columns.course, columns.race) if name is not None]
    roles += [columns.date] * (columns.date not in (None, columns.race))
    if not all(isinstance(name, str) for name in (*roles, *columns.covariates)):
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
    rows, names = len(observed.seconds), observed.labels["covariate"]
    if rows < MIN_ROWS + len(names):
        raise InputError(f"{rows} complete rows are too few for covariates with {len(names)} coefficients.")
    for name, values in zip(observed.labels["treatment"], observed.treatments.T, strict=True):
        if np.ptp(values) == 0:
            hint = "If a blank means untreated, write 0 there." if values[0] else "Check the column and `treated=...`."
            raise InputError(
                f"The treatment {name!r} never varies: {'all' if values[0] else 'none'} of the {rows:,} complete rows "
                f"have it, so there is nothing to compare. {hint}"
            )
    if np.ptp(observed.seconds) == 0:
        raise InputError(f"Every time in {columns.time!r} is the same, so there is nothing to compare.")

    # A column that the earlier ones explain has nothing left on the diagonal.
    fixed = np.c_[observed.covariates, observed.treatments]
    titles = [
        *(f"covariate {name!r}" for name in names),
        *(f"treatment {name!r}" for name in observed.labels["treatment"]),
    ]
    varies = fixed.std(axis=0) > 0
    fixed, titles = fixed[:, varies], [title for title, kept in zip(titles, varies, strict=True) if kept]
    upper: Any = np.linalg.qr((fixed - fixed.mean(axis=0)) / fixed.std(axis=0) / np.sqrt(rows), mode="r")
    for index in np.flatnonzero(np.abs(np.diagonal(upper)) < 1e-6):
        weights = np.linalg.solve(upper[:index, :index], upper[:index, index])
        others = " and the ".join(title for title, weight in zip(titles, weights, strict=False) if abs(weight) > 1e-6)
        remedy = "Leave a covariate out." if "covariate" in others else "Leave one out, or make one the control."
        raise InputError(
            f"The {titles[index]} is confounded with the {others}: one follows from the other, so their effects cannot "
            f"be told apart. {remedy}"
        )


def require_suited(name: str, model: Specification, columns: Columns, residuals: str) -> None:
    """Refuse options that the model called `name` does not have, or a formula that does not suit the columns."""
    extras: dict[str, Any] = {"formula": columns.formula, "other residuals": residuals != model.residuals}
    if model.kind == "published":
        extras |= {"covariates": columns.covariates, "continuous treatment": columns.continuous}
        extras["second treatment"] = len(columns.treatments) > 1
    if model.kind != "default" and (given := [what for what, value in extras.items() if value]):
        raise InputError(f"The {name} model is as published, with no {given[0]}. Use the default model.")
    if columns.time in columns.variables:
        raise InputError(f"The time {columns.time!r} cannot stand on the right side of the formula.")
    if columns.formula and not columns.variables:
        raise InputError(f"The formula {columns.formula!r} names no column.")
    if columns.by_name and len(columns.treatments) > 1 and columns.treatment in columns.variables:
        raise InputError(f"A formula cannot name {columns.treatment!r} when several of its values are treatments.")


def wanted_terms(model: Specification, columns: Columns, slopes: bool, trend: bool) -> list[str]:
    """Return the model's terms, less the `slopes` or the `trend` if unwanted. A whole formula names its own."""
    wanted = [term for term in model.terms if (slopes or term not in SLOPES) and (trend or term not in TRENDS)]
    if not (formula := columns.parsed):
        return wanted
    named = []
    for term in formula.terms:
        role, own = columns.factor_of(term.group), formulas.variables(term.columns, EXAMPLE)
        named += [role] * formulas.has_intercept(term.columns) + [f"{role}_slope"] * bool(
            own.keys() & columns.treatment_columns
        )
    return [term for term in model.terms if term in named or (term in wanted and not formula.response)]


def lacking_terms(terms: Sequence[str], observed: Observations) -> dict[str, str]:
    """Return those of some `terms` that the rows cannot inform, each with what it needs."""
    levels, lacking = {factor: len(observed.labels[factor]) for factor in FACTORS}, {}
    years, athlete = observed.years, observed.codes["athlete"]
    for term in terms:
        factor = term.partition("_")[0]
        if term in TRENDS:
            if years is None or np.ptp(years) == 0:
                lacking[term] = "dates"
            elif term != "trend" and (
                levels["athlete"] < 2 or np.allclose(years, observed.athlete_means(years)[athlete], 0, 1e-6)
            ):
                lacking[term] = "athletes with results on several dates"
        elif term == "race" and levels["race"] <= levels["course"]:
            lacking[term] = "a column that tells the runnings of a course apart (`race=...`), such as the year"
        elif levels[factor] < 2:
            lacking[term] = f"two or more {factor}s (`{factor}=...`)"
        elif term == factor and levels[factor] == len(athlete):  # the residual takes its place
            lacking[term] = f"more than one result for some {factor}"
    return lacking


def usable_terms(name: str, model: Specification, terms: Sequence[str], observed: Observations) -> list[str]:
    """Return the `terms` that the rows can inform. For a paper's model, called `name`, any other is an error."""
    if (lacking := lacking_terms(terms, observed)) and model.kind != "default":
        raise InputError(f"The {name} model needs {next(iter(lacking.values()))}.")
    return [term for term in terms if term not in lacking]


def spread_within_courses(model: Specification, observed: Observations) -> float | None:
    """Return the SD of the log times about their courses' means, as a share of the SD of all, for a model of logs.

    The priors on how much an effect varies scale with it, so that a 10 km among marathons does not widen them.
    """
    logs, course = np.log(observed.seconds), observed.codes["course"]
    freedom = len(logs) - course.max() - 1
    if not model.log or freedom < MIN_ROWS:
        return 1.0 if model.log else None
    left = logs - (np.bincount(course, logs) / np.bincount(course))[course]
    return max(float(np.sqrt(left @ left / freedom) / logs.std(ddof=1)), 1e-3)


def cautions(design: Design) -> list[str]:
    """Return a sentence for each thing in a design that limits its answer."""
    model, observed, terms = design.model, design.observed, design.terms
    found, compared, levels = (
        [],
        int(observed.switchers().sum()),
        {factor: len(observed.labels[factor]) for factor in FACTORS},
    )
    if compared < min(FEW_ATHLETES, levels["athlete"]):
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
            elif levels[factor] == len(observed.seconds):
                found.append(f"Each {factor} has one result, so the residual includes the differences between them.")
        if levels["race"] <= levels["course"]:
            found.append("Race days are not modelled. If a course was run more than once, give the year as the race.")
        if "trend" in terms and _dated(observed):
            found.append("The treatment follows from the date, so its effect cannot be told from a trend over time.")
        if "trend" not in terms and not design.columns.formula and not observed.continuous.all():
            found.append("No trend is allowed for, so athletes' own improvement over time counts as the effect.")
    return found


def _dated(observed: Observations) -> bool:
    """Return whether the treatment is a linear function of the date."""
    return bool(abs(np.corrcoef(np.asarray(observed.years), observed.treatments[:, 0])[0, 1]) > 1 - 1e-9)
