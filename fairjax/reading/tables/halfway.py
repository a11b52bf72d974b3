"""The length of a race whose splits have a column such as Halfway, from where the other times put that mat."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairjax.errors import InputError
from fairjax.reading.cells.durations import Times
from fairjax.reading.cells.units import HOUR, MARATHON_KM
from fairjax.reading.hints import Hints
from fairjax.reading.tables import checkpoints, layouts, split_layout
from fairjax.reading.tables.checkpoints import HALFWAY
from fairjax.reading.tables.columns import Column

GIVE_LENGTH = "Give the race's length with `distance=...`."
# How far the mat may seem to lie from half of a usual length, as a share: between two mats, and past the last.
_BETWEEN, _BEYOND = 0.025, 0.08
# The same for the length of the segment that ends there.
_SEGMENT = 0.3
# With no other mat, the range of a marathon field's median time at halfway.
_MARATHON_S = (1.4 * HOUR, 2.75 * HOUR)


def race_length(
    mats: Mapping[float, tuple[Column, Times]], start: Any, source: str, hints: Hints, expected: float | None
) -> float:
    """Return the race's km: the `expected` length or a marathon's if the times allow it, or else the nearest usual one.

    `mats` are the columns and their times [row] by rising distance, with the halfway mat under HALFWAY.
    """
    column, half = mats[HALFWAY]
    if checkpoints.names_half_marathon(column.header):
        return MARATHON_KM
    others = {km: times for km, (_, times) in mats.items() if km > 0 and not np.isnan(times.values).all()}
    likely = [length for length in (expected, MARATHON_KM) if length and length >= max(mats)]
    if np.isnan(half.values).all():
        # Nobody is there yet, so only the order of the columns tells.
        before = max((km for km, (other, _) in mats.items() if other.position < column.position), default=0.0)
        after = min((km for km, (other, _) in mats.items() if other.position > column.position), default=np.inf)
        fitting = [km for km in (MARATHON_KM, MARATHON_KM / 2) if km >= max(mats) and before < km / 2 < after]
        found = likely[:1] if expected or max(mats) > MARATHON_KM / 2 else fitting * (len(fitting) == 1)
    elif others:
        found = _fitting(half, others, likely, start, source, hints)
    elif expected:
        found = [expected]
    else:
        reading = split_layout.choose([half], np.array([MARATHON_KM / 2]), start, source, hints)
        usual = layouts.median(split_layout.apply([half], start, reading)[0])
        found = likely * (_MARATHON_S[0] < usual < _MARATHON_S[1])
    if not found:
        raise InputError(f"{source}: the times do not show how far {column.header!r} is. {GIVE_LENGTH}")
    return found[0]


def _fitting(
    half: Times, others: Mapping[float, Times], likely: list[float], start: Any, source: str, hints: Hints
) -> list[float]:
    """Return the lengths whose half is where the times put the mat: the `likely` ones first, then the nearest."""
    km, times = np.array([*others]), [*others.values()]
    reading = split_layout.choose(times, km, start, source, hints)
    own, lengths = split_layout.apply([half], start, reading)[0], np.array([*likely, *split_layout.STANDARD_KM])
    if reading.layout == "segment":
        # The time gives only the length of the segment, which starts at the mat before.
        segments = lengths / 2 - np.r_[0, km][np.searchsorted(km, lengths / 2)]
        misses = np.abs(layouts.median(own / times[0].seconds(reading.unit)) * km[0] / segments - 1) / _SEGMENT
    else:
        ratios = np.array([layouts.median(each / own) for each in split_layout.apply(times, start, reading)])
        if not (known := ratios > 0).any():
            return []
        ratios, km = np.r_[0, ratios[known]], np.r_[0, km[known]]
        place, slack = (km[-1] / ratios[-1], _BEYOND) if ratios[-1] < 1 else (np.interp(1, ratios, km), _BETWEEN)
        misses = np.abs(place / (lengths / 2) - 1) / slack
    misses[lengths < max(others)] = np.inf
    return [float(lengths[index]) for index in (*range(len(likely)), misses.argmin()) if misses[index] < 1]
