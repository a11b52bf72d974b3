"""The thesis model's resamples, which are drawn on the device, against the bootstrap's own moments."""

import numpy as np
import pytest

import fairjax as fj
from fairjax.batch.bootstrap import ThesisBootstrap
from fairjax.triathlon.thesis import fitting as thesis

COUNT = 2_000


def prepare(frame):
    return thesis.prepare(thesis.usable(fj.read_results(frame), {}, False), {})


@pytest.fixture(scope="module")
def prepared(results):
    """Four races of unequal sizes, of which the first two share a swim."""
    uneven = results.drop([*range(7), *range(300, 330), *range(900, 944)])
    return prepare(uneven.replace({"swim_km": {1.9: 1.5}}))


@pytest.fixture(scope="module")
def rules(prepared):
    """The times and weights [resample, leg, group, node]."""
    plans = ThesisBootstrap(prepared, "float64").plans(np.random.default_rng(0).spawn(COUNT))
    return np.swapaxes([(plan.data.times.time, plan.data.times.weight) for plan in plans], 0, 1)


def test_every_resample_keeps_each_races_count(rules):
    expected = np.zeros(rules[1].shape[:3])
    expected[..., :4] = [[293 + 270, 300, 256, 0], [293, 270, 300, 256], [293, 270, 300, 256]]
    np.testing.assert_allclose(rules[1].sum(axis=-1), expected, atol=1e-9)


@pytest.mark.parametrize("power", [1, 2])
def test_a_races_sums_have_the_bootstraps_mean_and_covariance(prepared, rules, power):
    (time, weight), (_, miles, minutes, _) = rules, prepared.times
    sums = np.sum(weight * np.log(time) ** power, axis=-1)
    found = sums[:, 1:, :4].swapaxes(1, 2).reshape(COUNT, -1)
    logs = [np.log(minutes[1:, miles[2] == run]) ** power for run in np.unique(miles[2])]
    roots = [np.linalg.cholesky(each.shape[1] * np.cov(each, bias=True)) for each in logs]
    errors = np.split((found - np.ravel([each.sum(axis=1) for each in logs])).T, 4)
    white = np.vstack([np.linalg.solve(root, error) for root, error in zip(roots, errors, strict=True)])
    assert np.abs(white.mean(axis=1)).max() < 4 / COUNT**0.5
    assert (np.abs(np.cov(white) - np.eye(8)) < 4 * np.sqrt((1 + np.eye(8)) / COUNT)).all()
