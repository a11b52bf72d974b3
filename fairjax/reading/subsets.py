"""Rows chosen by what their columns say."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import people, vocabulary

Subset = Mapping[str, str | Sequence[str]]


def marked_elite(frame: pd.DataFrame) -> Any:
    """Mark the rows [row] whose field or division is an elite one."""
    return _marked(frame, vocabulary.ELITE, vocabulary.DIVISIONS)


def marked_apart(frame: pd.DataFrame) -> Any:
    """Mark the rows [row] of relay teams and wheelchair racers."""
    labels = {word for word, role in vocabulary.LABELS.items() if role in ("sex", "status")}
    return _marked(frame, vocabulary.APART, vocabulary.DIVISIONS | labels)


def _marked(frame: pd.DataFrame, words: set[str], headers: set[str]) -> Any:
    marked = np.zeros(len(frame), bool)
    for position, name in enumerate(frame.columns):
        if vocabulary.heading(str(name)) in headers and frame.dtypes.iloc[position].kind == "O":
            marked |= _where(frame.iloc[:, position], lambda text: not words.isdisjoint(text.split()))
    return marked


def matches(frame: pd.DataFrame, subset: Subset, missing_ok: bool = False) -> Any:
    """Return the rows that have one of the wanted values in every named column.

    An `age_group` such as `40-49` or `60+` also takes the rows whose division or age lies within it.
    With `missing_ok`, a column or a value that is not there rules out nothing, since another file may have it.
    """
    columns, chosen = {vocabulary.plain(name): name for name in frame}, np.ones(len(frame), bool)
    for name, values in subset.items():
        column = columns.get(vocabulary.LABELS.get(words := vocabulary.plain(name), words))
        try:
            chosen &= (_of_ages if words == "age group" else _labelled)(frame, column, name, values)
        except InputError:
            if not missing_ok:
                raise
    return chosen


def texts(values: object) -> list[str]:
    """List one column's wanted values. The command line gives a value with commas both whole and in parts."""
    found = [*map(str, values if isinstance(values, list | tuple | set) else [values])]
    return [text for text in found if "," not in text or not set(text.split(",")) <= set(found)]


def age_range(text: str) -> tuple[float, float]:
    """Return the least and the most years of an age group such as `40-44` or `70+`, or NaN for any other text."""
    if match := re.fullmatch(r"(\d\d) (\d\d)", words := vocabulary.plain(text)):
        return int(match[1]), int(match[2])
    return (int(words), math.inf) if re.fullmatch(r"\d\d ?\+", text.strip()) else (math.nan, math.nan)


def _labelled(frame: pd.DataFrame, column: str | None, name: str, values: object) -> Any:
    """Mark the rows [row] with one of the `values` in the `column`, which the user calls `name`. There must be some."""
    if column is None:
        raise InputError(f"There is no column {name!r} to choose rows by. The columns are {', '.join(frame)}.")
    wanted = {vocabulary.plain(value) for value in (values if isinstance(values, list | tuple | set) else [values])}
    if column == "sex":
        wanted = {vocabulary.SEXES.get(word, word).lower() for word in wanted}
    if not (rows := _where(frame[column], wanted.__contains__)).any():
        some = ", ".join(map(str, frame[column].dropna().unique()[:12]))
        raise InputError(f"No row has {name} {values!r}. Its values include {some}.")
    return rows


def _of_ages(frame: pd.DataFrame, column: str | None, name: str, values: object) -> Any:
    """Mark the rows [row] that `_labelled` does, and those whose ages lie within a range among the `values`."""
    least, most = people.age_groups(frame)
    ranges = {text: ages for text in texts(values) if not math.isnan((ages := age_range(text))[0])}
    if np.isnan(least).all() or (column is not None and not ranges):
        return _labelled(frame, column, name, values)
    if column is None and (others := [text for text in texts(values) if text not in ranges]):
        raise InputError(f"An age group is a range of years, such as 40-44, 40-49 or 60+; got {others[0]!r}.")

    def named(labels: list[str]) -> Any:
        wanted = {*map(vocabulary.plain, labels)}
        return np.zeros(len(frame), bool) if column is None else _where(frame[column], wanted.__contains__)

    rows = named(texts(values))
    for low, high in ranges.values():
        rows |= (low <= least) & (most <= high)
    for text, (low, high) in ranges.items():
        # A group that some rows have exactly is a real one, even if another race divides its ages differently.
        exact = named([text]) | ((least == low) & (most == high))
        if (cut := ~rows & (low <= most) & (least <= high)).any() and not exact.any():
            raise InputError(
                f"The age group {text!r} takes only part of the results' group from {least[cut][0]:g} to "
                f"{most[cut][0]:g}. Give whole groups, or neighbours together."
            )
    if not rows.any():
        raise InputError(
            f"No row has {name} {values!r}. The ages run from {np.nanmin(least):g} to {np.nanmax(most):g}."
        )
    return rows


def _where(cells: pd.Series, test: Callable[[str], bool]) -> Any:
    codes, distinct = pd.factorize(cells)
    return np.array([*(test(vocabulary.plain(cell)) for cell in distinct), False])[codes]
