import functools

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from fairjax.inference import Diagnostics, compilation, diagnose, diagnostics


@given(
    st.integers(2, 6), st.integers(20, 400), st.sampled_from([-0.7, 0, 0.5, 0.98]), st.booleans(), st.integers(0, 99)
)
def test_diagnostics_are_those_of_arviz(chains, length, memory, ties, seed):
    random = np.random.default_rng(seed)
    draws = lfilter([1], [1, -memory], random.standard_t(4, (3, chains, length)))
    draws[0, 0] += 1
    if ties:
        draws[..., 1::3] = draws[..., :-1:3]
    found = diagnose(draws)
    np.testing.assert_allclose(found.rhat, array_stats.rhat(draws), rtol=1e-9)
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(draws, method="bulk"), rtol=1e-8)
    np.testing.assert_allclose(found.ess_tail, array_stats.ess(draws, method="tail", prob=(0.05, 0.95)), rtol=1e-8)


@pytest.mark.parametrize("spoil", [lambda x: x.fill(1.0), lambda x: x.put(5, np.nan), lambda x: x.put(5, np.inf)])
def test_stuck_or_broken_draws_never_pass(spoil):
    draws = np.random.default_rng(0).normal(size=(2, 4, 1000))
    assert diagnose(draws).problems() == []
    spoil(draws[1])
    assert "chains of b are stuck" in diagnose(draws).problems(["a", "b"])[0]


def test_a_divergence_is_a_problem():
    assert "diverged" in diagnose(np.random.default_rng(0).normal(size=(1, 4, 1000)), 1).problems()[0]


def test_nested_rhat_is_arvizs():
    draws = np.random.default_rng(0).standard_normal((2, 32, 10)) + np.arange(32)[:, None] % 4 / 5
    expected = [array_stats.rhat_nested(each, np.arange(32) % 4) for each in draws]
    np.testing.assert_allclose(diagnose(draws, superchains=4).rhat, expected)


@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-9), ("float32", 2e-3)])
def test_the_compiled_diagnostics_are_those_of_numpy(precision, tolerance):
    draws = lfilter([1], [1, -0.6], np.random.default_rng(0).standard_t(3, (4, 8, 128))).astype(precision)
    draws[1, :, 1::2], draws[2], draws[3, 0, 0] = draws[1, :, ::2], 0.5, np.nan
    found = compilation.run(functools.partial(diagnostics.statistics, superchains=4), (), precision, draws)
    np.testing.assert_allclose(found, diagnostics.statistics(draws.astype(float), 4), rtol=tolerance)
    assert found[:, 2].tolist() == [1, 1024, 1024]


def test_a_constant_passes_only_beside_something_that_moves():
    draws = np.stack([np.ones((4, 1000)), np.random.default_rng(0).normal(size=(4, 1000))])
    assert Diagnostics(*diagnostics.statistics(draws, 0), 0).problems() == []
    assert "stuck" in Diagnostics(*diagnostics.statistics(draws[:1], 0), 0).problems()[0]
