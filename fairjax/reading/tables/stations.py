"""Legs that no vocabulary knows and that need no distance, such as the stations of a HYROX race."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import durations, vocabulary
from fairjax.reading.cells.units import KILOMETRES
from fairjax.reading.faults import Faults
from fairjax.reading.formats.header import CLOCK, Header
from fairjax.reading.hints import Hints
from fairjax.reading.tables.checks import POSSIBLE_KMH, SLACK_S
from fairjax.reading.tables.columns import Column, candidates, meaning
from fairjax.reading.tables.layouts import median, most
from fairjax.reading.tables.tidy import sport

_SAMPLE = 500
# Legs account for a race if they make this share of its total. Other columns are legs only if they raise it so far.
_ACCOUNTED = 0.85
# With no total to check them against, it takes this many columns to be read as legs.
_LEAST_UNCHECKED = 3
_NOT_LEGS = vocabulary.NOT_TIMES | vocabulary.DERIVED | vocabulary.SUMMARIES | vocabulary.STARTS | {*vocabulary.TOTALS}
_NOT_LEGS |= {*KILOMETRES}
_OTHER_TIMES = ("t1_s", "t2_s", "total_s", "start_s")


def header(hints: Hints) -> Header:
    """Return the row with the most cells that could name a leg."""

    def score(row: list[str]) -> float:
        count = len(_names(row, hints))
        return count * (count > 1 and not any(re.match(CLOCK, cell) for cell in row))

    return Header(score, "found no header naming two or more legs.")


def find(table: pd.DataFrame, named: Collection[str], hints: Hints) -> list[str] | None:
    """Return all the legs of a table whose known and `named` ones do not account for the race, or else None.

    The others are the remaining columns of times. Some must be of no known sport, and with the known legs they must add
    up to the total. A table with no total must have no two known legs, and times that do not rise as elapsed ones do.
    """
    headers, some = list(table.columns), table.iloc[:: 1 + len(table) // _SAMPLE]
    # The user's spelling of a leg comes last, so that it counts.
    found = candidates(headers, [*_names(headers, hints), *named], hints)
    times = _timed(some, found, hints)
    legs = _without_subtotals([name[:-2] for name in times if name not in _OTHER_TIMES])
    known = [leg for leg in legs if f"{leg}_s" in candidates(headers, named, hints)]
    if len(legs) < 2 or all(sport(leg) in POSSIBLE_KMH for leg in legs if leg not in known):
        return None
    own = np.array([times[f"{leg}_s"] for leg in legs])
    if (total := times.get("total_s")) is None:
        rising = most((np.diff(own, axis=0) > 0).all(axis=0), ~np.isnan(own).any(axis=0))
        return legs if len(known) < 2 and len(legs) >= _LEAST_UNCHECKED and not rising else None
    changes = np.nansum([np.zeros(len(some)), *(times[name] for name in ("t1_s", "t2_s") if name in times)], axis=0)
    before = changes + sum(times[f"{leg}_s"] for leg in known)
    after = changes + own.sum(axis=0)
    adds_up = median(after / total) > _ACCOUNTED and median(after - total) < SLACK_S
    return legs if adds_up and median(before / total) < _ACCOUNTED else None


def _names(headers: Sequence[object], hints: Hints) -> list[str]:
    """Return the legs that these headers could name."""
    roles, names = hints.roles(headers), []
    for position, text in enumerate(map(str, headers)):
        meant = None if position in roles else meaning(text)
        if meant and meant.name.endswith("_s") and meant.name not in _OTHER_TIMES:
            name = meant.name[:-2]
            if re.search(r"[^\W\d_]", name) and _NOT_LEGS.isdisjoint(name.split("_")):
                names.append(name)
    return names


def _timed(table: pd.DataFrame, found: Mapping[str, list[Column]], hints: Hints) -> dict[str, Floats]:
    """Return the seconds [row] in those of the columns that mostly hold times. A bare number must have a unit."""
    timed = {}
    for name, (column, *_) in found.items():
        if name.endswith("_s"):
            cells = table.iloc[:, column.position]
            try:
                times = durations.parse(cells, column, Faults(""), hints.unit)
            except InputError:
                continue
            if not times.bare and 2 * np.count_nonzero(times.values > 0) > cells.count():
                timed[name] = times.values
    return timed


def _without_subtotals(legs: list[str]) -> list[str]:
    """Leave out a name such as `run` that stands beside `run_1` and `run_2`."""
    numbered = [sport(leg) for leg in legs if leg[-1].isdigit()]
    return [leg for leg in legs if leg[-1].isdigit() or numbered.count(sport(leg)) < 2]
