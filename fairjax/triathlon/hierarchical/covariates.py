"""Facts about each race, such as whether wetsuits were worn, from columns of the results."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax import formulas
from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import parsing, vocabulary
from fairjax.reading.hints import find, matching
from fairjax.reading.tables import named
from fairjax.triathlon.hierarchical.cleaning import Field

_EXAMPLE = '`covariates="wetsuit + log(climb_m)"`'


class Covariates(NamedTuple):
    """The races' covariates.

    Attributes:
        values: The design matrix [race, column], centred over the races.
        centres: The mean that was taken off each column, by the column's name.
        description: What `at` needs, fit for JSON: the `formula`, or None for a list of columns, and the `variables`,
            each with its number or its label in every race.
    """

    values: Floats
    centres: dict[str, float]
    description: dict[str, Any]


def of_races(frame: pd.DataFrame, fields: Sequence[Field], covariates: str | Sequence[str]) -> Covariates:
    """Return the covariates of some races.

    Args:
        frame: The tidy results, in which each variable has one value a race.
        fields: The races.
        covariates: A formula such as `wetsuit + log(climb_m)`, or the names of columns of numbers or of yes and no.
    """
    if isinstance(covariates, str) and not _is_formula(covariates, frame):
        covariates = [covariates] if covariates else []
    formula = covariates if isinstance(covariates, str) else None
    factors = formulas.variables(formula, _EXAMPLE) if formula else dict.fromkeys(covariates, False)
    if formula and not factors:
        raise InputError(f"The formula {formula!r} names no column. Write it as in {_EXAMPLE}.")
    variables = {name: _variable(frame, fields, name, factor, bool(formula)) for name, factor in factors.items()}
    description = {"formula": formula, "variables": variables}
    if not variables:
        return Covariates(np.empty((len(fields), 0)), {}, description)
    values, names = _design(description, {})
    for race, column in np.argwhere(~np.isfinite(values))[:1].tolist():
        raise InputError(f"The covariate {names[column]} is not a finite number in {fields[race].name}.")
    _check_rank(values, names, strict=bool(formula))
    centres = values.mean(axis=0)
    return Covariates(values - centres, dict(zip(names, centres.tolist(), strict=True)), description)


def at(description: Mapping[str, Any], settings: Mapping[str, Any]) -> Floats:
    """Return the centred covariates [column] of a race with these `settings`, such as `{"wetsuit": "yes"}`.

    They are the mean over the fitted races, had all of them had these settings. So a column that the settings do not
    enter is 0, and in `wetsuit:water_c` the water is at its average unless it is given.
    """
    variables, chosen = description["variables"], {}
    for given, cell in settings.items():
        if len(found := matching(list(variables), given)) != 1:
            raise InputError(f"{given!r} is not a covariate of this fit, which has {', '.join(variables) or 'none'}.")
        name = list(variables)[found[0]]
        chosen[name] = _setting(name, cell, variables[name])
    if not variables:
        return np.empty(0)
    values, names = _design(description, chosen)
    for _, column in np.argwhere(~np.isfinite(values))[:1]:
        raise InputError(f"The covariate {names[column]} is not a finite number at {dict(settings)}.")
    return (values - _design(description, {})[0]).mean(axis=0)


def outside(description: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    """Return a caution for each of the `settings` of `at` that is a number outside those of the fitted races."""
    cautions = []
    for name, values in description["variables"].items():
        for given, cell in settings.items():
            if matching([name], given) and not min(values) <= _setting(name, cell, values) <= max(values):
                cautions.append(f"{name}={cell} lies outside the races fitted, {min(values):g} to {max(values):g}.")
    return cautions


def _is_formula(text: str, frame: pd.DataFrame) -> bool:
    """Return whether some text is a formula, and not just the name of a column."""
    if not text or text in frame:
        return False
    return any(sign in text for sign in "+*:(") or not matching(list(frame.columns), text)


def _design(description: Mapping[str, Any], settings: Mapping[str, float | str]) -> tuple[Floats, list[str]]:
    """Return the design matrix [race, column] and its columns' names, with some variables set alike in every race."""
    table = pd.DataFrame({name: _as_column(values) for name, values in description["variables"].items()})
    new = table.copy()
    for name, value in settings.items():
        new.loc[:, name] = value
    if description["formula"] is None:
        return new.to_numpy(float), list(table)
    values, names = formulas.design(formula := description["formula"], _EXAMPLE, table, new if settings else None)
    if "Intercept" not in names or len(names) < 2:
        raise InputError(f"The formula {formula!r} must keep its intercept and have another term, as in {_EXAMPLE}.")
    return np.delete(values, names.index("Intercept"), axis=1), [name for name in names if name != "Intercept"]


def _as_column(values: Sequence[Any]) -> Any:
    """Return numbers as floats, and labels as a factor whose baseline is its first level, by number or by name."""
    if not isinstance(values[0], str):
        return np.array(values, float)
    return pd.Categorical(values, sorted(set(values), key=lambda label: (_number(label) or 0, label)), ordered=True)


def _variable(frame: pd.DataFrame, fields: Sequence[Field], name: str, factor: bool, words: bool) -> list[Any]:
    """Return a column's one value in each race.

    They are numbers, with 1 for yes and 0 for no. They are labels if it is a `factor`, or if it holds `words` and may.
    """
    codes, distinct = pd.factorize(frame.iloc[:, find(list(frame.columns), name, "The table")])
    labels, cells = named.labels(pd.Series(distinct, dtype=object)), []
    for field in fields:
        texts = labels.take(np.unique(codes[field.rows]), allow_fill=True).dropna().tolist()
        if len({*map(_meaning, texts)}) != 1:
            raise _refusal(field, name, texts, words)
        cells.append(texts[0])
    numbers = [*map(_number, cells)]
    if factor or (words and None in numbers and not any(cell.lstrip("+-.")[:1].isdigit() for cell in cells)):
        spellings: dict[float | str, str] = {}
        if all(cell.lower() in vocabulary.ANSWERS for cell in cells) and not all(map(str.isdigit, cells)):
            spellings = {0: "no", 1: "yes"}
        values: list[Any] = [spellings.setdefault(_meaning(cell), cell) for cell in cells]
    elif None in numbers:
        raise _refusal(fields[numbers.index(None)], name, [cells[numbers.index(None)]], False)
    else:
        values = numbers
    if len(set(values)) == 1:
        raise InputError(f"The covariate {name} is the same in every race, so its effect cannot be told.")
    return values


def _refusal(field: Field, name: str, texts: list[str], words: bool) -> InputError:
    if len(texts) > 1:
        return InputError(
            f"A covariate needs one value for each race, but {name} varies within a race. In "
            f"{field.name or 'the race'}, {name} is {', '.join(map(repr, texts[:4]))}. To fit one group of athletes, "
            "use `subset=...`."
        )
    return InputError(
        f"A covariate needs one {'value' if words else 'number, or yes or no,'} for each race. In "
        f"{field.name or 'the race'}, {name} is {', '.join(map(repr, texts[:4])) or 'blank'}."
    )


def _number(text: str) -> float | None:
    """Return a finite number, 1 for yes or 0 for no. Any other text gives None, as does `1,200`, which is ambiguous."""
    if (answer := vocabulary.ANSWERS.get(text.lower())) is not None:
        return float(answer == "yes")
    number = None if parsing.THOUSANDS.fullmatch(text) else parsing.bare(text)
    return number if number is not None and math.isfinite(number) else None


def _meaning(text: str) -> float | str:
    """Return what the spellings of one value share."""
    return named.key(text) if (number := _number(text)) is None else number


def _setting(name: str, cell: Any, values: Sequence[Any]) -> float | str:
    """Return a setting in the form of the variable's `values` [race]."""
    text = str(cell).strip()
    if isinstance(values[0], str):
        if (level := {_meaning(label): label for label in values}.get(_meaning(text))) is None:
            raise InputError(f"{name} must be one of {', '.join(sorted(set(values)))}; got {cell!r}.")
        return level
    if (number := _number(text)) is None:
        raise InputError(f"{name} must be a number, or yes or no; got {cell!r}.")
    return number


def _check_rank(values: Floats, names: list[str], strict: bool) -> None:
    """Refuse a constant column of `values` [race, column]. One that follows from others is refused only if `strict`."""
    for column in np.flatnonzero(np.ptp(values, axis=0) <= 1e-12 * np.abs(values).max(axis=0))[:1].tolist():
        raise InputError(f"The covariate {names[column]} is the same in every race, so its effect cannot be told.")
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    for column in range(1, len(names)):
        slopes = np.linalg.lstsq(standard[:, :column], standard[:, column])[0]
        if np.std(standard[:, column] - standard[:, :column] @ slopes) < 1e-6:
            others = ", ".join(names[index] for index in np.flatnonzero(np.abs(slopes) > 1e-6))
            problem = (
                f"In these {len(values)} races the covariate {names[column]} is collinear with {others}, so the data "
                "cannot tell their effects apart. Leave one out."
            )
            if strict:
                raise InputError(problem)
            logging.getLogger("fairjax").warning(problem)
            return
