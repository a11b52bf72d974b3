"""The collapsed mixed model as the samplers take it. Its parameters are a dict, under the design's names."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.arrays import Floats
from fairjax.inference import Collapsed, Model, Transform
from fairjax.inference.noise import normal
from fairjax.inference.target import Target
from fairjax.mixed import core
from fairjax.mixed.core import conditional, emulator, residuals
from fairjax.mixed.core.priors import sample_parameters, unconstrain

Params = dict[str, Any]


class Observed(NamedTuple):
    """Each row's `position` among the chunks' rows, its `response` [row], and that `centred` as the model has it."""

    position: Any
    response: Any
    centred: Any


class Data(NamedTuple):
    """What the mixed model is fitted to.

    Attributes:
        priors: The priors of the effects and of the parameters.
        starts: The parameters [search, parameter] from which to search for modes.
        sums: The rows, which an emulated model needs only for predictions.
        emulator: What stands in for the likelihood, if anything does.
        observed: The rows in their own order, which only predictions need.
    """

    priors: core.Priors
    starts: Any
    sums: Any = None
    emulator: emulator.Emulator | None = None
    observed: Any = None


def _vector(names: tuple[str, ...], params: Params) -> Array:
    return jnp.stack([params[name] for name in names], axis=-1)


def _named(names: tuple[str, ...], parameters: Array) -> Params:
    return dict(zip(names, jnp.unstack(jnp.asarray(parameters), axis=-1), strict=True))


def _log_density(names: tuple[str, ...], params: Params, data: Data) -> Array:
    parameters = _vector(names, params)
    if data.emulator is None:
        return core.collapsed_log_density(parameters, data.sums, data.priors)
    z = emulator.coordinates(parameters, data.priors, data.emulator.frame)
    return emulator.log_likelihood(z, data.emulator) + core.log_prior(parameters, data.priors)


def _draw(names: tuple[str, ...], key: Array, params: Params, data: Data) -> tuple[Array, Params, Params]:
    """Draw the whitened shared random effects and the coefficients, unless an emulator gives the latter afterwards."""
    if data.emulator is not None:
        return _log_density(names, params, data), {}, {}
    parameters, fixed = _vector(names, params), len(data.priors.mean)
    noise = normal(jax.random.bits(key, (data.sums.partner.shape[1] + fixed,), jnp.uint32), parameters.dtype)
    shared, value = core.draw_shared(parameters, noise, data.sums, data.priors)
    return value, {"coefficients": shared[-fixed:]}, {"random": shared[:-fixed]}


def _constrain(names: tuple[str, ...], position: Array, data: Data) -> tuple[Params, Array]:
    parameters, log_jacobian = core.constrain(position, data.priors)
    return _named(names, parameters), log_jacobian


def _unconstrain(names: tuple[str, ...], params: Params, data: Data) -> Array:
    return unconstrain(_vector(names, params), data.priors)


def _starts(names: tuple[str, ...], data: Data) -> Params:
    return _named(names, data.starts)


def _init(names: tuple[str, ...], key: Array, data: Data) -> Params:
    """Return one of the starting points, at random."""
    return _named(names, jax.random.choice(key, jnp.asarray(data.starts)))


def _sample_prior(names: tuple[str, ...], key: Array, data: Data) -> Params:
    return _named(names, sample_parameters(key, data.priors))


def _log_likelihood(names: tuple[str, ...], params: Params, data: Data) -> dict[str, Array]:
    """Return each row's log-density given the parameters and the other rows, as LOO needs once effects are gone."""
    densities = core.leave_one_out(_vector(names, params), data.sums, data.priors)
    return {"response": densities.ravel()[data.observed.position]}


def _simulate(names: tuple[str, ...], key: Array, params: Params, data: Data) -> dict[str, Array]:
    """Return new responses for the same rows, with every effect drawn from its posterior given the parameters."""
    parameters, keys, (position, response, centred) = _vector(names, params), jax.random.split(key), data.observed
    prior, mixture = core.covariances(parameters, data.priors), residuals.mixture(parameters, data.priors)
    expected = conditional.draw_jointly(keys[0], data.sums, prior, data.sums.sites.y[..., None])[1].ravel()[position]
    noise = residuals.sample(keys[1], mixture, data.sums.data.weight.ravel()[position])
    return {"response": expected + (response - centred) + noise}


def _observed(data: Data) -> dict[str, Any]:
    return {"response": data.observed.response}


def for_sampling(priors: core.Priors, starts: Floats, likelihood: core.Sums | emulator.Emulator) -> tuple[Target, Data]:
    """Return a model and its data without names, or anything else that sampling does not need.

    One compiled program then serves every emulated model with as many parameters.

    Args:
        priors: The model's priors.
        starts: The parameters [search, parameter] from which to search for modes.
        likelihood: The rows, or what stands in for them.
    """
    target = Target(mixed_model(numbered(starts.shape[-1])))
    if isinstance(likelihood, core.Sums):
        return target, Data(priors, starts, likelihood)
    kept = slice(None if len(priors.concentration) else 0)
    fixed, weights = (
        each._replace(coefficients=each.coefficients[:0], random=each.random[kept]) for each in priors[1:3]
    )
    priors = priors._replace(mean=None, fixed=fixed, weights=weights, placement=priors.placement[:, kept, kept])
    return target, Data(priors, starts, None, likelihood._replace(mean=None, base=None, change=None))


def numbered(count: int) -> tuple[str, ...]:
    """Return the names that this many parameters have in `for_sampling`."""
    return tuple(f"parameter {number}" for number in range(count))


@functools.cache
def mixed_model(names: tuple[str, ...]) -> Model:
    """Return the model whose parameters have these `names`."""

    def bound(function: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(function, names)

    return Model(
        Collapsed(bound(_log_density), bound(_draw)),
        bound(_init),
        constraints=Transform(bound(_constrain), bound(_unconstrain)),
        simulate=bound(_simulate),
        log_likelihood=bound(_log_likelihood),
        observed=_observed,
        sample_prior=bound(_sample_prior),
        starts=bound(_starts),
        name="mixed",
    )
