import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import fairjax as fj
from fairjax.inference import Collapsed, compilation, diagnose, tracing
from fairjax.inference.evidence import log_evidence
from fairjax.inference.modes import find_modes
from fairjax.inference.problem import Problem
from fairjax.inference.proposal import fit_proposal

MIXING = np.array([[1.0, 0.6], [0.0, 0.01]])
SKEWED, HEAVY = stats.loggamma(1.5), stats.logistic()


def skewed(params, data):
    """Two independent variables that are far from normal, mixed and badly scaled. Its integral is exp(7).

    With a `gap`, there is a second copy that far away.
    """

    def one(position):
        first, second = np.linalg.inv(MIXING) @ position
        return 1.5 * first - jnp.exp(first) - jax.scipy.special.gammaln(1.5) + jax.scipy.stats.logistic.logpdf(second)

    return jnp.logaddexp(one(params["x"]), one(params["x"] - data["gap"])) - np.log(0.02) + 7


def draw(key, params, data):
    return skewed(params, data), {}, {"effect": params["x"][0] + jax.random.normal(key)}


MODEL = fj.Model(
    Collapsed(skewed, draw), lambda _, data: {"x": data["starts"][0]}, starts=lambda data: {"x": data["starts"]}
)
DATA = {"gap": np.zeros(2), "starts": np.array([[1, 0.01], [0.0, 0]])}


def problem(data):
    return Problem.of(tracing.prepare(MODEL, data, "float64")[0], [data], "float64")


@pytest.fixture(scope="module")
def fit():
    return fj.sample(MODEL, DATA)


@pytest.mark.thorough
def test_a_skewed_posterior_is_sampled_and_integrated(fit):
    assert (fit.spec["sampling"]["kernel"], fit.converged) == ("independence_metropolis", True)
    draws = fit.posterior["x"].to_numpy().reshape(-1, 2)
    parts = np.linalg.solve(MIXING, draws.T)
    for values, truth, count in zip(parts, (SKEWED, HEAVY), diagnose(parts.reshape(2, 16, -1)).ess, strict=True):
        for level in (0.02, 0.5, 0.98):
            assert abs(np.mean(values < truth.ppf(level)) - level) < 4 * (level * (1 - level) / count) ** 0.5
    evidence, error = log_evidence(problem(DATA), {"x": draws}, 1)
    assert abs(evidence - 7) < 4 * error < 0.05


def test_each_draw_keeps_the_effects_that_were_drawn_with_it(fit):
    noise = fit.groups["effects"]["effect"].values - fit.draws["x[0]"]
    assert stats.kstest(noise[:, ::4].ravel(), "norm").pvalue > 0.01


def test_a_proposal_has_the_density_that_it_draws_from():
    def fitted(positions, bits):
        log_density = jax.vmap(lambda x: skewed({"x": x}, DATA))(positions) - 7
        proposal, efficiency = fit_proposal(positions, log_density, jnp.full(len(positions), 1 / len(positions)))
        drawn = proposal.draw(bits)
        return drawn, proposal.log_density(drawn), efficiency

    random = np.random.default_rng(0)
    positions = (MIXING @ [each.rvs(2000, random_state=random) for each in (SKEWED, HEAVY)]).T
    bits = random.integers(2**32, size=(6, 200_000), dtype=np.uint32)
    drawn, log_density, efficiency = compilation.run(functools.partial(fitted), (), "float64", positions, bits)
    ratios = np.exp(stats.multivariate_normal([0, 0], MIXING @ MIXING.T / 2).logpdf(drawn) - log_density)
    assert 0.8 < efficiency < 1.02
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / len(ratios) ** 0.5


def test_a_mode_is_found_from_a_straight_tail():
    modes = compilation.to_host(find_modes(problem(DATA | {"starts": np.array([[-60.0, 0]] * 2)}), [0], 1e-4))
    np.testing.assert_allclose(np.linalg.solve(MIXING, modes.highest[0]), [np.log(1.5), 0], atol=1e-3)
    assert modes.distance < 1e-3


@pytest.mark.thorough
def test_two_modes_are_left_to_the_gradient_sampler_which_reports_them():
    with pytest.warns(fj.ConvergenceWarning):
        fit = fj.sample(MODEL, {"gap": np.array([60.0, 0]), "starts": np.array([[0.0, 0], [60, 0]])}, draws=60)
    assert fit.spec["sampling"]["kernel"] == "blackjax_hmc"
    assert "disagree" in fit.problems[0]
