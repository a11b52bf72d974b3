import helpers
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairjax as fj
from fairjax.inference import compilation
from fairjax.inference import problem as engine
from fairjax.inference.modes import find_modes, select
from fairjax.inference.target import Target
from fairjax.triathlon import compress, core, tally
from fairjax.triathlon.core.centred import Problem, density_around, parameters
from fairjax.triathlon.thesis import data, model, published

PRIORS, KNOTS = core.THESIS_PRIORS["run"], helpers.KNOTS["run"]


def make(sizes, *, ties=False, wild=0.0, seed=0):
    random = np.random.default_rng(seed)
    miles = np.repeat(np.geomspace(3.1, 52.4, len(sizes)), sizes)
    times = helpers.distribution(published.MEANS["run"], KNOTS, miles).rvs(random_state=random)
    times *= np.where(random.random(len(times)) < wild, np.exp(random.uniform(-6, 5, len(times))), 1)
    return miles, np.ceil(times) if ties else times


def row_by_row(params, miles, times):
    y = np.log(times + params[4])
    return np.sum(
        -y - (y - helpers.mu(params, KNOTS, miles)) ** 2 / (2 * params[3]) - np.log(2 * np.pi * params[3]) / 2
    )


def around_the_mode(rule, radii):
    """The problem, its mode, and steps from it of the given lengths in posterior SDs."""
    arrays, random = data.sampler_data([rule], [PRIORS]), np.random.default_rng(0)
    modes = find_modes(engine.Problem.of(Target(model.MODEL), [arrays], "float64"), [0])
    laplace = select(compilation.to_host(modes), 0).heaviest()
    assert modes.found.all()
    directions = random.normal(size=(len(radii), 5))
    steps = directions / np.linalg.norm(directions, axis=1, keepdims=True) * np.c_[radii] @ laplace.shared.matrix.T
    return select(Problem(arrays.times, arrays.typical), 0), laplace.origin, steps


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ([1, 1, 1], {}),
        ([1, 2, 7, 9, 40, 3000], {}),
        ([1, 50, 20_000], {"ties": True}),
        ([12, 300, 30_000], {"wild": 0.05}),
        ([1, 1000, 1_000_000], {}),
        ([5, 1_000_000, 1000], {"wild": 0.01}),
        ([5, 1000, 1_000_000], {"wild": 0.01, "ties": True}),
    ],
)
def test_compressed_likelihood_is_within_a_thousandth_far_into_the_tails(x64, sizes, options):
    miles, times = make(sizes, **options)
    rule = compress(tally(miles, times))
    problem, mode, steps = around_the_mode(rule, np.repeat([0, 1, 3, 10, 20], 4) / (1 if sum(sizes) > 3 else 3))
    assert rule.error < 1e-4
    assert rule.time.shape[1] <= 48
    for position in mode + steps:
        params = parameters(position, problem.typical)
        found = jax.jit(core.log_likelihood)(params, problem.data)
        assert abs(float(found) - row_by_row(params, miles, times)) < 1e-3


def test_float32_keeps_the_density_at_a_million_rows():
    miles, times = make([200_000] * 5, ties=True)
    problem, mode, steps = around_the_mode(compress(tally(miles, times)), np.repeat([1, 2, 4], 8))
    mode, steps = mode.astype("float32"), steps.astype("float32")

    def exact(position):
        params = parameters(position.astype(float), problem.typical)
        return row_by_row(params, miles, times) + helpers.log_prior(params, PRIORS) + np.log(params[3] * params[4])

    found = jax.jit(lambda problem, mode: jax.vmap(density_around(mode, problem))(steps))(problem, mode)
    assert found.dtype == "float32"
    np.testing.assert_allclose(found, [exact(mode.astype(float) + step) - exact(mode) for step in steps], atol=0.01)


@given(st.lists(st.tuples(st.sampled_from([1.0, 2.5, 9.0]), st.floats(0.5, 3000)), min_size=1, max_size=120))
def test_any_times_keep_their_count_and_their_log_moments(results):
    miles, times = np.transpose(results)
    rule = compress(tally(miles, times))
    for distance, nodes, weights in zip(*rule[:3], strict=True):
        logs = np.log(times[miles == distance] + 7)
        found = [weights @ np.log(nodes + 7) ** power for power in range(3)]
        np.testing.assert_allclose(found, [np.sum(logs**power) for power in range(3)], atol=1e-4)


def test_too_many_distances_are_refused():
    with pytest.raises(fj.InputError, match="2,001 different distances"):
        tally(np.arange(1.0, 2002), np.ones(2001))
