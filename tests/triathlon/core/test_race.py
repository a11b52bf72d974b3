import jax
import numpy as np
import pytest
import races
from scipy import stats

from fairjax.triathlon.core import race, resizing, scaling

RACE = race.Race(np.log(races.MEAN), np.log(races.SD), races.SHAPE, np.arctanh(races.LOADING))


def test_an_athletes_density_is_scipys_and_a_shape_of_zero_is_the_normal(x64):
    minutes, density = races.times(np.random.default_rng(0), 20), jax.jit(jax.vmap(race.log_density, (None, 0)))
    expected = [races.log_likelihood(row, races.MEAN, races.SD, races.SHAPE, races.LOADING) for row in minutes]
    np.testing.assert_allclose(density(RACE, minutes), expected)
    normal = stats.multivariate_normal(races.MEAN, races.correlations(races.LOADING) * np.outer(races.SD, races.SD))
    np.testing.assert_allclose(density(RACE._replace(shape=np.zeros(3)), minutes), normal.logpdf(minutes))


def test_simulated_athletes_have_the_races_moments_and_shares(x64):
    minutes = np.array(jax.vmap(race.simulate_athlete, (0, None))(jax.random.split(jax.random.key(0), 400_000), RACE))
    correlations, covariance = race.correlation(RACE.shape, RACE.link), np.cov(minutes.T)
    np.testing.assert_allclose([minutes.mean(axis=0), minutes.std(axis=0)], [races.MEAN, races.SD], rtol=0.006)
    np.testing.assert_allclose(correlations, np.corrcoef(minutes.T), atol=0.005)
    np.testing.assert_allclose(race.shares(races.SD, correlations), covariance.sum(0) / covariance.sum(), atol=0.002)
    np.testing.assert_allclose(race.shares(np.array(race.equal_share_sds(correlations)), correlations), 1 / 3)


@pytest.mark.parametrize("name", ["power", "shifted", "thesis"])
def test_curves_follow_their_formulas(name):
    ratio, delta, beta = np.array([0.1, 0.2, 1, 3, 8]), np.exp(0.4) / 10, 0.7
    h = {
        "power": np.log(ratio),
        "shifted": (1 + delta) * np.log((ratio + delta) / (1 + delta)),
        "thesis": -np.expm1(-beta * (ratio - 1)) / beta,
    }[name]
    curve = scaling.Scaling(*np.array([2.0, 1.1, 0.4, 10, 2, 30, 1.1, 1.1]), scaling.CURVES[name])
    np.testing.assert_allclose(scaling.log_size(curve, 10 * ratio), 2 + 1.1 * h)
    outside = np.array([-0.6 * (h[0] - h[1]), 0, 0, 0, 0.9 * (h[4] - h[3])])
    found = scaling.log_size(curve._replace(below=0.5, above=2.0), 10 * ratio)
    np.testing.assert_allclose(found, 2 + 1.1 * h + outside)


def test_tiredness_follows_the_time_to_the_middle_of_a_leg():
    km, minutes, growth = races.COURSES[1], races.MEAN, races.SD_EXPONENT
    curve = scaling.Scaling(np.log(races.SD), growth, None, km, km, km, growth, growth, scaling.CURVES["power"])
    size, before = resizing.Size(curve, np.full(3, 0.2)), np.array([0, 33, 113.0])
    field = resizing.Profile(size, size, size, RACE.shape, RACE.link, km, minutes, before + minutes / 2, before)

    def grown(*factors):
        return np.exp(resizing.race_on(field, km * factors).log_sd) / races.SD

    np.testing.assert_allclose(grown(2, 2, 2), 2**growth)
    np.testing.assert_allclose(grown(3, 1, 1), [3 ** growth[0], (139 / 73) ** 0.2, (206 / 140) ** 0.2])
    np.testing.assert_allclose(grown(1, 1, 2), [1, 1, 2 ** (growth[2] - 0.2) * (167 / 140) ** 0.2])
