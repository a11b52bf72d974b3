"""The collapsed mixed model as the samplers take it. Its parameters are a dict, under the design's names."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.inference import Collapsed, Model, Transform
from fairjax.inference.noise import normal
from fairjax.mixed import core
from fairjax.mixed.core import conditional, emulator, residuals
from fairjax.mixed.core.priors import sample_parameters, unconstrain

Params = dict[str, Any]


class Reporter(Protocol):
    """What a study reports of each draw. It is fixed when programs are compiled, so it must be hashable."""

    @property
    def noises(self) -> int:
        """The most standard normals that a draw uses."""

    def __call__(self, scales: Any, parameters: Any, coefficients: Any, noise: Iterator[Any]) -> dict[str, Any]:
        """Return quantities by name, from `parameters` [..., parameter] and `coefficients` [..., coefficient]."""


class Observed(NamedTuple):
    """Each row's `position` among the chunks' rows, its `response` [row], and that `centred` as the model has it."""

    position: Any
    response: Any
    centred: Any


class Data(NamedTuple):
    """What the mixed model is fitted to.

    Attributes:
        priors: The priors of the effects and of the parameters.
        scales: The numbers that the reporter needs.
        starts: The parameters [search, parameter] from which to search for modes.
        sums: The rows, which an emulated model needs only for predictions.
        emulator: What stands in for the likelihood, if anything does.
        observed: The rows in their own order, which only predictions need.
    """

    priors: core.Priors
    scales: Any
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


def _draw(names: tuple[str, ...], report: Reporter, key: Array, params: Params, data: Data) -> tuple[Array, Any, Any]:
    """Draw the coefficients and, without an emulator, the whitened shared random effects before them."""
    parameters, fixed = _vector(names, params), len(data.priors.mean)
    size = fixed + (data.sums.partner.shape[1] if data.emulator is None else 0)
    noise = normal(jax.random.bits(key, (size + report.noises,), jnp.uint32), parameters.dtype)
    if data.emulator is None:
        shared, value = core.draw_shared(parameters, noise[:size], data.sums, data.priors)
    else:
        z = emulator.coordinates(parameters, data.priors, data.emulator.frame)
        shared, value = emulator.draw_coefficients(z, noise[:size], data.emulator), _log_density(names, params, data)
    return value, report(data.scales, parameters, shared[-fixed:], iter(noise[size:])), {"shared": shared}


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


@functools.cache
def mixed_model(names: tuple[str, ...], report: Reporter) -> Model:
    """Return the model whose parameters have these `names`, and which `report`s those quantities."""

    def bound(function: Callable[..., Any], *more: Any) -> Callable[..., Any]:
        return functools.partial(function, names, *more)

    return Model(
        Collapsed(bound(_log_density), bound(_draw, report)),
        bound(_init),
        constraints=Transform(bound(_constrain), bound(_unconstrain)),
        simulate=bound(_simulate),
        log_likelihood=bound(_log_likelihood),
        observed=_observed,
        sample_prior=bound(_sample_prior),
        starts=bound(_starts),
        name="mixed",
    )
