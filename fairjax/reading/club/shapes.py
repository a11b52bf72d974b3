"""One table of a club's times, in any of its shapes, to a row for each result.

A long table has a column of races. A table of one race has none, and takes its title. A wide sheet has a row for each
runner and a column for each race.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import dates, statuses, vocabulary
from fairjax.reading.club import columns, races, runners, times
from fairjax.reading.club.columns import Found
from fairjax.reading.club.races import Race
from fairjax.reading.club.titles import Title
from fairjax.reading.faults import FRAME, Faults, NoTableError
from fairjax.reading.hints import Hints
from fairjax.reading.table import without_other_rows
from fairjax.reading.tables import layouts, named, race_columns
from fairjax.reading.tables.columns import Column, candidates
from fairjax.strings import TEXT

SHAPES = (
    "needs the columns runner, race and time; or runner and time, in a file or sheet for each race; or a column of "
    'runners and then one of times for each race. Name them, as in `Hints(columns={"runner": "HEADER"})`.'
)
# In the results of a handicap race, these head the time that was run, as opposed to the time on the clock.
_ACTUAL = re.compile(r"actual|(?:actual|actual run|run|running|race|elapsed) time")
_START, _ON_THE_CLOCK = re.compile(r"\b(?:start|handicap|h ?cap)\b"), re.compile(r"\b(?:finish|clock)\b")
_SPLIT = re.compile(r"\b(?:lap|split|leg|cp|checkpoint|half ?way|swim|bike|t[12])\b")
_FIRST_RACE_YEAR, _SAMPLED_ROWS = 1995, 5000


class Part(NamedTuple):
    """A table's `results`, whose column `race` numbers its `races`; its `name`; and whether it is a `wide` sheet."""

    results: pd.DataFrame
    races: list[Race]
    name: str = ""
    wide: bool = False


class Layout(NamedTuple):
    """A table with the columns `found` for each role, and those of its races if it is a `wide` sheet."""

    table: pd.DataFrame
    found: Found
    wide: list[Column]
    hints: Hints
    faults: Faults

    @property
    def only_numbers(self) -> bool:
        """Whether it is a wide sheet of numbers with no unit, which may as well be points as seconds."""
        return bool(self.wide) and not self.hints.unit and not any(_timed(self.table, each) for each in self.wide)


def recognise(table: pd.DataFrame, faults: Faults, hints: Hints, alone: bool) -> Layout:
    """Find a table's shape, or raise `NoTableError`. A table that is `alone` has to hold several races."""
    source = faults.source
    if source == FRAME and _index_names_runners(table, hints):
        table = table.rename_axis("runner").reset_index()
    columns.check(table, hints, source)
    found = columns.find(list(table.columns), hints)
    long, has_runner = {"race", "time"} <= found.keys(), "runner" in found or {"id", "time"} <= found.keys()
    if has_runner and (time := found["time"] if long else _time_of_one_race(table, found, hints, alone, source)):
        return Layout(without_other_rows(table, time[0].position, faults), found | {"time": time}, [], hints, faults)
    if table.shape[1] < 2 or ("runner" not in found and (long or layouts.looks_timed(table.iloc[:50, 0]))):
        raise NoTableError(f"{source} {SHAPES}")
    personal = {role: found[role] for role in columns.PERSONAL if role in found and not _timed(table, found[role][0])}
    personal["runner"] = found.get("runner", [Column(0, str(table.columns[0]))])
    table = without_other_rows(table, table.shape[1] - 1, faults, names_first=True)
    others = [column for each in (*personal.values(), found.get("declared", [])) for column in each]
    wide = race_columns.find(table, others, hints, source)
    if len(wide) < (2 if alone or not has_runner else 1):
        raise NoTableError(f"{source} {SHAPES}")
    # A lone column of times is the time, whatever its header, unless that is the name of a race.
    if len(wide) == 1 and source != FRAME and not dates.split_name(wide[0].header)[1] and _timed(table, wide[0]):
        return Layout(table, found | {"time": wide}, [], hints, faults)
    return Layout(table, personal, wide, hints, faults)


def read(layout: Layout, title: Title) -> Part:
    """Return a table's results: the columns of `runners.details`, with `race`, `time_s` and `status`."""
    optional = Faults(layout.faults.source, lenient=True)
    part = (_wide if layout.wide else _long)(layout, title, optional)
    layout.faults.report()
    optional.report()
    return part


def _timed(table: pd.DataFrame, column: Column) -> bool:
    return layouts.looks_timed(table.iloc[:_SAMPLED_ROWS, column.position].dropna()[:50])


def _time_of_one_race(table: pd.DataFrame, found: Found, hints: Hints, alone: bool, source: str) -> list[Column]:
    """Return the columns that may hold the time in a table with no column of races; none if it is a wide sheet."""
    roles, totals = hints.roles(list(table.columns)), found.get("time", [])
    if "time" in roles.values() or "race" in roles.values():
        return totals if "time" in roles.values() else []
    taken = {*roles, *(column.position for each in found.values() for column in each)}
    rest = [Column(i, str(header).strip()) for i, header in enumerate(table.columns) if i not in taken]
    timed = {column: vocabulary.heading(column.header) for column in rest if _timed(table, column)}
    actual = [column for column, words in timed.items() if _ACTUAL.fullmatch(words)]
    others = [words for c, words in timed.items() if c not in actual and race_columns.may_be_race(c.header)]
    # A total or a result may as well sum up a wide sheet's races.
    vague = all(_is_vague(column.header) for column in totals) and not actual
    if alone:
        one_race = len(others) < 2 - vague and (not vague or "date" in found)
    else:
        one_race = not vague or all(_SPLIT.search(words) for words in others)
    if not (times := actual + totals if one_race else []):
        return []
    starts = [c for c, words in timed.items() if _START.search(words) and table.iloc[:, c.position].nunique() > 1]
    if starts and _ON_THE_CLOCK.search(vocabulary.heading(times[0].header)):
        raise InputError(
            f"{source}: beside {starts[0].header!r}, {times[0].header!r} may include the wait before each start. Add a "
            'column Actual time or, if this is the time that was run, say so with `Hints(columns={"time": "HEADER"})`.'
        )
    return times


def _is_vague(header: str) -> bool:
    words = vocabulary.heading(header)
    return words in vocabulary.VAGUE_TOTALS or not vocabulary.SUMMARIES.isdisjoint(words.split())


def _long(layout: Layout, title: Title, optional: Faults) -> Part:
    """Read a table with a row for each result."""
    table, found, _, hints, faults = layout
    if "race" not in found and "date" in found and _holds_births(table, found["date"][0]):
        found = {"born": found["date"]} | {role: each for role, each in found.items() if role != "date"}
    cells = races.per_row(table, found, optional)
    if titled := "race" not in found or (len(table) > 0 and cells["race"].isna().all() and bool(title.name)):
        if not title.name and "date" not in cells:
            raise InputError(f"{faults.source} has no column of races or dates, and no name to take a race's from.")
        cells["race"] = _titles(title.name, cells, len(table))
    race, listed = races.of_rows(cells)
    time = next((c for c in found["time"] if table.iloc[:, c.position].notna().any()), found["time"][0])
    seconds, words = times.seconds(table, [time], race, hints, faults)
    status = statuses.stated(table, candidates(list(table.columns), (), hints).get("status", []), words, hints, faults)
    rows = runners.details(table, found, race, optional) | {"race": race, "time_s": seconds[0], "status": status}
    results = pd.DataFrame(rows, table.index, copy=False)
    if title.when and (titled or ("date" not in found and _are_of(title.when, results, listed))):
        for each in listed:
            each.when = title.when if each.when in title.when else each.when
    for each in listed if titled else ():
        each.within = title.within
    return Part(results, listed)


def _titles(name: str, cells: dict[str, Any], rows: int) -> Any:
    """Return the race [row] in a table with no column for it. Distances that differ are different races."""
    if not name:
        return cells["date"]
    codes, km = pd.factorize(cells.get("km", np.full(rows, np.nan)))
    names = [f"{name} {each:.3g} km" if len(km) > 1 and "date" not in cells else name for each in km]
    return pd.array([*names, name], dtype=TEXT).take(codes)


def _are_of(when: str, results: pd.DataFrame, listed: Sequence[Race]) -> bool:
    """Return whether the date in a table's name is that of all its races, and not of the day that it was saved."""
    if len(listed) > 1 and any(dates.split_name(race.title)[1] for race in listed):
        return False
    who = results["runner" if "runner" in results else "id"]
    return len(listed) == 1 or len(when) == 4 or who.duplicated().mean() < 0.1


def _holds_births(table: pd.DataFrame, column: Column) -> bool:
    """Return whether a column such as Year holds the runners' years of birth."""
    years = pd.to_numeric(table.iloc[:, column.position], errors="coerce") if len(column.header) < 6 else pd.Series()
    return years.nunique() > 1 and 1900 < years.min() < _FIRST_RACE_YEAR


def _wide(layout: Layout, title: Title, optional: Faults) -> Part:
    """Read a sheet with a row for each runner and a column for each race."""
    table, found, wide, hints, faults = layout
    same = np.zeros(len(table), np.intp)
    seconds, words = times.seconds(table, wide, same, hints, faults)
    year = title.when if len(title.when) == 4 else ""
    headers = named.labels(pd.Series([column.header for column in wide])).fillna("?")
    listed = [Race(header, dates.split_name(header, year)[1] or year, header) for header in headers]
    # A blank cell is no result. One is kept for a runner with none, so that the runner is accounted for.
    stated = ~np.isnan(seconds) | (words != statuses.UNSTATED)
    stated[0] |= np.isnan(seconds).all(axis=0)
    row, race = np.nonzero(stated.T)
    rows = {name: values.take(row) for name, values in runners.details(table, found, same, optional).items()}
    rows |= {"race": race, "time_s": seconds[race, row], "status": words[race, row]}
    return Part(pd.DataFrame(rows, table.index[row]), listed, wide=True)


def _index_names_runners(table: pd.DataFrame, hints: Hints) -> bool:
    """Return whether a frame has its runners in its index, as a pivoted one has."""
    found = columns.find(list(table.columns), hints)
    if "runner" in found or {"id", "time"} <= found.keys():
        return False
    all_times = all(dtype.kind in "fm" for dtype in table.dtypes)
    return bool(table.index.name or all_times or table.index.dtype.kind == "O")


class Reading(NamedTuple):
    """How a table was read: its `source`, its `rows`, what its `columns` were taken for, and the one `race` it is."""

    source: str
    rows: int
    columns: str
    race: str


def reading(layout: Layout, listed: Sequence[Race]) -> Reading:
    """Say which column was taken for what, and which race the table is if no column says so."""
    found = {
        role: each[:1] if role == "time" else each for role, each in layout.found.items() if "declared" not in role
    }
    read = ", ".join(f"{' and '.join(repr(c.header) for c in each)} as {role}" for role, each in found.items())
    race = ""
    if layout.wide:
        read += f", and {len(layout.wide)} columns as races: {', '.join(repr(c.header) for c in layout.wide[:50])}"
    elif "race" not in found and len(listed) == 1:
        race = repr(listed[0].title) + f", of {listed[0].when}" * bool(listed[0].when)
    return Reading(layout.faults.source, len(layout.table), read, race)
