"""The default model's answers, against simulated truth and independent calculations."""

import numpy as np
import pandas as pd
import pytest
import shoes
from scipy import optimize, special, stats
from shoes import ADDITIVE, COLUMNS

import fairjax as fj
from fairjax.effects.answers import AVERAGE, NEW

# With these, 900 rows have the shapes of a `simulated_study`, and share its programs.
CAREERS = {"courses": 8, "years": 5}


def assert_agree(first, second):
    """Means within four Monte Carlo standard errors."""
    left, right = first.summary(), second.summary()
    assert (first.converged, second.converged) == (True, True)
    assert (
        (left["mean"] - right["mean"]).abs() < 4 * left["sd"] * np.hypot(left["ess"] ** -0.5, right["ess"] ** -0.5)
    ).all()


@pytest.mark.thorough
def test_the_posterior_and_the_evidence_match_a_dense_grid():
    frame = shoes.trial(3, rows=40, athletes=14, courses=1, years=1)
    fit = fj.effects.fit(frame, **COLUMNS, **ADDITIVE, slopes=False)
    nodes, weights = special.roots_legendre(40)
    grid = [(a, r) for a in 450 * (nodes + 1) for r in 80 + 200 * (nodes + 1)]
    dense = shoes.Dense(frame, nothing := dict.fromkeys(shoes.TRUTH, 0))
    models = [dense.given(nothing | {"athlete": a, "resid": r}) for a, r in grid]
    logs = [
        m.log_likelihood() + shoes.log_prior(frame, {"athlete": a, "resid": r})
        for m, (a, r) in zip(models, grid, strict=True)
    ]
    logs += np.log(450 * 200 * np.outer(weights, weights).ravel())
    means = special.softmax(logs) @ [(m.posterior()[0][1], *sd) for m, sd in zip(models, grid, strict=True)]
    found = fit.summary().loc[["effect_s", "sd_athlete_s", "sd_resid_s"]]
    assert (np.abs(found["mean"] - means) < 4 * found["sd"] / found["ess"] ** 0.5).all()
    evidence, error = fit.log_marginal_likelihood()
    assert abs(evidence - special.logsumexp(logs)) < 4 * error < 0.05
    assert "one course" in " ".join(fit.cautions)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "kernel"),
    [
        ({"backend": "blackjax"}, "blackjax"),
        ({"backend": "numpyro", "chains": 4, "draws": 1500}, "numpyro"),
        ({"precision": "float32"}, "independence"),
    ],
)
def test_back_ends_and_precisions_agree(trial, shoe_fit, options, kernel):
    other = fj.effects.fit(trial, **COLUMNS, seed=1, **options)
    assert other.spec["sampling"]["kernel"].startswith(kernel)
    assert_agree(shoe_fit, other)


@pytest.mark.thorough
def test_a_gradient_sampler_takes_over_when_the_weights_are_poor(trial, shoe_fit, monkeypatch):
    monkeypatch.setattr("fairjax.inference.driver.MAX_WEIGHT", 1e-9)
    fit = fj.effects.fit(trial, **COLUMNS, seed=2)
    assert fit.spec["sampling"]["kernel"].startswith("blackjax")
    assert_agree(shoe_fit, fit)


@pytest.mark.thorough
def test_the_unit_and_the_seed_fix_the_answer(trial, additive_fit):
    minutes = trial.assign(t=trial["time_s"] / 60)
    again = fj.effects.fit(minutes, **COLUMNS | {"time": "t"}, **ADDITIVE, time_unit="min")
    pd.testing.assert_frame_equal(again.effect(), additive_fit.effect(), rtol=1e-6)
    slower = fj.effects.fit(trial.assign(time_s=7 * trial["time_s"]).iloc[::-1], **COLUMNS, **ADDITIVE)
    np.testing.assert_allclose(slower.summary()["mean"], 7 * additive_fit.summary()["mean"], rtol=1e-6)
    assert not fj.effects.fit(trial, **COLUMNS, **ADDITIVE, seed=1).effect().equals(additive_fit.effect())


@pytest.mark.slow
def test_intervals_cover_the_truth():
    fits = (fj.effects.fit(shoes.trial(seed), **COLUMNS, **ADDITIVE, seed=seed) for seed in range(100, 140))
    ranks = [np.mean(fit.draws["effect_s"] < -180) for fit in fits]
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


def test_every_answer_comes_from_the_same_draws(additive_fit):
    effects, posterior = additive_fit.random_effects(), additive_fit.posterior
    for name in ("athlete", "course"):
        seconds = posterior["effect_s"] + effects[f"{name}_slope_effect"]
        percent = 100 * seconds / (posterior["intercept_s"] + effects[f"{name}_effect"])
        table = additive_fit.effect_by(name, level=0.8)
        np.testing.assert_allclose(table["upper_s"], seconds.quantile(0.9, ("chain", "draw")), atol=0.5)
        np.testing.assert_allclose(table["median_percent"], percent.median(("chain", "draw")), atol=0.01)
        np.testing.assert_allclose(table["p_gain"], (seconds < 0).mean(("chain", "draw")))
        assert table["results"].sum() == 150


def test_a_newcomer_has_the_average_effect_plus_both_slopes(additive_fit):
    draws, found = additive_fit.draws, additive_fit.effect()
    chance = stats.norm.cdf(0, draws["effect_s"], np.hypot(draws["sd_athlete_slope_s"], draws["sd_course_slope_s"]))
    assert found.loc[NEW, "p_gain"] == pytest.approx(chance.mean(), abs=4 * (0.25 / chance.size) ** 0.5)
    assert found.loc[NEW, "p_gain"] < found.loc[AVERAGE, "p_gain"]
    assert additive_fit.variation().loc["course", "median_s"] == pytest.approx(
        np.median(draws["sd_course_slope_s"]), 1e-3
    )


def test_the_default_and_the_log_model_are_one(trial, shoe_fit):
    logs = fj.effects.fit(trial, **COLUMNS, model="log")
    np.testing.assert_allclose(logs.effect(), shoe_fit.effect(), rtol=0.02, atol=0.01)
    typical = stats.gmean(trial["time_s"])
    assert shoe_fit.draws["sd_athlete_s"].mean() == pytest.approx(typical * logs.draws["sd_athlete"].mean(), 0.01)
    np.testing.assert_allclose(shoe_fit.draws["effect_s"].ravel(), shoe_fit.effect_draws()[AVERAGE][0])


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("spread", "verdict"), [(300, "The effect varies."), pytest.param(0, "less than the prior", marks=pytest.mark.slow)]
)
def test_slopes_are_found_where_they_are(spread, verdict):
    frame = shoes.trial(6, rows=900, athletes=300, **CAREERS, athlete_slope=spread, course_slope=0, resid=100)
    found = fj.effects.fit(frame, **COLUMNS, **{} if spread else ADDITIVE).compare_slopes()
    assert verdict in found.verdict
    assert (found.elpd_difference > 4, found.bayes_factor > 1) == (spread > 0, spread > 0)


@pytest.mark.thorough
def test_leave_one_out_is_stable_for_athletes_seen_once_and_matches_refits(trial, additive_fit):
    table, once = additive_fit.leave_one_out(), ~trial["athlete"].duplicated(keep=False)
    assert once.any()
    assert table["reliable"].all()
    for row in (once.idxmax(), table["elpd"].idxmin()):
        same_priors = trial["time_s"].std() / trial["time_s"].drop(row).std()
        rest = fj.effects.fit(trial.drop(row), **COLUMNS, **ADDITIVE, prior_scale=same_priors)
        exact = additive_fit.log_marginal_likelihood()[0] - rest.log_marginal_likelihood()[0]
        assert table.loc[row, "elpd"] == pytest.approx(exact, abs=0.1)


def test_narrow_priors_shrink_the_slopes(shoe_fit):
    table = shoe_fit.sensitivity([0.1, 1])
    assert table.loc[0.1, "sd_athlete_s"] < table.loc[1, "sd_athlete_s"] / 2
    assert table.loc[1, "median_s"] == shoe_fit.effect().loc[AVERAGE, "median_s"]


@pytest.mark.thorough
def test_predictions_cover_held_out_rows():
    frame = shoes.trial(7, rows=3000, athletes=400, **CAREERS)
    held = frame.iloc[900:]
    found = fj.effects.fit(frame.iloc[:900], **COLUMNS).predict(held, level=0.8)
    pd.testing.assert_frame_equal(found[held.columns], held)
    inside, width = found["time_s"].between(found["lower_s"], found["upper_s"]), found["upper_s"] - found["lower_s"]
    assert inside.groupby(found["note"]).mean().to_dict() == pytest.approx({"": 0.8, "new athlete": 0.8}, abs=0.06)
    assert width[found["note"] == ""].mean() < width[found["note"] != ""].mean()


def test_every_row_to_predict_comes_back(shoe_fit):
    rows = pd.DataFrame({"athlete": [" A00001", "new", None, "a00001"], "course": "c001", "shoe": [1, 0, 0, None]})
    found = shoe_fit.predict(rows)
    assert found["note"].tolist() == ["new race", "new athlete, new race", "new athlete, new race", "unknown treatment"]
    assert found["predicted_s"].isna().tolist() == [False, False, False, True]
    assert shoe_fit.predict(rows[:1])["upper_s"][0] == pytest.approx(found["upper_s"][0])
    assert shoe_fit.predict(rows[:0]).empty


@pytest.mark.thorough
def test_covariates_remove_confounding():
    frame, random = shoes.trial(8), np.random.default_rng(0)
    frame["heat"] = 15 + 5 * frame["shoe"] + random.normal(0, 4, 150)
    frame["sky"] = random.choice(["cloud", "rain", "sun"], 150)
    frame["time_s"] += 40 * frame["heat"] + 150 * (frame["sky"] == "sun")
    fit = fj.effects.fit(frame, **COLUMNS, covariates=["heat", "sky"])
    truth = {"effect_s": -180, "heat.coefficient_s": 40, "sky[rain].coefficient_s": 0, "sky[sun].coefficient_s": 150}
    found = fit.summary().loc[list(truth)]
    assert (np.abs(found["mean"] - list(truth.values())) < 3 * found["sd"]).all()
    hotter = (
        fit.predict(frame[:1].assign(heat=frame["heat"][0] + 10))["predicted_s"] - fit.predict(frame[:1])["predicted_s"]
    )
    assert hotter[0] == pytest.approx(10 * found["mean"].iloc[1], rel=0.1)
    with pytest.raises(fj.InputError, match="no results with sky 'snow'"):
        fit.predict(frame.assign(sky="snow"))


def test_reml_with_a_covariate_and_an_sd_of_zero_matches_dense_algebra():
    frame = shoes.trial(13, race=0, course=0).assign(age=np.random.default_rng(0).uniform(20, 50, 150))
    fit = fj.effects.fit(frame, **COLUMNS, covariates="age", model="cornell")
    fixed, y = np.c_[np.ones(150), frame["shoe"], frame["age"]], frame["time_s"].to_numpy() / 60
    keys = [frame["athlete"], frame["course"], frame["course"] + frame["year"].astype(str), frame.index]
    same = np.array([np.equal.outer(key.to_numpy(), key.to_numpy()) for key in keys])

    def reml(variances):
        inverse = np.linalg.inv(np.tensordot(variances, same, 1))
        information = fixed.T @ inverse @ fixed
        residual = y - fixed @ (estimate := np.linalg.solve(information, fixed.T @ inverse @ y))
        logs = np.linalg.slogdet(information)[1] - np.linalg.slogdet(inverse)[1] + 147 * np.log(2 * np.pi)
        return logs + residual @ inverse @ residual, estimate

    best = optimize.minimize(lambda v: reml(v)[0], [9, 1, 1, 9], bounds=[(0, None)] * 3 + [(1, None)], tol=1e-13)
    found = fit.summary()["mean"]
    assert best.x.min() == 0
    assert fit.spec["reml"]["criterion"] == pytest.approx(best.fun, abs=1e-4)
    np.testing.assert_allclose(found.filter(like="sd_"), best.x**0.5, atol=2e-3)
    np.testing.assert_allclose(found[["effect", "age.coefficient"]], reml(best.x)[1][1:], atol=1e-3)


@pytest.mark.thorough
def test_the_parts_of_m1_add_up_to_what_the_data_identifies(trial):
    draws = fj.effects.fit(trial, **COLUMNS, model="m1").draws
    np.testing.assert_allclose(draws["beta"] + draws["m_runner_slope"] + draws["m_course_slope"], draws["beta_total"])
    np.testing.assert_allclose(draws["effect_minutes"] * trial["shoe"].std(), draws["beta_total"])
    assert draws["beta"].std() > 5 * draws["beta_total"].std()


@pytest.mark.thorough
def test_groups_are_compared_by_the_posterior_of_their_difference():
    frames = [shoes.trial(9, effect=-600), shoes.trial(10, effect=0)]
    both = pd.concat([frame.assign(sex=sex) for frame, sex in zip(frames, "WM", strict=True)]).sort_index(kind="stable")
    fits = fj.effects.fit(both, **COLUMNS, by="sex")
    first, second = (fit.draws["effect_s"] for fit in fits.values())
    row = fits.differences().loc["W - M"]
    assert row["median_s"] == pytest.approx(first.mean() - second.mean(), abs=10)
    assert row["upper_s"] - row["lower_s"] == pytest.approx(3.29 * np.hypot(first.std(), second.std()), rel=0.1)
    assert row["p_gain"] > 0.99
    assert fits.predict(both[:4])["predicted_s"].iloc[1] == pytest.approx(
        fits["M"].predict(both[1:2])["predicted_s"].iloc[0]
    )


@pytest.mark.thorough
def test_a_trial_between_subjects_is_fitted_with_a_caution():
    fit = fj.effects.fit(shoes.trial(11, rows=200, athletes=200), **COLUMNS)
    assert (fit.converged, fit.both_ways, "sd_athlete_s" in fit.draws) == (True, 0, False)
    assert "None of the athletes" in " ".join(fit.cautions)


def test_an_unconverged_fit_gives_no_answers(trial):
    with pytest.warns(fj.ConvergenceWarning, match="more draws"):
        fit = fj.effects.fit(trial, **COLUMNS, draws=8)
    for ask in (fit.effect, fit.variation, fit.deviance, fit.sensitivity, lambda: fit.predict(trial), fit.plot_checks):
        with pytest.raises(fj.ConvergenceError):
            ask()
    assert "did not converge" in repr(fit)


def test_draws_too_many_to_hold_are_refused(trial, shoe_fit, monkeypatch):
    for module in ("mixed.estimation", "effects.result"):
        monkeypatch.setattr(f"fairjax.{module}.MAX_STORED", 1000)
    with pytest.raises(fj.InputError, match="memory"):
        fj.effects.fit(trial, **COLUMNS, draws=500)
    with pytest.raises(fj.InputError, match="effect_by"):
        shoe_fit.random_effects()


@pytest.mark.thorough
def test_plots_keep_names_as_text(trial, tmp_path):
    both = pd.concat([trial.assign(side="b"), shoes.trial(2).assign(side=r"$\a$")], ignore_index=True)
    fits = fj.effects.fit(both.assign(course=r"$\frac{" + both["course"] + "$"), **COLUMNS, by="side")
    figures = [fits.plot_effect(), *(getattr(fits["b"], f"plot_{name}")() for name in ("forest", "checks", "traces"))]
    for figure in figures:
        figure.savefig(tmp_path / "plot.png")
    assert figures[1].axes[0].get_yticklabels()[0].get_text().startswith(r"$\frac{c")
    assert [label.get_text() for label in figures[0].axes[0].get_yticklabels()][-1] == r"b - $\a$"
