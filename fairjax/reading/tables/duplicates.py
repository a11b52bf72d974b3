"""Columns whose headers mean the same thing. The numbers often show that they agree, or which one is the time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.reading.cells import durations
from fairjax.reading.cells.durations import Times
from fairjax.reading.faults import Faults
from fairjax.reading.hints import Hints
from fairjax.reading.tables import layouts
from fairjax.reading.tables.columns import Column

# Times agree if they are this near in seconds, as when one is rounded. A pace is shorter by at least this factor.
_ROUNDING, _PACE = 1.01, 1.4


def times(
    table: pd.DataFrame, name: str, columns: Sequence[Column], hints: Hints, faults: Faults, mat: bool = False
) -> tuple[Column, Times]:
    """Choose among the `columns` whose headers all mean `name`, and return that column and its times.

    Gaps are filled from a duplicate that agrees. One is passed over if it is blank or a pace. At a `mat`, one that is
    much shorter is a pace or a segment's time. If columns remain that differ, `faults` gets the refusal.
    """
    parsed = {each: durations.parse(table.iloc[:, each.position], each, faults, hints.unit) for each in columns}
    if len(columns) == 1:
        return columns[0], parsed[columns[0]]

    def preference(column: Column) -> tuple[bool, bool, bool, float]:
        usual = layouts.median(parsed[column].values)
        unitless = not column.unit and not layouts.looks_timed(table.iloc[:200, column.position])
        return bool(np.isnan(usual)), faults.is_fatal(column.position), unitless, -usual

    best, *others = sorted(columns, key=preference)
    values, words = parsed[best].values, parsed[best].words
    for other in others:
        duplicate = parsed[other]
        if (same := _agreeing(values, duplicate)) is not None:
            values = np.where(np.isnan(values), same, values)
        elif preference(other)[:3] == preference(best)[:3] and not _is_pace(duplicate.values, values, mat):
            faults.refuse(_question(name, *sorted((best, other))))
        words = np.maximum(words, duplicate.words)
        faults.forget(other.position)
    return best, parsed[best]._replace(values=values, words=words)


def cells(table: pd.DataFrame, name: str, columns: Sequence[Column], faults: Faults) -> Column:
    """Return the one column for something other than a time, passing over duplicates that are blank or the same."""
    filled = [column for column in columns if table.iloc[:, column.position].notna().any()]
    best, *others = filled or columns[:1]
    for other in others:
        if not table.iloc[:, other.position].equals(table.iloc[:, best.position]):
            faults.refuse(_question(name, best, other))
    return best


def _question(name: str, first: Column, second: Column) -> str:
    choice = {name.removesuffix("_s"): f"#{first.position + 1}"}
    return (
        f"the columns {first.header!r} and {second.header!r} could both be {name}, and they differ. Choose one, as in "
        f"`Hints(columns={choice!r})` for column {first.position + 1}."
    )


def _agreeing(values: Floats, duplicate: Times) -> Any:
    """Return the duplicate's times, if in some unit they are these nearly wherever both have one, or otherwise None."""
    for unit in layouts.UNITS if duplicate.bare else [None]:
        other = duplicate.seconds(unit)
        both = ~np.isnan(values + other)
        if (both.any() or not duplicate.bare) and layouts.most(np.abs(other - values) <= _ROUNDING, both, 0.95):
            return other
    return None


def _is_pace(shorter: Floats, longer: Floats, mat: bool) -> bool:
    """Return whether the first times are the second divided by a distance."""
    ratios = (longer / shorter)[~np.isnan(longer + shorter)]
    if not len(ratios):
        return False
    lower, middle, upper = np.quantile(ratios, [0.1, 0.5, 0.9])
    return bool(middle > _PACE and (mat or (len(ratios) > 2 and upper < 1.03 * lower)))
