"""Adding results as they were read to a club's numbered tables."""

import dataclasses
import logging
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.handicap import identities, labels, races, runners
from fairjax.handicap.aliases import Aliases
from fairjax.handicap.identities import Links, pair
from fairjax.reading import format_duration, groups, screening
from fairjax.reading.cells import statuses
from fairjax.reading.club.results import Club
from fairjax.reading.faults import some_rows

if TYPE_CHECKING:
    from fairjax.handicap.history import History

NAMESAKES = "namesakes who cannot be told apart"
_AFRESH = "Fit afresh from all the results"
# Times that differ by less than this many seconds are the same, whatever format they were saved in.
_SAME_S = 1e-3
# A new race is a held one under another name if it repeats at least this number and this share of its results.
_FEWEST_COPIED, _SHARE_COPIED = 3, 0.8
_log = logging.getLogger("fairjax")


def with_aliases(history: History, aliases: Aliases) -> History:
    """Return the history under these aliases, which must not make two of its runners one."""
    if aliases == history.memory.aliases:
        return history
    held = history.runners.assign(key=aliases.resolve(history.runners["key"].array))
    touched = held["key"].isin(set(aliases.targets.values()))
    for _, members in held[touched].groupby("key"):
        spellings = members["name"].groupby(history.runners["key"]).first()
        if len(spellings) > 1 and (members["id"] == "").any():
            raise InputError(
                f"The aliases make one runner of {' and '.join(map(repr, spellings))}, who were fitted as different "
                f"people. {_AFRESH}, with these aliases."
            )
    others = tuple((aliases.targets.get(key, key), runner) for key, runner in history.memory.other_names)
    memory = dataclasses.replace(history.memory, aliases=aliases, other_names=others)
    return dataclasses.replace(history, runners=held, memory=memory)


def add(history: History, club: Club, screen: bool) -> History:
    """Return the history with the usable results of `club` that it does not yet hold."""
    read, held_races, memory = club.results, len(history.races), history.memory
    year, shift = races.years(club.races, history.races)
    history = _moved(history, shift) if shift and held_races else history
    dated = bool(shift) or bool(history.races["dated"].any())
    # New races are numbered past the held ones, with gaps until it is known which have usable results.
    numbers = races.find(club.races, history.races)
    year[numbers >= 0] = history.races["year"].to_numpy()[numbers[numbers >= 0]]
    numbers = np.where(numbers < 0, held_races + np.arange(len(numbers)), numbers)
    listed, seconds = read["race"].to_numpy(), read["time_s"].to_numpy()
    rows = identities.described(read, np.append(year, np.nan)[listed], memory.aliases, 0 if dated else memory.epoch)
    rows["id"] = identities.trusted_ids(rows, listed, history.runners)
    links = Links.find(rows["key"].array, history.runners, memory.other_names)
    settled = identities.by_id(rows, history.runners, links)
    has_name = (rows["key"] != "").to_numpy()
    links = links.plus(links.key[settled >= 0], settled[settled >= 0])
    likely = np.where(settled >= 0, settled, np.where(has_name, links.first(), -1))
    race = np.append(_without_copies(history, club, numbers, likely), -1)[listed]

    reasons = statuses.out_of_race(read["status"].to_numpy())
    reasons |= {"no time": np.isnan(seconds), "no runner": ~has_name & (settled < 0), "no race": race < 0}
    unfinished = ~screening.passing(statuses.out_of_race(read["status"].to_numpy()))
    reasons[screening.REPEAT] = _repeats(rows, links, settled, race, seconds, screening.passing(reasons))
    holder = _holders(history, links, settled, race, seconds, screening.passing(reasons))
    if screen:
        reasons["an impossible time"] = _slips(history, race, seconds, screening.passing(reasons) & (holder < 0))
    usable, runner = screening.passing(reasons), np.full(len(read), -1)
    settled = np.where(holder >= 0, holder, settled)
    own = links._replace(key=links.key[usable])
    runner[usable] = identities.by_name(rows[usable], race[usable], settled[usable], history.runners, own)
    reasons[NAMESAKES] = usable & (holder < 0) & _unsettled(history, rows, runner, race)
    keep = screening.passing(reasons) & (holder < 0)

    # What was set aside from a held race has been counted once already.
    fresh = keep | (race >= held_races) | ((race < 0) & (np.count_nonzero(holder >= 0) == 0))
    suspects = np.where(keep, runner, np.where(unfinished & (links.counts() == 1), likely, -1))
    _refuse_changes(history, club, suspects, race, pair(holder[holder >= 0], race[holder >= 0]))
    if (holder >= 0).any():
        _log.info("%s: %s results were already in the fit.", club.source, f"{np.count_nonzero(holder >= 0):,}")
    remedy = None if held_races else "Check the columns."
    _, aside = screening.count({r: mask[fresh] for r, mask in reasons.items()}, remedy=remedy, index=read.index[fresh])
    counts = {"read": history.rows["read"] + int(fresh.sum()), "used": history.rows["used"] + int(keep.sum())}
    counts["set_aside"] = dict(Counter(history.rows["set_aside"]) + Counter(aside))

    lost = reasons[NAMESAKES]
    names = rows["name"].mask(rows["name"] == "", rows["id"])[lost].groupby(links.key[lost]).transform("first")
    set_aside = {name: list(titles) for name, titles in memory.set_aside.items()}
    for name, number in dict.fromkeys(zip(names, listed[lost], strict=True)):
        if club.races[number].label not in set_aside.setdefault(name, []):
            set_aside[name].append(club.races[number].label)
    cautions = tuple(dict.fromkeys([*memory.cautions, *club.cautions]))
    memory = dataclasses.replace(memory, set_aside=set_aside, cautions=cautions, day_first=club.day_first)
    history = dataclasses.replace(history, rows=counts, memory=memory)
    return _appended(history, club, year, rows[keep], runner[keep], race[keep], seconds[keep])


def _moved(history: History, year: float) -> History:
    """Return a history that has no dates, with all its races in this year."""
    moved = {column: history.runners[column] + year for column in ("born", "born_from", "born_to")}
    return dataclasses.replace(history, races=history.races.assign(year=year), runners=history.runners.assign(**moved))


def _held_in(history: History, race: Integers) -> tuple[Integers, Integers, Floats]:
    """Return the runner, race and time of each held result in these races."""
    wanted = np.zeros(len(history.races), bool)
    wanted[race[(race >= 0) & (race < len(wanted))]] = True
    runner, held, seconds = (history.results[column].to_numpy() for column in ("runner", "race", "time_s"))
    chosen = wanted[held]
    return runner[chosen], held[chosen], seconds[chosen]


def _without_copies(history: History, club: Club, numbers: Integers, runner: Integers) -> Integers:
    """Return the `numbers` of the races, with a held one's for any that is that race again, as from a renamed file."""
    listed, seconds, results = club.results["race"].to_numpy(), club.results["time_s"].to_numpy(), history.results
    timed = (np.append(numbers, -1)[listed] >= len(history.races)) & ~np.isnan(seconds)
    known = timed & (runner >= 0) & (runner < len(history.runners))
    held = np.isin(results["runner"], runner[known], kind="table") if known.any() else np.zeros(0, bool)
    if not np.isin(results["time_s"].to_numpy()[np.flatnonzero(held)], seconds[known]).any():
        return numbers
    new = pd.DataFrame({"runner": runner[known], "time_s": seconds[known], "listed": listed[known]})
    sizes, numbers = np.bincount(listed[timed]), numbers.copy()
    for (index, race), count in new.merge(results[held]).value_counts(["listed", "race"]).items():
        other_day = club.races[index].date and history.races["date"].iloc[race] not in ("", club.races[index].date)
        if count >= max(_FEWEST_COPIED, _SHARE_COPIED * sizes[index]) and not other_day:
            numbers[index], name = race, history.races["name"].iloc[race]
            _log.warning("%r repeats the results of %r, and is taken for that race.", club.races[index].label, name)
    return numbers


def _repeats(rows: pd.DataFrame, links: Links, settled: Integers, race: Integers, seconds: Floats, among: Any) -> Any:
    """Mark the rows with the runner, race and time of an earlier one. Namesakes of other sexes or ages may tie."""
    who = np.where(settled >= 0, settled, np.where(links.counts() == 1, links.first(), -1 - links.key))
    twice = np.flatnonzero(among)
    twice = twice[groups.not_unique(pair(who[twice] - who.min(), race[twice]))]
    found = np.zeros(len(rows), bool)
    seen: dict[tuple[int, int, float], Any] = {}
    for row, traits in zip(twice, runners.traits(rows.iloc[twice]) if len(twice) else (), strict=True):
        first = seen.setdefault((who[row], race[row], seconds[row]), (row, traits))
        found[row] = first[0] != row and not traits.conflicts(first[1])
    return found


def _holders(
    history: History, links: Links, settled: Integers, race: Integers, seconds: Floats, among: Any
) -> Integers:
    """Return the runner [row] of each row that is a held result again, and -1 for the others."""
    holder = np.full(len(race), -1)
    if not len(rows := np.flatnonzero(among & (race < len(history.races)))):
        return holder
    runner, held, times = _held_in(history, race[rows])
    named = pd.DataFrame({"row": rows, "key": links.key[rows]}).merge(
        pd.DataFrame({"key": links.keys, "runner": links.runners})
    )
    row, who = named["row"].to_numpy(), named["runner"].to_numpy()
    place = pd.Index(pair(runner, held)).get_indexer(pair(who, race[row]))
    same = (place >= 0) & (np.abs(times[place] - seconds[row]) < _SAME_S) & ((settled[row] < 0) | (settled[row] == who))
    holder[row[same]] = who[same]
    return holder


def _slips(history: History, race: Integers, seconds: Floats, among: Any) -> Any:
    """Mark the rows of the mask `among` whose time is impossible beside the others of its race, held or new."""
    _, held, times = _held_in(history, race[among])
    times = pd.Series(np.append(np.where(among, seconds, np.nan), times))
    return screening.slips(times, pd.Series(np.append(race, held)))[: len(race)]


def _unsettled(history: History, rows: pd.DataFrame, runner: Integers, race: Integers) -> Any:
    """Mark the rows that have no runner, or whose runner has another time in the race.

    If that happens to a new name in several races, both namesakes are regulars, and none of the name's rows is safe.
    """
    found, placed = runner < 0, np.flatnonzero(runner >= 0)
    twice = placed[groups.not_unique(pair(runner[placed], race[placed]))]
    found[twice] = True
    clashing, races_each = np.unique(np.unique(pair(runner[twice], race[twice])) >> 32, return_counts=True)
    aside = [name for name, titles in history.memory.set_aside.items() if len(titles) > 1]
    if aside or (races_each > 1).any():
        mixed = np.isin(runner, clashing[races_each > 1])
        mixed |= rows["key"].isin(history.memory.aliases.keys(pd.array(aside, "str"))).to_numpy()
        named = ((rows["id"] == "") & ~rows["key"].str.isdigit()).to_numpy()
        found |= mixed & named & (runner >= len(history.runners))
    return found


def _refuse_changes(history: History, club: Club, runner: Integers, race: Integers, confirmed: Integers) -> None:
    """Refuse rows that give a held result another time, or none. `confirmed` are those that came again unchanged."""
    if not len(rows := np.flatnonzero((runner >= 0) & (race >= 0) & (race < len(history.races)))):
        return
    who, held, times = _held_in(history, race[rows])
    pairs = pair(runner[rows], race[rows])
    place = pd.Index(pair(who, held)).get_indexer(pairs)
    if (changed := (place >= 0) & ~np.isin(pairs, confirmed)).any():
        row, first = rows[changed][0], place[changed][0]
        raise InputError(
            f"{club.source}, row {some_rows(club.results.index[rows], changed)}: the fit has another result for "
            f"{history.runners['name'].iloc[runner[row]]!r} in {history.races['name'].iloc[race[row]]!r}, "
            f"{format_duration(times[first])}. {_AFRESH} or, if this is another running of the race, give it its own "
            "name or date."
        )


def _numbered(provisional: Integers, held: int) -> tuple[Integers, Integers]:
    """Return numbers [row] with those from `held` on closed up in order of appearance, and the first row of each."""
    new, numbers = np.flatnonzero(provisional >= held), provisional.copy()
    codes = pd.factorize(provisional[new])[0]
    numbers[new] = held + codes
    return numbers, new[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]


def _appended(
    history: History, club: Club, year: Floats, rows: pd.DataFrame, runner: Integers, race: Integers, seconds: Floats
) -> History:
    """Return the history with these results, whose new runners and races still have gaps in their numbers."""
    held_races, aliases = len(history.races), history.memory.aliases
    numbers, first = _numbered(race, held_races)
    listed, medians = race[first] - held_races, pd.Series(seconds).groupby(numbers).median()
    new_races = [club.races[index] for index in listed]
    race_table = races.appended(history.races, new_races, year[listed], medians.loc[held_races:].to_numpy())

    runner, first = _numbered(runner, len(history.runners))
    table = runners.updated(history.runners, rows, runner, runners.blank(len(first)))
    table, other_names = labels.named(
        table, len(history.runners), rows, runner, aliases, bool(race_table["dated"].any())
    )
    memory = dataclasses.replace(
        history.memory, other_names=tuple(dict.fromkeys([*history.memory.other_names, *other_names]))
    )
    columns = {"runner": runner, "race": numbers, "time_s": seconds}
    results = pd.DataFrame({c: np.append(history.results[c].to_numpy(), new) for c, new in columns.items()}, copy=False)
    return dataclasses.replace(history, results=results, runners=table, races=race_table, memory=memory)
