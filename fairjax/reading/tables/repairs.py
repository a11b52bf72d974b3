"""Faults of real triathlon results that the total reveals. Each repair is logged with its rows."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells.units import DAY, HOUR
from fairjax.reading.faults import FRAME, some_rows
from fairjax.reading.tables.checks import OTHER_RACE, SLACK_S
from fairjax.reading.tables.layouts import median, most
from fairjax.reading.tables.leg_layout import TRANSITIONS
from fairjax.reading.tables.tidy import sport
from fairjax.strings import TEXT

# The usual shares of an ultra race, to tell which leg has lost a day.
_SHARES = {"swim": 0.09, "bike": 0.5, "run": 0.41}
_log = logging.getLogger("fairjax")


def repair(parts: dict[str, Floats], total: Floats | None, index: pd.Index, source: str, written: bool) -> None:
    """Repair the times in place, or refuse. `written` times are as a timer wrote them, not numbers worked out since."""

    def report(rows: Any, what: str) -> None:
        if rows.any():
            _log.warning("%s: %s (%s in all: row %s).", source, what, rows.sum(), some_rows(index, rows))

    legs = [name for name in parts if name not in TRANSITIONS]
    for leg in [leg for leg in legs if np.isnan(parts[leg]).all()]:
        legs.remove(leg)
        if source != FRAME:
            _log.warning("%s: nobody has a time for the %s, as when a leg is cancelled.", source, leg)
    if total is None or not legs:
        return
    added = np.sum([parts[leg] for leg in legs], axis=0)
    changes = sum(np.nan_to_num(parts[name]) for name in TRANSITIONS if name in parts)
    gap, known = total - added - changes, ~np.isnan(total + added)

    if (wrapped := _unwrap({leg: parts[leg] for leg in legs}, total, gap)).any():
        report(wrapped, "added a day to a time that had wrapped at 24 hours, as the total shows")
        added, known = np.sum([parts[leg] for leg in legs], axis=0), known & ~wrapped
    if not most(added <= total + SLACK_S, known, 0.499):
        cause = (
            "so the columns may be mixed up, or the times of two kinds. Name them with `Hints(columns=...)` and "
            "`Hints(layout=...)`"
        )
        if any(most((parts[leg] % 60 == 0) & (parts[leg] > total), known) for leg in legs):
            cause = "as when a spreadsheet has taken mm:ss for hours and minutes. Write all times as h:mm:ss"
        elif np.nanmax(total) < HOUR:
            cause = "and the totals seem to have lost their hour (mm:ss.0). Give the cells the format [h]:mm:ss"
        raise InputError(f"{source}: in most rows the legs add up to more than the total, {cause}.")
    if written:
        for name, times in parts.items():
            report(stray := times > total + SLACK_S, f"left out a {name} longer than the total, such as a time of day")
            times[stray] = np.nan
    if source == FRAME or not known.any():
        return
    if median(np.where(known, gap, np.nan)) > max(median(added), 3 * 3600):
        raise InputError(
            f"{source}: the totals are hours more than the legs, so they may be times of day. Add a Start column, or "
            'leave them unread with `Hints(columns={"ignore": "HEADER"})`.'
        )
    if median(added / total) < 0.75:
        _log.warning(
            "%s: the legs make only %.0f%% of the total. Name any other with `Hints(columns=...)`.",
            source,
            100 * median(added / total),
        )
    elif most(np.abs(total - added) <= 3, known):
        _log.info("%s: the legs alone make the total, so the transitions are counted inside them.", source)


def _unwrap(legs: dict[str, Floats], total: Floats, gap: Floats) -> Any:
    """Add the days that times have lost, in rows whose total misses the legs by a `gap` of whole days. Gives those."""
    days = np.where(np.abs(gap - DAY * np.round(gap / DAY)) < DAY / 12, np.round(gap / DAY), np.nan)
    changed = np.zeros(len(total), bool)
    # A leg and the total may both have wrapped. That shows only beside a field that takes most of a day over the leg.
    for times in legs.values():
        if np.nanmax(times) < DAY and median(times) > 2 / 3 * DAY:
            changed |= (lost := (times < median(times) / 3) & ~np.isnan(days))
            times += DAY * lost
            days -= lost
    short_total, rows = (days == -1) | (days == -2), np.flatnonzero(days == 1)
    total[short_total] -= DAY * days[short_total]
    lacks = [_SHARES.get(sport(leg), 1 / len(legs)) * total[rows] - legs[leg][rows] for leg in legs]
    for number, times in enumerate(legs.values()):
        times[rows[np.argmax(lacks, axis=0) == number]] += DAY
    return changed | short_total | (days == 1)


def sections(table: pd.DataFrame, times: Floats) -> Any:
    """Name each row's race, if a file stacks races of different lengths under titles or headers, or return None."""
    breaks = table.attrs.get("breaks")
    if not breaks:
        return None
    section = np.searchsorted(list(breaks), table.index)
    groups = pd.Series(times).groupby(section)
    usual = groups.median()[groups.count() >= 3]
    # The pages of one race differ too, but each starts where the last one ended.
    jumps = np.abs(np.log(groups.first().to_numpy()[1:] / groups.last().to_numpy()[:-1])) > 0.15
    if not (jumps.any() and usual.max() > OTHER_RACE * usual.min()):
        return None
    titles = pd.Series([None, *breaks.values()], dtype=TEXT).ffill(limit=1)
    names = [
        title if isinstance(title, str) else f"race from row {row + 1}"
        for title, row in zip(titles, [table.index[0] - 1, *breaks], strict=True)
    ]
    return pd.array(names, dtype=TEXT).take(section)
