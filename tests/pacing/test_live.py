"""What a timer, a crew and a medical team ask of a race that is still going."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import fairjax as fj
from fairjax.pacing import dropouts
from fairjax.pacing.chunks import over_runners
from fairjax.pacing.core import forecast

FILES = Path(__file__).parent / "files"
NOW = 3 * 3600


@pytest.fixture(scope="module")
def race():
    return fj.pacing.example_splits(1500, seed=7)


@pytest.fixture(scope="module")
def today(race):
    mats = race.filter(regex="km$")
    return race.assign(**mats.where(mats <= NOW))


@pytest.fixture(scope="module")
def live(default, today):
    return default.live(today, start="9:00", cutoffs={"35km": "3:40:00"}, closes={"finish": "13:30"}, at="3:00:00")


@pytest.mark.thorough
def test_each_later_mat_is_covered_and_in_order(live, race):
    arrivals = live.arrivals()
    real = race.filter(regex="km$").stack()[list(zip(arrivals["row"], arrivals["mat"], strict=True))].to_numpy()
    inside = ((arrivals["lower_s"] <= real) & (real <= arrivals["upper_s"])).groupby(arrivals["mat"])
    assert inside.mean()[inside.size() > 300].between(0.85, 0.96).all()
    assert (arrivals.groupby("row")["arrival_s"].diff().dropna() > 0).all()
    assert arrivals["lower_s"].min() >= NOW - 1
    racing = live.table[live.table["state"] == "racing"]
    np.testing.assert_allclose(arrivals.groupby("row")["arrival_s"].first(), racing["next_s"], atol=1)
    np.testing.assert_allclose(arrivals.groupby("row")["arrival_s"].last(), racing["finish_s"], atol=1)


def test_clock_times_are_the_start_plus_the_elapsed_time(live):
    table = live.table.dropna(subset="finish_s")
    np.testing.assert_allclose(
        pd.to_timedelta(table["finish_clock"]).dt.total_seconds(), 9 * 3600 + table["finish_s"], atol=0.51
    )


def test_a_midnight_start_has_clock_times_and_offsets_alone_have_none(default, today):
    assert default.project(today, start="0:00")["finish_clock"].str.startswith("0").any()
    assert "finish_clock" not in default.project(today.assign(start="0:00:00"))


def test_the_chances_of_cut_offs_are_calibrated(live, race):
    for column, made in {"35km": race["35km"] <= 13_200, "42.195km": race["42.195km"] <= 16_200}.items():
        chance = live.table[f"p_cutoff_{column}"]
        doubtful = chance.between(0.05, 0.95)
        assert doubtful.sum() > 50
        assert abs((chance - made)[doubtful].mean()) < 0.08
        assert ((chance - made) ** 2).mean() < 0.25 * made.var()


def test_the_flow_counts_everyone_once_and_foresees_each_quarter_hour(live, race):
    flow = live.flow()
    np.testing.assert_allclose((flow["passed"] + flow["expected"]).groupby(flow["mat"]).sum(), len(race), atol=6)
    finish = live.flow("finish")
    real = np.histogram(race["42.195km"], [*finish["from_s"], np.inf])[0]
    assert np.abs(finish["passed"] + finish["expected"] - real).sum() < 0.1 * len(race)
    assert finish["from_clock"].str.match(r"\d\d:(00|15|30|45):00").all()


def test_those_who_stopped_are_listed_with_the_least_likely_absence_first(default, today):
    today, stopped = today.copy(), today.index[today["30km"].notna()][:20]
    today.loc[stopped[:10], "15km":], today.loc[stopped[10:], "25km":] = np.nan, np.nan
    listed = default.live(today).overdue()
    assert set(stopped) <= set(listed["row"])
    assert len(listed) < 28
    assert listed["p_absence"].is_monotonic_increasing
    assert set(listed["row"][:5]) <= set(stopped[:10])


def test_a_mat_that_fails_raises_a_warning_and_no_alarms(default, today, caplog):
    live = default.live(today.assign(**{"25km": today["25km"].where(today["25km"] < NOW - 1200)}))
    assert "The mat at 25km has timed nobody since" in caplog.text
    assert len(live.overdue()) < 10


def test_a_field_that_is_passing_the_first_mat_has_all_started(default, race):
    mats = race.filter(regex="km$")
    live = default.live(race.assign(**mats.where(mats <= mats["5km"].median())))
    assert (live.table["state"] == "racing").all()
    assert live.flow("finish")["expected"].sum() == pytest.approx(len(race), rel=0.01)


def test_a_starter_who_never_reaches_the_first_mat_is_listed(default, today):
    starts = pd.Series([f"09:{number % 300 // 60:02}:{number % 60:02}" for number in today.index])
    today = today.assign(start=starts.mask(today.index == 1))
    today.loc[:1, "5km":"42.195km"] = np.nan
    live = default.live(today)
    assert live.table["state"][:2].tolist() == ["overdue", "dns"]
    assert live.overdue().loc[0, ["row", "last_mat"]].tolist() == [0, "start"]


def test_waves_are_timed_from_their_own_guns(default, race):
    wave = np.where(race.index % 2, "B", "A")
    mats = race.filter(regex="km$")
    today = race.assign(wave=wave, **mats.where(mats.add(2400 * (wave == "B"), axis=0) <= NOW))
    table = default.project(today, start={"A": "9:00", "B": "9:40"}, now="12:00")
    assert (table["state"] != "overdue").all()
    assert (table["next_lower_clock"].dropna() >= "11:59:59").all()
    inside = (table["lower_s"] <= race["42.195km"]) & (race["42.195km"] <= table["upper_s"])
    assert inside.groupby(wave).mean().between(0.86, 0.95).all()


def test_target_splits_are_those_of_real_finishers(default, history):
    mats = history.filter(regex="km$")
    near = mats[(mats["42.195km"] / 15_000).between(0.95, 1.05)]
    found = default.target_splits("4:10:00").set_index("mat")["time_s"]
    np.testing.assert_allclose(found, 15_000 * near.div(near["42.195km"], axis=0).median(), rtol=0.005)
    assert found["21.0975km"] < 7400
    with pytest.raises(fj.InputError, match="Nobody in the history"):
        default.target_splits("0:45:00")


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"cutoffs": {"33km": "4:00:00"}}, "no mat '33km'"),
        ({"closes": {"finish": "15:00"}}, "needs the start"),
        ({"start": "9:00", "now": "10:00"}, "cannot be 10:00"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(default, today, question, message):
    with pytest.raises(fj.InputError, match=message):
        default.project(today, **question)


def test_a_history_without_drop_outs_gives_no_chance_of_finishing(live):
    assert live.table["p_finish"].isna().all()


def with_drop_outs(runners, seed, risk=1.0):
    """The slower a runner is to 10 km, the likelier they are to stop after some later mat."""
    race, random = fj.pacing.example_splits(runners, seed=seed), np.random.default_rng(seed + 100)
    chance = risk * special.expit(-2.5 + 8 * np.log(race["10km"] / 3100))
    mats, stops = race.filter(regex="km$"), random.random(runners) < chance
    last = np.where(stops, random.integers(1, 9, runners), 99)
    race = race.assign(**mats.where(np.arange(mats.shape[1]) <= last[:, None]))
    return race.assign(status=np.where(stops, "DNF", "finished")), 1 - chance


@pytest.fixture(scope="module")
def stopping():
    return fj.pacing.fit(with_drop_outs(2500, 1)[0])


@pytest.mark.thorough
def test_the_chance_of_finishing_is_near_the_truth(stopping):
    race, truth = with_drop_outs(1000, 2)
    found = stopping.project(race.drop(columns="status").loc[:, :"10km"])["p_finish"]
    assert np.abs(found - truth).mean() < 0.3 * np.abs(truth - truth.mean()).mean()


def test_a_day_of_many_drop_outs_is_learnt_as_scipy_would(stopping):
    race = with_drop_outs(1000, 3, risk=2.5)[0].drop(columns="status")
    mats = race.filter(regex="km$")
    live = stopping.live(race.assign(**mats.where(mats <= 4 * 3600)))
    field, absence, model = live.field, live.answer.ahead.absence, stopping.method.model
    count, parts = len(field.km), []
    for mat in range(count - 1):
        runners = np.flatnonzero(field.seen[mat])
        going = over_runners(forecast.log_odds, (model,), (field.inputs(mat, runners),)).max(axis=0).astype(float)
        parts.append((going, field.last[runners] > mat, np.nan_to_num(absence[runners])))
    precision = np.linalg.inv(dropouts._SD**2 * (dropouts._CORRELATION + (1 - dropouts._CORRELATION) * np.eye(count)))

    def loss(shift):
        total = shift @ precision @ shift / 2
        for own, (going, went_on, unseen) in zip(shift, parts, strict=False):
            stops = special.expit(own - going)
            total -= np.log(np.where(went_on, 1 - stops, stops + (1 - stops) * unseen)).sum()
        return total

    np.testing.assert_allclose(live.answer.day.stopping, optimize.minimize(loss, np.zeros(count)).x, atol=0.02)
    assert live.answer.day.stopping[1:8].mean() > 0.5


@pytest.mark.thorough
def test_validation_scores_every_answer():
    table = fj.pacing.validate_live([with_drop_outs(1000, seed)[0] for seed in (4, 5)], at=["2:30:00", "4:00:00"])
    value = table.set_index(["question", "measure"])["value"]
    assert value.xs("coverage", level="measure").between(0.85, 0.97).tolist() == [True] * 3
    assert min(value["p_finish", "brier_skill"], value["cut-off", "brier_skill"]) > 0.3
    assert value["overdue", "dropouts_listed"] > 0.9 > 0.005 > value["overdue", "finishers_listed"]
    assert value["flow", "relative_error"] < 0.2


def test_format_6_still_opens():
    """This file was written once, by the release that introduced the format. Never regenerate it."""
    fit = fj.load(FILES / "triathlon_format_6.nc")
    table = fit.project(pd.read_csv(FILES / "triathlon_format_6.csv"))
    for name, expected in json.loads((FILES / "format_6.json").read_text()).items():
        np.testing.assert_allclose(table[name], expected, rtol=1e-3)
