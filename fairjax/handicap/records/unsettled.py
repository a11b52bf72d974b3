"""The results of namesakes that were set aside, which stay so until they are given with more to go on."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.handicap.records.aliases import Aliases
from fairjax.handicap.records.identities import pair
from fairjax.reading import groups
from fairjax.reading.club.results import Club
from fairjax.strings import TEXT

REASON = "namesakes who cannot be told apart"


class Unsettled(NamedTuple):
    """A result that was set aside: its runner's `name`, its `race`'s label and `identity`, and its `seconds`.

    `cells` is all that it said of the runner.
    """

    name: str
    race: str
    identity: str
    seconds: float
    cells: str


def find(rows: pd.DataFrame, runner: Integers, race: Integers, held: int, mixed: Any) -> Any:
    """Mark the rows that have no `runner` [row], or whose runner has another time in the race.

    If that happens to a new name in several races, both namesakes are regulars, and none of the name's rows is safe.
    `mixed` are the keys of the names to which that has happened before, and `held` is the number of earlier runners.
    """
    found, placed = runner < 0, np.flatnonzero(runner >= 0)
    twice = placed[groups.not_unique(pair(runner[placed], race[placed]))]
    found[twice] = True
    clashing, races = np.unique(np.unique(pair(runner[twice], race[twice])) >> 32, return_counts=True)
    if len(mixed) or (races > 1).any():
        unsafe = np.isin(runner, clashing[races > 1]) | rows["key"].isin(mixed).to_numpy()
        found |= unsafe & (runner >= held) & ((rows["id"] == "") & ~rows["key"].str.isdigit()).to_numpy()
    return found


def mixed_keys(earlier: Iterable[Unsettled], aliases: Aliases) -> Any:
    """Return the keys of the names that were set aside in several races."""
    names = [name for name, races in by_name(earlier, aliases).items() if len(races) > 1]
    return aliases.keys(pd.array(names, TEXT)) if names else names


def by_name(results: Iterable[Unsettled], aliases: Aliases) -> dict[str, list[str]]:
    """Return the races in which each name's results were set aside."""
    found, spellings, results = dict[str, dict[str, None]](), dict[str, str](), list(results)
    keys = aliases.keys(pd.array([each.name for each in results], TEXT)) if results else ()
    for key, each in zip(keys, results, strict=True):
        found.setdefault(spellings.setdefault(key, each.name), {})[each.race] = None
    return {name: list(races) for name, races in found.items()}


def records(club: Club, rows: pd.DataFrame, chosen: Any) -> list[Unsettled]:
    """Return a record of each of the `chosen` rows of a club's results, which `rows` describe."""
    if not np.any(chosen):
        return []
    read, rows = club.results[chosen], rows[chosen]
    cells = zip(rows["key"], rows["id"], rows["club"], read["sex"], read["age_from"], strict=True)
    races = [club.races[number] for number in read["race"]]
    return [
        Unsettled(name or number, race.label, " ".join(race.identity), seconds, " ".join(map(str, said)))
        for name, number, race, seconds, said in zip(
            rows["name"], rows["id"], races, read["time_s"], cells, strict=True
        )
    ]


def again(earlier: Sequence[Unsettled], club: Club, rows: pd.DataFrame, among: Any) -> tuple[Integers, Any]:
    """Return which `earlier` record [row] each row in the mask `among` is, or -1; and whether it is unchanged [row]."""
    record, unchanged = np.full(len(rows), -1), np.zeros(len(rows), bool)
    chosen = among & np.isin(club.results["time_s"], [each.seconds for each in earlier])
    exact = {each[2:]: number for number, each in enumerate(earlier)}
    same_time = {each[2:4]: number for number, each in enumerate(earlier)}
    for row, given in zip(np.flatnonzero(chosen), records(club, rows, chosen), strict=True):
        record[row], unchanged[row] = exact.get(given[2:], same_time.get(given[2:4], -1)), given[2:] in exact
    return record, unchanged
