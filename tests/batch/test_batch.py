import numpy as np
import pandas as pd
import pytest
import races
from helpers import simulate_results
from scipy import stats
from shoes import COLUMNS

import fairjax as fj
from fairjax.batch import Replicate, Study, resampling
from fairjax.batch.study import Job
from fairjax.inference import driver
from fairjax.triathlon.thesis import published

THESIS = {"model": "thesis", "screen": False}


def run(data, **study):
    return fj.batch.run(Study(data, **{"fit": THESIS} | study))


@pytest.fixture
def calls(monkeypatch):
    """The real and padded sizes of each vmapped run, under `many`, and the seed of each single run, under `one`."""
    made, run_many, run_one = {"many": [], "one": []}, driver.run_many, driver.run_one

    def many(problem, options, seeds, *more, **named):
        made["many"].append((len(seeds), problem.fits))
        return run_many(problem, options, seeds, *more, **named)

    def one(problem, options, *more, **named):
        made["one"].append(options.seed)
        return run_one(problem, options, *more, **named)

    monkeypatch.setattr(driver, "run_many", many)
    monkeypatch.setattr(driver, "run_one", one)
    return made


def errors(rows, fit):
    """Return how far a fit's means are from those in its rows of a table, in Monte Carlo standard errors."""
    alone = fit.summary()
    ours = rows.set_index("quantity").loc[alone.index]
    return ((ours["mean"] - alone["mean"]) / (alone["sd"] * np.sqrt(1 / alone["ess"] + 1 / ours["ess"]))).abs()


@pytest.mark.thorough
def test_a_fit_in_a_batch_agrees_with_a_fit_alone_and_a_failure_spoils_no_other(results, fitted):
    sets = {"whole": results, "one race": results[:300], "other": simulate_results(200, seed=2)}
    table = run(sets, answer={"anchor": {"run": "10km"}}).set_index(["data", "quantity"])
    alone, ours = fitted.summary(), table.loc["whole"]
    error = alone["sd"] * np.sqrt(1 / alone["ess"] + 1 / ours["ess"])
    assert ((ours["mean"] - alone["mean"]) / error).abs().max() < 4
    fair = fitted.fair_distances(anchor={"run": "10km"}).loc["swim"]
    assert ours.loc["swim.fair_km", "median"] == pytest.approx(
        fair["median"], abs=0.05 * (fair["upper"] - fair["lower"])
    )

    (failed,) = table.loc["one race"].to_dict("records")
    assert (failed["converged"], np.isnan(failed["mean"])) == (False, True)
    assert "Too few distances" in failed["note"]
    others = run(sets | {"one race": results[::2]}, answer={"anchor": {"run": "10km"}}).set_index(["data", "quantity"])
    pd.testing.assert_frame_equal(others.loc[["whole", "other"]], table.loc[["whole", "other"]])


def test_an_unconverged_fit_has_no_figures(results):
    table = run(results, fit=THESIS | {"draws": 8})
    assert table[["converged", "quantity"]].to_numpy().tolist() == [[False, ""]]
    assert "did not converge" in table.loc[0, "note"]


def test_a_failed_fit_is_run_again_once_and_its_padding_copies_are_not(results, calls):
    run(results, fit=THESIS | {"draws": 8})
    assert calls == {"many": [(1, 16)], "one": [Job(0, 0, 0).seed(0)]}


@pytest.mark.thorough
def test_seeds_belong_to_the_fit_and_not_to_the_studys_size(results):
    few, more = (run(results, resample="bootstrap", replicates=count) for count in (3, 20))
    pd.testing.assert_frame_equal(more[: len(few)], few, rtol=1e-6)
    assert more.groupby("quantity")["mean"].nunique().min() == 20


@pytest.mark.thorough
def test_the_bootstrap_spreads_as_the_posterior_does(results):
    table = run(results, resample="bootstrap", replicates=48).query("quantity == 'run.beta'")
    assert table["mean"].std() / table["sd"].mean() == pytest.approx(1, abs=0.35)


@pytest.mark.slow
def test_ranks_of_values_drawn_from_the_prior_are_uniform(results):
    table = run(results, resample="prior", replicates=64)
    assert table["converged"].all()
    assert table.groupby("quantity")["rank"].apply(lambda ranks: stats.kstest(ranks, "uniform").pvalue).min() > 0.001


def test_replicates_of_a_fit_have_its_means_as_their_truth(results, fitted):
    table = run(results, resample="fitted", replicates=2).set_index("quantity").query("replicate == 1")
    assert ((table["truth"] - fitted.summary()["mean"]).abs() < 0.1 * table["sd"].max()).all()
    assert ((table["truth"] - table["mean"]).abs() < 4 * table["sd"]).all()


def test_groups_and_a_grid_of_priors(results, caplog):
    frame = results.assign(sex=np.resize(["F", "M", "M"], len(results)))
    frame.loc[0, "sex"] = None
    table = run(frame, by="Sex", grid={"priors": {"bike": {"alpha": [(5, 0.01), (40, 0.01)]}}}).query(
        "quantity == 'bike.alpha'"
    )
    assert table[["group", "priors.bike.alpha", "used"]].to_numpy().tolist() == [
        [sex, prior, used] for sex, used in (("F", 399), ("M", 800)) for prior in ("[5, 0.01]", "[40, 0.01]")
    ]
    np.testing.assert_allclose(table["mean"], [5, 40, 5, 40], atol=0.01)
    assert "1 rows with no Sex" in caplog.text


def test_a_function_simulates_each_replicate():
    def simulate(random, per_race):
        return Replicate(simulate_results(per_race, random), {"run.beta": published.MEANS["run"].beta})

    table = run(simulate, replicates=2, grid={"data.per_race": [200, 800]}).query("quantity == 'run.beta'")
    assert table["used"].tolist() == [800, 800, 3200, 3200]
    assert table["rank"].between(0.0001, 0.9999).all()


@pytest.mark.thorough
def test_effects_are_fitted_over_a_grid_of_priors(trial, shoe_fit):
    table = run(trial, question="effects", fit=COLUMNS, grid={"prior_scale": [1, 0.001]})
    usual, narrow = table.query("quantity == 'average_effect_s'").to_dict("records")
    assert usual["median"] == pytest.approx(shoe_fit.effect().loc["average", "median_s"], abs=0.1 * usual["sd"])
    assert abs(narrow["median"]) < abs(usual["median"]) / 2


@pytest.mark.thorough
def test_bootstrap_shoe_fits_share_one_program_and_agree_with_single_fits(trial, calls):
    table = run(trial, question="effects", fit=COLUMNS | {"draws": 512}, resample="bootstrap", replicates=2)
    assert calls["many"] == [(2, 2)]
    for replicate, rows in table.groupby("replicate"):
        resample = resampling.by_athlete(trial, "athlete", Job(0, 0, replicate).random(0))
        assert (errors(rows, fj.effects.fit(resample, **COLUMNS)) < 4).all()


def test_single_races_need_no_sampler_and_agree_with_single_fits(one_race, race_fit, calls):
    other = races.frame(races.times(np.random.default_rng(2), 500, sd=np.array([7.0, 9, 6])))
    table = run({"one": one_race, "other": other}, fit={})
    assert calls == {"many": [], "one": []}
    for name, alone in (("one", race_fit), ("other", fj.triathlon.fit(other))):
        assert (errors(table[table["data"] == name], alone) < 4.5).all()


def test_resamples_keep_athletes_whole_and_races_their_size(trial, results):
    random = np.random.default_rng(0)
    drawn = resampling.by_athlete(trial.assign(who=trial["athlete"]), "athlete", random).groupby("athlete")["who"]
    assert (drawn.ngroups, drawn.nunique().max()) == (trial["athlete"].nunique(), 1)
    assert (drawn.size() == drawn.first().map(trial["athlete"].value_counts())).all()
    races = resampling.within_races(results, random)
    assert races["run_km"].value_counts().tolist() == [300] * 4
    assert races.index.nunique() == pytest.approx(0.632 * len(results), rel=0.05)


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ({"replicates": 5}, "need resample"),
        ({"resample": "bootstrap", "replicates": 10**9}, "the limit is 100,000"),
        ({"resample": "prior", "fit": {}}, "Only the thesis model"),
        ({"fit": {"modle": "thesis"}}, "got 'modle'"),
        ({"fit": {"screen": "no"}}, "must be true or false"),
        ({"fit": {"priors": {"swim": 5}}}, "a mean and an SD"),
        ({"grid": {"chains": 4}}, "list of values"),
        ({"grid": {"priors.swim.alpha": [(1, -1)]}}, "positive SD"),
        ({"answer": {"anchor": {"row": "2km"}}}, "anchor's leg"),
        ({"by": "club"}, "no column 'club'"),
        ({"question": "effects", "fit": {}}, "needs time, treatment and athlete"),
    ],
)
def test_a_faulty_study_is_refused_before_anything_is_written(results, tmp_path, study, cause):
    with pytest.raises(fj.InputError, match=cause):
        fj.batch.run(Study(results, **{"fit": THESIS} | study), tmp_path / "out")
    assert not list(tmp_path.iterdir())
