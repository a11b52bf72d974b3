"""The filter, the races' prior and the chances of winning, against dense algebra and simulation."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fairjax.handicap import forecasts, lanes
from fairjax.handicap.core import courses, kalman
from fairjax.handicap.design import in_careers
from fairjax.handicap.forecasts import Forecast
from fairjax.mixed.core import residuals
from fairjax.mixed.core.residuals import Cavity, Mixture, Sites

SKEWED = Mixture(np.array([0.1, 0.9]), np.array([0.1, 0.0]), np.array([0.1, 0.02]) ** 2)


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 400), min_size=1, max_size=200).filter(any))
def test_each_career_lies_in_order_in_one_lane(lengths):
    runner = np.random.default_rng(0).permutation(np.repeat(np.arange(len(lengths)), lengths))
    year = 2020 + np.random.default_rng(1).random(len(runner))
    layout = lanes.lay_out(runner, in_careers(runner, year)[0])
    assert len(set(layout.position)) == len(runner)
    chunk, step, lane = (each[np.lexsort((year, runner))] for each in np.unravel_index(layout.position, layout.shape))
    same = np.diff(np.sort(runner)) == 0
    assert (np.diff([chunk, step, lane])[:, same].T == [0, 1, 0]).all()


def test_the_smoother_is_gaussian_process_regression():
    random, variances, spans = np.random.default_rng(0), np.array([0.5, 0.3, 0.2]), np.array([np.inf, 2.0, 0.2])
    runner, year, y = random.integers(9, size=70), random.integers(20, size=70) / 5, random.normal(size=70)
    loading, precision = random.normal(1, 0.5, (3, 70)), random.uniform(1, 30, 70) * (random.random(70) < 0.8)
    earlier, gap = in_careers(runner, year)
    layout = lanes.lay_out(runner, earlier)
    decay = np.isfinite(gap) * np.exp(-np.nan_to_num(gap, posinf=0) / spans[:, None])

    @jax.jit
    def run(careers, precision, y):
        filtered = kalman.gains(careers, variances, precision)
        return kalman.smooth(careers, variances, filtered, y), kalman.smoothed_variances(careers, variances, filtered)

    decay, packed, *rest = (layout.pack(each)[0] for each in (decay, loading, precision, y))
    (score, form, squares), (variance, traces) = run(kalman.Careers(decay, packed), *rest)

    def kernel(variances):
        parts = np.exp(-np.abs(year[:, None] - year) / spans[:, None, None]) * loading[:, None] * loading[:, :, None]
        return np.equal.outer(runner, runner) * np.tensordot(variances, parts, 1)

    def log_density(variances):
        covariance = kernel(variances)[seen][:, seen] + np.diag(1 / precision[seen])
        return stats.multivariate_normal(cov=covariance).logpdf(y[seen])

    seen, prior = precision > 0, kernel(variances)
    inverse = np.linalg.inv(prior[seen][:, seen] + np.diag(1 / precision[seen]))
    np.testing.assert_allclose(layout.unpack(score[None])[seen], inverse @ y[seen], atol=1e-9)
    np.testing.assert_allclose(layout.unpack(form[None]), prior[:, seen] @ inverse @ y[seen], atol=1e-9)
    posterior = prior - prior[:, seen] @ inverse @ prior[seen]
    np.testing.assert_allclose(layout.unpack(variance[None]), np.diag(posterior), atol=1e-9)
    steps = np.exp(2e-5 * np.eye(3))
    slopes = [(log_density(variances * step) - log_density(variances / step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(squares - traces, slopes, rtol=1e-5)


def test_the_races_prior_is_inverted_without_being_formed():
    random = np.random.default_rng(0)
    known = courses.Courses(random.normal(size=(12, 3)), random.integers(5, size=12), random.random(12))
    own, values, member = random.uniform(0.1, 1, 12), random.normal(size=(12, 2)), np.eye(12)[known.event]
    dense = known.columns @ known.columns.T + member * (0.3 + known.unmeasured) @ member.T + np.diag(own)

    @jax.jit
    def run(known, own):
        prior = courses.covariance(known, 0.3, own)
        return prior.solve(values), *prior.traces()

    inverse = np.linalg.inv(dense)
    expected = inverse @ values, np.diag(inverse), np.diag(member.T @ inverse @ member)
    for found, wanted in zip(run(known, own), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-10)


def test_the_mixtures_gradient_is_that_of_its_density():
    random = np.random.default_rng(0)
    data = Sites(random.normal(0, 0.1, 50), random.uniform(0.5, 2, 50) * (np.arange(50) < 40))
    cavity = Cavity(random.normal(0, 0.02, 50), random.uniform(1e-4, 1e-3, 50))
    expected = jax.jit(jax.grad(lambda each: residuals.log_predictive(each, data, cavity).sum()))(SKEWED)
    np.testing.assert_allclose(jax.jit(residuals.mixture_gradient)(SKEWED, data, cavity), expected, rtol=1e-9)


def simulated(forecast, count):
    random, shape = np.random.default_rng(0), (count, len(forecast.mean))
    which = random.choice(2, shape, p=SKEWED.probability)
    day = random.normal(SKEWED.mean[which], SKEWED.variance[which] ** 0.5)
    return random.normal(forecast.mean, forecast.variance**0.5, shape) + forecast.spread * day


def test_quantiles_and_chances_agree_with_simulation():
    sds, count = np.array([0, 0.01, 0.03, 0.15, 0.02]), 200_000
    forecast = Forecast(np.log([2400, 1900, 1500, 1700, 1000]), sds**2, np.array([1, 1.2, 0.8, 1, 1]))
    logs, start = simulated(forecast, count), np.array([0.0, 480, 910, 750, 1390])
    below = (logs < forecasts.quantiles(SKEWED, forecast, [0.05, 0.5, 0.95])[:, None]).mean(axis=1)
    np.testing.assert_allclose(below.T, [[0.05, 0.5, 0.95]] * 5, atol=4 * (0.25 / count) ** 0.5)
    for each in (start, even := forecasts.equalised(SKEWED, forecast, start)):
        wins = np.bincount((each + np.exp(logs)).argmin(axis=1)) / count
        np.testing.assert_allclose(
            forecasts.winning_chances(SKEWED, forecast, each), wins, atol=4 * (0.25 / count) ** 0.5
        )
    np.testing.assert_allclose(wins, 0.2, atol=0.01)
    assert even.min() == 0
