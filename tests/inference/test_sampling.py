"""Users' own models, against posteriors that are known exactly."""

import json

import arviz_stats
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

import fairjax as fj
from fairjax.inference import Blocks, Options, driver

PRIOR = {"sd": 10.0}


def regression(x, y):
    beta = numpyro.sample("beta", dist.Normal(0, PRIOR["sd"]).expand([2]))
    numpyro.deterministic("total", beta.sum())
    rate = numpyro.sample("rate", dist.Gamma(2, 1))
    numpyro.sample("wait", dist.Exponential(rate), obs=jnp.array([0.5, 1.5, 4.0]))
    numpyro.sample("y", dist.Normal(beta[0] + beta[1] * x, 1), obs=y)


def line(seed):
    random = np.random.default_rng(seed)
    return {"x": (x := random.normal(3, 1, 40)), "y": random.normal(1 + 2 * x)}


def exact(data):
    """The means and SDs of beta[0], beta[1], rate and total."""
    design = np.c_[np.ones(40), data["x"]]
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / PRIOR["sd"] ** 2)
    mean, rate = covariance @ design.T @ data["y"], stats.gamma(5, scale=1 / 7)
    return [*mean, rate.mean(), mean.sum()], [*np.diagonal(covariance) ** 0.5, rate.std(), covariance.sum() ** 0.5]


def assert_posterior(summary, mean, sd, limit=4):
    """Means and SDs within some Monte Carlo standard errors."""
    error = np.asarray(sd) / summary["ess"].to_numpy() ** 0.5
    np.testing.assert_array_less(np.abs(summary["mean"] - mean), limit * error)
    np.testing.assert_array_less(np.abs(summary["sd"] - sd), limit * error)


@pytest.fixture(scope="module")
def fit():
    return fj.sample(regression, line(0))


def test_a_numpyro_model_has_its_exact_posterior(fit):
    assert fit.converged
    assert list(fit.summary().index) == ["beta[0]", "beta[1]", "rate", "total"]
    assert_posterior(fit.summary(), *exact(line(0)))


def test_a_frame_serves_as_the_data(fit):
    pd.testing.assert_frame_equal(
        fj.sample(regression, pd.DataFrame(line(0)).assign(name="a")).summary(), fit.summary()
    )


def test_the_fit_has_the_density_that_it_sampled(fit):
    with jax.enable_x64(True):
        params = fit.model.init(jax.random.key(0), fit.data)
        slope = jax.grad(fit.model.log_density)(params, fit.data)["rate"]
        assert float(slope) == pytest.approx(4 / float(params["rate"]) - 7)


@pytest.mark.thorough
def test_a_changed_variable_is_never_answered_from_an_older_program(fit, monkeypatch):
    monkeypatch.setitem(PRIOR, "sd", 0.1)
    assert_posterior(fj.sample(regression, line(0)).summary(), *exact(line(0)))


@pytest.mark.thorough
def test_a_users_fit_saves_and_reports(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = fj.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    assert json.loads(json.dumps(loaded.to_dict()))["parameters"]["rate"]["mean"] == fit.summary().loc["rate", "mean"]
    loaded.report(tmp_path / "fit.html")
    assert "beta[1]" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    with pytest.raises(fj.InputError, match="holds no code"):
        loaded.to_datatree(predictive=True)


def test_arviz_gets_the_exact_leave_one_out_densities(fit):
    tree, (x, y) = fit.to_datatree(predictive=True), line(0).values()
    covariance = 100 * (1 + np.outer(x, x)) + np.eye(40)
    precision = np.linalg.inv(covariance)
    expected = stats.norm.logpdf(precision @ y / np.diagonal(precision), 0, np.diagonal(precision) ** -0.5)
    assert arviz_stats.loo(tree, var_name="y").elpd == pytest.approx(expected.sum(), abs=0.2)
    assert stats.kstest(tree["prior"]["rate"].to_numpy().ravel(), stats.gamma(2).cdf).pvalue > 0.01
    beta = tree["posterior"]["beta"].to_numpy()
    residuals = tree["posterior_predictive"]["y"].to_numpy() - beta[..., :1] - beta[..., 1:] * x
    assert stats.kstest(residuals.ravel(), "norm").pvalue > 0.01
    np.testing.assert_array_equal(tree["observed_data"]["y"], y)


@pytest.mark.thorough
def test_many_fits_are_one_program_and_each_is_its_own(monkeypatch):
    calls, run_many = [], driver.run_many
    monkeypatch.setattr(driver, "run_many", lambda *arguments: calls.append(arguments[0].fits) or run_many(*arguments))
    broken = line(9) | {"y": np.full(40, np.nan)}
    with pytest.warns(fj.ConvergenceWarning, match="1 of 4 fits failed. Fit 3"):
        fits = fj.sample_many(regression, [line(1), line(2), line(3), broken], seed=[1, 2, 3, 4])
    assert (calls, [each.converged for each in fits]) == ([4], [True, True, True, False])
    for seed, each in enumerate(fits[:3], 1):
        assert_posterior(each.summary(), *exact(line(seed)))
    reordered = fj.sample_many(regression, [line(3), line(5), line(6)], seed=[3, 5, 6])
    pd.testing.assert_frame_equal(reordered[0].summary(), fits[2].summary(), rtol=1e-6)


def schools(group, y):
    """It counts the groups in NumPy, factorises a matrix, and has a support that depends on a parameter."""
    upper = numpyro.sample("upper", dist.Uniform(1, 3))
    numpyro.sample("inner", dist.Uniform(0, upper))
    numpyro.sample("factor", dist.LKJCholesky(2, 2.0))
    with numpyro.plate("Group", len(np.unique(group))):
        mean = numpyro.sample("mean", dist.Normal(0, jnp.linalg.cholesky(jnp.eye(2) * (1 + 0 * upper))[0, 0]))
    numpyro.sample("y", dist.Normal(mean[group], 1), obs=y)


@pytest.mark.thorough
def test_what_stock_numpyro_takes_is_sampled():
    summary = fj.sample(schools, pd.DataFrame({"group": ["b", "a", "a"], "y": [3.0, 1.0, 2.0]})).summary()
    names = ["upper", "inner", "factor[1,0]", "a.mean", "b.mean"]
    assert_posterior(summary.loc[names], [2, 1, 0, 1, 1.5], np.sqrt([1 / 3, 4 / 9, 1 / 5, 1 / 3, 1 / 2]))
    assert summary.loc["factor[0,0]", ["mean", "rhat"]].tolist() == [1, 1]


def grouped(params, data):
    """Each group's mean is normal around the overall one, and is measured once. `scale` has a gamma posterior."""
    measured = jnp.sum(((data["y"] - params["group"]) / data["error"]) ** 2)
    prior = 2 * jnp.log(params["scale"]) - params["scale"]
    return prior - (measured + jnp.sum((params["group"] - params["overall"]) ** 2)) / 2


GROUPED = fj.Model(
    grouped,
    lambda key, data: {"scale": 1.0, "overall": jax.random.normal(key), "group": jnp.zeros_like(data["y"])},
    constraints={"scale": dist.constraints.positive},
)


@pytest.mark.thorough
@pytest.mark.parametrize(("blocks", "precision"), [(Blocks(("group",), 4), "float32"), (None, "float64")])
def test_hundreds_of_parameters_are_sampled_with_or_without_their_structure(blocks, precision):
    random = np.random.default_rng(0)
    data = {"y": random.normal(5, 1, 301), "error": np.geomspace(0.01, 2, 301)}
    fit = fj.sample(GROUPED.replace(blocks=blocks), data, precision=precision)
    weights = 1 / (1 + data["error"] ** 2)
    assert fit.converged
    assert_posterior(fit.summary()[:2], [3, weights @ data["y"] / weights.sum()], [3**0.5, weights.sum() ** -0.5])
    draws = fit.groups["blocks" if blocks else "posterior"]["group"].values
    expected = data["error"] ** 2 * weights + (1 - weights) ** 2 / weights.sum()
    np.testing.assert_allclose(draws.var(axis=(0, 1)), expected, rtol=0.2)


def funnel():
    scale = numpyro.sample("v", dist.Normal(0, 3))
    numpyro.sample("x", dist.Normal(0, jnp.exp(scale / 2)).expand([9]))


@pytest.mark.thorough
def test_a_centred_funnel_is_reported():
    with pytest.warns(fj.ConvergenceWarning, match="did not converge"):
        assert not fj.sample(funnel, draws=512).converged


def test_default_chains_fit_themselves_to_the_problem(monkeypatch):
    monkeypatch.setattr(fj.devices, "on_cpu", lambda: False)
    assert [Options().with_at_most(most).chains for most in (1000, 40, 0)] == [256, 32, 4]
    assert Options(chains=256).with_at_most(40).chains == 256


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (regression, {"x": [1.0]}, "missing a required argument: 'y'"),
        (schools, {"group": [1, 1, 2], "y": [1.0, 2, 3]}, "axis of length 2 with numbers from 1 to 2"),
        (lambda i: numpyro.sample("a", dist.Normal(jnp.zeros(2)))[i].sum(), {"i": [0, 2]}, "numbers from 0 to 2"),
        (regression, [1.0], "must be a dict"),
        (
            regression,
            line(0) | {"y": np.full(40, np.nan)},
            "not finite at any starting point. The data's y has missing",
        ),
        ("regression", {}, "must be a fairjax.Model or a NumPyro"),
        (lambda: numpyro.sample("k", dist.Poisson(2)), None, "'k' is discrete"),
        (lambda: None, None, "no latent"),
        (GROUPED.replace(log_density=lambda params, _: params["group"]), {"y": [1.0, 2.0]}, "one number"),
        (GROUPED.replace(constraints={"sigma": dist.constraints.positive}), {"y": [1.0], "error": 1.0}, "sigma"),
    ],
)
def test_a_model_that_cannot_be_sampled_is_refused(model, data, message):
    with pytest.raises(fj.InputError, match=message):
        fj.sample(model, data)
