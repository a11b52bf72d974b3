import numpy as np
import pytest
from scipy import stats

from fairjax.inference import Options, diagnose
from fairjax.inference.differences import find_modes_by_differences
from fairjax.inference.independence import adapt, log_evidence, sample_independently
from fairjax.inference.proposal import Proposal

MIXING = np.array([[1.0, 0.6], [0.0, 0.01]])
SKEWED, HEAVY = stats.loggamma(1.5), stats.logistic()


def skewed(positions):
    """Two independent variables that are far from normal, mixed and badly scaled. Its integral is exp(7)."""
    first, second = np.linalg.solve(MIXING, positions.T)
    return SKEWED.logpdf(first) + HEAVY.logpdf(second) - np.log(0.01) + 7


def run(values, starts):
    modes, _ = find_modes_by_differences(values, np.array(starts, float), 0.3)
    random = np.random.default_rng(0)
    return sample_independently(
        lambda at: (values(at), at), modes, Options(), random, lambda c: diagnose(np.moveaxis(c.values, -1, 0))
    )


def test_a_skewed_posterior_is_sampled_and_integrated():
    chains = run(skewed, [[1, 0.01]])
    parts = np.linalg.solve(MIXING, chains.values.reshape(-1, 2).T)
    ess = diagnose(parts.reshape(2, 16, -1)).ess
    for draws, truth, count in zip(parts, (SKEWED, HEAVY), ess, strict=True):
        for level in (0.02, 0.5, 0.98):
            assert abs(np.mean(draws < truth.ppf(level)) - level) < 4 * (level * (1 - level) / count) ** 0.5
    evidence, error = log_evidence(skewed, chains.values.reshape(-1, 2), np.random.default_rng(1))
    assert abs(evidence - 7) < 4 * error < 0.05


def test_a_proposal_has_the_density_that_it_draws_from():
    random = np.random.default_rng(0)
    proposal = adapt(skewed, Proposal(np.zeros(2), 2 * MIXING), random)
    positions, other = proposal.draw(random, 200_000), stats.multivariate_normal([0, 0], MIXING @ MIXING.T / 2)
    ratios = np.exp(other.logpdf(positions) - proposal.log_density(positions))
    assert proposal.defence < 1
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / len(ratios) ** 0.5


def test_a_mode_is_found_from_a_straight_tail():
    modes, distance = find_modes_by_differences(lambda at: SKEWED.logpdf(at[:, 0]), np.array([[-60.0]]), 1e-4)
    assert (modes.whitening.origin.item(), distance.item()) == pytest.approx((np.log(1.5), 0), abs=1e-3)


def test_two_modes_or_none_are_left_to_another_sampler():
    assert run(lambda at: np.logaddexp(*(-((at[:, 0] - top) ** 2) / 2 for top in (-9, 9))), [[-8], [8]]) is None
    assert run(lambda at: np.full(len(at), -np.inf), [[0]]) is None
