"""What results may be given as: a path, a pandas, Polars or Arrow table, or a list of these."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa

from fairjax.errors import InputError
from fairjax.files import PathLike, require_distinct, short_names
from fairjax.strings import TEXT


class ArrowStream(Protocol):
    """A table that exports Arrow's stream interface, as those of Polars, PyArrow and DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class LazyFrame(Protocol):
    """A query that gives a table when it is collected, as Polars' `LazyFrame` does."""

    def collect(self) -> Any: ...


Source: TypeAlias = PathLike | pd.DataFrame | ArrowStream | LazyFrame
Sources: TypeAlias = Source | Sequence[Source]
# A source after `resolve`.
Resolved: TypeAlias = PathLike | pd.DataFrame

_MOST_NAMED = 3


def resolve(source: Any) -> Resolved:
    """Return a path unchanged, and any table as a pandas frame with pandas' own column types."""
    if isinstance(source, str | os.PathLike):
        return source
    if isinstance(source, pd.DataFrame):
        return _without_arrow_types(source)
    kind = type(source).__name__
    table = source.collect() if hasattr(type(source), "collect") else source
    if not hasattr(table, "__arrow_c_stream__"):
        raise InputError(f"Results must be the path of a file, or a pandas, Polars or Arrow table; got {kind}.")
    try:
        return pa.table(table).to_pandas()
    except pa.ArrowException as error:  # a single column exports a stream too
        raise InputError(f"Cannot read this {kind} as a table: {error}.") from error


def resolve_all(sources: Any) -> list[Resolved]:
    """Resolve one source or each of a list. A list must not be empty, or name one file twice."""
    resolved = [resolve(source) for source in (sources if isinstance(sources, list | tuple) else [sources])]
    if not resolved:
        raise InputError("The list of results is empty.")
    require_distinct([source for source in resolved if not isinstance(source, pd.DataFrame)])
    return resolved


def file_name(source: Resolved) -> str:
    """Return the name of a file, or of the file that a frame was read from. It is empty for any other frame."""
    return Path(_path(source)).name


def joint_name(sources: Sequence[Resolved]) -> str:
    """Return what to call several sources together: their files' names, or the count if there are many."""
    names = list(filter(None, map(file_name, sources)))
    return ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} files"


def distinct_names(sources: Sequence[Resolved]) -> list[str]:
    """Return a different short name for each source: its file's stem, else its path, else its number from 1."""
    numbers = [str(number) for number in range(1, len(sources) + 1)]
    paths = [_path(source) or number for source, number in zip(sources, numbers, strict=True)]
    stems = [Path(path.removesuffix(".gz")).stem for path in paths]
    for names in (stems, short_names(paths)):
        if len({name.casefold() for name in names}) == len(names):
            return names
    return numbers


def stack(frames: Sequence[pd.DataFrame], sources: Sequence[Resolved]) -> pd.DataFrame:
    """Concatenate a frame for each source. With several, a row's label says where it is from, as in `5 of men`."""
    if len(frames) == 1:
        return frames[0]
    names = distinct_names(sources)
    labelled = [
        frame.set_axis(frame.index.astype(TEXT) + f" of {name}") for frame, name in zip(frames, names, strict=True)
    ]
    return pd.concat(labelled)


def _without_arrow_types(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert the columns of a frame made with `dtype_backend="pyarrow"`, as those of an Arrow table are converted."""
    positions = [position for position, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.ArrowDtype)]
    converted = frame.copy(deep=False) if positions else frame
    for position in positions:
        converted.isetitem(position, pa.table({"cells": frame.iloc[:, position].array}).to_pandas()["cells"].array)
    return converted


def _path(source: Resolved) -> str:
    return str(source.attrs.get("source", "")) if isinstance(source, pd.DataFrame) else os.fspath(source)
