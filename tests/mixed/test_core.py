"""The engine's algebra against one dense multivariate normal, by a dense factor and by conjugate gradients."""

import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, linalg, stats

from fairjax.mixed import core, sums, tables
from fairjax.mixed.core import dense, priors, residuals
from fairjax.mixed.formula import Formula
from fairjax.mixed.likelihood import Likelihood
from fairjax.mixed.posterior import Posterior
from fairjax.mixed.specification import Specification

FORMULA = Formula.parse("y ~ x + (1 + x + z | a) + (1 + x | b) + (1 | b:c)")
# The SDs of a's three columns, of b:c, of b's two and of the residual; then a's partial correlations and b's.
PARAMETERS = np.array([1.2, 0.5, 0.3, 0.6, 0.9, 0.4, 0.7, 0.5, -0.3, 0.2, -0.6])


def design_of(family="normal"):
    random, rows = np.random.default_rng(0), 120
    levels = {name: random.integers(count, size=rows) for name, count in {"a": 25, "b": 5, "c": 3}.items()}
    frame = pd.DataFrame(levels | {name: random.normal(1, 2, rows) for name in "xyz"})
    table = tables.read(frame, list(frame))[1]
    return Specification(FORMULA, table, random.uniform(0.5, 2, rows), False, family, 1.0).design


class Dense:
    """All effects and rows as one normal, given the parameters."""

    def __init__(self, design, parameters):
        prior, (fixed, factors) = core.covariances(parameters, design.priors), design.matrices
        blocks, covariances, start = [], [], 0
        for factor in factors:
            own = slice(start, start := start + len(factor.columns))
            blocks += [np.eye(factor.levels)[factor.codes] * values[:, None] for values in factor.values]
            covariances.append(np.kron((prior.root @ prior.root.T)[own, own], np.eye(factor.levels)))
        self.design, self.prior = np.hstack([*blocks, fixed]), linalg.block_diag(*covariances, *prior.coefficients)
        self.y = design.observed.y
        self.rows = self.design @ self.prior @ self.design.T + np.diag(prior.residual / design.weight)
        gain = np.linalg.solve(self.rows, self.design @ self.prior).T
        self.mean, self.covariance = gain @ self.y, self.prior - gain @ self.design @ self.prior

    def log_likelihood(self, rows=slice(None)):
        return stats.multivariate_normal(cov=self.rows[rows][:, rows]).logpdf(self.y[rows])


@pytest.fixture(scope="module", params=["dense", "iterative"])
def design(request):
    """The rows lie in several chunks. There are enough probes to leave little noise."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sums, "_CHUNK_ROWS", (40, 40))
        patch.setattr(sums, "_PROBES", (600, 600))
        patch.setattr(sums, "MAX_DENSE", sums.MAX_DENSE * (request.param == "dense"))
        made = design_of()
        assert (len(made.layout.sums.data.y), made.layout.sums.pairs is None) == (3, request.param == "iterative")
    return made


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_its_gradient_and_the_posterior_are_the_dense_ones(design, seed):
    parameters = PARAMETERS * np.random.default_rng(seed).uniform(0.02, 1.5, len(PARAMETERS))
    likelihood, exact, probed = Likelihood(design), Dense(design, parameters), design.layout.sums.pairs is None
    point = likelihood.at(parameters, value=True)
    assert abs(point.log_likelihood - exact.log_likelihood()) < 1e-5 + 4 * point.error < 1
    np.testing.assert_allclose(point.coefficients, design.priors.mean + exact.mean[-2:], atol=1e-3 if probed else 1e-9)
    np.testing.assert_allclose(point.covariance, exact.covariance[-2:, -2:], atol=1e-4 if probed else 1e-9)

    steps = 1e-5 * np.eye(len(parameters))
    above, below = ([Dense(design, parameters + sign * step).log_likelihood() for step in steps] for sign in (1, -1))
    found = likelihood.gradient(point, lambda x: x, parameters)
    np.testing.assert_allclose(
        found, np.subtract(above, below) / 2e-5, atol=0.4 if probed else 1e-4, rtol=1e-3 if probed else 1e-6
    )

    precision = np.linalg.inv(exact.rows)
    left_out = exact.y - precision @ exact.y / np.diagonal(precision)
    # Under conjugate gradients the cavities are approximate.
    missed = design.layout.in_rows(np.asarray(point.cavity.mean)) - left_out
    assert missed.std() < (0.1 * left_out.std() if probed else 1e-9)
    column = design.matrices.factors[0].values[2] ** 2
    np.testing.assert_allclose(likelihood.times_precision(point, column), precision @ column, rtol=1e-3, atol=0.02)


@pytest.mark.thorough
def test_all_effects_are_drawn_from_the_dense_posterior(design, monkeypatch):
    monkeypatch.setattr("fairjax.mixed.posterior._FEWEST_DRAWS", count := 4096)
    monkeypatch.setattr("fairjax.mixed.posterior._PATIENCE", 0)
    exact, random = Dense(design, PARAMETERS), np.random.default_rng(0)
    fixed = random.multivariate_normal(exact.mean[-2:], exact.covariance[-2:, -2:], (1, count))
    posterior = Posterior(design, np.tile(PARAMETERS, (1, count, 1)), design.priors.mean + fixed, 0).complete
    own = np.concatenate(posterior.over_levels(lambda _, effects: effects), axis=1).reshape(-1, count)
    drawn = np.vstack([own, posterior.shared[0].T, fixed[0].T])
    white = np.linalg.solve(np.linalg.cholesky(exact.covariance), drawn - exact.mean[:, None])
    assert np.abs(white.mean(axis=1)).max() < 4.5 / count**0.5
    assert np.abs(np.cov(white) - np.eye(len(white))).max() < 5 * (2 / count) ** 0.5

    rows = dict(posterior.over_rows(design.matrices, lambda numbers, means: (numbers[0], means[0])))
    for row, means in rows.items():
        np.testing.assert_allclose(means, exact.design[row] @ drawn + design.y[row] - exact.y[row], atol=1e-9)


@pytest.mark.thorough
def test_the_joint_density_is_the_collapsed_one_times_the_effects_posterior(x64):
    design = design_of()
    exact, ends = Dense(design, PARAMETERS), np.cumsum([len(f.columns) * f.levels for f in design.matrices.factors])
    *random, fixed = np.split(drawn := exact.mean + 0.1, ends)
    effects = tuple(each.reshape(len(f.columns), -1) for each, f in zip(random, design.matrices.factors, strict=True))
    joint = jax.jit(core.log_density)(
        core.Params(PARAMETERS, design.priors.mean + fixed, effects), design.data, design.priors
    )
    collapsed = jax.jit(core.collapsed_log_density)(PARAMETERS, design.sums(), design.priors)
    assert collapsed == pytest.approx(exact.log_likelihood() + core.log_prior(PARAMETERS, design.priors))
    assert joint == pytest.approx(collapsed + stats.multivariate_normal(exact.mean, exact.covariance).logpdf(drawn))


def test_simulated_rows_have_the_models_covariance():
    design, keys = design_of(), jax.random.split(jax.random.key(0), 4000)
    levels = [factor.levels for factor in design.matrices.factors]
    rows = jax.jit(jax.vmap(lambda key: core.simulate(key, PARAMETERS, design.data, design.priors, levels)[1]))(keys)
    white = np.linalg.solve(np.linalg.cholesky(Dense(design, PARAMETERS).rows), (rows - design.y + design.observed.y).T)
    assert np.abs(np.cov(white) - np.eye(len(white))).max() < 5 * (2 / len(keys)) ** 0.5


def test_a_large_matrix_is_inverted_by_halves(x64, monkeypatch):
    monkeypatch.setattr(dense, "_LARGEST_BLOCK", 4)
    matrix = np.cov(np.random.default_rng(0).normal(size=(11, 30)))
    np.testing.assert_allclose(jax.jit(dense.invert)(np.linalg.cholesky(matrix)), np.linalg.inv(matrix), atol=1e-11)


@pytest.mark.parametrize(("nu", "skew"), [(2.0, 0.0), (4.0, 1.5), (3.0, 3.0), (60.0, 2.0)])
def test_the_mixture_is_the_noncentral_t(nu, skew):
    own = design_of("skewed").priors
    probability, mean, variance = residuals.mixture(np.r_[PARAMETERS, nu, skew], own)
    scale, e = PARAMETERS[6] / np.sqrt(1 + skew**2 / (2 * nu)), np.linspace(-2, 4, 30) * min(1, 0.3 + 20 / nu)
    found = stats.norm.pdf(e[:, None], mean, variance**0.5) @ probability
    np.testing.assert_allclose(found, stats.nct.pdf(e, nu, skew, -scale * skew, scale), rtol=0.04)


def test_a_settled_site_gives_the_moments_of_the_true_likelihood(x64):
    mixture = residuals.mixture(np.r_[PARAMETERS, 4.0, 1.5], design_of("skewed").priors)
    y, weight, cavity = np.array([-1.0, 0.3, 0.9, 9.0]), np.array([1.0, 3.0, 0.5, 1.0]), (np.zeros(4), np.full(4, 0.3))
    data = sites = residuals.Sites(y, weight)
    for _ in range(25):
        sites = jax.jit(residuals.update_sites)(mixture, 1.0, data, residuals.Cavity(*cavity), sites)
    grid = np.linspace(-6, 6, 4001)[:, None]
    errors = ((y - grid) * weight**0.5)[..., None]
    tilted = stats.norm.pdf(grid, 0, 0.3**0.5) * (
        stats.norm.pdf(errors, mixture.mean, mixture.variance**0.5) @ mixture.probability
    )
    mean, square = ((grid**power * tilted).sum(axis=0) / tilted.sum(axis=0) for power in (1, 2))
    precision = 1 / 0.3 + np.asarray(sites.weight)
    np.testing.assert_allclose(np.asarray(sites.weight * sites.y) / precision, mean, atol=1e-8)
    # The outlier would widen the posterior, which a site cannot.
    np.testing.assert_allclose(1 / precision[:3], (square - mean**2)[:3], rtol=1e-7)
    assert 0 < sites.weight[3] < 0.02


@pytest.mark.thorough
@pytest.mark.parametrize("family", [priors.HALF_NORMAL, priors.GAMMA_PRECISION])
def test_the_prior_is_a_density_where_it_is_sampled(family, x64):
    own = design_of("skewed").priors._replace(family=family, exponential=np.arange(7) == 1)
    start = jax.jit(priors.unconstrain)(parameters := np.r_[PARAMETERS, 5.0, 1.0], own)
    np.testing.assert_allclose(jax.jit(core.constrain)(start, own)[0], parameters)

    @jax.jit
    @jax.vmap
    def at(position):
        values, log_jacobian = core.constrain(position, own)
        return values, core.log_prior(values, own) + log_jacobian

    drawn = jax.jit(jax.vmap(priors.sample_parameters, (0, None)))(jax.random.split(jax.random.key(0), 4000), own)
    grid = np.sinh(np.linspace(-3.5, 5, 3000))
    for index in (0, 1, 7, 9, 11, 12):
        values, logs = map(np.asarray, at(np.where(np.arange(13) == index, grid[:, None], np.asarray(start))))
        cumulative = integrate.cumulative_trapezoid(
            np.exp(np.nan_to_num(logs - np.nanmax(logs), nan=-np.inf)), grid, initial=0
        )
        levels = np.interp(drawn[:, index], values[:, index], cumulative / cumulative[-1])
        assert stats.kstest(levels, "uniform").pvalue > 0.001


@pytest.mark.thorough
def test_the_partial_correlations_priors_are_lkjs():
    own = design_of().priors
    drawn = np.asarray(
        jax.jit(jax.vmap(priors.sample_parameters, (0, None)))(jax.random.split(jax.random.key(0), 4000), own), float
    )
    root = priors.correlation_root(drawn, own)
    for row, column, size in ((1, 0, 3), (2, 1, 3), (5, 4, 2)):
        correlations = (root[:, row] * root[:, column]).sum(axis=1)
        assert stats.kstest(correlations, stats.beta(1 + size / 2, 1 + size / 2, -1, 2).cdf).pvalue > 0.001


def test_the_layout_grows_in_proportion_to_the_rows():
    def size(rows):
        random, small = np.random.default_rng(0), design_of()
        factors = [
            factor._replace(
                levels=levels,
                codes=np.r_[:levels, random.integers(levels, size=rows - levels)],
                values=np.ones((len(factor.columns), rows)),
            )
            for factor, levels in zip(small.matrices.factors, (rows // 3, rows // 10, 5), strict=True)
        ]
        matrices = small.matrices._replace(fixed=np.ones((rows, 2)), factors=tuple(factors))
        large = dataclasses.replace(small, y=np.ones(rows), weight=np.ones(rows), matrices=matrices)
        return sum(leaf.nbytes for leaf in jax.tree.leaves(large.sums()))

    assert size(200_000) < 5 * size(50_000)
