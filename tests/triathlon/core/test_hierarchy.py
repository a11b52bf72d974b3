import jax
import jax.numpy as jnp
import numpy as np
import pytest
import races
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fairjax.increments import Incremented
from fairjax.triathlon.core import hierarchy, race, scaling
from fairjax.triathlon.hierarchical.data import compress_race

from_position, log_likelihood = jax.jit(race.from_position), jax.jit(race.log_likelihood)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.sampled_from([10, 17, 300, 20_000]), st.sampled_from([1 / 60, 1]))
def test_the_compressed_likelihood_is_the_row_by_row_one(seed, count, tick):
    random = np.random.default_rng(seed)
    minutes = tick * np.round(races.times(random, count) / tick)
    nodes, position = compress_race(minutes), random.normal(0, [[1.5], [0.05], [0.05], [1]], (4, 3))
    with jax.enable_x64(True):
        at, found = jax.device_get((from_position(position, nodes)[0], log_likelihood(position, nodes)))
    expected = races.log_likelihood(minutes, np.exp(at.log_mean), np.exp(at.log_sd), at.shape, np.tanh(at.link))
    assert found == pytest.approx(expected, abs=0.02, rel=1e-6)


def test_the_jacobian_is_that_of_the_coordinates(x64):
    random = np.random.default_rng(0)
    nodes, position = compress_race(races.times(random, 50)), random.normal(0, 0.5, 12)
    matrix = jax.jacfwd(lambda at: jax.numpy.concatenate(from_position(at.reshape(4, 3), nodes)[0]))(position)
    assert float(from_position(position.reshape(4, 3), nodes)[1]) == pytest.approx(np.linalg.slogdet(matrix)[1])


def test_a_shape_of_zero_is_the_normal(x64):
    minutes = races.times(np.random.default_rng(0), 200)
    nodes, position = compress_race(minutes), np.zeros((4, 3))
    position[0] = np.log(-nodes.low / nodes.high)
    value, gradient = jax.value_and_grad(log_likelihood)(position, nodes)
    assert float(value) == pytest.approx(stats.norm(nodes.centre, nodes.spread).logpdf(minutes).sum(), abs=1e-3)
    step = np.zeros((4, 3))
    step[0, 1] = 1e-3
    change = log_likelihood(position + step, nodes) - log_likelihood(position - step, nodes)
    assert float(gradient[0, 1]) == pytest.approx(float(change) / 2e-3, rel=1e-4)


def test_simulated_athletes_have_the_races_moments_and_shares(x64):
    legs = race.Race(np.log(races.MEAN), np.log(races.SD), races.SHAPE, np.arctanh(races.LOADING))
    minutes = np.array(jax.vmap(race.simulate_athlete, (0, None))(jax.random.split(jax.random.key(0), 400_000), legs))
    correlations, covariance = race.correlation(legs.shape, legs.link), np.cov(minutes.T)
    np.testing.assert_allclose([minutes.mean(axis=0), minutes.std(axis=0)], [races.MEAN, races.SD], rtol=0.006)
    np.testing.assert_allclose(correlations, np.corrcoef(minutes.T), atol=0.005)
    np.testing.assert_allclose(race.shares(races.SD, correlations), covariance.sum(0) / covariance.sum(), atol=0.002)
    np.testing.assert_allclose(race.shares(race.equal_share_sds(correlations), correlations), 1 / 3)


@pytest.mark.parametrize("name", ["power", "shifted", "thesis"])
def test_curves_follow_their_formulas(name, x64):
    ratio, delta, beta = np.array([0.2, 1, 3, 8]), np.exp(0.4) / 10, 0.7
    h = {
        "power": np.log(ratio),
        "shifted": (1 + delta) * np.log((ratio + delta) / (1 + delta)),
        "thesis": -np.expm1(-beta * (ratio - 1)) / beta,
    }[name]
    curve = scaling.Scaling(2.0, 1.1, 0.4, None, 10.0, 2.0, 30.0, scaling.CURVES[name])
    np.testing.assert_allclose(scaling.log_size(curve, 10 * ratio), 2 + 1.1 * h)
    beyond = np.array([0, 0, 0, h[3] - h[2]])
    np.testing.assert_allclose(scaling.log_size(curve._replace(drift=np.log(2)), 10 * ratio), 2 + 1.1 * (h + beyond))


def test_the_population_is_a_t_for_each_event(x64):
    random, event, km = np.random.default_rng(0), np.array([0, 0, 1, 0, 2, 2]), races.COURSES[[0, 0, 1, 0, 3, 3]]
    axes, seen = hierarchy.Axes(races.COURSES[1], scaling.CURVES["power"]), race.Race(*random.normal(0, 0.5, (4, 6, 3)))

    def dense(p):
        f, g = (
            getattr(p, f"{n}_level") + getattr(p, f"{n}_exponent") * np.log(km / axes.pivot) for n in ("mean", "sd")
        )
        total, u, named = 0, seen.log_mean - f, p._asdict()
        residuals = u, seen.log_sd - g - p.coupling * u, seen.shape - p.shape, seen.link - p.link
        for part, residual in zip(hierarchy.PARTS, residuals, strict=True):
            for rows in (event == number for number in range(3)):
                own, field = (
                    np.hypot(1, named.get(f"{part}_{n}", 0) / np.exp(f[rows][0]).sum())
                    for n in ("short", "field_short")
                )
                legs = np.diag((own * named[f"{part}_scatter"]) ** 2) + (field * named[f"{part}_field"]) ** 2
                years = np.maximum(named.get(f"{part}_event", 0), np.eye(rows.sum()))
                total += stats.multivariate_t(shape=np.kron(years, legs), df=hierarchy.DEFAULTS.freedom).logpdf(
                    residual[rows].ravel()
                )
        return total

    vectors = random.normal(0, 0.5, (3, 49))
    populations = [hierarchy.unpack(vector) for vector in vectors]
    gaps = [float(jax.jit(hierarchy.log_population)(seen, p, km, event, axes)) - dense(p) for p in populations]
    np.testing.assert_allclose(gaps, gaps[0])
    np.testing.assert_allclose(hierarchy.pack(hierarchy.unpack(vectors)), vectors)

    p, keys = populations[0], jax.random.split(jax.random.key(0), 5000)
    drawn = jax.vmap(hierarchy.draw_race, (0, None, None, None))(keys, p, np.zeros(3), np.zeros(3))
    scale = np.hypot(p.sd_field * np.hypot(1, p.sd_field_short / 3), p.sd_scatter[0] * np.hypot(1, p.sd_short / 3))
    v = np.array(drawn.log_sd[:, 0] - p.coupling[0] * drawn.log_mean[:, 0])
    assert stats.kstest(v, stats.t(hierarchy.DEFAULTS.freedom, scale=scale).cdf).pvalue > 0.01


@pytest.mark.parametrize(("thousands", "link", "leap"), [(1000, 1, 0), (1000, 4, 0), (1, 2, 4)])
def test_float32_holds_a_change_in_the_likelihood_of_many_athletes_or_a_loading_near_one(thousands, link, leap):
    random = np.random.default_rng(0)
    nodes = compress_race(races.times(random, 1000))
    nodes = nodes._replace(count=thousands * nodes.count, root=thousands**0.5 * nodes.root)
    at, by = np.float32([[1] * 3, [-0.1] * 3, [0] * 3, [1, link, 1]]), random.normal(0, 1e-4, (4, 3)).astype("f4")
    by[3, 1] += leap
    found = race.log_likelihood(Incremented(jnp.asarray(at), jnp.asarray(by)), jax.tree.map(jnp.float32, nodes)).by
    with jax.enable_x64(True):
        exact = float(race.log_likelihood(at.astype(float) + by, nodes) - race.log_likelihood(at.astype(float), nodes))
    assert float(found) == pytest.approx(exact, abs=0.005)
