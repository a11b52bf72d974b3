"""Athletes' earlier results, in triathlons or running races, as a row for each start."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.reading import athletes, matching
from fairjax.reading.career import events, results
from fairjax.reading.cells import statuses
from fairjax.reading.club import columns
from fairjax.reading.faults import some_rows
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.sources import Source
from fairjax.reading.table import read_table, without_other_rows
from fairjax.reading.tables import entrants
from fairjax.reading.tables.columns import candidates
from fairjax.reading.tables.splits import Splits

_MISSING = (
    "found no header with both an athlete and a total time. Head them Name or Athlete, and Total or Time, or name "
    'them, as in `Hints(columns={"runner": "HEADER", "time": "HEADER"})`.'
)
_SYNONYMS = {"athlete": "runner", "name": "runner", "total": "time", "finish": "time"}
_ROLES = (*results.PARTS, "runner", "id", "race", "date", "distance", "climb", "time", "status")


@dataclass(frozen=True, eq=False)
class Careers:
    """Athletes' earlier results.

    Attributes:
        results: A row for each start. `athlete` and `race` are codes from 0, `year` is a decimal year, `format` is a
            word such as half or is empty, and `finished` says whether the athlete did. `km`, `climb_m`, `swim_s`,
            `t1_s`, `bike_s`, `t2_s`, `run_s` and `total_s` are NaN where they are unknown, as the year is.
        roster: The athletes' ids and names, which `match_athletes` looks up.
        source: What to call the table.
    """

    results: pd.DataFrame
    roster: matching.Roster
    source: str


def read_careers(source: Source, hints: Hints = NO_HINTS) -> Careers:
    """Read athletes' earlier results. Only a column for the athlete and one for the total time are required.

    Rows that were not starts, or that cannot be used, are left out and counted in the log.

    Args:
        source: A file or a table, with a row for each result.
        hints: Overrides for the reading.
    """
    roles = {_SYNONYMS.get(role, role): header for role, header in hints.columns.items()}
    hints = replace(hints, columns=roles)
    table, faults = read_table(source, _header(hints), hints)
    name, headers = faults.source, list(table.columns)
    hints.check(headers, name, _ROLES.__contains__, ", ".join(_ROLES))
    if not _header(hints).score(list(map(str, headers))):
        raise InputError(f"{name}: {_MISSING}")
    found = columns.find(headers, hints)
    table = without_other_rows(table, found["time"][0].position, faults, entrants.names_first(table))
    if table.empty:
        raise InputError(f"{name} has a header but no results.")

    identity = athletes.identify(table, hints)
    athlete, roster = matching.enrol(table, identity)
    others = candidates(headers, (), hints)
    races = events.describe(table, found, others, faults)
    times, status = results.parse(table, found, others, races, hints, faults)
    faults.report()

    total, unstated = times["total_s"], status == statuses.UNSTATED
    finished = (status == statuses.FINISHED) | (unstated & ~np.isnan(total))
    timed = np.any([~np.isnan(each) for each in times.values()], axis=0)
    reasons = {
        "did not start": status == statuses.DNS,
        "disqualified": status == statuses.DQ,
        "with no athlete": athlete == matching.NOBODY,
        "with an unknown status": status == statuses.UNKNOWN,
        "with a total that could not be read": unstated & ~finished & faults.rows(table.index),
        "with no time and no status": unstated & ~timed,
        "given twice": _repeats(athlete, races["race"], total) & bool(found.keys() & {"race", "date"}),
    }
    keep = _kept(reasons, table.index, name)
    times["total_s"] = np.where(finished, total, np.nan)
    frame = pd.DataFrame({"athlete": athlete, **races, "finished": finished, **times}, copy=False)
    frame = frame[keep].reset_index(drop=True)
    frame["race"] = pd.factorize(frame["race"])[0]
    return Careers(frame, roster, name)


def match_athletes(splits: Splits, careers: Careers) -> Integers:
    """Return the code in `careers.results` of each row's athlete [runner], or -1 if there is none.

    Rows are matched by id if both tables have one, and otherwise by name. A name that two of today's rows have, or
    that athletes with different ids have in the careers, matches nobody.
    """
    codes = careers.roster.match(splits)
    # An athlete whose every row was left out has no career.
    started = np.zeros(max(codes.max(), careers.results["athlete"].max()) + 2, bool)
    started[careers.results["athlete"].to_numpy()] = True
    return np.where(started[codes], codes, matching.NOBODY)


def _header(hints: Hints) -> Header:
    def score(row: list[str]) -> float:
        found = columns.find(row, hints)
        return len(found) * ("time" in found and ("runner" in found or "id" in found))

    def numeric(row: list[str]) -> set[int]:
        return {column.position for found in candidates(row, (), hints).values() for column in found if column.unit}

    return Header(score, _MISSING, numeric)


def _repeats(athlete: Integers, race: Integers, total: Floats) -> np.ndarray:
    """Return a mask of the rows that have an earlier one's athlete, race and total."""
    starts = pd.Series(athlete * (race.max() + 1) + race)
    repeated = starts.duplicated(keep=False).to_numpy(copy=True)
    repeated[repeated] = pd.DataFrame({"start": starts[repeated], "total": total[repeated]}).duplicated()
    return repeated


def _kept(reasons: dict[str, np.ndarray], index: pd.Index, source: str) -> np.ndarray:
    """Return a mask of the rows that have none of these reasons to be left out, and log those that have."""
    keep, listed = np.ones(len(index), bool), []
    for reason, rows in reasons.items():
        if (rows := rows & keep).any():
            listed.append(f"{rows.sum():,} {reason} (row {some_rows(index, rows)})")
            keep &= ~rows
    left_out = f"; left out {', '.join(listed)}" if listed else ""
    if not keep.any():
        raise InputError(f"{source} has no result that can be used{left_out}.")
    logging.getLogger("fairjax").info("%s: %s earlier starts%s.", source, f"{keep.sum():,}", left_out)
    return keep
