"""Triathlons, and what athletes' earlier races add to any race."""

import numpy as np
import pandas as pd
import pytest

import fairjax as fj

HALF = {"swim": "1.9km", "bike": "90km", "run": "21.1km"}
AFTER_BIKE = dict.fromkeys(["t2", "run 10.55km", "run"], np.nan)


@pytest.fixture(scope="module")
def triathlon():
    return fj.pacing.example_triathlon(1000, seed=4)


def errors(table, real):
    return (table["finish_s"] - real).abs()[table["projected"]]


def coverage(table, real):
    return ((table["lower_s"] <= real) & (real <= table["upper_s"]))[table["projected"] & real.notna()].mean()


@pytest.mark.parametrize("stopped", ["1:30:00", "3:00:00", "5:00:00"])
def test_a_triathlon_is_covered_from_early_on(half, triathlon, stopped):
    table = half.project(fj.pacing.example_triathlon(1000, seed=4, stopped=stopped)[0])
    assert table["projected"].sum() > 850
    assert 0.85 < coverage(table, triathlon[0]["run"]) < 0.99
    assert table["p_finish"].dropna().between(0, 1).all()


def test_earlier_races_sharpen_a_triathlon_and_cost_the_others_nothing(half, triathlon):
    race, earlier = triathlon
    today = pd.concat([race[:600].assign(**AFTER_BIKE), race[600:]])
    known = race["athlete"].isin(earlier["athlete"])
    alone, helped = (
        errors(half.project(today, careers=each), race["run"]).groupby(known).mean() for each in (None, earlier)
    )
    assert helped[True] < 0.85 * alone[True]
    assert helped[False] < 1.02 * alone[False]


def test_careers_that_hold_todays_race_do_not_give_it_away(half, triathlon):
    race, earlier = triathlon
    own = race[["swim", "t1", "bike", "t2", "run"]].diff(axis=1).assign(swim=race["swim"]).add_suffix("_s")
    own = own.assign(athlete=race["athlete"], race="Today", date="2026-06-01", format="half", status="finished")
    today, own = race.assign(**AFTER_BIKE), own.assign(total_s=race["run"]).dropna()
    others = own.assign(run_s=own["run_s"].to_numpy()[::-1])
    others["total_s"] += others["run_s"] - own["run_s"]
    found, expected = (half.project(today, careers=pd.concat([earlier, each])) for each in (own, others))
    assert (found["finish_s"] - expected["finish_s"]).abs().mean() < 30


def test_an_entry_list_is_projected_before_the_start(half, triathlon):
    race, earlier = triathlon
    table = half.project(race[["athlete", "sex", "age"]], careers=earlier)
    assert (table["projected"] == race["athlete"].isin(earlier["athlete"])).all()
    assert np.corrcoef(table.assign(real=race["run"])[["finish_s", "real"]].dropna().T)[0, 1] > 0.8
    assert coverage(table, race["run"]) > 0.85


@pytest.mark.thorough
@pytest.mark.parametrize("saved", [False, True])
def test_earlier_runs_or_a_handicap_fit_sharpen_a_marathon(default, saved):
    race, random = fj.pacing.example_splits(600, seed=8), np.random.default_rng(0)
    race["name"], real = [f"Runner {number}" for number in race.index], race["42.195km"]
    earlier = pd.concat(
        pd.DataFrame({"name": race["name"], "race": f"Half {year}", "date": f"{year}-03-01", "km": 21.1})[:400].assign(
            time_s=(real / 2.15 * random.lognormal(0, 0.03, len(race))).round()
        )
        for year in (2024, 2025, 2026)
    )
    today = race.assign(**dict.fromkeys(race.loc[:, "15km":"42.195km"], np.nan))
    helped = default.project(today, careers=fj.handicap.fit(earlier) if saved else earlier)
    alone = default.project(today)
    assert errors(helped, real)[:400].mean() < 0.92 * errors(alone, real)[:400].mean()
    assert coverage(helped, real) > 0.85
    np.testing.assert_allclose(helped["finish_s"][400:], alone["finish_s"][400:], atol=1)


@pytest.mark.thorough
def test_a_duathlon_borrows_the_triathlons_fit(triathlon):
    race = (
        triathlon[0][["swim", "t1", "bike", "t2", "run"]]
        .mul(0.5)
        .round()
        .rename(columns={"swim": "run1", "run": "run2"})
    )
    fit = fj.pacing.fit(distances={"run1": "4km", "bike": "45km", "run2": "10.5km"})
    table = fit.project(race.where(race < 7000))
    assert coverage(table, race["run2"]) > 0.85
    assert table["p_finish"].isna().all()


@pytest.mark.thorough
def test_a_missed_transition_loses_nobody(half):
    today = fj.pacing.example_triathlon(400, stopped="5:00:00")[0][["swim", "t1", "bike", "t2", "run"]]
    own = today.diff(axis=1).assign(swim=today["swim"]).add_suffix("_s")
    whole, missed = (half.project(each) for each in (own, own.assign(t1_s=own["t1_s"].mask(own.index % 8 == 0))))
    further = own["bike_s"].notna()
    assert (missed["state"] == whole["state"])[further].all()
    assert (missed["finish_s"] - whole["finish_s"])[further].abs().mean() < 60


def test_a_full_triathlon_is_not_taken_for_a_half(half, triathlon):
    with pytest.raises(fj.InputError, match="times as long as usual over such a swim"):
        half.project((triathlon[0][["swim", "t1"]] * 2.2).round())


def test_a_running_entry_list_is_projected_before_the_start(default):
    earlier = pd.DataFrame({"name": ["Runner 1", "Runner 2"], "km": 21.1, "time": ["1:30:00", "2:00:00"]})
    table = default.project(pd.DataFrame({"name": ["Runner 2", "Runner 3"]}), careers=earlier)
    assert table["finish_s"].tolist() == pytest.approx([7200 * 2**1.06, np.nan], rel=0.05, nan_ok=True)


def test_a_projected_table_reads_as_the_race_that_it_came_from(half):
    first = half.project(fj.pacing.example_triathlon(200, stopped="4:00:00")[0])
    pd.testing.assert_series_equal(half.project(first)["finish_s"], first["finish_s"])


def test_a_fit_refuses_another_kind_of_race(half, triathlon):
    with pytest.raises(fj.InputError, match="cannot speak for"):
        fj.pacing.fit().project(triathlon[0], distances=HALF)
    with pytest.raises(fj.InputError, match="cannot speak for"):
        half.project(triathlon[0].drop(columns="bike 45km"), distances=HALF | {"bike": "70km"})


def test_a_few_athletes_with_starts_are_read_as_the_whole_field_is(half):
    today = fj.pacing.example_triathlon(300, stopped="4:00:00", seed=11)[0]
    np.testing.assert_array_equal(half.read(today[:12]).seconds, half.read(today).seconds[:, :12])
