"""What in a club's table is a result of a race."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax.reading import format_duration

TRAPS = Path(__file__).parents[1] / "reading" / "files" / "traps"


def fit(source, **columns):
    return fj.handicap.fit(source, "published", hints=fj.Hints(columns=columns))


@pytest.fixture
def sheet():
    return fj.handicap.example_times(30, 3, turnout=1).pivot(index="runner", columns="race", values="time_s")


def written(sheet):
    return sheet.map(format_duration).reset_index()


def test_best_times_paces_and_handicaps_are_not_races():
    assert fit(TRAPS / "club_extra_columns.csv").coords["race"] == ["Coast", "Hill", "Park"]


@pytest.mark.parametrize(
    "derive",
    [lambda s: s.mean(axis=1), lambda s: s["Race 3"] / 8, lambda s: s["Race 1"].max() + 60 - s["Race 1"]],
    ids=["mean", "pace", "start"],
)
def test_the_numbers_expose_them_under_any_header(sheet, derive):
    assert fit(written(sheet.assign(Other=derive(sheet)))).coords["race"] == list(sheet)


@pytest.mark.parametrize("header", ["H'cap", "min/mile", "Start", "Est. time", "Allowance", "Season best"])
def test_headers_that_are_not_races(sheet, header):
    noisy = sheet["Race 1"] * np.exp(np.random.default_rng(0).normal(0, 0.03, len(sheet)))
    assert fit(written(sheet.assign(**{header: noisy}))).coords["race"] == list(sheet)


def test_a_race_may_be_called_a_handicap_or_be_named_as_one(sheet):
    table = written(sheet).rename(columns={"Race 1": "Summer Handicap", "Race 2": "Best Western 10k"})
    assert fit(table).coords["race"] == ["Summer Handicap", "Race 3"]
    assert len(fit(table, race="Best Western 10k").coords["race"]) == 3


def test_a_time_marked_dnf_is_set_aside(sheet):
    fitted = fit(TRAPS / "club_dnf_with_time.csv")
    assert fitted.spec["rows"]["set_aside"] == {"did not finish": 1}
    assert np.isnan(fitted.predict().query("runner == 'Runner 1' and race == 'Coast'")["time_s"].item())
    table = written(sheet)
    table.loc[0, "Race 2"], table.loc[1, "Race 2"] = "21:10 DNF", "marshal"
    assert fit(table).spec["rows"]["used"] == 88


def test_polish_names_come_through():
    assert fit(TRAPS / "club_windows_1250.csv").coords["runner"][:2] == ["Biegacz Łódź 1", "Biegaczka Świdnica 2"]


def test_a_copied_race_is_refused_before_sampling():
    with pytest.raises(fj.InputError, match=r'follows exactly.*model="published"'):
        fj.handicap.fit(TRAPS / "club_copied_race.csv")
    assert len(fit(TRAPS / "club_copied_race.csv").predict()) == 8


def test_minutes_taken_for_hours_are_undone(sheet):
    table = written(sheet.assign(**{"Race 1": sheet["Race 1"].where(sheet["Race 1"] % 2 > 0, 60 * sheet["Race 1"])}))
    np.testing.assert_array_equal(fit(table).results.seconds, fit(written(sheet)).results.seconds)


def test_every_clash_of_names_is_listed():
    times = fj.handicap.example_times(10, 3, turnout=1)
    with pytest.raises(fj.InputError, match=r"'Runner 1' has more than one.*'Runner 2' has more than one"):
        fit(pd.concat([times, times.iloc[[0, 3]].assign(time_s=2000.0)]))
