"""A user's own model in a study: where it comes from, and how a table becomes its arguments."""

import functools
import inspect
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax import provenance
from fairjax.errors import InputError
from fairjax.inference import Fit, Model, constants, sampling, tracing
from fairjax.inference.plans import Plan
from fairjax.inference.target import Target
from fairjax.reading.hints import NO_HINTS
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
    wanted = None if isinstance(model, Model) else list(inspect.signature(model).parameters)
    table, places, faults = named.read_named(source, [by] if by else [], wanted or [], NO_HINTS)
    if wanted is None:
        table, places, faults = named.read_named(table, list(map(str, table.columns)), [], NO_HINTS)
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
