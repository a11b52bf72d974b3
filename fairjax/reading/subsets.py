"""Rows chosen by what their columns say."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import vocabulary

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

    With `missing_ok`, a column or a value that is not there rules out nothing, since another file may have it.
    """
    columns, chosen = {vocabulary.plain(name): name for name in frame}, np.ones(len(frame), bool)
    for name, values in subset.items():
        if (column := columns.get(vocabulary.LABELS.get(vocabulary.plain(name), vocabulary.plain(name)))) is None:
            if missing_ok:
                continue
            raise InputError(f"There is no column {name!r} to choose rows by. The columns are {', '.join(frame)}.")
        wanted = {vocabulary.plain(value) for value in (values if isinstance(values, list | tuple | set) else [values])}
        if column == "sex":
            wanted = {vocabulary.SEXES.get(word, word).lower() for word in wanted}
        if not (rows := _where(frame[column], wanted.__contains__)).any():
            if missing_ok:
                continue
            some = ", ".join(map(str, frame[column].dropna().unique()[:12]))
            raise InputError(f"No row has {name} {values!r}. Its values include {some}.")
        chosen &= rows
    return chosen


def _where(cells: pd.Series, test: Callable[[str], bool]) -> Any:
    codes, distinct = pd.factorize(cells)
    return np.array([*(test(vocabulary.plain(cell)) for cell in distinct), False])[codes]
