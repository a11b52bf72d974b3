"""Rows chosen by what their columns say."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.results import vocabulary

Subset = Mapping[str, str | Sequence[str]]


def marked_elite(frame: pd.DataFrame) -> Any:
    """The rows whose field or division is an elite one."""
    elite = np.zeros(len(frame), bool)
    for column in (name for name in frame if vocabulary.plain(name) in vocabulary.DIVISIONS):
        elite |= _where(frame[column], lambda text: not vocabulary.ELITE.isdisjoint(text.split()))
    return elite


def matches(frame: pd.DataFrame, subset: Subset) -> Any:
    """The rows that have one of the wanted values in every named column."""
    columns, chosen = {vocabulary.plain(name): name for name in frame}, np.ones(len(frame), bool)
    for name, values in subset.items():
        if (column := columns.get(vocabulary.LABELS.get(vocabulary.plain(name), vocabulary.plain(name)))) is None:
            raise InputError(f"There is no column {name!r} to choose rows by. The columns are {', '.join(frame)}.")
        wanted = {vocabulary.plain(value) for value in (values if isinstance(values, list | tuple | set) else [values])}
        if column == "sex":
            wanted = {vocabulary.SEXES.get(word, word).lower() for word in wanted}
        if not (rows := _where(frame[column], wanted.__contains__)).any():
            some = ", ".join(map(str, frame[column].dropna().unique()[:12]))
            raise InputError(f"No row has {name} {values!r}. Its values include {some}.")
        chosen &= rows
    return chosen


def _where(cells: pd.Series, test: Callable[[str], bool]) -> Any:
    codes, distinct = pd.factorize(cells)
    return np.array([*(test(vocabulary.plain(cell)) for cell in distinct), False])[codes]
