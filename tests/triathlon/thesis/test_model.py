import helpers
import numpy as np
import pytest
import sampled

from fairjax.triathlon import core


@pytest.mark.thorough
def test_a_fits_model_has_a_gradient(fitted, tmp_path):
    sampled.assert_differentiable(fitted, tmp_path)


@pytest.mark.thorough
def test_the_pointwise_log_likelihood_is_scipys(fitted, results):
    tree, loo = sampled.cross_validate(fitted, "minutes")
    for index, leg in enumerate(fitted.legs):
        rows = results.sort_values([f"{leg}_km", f"{leg}_s"])
        miles, minutes = rows[f"{leg}_km"].to_numpy() / helpers.MILE, rows[f"{leg}_s"].to_numpy() / 60
        params = [tree["posterior"][name].sel(leg=leg).to_numpy()[:, ::20, None] for name in core.Params._fields]
        expected = helpers.distribution(params, helpers.KNOTS[leg], miles).logpdf(minutes)
        np.testing.assert_allclose(tree["observed_data"]["minutes"][index], minutes)
        np.testing.assert_allclose(tree["log_likelihood"]["minutes"][:, ::20, index], expected, rtol=1e-9)
    assert 0 < loo.p < len(fitted.draws)
