"""Undoing what a spreadsheet does to times, where the other times prove it.

A spreadsheet takes a typed 25:45 for 25 hours and 45 minutes, and saves it as 25:45:00. Under the format `mm:ss.0`
it saves 1:12:46 as 12:46.0, without its hour.
"""

import itertools
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.reading.cells.units import HOUR
from fairjax.reading.faults import some_rows
from fairjax.reading.tables.checks import SLACK_S
from fairjax.reading.tables.layouts import median, most

_AS_HOURS = "a spreadsheet has taken mm:ss for hours and minutes"
_LOST_HOURS = "a spreadsheet has left out the hours"
# Every subset of a row's times is tried, so there is a limit to their number.
_MOST_PARTS = 8
# In km/h: slower than any walker, and than any runner's minutes would be as hours.
_TOO_SLOW = 0.5


def repair_legs(parts: Sequence[Floats], total: Floats, index: pd.Index, source: str) -> None:
    """Repair in place the written times [row] of a triathlon's `parts` and its `total`, where then they add up."""
    if len(parts) <= _MOST_PARTS:
        _report(_minutes_of_legs([*parts, total]), _AS_HOURS, index, source)
    _report(_hours_of_legs(parts, total), _LOST_HOURS, index, source)


def repair_splits(columns: Sequence[Floats], km: Floats, index: pd.Index, source: str) -> None:
    """Repair in place the written times [row] of each column, which are those of a mat at least `km` from the start."""
    changed = np.zeros(len(index), bool)
    for times, distance in zip(columns, km, strict=True):
        slow = times > HOUR * distance / _TOO_SLOW
        # Times of day are too slow as well, but they are not all whole minutes.
        wrong = slow & _whole_minutes(times) if slow.any() else slow
        if not most(wrong, slow, 0.9):
            continue
        # A segment's time may be too slow only for the segment. That shows once earlier columns have been repaired.
        if changed.sum() > 2:
            whole, known = _whole_minutes(times), ~np.isnan(times)
            expected = median(columns[0]) * distance / km[0]
            least = median(times) / 4 if most(whole, known, 0.7) and median(times) > 3 * HOUR else 5 * expected
            wrong |= whole & (times > least)
        times[wrong] /= 60
        changed |= wrong
    _report(changed, _AS_HOURS, index, source)


def repair_elapsed(columns: Sequence[Floats], km: Floats, index: pd.Index, source: str) -> None:
    """Add in place the hours that elapsed times [row] at rising `km` have lost, if then the paces are far more even."""
    if len(columns) < 2 or any(np.any(times >= HOUR) for times in columns):
        return
    cells = np.array(columns)
    repaired, pace = cells.copy(), np.full(len(index), np.nan)
    for times, distance in zip(repaired, km, strict=True):
        times[:] = with_hours(times, pace * distance)
        pace = np.where(np.isnan(times), pace, times / distance)

    def unevenness(segments: Floats) -> float:
        paces = np.maximum(segments, 1) / np.diff(km, prepend=0)[:, None]
        changes = np.abs(np.diff(np.log(paces), axis=0))
        return float(np.nanmean(changes)) if np.isfinite(changes).sum() > 5 else np.nan

    # As they stand, the times may be each segment's own, or elapsed ones that are all under an hour.
    as_given = min(unevenness(cells), unevenness(np.diff(cells, axis=0, prepend=0)))
    if unevenness(np.diff(repaired, axis=0, prepend=0)) < min(as_given / 2, 0.15):
        _report(np.any(repaired > cells, axis=0), _LOST_HOURS, index, source)
        for times, found in zip(columns, repaired, strict=True):
            times[:] = found


def repair_unfinished(columns: Sequence[Floats], usual: Floats, index: pd.Index, source: str) -> None:
    """Repair in place the written times [row] of a multisport race with no totals yet, as its first mat shows.

    `usual` is a typical elapsed time at each column's mat [column].
    """
    # Times of day are far too long as well, but they are not all whole minutes.
    slow = columns[0] > max(20 * usual[0], 12 * HOUR)
    if slow.sum() < 2 or not most(_whole_minutes(columns[0]), slow, 0.9):
        return
    changed = np.zeros(len(index), bool)
    for times, typical in zip(columns, usual, strict=True):
        whole = _whole_minutes(times)
        wrong = whole & (most(whole, ~np.isnan(times), 0.9) | (times > 4 * typical))
        times[wrong] /= 60
        changed |= wrong
    _report(changed, _AS_HOURS, index, source)


def repair_races(times: Floats, races: Any, index: pd.Index, source: str) -> None:
    """Repair in place the written times [row] of several `races`, where a race's other times are 60 times shorter."""
    if not (suspect := (times >= 10 * HOUR) & _whole_minutes(times)).any():
        return
    usual = pd.Series(np.where(suspect, np.nan, times)).groupby(races).transform("median").to_numpy()
    wrong = suspect & (times / 60 > usual / 3) & (times / 60 < usual * 3)
    times[wrong] /= 60
    _report(wrong, _AS_HOURS, index, source)


def with_hours(times: Floats, expected: Floats) -> Floats:
    """Return times under an hour, each with the whole hours that bring it nearest to what is `expected`."""
    return times + HOUR * np.maximum(np.nan_to_num(np.round((expected - times) / HOUR)), 0)


def _whole_minutes(times: Floats) -> Any:
    return (times % 60 == 0) & (times < 60 * HOUR)


def _minutes_of_legs(columns: Sequence[Floats]) -> Any:
    """Divide by 60 the times that keep a row from making its total, which is the last column. Gives those rows."""
    timed = [times for times in columns if not np.isnan(times).all()]
    changed = np.zeros(len(columns[0]), bool)
    if len(timed) < 3 or timed[-1] is not columns[-1]:
        return changed
    cells = np.array(timed)
    gaps = _gaps(cells)
    rows = np.flatnonzero(np.abs(gaps) > 0.25 * cells[-1])
    rows = rows[_whole_minutes(cells[:, rows]).any(axis=0)]
    best, whole = cells[:, rows], _whole_minutes(cells[:, rows])
    for chosen in itertools.product((False, True), repeat=len(cells)) if len(rows) else ():
        tried = np.where(whole & np.array(chosen)[:, None], cells[:, rows] / 60, cells[:, rows])
        closer = np.abs(_gaps(tried)) / tried[-1] < np.abs(gaps[rows]) / best[-1]
        best[:, closer], gaps[rows[closer]] = tried[:, closer], _gaps(tried)[closer]
    proved = _usual(gaps, cells[-1])[rows]
    for times, repaired in zip(timed, best, strict=True):
        times[rows[proved]], changed[rows[proved]] = repaired[proved], True
    # Once the table is shown to be spoilt, a time needs no total to show that it is too.
    for times in timed if changed.any() else ():
        wrong = _whole_minutes(times) & (times > 20 * median(times[changed]))
        times[wrong] /= 60
        changed |= wrong
    return changed


def _gaps(cells: Floats) -> Floats:
    """Return what the rows [part and lastly total, row] leave of their total, as own or elapsed times if less."""
    own = cells[-1] - cells[:-1].sum(axis=0)
    elapsed = np.where(np.all(cells[1:] >= cells[:-1], axis=0), cells[-1] - cells[-2], np.inf)
    return np.where(elapsed < np.abs(own), elapsed, own)


def _usual(gaps: Floats, totals: Floats) -> Any:
    """Return the rows whose gap is like the others', as untimed transitions leave it. None are, unless most are."""
    usual = median(gaps)
    alike = (np.abs(gaps - usual) <= max(SLACK_S, usual)) & (gaps > -SLACK_S) & (gaps < np.minimum(totals / 4, 1200))
    return alike & most(alike, ~np.isnan(gaps), 0.7)


def _hours_of_legs(parts: Sequence[Floats], total: Floats) -> Any:
    """Add the hours that a total or a leg has lost, in rows that then add up as the others do. Gives those rows."""
    timed = [times for times in parts if not np.isnan(times).all()]
    gaps = total - np.sum(timed, axis=0) if timed else np.full(len(total), np.nan)
    hours = np.floor((gaps + SLACK_S) / HOUR)
    if not np.any(np.abs(hours) > 0):
        return np.zeros(len(total), bool)
    proved = _usual(gaps - HOUR * hours, total - HOUR * np.minimum(hours, 0))
    changed = proved & (hours < 0) & (total < HOUR)
    total[changed] -= HOUR * hours[changed]
    # A leg has lost them if none of its times has hours, and this one is far too short beside the others.
    for times in timed:
        if np.nanmax(times) < HOUR and median(times) > HOUR / 2:
            lost = proved & (hours == 1) & (times < median(times) / 2) & ~changed
            times[lost] += HOUR
            changed |= lost
    return changed


def _report(rows: Any, cause: str, index: pd.Index, source: str) -> None:
    if rows.any():
        logging.getLogger("fairjax").warning(
            "%s: %s, as the other times show. That is undone (%s in all: row %s).",
            *(source, cause, f"{rows.sum():,}", some_rows(index, rows)),
        )
