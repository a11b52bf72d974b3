"""A race's times, correlations and shares on NumPy arrays with leading axes."""

import jax
import numpy as np
from scipy import stats

from fairjax.triathlon.core import race

SHAPE = np.array([[0.3, 0.05, 0.6], [0.2, 0.4, 0.01]])
LEGS = race.Race(np.log([[30.0, 80, 55], [40, 170, 130]]), np.log([[5.0, 8, 9], [7, 23, 26]]), SHAPE, SHAPE + 0.5)


def test_numpy_times_are_the_quantiles_of_a_lognormal_with_that_mean_and_sd():
    minutes = race.time_at(LEGS, np.float64(1.3))
    standard = stats.lognorm(SHAPE)
    scores = (standard.ppf(stats.norm.cdf(1.3)) - standard.mean()) / standard.std()
    assert type(minutes) is np.ndarray
    np.testing.assert_allclose(minutes, np.exp(LEGS.log_mean) + np.exp(LEGS.log_sd) * scores)


def test_correlations_and_shares_of_many_races_are_those_of_lognormals():
    correlations = race.correlation(LEGS.shape, LEGS.link)
    shares = race.shares(np.exp(LEGS.log_sd), correlations)
    assert type(correlations) is type(shares) is np.ndarray
    for index, (_, log_sd, shape, link) in enumerate(zip(*LEGS, strict=True)):
        normal = np.outer(np.tanh(link), np.tanh(link)) + np.diag(np.cosh(link) ** -2)
        scale = np.exp(log_sd) / np.sqrt(np.expm1(shape**2))
        covariance = np.expm1(normal * np.outer(shape, shape)) * np.outer(scale, scale)
        np.testing.assert_allclose(shares[index], covariance.sum(0) / covariance.sum())
    np.testing.assert_allclose(jax.jit(race.correlation)(LEGS.shape, LEGS.link), correlations, rtol=1e-5)
