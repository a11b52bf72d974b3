import itertools

import numpy as np
import pytest
import races
from scipy import optimize

import fairjax as fj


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


def test_a_designs_plot_shows_the_course_that_it_recommends():
    fit = fj.triathlon.reference()
    answer = fit.answer(total="3h", longest={"swim": "1km"})
    (ax,) = next(iter(fit.page(answer).figures.values())).axes
    (marks,) = (line for line in ax.lines if line.get_label() == "recommended")
    assert marks.get_xdata()[0] == pytest.approx(1)
    np.testing.assert_allclose(marks.get_xydata(), answer.course[["km", "sd_s"]] / [1, 60])
