"""How a triathlon's times are meant: legs add up to the total, elapsed times rise, and speeds are possible."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells.durations import GIVE_UNIT, Times
from fairjax.reading.cells.units import DAY
from fairjax.reading.hints import Hints
from fairjax.reading.tables import layouts
from fairjax.reading.tables.checks import POSSIBLE_KMH, SLACK_S
from fairjax.reading.tables.layouts import Reading, median, most
from fairjax.reading.tables.tidy import sport

TRANSITIONS = ("t1", "t2")
TYPICAL_KMH = {"swim": 2.8, "bike": 29.0, "run": 10.0}
# In log speed: how much nearer to a typical field one reading must be than another, to settle it.
_CLEARLY = 0.3


class Sheet(NamedTuple):
    """The `parts` in race order, the columns that may be the total, the start times, and the legs' distances."""

    parts: Mapping[str, Times]
    totals: Sequence[Times]
    start: Any
    km: Mapping[str, Floats]

    def rows(self, rows: Any) -> Sheet:
        """Return the sheet of some rows."""

        def some(times: Times) -> Times:
            return times._replace(values=times.values[rows])

        parts, km = (
            {name: some(times) for name, times in self.parts.items()},
            {leg: km[rows] for leg, km in self.km.items()},
        )
        return Sheet(parts, [*map(some, self.totals)], None if self.start is None else self.start[rows], km)


class Found(NamedTuple):
    """Each part's own seconds; the total, and which column it is from; and whether the numbers bear it all out."""

    parts: dict[str, Floats]
    total: Floats | None
    total_from: int | None
    holds: bool


@np.errstate(divide="ignore")
def choose(sheet: Sheet, source: str, hints: Hints, labelled: bool) -> Reading | None:
    """Choose the one layout and unit that the numbers support, or return None if there is none.

    Args:
        sheet: The parsed columns.
        source: What to call the table in an error, which is raised if two readings fit about equally well.
        hints: Overrides for the reading.
        labelled: Whether every header names a unit, as those of a leg's own times do.
    """
    some = sheet.rows(layouts.sample([*sheet.parts.values()]))
    candidates = layouts.readings(some.parts.values(), hints, some.start is not None)
    misfits = {}
    for reading in candidates:
        found = apply(some, reading)
        speeds = {leg: median(3600 * km / found.parts[leg]) for leg, km in some.km.items() if leg in found.parts}
        speeds = {leg: speed for leg, speed in speeds.items() if sport(leg) in POSSIBLE_KMH and speed > 0}
        possible = all(
            POSSIBLE_KMH[sport(leg)][0] <= speed <= POSSIBLE_KMH[sport(leg)][1] for leg, speed in speeds.items()
        )
        # A unit is settled by a speed, or by a total that has one.
        written = found.total_from is not None and not some.totals[found.total_from].bare and _adds_up(found)
        if found.holds and (not reading.unit or (speeds and possible) or (written and not speeds)):
            if reading == Reading("segment", None) and (labelled or _adds_up(found)):
                return reading
            ratios = np.log([speed / TYPICAL_KMH[sport(leg)] for leg, speed in speeds.items()] or [1])
            misfits[reading] = np.ptp(ratios) + 10 * (not possible)

    # A start that comes before the first mark in most rows is one to count from.
    if any(reading.layout == "clock" for reading in misfits):
        misfits = {reading: misfit for reading, misfit in misfits.items() if reading.layout != "elapsed"}
    ranked = sorted(misfits, key=misfits.__getitem__)
    if len(ranked) > 1 and misfits[ranked[1]] < misfits[ranked[0]] + _CLEARLY:
        if ranked[0].layout == ranked[1].layout:
            raise InputError(f"{source}: the bare numbers may be in more than one unit. {GIVE_UNIT}")
        raise InputError(
            f"{source}: the times rise from leg to leg, so they may be elapsed times, and nothing else settles it. "
            'Say which with `Hints(layout="segment")` or `Hints(layout="elapsed")`, or add a Total column.'
        )
    return ranked[0] if ranked else None


def apply(sheet: Sheet, reading: Reading) -> Found:
    """Return the times under a reading."""
    values = {name: times.seconds(reading.unit) for name, times in sheet.parts.items()}
    if reading.layout == "segment":
        return _segments(values, sheet, reading)

    start = sheet.start if reading.layout == "clock" else None
    marks = layouts.elapsed(np.array([*values.values()]), start)
    latest = np.fmax.reduce(marks)
    total, total_from = None, None
    # Beside times of day, a total may be one too, or a duration.
    for since, (index, column) in itertools.product(
        [None] if start is None else [start, None], enumerate(sheet.totals)
    ):
        raw = column.seconds(reading.unit)
        times = layouts.elapsed(np.array([latest, raw if since is None else (raw - since) % DAY]))[1]
        ratio = median(times / marks[-1])
        if total is None and (0.8 < ratio < 1.2 or (_lacks_run(values) and 1 < ratio < 4)):
            total, total_from = times, index
    names = list(values)
    if total is not None and _lacks_run(values):
        names, marks = [*names, "run"], np.vstack([marks, total])
    own = np.diff(marks, axis=0, prepend=0)
    rising = most(np.fmin.reduce(own) > 0, np.sum(~np.isnan(own), axis=0) > 1, 0.8)
    usable = total is not None or all(np.isnan(column.values).all() for column in sheet.totals)
    parts = dict(zip(names, own, strict=True))
    # Counted from a start that comes after them, times would take most of a day.
    holds = rising and usable and transitions_are_short(parts) and not (start is not None and median(own[0]) > DAY / 2)
    return Found(parts, marks[-1] if total is None else total, total_from, holds)


def _lacks_run(parts: Mapping[str, Any]) -> bool:
    return set(parts) - set(TRANSITIONS) == {"swim", "bike"}


def _segments(parts: dict[str, Floats], sheet: Sheet, reading: Reading) -> Found:
    legs = _sum(times for name, times in parts.items() if name not in TRANSITIONS)
    options = []
    for index, column in enumerate(sheet.totals):
        # A total's unit may be another than the legs'.
        for unit in [reading.unit, *layouts.UNITS] if column.bare else [None]:
            total = column.seconds(unit)
            options.append((index, total, bool(unit) == column.bare))
            if sheet.start is not None:
                options.append((index, (total - sheet.start) % DAY, False))
    for index, total, _ in options:
        wrapped = total + DAY * (np.abs(legs - total - DAY) < DAY / 12)
        if (
            _adds_up(found := Found(parts, total, index, transitions_are_short(parts)))
            or 0.9 < median(legs / wrapped) < 1.001
        ):
            return found
    for index, total, plainly in options:
        if plainly and (not sheet.totals[index].bare or reading.unit):
            fits = most(legs <= total + SLACK_S, ~np.isnan(legs + total))
            return Found(parts, total, index, fits and transitions_are_short(parts))
    return Found(parts, None, None, transitions_are_short(parts))


def _sum(columns: Any) -> Floats:
    """Add up the columns [row] that have any time, since a cancelled leg has none."""
    listed = list(columns)
    return np.sum([times for times in listed if not np.isnan(times).all()] or listed[:1], axis=0)


def _adds_up(found: Found) -> bool:
    if found.total is None:
        return False
    legs = _sum(times for name, times in found.parts.items() if name not in TRANSITIONS)
    known = ~np.isnan(legs + found.total)
    return bool(known.any()) and most((legs <= found.total + SLACK_S) & (legs > 0.75 * found.total), known)


def transitions_are_short(parts: Mapping[str, Floats]) -> bool:
    """Return whether a typical transition is well short of the longest leg."""
    usual = {name: float(np.nan_to_num(median(times))) for name, times in parts.items()}
    return max(usual.get(name, 0) for name in TRANSITIONS) <= 0.6 * max(
        usual[name] for name in usual.keys() - TRANSITIONS
    )
