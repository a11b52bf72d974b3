"""The times and the status in each of an athlete's earlier results."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import durations, spreadsheet, statuses
from fairjax.reading.cells.units import HOUR
from fairjax.reading.club import times as club_times
from fairjax.reading.club.columns import Found
from fairjax.reading.faults import Faults
from fairjax.reading.hints import Hints
from fairjax.reading.tables import duplicates, leg_layout
from fairjax.reading.tables.formats import STANDARD_KM
from fairjax.reading.tables.layouts import Reading, median, most

PARTS = ("swim", "t1", "bike", "t2", "run")
# In km/h: faster than any field over a whole race.
_FASTEST = 60
# Shorter than any race with a bike leg.
_SHORTEST_S = 600


def parse(
    table: pd.DataFrame, found: Found, others: Found, races: Mapping[str, Any], hints: Hints, faults: Faults
) -> tuple[dict[str, Floats], Any]:
    """Return the seconds [row] of each part and of the total, under their tidy names, and the stated statuses [row].

    `found` are the columns that a club's table would have, and `others` those that a triathlon's would. `races` are
    from `events.describe`.
    """
    parsed = {
        part: duplicates.times(table, f"{part}_s", others[f"{part}_s"], hints, faults)
        for part in PARTS
        if f"{part}_s" in others
    }
    parts = {
        part: durations.without_negatives(times, table.iloc[:, column.position], column, faults)
        for part, (column, times) in parsed.items()
    }
    column = next((each for each in found["time"] if table.iloc[:, each.position].notna().any()), found["time"][0])
    cells = table.iloc[:, column.position]
    if multisport := len(parts.keys() - leg_layout.TRANSITIONS) > 1:
        total = durations.without_negatives(durations.parse(cells, column, faults, hints.unit), cells, column, faults)
    else:
        values, words = club_times.seconds(table, [column], races["race"], hints, faults)
        total = durations.Times(values[0], False, words[0])
    words = [each.words for each in (*parts.values(), total)]
    status = statuses.stated(table, others.get("status", []), words, hints, faults)
    faults.check()

    courses = {name: np.array(km) for name, km in STANDARD_KM.items()}
    codes, kinds = pd.factorize(races["format"])
    km = np.array([courses.get(kind, np.full(3, np.nan)) for kind in kinds])
    own, seconds = {part: times.values for part, times in parts.items() if not times.bare}, total.values
    if multisport and not all(each.unit for each in (column, *(each for each, _ in parsed.values()))):
        lengths = dict(zip(("swim", "bike", "run"), km[codes].T, strict=True)) if np.isfinite(km).any() else {}
        own, seconds = _by_layout(leg_layout.Sheet(parts, [total], None, lengths), table.index, faults.source, hints)
    speeds = HOUR * np.where(np.isnan(races["km"]), km.sum(axis=1)[codes], races["km"]) / seconds
    cycled = own.get("bike", np.zeros(len(table))) > 0
    possible = most(speeds < _FASTEST, ~np.isnan(speeds), 0.499) and not median(seconds[cycled]) < _SHORTEST_S
    if not possible:
        raise InputError(
            f"{faults.source}: most times under {column.header!r} are too short for their distance. Write h:mm:ss, "
            "since 5:30 is read as minutes and seconds."
        )
    blank = np.full(len(table), np.nan)
    return {f"{part}_s": own.get(part, blank) for part in PARTS} | {"total_s": seconds}, status


def _by_layout(sheet: leg_layout.Sheet, index: pd.Index, source: str, hints: Hints) -> tuple[dict[str, Floats], Floats]:
    """Return each part's own seconds and the total, in the layout and unit that the numbers support."""
    (total,) = sheet.totals
    if all(np.isnan(times.values).all() for times in sheet.parts.values()) and not total.bare:
        return {}, total.values
    if not (bare := any(times.bare for times in (*sheet.parts.values(), total))):
        spreadsheet.repair_legs([times.values for times in sheet.parts.values()], total.values, index, source)
    reading = leg_layout.choose(sheet, source, hints, labelled=False)
    found = leg_layout.apply(sheet, reading or Reading("segment", None))
    if bare and (reading is None or found.total is None):
        raise InputError(f"{source}: a bare number needs a unit. {durations.GIVE_UNIT}")
    if reading is None:
        raise InputError(
            f"{source}: in most rows the legs do not fit the total. Write every time as h:mm:ss, and check that the "
            "header has one cell for each column."
        )
    return found.parts, total.values if found.total is None else found.total
