import functools
import json
from datetime import timedelta
from pathlib import Path

import helpers
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairjax as fj
from fairjax.triathlon import core
from fairjax.triathlon.thesis import published

FILES = Path(__file__).parents[1] / "files"
TRUTH = np.ravel(list(published.MEANS.values()))

fit_thesis = functools.partial(fj.triathlon.fit, model="thesis")


@pytest.mark.parametrize(
    ("run", "swim", "bike"),
    [
        ("10km", 1.517, 17.83),
        ("15km", 2.191, 38.63),
        ("20km", 3.091, 59.82),
        ("25km", 4.576, 81.49),
        ("13.1mi", 3.338, 64.47),
        ("26.2mi", np.nan, 161.23),
    ],
)
def test_published_model_gives_the_recomputed_table(run, swim, bike):
    table = fj.triathlon.fit(model="published").fair_distances(anchor={"run": run})
    miles = table["median"] / helpers.MILE
    np.testing.assert_equal([miles["swim"].round(3), miles["bike"].round(2)], [swim, bike])
    assert table["p_exists"].tolist() == [not np.isnan(swim), 1, 1]
    assert table[["lower", "upper"]].isna().all(axis=None)


def test_published_model_has_no_bike_for_a_5km_run():
    bike = fj.triathlon.fit(model="published").fair_distances(anchor={"run": "5km"}).loc["bike"]
    assert np.isnan(bike["median"])
    assert bike["note"] == "No fair bike distance exists: none is short enough."


def test_published_summary_has_limits_only_at_the_printed_level():
    fit = fj.triathlon.fit(model="published")
    assert fit.summary(0.95).loc["bike.alpha"].tolist()[:4] == [46.231, 5.451, 35.322, 57.077]
    assert fit.summary()["lower"].isna().all()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("backend", "precision"),
    [
        ("blackjax", "float64"),
        ("numpyro", "float32"),
        pytest.param("blackjax", "float32", marks=pytest.mark.slow),
        pytest.param("numpyro", "float64", marks=pytest.mark.slow),
    ],
)
def test_posterior_matches_nutpie(real_data, backend, precision):
    fit = fit_thesis(fj.read_results(real_data / "sample.csv.gz"), screen=False, backend=backend, precision=precision)
    legs = json.loads((FILES / "triathlon_sample.json").read_text())
    reference = pd.DataFrame({f"{leg}.{name}": row for leg, rows in legs.items() for name, row in rows.items()}).T
    summary = fit.summary()
    assert fit.converged
    assert fit.spec["sampling"]["kernel"].startswith(backend)
    assert list(summary.index) == list(reference.index)
    error = (summary["mean"] - reference["mean"]).abs()
    assert (error < 0.15 * reference["sd"]).all()
    assert (error < 4 * np.hypot(reference["mcse"], summary["sd"] / np.sqrt(summary["ess"]))).all()
    np.testing.assert_allclose(summary["sd"], reference["sd"], rtol=0.1)


@pytest.mark.thorough
def test_uncleaned_real_results_fit_with_every_row_accounted_for(real_data):
    fit = fit_thesis(fj.read_results(real_data / "results.csv.gz"))
    rows = fit.spec["rows"]
    assert fit.converged
    assert rows["used"] + sum(rows["set_aside"].values()) == rows["read"] == 265_016
    assert rows["set_aside"]["did not finish"] == 29_272


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.slow
def test_truth_is_recovered_from_a_million_rows(precision):
    fit = fit_thesis(helpers.simulate_results(250_000, seed=2), screen=False, precision=precision)
    summary = fit.summary()
    assert fit.converged
    assert (np.abs(summary["mean"] - TRUTH) < 3.5 * summary["sd"]).all()
    fair = fit.fair_distances(anchor={"run": "10km"})
    np.testing.assert_allclose(fair["median"], [2.441, 28.70, 10], rtol=0.01)


@pytest.mark.thorough
def test_truth_drawn_from_the_priors_has_uniform_posterior_ranks():
    random, ranks = np.random.default_rng(3), []
    while len(ranks) < 60:
        truth = {
            leg: [random.normal(*p) if p is priors.beta else random.gamma(p.shape, 1 / p.rate) for p in priors[:5]]
            for leg, priors in core.THESIS_PRIORS.items()
        }
        results = helpers.simulate_results(15, random.integers(2**31), truth)
        if (results > 0).all(axis=None):
            fit = fit_thesis(results, screen=False, seed=len(ranks))
            ranks.append(
                [np.mean(d < t) for d, t in zip(fit.draws.values(), np.ravel(list(truth.values())), strict=True)]
            )
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.01 / 15


@pytest.mark.parametrize("sd_minutes", [5.7, 12, 26, 40])
def test_intervals_count_draws_with_no_solution(fitted, sd_minutes):
    table = fitted.fair_distances(sd=timedelta(minutes=sd_minutes), level=0.8)
    params, knots = fitted.curves
    km = helpers.MILE * helpers.miles_for_sd(params, knots.T, sd_minutes)
    expected = np.quantile(km, [0.5, 0.1, 0.9], axis=0, method="inverted_cdf").T
    expected[(expected == 0) | np.isinf(expected)] = np.nan
    np.testing.assert_allclose(table[["median", "lower", "upper"]], expected, rtol=1e-6)
    np.testing.assert_allclose(table["p_exists"], np.mean((km > 0) & np.isfinite(km), axis=0))


def test_a_share_of_solutions_and_an_extrapolation_are_put_in_words(fitted):
    swim = fitted.fair_distances(sd="39min").loc["swim"]
    assert 0.5 < swim["p_exists"] < 0.95
    assert np.isnan(swim["upper"])
    assert swim["outside_data"]
    assert f"In {1 - swim['p_exists']:.1%} of draws no fair swim distance exists" in swim["note"]
    assert "outside the distances in the data, 1.5 to 7.6 km" in swim["note"]
    assert not fitted.fair_distances(anchor={"run": "21.1km"})["outside_data"].any()


def test_the_three_targets_agree(fitted):
    anchored = fitted.fair_distances(anchor={"bike": "90km"})
    by_sd = fitted.fair_distances(sd=timedelta(seconds=anchored["sd_s"].iloc[0]))
    by_total = fitted.fair_distances(total=timedelta(seconds=anchored["mean_s"].sum()))
    assert anchored.loc["bike", ["median", "lower", "upper"]].tolist() == [90, 90, 90]
    np.testing.assert_allclose([by_sd["median"], by_total["median"]], [anchored["median"]] * 2, rtol=2e-3)


def test_draws_follow_the_seed_and_not_the_order_of_rows_or_columns(results, fitted):
    shuffled = results.sample(frac=1, random_state=0).iloc[:, ::-1]
    np.testing.assert_array_equal(fit_thesis(shuffled, screen=False).curves.params, fitted.curves.params)
    assert not np.array_equal(fit_thesis(results, screen=False, seed=1).curves.params, fitted.curves.params)


def test_a_prior_set_by_mean_and_sd_is_used(results):
    fit = fit_thesis(results, priors={"swim": {"alpha": (12, 0.01)}})
    np.testing.assert_allclose(fit.summary().loc["swim.alpha", ["mean", "sd"]], [12, 0.01], rtol=0.05)


@pytest.mark.thorough
def test_other_legs_fit_with_their_own_priors(results, fitted):
    renamed = results.drop(columns=["swim_s", "swim_km"]).rename(columns=lambda name: name.replace("bike", "skate"))
    with pytest.raises(fj.InputError, match="Give a `Priors` for 'skate'"):
        fit_thesis(renamed)
    fit = fit_thesis(renamed, priors={"skate": core.THESIS_PRIORS["bike"]})
    found, expected = (f.fair_distances(anchor={"run": "20km"})["median"] for f in (fit, fitted))
    assert found["skate"] == pytest.approx(expected["bike"], rel=0.005)


def test_an_unconverged_fit_says_so_and_gives_no_answer(results):
    with pytest.warns(fj.ConvergenceWarning, match=r"effective draws.*Ask for more draws"):
        fit = fit_thesis(results, draws=10)
    assert not fit.converged
    assert fit.posterior.sizes == {"chain": 16, "draw": 10, "leg": 3}
    assert "did not converge" in repr(fit)
    with pytest.raises(fj.ConvergenceError):
        fit.fair_distances(anchor={"run": "10km"})


def test_too_few_distances_are_an_error(results):
    nearly_two = results.assign(run_km=results["run_km"].replace({21.1: 10.05, 84.4: 42.195}))
    with pytest.raises(fj.InputError, match=r"Too few distances.*run is seen only at about 10 km and 42.195 km"):
        fit_thesis(nearly_two, screen=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "best"}, "model must be one of"),
        ({"model": "published"}, "takes no results"),
        ({"backend": "stan"}, "backend must be one of"),
        ({"precision": "float16"}, "precision must be one of"),
        ({"chains": 0}, "chains must be"),
        ({"draws": 10**9}, "draws must be"),
        ({"seed": 0.5}, "seed must be"),
        ({"priors": {"swim": {"alpha": (-1, 1)}}}, "positive mean"),
        ({"priors": {"swim": {"gamma": (1, 1)}}}, "parameter must be one of"),
        ({"priors": {"row": {}}}, "leg must be one of"),
    ],
)
def test_bad_options_are_named(results, options, message):
    with pytest.raises(fj.InputError, match=message):
        fj.triathlon.fit(results, **{"model": "thesis"} | options)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({}, "exactly one"),
        ({"sd": "8min", "total": "2h"}, "exactly one"),
        ({"anchor": {"run": 10}}, "not a distance"),
        ({"anchor": {"row": "2km"}}, "must be one of swim, bike, run"),
        ({"anchor": {"run": "10km", "swim": "1km"}}, "one leg"),
        ({"sd": 480}, "not a duration"),
        ({"sd": "8min", "level": 90}, "between 0 and 1"),
        ({"sd": "8min", "criterion": "other"}, "criterion must be"),
    ],
)
def test_bad_targets_are_named(fitted, target, message):
    with pytest.raises(fj.InputError, match=message):
        fitted.fair_distances(**target)


@pytest.mark.thorough
def test_the_example_follows_the_thesis_and_says_that_it_is_simulated():
    example = fj.triathlon.example_results()
    design = pd.read_csv(Path(__file__).parents[3] / "data" / "thesis_table_3_1.csv")
    assert example.groupby("race", sort=False).size().tolist() == design["athletes"].tolist()
    fit = fit_thesis(example, screen=False)
    assert "simulated" in fit.describe()
    assert (np.abs(fit.summary()["mean"] - TRUTH) < 3.5 * fit.summary()["sd"]).all()
