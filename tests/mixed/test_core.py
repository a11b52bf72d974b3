"""The core against dense algebra, and its two densities against each other."""

import dataclasses

import jax
import numpy as np
import pytest
import shoes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from fairjax.effects import observations
from fairjax.errors import InputError
from fairjax.inference import compilation
from fairjax.inference.target import Density, Target
from fairjax.inference.threads import in_threads
from fairjax.mixed import core, data, sums
from fairjax.mixed.core.priors import GAMMA_PRECISION, HALF_NORMAL, unconstrain
from fairjax.mixed.design import Design
from fairjax.mixed.draws import Draws
from fairjax.mixed.models import MODELS
from fairjax.mixed.observations import Observations

SD = {name: float(value) for name, value in shoes.TRUTH.items()}
collapsed, draw_shared = jax.jit(core.collapsed_log_density), jax.jit(core.draw_shared)


def design_of(frame, covariates=(), model="default"):
    columns = observations.Columns(*shoes.COLUMNS.values(), covariates, None, None)
    observed, _ = observations.number(observations.tidy(frame, columns)[1], columns)
    return Design(MODELS[model], observed, MODELS[model].terms)


def _draw_at(target, arrays, positions):
    density = Density(target, arrays)

    def draw(position):
        return density.draw(jax.random.key(0), position)

    return jax.lax.map(draw, positions, batch_size=target.model.log_density.batch)


def evaluator(design, arrays, precision):
    """Return the function from SDs [point, SD] to the log-density, quantities and effects, as Metropolis finds them."""

    def evaluate(sd):
        with jax.enable_x64(True):
            positions = np.asarray(jax.vmap(unconstrain, (0, None))(sd, design.priors))
        return compilation.run(_draw_at, (Target(data.model_of(design)),), precision, arrays, positions)

    return evaluate


def vector(sd):
    return np.array(list(sd.values()))


@pytest.fixture(scope="module")
def frame():
    return shoes.trial(2, rows=70, athletes=30).assign(age=np.random.default_rng(0).uniform(20, 50, 70))


@pytest.fixture(scope="module")
def design(frame):
    return design_of(frame, ["age"])


@settings(max_examples=25)
@given(
    st.integers(0, 1000), st.integers(2, 40), st.lists(st.sampled_from([0.0, 1e-3, 30.0, 3e3]), min_size=5, max_size=5)
)
def test_the_collapsed_density_is_the_dense_one(seed, athletes, spreads):
    frame, sd = shoes.trial(seed, rows=40, athletes=athletes, courses=3), dict(zip(SD, [*spreads, 200.0], strict=True))
    design = design_of(frame)
    with jax.enable_x64(True):
        found = float(collapsed(vector(sd), design.sums, design.priors))
    assert found == pytest.approx(shoes.Dense(frame, sd).log_likelihood() + shoes.log_prior(frame, sd), abs=1e-7)


def test_sparse_sums_give_the_same_density(design, monkeypatch, x64):
    whole, design = design.sums, dataclasses.replace(design)
    monkeypatch.setattr(sums, "_ALL_DENSE", 0)
    monkeypatch.setattr(sums, "_DENSE_SHARE", 0.2)
    assert (whole.sparse.size, design.sums.sparse.size > 100) == (0, True)
    assert collapsed(vector(SD), design.sums, design.priors) == pytest.approx(
        collapsed(vector(SD), whole, design.priors)
    )


def test_the_sums_do_not_grow_with_the_athletes(frame):
    copies = frame.loc[frame.index.repeat(50)]
    many = design_of(copies.assign(athlete=copies["athlete"] + np.tile(np.arange(50), len(frame)).astype(str)))
    assert len(many.observed.labels["athlete"]) == 1500
    assert jax.tree.map(np.shape, many.sums) == jax.tree.map(np.shape, design_of(frame).sums)


def test_sums_past_the_limit_are_refused(design, monkeypatch):
    monkeypatch.setattr(sums, "MAX_ENTRIES", 100)
    with pytest.raises(InputError, match="Too many athletes"):
        _ = dataclasses.replace(design).sums


def test_the_joint_density_is_the_collapsed_one_times_the_effects_posterior(frame, design, x64):
    dense = shoes.Dense(frame, SD, "age")
    mean, covariance = dense.posterior()
    effects = np.random.default_rng(0).multivariate_normal(mean, covariance)
    shared = np.zeros(design.columns)
    for term, span in design.spans.items():
        shared[span] = effects[dense.term == term]
    own = np.stack([effects[dense.term == term] for term in ("athlete", "athlete_slope")], axis=1)
    joint = jax.jit(core.log_density)(core.Params(vector(SD), shared, own), design.data, design.priors)
    given_sd = stats.multivariate_normal(mean, covariance).logpdf(effects)
    assert float(joint) == pytest.approx(float(collapsed(vector(SD), design.sums, design.priors)) + given_sd, abs=1e-6)


def test_shared_effects_are_drawn_exactly(frame, design, x64):
    dense, noise = shoes.Dense(frame, SD, "age"), np.eye(design.columns + 1, design.columns, -1)
    drawn, _ = jax.vmap(draw_shared, (None, 0, None, None))(vector(SD), noise, design.sums, design.priors)
    order = np.concatenate([np.flatnonzero(dense.term == term) for term in design.spans])
    drawn, (mean, covariance) = np.array(drawn)[:, : len(order)], dense.posterior()
    np.testing.assert_allclose(drawn[0], mean[order], atol=1e-7)
    np.testing.assert_allclose(
        (drawn[1:] - drawn[0]).T @ (drawn[1:] - drawn[0]), covariance[order][:, order], atol=1e-5
    )


def test_all_effects_together_have_the_dense_posterior(frame, design, x64):
    count, dense = 20_000, shoes.Dense(frame, SD, "age")
    noise = np.random.default_rng(0).standard_normal((count, design.columns))
    shared = np.array(jax.vmap(draw_shared, (None, 0, None, None))(vector(SD), noise, design.sums, design.priors)[0])
    effects = {term: shared[:, span] for term, span in design.spans.items()}
    draws = Draws(design, {name: np.full(count, value) for name, value in SD.items()}, effects, 0, "float64")
    own = np.concatenate(draws.over_athletes(lambda _, own: own), axis=1)
    effects = effects | {"athlete": own[0].T, "athlete_slope": own[1].T}
    mean, covariance = dense.posterior()
    whole = np.hstack([effects[term] for term in dict.fromkeys(dense.term)])
    white = np.linalg.solve(np.linalg.cholesky(covariance), (whole - mean).T)
    assert np.abs(white.mean(axis=1)).max() < 4 / count**0.5
    assert np.abs(np.cov(white) - np.eye(len(white))).max() < 5.5 / count**0.5


def test_derivatives_match_finite_differences(design, x64):
    def density(sd):
        return collapsed(sd, design.sums, design.priors)

    at, steps = vector(SD), 0.01 * np.eye(6)
    slope = jax.jit(jax.vmap(jax.grad(density)))
    np.testing.assert_allclose(
        slope(at[None])[0], (jax.vmap(density)(at + steps) - jax.vmap(density)(at - steps)) / 0.02, 1e-5
    )
    np.testing.assert_allclose(
        jax.jit(jax.hessian(density))(at), (slope(at + steps) - slope(at - steps)) / 0.02, atol=1e-9
    )


def test_a_cpu_never_factorises_a_batch(design, x64):
    """A batch of large matrices falls out of the processor's cache."""
    batched = jax.jit(jax.vmap(jax.value_and_grad(core.collapsed_log_density), (0, None, None)))
    text = batched.trace(np.ones((7, 6)), design.sums, design.priors).lower(lowering_platforms=("cpu",)).as_text()
    calls = [line for line in text.splitlines() if "@lapack_" in line]
    assert calls
    assert not any("tensor<7x" in line for line in calls)


def test_leave_one_out_matches_leaving_each_out(frame, design, x64):
    dense, rows = shoes.Dense(frame, SD, "age"), np.arange(len(frame))
    found = jax.jit(core.leave_one_out)(vector(SD), design.sums, design.priors, design.data, design.projection.basis)
    np.testing.assert_allclose(
        found, [dense.log_likelihood() - dense.log_likelihood(rows != row) for row in rows], 1e-8
    )


def test_m1_is_the_published_hierarchy(frame, x64):
    design = design_of(frame, model="m1")
    sd = dict(zip(design.sds, [4.0, 2.0, 0.6, 0.5, 4.4, 90.0, 3.0], strict=True))
    z = stats.zscore(frame["shoe"].to_numpy(float), ddof=1)
    same = {name: np.equal.outer(*[frame[name].to_numpy()] * 2) for name in ("athlete", "course")}
    level = 300 + sd["alpha"] ** 2 + sum(sd[name] ** 2 * same[name] for name in same)
    slope = 300 + sd["beta"] ** 2 + sum(sd[f"{name}_slope"] ** 2 * same[name] for name in same)
    covariance = level + slope * np.outer(z, z) + sd["resid"] ** 2 * np.eye(len(z))
    prior = sum(stats.gamma.logpdf(value**-2, 0.1, scale=10) + np.log(2 / value**3) for value in sd.values())
    expected = stats.multivariate_normal(cov=covariance).logpdf(frame["time_s"] / 60) + prior
    assert collapsed(vector(sd), design.sums, design.priors) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("family", [HALF_NORMAL, GAMMA_PRECISION])
def test_a_prior_integrates_to_one_where_it_is_sampled(design, family, x64):
    priors, grid = design.priors._replace(scale=np.array([3.0]), family=family), np.linspace(-30, 150, 20_001)
    sd, jacobian = jax.vmap(core.constrain, (0, None))(grid[:, None], priors)
    assert integrate.simpson(np.exp(jax.vmap(core.log_prior, (0, None))(sd, priors) + jacobian), grid) == pytest.approx(
        1
    )


@pytest.mark.parametrize("model", ["default", "m4", "cornell"])
def test_unconstrain_inverts_constrain(frame, model, x64):
    design = design_of(frame, model=model)
    sd = np.geomspace(1e-4, 1e4, len(design.sds))
    np.testing.assert_allclose(core.constrain(unconstrain(sd, design.priors), design.priors)[0], sd)


def test_simulated_rows_have_the_models_covariance(frame, design, x64):
    keys = jax.random.split(jax.random.key(0), 20_000)
    _, y = jax.vmap(lambda key: core.simulate(key, vector(SD), design.data, design.priors, 30))(keys)
    white = np.linalg.solve(np.linalg.cholesky(shoes.Dense(frame, SD, "age").covariance), np.array(y).T)
    assert np.abs(white @ white.T / len(keys) - np.eye(len(frame))).max() < 5.5 / len(keys) ** 0.5


def test_float32_draws_can_be_mapped_over_points_and_then_over_data_sets(design):
    arrays, positions = data.data_of(design, "float32"), np.zeros((2, 32, len(design.sds)), np.float32)
    both = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), arrays)
    draw_at = jax.vmap(lambda *given: _draw_at(Target(data.model_of(design)), *given))
    assert jax.eval_shape(draw_at, both, positions)[0].shape == (2, 32)


@pytest.mark.slow
def test_long_calls_on_every_core_all_give_the_same_density():
    """XLA's queue of tasks is at its fullest here."""
    design = design_of(shoes.trial(0, rows=30_000, athletes=1_000, courses=40, years=5))
    evaluate = evaluator(design, data.data_of(design, "float64"), "float64")
    with compilation.one_blas_thread():
        values = np.ravel(in_threads(lambda _: evaluate(np.tile(design.starts()[0], (1024, 1)))[0], range(2)))
    np.testing.assert_allclose(values, values[0], rtol=1e-12, equal_nan=False)


@pytest.mark.slow
def test_float32_holds_the_density_at_a_million_rows(monkeypatch):
    # With no noise, the effects are drawn at their means.
    monkeypatch.setattr("fairjax.mixed.model.normal", lambda bits, dtype: jax.numpy.zeros(bits.shape, dtype))
    random, rows = np.random.default_rng(0), 1_000_000
    codes = {"athlete": np.arange(rows) // 4, "course": random.integers(6, size=rows)}
    treated, labels = random.integers(2, size=rows), {name: range(code.max() + 1) for name, code in codes.items()}
    seconds = random.normal(9000 - 100 * treated + 80 * codes["course"] + codes["athlete"] % 700, 250)
    observed = Observations(seconds, treated, codes, np.empty((rows, 0)), labels | {"covariate": []})
    design = Design(MODELS["default"], observed, ("athlete", "course"))
    double, single = (data.data_of(design, precision) for precision in ("float64", "float32"))
    sd = np.vstack([single.centre.sd, np.array([202, 200, 250]) + random.normal(0, [1, 60, 0.4], (50, 3))])
    exact, *effects = evaluator(design, double, "float64")(sd)
    rounded, *others = evaluator(design, single, "float32")(sd)
    assert rounded.dtype == "float32"
    # In float32 the density is an increment from the centre.
    np.testing.assert_allclose(rounded - rounded[0], exact - exact[0], rtol=0, atol=0.05)
    for found, expected in zip(jax.tree.leaves(others), jax.tree.leaves(effects), strict=True):
        np.testing.assert_allclose(found, expected, atol=0.5)
