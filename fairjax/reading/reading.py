"""Files or frames of results to the tidy frame, whether they hold a triathlon's legs or a running race's splits."""

import contextlib
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading import races
from fairjax.reading.cells import vocabulary
from fairjax.reading.cells.units import parse_distance
from fairjax.reading.faults import Faults
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.sources import Resolved, Source, Sources, resolve_all
from fairjax.reading.subsets import Subset
from fairjax.reading.table import read_table
from fairjax.reading.tables import (
    checkpoints,
    entrants,
    entry_list,
    leg_course,
    leg_splits,
    legs,
    splits,
    stacked,
    stations,
)
from fairjax.reading.tables.start_times import Start

_NEITHER = (
    "found no header naming two or more legs, such as Swim and Bike, or a checkpoint's distance, such as 5km. Name the "
    'columns, as in `Hints(columns={"swim": "HEADER"})` or `Hints(columns={"21.1km": "Bridge"})`.'
)


def read_results(
    source: Sources,
    distances: Mapping[str, str] | Sequence[Mapping[str, str]] | None = None,
    *,
    distance: str | None = None,
    subset: Subset | None = None,
    hints: Hints = NO_HINTS,
    all_legs: bool = False,
) -> pd.DataFrame:
    """Read results into a tidy frame, with a row for each athlete, finisher or not.

    A triathlon's frame has `status` (finished, dnf, dns, dq or unknown), `LEG_s` for each leg and, where known,
    `LEG_km`, `t1_s`, `t2_s` and `total_s`. A running race's has elapsed seconds under each checkpoint's distance, such
    as `5km`. Other columns pass through. Which column was taken for what is logged to the `fairjax` logger, and so is
    any cell that could not be read.

    Args:
        source: A CSV, JSON, HTML or Parquet file, a workbook, or a pandas, Polars or Arrow table. A list of these gives
            one frame, whose column `race` keeps them apart.
        distances: Those of a triathlon's legs that the source lacks, such as `{"swim": "1.5km"}`, or `"none"` for a
            leg that has none. For a list of sources it may be a list too, with an item for each that lacks distances.
        distance: A running race's length, where its finish times do not show it.
        subset: The rows that `distances` are for, in a file of several lengths, as in `{"event": "Sprint"}`.
        hints: Overrides for the reading.
        all_legs: Whether other columns of times are legs too, with no distance, where they make up the total. They
            always are in a table that has no two known legs, such as one of HYROX stations.
    """
    if distances and distance:
        raise InputError("Give the legs' distances for a triathlon or one distance for a running race, not both.")
    courses = _courses(distances)
    sources = resolve_all(source)
    tables = [_open(each, courses, distance, hints, all_legs) for each in sources]
    triathlons = [table for table in tables if isinstance(table, legs.Legs)]
    if 0 < len(triathlons) < len(tables):
        raise InputError("Some of these results are of triathlons and some of running races. Read each kind apart.")

    if isinstance(source, list | tuple) or len(courses) > 1:
        if triathlons:
            return races.triathlons(triathlons, sources, courses, subset)
        return races.join([table.tidy() for table in tables if isinstance(table, splits.Splits)], sources)
    (table,) = tables
    frame = table.tidy(courses[0] if courses else {}, subset) if isinstance(table, legs.Legs) else table.tidy()
    if isinstance(sources[0], pd.DataFrame):
        frame.attrs = sources[0].attrs
    return frame


def read_triathlons(
    source: Sources, courses: Sequence[Mapping[str, str]] = (), subset: Subset | None = None, hints: Hints = NO_HINTS
) -> pd.DataFrame:
    """Read triathlons as `read_results` reads a list of them, and refuse any other results.

    Each of the `courses` gives the legs' distances to the next source that lacks them, or a single one to all such.
    """
    sources, named = resolve_all(source), [leg for course in courses for leg in course]
    return races.triathlons([open_legs(each, named, hints) for each in sources], sources, courses, subset)


def open_legs(source: Source, named: Collection[str] = (), hints: Hints = NO_HINTS) -> legs.Legs:
    """Find a triathlon's columns, without reading its times yet. `named` are legs that the vocabulary may lack."""
    return legs.Legs(*_read(source, legs.header(named, hints), hints), named, hints)


def read_splits(
    source: Sources,
    distance: str | None,
    hints: Hints,
    expected: float | None = None,
    *,
    distances: Mapping[str, str] | None = None,
    start: Start = None,
    start_list: bool = False,
) -> splits.Splits:
    """Read the splits of one running or multisport race, which may still be going on.

    Args:
        source: A file or a table or, for a running race, a list of those that each hold some of its runners. A list is
            read as the tidy frames of its parts, one below the other.
        distance: A running race's length, such as `42.195km`, if it is given.
        hints: Overrides for the reading.
        expected: A running race's likely length in km, if no `distance` is given.
        distances: Those of a multisport race's two or three legs, such as `{"swim": "750m", "run": "5km"}`. They are
            not needed if the table shows them or its format.
        start: The time of the gun or of each wave, as `with_starts` takes it. Times of day are counted from it.
        start_list: Whether to accept an entry list, which has no times. The course must then be given.
    """
    if distances and distance:
        raise InputError("Give the legs' distances for a triathlon or one distance for a running race, not both.")
    sources, km = resolve_all(source), leg_course.given(distances) if distances else {}
    length = None if distance is None else parse_distance(distance)
    of_legs = leg_splits.header(list(km), hints)
    header = of_legs if km else _either(of_legs, splits.header(hints), splits.NO_MATS)
    parts = []
    for each in sources:
        table, faults = _read(each, header, hints, start_list)
        headers = list(map(str, table.columns))
        if km or of_legs.score(headers):
            if length:
                raise InputError(f"{faults.source} is of a multisport race. Give `distances=...`, not `distance=...`.")
            if len(sources) > 1:
                raise InputError("A multisport race's splits must be in one file or table; got a list of several.")
            parts.append(leg_splits.from_table(table, faults, km, hints, start, start_list))
            break
        if start_list and not checkpoints.find(headers, hints)[0]:
            parts.append(entry_list.from_table(table, faults, length or expected, hints, start))
            continue
        part = splits.from_table(table, faults, length, hints, expected, start)
        if start_list and expected and not part.length and expected > part.km[-1] and np.isnan(part.seconds).all():
            part = splits.from_table(table, faults, expected, hints, expected, start)
        parts.append(part)
    race = parts[0] if len(parts) == 1 else splits.concatenate(parts, expected)
    return dataclasses.replace(race, gun_given=start is not None)


def _either(of_legs: Header, of_splits: Header, missing: str) -> Header:
    """Return the header of a multisport race or, failing that, of a running race."""
    return Header(
        score=lambda row: 1000 * of_legs.score(row) or of_splits.score(row),
        missing=missing,
        numeric=lambda row: (of_legs if of_legs.score(row) else of_splits).numeric(row),
    )


def _courses(distances: Any) -> list[Mapping[str, str]]:
    """Return the argument `distances` as a list of courses."""
    courses = list(distances) if isinstance(distances, list | tuple) else [distances] if distances else []
    if not all(isinstance(course, Mapping) for course in courses):
        raise InputError(f'Give each leg its distance, as in `distances={{"swim": "1.5km"}}`; got {distances!r}.')
    return courses


def _open(
    source: Resolved, courses: Sequence[Mapping[str, str]], distance: str | None, hints: Hints, all_legs: bool
) -> legs.Legs | splits.Splits:
    """Open a source by its known columns or, where these do not account for the race, by all its columns of times."""
    named = [leg for course in courses for leg in course]

    def by_stations() -> legs.Legs | None:
        with contextlib.suppress(InputError):
            return _with_stations(*read_table(source, stations.header(hints), hints), named, hints)
        return None

    try:
        opened = _open_known(source, courses, distance, hints)
    except InputError:
        if distance or (found := by_stations()) is None:
            raise
        return found
    if distance or not all_legs:
        return opened
    # A header such as 1000m Row passes for a checkpoint.
    if isinstance(opened, splits.Splits):
        return by_stations() or opened
    return _with_stations(opened.table, opened.faults, named, hints) or opened


def _with_stations(table: pd.DataFrame, faults: Faults, named: list[str], hints: Hints) -> legs.Legs | None:
    """Open a table with legs of no known sport, unless it has none or lacks a leg that is `named`."""
    found = stations.find(table, named, hints)
    if found is None or not {vocabulary.LEGS.get(vocabulary.plain(leg), leg) for leg in named} <= set(found):
        return None
    return legs.Legs(table, faults, named, hints, found)


def _open_known(
    source: Resolved, courses: Sequence[Mapping[str, str]], distance: str | None, hints: Hints
) -> legs.Legs | splits.Splits:
    """Open a source as the kind of race that the distances imply or, with none, that its header shows."""
    if courses:
        return open_legs(source, [leg for course in courses for leg in course], hints)
    if distance:
        return read_splits(source, distance, hints)
    of_legs, of_splits = legs.header((), hints), splits.header(hints)
    table, faults = _read(source, _either(of_legs, of_splits, _NEITHER), hints)
    if of_legs.score(headers := list(map(str, table.columns))):
        return legs.Legs(table, faults, (), hints)
    if not of_splits.score(headers):
        raise InputError(f"{faults.source}: {_NEITHER}")
    return splits.from_table(table, faults, None, hints)


def _read(source: Source, header: Header, hints: Hints, start_list: bool = False) -> tuple[pd.DataFrame, Faults]:
    """Return the table with a row for each athlete, also where the source has one for each split."""
    wider = stacked.allowing(header)
    table, faults = read_table(source, entrants.allowing(wider, hints) if start_list else wider, hints)
    return table if header.score(list(map(str, table.columns))) else stacked.widen(table, faults), faults
