import jax
import numpy as np
import pytest
import races
import sampled

from fairjax.triathlon.core import race
from fairjax.triathlon.hierarchical.model import RACES


def test_a_fits_model_has_a_gradient(race_fit, tmp_path):
    sampled.assert_differentiable(race_fit, tmp_path)


def test_the_pointwise_log_likelihood_is_scipys(race_fit, one_race):
    tree, loo = sampled.cross_validate(race_fit, "minutes")
    minutes, found = tree["observed_data"]["minutes"].to_numpy(), tree["log_likelihood"]["minutes"].to_numpy()
    assert len(minutes) == race_fit.spec["rows"]["used"]
    assert {*map(tuple, np.round(60 * minutes))} <= {*map(tuple, one_race.filter(like="_s").to_numpy())}
    positions = race_fit.unsaved[RACES].values
    positions = positions[:, :: -(-positions.shape[1] // found.shape[1]), 0]
    for draw in ((0, 0), (3, 7), (-1, -1)):
        with jax.enable_x64(True):
            nodes = jax.tree.map(lambda leaf: leaf[0], race_fit.data.nodes)
            at = jax.device_get(jax.jit(race.from_position)(positions[draw], nodes)[0])
        given = np.exp(at.log_mean), np.exp(at.log_sd), at.shape, np.tanh(at.link)
        assert found[draw][::10] == pytest.approx([races.log_likelihood(row, *given) for row in minutes[::10]])
    # A race has four parameters for each leg.
    assert 6 < loo.p < 18
