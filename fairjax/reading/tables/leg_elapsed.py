"""A multisport race's columns of times to elapsed seconds at every mat, while the race may still be going on."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells.durations import GIVE_UNIT, Times
from fairjax.reading.cells.units import HOUR
from fairjax.reading.faults import FRAME
from fairjax.reading.hints import Hints
from fairjax.reading.tables import inner_mats, layouts, leg_layout
from fairjax.reading.tables.layouts import FEW, Reading, median
from fairjax.reading.tables.leg_layout import TRANSITIONS, TYPICAL_KMH
from fairjax.reading.tables.multisport import Multisport
from fairjax.reading.tables.tidy import sport

_TRANSITION_S, _OTHER_KMH = 180.0, 10.0
# The share of an athlete's log speed in one leg that carries over to the next.
_CARRIED = 0.6
_log = logging.getLogger("fairjax")


class Race(NamedTuple):
    """A multisport race as parsed.

    Attributes:
        course: Its parts and mats.
        times: The column of each mat, which is blank if the table has none [mat].
        totals: The columns that may hold the total.
        origin: What rising times are counted from [row], or None for each athlete's own start.
        start: Each athlete's start as a time of day [row], if that is known.
        source: What to call the table.
    """

    course: Multisport
    times: list[Times]
    totals: Sequence[Times]
    origin: Floats | None
    start: Floats | None
    source: str

    @property
    def ends(self) -> dict[str, Times]:
        """The columns that end a part, by its name."""
        course = self.course
        return {course.parts[course.part[mat]]: self.times[mat] for mat in np.flatnonzero(course.along == 1)}


def usual_seconds(course: Multisport) -> Floats:
    """Return what a typical athlete takes over each part [part]."""
    parts = zip(course.parts, course.km, strict=True)
    return np.array([HOUR * km / TYPICAL_KMH.get(sport(part), _OTHER_KMH) or _TRANSITION_S for part, km in parts])


def count(times: Times) -> int:
    """Return how many rows have a time."""
    return int(np.count_nonzero(~np.isnan(times.values)))


def choose(race: Race, hints: Hints, labelled: bool) -> Reading:
    """Choose how the columns that end the parts are meant. They are `labelled` if every header names a unit."""
    timed = {part: times for part, times in race.ends.items() if count(times)}
    legs = [part for part in timed if part not in TRANSITIONS]
    if not legs:
        return Reading(hints.layout or ("elapsed" if race.origin is None else "clock"), None)
    filled = {part: times for part, times in timed.items() if count(times) >= FEW or part == legs[0]}
    if 1 < len(filled) < len(timed):
        with contextlib.suppress(InputError):
            return _choose(race, filled, hints, labelled)
    return _choose(race, timed, hints, labelled)


def _choose(race: Race, parts: Mapping[str, Times], hints: Hints, labelled: bool) -> Reading:
    course, first = race.course, next(iter(parts.values()))
    km = {part: np.full(len(first.values), size) for part, size in zip(course.parts, course.km, strict=True) if size}
    # Short of the last leg, a total may be only the time so far.
    last = parts.get(course.parts[-1]) if sport(course.parts[-1]) != "bike" else None
    totals = [each._replace(values=each.values + 0 * last.values) for each in race.totals] if last else []
    sheet = leg_layout.Sheet(parts, totals, race.origin, km).rows(layouts.sample_each([*parts.values()]))
    if len(parts) == 1 and not hints.layout:  # the first part's own time is also the elapsed time
        plain = "segment" if labelled else "elapsed"
        hints = replace(hints, layout=plain if race.origin is None or first.bare else "clock")
    elif not hints.layout and _rises_through_t1(sheet.parts):
        hints = replace(hints, layout="elapsed" if race.origin is None or first.bare else "clock")
    if reading := leg_layout.choose(sheet, race.source, hints, labelled):
        return reading
    if reading := leg_layout.choose(sheet._replace(totals=[]), race.source, hints, labelled):
        return reading
    if any(times.bare for times in parts.values()):
        raise InputError(f"{race.source}: no unit makes the bare numbers' speeds possible. {GIVE_UNIT}")
    raise InputError(
        f"{race.source}: the times do not rise from mat to mat, or the transitions take as long as the legs. Check "
        "that the header has one cell for each column; `Hints(columns=...)` and `Hints(layout=...)` override the "
        "reading."
    )


def _rises_through_t1(parts: Mapping[str, Times]) -> bool:
    """Return whether the first transition's column is a little past the first leg's, as no own time of one is."""
    if list(parts)[1:2] != ["t1"]:
        return False
    ratios = parts["t1"].values / next(iter(parts.values())).values
    return bool((known := ~np.isnan(ratios)).any()) and layouts.most((ratios > 1) & (ratios < 1.6), known, 0.8)


def apply(race: Race, reading: Reading, hints: Hints) -> Floats:
    """Return the elapsed seconds [mat, row] under a reading.

    After a leg's own time is missed, they are not known. A missed transition is taken to be the field's median, which
    serves for the later mats but not for a finish time.
    """
    course, usual = race.course, usual_seconds(race.course)
    ends = {part: times.seconds(reading.unit) for part, times in race.ends.items()}
    own = reading.layout == "segment"
    if not own:
        marks = layouts.elapsed(np.array([*ends.values()]), race.origin if reading.layout == "clock" else None)
        ends = dict(zip(ends, marks, strict=True))
    seconds = np.full((len(race.times), len(race.times[0].values)), np.nan)
    began, form, inside = np.zeros(seconds.shape[1]), np.ones(seconds.shape[1]), own and _inside_legs(race, ends)
    guessed = np.zeros(seconds.shape[1], bool)
    for number, part in enumerate(course.parts):
        if not len(mats := np.flatnonzero(course.part == number)):
            continue
        seconds[mats[-1]] = began + ends[part] if own else ends[part]
        if inside and number and part not in TRANSITIONS:
            seconds[mats[-1]] -= np.nan_to_num(ends.get(course.parts[number - 1], 0.0))
        if len(mats) > 1:
            within, start = [race.times[mat] for mat in mats[:-1]], race.start if race.origin is None else race.origin
            along, expected = course.along[mats[:-1]], usual[number] * form
            leg = inner_mats.Leg(part, along, within, began, seconds[mats[-1]], expected, start)
            seconds[mats], basis = inner_mats.elapsed(leg, reading, race.source, hints)
            if basis and race.source != FRAME:
                _log.info("%s: the mats within the %s give %s.", race.source, part, inner_mats.BASES[basis])
        if np.isnan(ends[part]).all() and _passed_over(race, number, ends, own):
            continue
        if part not in TRANSITIONS:
            form = np.nan_to_num(np.clip((seconds[mats[-1]] - began) / usual[number], 0.6, 1.6), nan=1) ** _CARRIED
        missed = np.isnan(seconds[mats[-1]]) & (own and part in TRANSITIONS)
        began, guessed = np.where(missed, began + median(ends[part]), seconds[mats[-1]]), guessed | missed
    seconds[-1, guessed] = np.nan
    return seconds


def _shortfall(race: Race, parts: Sequence[Floats]) -> float:
    """Return the seconds by which a typical total exceeds these parts' own times, or NaN if no row shows it."""
    totals = [each.values for each in race.totals if count(each) and not each.bare]
    timed = [times for times in parts if not np.isnan(times).all()]
    return median(totals[0] - np.sum(timed, axis=0)) if totals and timed else np.nan


def _inside_legs(race: Race, own: Mapping[str, Floats]) -> bool:
    """Return whether the legs alone make the total, so that each leg's time has the transition before it."""
    legs = [times for part, times in own.items() if part not in TRANSITIONS]
    if np.isnan(legs[-1]).all() or not (abs(_shortfall(race, legs)) <= 3 and _shortfall(race, [*own.values()]) < -20):
        return False
    _log.info("%s: the legs alone make the total, so each is taken to include the transition before it.", race.source)
    return True


def _passed_over(race: Race, number: int, ends: Mapping[str, Floats], own: bool) -> bool:
    """Return whether a part that nobody has a time for is to be counted as none, since the field is past it."""
    course = race.course
    past = max((count(race.times[mat]) for mat in np.flatnonzero(course.part > number)), default=0)
    if course.parts[number] in TRANSITIONS:
        return past >= FEW or not own
    if not own or past < FEW or any(count(race.times[mat]) for mat in np.flatnonzero(course.part == number)):
        return False
    if _shortfall(race, [*ends.values()]) > usual_seconds(course)[number] / 2:  # it was raced, and not timed
        return False
    _log.warning("%s: nobody has a time for the %s, as when a leg is cancelled.", race.source, course.parts[number])
    return True
