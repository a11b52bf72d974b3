"""The collapsed model of one summary, against the normal distribution of all races written out densely."""

import jax
import numpy as np
import pytest
from scipy import linalg, stats

from fairjax.triathlon.core import hierarchy, scaling

RACES, LEGS, KNOTS = 11, 3, 2
factorise = jax.jit(hierarchy.factorise)


@pytest.fixture(scope="module")
def design():
    """Eleven races and a twelfth that is padding, in six events, four groups and three series. Each has a spare."""
    random = np.random.default_rng(0)
    return hierarchy.Design(
        value=random.normal(3, 0.5, (RACES + 1, LEGS)),
        whitening=np.tril(random.normal(size=(LEGS, LEGS))) + 2 * np.eye(LEGS),
        covariates=random.normal(size=(RACES + 1, 2)),
        finishers=np.r_[random.integers(10, 3000, RACES), 0].astype(float),
        event=np.array([0, 0, 1, 2, 0, 3, 3, 4, 5, 5, 5, 5]),
        group=np.array([0, 1, 0, 2, 3, 3, 3]),
        series=np.array([0, 0, 1, 2, 2]),
        has_effect=np.ones(4),
        ratio=random.lognormal(size=(5, LEGS)),
        near=random.dirichlet(np.ones(KNOTS), 5),
        minutes=random.uniform(80, 800, 5),
        knot_minutes=np.array([90.0, 400]),
        typical=random.uniform(0, 0.3, (KNOTS, 5)) * [1, 1, 1, 1, 0],
        prior_mean=random.normal(1, 0.5, (LEGS, 4)),
        prior_sd=random.uniform(0.2, 1, (LEGS, 4)),
        growth=scaling.CURVES["shifted"],
    )


def some_scales(seed):
    random = np.random.default_rng(seed)
    small, (short, field_short) = random.lognormal(-2, 0.5, 7), random.lognormal(5, 1, 2)
    return hierarchy.Scales(
        small[0], small[1:4], random.uniform(), short, field_short, *small[4:], random.normal(size=3)
    )


def dense(s, d):
    """Return the mean and covariance of the races' values, then the coefficients, then the typical departures."""
    event, eye = d.event[:RACES], np.eye(LEGS)
    group = d.group[event]
    delta = np.exp(s.bend) / 10
    terms = np.dstack([np.ones((5, LEGS)), (1 + delta) * np.log((d.ratio + delta) / (1 + delta))])
    fixed = np.vstack(
        [linalg.block_diag(*np.c_[terms[g], np.tile(d.covariates[r], (LEGS, 1))]) for r, g in enumerate(group)]
    )
    fixed = np.vstack([fixed, np.eye(4 * LEGS), np.zeros((KNOTS * LEGS, 4 * LEGS))])

    def on_values_and_departures(values, departures):
        return np.vstack([values, np.zeros((4 * LEGS, values.shape[1])), departures])

    knots = on_values_and_departures(np.kron(d.near[group], eye), np.eye(KNOTS * LEGS))
    groups = on_values_and_departures(np.kron(np.eye(5)[group], eye), np.kron(d.typical, eye))
    field, same_series = s.series_field * np.hypot(1, s.field_short / d.minutes), d.series[:, None] == d.series
    series = np.kron(same_series * np.outer(field, field), np.ones((LEGS, LEGS)))
    series += np.kron(same_series, s.series_scatter**2 * eye)
    covariance = fixed * d.prior_sd.ravel() ** 2 @ fixed.T + groups @ series @ groups.T
    covariance += (
        knots
        @ np.kron(np.diag(1 + (s.field_short / d.knot_minutes) ** 2), s.departure_scale**2 * (1 + eye) / 2)
        @ knots.T
    )

    wider = np.hypot(1, s.short / d.minutes[group])
    years = np.maximum(s.event * (event[:, None] == event), np.eye(RACES)) * np.outer(wider, wider)
    noise = np.kron(np.diag(1 / d.finishers[:RACES]), np.linalg.inv(d.whitening.T @ d.whitening))
    covariance[: len(noise), : len(noise)] += np.kron(years, np.diag(s.scatter**2) + s.field**2) + noise
    return fixed @ d.prior_mean.ravel(), covariance


def dense_log_likelihood(scales, design):
    (mean, covariance), seen = dense(scales, design), RACES * LEGS
    return stats.multivariate_normal(mean[:seen], covariance[:seen, :seen]).logpdf(design.value[:RACES].ravel())


@pytest.mark.thorough
def test_the_likelihood_is_the_dense_one_in_both_precisions(design):
    scales = [*map(some_scales, range(6))]
    expected = np.array([dense_log_likelihood(each, design) for each in scales])
    assert np.ptp(expected) > 10
    for x64, tolerance in ((True, 1e-9), (False, 5e-5)):
        with jax.enable_x64(x64):
            found = np.array([float(factorise(each, design).log_likelihood) for each in scales])
        np.testing.assert_allclose(found, expected + found[1] - expected[1], rtol=tolerance)


@pytest.mark.thorough
def test_its_gradient_is_that_of_finite_differences(design, x64):
    scales, step = some_scales(0), jax.tree.map(lambda leaf: 1e-5 * leaf, some_scales(1))
    gradient = jax.jit(jax.grad(lambda scales: hierarchy.factorise(scales, design).log_likelihood))(scales)
    up, down = (dense_log_likelihood(jax.tree.map(sign, scales, step), design) for sign in (np.add, np.subtract))
    assert sum(map(np.vdot, gradient, step)) == pytest.approx((up - down) / 2, rel=1e-4)


def test_the_effects_have_the_dense_posterior(design, x64):
    """The draw is linear in its noise, so its mean and covariance can be read off exactly."""
    scales, seen = some_scales(2), RACES * LEGS
    factors = factorise(scales, design)
    shared = len(factors.shared)

    def effects(noise):
        series = noise[shared:].reshape(factors.series.shape[:2])
        coefficients, departures = hierarchy.draw_effects(scales, design, factors, noise[:shared], series)
        return jax.numpy.concatenate([coefficients.ravel(), departures.T.ravel()])

    size = shared + (1 + LEGS) * 4
    centre, *moved = np.array(jax.jit(jax.vmap(effects))(np.eye(size + 1, size, -1)))
    mean, covariance = dense(scales, design)
    gain = np.linalg.solve(covariance[:seen, :seen], covariance[:seen, seen:]).T
    np.testing.assert_allclose(centre, mean[seen:] + gain @ (design.value[:RACES].ravel() - mean[:seen]), atol=1e-8)
    expected = covariance[seen:, seen:] - gain @ covariance[:seen, seen:]
    np.testing.assert_allclose((moved - centre).T @ (moved - centre), expected, atol=1e-9)
