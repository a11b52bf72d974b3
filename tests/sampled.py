"""The checks that every study's sampled fit must pass: its model has a gradient, and ArviZ can cross-validate it."""

import functools

import arviz_stats
import jax
import numpy as np

import fairjax as fj


def assert_differentiable(fit, folder):
    """Check that the gradient is finite in both precisions, and is the same after saving and loading."""
    fit.save(folder / "fit.nc")
    for x64 in (True, False):
        with jax.enable_x64(x64):
            found, loaded = (_gradient(each) for each in (fit, fj.load(folder / "fit.nc")))
        assert found.dtype == ("float64" if x64 else "float32")
        assert np.isfinite(found).all()
        assert found.any()
        np.testing.assert_allclose(loaded, found, rtol=1e-6)


@functools.partial(jax.jit, static_argnums=0)
def _differentiate(model, data):
    params = model.init(jax.random.key(0), data)
    return params, jax.grad(model.log_density)(params, data)


def _gradient(fit):
    params, gradient = _differentiate(fit.model, fit.data)
    assert jax.tree.map(np.shape, gradient) == jax.tree.map(np.shape, params)
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(gradient)])


def cross_validate(fit, name):
    """Return a fit's predictive tree and ArviZ's LOO of it, having checked that its groups fit together."""
    tree = fit.to_datatree(predictive=True)
    observed, simulated = (tree[group][name].to_numpy() for group in ("observed_data", "posterior_predictive"))
    chains, draws = (tree["posterior"].sizes[axis] for axis in ("chain", "draw"))
    assert simulated.shape == (chains, draws, *observed.shape)
    assert tree["log_likelihood"][name].shape[:3] == simulated.shape[:3]
    assert all(np.isfinite(values).all() for values in tree["prior"].data_vars.values())
    # The data come from about this model, so few observations lie outside their 99% predictive intervals.
    ranks = np.mean(simulated < observed, axis=(0, 1))
    assert np.mean(np.abs(ranks - 0.5) > 0.495) < 0.03
    assert abs(ranks.mean() - 0.5) < 0.05
    loo = arviz_stats.loo(tree, pointwise=True)
    assert np.isfinite(loo.elpd)
    return tree, loo
