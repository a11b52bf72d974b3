"""A formula's variables: read from the user's table, matched to a fit's, and stored with it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.inference import Variable
from fairjax.mixed.formula import Formula, as_variables
from fairjax.reading import Sources, sources
from fairjax.reading.tables import named

# Words in under this share of a column of numbers are slips.
_SLIPS = 0.2


def read(source: Sources, names: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table as it was given, and the columns with these `names` as a formula's variables.

    A frame's columns keep their types. A file's hold numbers if most of their cells do.
    """
    given = sources.resolve_all(source)
    if len(given) == 1 and isinstance(frame := given[0], pd.DataFrame):
        if wrong := [name for name in names if list(frame.columns).count(name) != 1]:
            listed = ", ".join(map(repr, frame.columns[:30]))
            raise InputError(f"The table must have one column {wrong[0]!r}. Its columns are {listed}.")
        return frame, as_variables({name: frame[name] for name in names})
    table, places, faults = named.read_named(given, names)
    cells = {
        name: named.numbers_or_labels(table.iloc[:, places[name].position], places[name], faults) for name in names
    }
    faults.report()
    return table, as_variables({name: pd.Series(values, table.index) for name, values in cells.items()})


def require_no_slips(given: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse a column of a frame that would be read as a factor only because a few of its numbers are mistyped."""
    for name in names:
        if name in given and given[name].dtype.kind == "O" and not isinstance(given[name].dtype, pd.CategoricalDtype):
            cells = given[name].dropna()
            if 0 < (words := pd.to_numeric(cells, errors="coerce").isna()).mean() < _SLIPS:
                raise InputError(
                    f"In row {cells.index[words][0]}, {name} is {str(cells[words].iloc[0])!r}, and nearly all its "
                    "other values are numbers. Correct it, or make the column categorical."
                )


def complete(table: pd.DataFrame) -> pd.DataFrame:
    """Return some rows' variables without the categories that those rows lack."""
    words = table.select_dtypes("category")
    return table.assign(**{name: words[name].cat.remove_unused_categories() for name in words})


def match(new: pd.DataFrame, table: pd.DataFrame, formula: Formula) -> pd.DataFrame:
    """Return the variables of `new` rows with the types and categories of the `table` that was fitted.

    An unseen level of a grouping factor becomes missing. In any other term it is an error.
    """
    others = formula.predictors
    matched = {}
    for name, values in new.items():
        if table[name].dtype.kind == "f":
            matched[name] = pd.to_numeric(values.astype(object), errors="coerce").astype(float)
        else:
            categories = table[name].cat.categories
            texts = named.labels(values) if values.dtype.kind == "f" else values.astype(object)
            matched[name] = pd.Series(
                pd.Categorical.from_codes(categories.get_indexer(texts), categories, True), new.index
            )
        if name in others and (unseen := (matched[name].isna() & values.notna()).to_numpy()).any():
            raise InputError(f"The fit has no results with {name} {str(values[unseen].iloc[0])!r}.")
    return pd.DataFrame(matched, new.index)


def to_arrays(table: pd.DataFrame) -> tuple[dict[str, Variable], dict[str, list[str]]]:
    """Return the variables as numbered arrays [result], and the labels of those that hold categories."""
    arrays, coords = {}, {}
    for number, (_, values) in enumerate(table.items()):
        if values.dtype.kind != "f":
            coords[f"variable_{number}_level"] = labels = values.cat.categories.tolist()
            arrays[f"variable_{number}_count"] = Variable(
                (f"variable_{number}_level",), np.bincount(values.cat.codes, minlength=len(labels))
            )
        arrays[f"variable_{number}"] = Variable(
            ("result",), np.asarray(values if values.dtype.kind == "f" else values.cat.codes)
        )
    return arrays, coords


def from_arrays(names: Sequence[str], arrays: Mapping[str, Variable], coords: Mapping[str, Any]) -> pd.DataFrame:
    """Undo `to_arrays`, for variables with these `names`."""
    table = {}
    for number, name in enumerate(names):
        values, labels = arrays[f"variable_{number}"].values, coords.get(f"variable_{number}_level")
        table[name] = values if labels is None else pd.Categorical.from_codes(values, labels, ordered=True)
    return pd.DataFrame(table)
