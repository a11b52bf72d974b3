import json

import numpy as np
import pandas as pd
import pytest
import races
from scipy import stats

import fairjax as fj
from fairjax.triathlon import cutoffs, cutoffs_report
from fairjax.triathlon.core.race import Race

RACE = Race(
    *(np.array([each]) for each in (np.log(races.MEAN), np.log(races.SD), races.SHAPE, np.arctanh(races.LOADING)))
)
SECONDS = np.round(60 * races.times(np.random.default_rng(0), 500))
TRANSITIONS = np.random.default_rng(1).integers(60, 400, (500, 2)).astype(float)
CUTOFF = {"swim": "42min", "bike": "1h32m", "bike_end": "2:12:00", "total": "3h15m"}


def over(seconds):
    """Who is over each limit of CUTOFF, in its order."""
    swim, bike, run = seconds.T
    total = swim + bike + run + TRANSITIONS.sum(axis=1)
    return np.array([swim > 2520, bike > 5520, swim + TRANSITIONS[:, 0] + bike > 7920, total > 11700])


def test_real_athletes_are_counted_against_each_kind_of_limit():
    table = cutoffs.observed(cutoffs.Athletes(SECONDS, TRANSITIONS), cutoffs.parse(CUTOFF, races.LEGS), 0.9, 0)
    missed = over(SECONDS).any(axis=0)
    np.testing.assert_allclose(table.loc[list(CUTOFF), "missed_median"], over(SECONDS).mean(axis=1))
    np.testing.assert_allclose(table.loc[races.LEGS, "sd_s_median"], SECONDS[~missed].std(axis=0, ddof=1))
    expected = np.array([missed.sum(), *stats.binom.interval(0.9, 500, missed.mean())]) / 500
    np.testing.assert_allclose(list(table.attrs["missed"].values()), expected, atol=0.006)


def test_moved_athletes_keep_their_standard_scores_and_transitions():
    mean, sd = np.array([40.0, 75, 50]), np.array([7.0, 7, 7])
    course = RACE._replace(log_mean=np.log([mean]), log_sd=np.log([sd]))
    table = cutoffs.moved(cutoffs.Athletes(SECONDS, TRANSITIONS), course, cutoffs.parse(CUTOFF, races.LEGS), 0.9)
    expected = over(60 * (mean + sd * stats.zscore(SECONDS, ddof=1)))
    np.testing.assert_allclose(table.loc[list(CUTOFF), "missed_median"], expected.mean(axis=1))


def test_a_limit_that_nobody_misses_leaves_the_races_moments():
    table = cutoffs.simulated(RACE, races.LEGS, {"total": "3h45m", "transitions": "none"})
    assert table.attrs["missed"]["upper"] == 0
    np.testing.assert_allclose(
        table.loc[races.LEGS, ["mean_s_median", "sd_s_median"]].T, 60 * np.array([races.MEAN, races.SD])
    )
    total = 60 * races.times(np.random.default_rng(2), 200_000).sum(axis=1)
    assert (total > 13_500).mean() > 0.001  # as they would, were the tail not cut
    assert table.loc["total", "sd_s_median"] == pytest.approx(total.std(), rel=0.005)


def test_transitions_count_from_the_start_but_not_in_a_leg():
    def missed(**cutoff):
        return cutoffs.simulated(RACE, races.LEGS, cutoff).attrs["missed"]["median"]

    assert missed(bike="85min", transitions="20min") == missed(bike="85min", transitions="none")
    # The legs take 113 minutes to the end of the bike, and 167 in all.
    assert missed(bike_end="123min", transitions="20min") == pytest.approx(0.5, abs=0.03)
    assert missed(total="187min", transitions="20min") == pytest.approx(0.5, abs=0.03)
    assert missed(total="174min") == pytest.approx(0.5, abs=0.03)


def test_untimed_transitions_come_from_the_total():
    nan = np.nan
    rows = pd.DataFrame({"t1_s": [50, nan, nan, 70], "t2_s": [30, 20, nan, nan], "total_s": [400, 400, 400, nan]})
    found = cutoffs.recorded_transitions(rows, np.full((4, 3), 100.0))
    assert found.tolist() == [[50, 50], [80, 20], [50, 50], [70, 50]]
    assert cutoffs.recorded_transitions(rows[[]], np.full((4, 3), 100.0)) is None


def test_a_limit_that_everyone_misses_has_no_finishers():
    table = cutoffs.simulated(RACE, races.LEGS, {"swim": "1min"})
    found = json.loads(json.dumps(cutoffs_report.to_dict(table), allow_nan=False))
    assert (found["missed"]["median"], found["times"]["run"]["sd_s"]["median"]) == (1, None)
    assert "100% of the field" in cutoffs_report.in_words(table, "this course", "the field")


@pytest.mark.parametrize(
    ("cutoff", "message"),
    [
        ({"kayak": "1h"}, "no cut-off 'kayak'"),
        ({"swim": "1:10"}, "not a duration"),
        ({"swim": 70}, "not a duration"),
        ({"transitions": "5min"}, "at least one"),
        ("8h", "at least one"),
    ],
)
def test_bad_limits_are_refused(cutoff, message):
    with pytest.raises(fj.InputError, match=message):
        cutoffs.parse(cutoff, races.LEGS)


@pytest.mark.parametrize("present", [None, {"swim": "1.9km", "bike": "90km", "run": "21.1km"}])
def test_a_fair_answers_cutoffs_are_on_its_course_and_for_its_field(present):
    fit, cutoff = fj.triathlon.reference(), {"run": "1h", "total": "20h"}
    found = fit.to_dict(anchor={"run": "10km"}, present=present, cutoff=cutoff)
    assert found["field_km"]["bike"] == pytest.approx(90 if present else 40)
    for leg, fair in found["distances_km"].items():
        limited = found["cutoffs"]["fair"]["times"][leg]
        assert (limited["field_mean_s"], limited["field_sd_s"]) == pytest.approx((fair["mean_s"], fair["sd_s"]), 0.02)
    run = found["distances_km"]["run"]
    over = stats.norm.sf(3600, run["mean_s"], run["sd_s"])
    assert found["cutoffs"]["fair"]["missed"]["median"] == pytest.approx(over, abs=0.06)


def test_the_thesis_has_no_field_to_cut_off():
    fit = fj.triathlon.fit(model="published")
    with pytest.raises(fj.InputError, match="hierarchical"):
        fit.cutoffs({"total": "3h"}, races.OLYMPIC)


def test_a_simulated_field_misses_a_tighter_limit_as_a_real_one_does(real_data):
    frame = pd.read_csv(real_data / "results.csv.gz").query(
        "race == 'ironman/im-arizona-2023' and field == 'age_group'"
    )
    frame = frame.query("status == 'finished'").dropna(subset=["swim_s", "bike_s", "run_s", "total_s"])
    minutes, finished = frame[["swim_s", "bike_s", "run_s"]].to_numpy() / 60, frame["total_s"] <= 15 * 3600
    typical = fj.triathlon.reference().course({"swim": "3.8km", "bike": "180km", "run": "42.2km"})
    race = Race(
        np.log([minutes.mean(axis=0)]), np.log([minutes.std(axis=0)]), *np.median(typical[2:], 1, keepdims=True)
    )
    table = cutoffs.simulated(race, races.LEGS, {"total": "15h"})
    assert table.attrs["missed"]["median"] == pytest.approx(1 - finished.mean(), abs=0.03)
    np.testing.assert_allclose(table.loc[races.LEGS, "sd_s_median"], 60 * minutes[finished].std(axis=0), rtol=0.07)
