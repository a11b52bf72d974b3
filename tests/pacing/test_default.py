"""The default method, against simulated truth."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairjax as fj
from fairjax.pacing import example_splits
from fairjax.pacing.core import quantiles

FILES = Path(__file__).parent / "files"
FINISH = "42.195km"


def cut(frame, seed=0):
    """Each runner seen up to a random mat."""
    mats = frame.filter(regex="km$")
    last = np.random.default_rng(seed).integers(1, mats.shape[1] - 1, (len(frame), 1))
    return frame.assign(**mats.where(np.arange(mats.shape[1]) <= last))


def scores(table, truth):
    """The mean absolute error, the share of times over the median, and the coverage."""
    table, truth = table[table["projected"]], truth.iloc[:, -1][table["projected"]]
    return (
        (table["finish_s"] - truth).abs().mean(),
        (truth > table["finish_s"]).mean(),
        truth.between(table["lower_s"], table["upper_s"]).mean(),
    )


def test_quantile_lines_are_those_of_a_normal():
    knots, at = 3 + 2 * quantiles.SCORES[:, None], np.linspace(-5, 5, 21)[:, None]
    np.testing.assert_allclose(quantiles.value_at(knots, at), 3 + 2 * at, atol=1e-5)
    np.testing.assert_allclose(quantiles.score_of(knots, 3 + 2 * at), at, atol=1e-5)


def test_it_beats_knn_with_honest_intervals(default, history):
    truth = example_splits(6000, seed=5)
    error, over, coverage = scores(default.project(cut(truth)), truth)
    assert error < scores(fj.pacing.fit(history, "knn").project(cut(truth)), truth)[0]
    assert (over, coverage) == pytest.approx((0.5, 0.9), abs=0.03)


def test_it_learns_a_hot_day_from_a_stopped_race(default):
    truth, today = (example_splits(6000, heat=0.15, seed=6, stopped=at) for at in (None, "3:50:00"))
    error, over, coverage = scores(default.project(today), truth)
    alone = default.adapt(example_splits(3000, seed=7)).project(today)
    assert error < 0.95 * scores(alone, truth)[0]
    assert 0.4 < over < 0.6
    assert 0.86 < coverage < 0.94


def test_it_finds_the_stop_and_projects_nobody_before_it(default, caplog):
    with caplog.at_level("INFO", "fairjax"):
        table = default.project(example_splits(4000, seed=8, stopped="3:45:00"))
        assert "The times stop at 3:4" in caplog.text
        caplog.clear()
        default.project(cut(example_splits(4000, seed=8)))
        assert "The times stop" not in caplog.text
    assert (table.loc[table["projected"], "finish_s"] > 13_490).mean() > 0.99


@pytest.mark.thorough
def test_the_chance_of_a_target_is_calibrated_and_agrees_with_the_quantiles(default):
    truth = example_splits(6000, seed=9)
    table = default.project(cut(truth), target="3:50:00", quantiles=[0.25])
    chance, beat = table["p_target"], truth[FINISH] <= 13_800
    for _, rows in table.groupby(pd.cut(chance, [0.05, 0.35, 0.65, 0.95]), observed=True):
        assert stats.binomtest(beat[rows.index].sum(), len(rows), rows["p_target"].mean()).pvalue > 0.001
    clear = (chance - 0.25).abs() > 0.005
    assert ((chance > 0.25) == (table["q25_s"] < 13_800))[clear].all()


def test_sex_is_used_where_it_is_given(default):
    man, unknown, woman = (default.project_one({"10km": "50:00"}, sex=sex)["finish_s"] for sex in ("M", None, "F"))
    assert man > unknown > woman


def test_one_runner_gets_what_the_table_gives(default):
    today = cut(example_splits(500, seed=10))
    live, row = default.adapt(today), today.iloc[7]
    one = live.project_one(row.filter(regex="km$").dropna().to_dict(), sex=row["sex"], age=row["age"])
    assert one == pytest.approx(live.project(today[7:8]).iloc[0][list(one)].to_dict(), abs=0.2)


def test_other_checkpoints_than_the_historys(default):
    truth = example_splits(3000, km=(8, 16.09, 27, 33, 38.5, 42.195), seed=11)
    error, _, coverage = scores(default.project(cut(truth)), truth)
    assert error < 0.6 * scores(fj.pacing.fit(method="constant-pace").project(cut(truth)), truth)[0]
    assert 0.84 < coverage < 0.96


def test_a_short_history_of_an_ultra_stays_sound():
    past, truth = (example_splits(runners, km=range(10, 101, 10), seed=runners) for runners in (200, 3000))
    error, _, coverage = scores(fj.pacing.fit(past).project(cut(truth)), truth)
    assert error < scores(fj.pacing.fit(past, "knn").project(cut(truth)), truth)[0]
    assert 0.85 < coverage < 0.96


@pytest.mark.parametrize("length", [42.195, 21.0975])
def test_fits_ship_for_the_marathon_and_the_half(length):
    found = fj.pacing.fit(distance=f"{length}km").project_one({"5km": "27:00", "10km": "54:00"})
    assert 0.9 * 324 * length < found["lower_s"] < found["finish_s"] < found["upper_s"] < 1.35 * 324 * length


def test_the_order_of_the_rows_does_not_matter(default):
    today = example_splits(1500, seed=12, stopped="3:30:00")
    shuffled = default.project(today.sample(frac=1, random_state=0)).sort_index()
    pd.testing.assert_frame_equal(shuffled, default.project(today), rtol=0, atol=0.5)


@pytest.mark.parametrize("method", ["default", "adapted", "knn", "britt"])
def test_a_saved_fit_gives_the_same_answers(method, default, history, tmp_path):
    today = example_splits(300, seed=13, stopped="3:40:00")
    fit = {"default": default, "adapted": default.adapt(today)}.get(method) or fj.pacing.fit(history, method)
    fit.save(tmp_path / "fit.nc")
    loaded = fj.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.project(today), fit.project(today))


@pytest.mark.parametrize("name", ["default", "knn"])
def test_format_1_still_opens(name):
    """These files were written once, by the release that introduced projections. Never regenerate them."""
    found = fj.load(FILES / f"{name}_format_1.nc").project_one({"10km": "50:00", "20km": "1:42:00"}, sex="F", age=40)
    assert found == pytest.approx(json.loads((FILES / "format_1.json").read_text())[name], abs=0.5)
