"""Forecasts for the entrants of races to come, whether they have earlier results or are newcomers."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.handicap import declared, slow_runs
from fairjax.handicap.design import is_female
from fairjax.handicap.forecasts import Forecast
from fairjax.handicap.form import Form
from fairjax.handicap.tables import LIMITS, UNLINKED, Tables
from fairjax.handicap.terms import Course, Starts
from fairjax.strings import TEXT

# A coming race's level is measured from those of about the last this many years.
_RECENT_YEARS = 0.5


class Field(NamedTuple):
    """The entrants' forecasts. All are [entry].

    Attributes:
        forecast: Given the level of the race. It is NaN for one whom the model cannot place.
        race_variance: The variance of that level, in log time.
        informed: Whether anything is known by which to compare the entrant with the others.
        slow_runs: How many of their last few runs were far slower than their form.
        note: What to know of the forecast.
    """

    forecast: Forecast
    race_variance: Floats
    informed: Any
    slow_runs: Integers
    note: pd.Series


def forecast(tables: Tables, entries: pd.DataFrame, shift: float | None = None, count_slow: bool = True) -> Field:
    """Forecast the rows of `History.entries`.

    Args:
        tables: The fit.
        entries: The entrants and their races.
        shift: What to add to all log times to put the race at a level that is known.
        count_slow: Whether recent runs that were far slower than form have their say in it.
    """
    entries = _with_courses(tables, entries)
    runner, race = entries["runner"].to_numpy(), entries["race"].to_numpy()
    flagged = slow_runs.find(tables, runner)
    estimates = (tables if count_slow else slow_runs.without(tables, flagged)).estimates
    known, course = runner >= 0, Course.of(entries["km"], entries["climb_m"])
    main = tables.main_group(runner)
    linked = known & (tables.linked[0][runner] == np.where(race < 0, main, tables.linked[1][race]))
    notes = [entries["note"], np.where(known & ~linked, UNLINKED, "")]

    if isinstance(estimates, Form):
        found, race_variance = _by_form(tables, estimates, entries, course)
        unsized = (race < 0) & ~entries["event"].isin(tables.design.events[1]).to_numpy()
        unsized &= np.isnan(course.distance - tables.design.typical.distance)
    else:
        found, race_variance, unsized = np.full((3, len(race)), np.nan), np.where(race < 0, np.nan, 0), race < 0
        own = np.where(race < 0, len(tables.linked[1]) + main, race)[linked]
        found[:, linked] = estimates.of_runners(runner[linked], 0 * own, course.take(linked), own, tables.typical)
    if shift is not None:
        found[0], race_variance, unsized = found[0] + shift, np.zeros(len(race)), np.zeros(len(race), bool)

    placed = np.zeros(len(race), bool)
    if isinstance(estimates, Form):
        placed, remarks = _place_newcomers(tables, entries, Forecast(*found), race_variance)
        notes += remarks
    slow = np.where(known, np.bincount(tables.design.runner[flagged], minlength=len(tables.linked[0]))[runner], 0)
    remark = f"of the last {slow_runs.RECENT} runs far slower than form" + ", and not counted" * (not count_slow)
    unmeasured = (race < 0) & np.isfinite(course.distance) & np.isnan(tables.design.typical.distance) & (shift is None)
    notes += [
        np.array(["", *(f"{count + 1} {remark}" for count in range(slow_runs.RECENT))])[slow],
        np.select(
            [unsized, unmeasured],
            [
                "the course is not known, so this is for a typical race",
                "this is for the usual course, of unknown length",
            ],
            "",
        ),
    ]
    return Field(Forecast(*found), race_variance, linked | placed, slow, _joined(notes))


def _place_newcomers(
    tables: Tables, entries: pd.DataFrame, found: Forecast, race_variance: Floats
) -> tuple[Any, list[Any]]:
    """Overwrite newcomers' forecasts with what they declare. Return who is placed [entry], and notes on how."""
    new, usual = entries["runner"].to_numpy() < 0, tables.usual(found)
    mean, variance, slip = declared.implied(entries, usual, found.variance, race_variance)
    by_time = new & np.isfinite(mean) & ~slip
    found.mean[by_time] += (mean - usual)[by_time]
    found.variance[by_time] = variance[by_time]
    by_kind = new & ((entries["sex"] != "") | entries["age"].notna()).to_numpy()
    unused = new & entries["declared_s"].notna().to_numpy() & ~by_time
    reason = np.where(slip, "cannot be right for this race, and is not used", "needs the race's distance")
    return by_time | by_kind, [
        np.select([by_time, by_kind], ["placed by the declared time", "placed by sex and age"], ""),
        np.where(unused, "the declared time " + reason, ""),
    ]


def predictions(tables: Tables, entries: pd.DataFrame, level: float) -> pd.DataFrame:
    """Give the table of `HandicapFit.predict` for the rows of `History.entries`."""
    found, race_variance, *_, note = forecast(tables, entries)
    overall = found._replace(variance=found.variance + race_variance)
    limits = np.exp([*tables.estimates.limits(found, level), *tables.estimates.limits(overall, level)[1:]]).round(1)
    columns = {"runner": entries["name"], "race": entries["race_name"]}
    columns |= dict(zip((*LIMITS, "overall_lower_s", "overall_upper_s"), limits, strict=True))
    return pd.DataFrame(columns | {"races": results_held(tables, entries), "note": note})


def results_held(tables: Tables, entries: pd.DataFrame) -> Integers:
    """Return how many results each entrant has [entry]."""
    return np.where(entries["runner"] < 0, 0, tables.design.counts[entries["runner"]])


def _with_courses(tables: Tables, entries: pd.DataFrame) -> pd.DataFrame:
    """Fill in what entries leave out of their race: from its other entries, its fitted race, or its event's last."""
    races, events, measures = tables.history.races, tables.design.events[1], ["km", "climb_m"]
    entries = entries.reset_index(drop=True)
    if len(events) == 1:
        unnamed = (entries["event"] == "") | (events[0] == "")
        entries["event"] = entries["event"].mask(unnamed & (entries["race"] < 0), events[0])
    given = entries[measures].assign(event=entries["event"].where(entries["event"].isin(events)))
    given = given.fillna(given.groupby([entries[name] for name in declared.RACE[:3]], dropna=False).transform("first"))
    entries = entries.assign(**given.fillna({"event": entries["event"]}))
    if not isinstance(tables.estimates, Form):  # with no model of events, the last running stands for the next
        latest = races.sort_values("year", kind="stable").reset_index().groupby("event")["index"].last()
        entries["race"] = entries["race"].mask(entries["race"] < 0, entries["event"].map(latest).fillna(-1).astype(int))
    own = races[measures].reindex(entries["race"]).set_axis(entries.index)
    last = races.sort_values("year").groupby("event")[measures].last().reindex(entries["event"]).set_axis(entries.index)
    # A climb belongs to the distance that it was given with.
    usual = own.fillna(last)
    km = entries["km"].fillna(usual["km"])
    year = entries["year"].fillna(tables.now) if tables.drifts else tables.now
    return entries.assign(km=km, climb_m=entries["climb_m"].fillna(usual["climb_m"] * km / usual["km"]), year=year)


def _by_form(tables: Tables, form: Form, entries: pd.DataFrame, course: Course) -> tuple[Floats, Floats]:
    """Return the three parts of a forecast [3, entry] from the default model, and the variance of each race's level."""
    design, (runner, race, year) = tables.design, (entries[name].to_numpy() for name in ("runner", "race", "year"))
    recent = design.fields * np.exp((tables.history.races["year"].to_numpy() - tables.now) / _RECENT_YEARS)
    mix, known, new = (recent / recent.sum())[:, None], runner >= 0, race < 0
    race = np.where(new, len(recent), race)

    found, race_variance = np.empty((3, len(race))), np.zeros(len(race))
    found[:, known] = form.of_runners(runner[known], year[known], course.take(known), race[known], mix)
    earlier = np.full(len(race), 0 if design.dated else np.nan)
    female, age, own = is_female(entries["sex"])[~known], entries["age"].to_numpy()[~known], course.take(~known)
    found[:, ~known] = form.of_newcomers(Starts(female, age, earlier[~known], own, own), race[~known], mix)
    event = design.events[1].get_indexer(entries["event"])
    level, race_variance[new] = form.of_new_races(course.take(new), event[new], mix[:, 0])
    found[0, new] += level
    return found, race_variance


def _joined(notes: list[Any]) -> pd.Series:
    """Join each entry's notes with semicolons."""
    joined = pd.Series(notes[0], dtype=TEXT)
    for note in notes[1:]:
        joined += np.where((joined != "") & (note != ""), "; ", "") + note
    return joined
