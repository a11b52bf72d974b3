"""What in a club's table is a result of a race."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax.handicap.records.history import read_history
from fairjax.reading import format_duration

TRAPS = Path(__file__).parents[1] / "reading" / "files" / "traps"


def read(source, **columns):
    return read_history(source, hints=fj.Hints(columns=columns))


def races(source, **columns):
    return read(source, **columns).races["name"].tolist()


@pytest.fixture
def sheet():
    return fj.handicap.example_times(30, 3, turnout=1).pivot(index="runner", columns="race", values="time_s")


def written(sheet):
    return sheet.map(format_duration).reset_index()


def test_best_times_paces_and_handicaps_are_not_races():
    assert races(TRAPS / "club_extra_columns.csv") == ["Coast", "Hill", "Park"]


@pytest.mark.parametrize(
    "derive",
    [lambda s: s.mean(axis=1), lambda s: s["Race 3"] / 8, lambda s: s["Race 1"].max() + 60 - s["Race 1"]],
    ids=["mean", "pace", "start"],
)
def test_the_numbers_expose_them_under_any_header(sheet, derive):
    assert races(written(sheet.assign(Other=derive(sheet)))) == list(sheet)


@pytest.mark.parametrize("header", ["H'cap", "min/mile", "Start", "Est. time", "Allowance", "Season best"])
def test_headers_that_are_not_races(sheet, header):
    noisy = sheet["Race 1"] * np.exp(np.random.default_rng(0).normal(0, 0.03, len(sheet)))
    assert races(written(sheet.assign(**{header: noisy}))) == list(sheet)


def test_a_race_may_be_called_a_handicap_or_be_named_as_one(sheet):
    table = written(sheet).rename(columns={"Race 1": "Summer Handicap", "Race 2": "Best Western 10k"})
    assert races(table) == ["Summer Handicap", "Race 3"]
    assert len(races(table, race="Best Western 10k")) == 3


def test_a_time_marked_dnf_is_set_aside(sheet):
    history = read(TRAPS / "club_dnf_with_time.csv")
    assert history.rows["set_aside"] == {"did not finish": 1}
    entry = history.entries(pd.DataFrame({"runner": ["Runner 1"], "race": "Coast"}))[["runner", "race"]]
    assert (entry >= 0).all(axis=None)
    assert entry.merge(history.results).empty
    table = written(sheet)
    table.loc[0, "Race 2"], table.loc[1, "Race 2"] = "21:10 DNF", "marshal"
    assert read(table).rows["used"] == 88


def test_polish_names_come_through():
    names = read(TRAPS / "club_windows_1250.csv").runners["name"].tolist()
    assert names[:2] == ["Biegacz Łódź 1", "Biegaczka Świdnica 2"]


def test_a_copied_race_is_refused_before_sampling():
    with pytest.raises(fj.InputError, match=r'follows exactly.*model="published"'):
        fj.handicap.fit(TRAPS / "club_copied_race.csv")
    assert len(fj.handicap.fit(TRAPS / "club_copied_race.csv", "published").predict()) == 8


def test_minutes_taken_for_hours_are_undone(sheet):
    table = written(sheet.assign(**{"Race 1": sheet["Race 1"].where(sheet["Race 1"] % 2 > 0, 60 * sheet["Race 1"])}))
    np.testing.assert_array_equal(read(table).results, read(written(sheet)).results)
