"""Adding results as they were read to a club's numbered tables."""

import dataclasses
import logging
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.handicap.records import held, identities, labels, races, runners, unsettled
from fairjax.handicap.records.aliases import Aliases
from fairjax.handicap.records.identities import Links, pair
from fairjax.handicap.records.numbered import Numbered
from fairjax.handicap.records.unsettled import Unsettled
from fairjax.reading import groups, screening
from fairjax.reading.cells import statuses
from fairjax.reading.club.results import Club


def with_aliases(history: Numbered, aliases: Aliases) -> Numbered:
    """Return the history under these aliases, which must not make two of its runners one."""
    if aliases == history.memory.aliases:
        return history
    table = history.runners.assign(key=aliases.resolve(history.runners["key"].array))
    touched = table["key"].isin(table["key"][table["key"] != history.runners["key"]])
    for _, members in table[touched].groupby("key"):
        spellings = members["name"].groupby(history.runners["key"]).first()
        if len(spellings) > 1 and (members["id"] == "").any():
            raise InputError(
                f"The aliases make one runner of {' and '.join(map(repr, spellings))}, who were fitted as different "
                f"people. {held.AFRESH}, with these aliases."
            )
    others = tuple((aliases.targets.get(key, key), runner) for key, runner in history.memory.other_names)
    memory = dataclasses.replace(history.memory, aliases=aliases, other_names=others)
    return dataclasses.replace(history, runners=table, memory=memory)


def add(history: Numbered, club: Club, screen: bool) -> Numbered:
    """Return the history with the usable results of `club` that it does not yet hold.

    For each row, `listed` is its race among the club's, and `race` that among the history's. Its runner is `settled` if
    it has an id, and is the `holder` if the history has the result already. Each is -1 otherwise.
    """
    year, shift = races.years(club.races, history.races)
    history = _moved(history, shift) if shift else history
    epoch = 0 if shift or history.races["dated"].any() else history.memory.epoch
    # New races are numbered past the held ones, with gaps until it is known which have usable results.
    numbers = races.find(club.races, history.races)
    year[numbers >= 0] = history.races["year"].to_numpy()[numbers[numbers >= 0]]
    numbers = np.where(numbers < 0, len(history.races) + np.arange(len(numbers)), numbers)

    listed, seconds = club.results["race"].to_numpy(), club.results["time_s"].to_numpy()
    rows = identities.described(club.results, np.append(year, np.nan)[listed], history.memory.aliases, epoch)
    rows["id"] = identities.trusted_ids(rows, listed, history.runners)
    links = Links.find(rows["key"].array, history.runners, history.memory.other_names)
    settled = identities.by_id(rows, history.runners, links)
    links = links.plus(links.key[settled >= 0], settled[settled >= 0])
    race = np.append(held.renamed_races(history, club, numbers, links, settled), -1)[listed]

    reasons = statuses.out_of_race(club.results["status"].to_numpy())
    withdrawn = np.where(screening.passing(reasons), -1, links.sole(settled))
    reasons |= {
        "no time": np.isnan(seconds),
        "no runner": (rows["key"].array == "") & (settled < 0),
        "no race": race < 0,
    }
    reasons[screening.REPEAT] = _repeats(rows, links, settled, race, seconds, screening.passing(reasons))
    holder = held.holders(history, links, settled, race, seconds, screening.passing(reasons))
    if screen:
        reasons["an impossible time"] = _slips(history, race, seconds, screening.passing(reasons) & (holder < 0))

    usable, runner = screening.passing(reasons), np.full(len(rows), -1)
    settled, links = np.where(holder >= 0, holder, settled)[usable], links._replace(key=links.key[usable])
    runner[usable] = identities.by_name(rows[usable], race[usable], settled, history.runners, links)
    pending, earlier = usable & (holder < 0), history.memory.set_aside
    record, unchanged = unsettled.again(earlier, club, rows, pending)
    mixed = unsettled.mixed_keys(earlier, history.memory.aliases)
    reasons[unsettled.REASON] = pending & (unchanged | unsettled.find(rows, runner, race, len(history.runners), mixed))
    keep = pending & ~reasons[unsettled.REASON]

    held.refuse_changes(history, club, np.where(keep, runner, withdrawn), race, holder)
    held.refuse_renamed(history, club, keep, race, holder)
    history = _accounted(history, club, reasons, race, keep, again=int(np.sum(holder >= 0)))
    aside = unsettled.records(club, rows, reasons[unsettled.REASON] & (record < 0))
    history = _with_namesakes(history, aside, released=set(record[keep & (record >= 0)].tolist()))
    return _appended(history, club, year, rows[keep], runner[keep], race[keep], seconds[keep])


def _accounted(
    history: Numbered, club: Club, reasons: dict[str, Any], race: Integers, keep: Any, again: int
) -> Numbered:
    """Return the history with the rows to `keep` counted, and those that are set aside for the first time."""
    memory, listed = history.memory, club.results["race"].to_numpy()
    names = ["\n".join(each.identity) for each in club.races]
    # What was set aside from a race that has been read before was counted then.
    unseen = np.array([*(name not in memory.empty_races for name in names), not again])
    new = keep | (unseen[listed] & ((race < 0) | (race >= len(history.races)) | (not again)))
    if again:
        logging.getLogger("fairjax").info("%s: %s results were already in the fit.", club.source, f"{again:,}")
    remedy = None if again else "Check the columns."
    masks = {reason: mask[new] for reason, mask in reasons.items()}
    aside = Counter(history.rows["set_aside"]) + Counter(
        screening.count(masks, remedy=remedy, index=club.results.index[new])[1]
    )
    used = history.rows["used"] + int(keep.sum())
    empty = np.setdiff1d(listed[new & ~keep & (listed >= 0)], np.flatnonzero(np.bincount(listed[keep])))
    memory = dataclasses.replace(
        memory,
        empty_races=(*memory.empty_races, *(names[index] for index in empty)),
        cautions=tuple(dict.fromkeys([*memory.cautions, *club.cautions])),
        day_first=memory.day_first if club.day_first is None else club.day_first,
    )
    return dataclasses.replace(history, rows=_counts(used, aside), memory=memory)


def _with_namesakes(history: Numbered, aside: list[Unsettled], released: set[int]) -> Numbered:
    """Return the history with more results set `aside`, and less the earlier ones that are `released` for use."""
    kept = [each for number, each in enumerate(history.memory.set_aside) if number not in released]
    memory = dataclasses.replace(history.memory, set_aside=(*kept, *aside))
    reasons = Counter(history.rows["set_aside"])
    reasons[unsettled.REASON] = len(memory.set_aside)
    return dataclasses.replace(history, rows=_counts(history.rows["used"], reasons), memory=memory)


def _counts(used: int, aside: Counter[str]) -> dict[str, Any]:
    return {"read": used + aside.total(), "used": used, "set_aside": dict(+aside)}


def _moved(history: Numbered, year: float) -> Numbered:
    """Return a history that has no dates, with all its races in this year."""
    moved = {column: history.runners[column] + year for column in ("born", "born_from", "born_to")}
    return dataclasses.replace(history, races=history.races.assign(year=year), runners=history.runners.assign(**moved))


def _repeats(rows: pd.DataFrame, links: Links, settled: Integers, race: Integers, seconds: Floats, among: Any) -> Any:
    """Mark the rows with the runner, race and time of an earlier one. Namesakes of other sexes or ages may tie."""
    who = np.where((sole := links.sole(settled)) >= 0, sole, -1 - links.key)
    twice = np.flatnonzero(among)
    twice = twice[groups.not_unique(pair(who[twice] - who.min(initial=0), race[twice]))]
    found = np.zeros(len(rows), bool)
    seen: dict[tuple[int, int, float], Any] = {}
    for row, traits in zip(twice, runners.traits(rows.iloc[twice]) if len(twice) else (), strict=True):
        first = seen.setdefault((who[row], race[row], seconds[row]), (row, traits))
        found[row] = first[0] != row and not traits.conflicts(first[1])
    return found


def _slips(history: Numbered, race: Integers, seconds: Floats, among: Any) -> Any:
    """Mark the rows of the mask `among` whose time is impossible beside the others of its race, held or new."""
    _, earlier, times = held.results_in(history, race[among])
    times = pd.Series(np.append(np.where(among, seconds, np.nan), times))
    return screening.slips(times, pd.Series(np.append(race, earlier)))[: len(race)]


def _numbered(provisional: Integers, start: int) -> tuple[Integers, Integers]:
    """Return numbers [row] with those from `start` on closed up in order of appearance, and the first row of each."""
    new, numbers = np.flatnonzero(provisional >= start), provisional.copy()
    codes = pd.factorize(provisional[new])[0]
    numbers[new] = start + codes
    return numbers, new[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]


def _appended(
    history: Numbered, club: Club, year: Floats, rows: pd.DataFrame, runner: Integers, race: Integers, seconds: Floats
) -> Numbered:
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
