import helpers
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax.triathlon import core
from fairjax.triathlon.thesis import published

KNOTS = np.array(list(helpers.KNOTS.values()))
LEGS = core.Leg(core.Params(*np.transpose(list(published.MEANS.values()))), KNOTS)
match_leg = jax.jit(core.match_leg, static_argnums=(0, 2))
match_level = jax.jit(core.match_level, static_argnums=0)
match_total = jax.jit(core.match_total, static_argnums=(0, 1))


def random_legs(count, seed=0):
    """Run legs whose curves level off, are straight, or bend upwards."""
    random = np.random.default_rng(seed)
    spreads = [0.3, 0.3, 0.06, 0.005, 0.5]
    params = core.Params(*(random.normal(published.MEANS["run"], spreads, (count, 5)).T))
    return core.Leg(params, np.tile(KNOTS[2], (count, 1)))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 2e-3)])
@pytest.mark.parametrize("sd", [3.0, 12.0, 90.0])
def test_solver_matches_the_closed_form(x64, dtype, tolerance, sd):
    legs = random_legs(500)
    expected = helpers.miles_for_sd(legs.params, KNOTS[2], sd)
    cast = jax.tree.map(lambda leaf: leaf.astype(dtype), legs)
    found = match_level(core.sd_time, cast, np.array(sd, dtype))
    assert found.distance.dtype == dtype
    np.testing.assert_array_equal(found.exists, (expected > 0) & (expected < np.inf))
    np.testing.assert_allclose(found.distance, expected, rtol=tolerance)
    assert 0 < found.exists.sum() < 500 or sd == 12


@jax.jit
def solve_power(scale, power, level):
    return core.distance_for(lambda distance: scale * distance**power, level)


@given(st.floats(0.1, 10), st.floats(0.3, 3), st.sampled_from([-1, 1]), st.floats(1e-2, 1e3))
def test_any_monotone_curve_is_inverted(scale, power, sign, distance):
    with jax.enable_x64(True):
        found = solve_power(scale, sign * power, scale * distance ** (sign * power))
        assert found.exists
        assert float(found.distance) == pytest.approx(distance, rel=1e-9)


def test_no_bound_is_given_as_an_answer(x64):
    marathon, short = (match_leg(core.sd_time, LEGS, 2, miles) for miles in (26.2, 5 / helpers.MILE))
    assert (marathon.distance[0], marathon.exists.tolist()) == (np.inf, [False, True, True])
    assert (short.distance[1], short.exists.tolist()) == (0, [True, False, True])
    broken = core.distance_for(lambda distance: distance * jnp.nan, 1.0)
    assert np.isnan(broken.distance)
    assert not broken.exists


@pytest.mark.thorough
@pytest.mark.parametrize("count", [2, 3, 5])
def test_total_time_is_met_with_equal_sds(x64, count):
    legs = jax.tree.map(lambda leaf: leaf[np.arange(count) % 3], LEGS)
    found = match_total(core.sd_time, core.mean_time, legs, 70.0 * count)
    times = helpers.distribution(legs.params, legs.knots.T, np.asarray(found.distance))
    assert found.exists.all()
    np.testing.assert_allclose(times.mean().sum(), 70 * count, rtol=1e-9)
    np.testing.assert_allclose(times.std(), times.std()[0], rtol=1e-9)


@pytest.mark.thorough
@pytest.mark.parametrize(("total", "end"), [(5.0, 0), (60.0, 0), (900.0, np.inf), (1e6, np.inf)])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_a_total_out_of_reach_has_no_course(x64, total, end, order):
    legs = jax.tree.map(lambda leaf: leaf[order], LEGS)
    found = match_total(core.sd_time, core.mean_time, legs, total)
    assert not found.exists.any()
    np.testing.assert_array_equal(found.distance, end)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "course",
    [
        lambda legs, size: core.match_leg(core.sd_time, legs, 2, size),
        lambda legs, size: core.match_level(core.sd_time, legs, 2 * size),
        lambda legs, size: core.match_total(core.sd_time, core.mean_time, legs, 25 * size),
    ],
)
def test_solutions_can_be_differentiated(x64, course):
    @jax.jit
    def distances(x):
        return course(core.Leg(core.Params(*x[:15].reshape(5, 3)), KNOTS), x[15]).distance

    at = np.append(np.ravel(LEGS.params), 8.0)
    expected = np.transpose([(distances(at + s) - distances(at - s)) / (2 * s.sum()) for s in 1e-5 * np.diag(at)])
    np.testing.assert_allclose(jax.jit(jax.jacrev(distances))(at), expected, rtol=1e-5, atol=1e-6)


def test_a_leg_with_no_solution_does_not_spoil_another_legs_gradient(x64):
    def bike(params):
        return core.match_leg(core.sd_time, core.Leg(params, KNOTS), 2, 26.2).distance[1]

    gradient = np.array(jax.jit(jax.grad(bike))(LEGS.params))
    np.testing.assert_array_equal(gradient[:, 0], 0)
    assert np.isfinite(gradient).all()
    assert gradient[1, 2] > 0
