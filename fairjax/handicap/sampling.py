"""The posterior of the default model's parameters, which the mixed-model engine emulates and samples."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairjax.handicap.core import propagation
from fairjax.handicap.design import Design
from fairjax.handicap.form import Form, compile_draws
from fairjax.handicap.likelihood import COEFFICIENTS, ERROR, Likelihood, find_mode
from fairjax.inference import Fit, Model, Options, compilation, driver
from fairjax.inference.groups import labelled
from fairjax.inference.problem import Problem
from fairjax.mixed import emulation, estimation, model, record
from fairjax.mixed.core import residuals
from fairjax.mixed.core.residuals import Cavity, Sites


class Observations(NamedTuple):
    """What predictions need: the `rows`, and the `state` of expectation propagation at the posterior's centre."""

    rows: propagation.Data
    state: propagation.State


def sample(design: Design, options: Options, metropolis: bool) -> tuple[Form, dict[str, Any], dict[str, Any]]:
    """Fit the model, and return it with the groups of its parameters' draws and what to add to its specification."""
    estimation.compile_emulated(design.priors, options, metropolis)
    compile_draws(likelihood := Likelihood(design))
    with compilation.one_blas_thread():
        mode = find_mode(likelihood, options.progress)
        emulated = emulation.emulate(mode, options.progress)
        form, point = Form.settle(likelihood, emulated.centre, mode.point.state, emulation.SWEEPS)
        target, data = model.for_sampling(design.priors, emulated.centre[None], emulated.emulator)
        run = driver.run_one(Problem.of(target, [data], options.precision), options, metropolis)
    parameters, spec, stats = estimation.outcome(run, len(design.names), emulated, metropolis)

    # Like the other effects, the coefficients are those at the posterior's centre.
    random = np.random.default_rng(options.seed)
    coefficients = np.moveaxis(
        random.multivariate_normal(point.coefficients, point.covariance, parameters.shape[:2]), -1, 0
    )
    shown = 1 + len({"sd_distance", "sd_climb"} & {*design.components})
    drawn = dict(zip(COEFFICIENTS[:shown], coefficients, strict=False))
    drawn |= dict(zip(design.names, np.moveaxis(parameters, -1, 0), strict=True))
    groups = {
        "posterior": labelled(drawn),
        "sample_stats": stats,
        "emulator": record.emulator_to_group(emulated.emulator),
    }
    return form, groups, spec


def sampled_model(fit: Fit, form: Form) -> tuple[Model, model.Data]:
    """Return the model that was sampled and its data, with the results for predictions."""
    design, stand_in = form.design, record.emulator_from_group(fit.groups["emulator"])
    rows = Observations(design.data(), form.state_for(design))
    observed = model.Observed(design.layout.position.astype(np.int32), design.log_times, design.centred)
    return _model(design.names), model.Data(design.priors, form.parameters[None], rows, stand_in, observed)


@functools.cache
def _model(names: tuple[str, ...]) -> Model:
    simulate, log_likelihood = functools.partial(_simulate, names), functools.partial(_log_likelihood, names)
    return model.mixed_model(names).replace(simulate=simulate, log_likelihood=log_likelihood, name="handicap")


def _left_out(names: tuple[str, ...], params: model.Params, data: model.Data) -> tuple[Any, Sites, Cavity]:
    """Return the residuals' distribution, and each result with what the other results say of it [result].

    The sites stay those of the posterior's centre.
    """
    parameters, (rows, state) = jnp.stack([params[name] for name in names]), data.sums
    cavity = propagation.propagate(rows, data.priors, parameters, state, 1, ERROR)[1].cavity
    position = data.observed.position
    observed, cavity = jax.tree.map(lambda leaf: jnp.ravel(leaf)[position], (rows.rows.observed, cavity))
    return residuals.mixture(parameters, data.priors), observed, cavity


def _log_likelihood(names: tuple[str, ...], params: model.Params, data: model.Data) -> dict[str, Array]:
    """Return each log time's density given the parameters and the other results."""
    return {"response": residuals.log_predictive(*_left_out(names, params, data))}


def _simulate(names: tuple[str, ...], key: Array, params: model.Params, data: model.Data) -> dict[str, Array]:
    """Return a new log time for each result, drawn by itself given the parameters and the other results."""
    (mixture, observed, cavity), keys = _left_out(names, params, data), jax.random.split(key)
    expected = cavity.mean + jnp.sqrt(cavity.variance) * jax.random.normal(keys[0], cavity.mean.shape)
    prior_mean, weight = (
        data.observed.response - data.observed.centred,
        jnp.where(observed.weight > 0, observed.weight, 1),
    )
    return {"response": prior_mean + expected + residuals.sample(keys[1], mixture, weight)}
