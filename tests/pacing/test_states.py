"""Who is projected and counted, which race a file is, and whose standard is whose."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax.pacing import example_splits

TRAPS = Path(__file__).parents[1] / "reading" / "files" / "traps"
STOP = 4 * 3600


@pytest.fixture(scope="module")
def shipped():
    return fj.pacing.fit()


def with_dropouts(race, share=0.03):
    """Every so many runners stop after 15 km."""
    out = race.index % round(1 / share) == 0
    race.loc[out, "20km":] = np.nan
    return race, out


@pytest.mark.thorough
@pytest.mark.parametrize("method", ["default", "constant-pace"])
def test_those_out_of_the_race_have_no_time_and_never_qualify(method):
    table = fj.pacing.fit(method=method).project(TRAPS / "stopped_with_dropouts.csv", standards="boston-2014")
    assert table["state"].tolist()[:5] == ["dq", "dq", "dnf", "dns", "overdue"]
    assert table[["finish_s", "margin_s"]][:5].isna().all(axis=None)
    assert not (table["p_qualify"][:5] > 0).any()
    assert (table["note"][:5] != "").all()
    assert set(table["state"][5:]) == {"finished", "racing"}
    assert table["finish_s"][table["projected"]].min() > table["finish_s"][table["state"] == "finished"].max()
    counts = fj.pacing.count_qualifiers(table).loc["all"]
    assert counts["finishers"] + counts["projected"] == 55
    assert counts["qualified"] == (table["finish_s"][5:] <= 185 * 60).sum()


@pytest.mark.parametrize("stopped", ["4:00:00", None])
def test_unmarked_dropouts_are_overdue_in_a_stopped_race_and_a_finished_one(shipped, stopped):
    race, out = with_dropouts(example_splits(3000, seed=5, stopped=stopped))
    table = shipped.project(race)
    assert (table["state"][out] == "overdue").mean() > 0.95
    assert (table["state"][~out] == "overdue").mean() < 0.002
    assert not (table["lower_s"][table["projected"]] < STOP).any()


@pytest.mark.thorough
def test_dropouts_get_the_time_they_would_have_run_only_on_request(shipped):
    truth = example_splits(3000, seed=5)["42.195km"]
    race, out = with_dropouts(example_splits(3000, seed=5))
    table = shipped.project(race, dropouts=True, standards="boston-2014")
    assert truth.between(table["lower_s"], table["upper_s"])[out].mean() > 0.8
    assert fj.pacing.count_qualifiers(table).loc["all", "projected"] == 0


def test_splits_that_were_hidden_at_random_are_still_projected(shipped, caplog):
    race, hidden = with_dropouts(example_splits(2000, seed=5), share=0.25)
    assert shipped.project(race)["projected"][hidden].all()
    assert "do not stop at any one moment" in caplog.text


def test_late_waves_are_not_overdue(shipped):
    race = example_splits(4000, seed=6)
    mats = race.filter(regex="km$")
    for clock in (2 * 3600, 4 * 3600):
        shown = mats.where(mats.le(clock - np.resize([0, 600, 1500, 2700], len(race)), axis=0))
        assert (shipped.project(shown)["state"] == "overdue").mean() < 0.002


def test_one_whom_the_finish_has_not_seen_finishes_later(shipped):
    splits = {"10km": "50:00", "20km": "1:40:00", "30km": "2:30:00", "35km": "2:55:00"}
    free, late = shipped.project_one(splits), shipped.project_one(splits, at="3:45:00", target="3:44:00")
    assert free["finish_s"] < 3.75 * 3600 < late["lower_s"] < late["finish_s"] < late["upper_s"]
    assert (late["p_target"], late["overdue"]) == (0, False)
    assert shipped.project_one(splits, at="5:00:00")["overdue"]


def test_repeated_rows_count_once(shipped):
    race = example_splits(500, seed=7, stopped="3:30:00")
    once, twice = (shipped.project(rows, standards="boston-2014") for rows in (race, pd.concat([race, race])))
    pd.testing.assert_frame_equal(*map(fj.pacing.count_qualifiers, (once, twice)), rtol=0.01)
    assert fj.pacing.fit(pd.concat([example_splits(100)] * 2), "linear").spec["rows"]["used"] == 100


def test_londons_dropouts(shipped, data_folder):
    race = pd.read_csv(data_folder / "splits" / "london_2018.csv.gz").drop(columns=["status", "sex", "age"])
    finisher, stopped = race["42.195km"].notna(), race.where(race <= STOP)
    table = shipped.project(stopped)
    assert (table["state"][finisher] == "overdue").mean() < 0.001
    assert finisher[table[table["projected"]].nsmallest(100, "finish_s").index].sum() >= 90
    assert table["lower_s"][table["projected"]].min() >= STOP
    miles = shipped.project(stopped.rename(columns=lambda name: f"{float(name[:-2]) / 1.609344:.1f}mi"))
    pd.testing.assert_series_equal(miles["finish_s"], table["finish_s"])


def test_halfway_lies_where_the_times_put_it():
    splits = fj.reading.read_splits(TRAPS / "live_half_marathon.csv", None, fj.Hints())
    assert splits.km.tolist() == [5, 10, 21.0975 / 2, 15]
    table = fj.pacing.fitting.without_history(splits).project(splits)
    np.testing.assert_allclose(table["finish_s"], splits.seconds[-1] * 21.0975 / 15, rtol=0.06)
    with pytest.raises(fj.InputError, match="cannot speak for one over 21"):
        fj.pacing.fit().project(TRAPS / "live_half_marathon.csv")


def test_a_live_files_last_column_need_not_be_the_finish():
    def length(frame):
        return fj.pacing.fitting.without_history(fj.reading.read_splits(frame, None, fj.Hints())).length

    live = example_splits(500, stopped="1:45:00").loc[:, :"21.0975km"]
    with pytest.raises(fj.InputError, match=r"may or may not be the finish.*distance="):
        length(live)
    assert length(live.rename(columns={"21.0975km": "Half"})) == 42.195
    assert length(live.assign(status=np.where(live["21.0975km"].notna(), "finished", ""))) == 21.0975
    assert length(example_splits(500).loc[:, :"21.0975km"]) == 21.0975


def finishers(times, **columns):
    seconds = [fj.reading.parse_duration(time) for time in times]
    return pd.DataFrame({"sex": "M", **columns, "21.0975km": np.divide(seconds, 2), "42.195km": seconds})


@pytest.mark.parametrize(
    ("year", "minutes"),
    [(2014, [185, 235, 215]), (2020, [180, 230, 210]), (2025, [180, 230, 210]), (2026, [175, 230, 205])],
)
def test_bostons_tables(shipped, year, minutes):
    runners = finishers(["3:00:00"] * 3, age=[25, 61, 25]).assign(sex=["M", "M", "F"])
    assert (shipped.project(runners, standards=f"boston-{year}")["standard_s"] / 60).tolist() == minutes


def test_an_unknown_birthday_gives_an_interval_of_chances(shipped):
    runners = finishers(["2:58:00", "2:58:00", "2:50:00", "2:58:00"], age=[34, 30, 34, 36])
    table = shipped.project(runners, standards="boston-2026", race_date="2025-10-12")
    # A man of 34 is 35 by 20 April if his birthday falls in those 190 days.
    np.testing.assert_allclose(table["p_qualify"], [190 / 365.25, 0, 1, 1], atol=1e-3)
    assert table[["p_qualify_lower", "p_qualify_upper"]].to_numpy().tolist() == [[0, 1], [0, 0], [1, 1], [1, 1]]
    assert table["p_accepted"].tolist() == [0, 0, 1, 0]
    counts = fj.pacing.count_qualifiers(table).loc["all"]
    assert counts[["qualified", "may_qualify", "accepted"]].tolist() == [2, 1, 1]
    assert shipped.project(runners, standards="boston-2027", margin="1:30")["p_accepted"].tolist()[1:] == [0, 1, 1]


@pytest.mark.parametrize(
    "born", [["1991-04-20", "1991-04-21"], ["20/04/1991", "21/04/1991"], ["4/20/1991", "4/21/1991"]]
)
def test_a_birthday_settles_it(shipped, born):
    table = shipped.project(finishers(["2:58:00"] * 2, age=34, DOB=born), standards="boston-2026")
    assert table["standard"].tolist() == ["M 35-39", "M 18-34"]
    assert table["p_qualify_lower"].tolist() == table["p_qualify_upper"].tolist() == [1, 0]


@pytest.mark.thorough
def test_the_chances_match_simulated_birthdays(shipped):
    race, random = example_splits(4000, seed=8), np.random.default_rng(0)
    table = shipped.project(
        example_splits(4000, seed=8, stopped="3:00:00"), standards="boston-2026", race_date="2025-01-19"
    )
    later = np.floor(race["age"].to_numpy() + random.random((200, 4000)) + 456 / 365.25)
    minutes = np.take([175, 180, 185, 195, 200, 210, 230, 245, 260], np.searchsorted(range(35, 71, 5), later, "right"))
    made = race["42.195km"].to_numpy() <= 60 * (minutes + 30 * (race["sex"] == "F").to_numpy())
    done = (table["state"] == "finished").to_numpy()
    assert table["p_qualify"][done].sum() == pytest.approx(made.mean(axis=0)[done].sum(), abs=0.5)
    assert table["p_qualify"].sum() == pytest.approx(made.mean(axis=0).sum(), rel=0.08)
    assert table["p_qualify"].between(table["p_qualify_lower"] - 1e-4, table["p_qualify_upper"] + 1e-4).all()


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d-%b-%y", "%d.%m.%Y", "%B %d, %Y"])
def test_birth_dates_in_any_form_and_an_odd_one_costs_its_row(shipped, caplog, form):
    born = pd.Series(pd.date_range("1991-04-01", periods=40))
    runners = finishers(["2:58:00"] * 41, DOB=[*born.dt.strftime(form), "soon"])
    table = shipped.project(runners, standards="boston-2026")
    assert table["p_qualify"].tolist()[:40] == [1] * 20 + [0] * 20
    assert "row 40 (1 in all): 'soon' is not a date" in caplog.text


def test_a_finish_that_cannot_be_right_or_read_neither_qualifies_nor_is_projected(shipped):
    race = example_splits(200, seed=9, stopped="4:00:00").astype({"42.195km": object}).assign(status="")
    first, second, third = race.index[race["42.195km"].notna()][:3]
    race.loc[first, "42.195km"], race.loc[second, "42.195km"] = 214, "3:2O:11"
    race.loc[third, "status"] = "Disqualified (cut the course)"
    table = shipped.project(race, standards="boston-2026").loc[[first, second, third]]
    assert table["state"].tolist() == ["finished", "finished", "dq"]
    assert not (table["projected"] | (table["p_qualify"] > 0)).any()


def test_a_stated_stop_is_the_guns_time_and_never_a_time_of_day(shipped):
    mats = example_splits(4000, seed=6).filter(regex="km$")
    shown = mats.where(mats.le(3.5 * 3600 - np.linspace(0, 2700, len(mats)), axis=0))
    assert (shipped.project(shown, at="3:30:00")["state"] == "overdue").mean() < 0.002
    with pytest.raises(fj.InputError, match="not as a time of day"):
        shipped.project(shown, at="13:30:00")
