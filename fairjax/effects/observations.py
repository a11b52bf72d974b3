"""From the user's tables to numbered observations, with an account of every row."""

import contextlib
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.effects import treatments
from fairjax.effects.columns import Columns, as_list
from fairjax.effects.encoded import FACTORS, Observations
from fairjax.errors import InputError
from fairjax.mixed import tables
from fairjax.mixed.formula import as_variables
from fairjax.reading import Sources, format_duration, screening
from fairjax.reading.cells import dates, spreadsheet, statuses, vocabulary
from fairjax.reading.faults import FRAME, Faults
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.tables import named
from fairjax.reading.tables.columns import Column
from fairjax.strings import TEXT

MAX_COVARIATES = 100
# A date is a slip if it lies beyond the middle 90% of the dates by this many times their span, and this many years.
_FAR, _FEWEST_YEARS = 1.5, 5
_log = logging.getLogger("fairjax")


def tidy(
    source: Sources, columns: Columns, by: str | None = None, hints: Hints = NO_HINTS
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read a table, and put its columns under the names of their roles.

    Args:
        source: A file or a table, or a list of them.
        columns: The column that has each role. With no `time`, the rows are ones to predict.
        by: The column that names each row's `group`, if there is one.
        hints: Overrides for the reading.

    Returns:
        The table as read, and the same rows under the roles' names, with the covariates numbered from 0. There `level`
            is the treatment as it is named, or else `treatment 0` and so on hold each as a number. A formula's column
            stands under `variable NAME`, and `occasion` is whatever else tells results apart.
    """
    # Rows to predict have no time, and need not name a race day or a date.
    predicting, dated = columns.time is None, [name for name in (columns.race, columns.date) if name]
    optional = [name for name in dated if predicting and name not in columns.covariates]
    roles = columns.time, *columns.treatment_columns, columns.athlete, columns.course, *dated, *columns.covariates
    names = [
        name for name in dict.fromkeys([*roles, *columns.variables, by]) if name is not None and name not in optional
    ]
    table, places, faults = named.read_named(source, names, optional, hints)

    def cells(name: str) -> tuple[pd.Series, Any, Any]:
        return table.iloc[:, places[name].position], places[name], faults

    parts: dict[Any, Any] = {"seconds": np.nan, "status": statuses.UNSTATED}
    if columns.by_name:
        parts["level"] = treatments.levels(cells(columns.treatment_columns[0])[0])
    for index, name in enumerate(() if columns.by_name else columns.treatment_columns):
        parts[f"treatment {index}"] = treatments.numbers(
            *cells(name), name in columns.continuous if predicting else None
        )
    parts["years"] = np.nan
    if columns.date in places:
        parts["years"] = dates.years(*cells(columns.date))
    elif columns.race in places and not columns.date:
        parts["years"] = _years_if_any(*cells(columns.race)[:2])
    if columns.time is not None:
        times = named.times(*cells(columns.time), columns.time_unit or hints.time_unit)
        parts |= {"seconds": times.values, "status": named.status(table, times.words, places.values(), hints, faults)}
    parts["occasion"] = _occasions(table)
    factors = {"athlete": columns.athlete, "course": columns.course, "race": columns.race, "group": by}
    for role, header in factors.items():
        if header is None:
            parts[role] = "all"
        else:
            parts[role] = named.labels(cells(header)[0] if header in places else pd.Series(np.nan, table.index))
    parts |= {index: named.numbers_or_labels(*cells(name)) for index, name in enumerate(columns.covariates)}
    for name in columns.variables:
        parts[f"variable {name}"] = named.numbers_or_labels(*cells(name)) if name in places else np.nan
    faults.report()
    if (called := faults.source) != FRAME and columns.time is not None:
        courses = pd.Series(parts["course"], range(len(table))).array
        spreadsheet.repair_races(parts["seconds"], courses, table.index, called)
    frame = pd.DataFrame(parts, index=table.index)
    if called != FRAME:
        _log_columns(called, frame, columns, places)
    if columns.course is not None:
        frame["race"] = frame["course"] + (" / " + frame["race"] if columns.race else "")
    return table, frame


def _years_if_any(values: pd.Series, column: Column) -> Any:
    """Return the years [row] that a column of races holds, or NaN unless every race is a year or a date."""
    with contextlib.suppress(InputError):
        years = dates.years(values, column, Faults(FRAME))
        if (np.isnan(years) == pd.isna(named.labels(values))).all():
            return years
    return np.nan


def _occasions(table: pd.DataFrame) -> Any:
    """Return a label [row] that joins the columns, such as a date, that tell one result from another."""
    joined = pd.Series("", range(len(table)), TEXT)
    for header, values in table.items():
        if vocabulary.heading(str(header)) in vocabulary.OCCASIONS:
            joined += pd.Series(named.labels(values)).fillna("") + " "
    return joined.array


def _log_columns(source: str, frame: pd.DataFrame, columns: Columns, places: Mapping[str, Column]) -> None:
    """Log which column was taken for each role, and the median time, by which a wrong unit shows."""
    roles = [
        (role, name) for role in ("time", "treatment", *FACTORS, "date") for name in as_list(getattr(columns, role))
    ]
    read = ", ".join(f"{places[name].header!r} as {role}" for role, name in roles if name in places)
    median = f" The median time is {format_duration(frame['seconds'].median())} (h:mm:ss)." if columns.time else ""
    _log.info("%s: %s rows; read %s.%s", source, f"{len(frame):,}", read, median)


def missing(frame: pd.DataFrame, columns: Columns) -> dict[str, Any]:
    """Return a mask [row] for each value that a model needs and a row may lack, under the reason as it is reported."""
    unknown = np.isnan(treatments.coded(frame, columns)).any(axis=1)
    other = unknown & frame["level"].notna().to_numpy() if columns.by_name else np.zeros(len(frame), bool)
    reasons: dict[Any, str] = {}
    if columns.time is not None:  # in a row to predict, a blank name is a newcomer's
        reasons |= {"seconds": "no time"} | ({"years": "no date"} if columns.date else {})
        reasons |= {factor: f"no {factor}" for factor in FACTORS}
    reasons |= {index: f"no value of {name}" for index, name in enumerate(columns.covariates)}
    needed = columns.parsed.predictors if columns.parsed and columns.time is None else columns.variables
    reasons |= {f"variable {name}": f"no value of {name}" for name in needed if name not in columns.treatment_columns}
    lacking = {reason: frame[role].isna().to_numpy() for role, reason in reasons.items()}
    return {"another treatment": other, "unknown treatment": unknown} | lacking


def unusable(frame: pd.DataFrame, columns: Columns, screen: bool, trend: bool) -> dict[str, Any]:
    """Return a mask [row] for each reason to set a row aside.

    With `screen`, an impossible time is one, and so is a date that would tilt a `trend` by itself.
    """
    reasons = statuses.out_of_race(frame["status"].to_numpy()) | missing(frame, columns)
    complete = screening.passing(reasons)
    same = frame[[*FACTORS, "occasion", *["years"] * bool(columns.date), *range(len(columns.covariates))]]
    values = [frame["seconds"].to_numpy(), *treatments.coded(frame, columns).T]
    reasons[screening.REPEAT] = screening.repeats(same, values, complete)
    if columns.race:  # one result cannot have been with the treatment and without
        once, seconds = complete & ~reasons[screening.REPEAT], frame["seconds"].to_numpy()
        later = screening.repeats(same, [seconds], once)
        earlier = screening.repeats(same[::-1], [seconds[::-1]], once[::-1])[::-1] if later.any() else later
        reasons["the same result under both treatments"] = earlier | later
    if screen:
        reasons["impossible time"] = screening.slips(frame["seconds"].where(complete), named.keys(frame["course"]))
    if screen and trend and (years := frame["years"].where(complete)).count():
        first, last = years.quantile([0.05, 0.95], interpolation="nearest")
        reach = max(_FAR * (last - first), _FEWEST_YEARS)
        reasons["a date far from all the others"] = ((years < first - reach) | (years > last + reach)).to_numpy()
    return reasons


def number(frame: pd.DataFrame, columns: Columns) -> tuple[Observations, dict[str, list[str]]]:
    """Encode complete tidy rows as observations, and also return the levels of each categorical covariate."""
    codes, labels, categories = {}, {}, {}
    for factor in FACTORS:
        codes[factor], labels[factor] = named.levels(frame[factor], factor)
    for index, name in enumerate(columns.covariates):
        if frame[index].dtype == object:
            raise InputError(f"The covariate {name!r} holds numbers in one file and words in another.")
        if frame[index].dtype.kind != "f":
            categories[name] = named.levels(frame[index], f"value of {name}")[1]
        if len(categories[name] if name in categories else frame[index].unique()) < 2:
            raise InputError(f"The covariate {name!r} never varies. Leave it out.")
    coefficients = [
        [f"{name}[{level}]" for level in categories[name][1:]] if name in categories else [name]
        for name in columns.covariates
    ]
    labels["covariate"] = [coefficient for group in coefficients for coefficient in group]
    if len(labels["covariate"]) > MAX_COVARIATES:
        raise InputError(f"The covariates have {len(labels['covariate']):,} levels, and the limit is {MAX_COVARIATES}.")
    labels["treatment"], treated, years = (
        columns.treatments,
        treatments.coded(frame, columns),
        frame["years"].to_numpy(),
    )
    variables = _variables(frame, columns, treated)
    observed = Observations(
        frame["seconds"].to_numpy(), treated, codes, _covariates(frame, columns, categories), labels
    )
    return observed._replace(years=None if np.isnan(years).any() else years, variables=variables), categories


def match(
    frame: pd.DataFrame, columns: Columns, known: Observations, categories: Mapping[str, list[str]]
) -> Observations:
    """Encode complete new rows with the levels of a fit's `known` observations. An unseen level has the code -1.

    A row with no date takes the latest of the fit's.
    """
    codes = {factor: named.positions(frame[factor], known.labels[factor]) for factor in FACTORS}
    treated, covariates = treatments.coded(frame, columns), _covariates(frame, columns, categories)
    years = None if known.years is None else frame["years"].fillna(known.years.max()).to_numpy()
    if (variables := _variables(frame, columns, treated)) is not None and (formula := columns.parsed):
        variables = tables.match(variables, known.variables, formula)
    return Observations(np.full(len(frame), np.nan), treated, codes, covariates, known.labels, years, variables)


def _variables(frame: pd.DataFrame, columns: Columns, treated: Floats) -> pd.DataFrame | None:
    """Return the columns that a formula names. A treatment's holds its numbers."""
    if columns.formula is None:
        return None
    given = {name: frame[f"variable {name}"] for name in columns.variables}
    for index, name in enumerate(columns.treatment_columns):
        given |= {name: pd.Series(treated[:, index], frame.index)} if name in given else {}
    return as_variables(given)


def _covariates(frame: pd.DataFrame, columns: Columns, categories: Mapping[str, list[str]]) -> Floats:
    """Return the covariates [row, coefficient]: numbers as they are, and a dummy for each level but the first."""
    parts = [np.empty((len(frame), 0))]
    for index, name in enumerate(columns.covariates):
        if name in categories:
            codes = named.positions(frame[index], categories[name])
            if (codes < 0).any():
                raise InputError(f"The fit has no results with {name} {str(frame[index][codes < 0].iloc[0])!r}.")
            parts.append(np.eye(len(categories[name]))[codes, 1:])
        elif frame[index].dtype.kind != "f" and len(frame):
            raise InputError(f"The covariate {name!r} must hold numbers, as it did in the fit.")
        else:
            parts.append(frame[index].to_numpy(float)[:, None])
    return np.concatenate(parts, axis=1)
