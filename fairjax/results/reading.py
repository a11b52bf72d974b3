"""A file or a frame of results to the tidy frame, whether it holds a triathlon's legs or a running race's splits."""

from collections.abc import Collection, Mapping

import pandas as pd

from fairjax.errors import InputError
from fairjax.results import legs, splits
from fairjax.results.header import Header
from fairjax.results.hints import NO_HINTS, Hints
from fairjax.results.table import Source, read_table
from fairjax.results.units import parse_distance

_NEITHER = (
    "found no header naming two or more legs, such as Swim and Bike, or a checkpoint's distance, such as 5km. Name the "
    "columns, as in --column swim=HEADER or --column 21.1km=Bridge."
)


def read_results(
    source: Source, distances: Mapping[str, str] | None = None, *, distance: str | None = None, hints: Hints = NO_HINTS
) -> pd.DataFrame:
    """Read results into a tidy frame, with a row for each athlete, finisher or not.

    A triathlon's frame has `status` (finished, dnf, dns or dq), `LEG_s` for each leg and, where known, `LEG_km`,
    `t1_s`, `t2_s` and `total_s`. A running race's has elapsed seconds under each checkpoint's distance, such as `5km`.
    Other columns pass through. Which column was taken for what is logged to the `fairjax` logger.

    Args:
        source: A CSV, Excel or Parquet file, or a DataFrame.
        distances: Those of a triathlon's legs that the source lacks, such as `{"swim": "1.5km"}`.
        distance: A running race's length, where its finish times do not show it.
        hints: Overrides for the reading.
    """
    if distances and distance:
        raise InputError("Give the legs' distances for a triathlon or one distance for a running race, not both.")
    if distances:
        return open_legs(source, list(distances), hints).tidy(distances)
    if distance:
        return read_splits(source, distance, hints).tidy()
    of_legs, of_splits = legs.header((), hints), splits.header(hints)
    either = Header(
        score=lambda row: 1000 * of_legs.score(row) or of_splits.score(row),
        missing=_NEITHER,
        numeric=lambda row: (of_legs if of_legs.score(row) else of_splits).numeric(row),
    )
    table, name = read_table(source, either, hints)
    if of_legs.score(headers := list(map(str, table.columns))):
        return legs.Legs(table, name, (), hints).tidy({})
    if not of_splits.score(headers):
        raise InputError(f"{name}: {_NEITHER}")
    return splits.from_table(table, name, None, hints).tidy()


def open_legs(source: Source, named: Collection[str] = (), hints: Hints = NO_HINTS) -> legs.Legs:
    """A triathlon's results, short of their times. `named` are legs that the vocabulary may lack."""
    return legs.Legs(*read_table(source, legs.header(named, hints), hints), named, hints)


def read_splits(source: Source, distance: str | None, hints: Hints, expected: float | None = None) -> splits.Splits:
    """A running race's splits. `expected` is its likely length in km, if no `distance` is given."""
    length = None if distance is None else parse_distance(distance)
    return splits.from_table(*read_table(source, splits.header(hints), hints), length, hints, expected)
