"""The table of a club's races: which are the same, and their labels, years and courses."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.reading.cells import dates, vocabulary
from fairjax.reading.club.races import Race
from fairjax.reading.tables import named
from fairjax.strings import TEXT

# `title` and `when` are the name and the date as they were typed. `dated` says whether `year` is the race's own.
TEXTS = ("name", "event", "date", "title", "when")
NUMBERS = {"year": 0.0, "km": np.nan, "climb_m": np.nan, "dated": False}
_ORDER = ("name", "event", "year", "date", "km", "climb_m", "dated", "title", "when")
_SLOWEST_KMH, _FASTEST_KMH, _LONGEST_KM = 0.3, 60, 10_000
_STEEPEST_M_PER_KM, _HIGHEST_M = 1000, 100_000


def table(name: Sequence[str], **columns: Any) -> pd.DataFrame:
    """Return the table of the races with these labels. Other columns that are not given follow from the labels."""
    columns = {"name": name, "title": name, "date": [""] * len(name), "when": [""] * len(name)} | columns
    columns["event"] = columns["event"] if "event" in columns else events([Race(each, "", each) for each in name], ())
    texts = {column: pd.array(columns[column], TEXT) for column in TEXTS}
    numbers = {c: np.asarray(columns.get(c, [fill] * len(name)), type(fill)) for c, fill in NUMBERS.items()}
    return pd.DataFrame({column: (texts | numbers)[column] for column in _ORDER}, copy=False)


def find(races: Sequence[Race], held: pd.DataFrame) -> Integers:
    """Return the number of the held race with each one's name and date, or -1. With no date, its label must match."""
    known: dict[tuple[str, str], int] = {}
    columns = (held[column].tolist() for column in ("name", "title", "date", "when"))
    for number, (label, title, date, when) in enumerate(zip(*columns, strict=True)):
        known[named.key(label), ""] = number
        for day in filter(None, (date, named.key(when))):
            known[named.key(title), day] = known[named.key(label), day] = number

    def number_of(race: Race) -> int:
        title, day = race.identity
        # A fit that was saved without dates has them only in its labels.
        tries = [(title, day), (title, named.key(race.when)), (named.key(f"{race.title} {race.when}"), "")]
        return next((known[each] for each in tries if each in known), -1)

    return np.array([*map(number_of, races)], np.intp)


def events(races: Sequence[Race], known: Iterable[str]) -> list[str]:
    """Return each race's event, which is spelt as it first was, or as among those `known`."""
    spellings = {_event_key(event): event for event in set(known)}
    # A title may have the day and the month, where the year came from the name of its workbook or folder.
    # Races that are named by nothing but their dates are runnings of one event, which has no name.
    found = [race.event or dates.split_name(race.title, race.when.partition(" ")[2])[0] for race in races]
    return [spellings.setdefault(_event_key(event), event) for event in found]


def years(races: Sequence[Race], held: pd.DataFrame) -> tuple[Floats, float]:
    """Return a year for each race, and the year that held races move to if these are the first with dates, or zero.

    A race with no date gets the median year or, if it is added to dated races, the latest.
    """
    own = np.array([race.year for race in races], float)
    if held["dated"].any():
        return np.where(np.isnan(own), np.fmax.reduce(own, initial=held["year"].max()), own), 0.0
    median = 0.0 if np.isnan(own).all() else float(np.nanmedian(own))
    return np.where(np.isnan(own), median, own), median


def appended(held: pd.DataFrame, races: Sequence[Race], year: Floats, median_s: Floats) -> pd.DataFrame:
    """Return the held races and then these, given the `year` and the median time of each."""
    km, climb = (np.array([getattr(race, column) for race in races], float) for column in ("km", "climb_m"))
    km, climb = possible(km, climb, median_s)
    for column, values in (("km", km), ("climb_m", climb)):
        pairs = zip(races, values, strict=True)
        if wrong := [race for race, value in pairs if np.isnan(value) and not np.isnan(getattr(race, column))]:
            listed = ", ".join(f"{getattr(race, column):g} in {race.label!r}" for race in wrong[:5])
            logging.getLogger("fairjax").warning(
                "An impossible %s is taken as unknown (%s in all): %s.", column, len(wrong), listed
            )
    new: dict[str, Any] = {"name": _labels(races, held), "event": events(races, held["event"].tolist()), "year": year}
    new |= {column: [getattr(race, column) for race in races] for column in ("date", "title", "when")}
    new |= {"km": km, "climb_m": climb, "dated": [not np.isnan(race.year) for race in races]}
    columns: dict[str, Any] = {column: [*held[column].tolist(), *values] for column, values in new.items()}
    event = pd.factorize(np.array(columns["event"], object))[0]
    for column in ("km", "climb_m"):
        values = pd.Series(columns[column], dtype=float)
        if 0 < values.count() < len(values):
            columns[column] = values.fillna(values.groupby(event).transform("median")).to_numpy()
    return table(**columns)


def possible(km: Floats, climb_m: Floats, seconds: Any = np.nan) -> tuple[Floats, Floats]:
    """Return distances and climbs, with NaN for those that no course has, or none that takes these `seconds`."""
    speed = 3600 * km / seconds
    km = np.where((km <= 0) | (km > _LONGEST_KM) | (speed < _SLOWEST_KMH) | (speed > _FASTEST_KMH), np.nan, km)
    return km, np.where((climb_m < 0) | (climb_m > np.fmin(_STEEPEST_M_PER_KM * km, _HIGHEST_M)), np.nan, climb_m)


def _labels(races: Sequence[Race], held: pd.DataFrame) -> list[str]:
    """Return a label for each new race that no other has. Runnings of one race are told apart by their dates."""
    shared = Counter(map(named.key, [*held["title"].tolist(), *(race.title for race in races)]))
    labels = [
        f"{race.title} {race.when}" if shared[named.key(race.title)] > 1 and race.when not in race.label else race.label
        for race in races
    ]
    return unique(labels, held["name"].tolist())


def unique(labels: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Return the labels, with a number after each that is `taken` or that came before."""
    seen, found = set(taken), []
    for label in labels:
        number, numbered = 1, label
        while numbered in seen:
            numbered = f"{label} ({(number := number + 1)})"
        seen.add(numbered)
        found.append(numbered)
    return found


def _event_key(event: str) -> str:
    return vocabulary.plain(event) or event
