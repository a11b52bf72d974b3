"""The races in a club's tables: their names, dates and courses."""

import dataclasses
import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.reading.cells import courses, dates
from fairjax.reading.club import columns
from fairjax.reading.club.columns import Found
from fairjax.reading.faults import Faults
from fairjax.reading.tables import named

_log = logging.getLogger("fairjax")


@dataclasses.dataclass
class Race:
    """One running of a race.

    Attributes:
        title: Its name as typed, which other runnings may share.
        when: Its date as typed.
        label: What to call it, which is the title with the date if its table has several runnings of some race.
        event: The course, if a column gives it.
        within: If a sheet's or file's name is the title, the name of the workbook or folder that holds it.
        year, date: What `settle_dates` makes of `when`.
    """

    title: str
    when: str
    label: str
    event: str = ""
    km: float = math.nan
    climb_m: float = math.nan
    within: str = ""
    year: float = math.nan
    date: str = ""

    @property
    def identity(self) -> tuple[str, str]:
        """What the rows of one running share, in whichever table they are."""
        return named.key(self.title), self.date or named.key(self.when)


def per_row(table: pd.DataFrame, found: Found, faults: Faults) -> dict[str, Any]:
    """Return arrays [row] of the `race`, `date`, `event`, `km` and `climb_m`, less those that the table lacks."""
    cells: dict[str, Any] = {
        role: columns.texts(table, found[role]) for role in ("race", "date", "event") if role in found
    }
    for role, name, parse in (("distance", "km", courses.kilometres), ("climb", "climb_m", courses.climb)):
        if role in found:
            cells[name] = parse(table.iloc[:, found[role][0].position], found[role][0], faults)
    return cells


def of_rows(cells: dict[str, Any]) -> tuple[Integers, list[Race]]:
    """Return the number of each row's race, or -1 if it has no name, and the races. `cells` are from `per_row`."""
    name, titles = pd.factorize(cells["race"])
    day, days = pd.factorize(cells["date"]) if "date" in cells else (np.full(len(name), -1), [])
    titles, days = list(titles), [*days, ""]
    codes, pairs = pd.factorize(name * len(days) + day % len(days))
    runnings = [(titles[pair // len(days)], days[pair % len(days)]) if pair >= 0 else ("", "") for pair in pairs]
    shared = {title: set[str]() for title in map(named.key, ["", *titles])}
    dated = {title: shared[named.key(title)] for title in ["", *titles]}
    for title, when in runnings:
        dated[title] |= {when} - {""}
    several = any(len(whens) > 1 for whens in dated.values())
    # A date may be typed on a race's first row alone.
    runnings = [(title, min(dated[title]) if len(dated[title]) == 1 else when) for title, when in runnings]
    numbers = {running: i for i, running in enumerate(dict.fromkeys(each for each in runnings if each[0]))}
    race = np.array([numbers.get(running, -1) for running in runnings], np.intp)[codes]
    races = [Race(title, when, f"{title} {when}".strip() if several else title) for title, when in numbers]
    for field in cells.keys() & {"event", "km", "climb_m"}:
        grouped = pd.Series(cells[field]).groupby(race)
        for number, value in (grouped.first() if field == "event" else grouped.median()).dropna().items():
            if number >= 0:
                setattr(races[number], field, value)
    return race, races


def settle_dates(tables: Sequence[Sequence[Race]], order: bool | None, source: str) -> list[str]:
    """Set each race's `year` and `date`, and return cautions.

    A table's own dates say whether the day comes first, and otherwise the `order` from `dates.day_first` does.
    """
    unsettled, unread = [], []
    for races in tables:
        own = dates.day_first(race.when for race in races)
        for race in races:
            race.year, race.date = dates.when(race.when, order if own is None else own)
            if race.when and math.isnan(race.year):
                unread.append(race.when)
                race.year = dates.when(dates.split_name(race.when)[1], None).year
            elif not race.date and dates.is_ambiguous(race.when):
                unsettled.append(race.when)
    if unread:
        listed = ", ".join(map(repr, list(dict.fromkeys(unread))[:5]))
        _log.warning("%s: could not read the date in %s. Write it as 2024-04-15, or as a year.", source, listed)
    return [
        f"Nothing shows whether the day or the month comes first in dates such as {when!r}, so only their year is "
        "used. Write them as 2024-04-15."
        for when in unsettled[:1]
    ]


def merged(races: Sequence[Race]) -> tuple[Integers, list[Race]]:
    """Return a number for each race, which is the same for one running in several tables, and the distinct races."""
    # Sheets of one name in two workbooks are two races, unless they are of one day.
    holders = Counter(identity for identity, _ in {(race.identity, race.within) for race in races if race.within})
    numbers, distinct, codes = dict[tuple[str, str], int](), list[Race](), []
    for race in races:
        if race.within and not race.date and holders[race.identity] > 1:
            title = f"{race.within} {race.title}"
            race = dataclasses.replace(race, title=title, label=title)
        codes.append(number := numbers.setdefault(race.identity, len(distinct)))
        if number == len(distinct):
            distinct.append(race)
        first = distinct[number]
        first.event = first.event or race.event
        first.km = race.km if math.isnan(first.km) else first.km
        first.climb_m = race.climb_m if math.isnan(first.climb_m) else first.climb_m
    return np.array(codes, np.intp), distinct
