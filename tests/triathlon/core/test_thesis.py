import decimal

import helpers
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairjax.triathlon import core
from fairjax.triathlon.core import lognormal
from fairjax.triathlon.core.centred import Problem, density_around, parameters
from fairjax.triathlon.core.growth import progress_growth
from fairjax.triathlon.thesis import published

RUN, PRIORS, KNOTS = published.MEANS["run"], core.THESIS_PRIORS["run"], helpers.KNOTS["run"]
MILES = np.array([3.1, 6.21, 13.1, 26.2, 52.4])


def rows(seed=0, count=40):
    miles = np.repeat(MILES, count)
    times = helpers.distribution(RUN, KNOTS, miles).rvs(random_state=seed)
    return core.Data(miles, times[:, None], np.ones((len(miles), 1)), PRIORS._replace(knots=KNOTS))


def exact_progress(beta, miles):
    with decimal.localcontext(prec=80):
        beta, first, second, miles = map(decimal.Decimal, (beta, *KNOTS, miles))
        beta = beta or decimal.Decimal("1e-40")
        return (1 - (-beta * (miles - first)).exp()) / (1 - (-beta * (second - first)).exp())


def test_lognormal_matches_scipy(x64):
    expected = stats.lognorm(s=0.2, loc=-7.0, scale=np.exp(3.5))
    x = np.array([-9.0, -7.0, -2.0, 10.0, 33.0, 400.0])
    np.testing.assert_allclose(jax.jit(lognormal.log_pdf)(x, 3.5, 0.04, 7.0), expected.logpdf(x), rtol=1e-12)
    np.testing.assert_allclose(
        [lognormal.mean(3.5, 0.04, 7.0), lognormal.sd(3.5, 0.04)], [expected.mean(), expected.std()]
    )
    draws = lognormal.sample(jax.random.key(0), jnp.full(20_000, 3.5), 0.04, 7.0)
    assert stats.kstest(np.asarray(draws), expected.cdf).pvalue > 0.01


def test_simulate_draws_from_the_model(x64):
    miles = np.repeat(MILES, 4000)
    times = np.asarray(jax.jit(core.simulate)(jax.random.key(1), core.Leg(RUN, KNOTS), miles))
    assert stats.kstest(helpers.distribution(RUN, KNOTS, miles).cdf(times), "uniform").pvalue > 0.01


def curve(beta):
    return core.growth_curve(MILES, 0.0, 1.0, beta, KNOTS)


curve_slope = jax.jacrev(curve)


@pytest.mark.parametrize("beta", [0.0, 1e-14, -1e-9, 1e-5, 0.00499, 0.00501, -0.02, 0.048, 1.5])
def test_curve_and_its_slope_hold_through_zero(x64, beta):
    value, slope = jax.jit(curve)(beta), jax.jit(curve_slope)(beta)
    np.testing.assert_allclose(value, [float(exact_progress(beta, d)) for d in MILES], rtol=1e-13, atol=1e-15)
    high, low = beta + 1e-9, beta - 1e-9
    expected = [float(exact_progress(high, d) - exact_progress(low, d)) / (high - low) for d in MILES]
    np.testing.assert_allclose(slope, expected, rtol=1e-6, atol=1e-12)


SIZES = st.sampled_from([0.0, 1e-7, 1e-4, 0.002, 0.0049, 0.0051, 0.0099, 0.0101, 0.05, 0.1])
SIGNED = st.tuples(SIZES, st.sampled_from([-1, 1])).map(lambda pair: float(np.float32(pair[0] * pair[1])))


@given(SIGNED, SIGNED)
def test_change_in_the_curve_keeps_its_digits_in_float32(beta, step):
    miles = [3.0, 13.0, 52.0]
    found = jax.jit(progress_growth)(np.float32(miles), np.float32(beta), np.float32(step), np.float32(KNOTS))
    end = decimal.Decimal(beta) + decimal.Decimal(step)
    expected = [float(exact_progress(end, d) / exact_progress(beta, d) - 1) for d in miles]
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-18)


def test_priors_by_mean_and_sd(x64):
    priors = PRIORS.with_moments(alpha=(30.0, 5.0), beta=(-0.01, 0.02))
    gamma = stats.gamma(priors.alpha.shape, scale=1 / priors.alpha.rate)
    np.testing.assert_allclose([gamma.mean(), gamma.std(), *priors.beta], [30, 5, -0.01, 0.02])
    assert priors.tau1 == PRIORS.tau1
    draws = jax.jit(jax.vmap(lambda key: core.sample_prior(key, priors)))(jax.random.split(jax.random.key(0), 4000))
    assert stats.kstest(np.asarray(draws.alpha), gamma.cdf).pvalue > 0.01
    assert stats.kstest(np.asarray(draws.beta), stats.norm(-0.01, 0.02).cdf).pvalue > 0.01


def test_log_density_and_gradient_match_scipy(x64):
    data = rows()

    def expected(params):
        likelihood = helpers.distribution(params, KNOTS, data.distance).logpdf(data.time[:, 0]).sum()
        return likelihood + helpers.log_prior(params, PRIORS)

    value, gradient = jax.jit(jax.value_and_grad(lambda params: core.log_density(params, data)))(RUN)
    steps = 1e-6 * np.diag(RUN)
    differences = [(expected(RUN + step) - expected(RUN - step)) / (2 * step.sum()) for step in steps]
    np.testing.assert_allclose(value, expected(RUN), rtol=1e-12)
    np.testing.assert_allclose(gradient, differences, rtol=1e-5)


@pytest.mark.thorough
def test_samplers_see_the_same_density_with_its_jacobian(x64):
    problem = Problem(rows(), np.array([45.0, 320.0, 110.0]))
    origins = np.array([[0.02, -0.01, beta, 6.2, 1.1] for beta in (0.048, 0.0)])

    def centred(origin, step):
        return density_around(origin, problem)(step)

    def plain(origin, step):
        def natural(x):
            return jnp.stack(parameters(x, problem.typical))

        volume = jnp.linalg.slogdet(jax.jacfwd(natural)(origin + step))[1]
        return core.log_density(core.Params(*natural(origin + step)), problem.data) + volume

    def derivatives(density):
        def slope(origin, step):
            value, gradient = jax.value_and_grad(density, 1)(origin, step)
            return gradient, (value, gradient)

        at = jax.jit(jax.jacfwd(slope, 1, has_aux=True))
        found = [at(origin, step) for origin in origins for step in steps]
        hessians, (values, gradients) = jax.tree.map(lambda *leaves: np.array(leaves), *found)
        values = values.reshape(len(origins), -1)
        return values - values[:, :1], gradients, hessians  # The first step is 0.

    steps = np.random.default_rng(0).normal(size=(20, 5)) * [0.1, 0.1, 0.03, 0.5, 1] * (np.arange(20) > 0)[:, None]
    for found, expected in zip(derivatives(centred), derivatives(plain), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-7)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_density_maps_over_data_sets_in_the_precision_given(x64, dtype):
    sets = [rows(seed) for seed in range(3)]
    stacked = jax.tree.map(lambda *leaves: np.array(leaves, dtype), *sets)
    params = core.Params(*np.array(RUN, dtype))
    found = jax.jit(jax.vmap(core.log_density, (None, 0)))(params, stacked)
    assert found.dtype == dtype
    np.testing.assert_allclose(found, [core.log_density(RUN, data) for data in sets], rtol=1e-5)
