"""A user's table or dict as the data of their model."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import pandas as pd

from fairjax.errors import InputError
from fairjax.inference import constants
from fairjax.reading import table as tables
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import NO_HINTS, matching
from fairjax.reading.sources import resolve_all
from fairjax.reading.tables import named


class Arguments(NamedTuple):
    """A model's `data`, and the `labels` in order of each column that was numbered."""

    data: Any
    labels: dict[str, list[str]]


def is_table(source: Any) -> bool:
    """Return whether this is a file or a data frame, and not a pytree."""
    return isinstance(source, str | PathLike) or hasattr(type(source), "columns")


def read_table(model: Any, source: Any, by: str | None = None) -> pd.DataFrame:
    """Return the columns of a file or frame that a model takes, as numbers or as text, and the column `by` as it is.

    A NumPyro function takes those that its arguments name, and a `Model` takes all.
    """
    taken, headers = _columns_taken(model, source)
    table, places, faults = named.read_named(source, list(dict.fromkeys([*([by] if by else []), *taken])), [], NO_HINTS)
    columns = {}
    for name, place in places.items():
        cells = table.iloc[:, place.position]
        column = pd.Series(cells.array if name not in taken else named.numbers_or_labels(cells, place, faults))
        if name in taken and (blank := column.isna().to_numpy()).any():
            raise InputError(
                f"{faults.source}: row {table.index[blank][0]} has no {name}. Fill it in or remove the row."
            )
        # Whole numbers may be indices, unless a frame has them as floats.
        floats = cells.dtype.kind == "f" and not isinstance(source, str | PathLike)
        whole = name in taken and column.dtype.kind == "f" and not floats and (column % 1 == 0).all()
        columns[name] = column.astype(int) if whole else column
    faults.report()
    frame = pd.DataFrame(columns)
    frame.attrs = {"taken": taken, "headers": headers}
    return frame


def arguments(model: Any, source: Any, more: Mapping[str, Any] | None = None) -> Arguments:
    """Return the data of one fit, from a pytree, a table or the rows of `read_table`, with `more` arguments added.

    A column of labels is numbered from 0, in sorted order.
    """
    data, labels, headers = {} if source is None else source, {}, None
    if is_table(source):
        frame = source if "taken" in getattr(source, "attrs", ()) else read_table(model, source)
        data, headers = {name: frame[name] for name in frame.attrs["taken"]}, frame.attrs["headers"]
        for name in [name for name, column in data.items() if column.dtype.kind not in "biuf"]:
            data[name], levels = pd.factorize(data[name], sort=True)
            labels[name] = [str(level) for level in levels]
    data = constants.as_arrays({**data, **more} if more else data)
    if callable(model):
        _require_arguments(model, data, headers)
    return Arguments(data, labels)


def _require_arguments(function: Any, data: Any, headers: Sequence[str] | None) -> None:
    """Refuse data that a NumPyro function cannot be called with, or a table that leaves a site unobserved."""
    if not isinstance(data, Mapping):
        raise InputError(f"data must be a dict of the model's arguments, or a table; got {type(data).__name__}.")
    signature, has = signature_of(function), ", ".join(map(str, headers or data)) or "nothing"
    try:
        signature.bind(**data)
    except TypeError as error:
        raise InputError(f"The data does not suit the model's arguments: {error}. It has {has}.") from None
    for name, parameter in signature.parameters.items():
        if headers and parameter.default is None and name not in data:
            raise InputError(
                f"The table has no column for the model's argument {name}, which would leave it unobserved. "
                f"It has {has}."
            )


def signature_of(function: Any) -> inspect.Signature:
    """Return a function's signature, although its annotations may use names that only a type checker imports."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    return inspect.signature(function)


def _columns_taken(model: Any, source: Any) -> tuple[list[str], list[str]]:
    """Return the names under which a model takes a table's columns, and all the table's headers."""
    wanted = list(signature_of(model).parameters) if callable(model) else None

    def taken(row: Sequence[Any]) -> list[str]:
        if wanted is None:
            return [cell.strip() for cell in row if isinstance(cell, str) and cell.strip()[:1].isidentifier()]
        return [name for name in wanted if matching(row, name)]

    missing = "found no header" + (f" with any of the model's arguments: {', '.join(wanted)}." if wanted else ".")
    table, faults = tables.read_table(resolve_all(source)[0], Header(lambda row: len(taken(row)), missing), NO_HINTS)
    if not (names := taken(list(table.columns))):
        raise InputError(f"{faults.source}: {missing}")
    return names, [str(header) for header in table.columns]
