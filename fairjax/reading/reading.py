"""A file or a frame of results to the tidy frame, whether it holds a triathlon's legs or a running race's splits."""

from collections.abc import Collection, Mapping

import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells.units import parse_distance
from fairjax.reading.faults import Faults
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.subsets import Subset
from fairjax.reading.table import Source, read_table
from fairjax.reading.tables import legs, splits, stacked

_NEITHER = (
    "found no header naming two or more legs, such as Swim and Bike, or a checkpoint's distance, such as 5km. Name the "
    "columns, as in --column swim=HEADER or --column 21.1km=Bridge."
)


def read_results(
    source: Source,
    distances: Mapping[str, str] | None = None,
    *,
    distance: str | None = None,
    subset: Subset | None = None,
    hints: Hints = NO_HINTS,
) -> pd.DataFrame:
    """Read results into a tidy frame, with a row for each athlete, finisher or not.

    A triathlon's frame has `status` (finished, dnf, dns, dq or unknown), `LEG_s` for each leg and, where known,
    `LEG_km`, `t1_s`, `t2_s` and `total_s`. A running race's has elapsed seconds under each checkpoint's distance, such
    as `5km`. Other columns pass through. Which column was taken for what is logged to the `fairjax` logger, and so is
    any cell that could not be read.

    Args:
        source: A CSV, JSON, HTML or Parquet file, a workbook, or a DataFrame.
        distances: Those of a triathlon's legs that the source lacks, such as `{"swim": "1.5km"}`.
        distance: A running race's length, where its finish times do not show it.
        subset: The rows that `distances` are for, in a file of several lengths, as in `{"event": "Sprint"}`.
        hints: Overrides for the reading.
    """
    if distances and distance:
        raise InputError("Give the legs' distances for a triathlon or one distance for a running race, not both.")
    if distances:
        return open_legs(source, list(distances), hints).tidy(distances, subset)
    if distance:
        return read_splits(source, distance, hints).tidy()
    of_legs, of_splits = legs.header((), hints), splits.header(hints)
    either = Header(
        score=lambda row: 1000 * of_legs.score(row) or of_splits.score(row),
        missing=_NEITHER,
        numeric=lambda row: (of_legs if of_legs.score(row) else of_splits).numeric(row),
    )
    table, faults = _read(source, either, hints)
    if of_legs.score(headers := list(map(str, table.columns))):
        return legs.Legs(table, faults, (), hints).tidy({})
    if not of_splits.score(headers):
        raise InputError(f"{faults.source}: {_NEITHER}")
    return splits.from_table(table, faults, None, hints).tidy()


def open_legs(source: Source, named: Collection[str] = (), hints: Hints = NO_HINTS) -> legs.Legs:
    """A triathlon's results, short of their times. `named` are legs that the vocabulary may lack."""
    return legs.Legs(*_read(source, legs.header(named, hints), hints), named, hints)


def read_splits(source: Source, distance: str | None, hints: Hints, expected: float | None = None) -> splits.Splits:
    """A running race's splits. `expected` is its likely length in km, if no `distance` is given."""
    length = None if distance is None else parse_distance(distance)
    return splits.from_table(*_read(source, splits.header(hints), hints), length, hints, expected)


def _read(source: Source, header: Header, hints: Hints) -> tuple[pd.DataFrame, Faults]:
    """The table with a row for each athlete, also where the source has one for each split."""
    table, faults = read_table(source, stacked.allowing(header), hints)
    return table if header.score(list(map(str, table.columns))) else stacked.widen(table, faults), faults
