import numpy as np
import pytest
import sampled
import shoes


@pytest.mark.thorough
def test_a_fits_model_has_a_gradient(shoe_fit, additive_fit, tmp_path):
    for fit in (shoe_fit, additive_fit):
        sampled.assert_differentiable(fit, tmp_path)


@pytest.mark.thorough
def test_the_pointwise_log_likelihood_leaves_each_row_out(additive_fit, trial):
    tree, loo = sampled.cross_validate(additive_fit, "response")
    np.testing.assert_allclose(tree["observed_data"]["response"], trial["time_s"])
    rows = np.arange(len(trial))
    for draw in ((0, 0), (-1, -1)):
        dense = shoes.Dense(trial, {name: float(tree["posterior"][f"sd_{name}_s"][draw]) for name in shoes.TRUTH})
        expected = [dense.log_likelihood() - dense.log_likelihood(rows != row) for row in rows[::10]]
        np.testing.assert_allclose(tree["log_likelihood"]["response"][draw][::10], expected, rtol=1e-8)

    # Both weigh the posterior's draws, so they differ by no more than the error of a mean of those weights.
    weights = np.exp(-tree["log_likelihood"]["response"].to_numpy())
    error = weights.std(axis=(0, 1)) / weights.mean(axis=(0, 1)) * np.sqrt(2 / additive_fit.diagnostics.ess.min())
    assert (np.abs(loo.elpd_i.to_numpy() - additive_fit.leave_one_out()["elpd"]) < 4 * error).all()
