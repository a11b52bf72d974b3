"""Which of the results that are given to a history it holds already, and which contradict it."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.handicap.records.identities import Links, pair
from fairjax.handicap.records.numbered import Numbered
from fairjax.reading import format_duration
from fairjax.reading.club import copies
from fairjax.reading.club.results import Club
from fairjax.reading.faults import some_rows

AFRESH = "Fit afresh from all the results"
# Times that differ by less than this many seconds are the same, whatever format they were saved in.
_SAME_S = 1e-3


def results_in(history: Numbered, race: Integers) -> tuple[Integers, Integers, Floats]:
    """Return the runner, race and time of each held result in these races."""
    wanted = np.zeros(len(history.races), bool)
    wanted[race[(race >= 0) & (race < len(wanted))]] = True
    runner, held, seconds = (history.results[column].to_numpy() for column in ("runner", "race", "time_s"))
    chosen = wanted[held]
    return runner[chosen], held[chosen], seconds[chosen]


def renamed_races(history: Numbered, club: Club, numbers: Integers, links: Links, settled: Integers) -> Integers:
    """Return the `numbers` of the club's races, with a held race's for any that is that race under another name."""
    listed, seconds, results = club.results["race"].to_numpy(), club.results["time_s"].to_numpy(), history.results
    timed = (np.append(numbers, -1)[listed] >= len(history.races)) & ~np.isnan(seconds)
    if results.empty:
        return numbers
    row, runner = links.candidates(np.flatnonzero(timed), settled)
    # A checksum of runner and time nearly always shows that nothing is shared, far sooner than a join would.
    checksums = results["runner"].to_numpy() * np.pi + results["time_s"].to_numpy()
    if len(theirs := results[pd.Index(checksums).isin(runner * np.pi + seconds[row])]) < copies.FEWEST:
        return numbers
    new = pd.DataFrame({"runner": runner, "time_s": seconds[row], "listed": listed[row]})
    sizes, numbers = np.bincount(listed[timed]), numbers.copy()
    for (index, race), shared in new.merge(theirs).value_counts(["listed", "race"], ascending=True).items():
        date = club.races[index].date
        if copies.is_copy(shared, sizes[index]) and (not date or history.races["date"].iloc[race] in ("", date)):
            numbers[index] = race
            logging.getLogger("fairjax").warning(
                "%r repeats the results of %r, and is taken for that race.",
                *(club.races[index].label, history.races["name"].iloc[race]),
            )
    return numbers


def holders(
    history: Numbered, links: Links, settled: Integers, race: Integers, seconds: Floats, among: Any
) -> Integers:
    """Return the runner [row] of each row in the mask `among` that is a held result again, and -1 for the others."""
    holder = np.full(len(race), -1)
    if len(rows := np.flatnonzero(among & (race < len(history.races)))):
        row, runner = links.candidates(rows, settled)
        same = np.abs(_held_times(history, runner, race[row]) - seconds[row]) < _SAME_S
        holder[row[same]] = runner[same]
    return holder


def refuse_changes(history: Numbered, club: Club, runner: Integers, race: Integers, holder: Integers) -> None:
    """Refuse the rows whose `runner` [row] has a held result in their race, unless that came again unchanged."""
    if not len(rows := np.flatnonzero((runner >= 0) & (race >= 0) & (race < len(history.races)))):
        return
    times, confirmed = _held_times(history, runner[rows], race[rows]), pair(holder, race)[holder >= 0]
    if (changed := ~np.isnan(times) & ~np.isin(pair(runner[rows], race[rows]), confirmed)).any():
        row = rows[changed][0]
        raise InputError(
            f"{club.source}, row {some_rows(club.results.index[rows], changed)}: the fit has another result for "
            f"{history.runners['name'].iloc[runner[row]]!r} in {history.races['name'].iloc[race[row]]!r}, "
            f"{format_duration(times[changed][0])}. {AFRESH} or, if this is another running of the race, give it its "
            "own name or date."
        )


def refuse_renamed(history: Numbered, club: Club, keep: Any, race: Integers, holder: Integers) -> None:
    """Refuse a row to `keep` that has the time of a held result which did not come again with the rest of its race.

    Such a row is that result under a corrected name. Other results that did not come again are logged.
    """
    if not (again := holder >= 0).any():
        return
    runner, races, times = results_in(history, race[again])
    missing = ~pd.Index(pair(runner, races)).isin(pair(holder, race)[again])
    missing &= np.bincount(races, missing)[races] <= np.bincount(races)[races] / 2
    lost = dict(zip(zip(races[missing], times[missing], strict=True), runner[missing], strict=True))
    seconds, names = club.results["time_s"].to_numpy(), history.runners["name"]
    for row in np.flatnonzero(keep & np.isin(race, races[missing])):
        if (who := lost.get((race[row], seconds[row]))) is not None:
            raise InputError(
                f"{club.source}, row {club.results.index[row]}: the fit has this result in "
                f"{history.races['name'].iloc[race[row]]!r} as that of {names.iloc[who]!r}. {AFRESH}."
            )
    if lost:
        logging.getLogger("fairjax").warning(
            "The fit keeps results that %s no longer has, such as that of %r in %r (%s in all). %s to drop them.",
            *(club.source, names.iloc[runner[missing][0]], history.races["name"].iloc[races[missing][0]]),
            *(missing.sum(), AFRESH),
        )


def _held_times(history: Numbered, runner: Integers, race: Integers) -> Floats:
    """Return the time that is held for each runner in each race, or NaN."""
    runners, races, times = results_in(history, race)
    return np.append(times, np.nan)[pd.Index(pair(runners, races)).get_indexer(pair(runner, race))]
