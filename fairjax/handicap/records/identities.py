"""Whose each result is, by id and by name."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairjax.arrays import Integers
from fairjax.handicap.records import namesakes, runners
from fairjax.handicap.records.aliases import Aliases
from fairjax.handicap.records.namesakes import FAR_YEARS, UNSETTLED
from fairjax.reading import groups
from fairjax.strings import TEXT

_FEWEST_REPEATS = 3


class Links(NamedTuple):
    """The `key` [row] that numbers each row's name, and every pair of such a number (`keys`) and a runner of it."""

    key: Integers
    keys: Integers
    runners: Integers

    @classmethod
    def find(cls, keys: Any, held: pd.DataFrame, other_names: Sequence[tuple[str, int]]) -> Links:
        """Link rows with these `keys` [row] to the `held` runners, who may also go by `other_names`."""
        key, distinct = pd.factorize(keys)
        others = pd.array([name for name, _ in other_names], TEXT)
        codes = np.append(positions(held["key"].array, distinct), positions(others, distinct))
        numbers = np.append(np.arange(len(held)), np.array([runner for _, runner in other_names], int))
        return cls(key, codes[:0], numbers[:0]).plus(codes[codes >= 0], numbers[codes >= 0])

    def plus(self, keys: Integers, numbers: Integers) -> Links:
        """Return the links with these pairs too, in order of key."""
        pairs = np.sort(pd.unique(pair(np.append(self.keys, keys), np.append(self.runners, numbers))))
        return Links(self.key, pairs >> 32, pairs & 0xFFFFFFFF)

    def counts(self) -> Integers:
        """Return the number of runners [row] who go by each row's name."""
        return np.bincount(self.keys, minlength=self.key.max(initial=-1) + 1)[self.key]

    def first(self) -> Integers:
        """Return the first runner [row] who goes by each row's name, or -1."""
        first = np.full(max(self.key.max(initial=-1), self.keys.max(initial=-1)) + 1, -1)
        first[self.keys[::-1]] = self.runners[::-1]
        return first[self.key]

    def sole(self, settled: Integers) -> Integers:
        """Return the runner [row] who is `settled` by an id or is the only one of that name, or else -1."""
        return np.where(settled >= 0, settled, np.where(self.counts() == 1, self.first(), -1))

    def candidates(self, rows: Integers, settled: Integers) -> tuple[Integers, Integers]:
        """Return every pair of one of these rows and a runner whose it may be, by the name or as `settled` [row]."""
        counts, first = self.counts()[rows], np.searchsorted(self.keys, self.key[rows])
        row = np.repeat(rows, counts)
        runner = self.runners[np.arange(len(row)) + np.repeat(first - np.cumsum(counts) + counts, counts)]
        possible = (settled[row] < 0) | (settled[row] == runner)
        return row[possible], runner[possible]

    def of(self, key: int) -> list[int]:
        """Return the runners who go by one name."""
        return self.runners[slice(*np.searchsorted(self.keys, [key, key + 1]))].tolist()


def pair(first: Integers, second: Integers) -> Integers:
    """Return one number for each pair of numbers, neither of which is negative."""
    return first.astype(np.int64) << 32 | second


def positions(texts: Any, among: Any) -> Integers:
    """Return where each of the `texts` first stands `among` others, or -1. It is quick if those are few."""
    found = pc.index_in(pa.array(texts, pa.large_string()), value_set=pa.array(among, pa.large_string()))
    return found.fill_null(-1).to_numpy().astype(np.intp)


def described(rows: pd.DataFrame, year: Any, aliases: Aliases, epoch: float) -> pd.DataFrame:
    """Return results or entries as read, with the columns that say who ran as the table of runners has them.

    Args:
        rows: The rows from `read_club` or `read_entries`.
        year: The decimal year [row] to which each row's age refers.
        aliases: The names that are one person.
        epoch: The calendar year that is year zero, which is itself zero if the races have dates.
    """
    texts = {
        name: rows[name].array.fillna("") if name in rows else runners.blank(len(rows))
        for name in ("runner", "id", "club")
    }
    name, ids = texts["runner"], texts["id"]
    if "id" in rows:
        # A spreadsheet drops an id's leading zeros, and people vary its case.
        ids = pd.Series(ids).str.upper().str.replace(r"^0+(\d+)$|^(?:NONE|TBC|TBA|GUEST)$", r"\1", regex=True).array
    born = {"born_from": year - rows["age_to"].to_numpy(), "born_to": year - rows["age_from"].to_numpy()}
    if "born_from" in rows:
        born = {end: np.where(rows[end].isna(), born[end], rows[end] - epoch) for end in born}
    columns = {"name": name, "key": aliases.keys(name), "id": ids, "club": texts["club"], "year": year}
    return pd.DataFrame(columns | {"sex_votes": rows["sex"].to_numpy()} | born, rows.index, copy=False)


def trusted_ids(rows: pd.DataFrame, race: Integers, held: pd.DataFrame) -> Any:
    """Return the rows' ids, with a blank for any that does not stand for one person.

    All are blank if they seldom follow the names, as bibs and row numbers do not. One that two names have in one race
    is a slip or a placeholder.
    """
    ids = rows["id"].array
    if not (both := (ids != "") & (rows["key"].array != "")).any():
        return ids
    given = rows.loc[both, ["key", "id"]].assign(race=race[both])
    known = held.loc[(held["id"] != "") & (held["id"].isin(given["id"]) | held["key"].isin(given["key"]))]
    seen = pd.concat([known[["key", "id"]].assign(race=-2), given]).drop_duplicates()
    agreeing = seen.duplicated(["key", "id"]).sum()
    repeats = max(seen.drop_duplicates([each, "race"]).duplicated(each).sum() for each in ("key", "id"))
    if repeats >= _FEWEST_REPEATS and 2 * agreeing < repeats:
        logging.getLogger("fairjax").warning("The ids do not follow the names from race to race, so they are not used.")
        return runners.blank(len(rows))
    shared = seen["id"][seen.duplicated(["id", "race"])].unique()
    if len(shared):
        logging.getLogger("fairjax").warning(
            "Different names share an id in one race, so they are matched by name: %s.", ", ".join(shared[:10])
        )
    return pd.Series(ids).mask(ids.isin(shared) & both, "").array


def by_id(rows: pd.DataFrame, held: pd.DataFrame, links: Links) -> Integers:
    """Return the runner [row] of each row that has an id, and -1 for the others. New runners follow the held ones.

    A new id goes to a held runner of that name who has none.
    """
    given = np.flatnonzero(rows["id"].array != "")
    runner = np.full(len(rows), -1)
    if not len(given):
        return runner
    codes, ids = pd.factorize(rows["id"].array[given])
    owner, place = np.full(len(ids), -1), positions(held["id"].array, ids)
    owner[place[place >= 0]] = np.flatnonzero(place >= 0)
    first, free = given[np.unique(codes, return_index=True)[1]], (held["id"] == "").to_numpy(copy=True)
    claims = groups.members(links.key[first], (owner < 0) & (links.counts()[first] > 0))
    if claims:
        claimants, known = runners.traits(rows.iloc[first]), people(held, links.runners)
        for key, new in claims.items():
            open_to = [each for each in links.of(key) if free[each]]
            chosen = namesakes.assign([claimants[i] for i in new], [known[each] for each in open_to], set())
            for i, person in zip(new, chosen, strict=True):
                if person >= 0 and chosen.count(person) == 1:
                    owner[i], free[open_to[person]] = open_to[person], False
    owner[owner < 0] = len(held) + np.arange(np.count_nonzero(owner < 0))
    runner[given] = owner[codes]
    return runner


def people(held: pd.DataFrame, numbers: Any) -> Mapping[int, namesakes.Traits]:
    """Return the traits of those of these runners who are held."""
    numbers = np.unique(np.asarray(numbers, int))
    numbers = numbers[numbers < len(held)]
    return dict(zip(numbers.tolist(), runners.traits(held.iloc[numbers]), strict=True))


def by_name(rows: pd.DataFrame, race: Integers, settled: Integers, held: pd.DataFrame, links: Links) -> Integers:
    """Return the runner [row] of every row, or `UNSETTLED` for a namesake who cannot be told from another.

    Those that are `settled` [row] stay. New runners have numbers past the held ones, with gaps.
    """
    free, start = settled < 0, max(len(held), int(settled.max(initial=-1)) + 1)
    linked = links.first()
    runner = np.where(free, np.where(linked < 0, start + links.key, linked), settled)
    doubtful = free & (links.counts() > 1)
    # A number is an id, whose rows are one person's whatever else they say.
    if (named := free & ~pd.Series(rows["key"].array).str.isdigit().to_numpy(bool)).any():
        doubtful |= named & _in_conflict(rows, race, runner, held)
    if not (involved := np.isin(links.key, links.key[doubtful])).any():
        return runner

    start, picked = int(runner.max()) + 1, np.flatnonzero(involved)
    traits = dict(zip(picked.tolist(), runners.traits(rows.iloc[picked]), strict=True))
    known = people(held, links.runners[np.isin(links.keys, links.key[doubtful])])
    spelt, labels = rows["name"].array, dict(zip(known, held["name"].array[list(known)], strict=True))
    for key, members in groups.members(links.key, involved).items():
        numbers, results = links.of(key), [traits[row] for row in members.tolist()]
        # A fit that was saved when accents told runners apart may have several, each known by its own spelling.
        exact = {labels[each]: i for i, each in enumerate(numbers) if not labels.get(each, ")").endswith(")")}
        owners = [UNSETTLED if free[row] else numbers.index(settled[row]) for row in members]
        if len(exact) > 1:
            owners = [
                owner if owner >= 0 else exact.get(name, owner)
                for name, owner in zip(spelt[members], owners, strict=True)
            ]
        before = [
            known.get(each) or namesakes.pooled([results[at] for at, owner in enumerate(owners) if owner == i])
            for i, each in enumerate(numbers)
        ]
        found = np.array(namesakes.tell_apart(results, race[members].tolist(), owners, before))
        new = max(int(found.max()) + 1 - len(numbers), 0)
        runner[members] = np.array([*numbers, *range(start, start + new), UNSETTLED])[found]
        start += new
    return runner


def _in_conflict(rows: pd.DataFrame, race: Integers, runner: Integers, held: pd.DataFrame) -> Any:
    """Mark the rows [row] of each runner who has two times in a race, both sexes, or ages that are far apart."""
    codes, distinct = pd.factorize(runner)
    old = np.flatnonzero(distinct < len(held))

    def extreme(column: str, choose: np.ufunc) -> Any:
        values = np.full(len(distinct), np.nan)
        values[old] = held[column].to_numpy()[distinct[old]]
        choose.at(values, codes, rows[column].to_numpy(float))
        return values

    conflict = extreme("sex_votes", np.fmin) * extreme("sex_votes", np.fmax) < 0
    conflict |= extreme("born_from", np.fmax) - extreme("born_to", np.fmin) > FAR_YEARS
    conflict[codes[groups.not_unique(pair(codes, race))]] = True
    return conflict[codes]
