"""Which race each row of a tidy frame is from, what that race is called, and whether it repeats another."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.reading import groups, leg_names
from fairjax.reading.cells import vocabulary
from fairjax.reading.races import series_of
from fairjax.reading.tables import named
from fairjax.strings import TEXT

MAX_RACES = 5_000
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
# Nearly every field of adults has someone who was born before this.
_EARLIEST_YEAR = 1995
# A race repeats another that has this share of its athletes' times, and at least this many. Only times that one athlete
# has in each race are compared, so that however coarsely they are rounded, at most 1/e of them agree by chance.
_SHARED, _LEAST_SHARED = 0.8, 10
# Of two copies, one that names its athletes is kept unless the other is this much larger.
_WORTH_OF_NAMES = 1.25


class Identity(NamedTuple):
    """A race's name, the event whose years it shares, the series of events it is in or "", and its year if known."""

    name: str
    event: str
    series: str
    year: int | None


def identify(frame: pd.DataFrame) -> tuple[Integers, list[Identity]]:
    """Return each row's race number [row], and who each race is. A race's rows share `race`, `year` and distances.

    With no `event` column, an event is a race's name less its year. With no `series` column, a series is what comes
    before a slash in the name.
    """
    frame, distances = _with_year(frame), [f"{leg}_km" for leg in leg_names(frame)]
    labels = [*frame.columns.intersection(["race", "year"])]
    # Text is slow to compare, so the spellings of one name are merged only among the first rows of each.
    spelling = frame.groupby([*labels, *distances], dropna=False, sort=False).ngroup()
    first = frame[~spelling.duplicated().to_numpy()]
    keys = {name: named.keys(first[name]).array for name in labels}
    merged = first.assign(**keys).groupby([*labels, *distances], dropna=False, sort=False).ngroup()
    race, first = merged.to_numpy()[spelling], first[~merged.duplicated().to_numpy()]
    if len(first) > MAX_RACES:
        raise InputError(f"There are {len(first):,} races or sets of distances, and the limit is {MAX_RACES:,}.")
    courses = pd.Series([*map(_course, first[distances].to_numpy())], first.index)
    given = first["race"].astype(TEXT) if "race" in first else pd.Series(None, first.index, TEXT)
    names = given.fillna(courses)
    events = names.map(lambda name: _YEAR.sub("", name))
    events = first["event"].astype(TEXT).fillna(events) if "event" in first else events
    for more in ([first["year"].astype(TEXT).fillna("")] if "year" in first else []) + [courses]:
        names = names.where(~names.duplicated(keep=False), names + " " + more)
    return race, [*map(Identity, names, events, series_of(first), _years(first, given))]


def _with_year(frame: pd.DataFrame) -> pd.DataFrame:
    """Rename a column such as `Year` to `year`, unless there is one, or it seems to hold years of birth."""
    for header in frame if "year" not in frame else ():
        if vocabulary.plain(header) == "year":
            years = pd.to_numeric(pd.Series(frame[header].dropna().unique()).astype(TEXT), errors="coerce")
            if years.min() >= _EARLIEST_YEAR:
                return frame.rename(columns={header: "year"})
    return frame


def _course(km: Floats) -> str:
    """Return what to call a race of these distances [leg] that has no name."""
    return "the race" if np.isnan(km).all() else "/".join("-" if np.isnan(each) else f"{each:g}" for each in km) + " km"


def _years(first: pd.DataFrame, names: pd.Series) -> list[int | None]:
    """Return the year of each race from its `first` row: in a column of years or dates, or else in its name."""
    dated = [cells for header, cells in first.items() if vocabulary.heading(str(header)) in vocabulary.DATES]
    dated.sort(key=lambda cells: cells.name != "year")
    texts = zip(*(cells.astype(TEXT).fillna("") for cells in [*dated, names]), strict=True)
    return [int(found[0]) if (found := _YEAR.search(" ".join(row))) else None for row in texts]


def originals(seconds: Floats, race: Integers, among: Any, has_name: Any) -> Integers:
    """Return for each race [race] the number of the race whose times it repeats, or -1.

    Args:
        seconds: The legs' times [row, leg].
        race: The number of each row's race [row].
        among: A mask [row] of the rows to compare, which have every time.
        has_name: A mask [row] of the rows that name their athlete.
    """
    sizes, rows = np.bincount(race, among), np.flatnonzero(among)
    found = np.full(len(sizes), -1)
    if np.count_nonzero(sizes) < 2:
        return found
    worth = sizes * np.where(2 * np.bincount(race, among & has_name) > sizes, _WORTH_OF_NAMES, 1)
    rank = np.argsort(np.argsort(-worth, kind="stable"))
    checksum = np.sum([np.round(times[rows]) * np.sqrt(2.5 + index) for index, times in enumerate(seconds.T)], axis=0)
    common = groups.not_unique(checksum)
    table = pd.DataFrame({"times": checksum[common], "race": race[rows[common]]})
    tied = table.duplicated(keep=False).to_numpy()
    compared = sizes - np.bincount(table["race"], tied, len(sizes))
    table = table[~tied].assign(rank=lambda table: rank[table["race"]]).sort_values("rank", kind="stable")
    table["original"] = table.groupby("times")["race"].transform("first")
    shared = table[table["race"] != table["original"]].value_counts(["race", "original"])
    copy, original = (shared.index.get_level_values(level).to_numpy() for level in (0, 1))
    enough = shared.to_numpy() >= np.maximum(_SHARED * compared[copy], _LEAST_SHARED)
    found[copy[enough]] = original[enough]
    return found
