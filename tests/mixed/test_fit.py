"""`fj.mixed.fit` against lme4, NumPyro, dense algebra and simulated truth."""

import json
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import fairjax as fj
from fairjax.mixed import emulation, estimation, evidence, sums

FILES = Path(__file__).parent / "files"
LME4 = json.loads((FILES / "lme4.json").read_text())
SLOPES = "y ~ x + (1 + x | a)"


def growth(seed=0, slope=0.5, correlation=0.5):
    """Eighteen subjects, each measured ten times, with the shapes of lme4's sleepstudy."""
    random, (a, x) = np.random.default_rng(seed), np.divmod(np.arange(180), 10)
    first, second = random.normal(size=(2, 18))
    slopes = slope * (correlation * first + (1 - correlation**2) ** 0.5 * second)
    y = 10 + x + 2 * first[a] + slopes[a] * x + random.normal(0, 1.5, 180)
    return pd.DataFrame({"a": [f"s{number:02}" for number in a], "x": x, "y": y})


@pytest.fixture(scope="module")
def fitted():
    return fj.mixed.fit(SLOPES, growth())


def assert_close(found, expected):
    """Means within four Monte Carlo standard errors, and SDs within a tenth."""
    error = 4 * np.hypot(found["ess"] ** -0.5, expected["ess"] ** -0.5)
    np.testing.assert_array_less(((found["mean"] - expected["mean"]) / expected["sd"]).abs(), error)
    assert (found["sd"] / expected["sd"]).between(0.9, 1.1).all()


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["sleepstudy", "Penicillin", "Pastes", "InstEval", "fell"])
def test_reml_matches_lme4(name, data_folder):
    expected = LME4[name]
    frame = pd.read_csv(data_folder / ("careers" if name == "fell" else "lme4") / f"{name}.csv.gz")
    fit = fj.mixed.fit(expected["formula"], frame, method="reml")
    found = fit.summary()
    assert fit.reml_criterion == pytest.approx(expected["reml_criterion"], abs=0.01)
    for label, sd in expected["sd"].items():
        own = "sigma" if label == "Residual" else "sd_" + label.removesuffix(" (Intercept)").replace(" ", "_")
        assert found.loc[own, "mean"] == pytest.approx(sd, rel=5e-4)
    fixed = np.reshape([*expected.get("fixed", {}).values()], (-1, 2))
    np.testing.assert_allclose(found[["mean", "sd"]][: len(fixed)], fixed, rtol=5e-4)
    assert found["mean"].filter(like="cor_").tolist() == pytest.approx([*expected.get("cor", {}).values()], abs=5e-4)


@pytest.mark.parametrize("seed", range(8))
def test_reml_with_weights_matches_dense_algebra_on_the_boundary_too(seed):
    frame = growth(seed, slope=0.04 * (seed % 2), correlation=1).assign(w=np.resize([1, 2, 0.5], 180))
    frame["y"] -= (seed % 4 > 1) * frame.groupby("a")["y"].transform("mean")
    fit = fj.mixed.fit(SLOPES, frame, method="reml", weights="w")
    fixed, y = np.c_[np.ones(180), frame["x"]], frame["y"].to_numpy()
    same = np.equal.outer(*[frame["a"].to_numpy()] * 2)

    def criterion(x):
        loadings = fixed @ [[x[0], 0], [x[1], x[2]]]
        blocks = (same * (loadings @ loadings.T) + np.diag(x[3] ** 2 / frame["w"].to_numpy())).reshape(18, 10, 18, 10)
        blocks, columns = blocks[range(18), :, range(18)], np.c_[fixed, y].reshape(18, 10, 3)
        gram = np.einsum("aij,aik->jk", columns, np.linalg.solve(blocks, columns))
        pivots = np.diagonal(np.linalg.cholesky(gram)) ** 2
        return np.linalg.slogdet(blocks)[1].sum() + np.log(pivots[:2]).sum() + pivots[2] + 178 * np.log(2 * np.pi)

    best = min((optimize.minimize(criterion, [1, sign, 0.1, 1]) for sign in (-0.1, 0.1)), key=lambda found: found.fun)
    assert fit.reml_criterion == pytest.approx(best.fun, abs=1e-3)
    expected = [abs(best.x[0]), np.hypot(*best.x[1:3]), abs(best.x[3])]
    np.testing.assert_allclose(fit.summary().loc[["sd_a", "sd_a_x", "sigma"], "mean"], expected, atol=3e-3)
    assert fit.singular == (abs(best.x[0] * best.x[2]) < 1e-4)


def test_reml_gives_lme4s_blups(data_folder):
    frame = pd.read_csv(data_folder / "lme4" / "sleepstudy.csv.gz")
    fit = fj.mixed.fit(LME4["sleepstudy"]["formula"], frame, method="reml")
    assert fit.random_effects().loc[("Intercept", 308), "mean"] == pytest.approx(2.2586, abs=5e-3)
    assert fit.predict(frame[:2].assign(Subject=[308, None]))["predicted"].tolist() == pytest.approx(
        [253.664, 261.872], abs=5e-3
    )


@pytest.mark.thorough
@pytest.mark.parametrize("residuals", ["normal", "student"])
def test_the_posterior_matches_numpyro(residuals, data_folder):
    """The reference is NumPyro's NUTS on the joint model, from `experiments.validation.joint`."""
    reference = pd.read_csv(FILES / f"sleepstudy_{residuals}_nuts.csv", index_col=0)
    fit = fj.mixed.fit(LME4["sleepstudy"]["formula"], data_folder / "lme4" / "sleepstudy.csv.gz", residuals=residuals)
    assert_close(fit.summary().loc[reference.index], reference)


@pytest.mark.thorough
def test_an_emulated_likelihood_gives_the_exact_posterior_and_evidence(fitted, monkeypatch):
    monkeypatch.setattr(estimation, "_CHEAP", 0)
    emulated = fj.mixed.fit(SLOPES, growth())
    assert ("emulator" in fitted.spec, emulated.spec["emulator"]["error"] < emulation.LIMIT) == (False, True)
    assert_close(emulated.summary(), fitted.summary())
    exact, found = (evidence.log_marginal_likelihood(fit._posterior) for fit in (fitted, emulated))
    assert abs(found[0] - exact[0]) < 4 * np.hypot(found[1], exact[1]) < 0.3


@pytest.mark.thorough
def test_the_model_takes_its_data_as_they_are(fitted):
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda params: fitted.model.log_density(params, fitted.data)))
        found = gradient({name: draws.mean() for name, draws in fitted.draws.items() if name.startswith(("s", "cor"))})
    assert all(abs(float(slope)) * fitted.draws[name].std() < 1.5 for name, slope in found.items())


def test_a_poor_emulator_is_no_answer(monkeypatch):
    for name, value in {"estimation._CHEAP": 0, "emulation.LIMIT": 1e-3, "emulation._MOST_POINTS": 20}.items():
        monkeypatch.setattr(f"fairjax.mixed.{name}", value)
    with pytest.warns(fj.ConvergenceWarning, match="emulator is off"):
        fit = fj.mixed.fit(SLOPES, growth())
    with pytest.raises(fj.ConvergenceError):
        fit.predict(growth())


@pytest.mark.thorough
def test_conjugate_gradients_recover_the_truth_under_skewed_residuals():
    random, rows = np.random.default_rng(0), 12_000
    a, b, x = random.integers(2000, size=rows), random.integers(1500, size=rows), random.normal(size=rows)
    noise = ((random.normal(size=rows) + 1.5) / random.gamma(2, 1 / 2, rows) ** 0.5 - 1.5) / (1 + 1.5**2 / 8) ** 0.5
    y = 0.2 * x + random.normal(0, 1.5, 2000)[a] + random.normal(0, 0.7, 1500)[b] + noise
    fit = fj.mixed.fit("y ~ x + (1 | a) + (1 | b)", pd.DataFrame({"y": y, "x": x, "a": a, "b": b}), residuals="skewed")
    assert isinstance(fit.specification.design.sums().nesting, sums.Nesting)
    truth = pd.Series({"Intercept": 0, "x": 0.2, "sd_a": 1.5, "sd_b": 0.7, "sigma": 1, "nu": 4, "skew": 1.5})
    found = fit.summary()
    assert (((found["mean"] - truth) / found["sd"]).abs() < 3.5).all()


@pytest.mark.thorough
def test_conjugate_gradients_agree_with_the_dense_factor_where_levels_have_few_rows(data_folder, monkeypatch):
    rows = pd.read_csv(data_folder / "careers" / "fell.csv.gz").query("runner % 16 == 0")
    rows, summaries = rows[pd.factorize(rows["race"])[0] < 600], []
    for most in (sums.MAX_DENSE, 0):
        monkeypatch.setattr(sums, "MAX_DENSE", most)
        fit = fj.mixed.fit("log(time_s) ~ (1 | runner) + (1 | race)", rows, residuals="skewed")
        assert (fit.converged, fit.specification.design.sums().pairs is None) == (True, not most)
        summaries.append(fit.summary())
    gaps = ((summaries[1]["mean"] - summaries[0]["mean"]) / summaries[0]["sd"]).abs()
    assert (gaps < [0.1, 0.1, 0.1, 0.6, 0.6, 0.6]).all()


def test_predictions_cover_new_rows_of_old_and_new_levels(fitted):
    own = fitted.random_effects().loc["x"]
    assert (own.index[0], own["mean"].corr(growth().groupby("a")["y"].agg(lambda y: y.diff().mean())) > 0.8) == (
        "s00",
        True,
    )
    rows = pd.concat([growth(), *(growth(seed).assign(a="new") for seed in range(1, 12))], ignore_index=True)
    found = fitted.predict(rows.assign(x=rows["x"].mask(rows.index == 5)), level=0.8)
    inside = rows["y"].between(found["lower"], found["upper"]).groupby(rows["a"] == "new").mean()
    assert inside.tolist() == pytest.approx([0.85, 0.8], abs=0.08)
    assert found["predicted"].isna().tolist() == (rows.index == 5).tolist()


def test_rows_that_lack_a_value_are_counted_and_a_file_is_its_table(fitted, tmp_path, caplog):
    extra = pd.DataFrame({"a": [None, "s01"], "x": [1, 2], "y": [3.0, None]})
    pd.concat([growth(), extra]).to_csv(tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    fit = fj.mixed.fit(SLOPES, tmp_path / "rows.csv")
    assert fit.spec["rows"] == {"read": 182, "used": 180, "set_aside": {"no value of y": 1, "no value of a": 1}}
    assert "Set aside 2 of 182" in caplog.text
    pd.testing.assert_frame_equal(fit.summary(), fitted.summary(), rtol=1e-4)


def test_a_saved_fit_gives_the_same_answers(fitted, tmp_path):
    fitted.save(tmp_path / "fit.nc")
    loaded = fj.load(tmp_path / "fit.nc")
    assert (type(loaded), repr(loaded)) == (type(fitted), repr(fitted))
    pd.testing.assert_frame_equal(loaded.predict(growth()), fitted.predict(growth()))
    assert json.dumps(loaded.to_dict()) == json.dumps(fitted.to_dict())


def test_format_4_still_opens():
    """This file was written once, by fairjax 0.6.0. Never regenerate it."""
    fit, expected = fj.load(FILES / "format_4.nc"), json.loads((FILES / "format_4.json").read_text())
    assert fit.summary()["mean"].to_dict() == pytest.approx(expected["means"])
    assert fit.predict(growth()[:3])["predicted"].tolist() == pytest.approx(expected["predicted"], abs=0.1)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {}, "needs a response and a random term"),
        ("~ x + (1 | a)", {}, "needs a response"),
        ("y ~ x + (1 | a", {}, "brackets do not pair"),
        ("y ~ x + (1 | a) +", {}, "cannot be read"),
        ("y ~ w + (1 | a)", {}, "one column 'w'"),
        ("y ~ x + (1 | a + x)", {}, "a bar must be followed"),
        ("y ~ x + (1 | a) + (1 + x | a)", {}, "different columns"),
        ("y ~ open(x) + (1 | a)", {}, "may call only"),
        ("a ~ x + (1 | a)", {}, "must hold numbers"),
        ("log(x) ~ (1 | a)", {}, "In row 0, .* not a finite number"),
        ("y ~ typed + (1 | a)", {}, "In row 7, typed is '7x'"),
        ("y ~ (1 | a/one)", {}, "group the rows in the same way"),
        ("y ~ (1 | one)", {}, "has one level"),
        ("y ~ (1 | a:x)", {}, "that term is the residual"),
        ("one ~ x + (1 | a)", {}, "never varies"),
        ("x ~ x + (1 + y | a)", {"method": "reml"}, "follow exactly"),
        ("y ~ a:C(x):C(y) + (1 | a)", {}, "limit is 200"),
        (SLOPES, {"method": "ml"}, "must be one of"),
        (SLOPES, {"method": "reml", "residuals": "student"}, "REML is for normal"),
        (SLOPES, {"weights": [1, 2]}, "each of the 180 rows"),
        (SLOPES, {"weights": "a"}, "must be numbers"),
        (SLOPES, {"weights": -np.ones(180)}, "negative"),
    ],
)
def test_what_cannot_be_fitted_says_why(formula, options, message):
    with pytest.raises(fj.InputError, match=message):
        fj.mixed.fit(formula, growth().assign(one=1, typed=[*range(7), "7x", *range(172)]), **options)
