import functools
import itertools

import numpy as np
import pytest
import races
from scipy import optimize

import fairjax as fj
from fairjax.triathlon.core import resizing
from fairjax.triathlon.hierarchical import profile


@pytest.fixture(scope="module")
def curves():
    """The reference with its Olympic field, and that field's log SDs [draw, leg] and mean minutes [leg] on a course."""
    fit = fj.triathlon.reference()
    field = fit.profile(km=races.COURSES[1])
    middle = profile.middle(field)
    return (
        functools.partial(fit.design, present=races.OLYMPIC),
        lambda km: resizing.race_on(field, km).log_sd,
        lambda km: np.exp(resizing.race_on(middle, km).log_mean).squeeze(),
    )


def printed_ratio(log_sds):
    """The median over draws of the largest SD over the smallest."""
    return np.exp(np.median(np.ptp(log_sds, axis=1)))


@pytest.mark.thorough
@pytest.mark.parametrize(("hours", "most"), [(3, 1.5), (3, 2.0), (3, 9.0), (6, 1.5)])
def test_a_bounded_course_is_the_one_that_scipy_finds(curves, hours, most):
    design, log_sds, mean = curves
    found = design(total=f"{hours}h", longest={"swim": f"{most}km"}, shortest={"bike": "45km"})

    def course(swim_and_bike):
        run = optimize.brentq(lambda km: mean(np.r_[swim_and_bike, km]).sum() - 60 * hours, 0.01, 99)
        return np.r_[swim_and_bike, run]

    bounds = [(0.5, min(most, 2.8)), (45, 20 * hours - 10)]
    best = optimize.differential_evolution(lambda x: printed_ratio(log_sds(course(x))), bounds, rng=0, tol=1e-5)
    np.testing.assert_allclose(found["km"], course(best.x), rtol=0.01)
    assert found.attrs["unfairness"]["median"] == pytest.approx(best.fun, rel=5e-4)


def test_a_further_limit_never_makes_the_fairest_course_fairer(curves):
    def unfairness(**more):
        return curves[0](total="6h", longest={"swim": "1.5km", **more}).attrs["unfairness"]["median"]

    assert all(unfairness() <= unfairness(bike=f"{km}km") + 1e-3 for km in (80, 92, 97, 110))
    assert unfairness() < 4.5


def test_the_present_course_stands_beside_the_fairest(curves):
    found = curves[0](total="3h", longest={"swim": "2km"})
    assert found["present_km"].tolist() == [1.5, 40, 10]
    assert found.attrs["present_unfairness"]["median"] == pytest.approx(
        printed_ratio(curves[1](races.COURSES[1])), 1e-3
    )
    own = fj.triathlon.audit(races.frame(races.times(np.random.default_rng(1), 300))).fit
    assert own.design(total="3h", longest={"swim": "2km"})["present_km"].tolist() == [1.5, 40, 10]


def test_whole_laps_are_the_best_of_all_counts(curves):
    design, log_sds, mean = curves
    found = design(total="4h", laps={"swim": "750m", "bike": "8km", "run": "2.5km"}, longest={"swim": "2.5km"})
    courses = np.array(list(itertools.product(range(1, 4), range(1, 30), range(1, 30)))) * [0.75, 8, 2.5]
    courses = courses[np.abs(mean(courses).sum(axis=1) / 240 - 1) <= 0.05]
    np.testing.assert_allclose(found["km"], min(courses, key=lambda km: printed_ratio(log_sds(km))))
    np.testing.assert_allclose(found["km"], found["laps"] * [0.75, 8, 2.5])


def test_limits_that_do_not_bind_give_the_fair_course():
    """The course with the least median unfairness is nearly that of the legs' median fair distances."""
    fit = fj.triathlon.reference()
    found = fit.design(total="4h", longest={"swim": "9km"}, criterion="mean")
    np.testing.assert_allclose(found["km"], fit.fair_distances(total="4h", criterion="mean")["median"], 0.01)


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
        curves[0](**limits)


def test_a_designs_plot_shows_the_course_that_it_recommends():
    fit = fj.triathlon.reference()
    answer = fit.answer(total="3h", longest={"swim": "1km"})
    (ax,) = next(iter(fit.page(answer).figures.values())).axes
    (marks,) = (line for line in ax.lines if line.get_label() == "recommended")
    assert marks.get_xdata()[0] == pytest.approx(1)
    np.testing.assert_allclose(marks.get_xydata(), answer.course[["km", "sd_s"]] / [1, 60])
