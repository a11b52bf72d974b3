"""The doubt that a whole field shares, and mats that are not where they are said to be."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import fairjax as fj

LATER = ["35km", "40km", "42.195km"]


def coverage(table, real):
    return ((table["lower_s"] <= real) & (real <= table["upper_s"]))[table["projected"]].mean()


@pytest.fixture(scope="module")
def race():
    return fj.pacing.example_splits(1500, seed=5)


def seen_to_30_km(race, short):
    today = race.assign(**dict.fromkeys(LATER, np.nan))
    return today.assign(**{"30km": (race["30km"] - short * (race["30km"] - race["25km"]) / 5).round()})


@pytest.mark.thorough
@pytest.mark.parametrize("short", [0.5, -0.5])
def test_a_misplaced_mat_is_found_before_anyone_is_past_it(default, race, short, caplog):
    live = default.live(seen_to_30_km(race, short))
    assert live.mats().set_index("mat").loc["30km", "estimated_km"] == pytest.approx(30 - short, abs=0.1)
    assert "put the 30 km mat at about" in caplog.text
    assert 0.85 < coverage(live.table, race["42.195km"]) < 0.98
    sure = dataclasses.replace(default, method=dataclasses.replace(default.method, background=None))
    assert coverage(sure.project(seen_to_30_km(race, short)), race["42.195km"]) < 0.6


def test_mats_in_their_places_stay_there(default, race, caplog):
    mats = default.live(seen_to_30_km(race, 0)).mats()
    np.testing.assert_allclose(mats["estimated_km"], mats["km"], atol=0.006)
    assert "mat at about" not in caplog.text


def test_the_doubt_ends_once_runners_have_gone_on(default, race):
    def width(today):
        table = default.project(today)[:300]
        return (table["upper_s"] - table["lower_s"]).mean()

    nobody = race.assign(**{"42.195km": np.nan})
    assert width(nobody) > 1.1 * width(pd.concat([nobody[:300], race[300:]]))


def test_a_history_with_a_misplaced_last_mat_still_covers(race):
    past = fj.pacing.example_splits(1000, seed=6)
    past["40km"] = (past["40km"] + 0.15 * (past["42.195km"] - past["40km"])).round()
    assert coverage(fj.pacing.fit(past).project(race.assign(**{"42.195km": np.nan})), race["42.195km"]) > 0.8


@pytest.mark.thorough
@pytest.mark.parametrize(("km", "finishers"), [([2.5, 5, 7.5, 10], 0), ([2.5, 5, 7.5, 10], 37), ([20, 40, 60], 0)])
def test_any_length_is_projected_by_a_fit_that_ships(km, finishers):
    race = fj.pacing.example_splits(300, km=km, seed=3).filter(regex="km$")
    real = race.iloc[:, -1]
    today = race.where(race < np.sort(real)[finishers])
    table = fj.pacing.fit(distance=f"{km[-1]}km").project(today)
    assert table["projected"].sum() > 250
    assert coverage(table, real) > 0.75  # the simulated runners tire less than the real ones of the history
    assert table["p_finish"].isna().all()


def test_wheelchair_racers_get_intervals_that_hold(default, race):
    # They go at an even speed, and far faster than any runner.
    km, random = race.columns[3:].str.removesuffix("km").astype(float), np.random.default_rng(0)
    times = (np.outer(random.uniform(130, 200, 40), km) * random.normal(1, 0.002, (40, len(km)))).round()
    both = pd.concat([race, pd.DataFrame(times, columns=race.columns[3:]).assign(division="wheelchair")])
    both = both.reset_index(drop=True)
    table = default.project(seen_to_30_km(both, 0))
    assert coverage(table[-40:], both["42.195km"][-40:]) > 0.9
