"""From the user's tables to numbered observations, with an account of every row."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.effects import treatments
from fairjax.errors import InputError
from fairjax.mixed.observations import FACTORS, Observations
from fairjax.reading import Sources, format_duration, screening
from fairjax.reading.cells import spreadsheet, statuses, vocabulary
from fairjax.reading.faults import FRAME
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.tables import named
from fairjax.reading.tables.columns import Column

MAX_COVARIATES = 100
_log = logging.getLogger("fairjax")


class Columns(NamedTuple):
    """The user's name for each role, and how to read the cells.

    `treated` and `control` are values of the treatment. With `treated` alone, every other known value is a control.
    """

    time: str | None
    treatment: str
    athlete: str
    course: str | None
    race: str | None
    covariates: Sequence[str]
    time_unit: str | None
    treated: str | None
    control: Sequence[str] = ()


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
            is the treatment as it is named, and `occasion` whatever else tells results apart, such as a date.
    """
    # Rows to predict have no time, and need not name a race day.
    optional = [columns.race] if columns.time is None and columns.race else []
    names = [name for name in (*columns[:5], *columns.covariates, by) if name is not None and name not in optional]
    table, places, faults = named.read_named(source, names, optional, hints)

    def cells(name: str) -> tuple[pd.Series, Any, Any]:
        return table.iloc[:, places[name].position], places[name], faults

    parts: dict[Any, Any] = {"seconds": np.nan, "status": statuses.UNSTATED}
    if columns.treated is None:
        parts |= {"treated": named.flags(*cells(columns.treatment)), "level": np.nan}
    else:
        parts["level"] = treatments.levels(cells(columns.treatment)[0])
        parts["treated"] = treatments.coded(parts["level"], columns.treated, columns.control)
    if columns.time is not None:
        times = named.times(*cells(columns.time), columns.time_unit or hints.time_unit)
        parts |= {"seconds": times.values, "status": named.status(table, times.words, places.values(), hints, faults)}
    parts["occasion"] = _occasions(table)
    for role, name in {"athlete": columns.athlete, "course": columns.course, "race": columns.race, "group": by}.items():
        if name is None:
            parts[role] = "all"
        else:
            parts[role] = named.labels(cells(name)[0] if name in places else pd.Series(np.nan, table.index))
    parts |= {index: named.numbers_or_labels(*cells(name)) for index, name in enumerate(columns.covariates)}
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


def _occasions(table: pd.DataFrame) -> Any:
    """Return a label [row] that joins the columns, such as a date, that tell one result from another."""
    joined = pd.Series("", range(len(table)))
    for header, values in table.items():
        if vocabulary.heading(str(header)) in vocabulary.OCCASIONS:
            joined += pd.Series(named.labels(values)).fillna("") + " "
    return joined.array


def _log_columns(source: str, frame: pd.DataFrame, columns: Columns, places: Mapping[str, Column]) -> None:
    """Log which column was taken for each role, and the median time, by which a wrong unit shows."""
    roles = {role: name for role, name in columns._asdict().items() if role in ("time", "treatment", *FACTORS)}
    read = ", ".join(f"{places[name].header!r} as {role}" for role, name in roles.items() if name in places)
    median = f" The median time is {format_duration(frame['seconds'].median())} (h:mm:ss)." if columns.time else ""
    _log.info("%s: %s rows; read %s.%s", source, f"{len(frame):,}", read, median)


def missing(frame: pd.DataFrame, columns: Columns) -> dict[str, Any]:
    """Return a mask [row] for each value that a model needs and a row may lack, under the reason as it is reported."""
    reasons: dict[Any, str] = {"treated": "unknown treatment"}
    if columns.time is not None:  # in a row to predict, a blank name is a newcomer's
        reasons |= {"seconds": "no time"} | {factor: f"no {factor}" for factor in FACTORS}
    reasons |= {index: f"no value of {name}" for index, name in enumerate(columns.covariates)}
    other = (frame["level"].notna() & frame["treated"].isna()).to_numpy()
    return {"another treatment": other} | {reason: frame[role].isna().to_numpy() for role, reason in reasons.items()}


def unusable(frame: pd.DataFrame, columns: Columns, screen: bool) -> dict[str, Any]:
    """Return a mask [row] for each reason to set a row aside. With `screen`, an impossible time is one."""
    reasons = statuses.out_of_race(frame["status"].to_numpy()) | missing(frame, columns)
    complete = screening.passing(reasons)
    same = frame[[*FACTORS, "occasion", *range(len(columns.covariates))]]
    reasons[screening.REPEAT] = screening.repeats(
        same, [frame[name].to_numpy() for name in ("seconds", "treated")], complete
    )
    if columns.race:  # one result cannot have been with the treatment and without
        once, seconds = complete & ~reasons[screening.REPEAT], frame["seconds"].to_numpy()
        later = screening.repeats(same, [seconds], once)
        earlier = screening.repeats(same[::-1], [seconds[::-1]], once[::-1])[::-1] if later.any() else later
        reasons["the same result under both treatments"] = earlier | later
    if screen:
        reasons["impossible time"] = screening.slips(frame["seconds"].where(complete), named.keys(frame["course"]))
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
    seconds, treated = frame["seconds"].to_numpy(), frame["treated"].to_numpy(np.intp)
    return Observations(seconds, treated, codes, _covariates(frame, columns, categories), labels), categories


def match(
    frame: pd.DataFrame, columns: Columns, known: Observations, categories: Mapping[str, list[str]]
) -> Observations:
    """Encode complete new rows with the levels of a fit's `known` observations. An unseen level has the code -1."""
    codes = {factor: named.positions(frame[factor], known.labels[factor]) for factor in FACTORS}
    treated = frame["treated"].to_numpy(np.intp)
    return Observations(
        np.full(len(frame), np.nan), treated, codes, _covariates(frame, columns, categories), known.labels
    )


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
