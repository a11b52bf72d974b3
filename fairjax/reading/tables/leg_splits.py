"""A multisport race's splits, from a table of cells to elapsed seconds at its mats."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import durations, spreadsheet, statuses
from fairjax.reading.cells.units import HOUR, format_duration
from fairjax.reading.faults import Faults
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import Hints
from fairjax.reading.table import without_other_rows
from fairjax.reading.tables import (
    duplicates,
    entrants,
    layouts,
    leg_course,
    leg_elapsed,
    leg_finish,
    leg_mats,
    repairs,
    start_times,
)
from fairjax.reading.tables.checks import POSSIBLE_KMH
from fairjax.reading.tables.columns import Column, candidates
from fairjax.reading.tables.layouts import FEW, median
from fairjax.reading.tables.leg_elapsed import Race, count
from fairjax.reading.tables.multisport import Multisport
from fairjax.reading.tables.splits import MAX_MATS, Splits
from fairjax.reading.tables.tidy import sport

NO_LEGS = (
    "found no header naming a leg of `distances=...`. Head the time columns Swim, Bike and Run, or name them, as in "
    '`Hints(columns={"swim": "HEADER"})` or `Hints(columns={"bike 45km": "HEADER"})`.'
)
_ROLES = "a leg, a mat such as bike 45km, t1, t2, total, start, sex, age, status, bib, name"


def header(legs: Sequence[str], hints: Hints) -> Header:
    """Return the row that names the most mats of these `legs` or, with none, of a plainly multisport race."""

    def score(row: list[str]) -> float:
        if not legs and not leg_mats.is_multisport(row, hints):
            return 0
        found = leg_mats.find(row, legs, hints)
        return 1 + len(found.timed) + len(found.others) / 2 if found.timed or not legs else 0

    def numeric(row: list[str]) -> set[int]:
        return {column.position for column in leg_mats.find(row, legs, hints).timed if column.unit}

    return Header(score, NO_LEGS, numeric)


def from_table(
    table: pd.DataFrame,
    faults: Faults,
    km: Mapping[str, float],
    hints: Hints,
    given: start_times.Start = None,
    start_list: bool = False,
) -> Splits:
    """Read a multisport race's splits from a table of cells.

    Args:
        table: The cells under their headers, with a row for each athlete.
        faults: The faults found so far, which takes any more.
        km: The legs' distances in race order. If there are none, the table must show them.
        hints: Overrides for the reading.
        given: The start, as `with_starts` takes it.
        start_list: Whether a table with no column of times will do.
    """
    source, headers = faults.source, list(table.columns)
    hints.check(headers, source, lambda role: leg_mats.mat(role) or candidates([role], list(km)), _ROLES)
    found = leg_mats.find(headers, list(km), hints)
    if km and not found.timed:
        entrants.require_list(table, found.others, start_list, f"{source}: {NO_LEGS}", hints)
    table = without_other_rows(table, (found.timed or [Column(0, "")])[0].position, faults, entrants.names_first(table))
    if table.empty:
        raise InputError(f"{source} has a header but no results.")
    course, columns = leg_course.lay_out(found, leg_course.distances(table, found, km, faults), source)
    if len(columns) > MAX_MATS:
        raise InputError(f"{source} is over the limit of {MAX_MATS} checkpoints.")

    blank = durations.Times(np.full(len(table), np.nan), False, np.full(len(table), statuses.UNSTATED, np.int8))
    parsed = {
        label: duplicates.times(table, label, each, hints, faults)
        for label, each in zip(course.labels, columns, strict=True)
        if each
    }
    taken = {label: column for label, (column, _) in parsed.items()}
    times = [parsed[label][1] if label in parsed else blank for label in course.labels]
    totals = layouts.parse_totals(table, found.others.get("total_s", []), faults, hints)
    words = [each.words for each in (*times, *totals.values())]
    status = statuses.stated(table, found.others.get("status", []), words, hints, faults)
    starts = found.others.get("start_s", [])
    stated, start_column = layouts.start_times(table, starts, totals.values(), times[0], faults, hints, given is None)
    faults.check()

    start = start_times.merged(table, stated, given, source)
    race = Race(course, times, [*totals.values()], None, start, source)
    _repair(race, taken, table.index)
    race = race._replace(origin=start if hints.layout == "clock" else _origin(race, stated))
    labelled = all(taken[part].unit for part in race.ends if part in taken)
    reading = leg_elapsed.choose(race, hints, labelled)
    _check_reading(race, reading, taken, table, faults)
    seconds = leg_elapsed.apply(race, reading, hints)
    _check_speeds(course, seconds, source, given=bool(km))
    seconds[-1], total_from = leg_finish.finish(race, seconds, reading)
    if repairs.sections(table, np.fmax.reduce(seconds)) is not None:
        raise InputError(f"{source} holds races of different lengths, one below the other. Save each as its own file.")

    # The finish is read from the total where there is one, and from the last leg otherwise.
    last = course.labels[-1]
    total = None if total_from is None else list(totals)[total_from]
    listed = taken | ({"total": total} if total else {})
    if totals and (last not in taken or (total and reading.layout == "segment")):
        taken[last] = total or next(iter(totals))
    sex, ages, others = entrants.describe(table, found.others)
    others |= {"start": start_column} if start_column and reading.layout == "clock" else {}
    layouts.forget_unused(totals, [total] if total else totals, faults)
    read = [*itertools.chain(*columns), *([start_column] if start_column else [])]
    layouts.log_columns(table, source, listed | others, read, reading, hints)
    faults.report()
    places = leg_course.cumulative(course, course.km)
    unfinished = last in taken and bool(np.isnan(seconds[-1]).all())
    start = entrants.blank_unless(start, table, starts)
    length, taken = float(places[-1]), taken | others
    cells = np.array([each.values for each in race.times]) > 0
    unplaced = np.where(cells & ~np.logical_or.accumulate(~np.isnan(seconds[::-1]))[::-1], places[:, None], 0).max(
        axis=0
    )
    splits = Splits(table, source, places, seconds, length, None, unfinished, sex, ages, taken, status, faults, start)
    return replace(splits, multisport=course, unplaced=unplaced)


def _origin(race: Race, stated: Floats | None) -> Floats | None:
    """Return what the times are counted from, as the ends of the legs show it, or else the mats of the first."""
    course = race.course
    mats = np.flatnonzero((np.array(course.km)[course.part] > 0) & (course.along == 1))
    mats = mats if any(count(race.times[mat]) for mat in mats) else np.flatnonzero(course.part == 0)
    usual = leg_course.cumulative(course, leg_elapsed.usual_seconds(course))
    return start_times.origin(stated, race.start, [race.times[mat] for mat in mats], usual[mats])


def _repair(race: Race, taken: Mapping[str, Column], index: pd.Index) -> None:
    """Undo in place what a spreadsheet has done to written times."""
    if any(times.bare for times in race.times) or any(column.unit for column in taken.values()):
        return
    ends = [times.values for times in race.ends.values()]
    for total in (total for total in race.totals if not total.bare and count(race.times[-1])):
        spreadsheet.repair_legs(ends, total.values, index, race.source)
    usual = leg_course.cumulative(race.course, leg_elapsed.usual_seconds(race.course))
    spreadsheet.repair_unfinished([times.values for times in race.times], usual, index, race.source)


def _check_reading(
    race: Race, reading: layouts.Reading, taken: Mapping[str, Column], table: pd.DataFrame, faults: Faults
) -> None:
    """Refuse a reading that the columns do not bear out, and note the rows that it cannot be applied to."""
    source, labels = race.source, race.course.labels
    timed = {label: times for label, times in zip(labels, race.times, strict=True) if count(times)}
    if reading.layout == "segment" and timed:
        past = labels[: labels.index([*timed][-1])]
        if lacking := [part for part in race.ends if part in past and part not in taken]:
            raise InputError(
                f"{source} has no column for the {lacking[0]}, so the later times cannot be added up. Check "
                "`distances=...`, or name the column with `Hints(columns=...)`."
            )
    if reading.unit in (60, HOUR):
        layouts.refuse_dotted(table, [taken[label] for label in timed], [*timed.values()], faults)
    if reading.layout == "clock" and race.origin is not None:
        layouts.note_missing_starts(race.origin, race.times, table.index, faults)


def _check_speeds(course: Multisport, seconds: Floats, source: str, given: bool) -> None:
    """Refuse a leg whose typical speed is impossible. If the distances were not `given`, it may have been shortened."""
    ends = np.flatnonzero(course.along == 1)
    own = np.diff(seconds[ends], axis=0, prepend=0)
    for number, times in zip(course.part[ends], own, strict=True):
        leg, km = course.parts[number], course.km[number]
        slowest, fastest = POSSIBLE_KMH.get(sport(leg), (0, np.inf))
        usual, enough = median(times), np.count_nonzero(~np.isnan(times)) >= min(FEW, len(times))
        if not km or np.isnan(usual) or slowest * usual <= HOUR * km <= fastest * usual:
            continue
        if not number and 4 * HOUR < usual < 24 * HOUR:
            raise InputError(f"{source}: the times look like times of day. {layouts.GIVE_START} Or give `start=...`.")
        fault = f"most {leg} times are impossible for their distance, such as {format_duration(usual)} for {km:g} km"
        if enough and given:
            raise InputError(f"{source}: {fault}. Check `distances=...` and the times' unit.")
        if enough:
            logging.getLogger("fairjax").warning("%s: %s. If it was shortened, give `distances=...`.", source, fault)
