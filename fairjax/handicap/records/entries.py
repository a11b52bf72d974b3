"""Who the entrants of a race are, and which race it is."""

from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.handicap.records import identities, namesakes, races, runners
from fairjax.handicap.records.identities import Links
from fairjax.handicap.records.near_names import near_pairs
from fairjax.handicap.records.numbered import Numbered
from fairjax.reading.club.entries import read_entries
from fairjax.reading.club.races import Race
from fairjax.reading.hints import Hints
from fairjax.strings import TEXT

_NEWCOMER = "no earlier result"


def match(history: Numbered, source: Any, hints: Hints) -> pd.DataFrame:
    """Do what `History.entries` does."""
    held, memory = history.races, history.memory
    read, listed = read_entries(source, hints, memory.day_first)
    running = read["race"].to_numpy()
    year = np.array([race.year for race in listed], float)[running]
    dated = bool(held["dated"].any())
    # Ages are as of the race or, if its date is not given, as of the latest that was fitted.
    now = np.where(np.isnan(year) | (not dated), held["year"].max(), year)
    rows = identities.described(read, now, memory.aliases, 0 if dated else memory.epoch)
    rows["id"] = identities.trusted_ids(rows, running, history.runners)
    # Runners who were fitted by id alone are entered by it, under any header.
    nameless = history.runners["id"][history.runners["id"] == history.runners["name"]]
    rows["id"] = rows["id"].mask((rows["id"] == "") & rows["name"].isin(nameless), rows["name"])
    runner, note = _runners(history, rows)

    given = {c: read[c].to_numpy() if c in read else np.full(len(read), np.nan) for c in ("km", "climb_m")}
    km, climb = races.possible(given["km"], given["climb_m"])
    note[(np.isnan(np.stack([km, climb])) != np.isnan(np.stack([*given.values()]))).any(axis=0) & (note == "")] = (
        "an impossible distance or climb is not used"
    )
    race = races.find(listed, held)[running]
    columns = {
        "name": rows["name"].mask(rows["name"] == "", rows["id"]).array,
        "runner": runner,
        "race_name": pd.array([each.title for each in listed], TEXT).take(running),
        "race": race,
        "event": _events(read, listed, race, held),
        "year": year,
        "km": km,
        "climb_m": climb,
        "sex": runners.SEXES.take(rows["sex_votes"].to_numpy() + 1),
        "age": now - (rows["born_from"] + rows["born_to"]).to_numpy() / 2,
    }
    columns |= {
        c: read[c].to_numpy() if c in read else np.full(len(read), np.nan) for c in ("declared_s", "declared_km")
    }
    return pd.DataFrame(columns | {"note": pd.array(note, TEXT)})


def _events(read: pd.DataFrame, listed: list[Race], race: Integers, held: pd.DataFrame) -> Any:
    """Return each entry's event: the one given, or else that of its fitted race, or else what its race's name shows."""
    codes, given = pd.factorize(read["event"]) if "event" in read else (np.full(len(read), -1), [])
    known = held["event"].tolist()
    # A race's title may differ from the event that a column gave it.
    by_title = dict(zip(map(str.casefold, held["title"].tolist()), known, strict=True))
    wanted = [*(Race("", "", "", event) for event in given)]
    wanted += [Race(each.title, each.when, "", by_title.get(each.title.casefold(), "")) for each in listed]
    choice = np.where(race >= 0, len(wanted) + race, len(given) + read["race"].to_numpy())
    return pd.array([*races.events(wanted, known), *known], TEXT).take(np.where(codes >= 0, codes, choice))


def _runners(history: Numbered, rows: pd.DataFrame) -> tuple[Integers, Any]:
    """Return each entry's runner, or -1, and a note."""
    held = history.runners
    links = Links.find(rows["key"].array, held, history.memory.other_names)
    by_id, linked, counts = identities.by_id(rows, held, links), links.first(), links.counts()
    runner = np.where(by_id >= 0, np.where(by_id < len(held), by_id, -1), np.where(counts == 1, linked, -1))
    note = np.full(len(rows), "", object)

    sex, start, end = (rows[column].to_numpy() for column in ("sex_votes", "born_from", "born_to"))
    gap = np.maximum(start - held["born_to"].to_numpy()[linked], held["born_from"].to_numpy()[linked] - end)
    conflict = (sex * held["sex_votes"].to_numpy()[linked] < 0) | (gap > namesakes.FAR_YEARS)
    doubtful = np.flatnonzero((counts > 0) & (((by_id < 0) & conflict) | (runner < 0)))
    known = identities.people(held, links.runners[np.isin(links.keys, links.key[doubtful])])
    labels = dict(zip(known, held["name"].array[list(known)], strict=True))
    entrants = zip(doubtful, rows["name"].array[doubtful], runners.traits(rows.iloc[doubtful]), strict=True)
    for row, name, traits in entrants:
        numbers = links.of(links.key[row])
        (person,) = namesakes.assign([traits], [known[each] for each in numbers], set())
        choices = " or ".join(labels[each] for each in numbers)
        if by_id[row] >= 0 or all(traits.is_stranger(known[each]) for each in numbers):
            runner[row], note[row] = -1, f"{_NEWCOMER}; taken for a namesake of {choices}"
        elif person < 0:
            # One who was fitted before a namesake came has the bare name for a label.
            runner[row] = next((each for each in numbers if labels[each] == name), -1)
            note[row] = f"matches {len(numbers)} namesakes; is this {choices}?"
        else:
            runner[row] = numbers[person]
            note[row] = "the sex or age differs from earlier results" * bool(traits.conflicts(known[numbers[person]]))

    new = (runner < 0) & (note == "")
    note[new] = _newcomers_notes(history, rows["key"].array[new])
    note[((rows["key"] == "") & (rows["id"] == "")).to_numpy()] = "no name"
    return runner, note


def _newcomers_notes(history: Numbered, keys: Any) -> Any:
    """Return a note for each newcomer, which suggests the most frequent runner whose name is nearly the same."""
    (codes, distinct), held, memory = pd.factorize(keys), history.runners, history.memory
    notes = np.full(len(distinct), _NEWCOMER, object)
    if len(distinct):
        pool = runners.joined(held["key"].array, distinct)
        old, new = near_pairs(pool, np.arange(len(pool)) >= len(held))
        order = np.argsort(np.bincount(history.results["runner"])[old], kind="stable")
        old, new = old[order], new[order]
        for key, other, name, place in zip(pool[new], pool[old], held["name"].array[old], new - len(held), strict=True):
            if frozenset((key, other)) not in memory.aliases.different:
                notes[place] = f"{_NEWCOMER}; is this {name}?"
        aside = memory.aliases.keys(pd.array([each.name for each in memory.set_aside], TEXT))
        notes[identities.positions(distinct, aside) >= 0] = "the results of namesakes with this name were set aside"
    return notes[codes]
