"""A user's own model in a study: where it comes from, and how a table becomes its arguments."""

import functools
import inspect
import runpy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax import provenance
from fairjax.errors import InputError
from fairjax.inference import Fit, Model, constants, sampling, tracing
from fairjax.inference.plans import Plan
from fairjax.inference.target import Target
from fairjax.reading import table as tables
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import NO_HINTS, matching
from fairjax.reading.sources import resolve_all
from fairjax.reading.tables import named


def load_model(reference: object, folder: Path) -> Any:
    """Run the Python file in `file.py:name`, counted from a folder, and return the model that it calls `name`."""
    file, _, name = str(reference).rpartition(":")
    path = folder / Path(file).expanduser()
    if not file.endswith(".py") or not path.is_file():
        raise InputError(
            f'model must name a Python file and a model in it, as in "model.py:regression"; got {reference!r}.'
        )
    provenance.distrust_source()
    if (model := runpy.run_path(str(path)).get(name)) is None:
        raise InputError(f"{path} defines nothing called {name!r}.")
    return model


def read_table(model: Any, source: Any, by: str | None) -> Any:
    """Return a dict of arguments as it is, and a file or frame with the columns that the model takes as numbers."""
    if isinstance(source, Mapping):
        return source
    names = dict.fromkeys([*([by] if by else []), *_columns_taken(model, source)])
    table, places, faults = named.read_named(source, list(names), [], NO_HINTS)
    columns = {
        name: table.iloc[:, place.position].array
        if name == by
        else named.numbers_or_labels(table.iloc[:, place.position], place, faults)
        for name, place in places.items()
    }
    faults.report()
    frame = pd.DataFrame(columns).set_axis(table.index)
    for name in frame.columns.drop(by, errors="ignore"):
        if (blank := frame[name].isna()).any():
            raise InputError(f"Row {frame.index[blank][0]} has no {name}. Fill in or remove the rows with blanks.")
        if frame[name].dtype.kind != "f":
            frame[name] = pd.factorize(frame[name], sort=True)[0]
        elif (frame[name] % 1 == 0).all():
            frame[name] = frame[name].astype(int)
    return frame


def _columns_taken(model: Any, source: Any) -> list[str]:
    """Return the arguments of a NumPyro function that a table has, or for a `Model` all of the table's headers."""
    wanted = None if isinstance(model, Model) else list(inspect.signature(model).parameters)

    def taken(row: Sequence[Any]) -> list[str]:
        if wanted is None:
            return [cell.strip() for cell in row if isinstance(cell, str) and cell.strip()[:1].isidentifier()]
        return [name for name in wanted if matching(row, name)]

    missing = "found no header" + (f" with any of the model's arguments: {', '.join(wanted)}." if wanted else ".")
    table, faults = tables.read_table(resolve_all(source)[0], Header(lambda row: len(taken(row)), missing), NO_HINTS)
    if not (names := taken(list(table.columns))):
        raise InputError(f"{faults.source}: {missing}")
    return names


def arguments(model: Any, results: Any, settings: Mapping[str, Any]) -> Any:
    """Return the data of one fit: its table's columns of numbers or its dict, and the study's `data.` settings."""
    data = sampling.as_data(
        model, results.select_dtypes(["number", "bool"]) if isinstance(results, pd.DataFrame) else results
    )
    return {**data, **constants.as_arrays(settings)} if settings else data


def target(model: Any, data: Any, precision: str) -> Target:
    """Return the target of a model or a NumPyro function, traced on one fit's data."""
    sampling.require_arguments(model, data)
    return tracing.prepare(sampling.as_model(model), data, precision)[0]


def plan(traced: Target, data: Any) -> Plan[Fit]:
    """Return the plan of one fit."""
    return Plan(
        traced, constants.frozen(data, traced.traced_kinds), functools.partial(sampling.as_fit, traced.model, data)
    )
