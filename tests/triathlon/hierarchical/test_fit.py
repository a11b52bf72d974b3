import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj

FILES = Path(__file__).parents[1] / "files"
ANCHOR = {"run": "10km"}


@pytest.fixture(scope="module")
def season():
    return races.season(0)


@pytest.fixture(scope="module")
def fitted(season):
    return fj.triathlon.fit(season)


def test_many_races_are_fitted_alone_and_the_truth_is_recovered(fitted):
    assert (fitted.converged, fitted.spec["reference"], fitted.own) == (True, None, False)
    truth = {"mean_exponent": races.MEAN_EXPONENT, "sd_exponent": races.SD_EXPONENT}
    for name, values in (truth | {"shape": races.SHAPE, "link": np.arctanh(races.LOADING)}).items():
        found = fitted.summary().loc[[f"{leg}.{name}" for leg in races.LEGS]]
        assert (np.abs(found["mean"] - values) < 3.5 * found["sd"]).all(), name
    fair, expected = (
        fitted.fair_distances(ANCHOR, level=0.999),
        races.COURSES[1] * (9 / races.SD) ** (1 / races.SD_EXPONENT),
    )
    assert ((fair["lower"] <= expected) & (expected <= fair["upper"])).all()
    assert (fair["upper"] < 1.6 * fair["lower"]).all()


def test_each_race_keeps_its_own_spread(fitted, season):
    seen = season.groupby("race")["run_s"].std()
    assert (fitted.races().xs("run", level="leg")["sd_s"] / seen).between(0.88, 1.12).all()


@pytest.mark.parametrize("options", [{"backend": "numpyro", "chains": 4}, {"precision": "float32"}])
@pytest.mark.slow
def test_back_ends_and_precisions_agree(fitted, season, options):
    other = fj.triathlon.fit(season, seed=1, **options)
    left, right = fitted.summary(), other.summary()
    assert other.converged
    assert (
        (left["mean"] - right["mean"]).abs() < 4.5 * left["sd"] * np.hypot(left["ess"] ** -0.5, right["ess"] ** -0.5)
    ).all()


def test_a_saved_fit_answers_and_plots_as_before(fitted, tmp_path):
    fitted.save(tmp_path / "fit.nc")
    loaded = fj.load(tmp_path / "fit.nc")
    for ask in (lambda fit: fit.fair_distances({"run": "100km"}, criterion="share"), lambda fit: fit.races()):
        pd.testing.assert_frame_equal(ask(loaded), ask(fitted))
    assert repr(loaded) == repr(fitted)
    assert (
        len(loaded.plot_curves().axes[0].lines[1].get_xdata())
        == len(loaded.plot_residuals("run").axes[0].lines) - 1
        == 32
    )


def test_format_1_still_opens():
    """This file was written once, by the release that introduced the model. Never regenerate it."""
    fit, expected = (
        fj.load(FILES / "hierarchical_format_1.nc"),
        json.loads((FILES / "hierarchical_format_1.json").read_text()),
    )
    assert fit.summary()["mean"].to_dict() == pytest.approx(
        {key: row["mean"] for key, row in expected["parameters"].items()}
    )
    np.testing.assert_allclose(
        fit.fair_distances(ANCHOR)["median"], [row["median"] for row in expected["distances_km"].values()], 0.01
    )
    assert len(fit.races()) == 9


@pytest.mark.parametrize("curve", ["power", "shifted", "thesis"])
def test_a_reference_ships_for_each_curve(curve):
    fit = fj.triathlon.fit(curve=curve)
    assert (fit.converged, fit.spec["curve"], set(fit.groups)) == (True, curve, {"posterior", "sample_stats"})
    assert 2 < fit.fair_distances(ANCHOR).loc["swim", "median"] < 3.5


def test_the_reference_has_a_fair_ironman_and_widens_past_its_data():
    fit = fj.triathlon.reference()
    swims = pd.DataFrame([fit.fair_distances({"run": run}).loc["swim"] for run in ("10km", "42.2km", "100km")])
    assert swims["p_exists"].tolist() == [1, 1, 1]
    assert 14 < swims["median"].iloc[1] < 23
    assert (swims["upper"] / swims["lower"]).is_monotonic_increasing


@pytest.mark.parametrize("criterion", ["sd", "share", "mean"])
def test_a_fair_course_is_fair_for_simulated_athletes(criterion):
    fit = fj.triathlon.reference()
    table = fit.fair_distances(total="3h", criterion=criterion)
    race = np.median(fit.course({leg: f"{km}km" for leg, km in table["median"].items()}), axis=1)
    minutes = races.times(
        np.random.default_rng(0), 400_000, np.exp(race[0]), np.exp(race[1]), race[2], np.tanh(race[3])
    )
    measure = {"sd": minutes.std(axis=0), "share": np.cov(minutes.T).sum(axis=0), "mean": minutes.mean(axis=0)}[
        criterion
    ]
    assert measure.max() / measure.min() < 1.01
    assert minutes.sum(axis=1).mean() == pytest.approx(180, rel=0.003)


def test_one_race_borrows_its_growth_and_keeps_its_own_spread():
    minutes = races.times(np.random.default_rng(1), 2000, sd=np.array([9.0, 9, 9]))
    fit = fj.triathlon.fit(races.frame(minutes))
    assert (fit.own, "combined with the reference" in fit.describe()) == (True, True)
    np.testing.assert_allclose(fit.fair_distances(ANCHOR)["median"], [1.5, 40, 10], rtol=0.06)
    ours, prior = (one.summary().filter(like="exponent", axis="index") for one in (fit, fj.triathlon.reference()))
    assert ((ours["mean"] - prior["mean"]).abs() < prior["sd"]).all()
    np.testing.assert_allclose(ours["sd"], prior["sd"], rtol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": False}, "Too few distances"),
        ({"chains": 16_000, "draws": 300}, "fit in memory"),
        ({"curve": "cubic"}, "must be one of"),
        ({"model": "thesis", "curve": "power"}, "no choice of curve"),
        ({"model": "hierarchical", "priors": {"swim": {"alpha": (1, 1)}}}, "parameter must be one of"),
    ],
)
def test_what_cannot_be_fitted_says_why(season, options, message):
    with pytest.raises(fj.InputError, match=message):
        fj.triathlon.fit(season[:300], **options)


def test_too_few_draws_give_no_answer(season):
    with pytest.warns(fj.ConvergenceWarning):
        fit = fj.triathlon.fit(season[:300], draws=20)
    for ask in (lambda: fit.fair_distances(ANCHOR), lambda: fj.triathlon.audit(season[:300], draws=20)):
        with pytest.raises(fj.ConvergenceError):
            ask()


@pytest.mark.slow
def test_all_real_results_fit_and_agree_with_the_reference(real_data):
    fit = fj.triathlon.fit(fj.read_results(real_data / "results.csv.gz"))
    rows = fit.spec["rows"]
    assert (fit.converged, rows["used"] + sum(rows["set_aside"].values())) == (True, 265_016)
    np.testing.assert_allclose(
        *(one.fair_distances(ANCHOR)["median"] for one in (fit, fj.triathlon.reference())), rtol=0.02
    )
