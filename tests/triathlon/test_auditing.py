import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj
from fairjax.reading import format_duration
from fairjax.triathlon import audit_report


def test_an_audit_agrees_with_the_races_own_figures():
    minutes = races.times(np.random.default_rng(0), 2000)
    frame = races.frame(minutes, t1_s=np.tile([100, 140], 1000), status=["dnf"] + ["finished"] * 1999)
    audit, covariance = fj.triathlon.audit(frame), np.cov(minutes.T)
    np.testing.assert_allclose(audit.legs["sd_s_median"], 60 * minutes.std(axis=0), rtol=0.02)
    np.testing.assert_allclose(audit.legs["share_median"], covariance.sum(axis=0) / covariance.sum(), atol=0.01)
    total = minutes.sum(axis=1)
    passed = [100 * (0.5 - np.mean(total < np.median(total) - sd)) for sd in races.SD]
    np.testing.assert_allclose(audit.legs["places_percent_median"], passed, rtol=0.12)
    assert tuple(audit.transitions.loc["t1"]) == pytest.approx((120, 20), abs=0.2)
    assert audit.fair["mean_s"].sum() == pytest.approx(60 * total.mean(), rel=0.003)
    others = np.exp(fj.triathlon.reference().new_races(races.OLYMPIC).log_sd)
    np.testing.assert_allclose(
        audit.legs["sd_s_percentile"], 100 * np.mean(others < minutes.std(axis=0), axis=0), atol=4
    )

    swim, bike, _ = (f"{audit.finishers * percent / 100:.0f}" for percent in audit.legs["places_percent_median"])
    lines = audit_report.as_lines(audit)
    assert lines[2].startswith(f"A strong swimmer gains {swim} places, a strong cyclist {bike} and")
    assert "Against other races of these distances" in lines

    standings = audit.standings
    assert (len(standings), pd.isna(standings["place"][0]), standings["fair_place"].count()) == (
        2000,
        True,
        audit.finishers,
    )
    scores = (minutes - races.MEAN) / races.SD
    swimmers = pd.Series(scores[:, 1:].mean(axis=1) - scores[:, 0])
    assert standings["places_gained"].astype(float).corr(swimmers) > 0.8


def test_a_race_that_is_fair_keeps_its_standings():
    audit = fj.triathlon.audit(races.frame(races.times(np.random.default_rng(1), 2000, sd=np.full(3, 8.0))))
    assert audit.movement["median_places"] < 10
    assert audit.movement["top_ten_kept"] >= 9


def test_a_planned_course_has_the_scatter_of_new_races():
    legs, fit = fj.triathlon.audit(distances=races.OLYMPIC).legs, fj.triathlon.reference()
    np.testing.assert_allclose(
        legs["sd_s_median"], 60 * np.exp(np.median(fit.course(races.OLYMPIC).log_sd, 0)), rtol=0.02
    )
    assert (legs["sd_s_upper"] / legs["sd_s_lower"]).between(1.4, 3).all()
    assert legs["share_median"].sum() == pytest.approx(1, abs=0.02)


def test_a_duathlon_is_read_by_its_named_legs_and_resized(tmp_path):
    minutes = races.times(np.random.default_rng(2), 500, np.array([50.0, 80, 28]), np.array([7.0, 9, 4.5]))
    table = pd.DataFrame(60 * minutes, columns=["Run 1", "Bike", "Run 2"]).map(format_duration)
    table.to_csv(tmp_path / "race.csv", index=False)
    audit = fj.triathlon.audit(fj.read_results(tmp_path / "race.csv", {"run1": "10km", "bike": "40km", "run2": "5km"}))
    assert list(audit.fair.index) == ["run1", "bike", "run2"]
    assert audit.fair.loc["run2", "median"] > 7
    assert audit.legs.filter(regex="typical|percentile").isna().all(axis=None)


def test_a_leg_that_the_reference_lacks_is_audited_but_not_resized():
    minutes = races.times(np.random.default_rng(3), 500)
    audit = fj.triathlon.audit(races.frame(minutes, [6, 40, 10], ["kayak", "bike", "run"]))
    np.testing.assert_allclose(audit.legs["sd_s_median"], 60 * minutes.std(axis=0), rtol=0.04)
    assert (audit.fair, audit.standings, "kayak cannot be resized" in audit.notes[0]) == (None, None, True)
    assert audit.legs["typical_sd_s"].isna().tolist() == [True, False, False]
    with pytest.raises(fj.InputError, match="no curve for 'kayak'"):
        fj.triathlon.audit(distances={"kayak": "6km", "run": "10km"})


def test_an_assisted_swim_is_audited_with_a_caution_but_gives_no_general_answer():
    frame = races.frame(races.times(np.random.default_rng(4), 300) * [0.6, 1, 1])
    assert "too fast for its distance" in fj.triathlon.audit(frame).notes[0]
    with pytest.raises(fj.InputError, match="swim shortened or assisted"):
        fj.triathlon.fit(frame)


@pytest.mark.parametrize(("legs", "loading"), [([0, 1, 2], 0.0), ([0, 2], 0.0), ([0, 2], 0.95)])
@pytest.mark.slow
def test_correlations_unlike_the_references_do_not_bend_the_sds(legs, loading):
    minutes = races.times(np.random.default_rng(5), 1000, shape=np.full(3, 0.1), loading=np.full(3, loading))[:, legs]
    audit = fj.triathlon.audit(races.frame(minutes, races.COURSES[1, legs], np.take(races.LEGS, legs)), screen=False)
    covariance = np.cov(minutes.T)
    np.testing.assert_allclose(audit.legs["sd_s_median"], audit.legs["observed_sd_s"], rtol=0.03)
    np.testing.assert_allclose(audit.legs["share_median"], covariance.sum(axis=0) / covariance.sum(), atol=0.015)
