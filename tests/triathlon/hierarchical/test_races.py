"""A race's summaries, and its own posterior."""

import numpy as np
import pytest
import races
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fairjax as fj
from fairjax.triathlon.core import race
from fairjax.triathlon.hierarchical import lengths, summaries
from fairjax.triathlon.hierarchical import races as each_race


@pytest.mark.parametrize("legs", [2, 3])
def test_a_races_summaries_give_back_its_plain_moments(legs):
    minutes = races.times(np.random.default_rng(0), 5000)[:, :legs]
    found = summaries.as_race(summaries.summarise([minutes]).value[0])
    np.testing.assert_allclose(np.exp(found.log_mean), minutes.mean(axis=0))
    np.testing.assert_allclose(np.exp(found.log_sd), minutes.std(axis=0, ddof=1), rtol=3e-4)
    skewness = np.sign(found.shape) * stats.lognorm(np.abs(found.shape)).stats("s")
    np.testing.assert_allclose(skewness, stats.skew(minutes, bias=False))
    np.testing.assert_allclose(race.correlation(found.shape, found.link), np.corrcoef(minutes.T), atol=1e-4)


def test_the_noise_is_that_of_repeated_races_and_the_log_sd_is_unbiased():
    random = np.random.default_rng(0)
    value, noise, _ = summaries.summarise([races.times(random, 2000) for _ in range(600)])
    for part in range(4):
        expected, found = 2000 * np.cov(value[:, part].T), noise[:, part].mean(axis=0)
        np.testing.assert_allclose(found, expected, atol=0.2 * expected.max())
    value, noise, _ = summaries.summarise([races.times(random, 300) for _ in range(1500)])
    np.testing.assert_allclose(noise[:, 2].mean(axis=0).diagonal(), 300 * value[:, 2].var(axis=0), rtol=0.14)
    small = summaries.summarise([races.times(random, 15) for _ in range(3000)]).value[:, 1]
    assert np.abs(small.mean(axis=0) - np.log(races.SD)).max() < 0.015


@pytest.mark.parametrize("departure", [0.05, 1.0])
def test_a_races_posterior_is_that_of_importance_sampling(departure):
    random = np.random.default_rng(0)
    scale, noise = 0.01 * (np.eye(3) + 1), 0.02 * races.correlations(races.LOADING)
    seen = departure * np.array([1, -0.5, 0.8])
    given = summaries.Summaries(seen[None, None], 40 * noise[None, None], np.array([40.0]))
    data = each_race.build(given, np.zeros((1, 1, 3)), scale[None, None], 5)
    drawn = each_race.draw(data, random, 40_000)[:, 0, 0]

    points = random.multivariate_normal(seen, noise, 400_000)
    weights = stats.multivariate_t(shape=scale, df=5).pdf(points)
    mean = np.average(points, 0, weights)
    np.testing.assert_allclose([each_race.posterior_mean(data)[0, 0], drawn.mean(axis=0)], [mean, mean], atol=0.003)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(points.T, aweights=weights), atol=6e-4)


@pytest.mark.parametrize("factors", [(1, 1, 1), (0.6, 1.4, 1), (0.25, 0.3, 0.4)])
def test_a_large_race_keeps_its_plain_sd_however_odd(factors):
    minutes = races.times(np.random.default_rng(0), 1001, sd=races.SD * factors)
    found = fj.triathlon.fit(races.frame(minutes), screen=False).races()["sd_s"]
    np.testing.assert_allclose(found, 60 * minutes.std(axis=0, ddof=1), rtol=0.02)


def test_small_races_are_known_better_than_by_their_plain_sds():
    random, reference = np.random.default_rng(0), fj.triathlon.reference()
    new, errors = reference.new_races(races.OLYMPIC), []
    for draw in random.choice(8192, 15):
        mean, sd = np.exp([new.log_mean[draw], new.log_sd[draw]])
        minutes = races.times(random, 15, mean, sd)
        fitted = fj.triathlon.fit(races.frame(minutes), reference=reference, screen=False).races()["sd_s"] / 60
        errors.append(np.log(np.array([fitted, minutes.std(axis=0, ddof=1)]) / sd))
    fitted, plain = np.mean(np.square(errors), axis=(0, 2))
    assert fitted < 0.8 * plain


@given(st.lists(st.floats(0.5, 500), min_size=1, max_size=30))
def test_any_lengths_have_rising_knots_between_which_courses_are_interpolated(runs):
    km = np.outer(runs, [0.1, 4, 1])
    knots, usual = lengths.usual_courses(km)
    assert (np.diff(knots[:, 2]) > 0).all()
    np.testing.assert_allclose(lengths.weights(knots, km).sum(axis=1), 1)
    np.testing.assert_allclose(lengths.course_at(usual, km), km.clip(usual[0], usual[-1]))
