import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from fairjax.inference import Options, driver, progress, sample, sample_many


def gaussian(origin, data):
    mean, root = data
    return lambda step: -jnp.sum((root @ (origin + step - mean)) ** 2) / 2


def banana(origin, bend):
    def log_density(step):
        x, y = origin + step
        return -(x**2 + (y - bend * x**2) ** 2) / 2

    return log_density


def two_peaks(origin, log_odds):
    def log_density(step):
        x = (origin + step)[0]
        return jnp.logaddexp(-((x - 30) ** 2) / 2 + log_odds, -((x + 30) ** 2) / 2)

    return log_density


def assert_moments(draws, mean, sd, ess):
    """Means and variances within four Monte Carlo standard errors."""
    z = (draws.reshape(len(draws), -1) - np.c_[mean]) / np.c_[sd]
    assert (np.abs(z.mean(1)) < 4 / np.sqrt(ess)).all()
    assert (np.abs((z**2).mean(1) - 1) < 4 * (z**2).std(1) / np.sqrt(ess)).all()


@pytest.fixture(scope="module")
def gaussians():
    """Two strongly correlated normals whose scales span six orders of magnitude."""
    random = np.random.default_rng(0)
    factor = (random.normal(size=(2, 4, 4)) + 3) * np.c_[[1e-3, 1e-1, 10, 1e3]]
    return random.normal(size=(2, 4)), np.linalg.inv(factor), np.linalg.norm(factor, axis=-1)


@pytest.mark.thorough
@pytest.mark.parametrize("backend", ["blackjax", "numpyro"])
def test_badly_scaled_normals_are_sampled(gaussians, backend):
    mean, root, sd = gaussians
    samples = sample(gaussian, (mean, root), np.zeros((2, 1, 4)), Options(backend=backend))
    assert samples.diagnostics.problems() == []
    assert samples.diagnostics.ess.min() > 4000
    assert_moments(samples.draws.reshape(8, -1), mean.ravel(), sd.ravel(), samples.diagnostics.ess)


@pytest.mark.thorough
def test_the_same_seed_gives_the_same_draws(gaussians):
    def run(seed):
        return sample(gaussian, gaussians[:2], np.zeros((2, 1, 4)), Options(draws=70, seed=seed)).draws

    assert run(1).shape == (2, 4, 16, 70)
    np.testing.assert_array_equal(run(1), run(1))
    assert not np.isin(run(1), run(2)).any()


def only(monkeypatch, chosen):
    stages = driver.choose_stages
    monkeypatch.setattr(driver, "choose_stages", lambda *arguments: stages(*arguments)[chosen])


@pytest.mark.thorough
def test_a_curved_posterior_needs_a_later_stage(monkeypatch):
    samples = sample(banana, np.array([3.0]), np.ones((1, 1, 2)), Options())
    assert samples.diagnostics.problems() == []
    assert_moments(samples.draws[0], [0, 3], [1, np.sqrt(19)], samples.diagnostics.ess)
    only(monkeypatch, slice(1))
    assert sample(banana, np.array([3.0]), np.ones((1, 1, 2)), Options()).diagnostics.problems()


@pytest.mark.thorough
def test_the_last_stage_samples_rightly_by_itself(monkeypatch):
    only(monkeypatch, slice(-1, None))
    samples = sample(banana, np.array([1.0]), np.ones((1, 1, 2)), Options())
    assert (samples.kernel, samples.diagnostics.problems()) == ("blackjax_nuts", [])
    assert_moments(samples.draws[0], [0, 1], [1, np.sqrt(3)], samples.diagnostics.ess)


@pytest.mark.thorough
def test_a_negligible_mode_is_left_even_if_found_first():
    samples = sample(two_peaks, np.array([12.0]), np.array([[[-25.0], [25.0]]]), Options())
    assert samples.diagnostics.problems() == []
    assert stats.kstest(samples.draws[..., ::4].ravel(), stats.norm(30).cdf).pvalue > 0.01


@pytest.mark.thorough
def test_modes_that_the_chains_cannot_cross_are_reported():
    samples = sample(two_peaks, np.array([1.0]), np.array([[[-25.0], [25.0]]]), Options())
    assert "disagree" in samples.diagnostics.problems()[0]


def test_a_density_that_is_nowhere_finite_is_reported():
    assert sample(banana, np.array([np.nan]), np.ones((1, 1, 2)), Options(chains=2, draws=8)).diagnostics.problems()


@pytest.mark.parametrize(("enabled", "patience", "shown"), [(True, 0, True), (True, 1e6, False), (False, 0, False)])
def test_progress_shows_only_on_long_runs(monkeypatch, capsys, enabled, patience, shown):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE_S", patience)
    with progress.ProgressBar(enabled) as bar:
        bar.update("Sampling", 1, 4)
    output = capsys.readouterr()
    assert ("Sampling" in output.err, output.out) == (shown, "")


def test_an_ensemble_of_short_chains_samples_a_curved_posterior():
    samples = sample(banana, np.array([0.3]), np.ones((1, 1, 2)), Options(chains=256))
    assert (samples.diagnostics.problems(), samples.draws.shape[-1]) == ([], 64)
    assert_moments(samples.draws[0], [0, 0.3], [1, np.sqrt(1.18)], samples.diagnostics.ess)


@pytest.mark.thorough
def test_nested_rhat_reports_modes_that_an_ensemble_cannot_cross():
    samples = sample(two_peaks, np.array([1.0]), np.array([[[-25.0], [25.0]]]), Options(chains=128))
    assert "disagree" in samples.diagnostics.problems()[0]


@pytest.mark.thorough
def test_among_many_fits_a_hard_one_is_run_again_and_a_broken_one_is_marked():
    easy, hard, broken = sample_many(banana, np.array([0, 1, np.nan]), np.ones((3, 1, 2)), [1, 2, 3], Options(chains=8))
    assert [bool(each.diagnostics.problems()) for each in (easy, hard, broken)] == [False, False, True]
    assert easy.draws.size < hard.draws.size
    assert_moments(easy.draws[0], [0, 0], [1, 1], easy.diagnostics.ess)
    assert_moments(hard.draws[0], [0, 1], [1, np.sqrt(3)], hard.diagnostics.ess)
