import itertools

import numpy as np
import pandas as pd
import pytest
import races
from scipy import optimize

import fairjax as fj
from fairjax.reading import format_duration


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


@pytest.fixture(scope="module")
def curves():
    """The reference's median power laws, as functions of km that give log SDs and mean minutes."""
    fit = fj.triathlon.reference()
    p, pivot = fit.population._make(np.median(draws, axis=0) for draws in fit.population), fit.axes.pivot
    return (
        fit,
        lambda km: p.sd_level + p.sd_exponent * np.log(km / pivot),
        lambda km: np.exp(p.mean_level) * (km / pivot) ** p.mean_exponent,
    )


def printed_ratio(fit, km):
    """The median over draws of the largest SD over the smallest, for courses inside the range of the data."""
    logs = fit.population.sd_level + fit.population.sd_exponent * np.log(km / fit.axes.pivot)
    return np.exp(np.median(np.ptp(logs, axis=1)))


@pytest.mark.parametrize(("hours", "most"), [(3, 1.5), (3, 2.0), (3, 9.0), (6, 1.5)])
def test_a_bounded_course_is_the_one_that_scipy_finds(curves, hours, most):
    fit, _, mean = curves
    found = fit.design(total=f"{hours}h", longest={"swim": f"{most}km"}, shortest={"bike": "45km"})

    def course(swim_and_bike):
        run = optimize.brentq(lambda km: mean(np.r_[swim_and_bike, km]).sum() - 60 * hours, 0.01, 99)
        return np.r_[swim_and_bike, run]

    bounds = [(0.5, min(most, 3)), (45, 20 * hours)]
    best = optimize.differential_evolution(lambda x: printed_ratio(fit, course(x)), bounds, rng=0, tol=1e-5)
    np.testing.assert_allclose(found["km"], course(best.x), rtol=0.01)
    assert found.attrs["unfairness"]["median"] == pytest.approx(best.fun, rel=5e-4)


def test_a_further_limit_never_makes_the_fairest_course_fairer(curves):
    def unfairness(**more):
        return curves[0].design(total="6h", longest={"swim": "1.5km", **more}).attrs["unfairness"]["median"]

    assert all(unfairness() <= unfairness(bike=f"{km}km") + 1e-3 for km in (80, 92, 97, 110))
    assert unfairness() < 4.5


def test_the_present_course_stands_beside_the_fairest(curves):
    found = curves[0].design(total="3h", longest={"swim": "2km"}, present=races.OLYMPIC)
    assert found["present_km"].tolist() == [1.5, 40, 10]
    assert found.attrs["present_unfairness"]["median"] == pytest.approx(
        printed_ratio(curves[0], races.COURSES[1]), 1e-3
    )
    own = fj.triathlon.audit(races.frame(races.times(np.random.default_rng(1), 300))).fit
    assert own.design(total="3h", longest={"swim": "2km"})["present_km"].tolist() == [1.5, 40, 10]


def test_whole_laps_are_the_best_of_all_counts(curves):
    fit, _, mean = curves
    found = fit.design(total="4h", laps={"swim": "750m", "bike": "8km", "run": "2.5km"}, longest={"swim": "2.5km"})
    courses = np.array(list(itertools.product(range(1, 4), range(1, 30), range(1, 30)))) * [0.75, 8, 2.5]
    courses = courses[np.abs(mean(courses).sum(axis=1) / 240 - 1) <= 0.05]
    np.testing.assert_allclose(found["km"], min(courses, key=lambda km: printed_ratio(fit, km)))
    np.testing.assert_allclose(found["km"], found["laps"] * [0.75, 8, 2.5])


def test_limits_that_do_not_bind_give_the_fair_course(curves):
    found = curves[0].design({"run": "10km"}, longest={"swim": "5km"}, criterion="mean")
    np.testing.assert_allclose(
        found["km"], curves[0].fair_distances({"run": "10km"}, criterion="mean")["median"], 0.003
    )


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"laps": {"run": "3km"}}, "set the race's size"),
        ({"anchor": {"run": "10km"}, "laps": {"run": "3km"}}, "No run distance"),
        ({"total": "1h", "shortest": {"bike": "90km"}}, "No course within the limits"),
        ({"longest": {"ski": "3km"}}, "must be one of"),
    ],
)
def test_impossible_limits_say_why(curves, limits, message):
    with pytest.raises(fj.InputError, match=message):
        curves[0].design(**limits)


@pytest.mark.parametrize(("legs", "loading"), [([0, 1, 2], 0.0), ([0, 2], 0.0), ([0, 2], 0.95)])
def test_correlations_unlike_the_references_do_not_bend_the_sds(legs, loading):
    minutes = races.times(np.random.default_rng(5), 1000, shape=np.full(3, 0.1), loading=np.full(3, loading))[:, legs]
    audit = fj.triathlon.audit(races.frame(minutes, races.COURSES[1, legs], np.take(races.LEGS, legs)), screen=False)
    covariance = np.cov(minutes.T)
    np.testing.assert_allclose(audit.legs["sd_s_median"], audit.legs["observed_sd_s"], rtol=0.03)
    np.testing.assert_allclose(audit.legs["share_median"], covariance.sum(axis=0) / covariance.sum(), atol=0.015)
