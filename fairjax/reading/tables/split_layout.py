"""How a running race's splits are meant: elapsed times rise, at speeds that are possible and fairly even."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import spreadsheet
from fairjax.reading.cells.durations import GIVE_UNIT, Times
from fairjax.reading.cells.units import DAY, HOUR, KM_PER_MILE, MARATHON_KM
from fairjax.reading.hints import Hints
from fairjax.reading.tables import layouts
from fairjax.reading.tables.layouts import Reading, median

# A field's typical km/h over a segment. Only wheelchairs pass the second, which is believed of written elapsed times.
_SLOWEST, _FASTEST, _WHEELS = 0.8, 23.0, 45.0
_WALK = 2.5
STANDARD_KM = (
    5,
    10,
    15,
    20,
    MARATHON_KM / 2,
    25,
    30,
    MARATHON_KM,
    50,
    100,
    *(KM_PER_MILE * n for n in (5, 10, 20, 50, 100)),
)
# In mean absolute log pace: how much more even one reading must be than another, to settle it.
_CLEARLY = 0.1
SPEEDS = "the checkpoint columns seem to hold speeds or paces, not times. Export the time at each checkpoint."


def choose(times: Sequence[Times], km: Floats, start: Any, source: str, hints: Hints) -> Reading:
    """Choose the one layout and unit under which the field's speeds are possible, or much the most even.

    Args:
        times: The parsed column [row] of each mat.
        km: The mats' distances, rising [mat].
        start: Each row's start as a time of day [row], or None.
        source: What to call the table in an error, which is raised unless just one reading fits.
        hints: Overrides for the reading.
    """
    rows = layouts.sample(times)
    some = [column._replace(values=column.values[rows]) for column in times]
    unevenness, crawling = {}, set()
    for reading in layouts.readings(some, hints, start is not None):
        speeds = typical_speeds(apply(some, None if start is None else start[rows], reading), km)
        fastest = _FASTEST if reading.unit or reading.layout == "segment" else _WHEELS
        # One mat may be misplaced or faulty, and a guessed unit needs more support.
        odd = (speeds < _SLOWEST) | (speeds > fastest)
        usual = speeds[~odd]
        if not len(speeds):
            return Reading(hints.layout or "elapsed", reading.unit)
        if odd.sum() <= (len(speeds) - 1) // 4 and not odd[0] and (not reading.unit or usual.max() < 4 * usual.min()):
            unevenness[reading] = np.mean(np.abs(np.log(usual / np.median(usual)))) + odd.mean()
            crawling |= {reading} if reading.layout == "segment" and speeds[0] < _WALK else set()
    # Times of day pass for elapsed times and, at mats that are far apart, for the segments of a very slow walk.
    if any(reading.layout == "clock" for reading in unevenness):
        unevenness = {
            each: unevenness[each] for each in unevenness if each.layout != "elapsed" and each not in crawling
        }
    ranked = sorted(unevenness, key=lambda reading: (round(unevenness[reading], 9), reading.layout != "elapsed"))
    if not ranked:
        raise InputError(f"{source}: {_cause(some, km)}")
    if len(ranked) > 1 and unevenness[ranked[1]] < unevenness[ranked[0]] + _CLEARLY:
        if ranked[0].unit != ranked[1].unit:
            raise InputError(f"{source}: the bare numbers may be in more than one unit. {GIVE_UNIT}")
        if (
            np.sum(~np.isnan(np.array([column.values for column in some])), axis=0).max() > 1
        ):  # or else both are the same
            raise InputError(
                f"{source}: the splits may give {ranked[0]} or {ranked[1]}. Say which with `Hints(layout=...)`."
            )
    return ranked[0]


def apply(times: Sequence[Times], start: Any, reading: Reading) -> Floats:
    """Return elapsed seconds [mat, runner] under a reading. The segment after a missed mat spans both."""
    values = np.array([column.seconds(reading.unit) for column in times])
    if reading.layout == "segment":
        return np.where(np.isnan(values), np.nan, np.nancumsum(values, axis=0))
    return layouts.elapsed(values, start if reading.layout == "clock" else None)


def typical_speeds(seconds: Floats, km: Floats) -> Floats:
    """Return the field's typical km/h into each mat that has times, from the runner's last one.

    In a live race only the fast have reached the later mats, so each pace is taken against the runner's own first.
    """
    speeds, (time, place) = [], np.zeros((2, seconds.shape[1]))
    first = np.full(seconds.shape[1], np.nan)
    for times, here in zip(seconds, km, strict=True):
        if (seen := ~np.isnan(times)).any():
            pace = (times - time) / (here - place + 1e-9)
            first = np.where(np.isnan(first), np.maximum(pace, 1e-9), first)
            speeds.append(3600 / (median(pace / first) * median(first) or -1))
            time, place = np.where(seen, times, time), np.where(seen, here, place)
    return np.array(speeds)


def finish_times(
    column: Times, seconds: Floats, km: Floats, start: Any, reading: Reading, length: float | None
) -> tuple[Floats, float] | None:
    """Return a finish column's elapsed seconds [row] and the length they suggest, or None if they make no sense.

    Whatever the mats give, a finish may be a total. It may also be the last segment, or a time of day.
    """
    mat = max(np.flatnonzero(np.any(~np.isnan(seconds) & ~np.isnan(column.values), axis=1)), default=len(km) - 1)
    latest = np.fmax.reduce(seconds, initial=0)
    tried = []
    for unit in layouts.UNITS if column.bare else [None]:
        raw = column.seconds(unit)
        whole = None if unit or reading.layout == "clock" else _with_hours(raw, seconds[mat], km[mat], length)
        forms = [
            raw if whole is None else whole,
            *([raw + latest] if reading.layout == "segment" and unit in (None, reading.unit or unit) else []),
            *([(raw - start) % DAY] if start is not None else []),
        ]
        for order, form in enumerate(forms):
            times = layouts.elapsed(np.array([latest, form]))[1]
            ratio = median(times / seconds[mat])
            ratio = median(times) / median(seconds[mat]) if np.isnan(ratio) else ratio
            # Most runners slow down, and so take about a tenth longer over what is left.
            suggested = km[mat] * (1 + (ratio - 1) / 1.1)
            if ratio > 0.999 and (misfit := abs(np.log(suggested / (length or km[mat])))) < (0.35 if length else 1.5):
                tried.append((unit != reading.unit, round(misfit, 2), order, times, suggested))
    return min(tried, key=lambda each: each[:3])[3:] if tried else None


def _with_hours(finish: Floats, last: Floats, km: float, length: float | None) -> Floats | None:
    """Return finish times that are all under an hour, with the hours that make them follow the `last` splits at `km`.

    It is None unless they then follow closely, as times that a spreadsheet has cut to mm:ss.0 do.
    """
    if np.any(finish >= HOUR) or np.count_nonzero(finish < last) < 2 or np.count_nonzero(finish + last > 0) < 8:
        return None
    whole = spreadsheet.with_hours(finish, last * length / km if length else last + HOUR / 2)
    lower, upper = np.nanquantile(whole / last, [0.1, 0.9])
    return whole if upper < 1.1 * lower else None


def standard_length(last: float, suggested: float, expected: float | None) -> float | None:
    """Return the `expected` length, or else the one usual length, that fits what the times suggest, if any does."""
    lengths = [*filter(None, [expected]), *STANDARD_KM]
    near = [km for km in lengths if km >= last and abs(km - suggested) <= 0.3 * (km - last) + 0.003 * km]
    if expected not in near and suggested < 1.003 * last:
        return last
    return near[0] if len(near) == 1 or expected in near else None


def _cause(times: Sequence[Times], km: Floats) -> str:
    usual = np.array([median(column.values) for column in times])
    usual, bare = usual[~np.isnan(usual)], any(column.bare for column in times)
    if len(usual) > 1 and usual.max() < 1.6 * usual.min() and usual.max() < (30 if bare else 1000):
        return SPEEDS
    if not bare and usual[0] > 5 * 3600 and np.all(np.diff(usual) > 0):
        return f"the splits look like times of day. {layouts.GIVE_START}"
    return (
        "no reading of the splits gives possible speeds. Check the checkpoints' distances, that the header has one "
        "cell for each column, and that times are h:mm:ss; `Hints(columns=...)`, `Hints(time_unit=...)` and "
        "`Hints(layout=...)` override the reading."
    )
