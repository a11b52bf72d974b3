"""The collapsed mixed model as the samplers take it. Its parameters are a dict of the estimated SDs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.inference import Collapsed, Model, Transform
from fairjax.inference.noise import normal
from fairjax.mixed import core
from fairjax.mixed.core import centred
from fairjax.mixed.core.priors import sample_sds, unconstrain
from fairjax.mixed.quantities import Layout, Scales, quantities

Params = dict[str, Any]


class Rows(NamedTuple):
    """The observations one by one: their `design`, each athlete's `basis`, and the `response` on the model's scale."""

    design: core.Data
    basis: core.Basis
    response: Any


class Data(NamedTuple):
    """What the mixed model is fitted to.

    Attributes:
        sums: The observations as the collapsed density takes them.
        priors: The priors of the effects and of their SDs.
        scales: What turns the shared effects into the quantities that are reported.
        starts: The SDs [search, SD] from which to search for modes.
        centre: In float32, the point from which the density is an increment.
        offset: In float32, the shared effects [column] at that point, which have been taken off the response.
        rows: The observations one by one, which only predictions need.
    """

    sums: core.Sums
    priors: core.Priors
    scales: Scales
    starts: Any
    centre: centred.Centre | None = None
    offset: Any = None
    rows: Rows | None = None


def _vector(layout: Layout, params: Params) -> Array:
    return jnp.stack([params[name] for name in layout.parameters], axis=-1)


def _named(layout: Layout, sd: Array) -> Params:
    return dict(zip(layout.parameters, jnp.unstack(jnp.asarray(sd), axis=-1), strict=True))


def _log_density(layout: Layout, params: Params, data: Data) -> Array:
    if data.centre is None:
        return core.collapsed_log_density(_vector(layout, params), data.sums, data.priors)
    return centred.log_density(_vector(layout, params), data.sums, data.priors, data.centre)


def _draw(layout: Layout, key: Array, params: Params, data: Data) -> tuple[Array, Params, Params]:
    sd, columns = _vector(layout, params), len(data.priors.mean)
    noise = normal(jax.random.bits(key, (columns + layout.noises,), jnp.uint32), sd.dtype)
    if data.centre is None:
        shared, value = core.draw_shared(sd, noise[:columns], data.sums, data.priors)
    else:
        shared, value = centred.draw_shared(sd, noise[:columns], data.sums, data.priors, data.centre)
        shared += data.offset
    return value, quantities(layout, data.scales, sd, shared, iter(noise[columns:])), {"shared": shared}


def _constrain(layout: Layout, position: Array, data: Data) -> tuple[Params, Array]:
    sd, log_jacobian = core.constrain(position, data.priors)
    return _named(layout, sd), log_jacobian


def _unconstrain(layout: Layout, params: Params, data: Data) -> Array:
    return unconstrain(_vector(layout, params), data.priors)


def _starts(layout: Layout, data: Data) -> Params:
    return _named(layout, data.starts)


def _init(layout: Layout, key: Array, data: Data) -> Params:
    """Return one of the starting points, at random."""
    return _named(layout, jax.random.choice(key, jnp.asarray(data.starts)))


def _sample_prior(layout: Layout, key: Array, data: Data) -> Params:
    return _named(layout, sample_sds(key, data.priors))


def _log_likelihood(layout: Layout, params: Params, data: Any) -> dict[str, Array]:
    """Return each row's log-density given the SDs and the other rows, which is what LOO needs once effects are gone."""
    sd, rows = _vector(layout, params), data.rows
    return {"response": core.leave_one_out(sd, data.sums, data.priors, rows.design, rows.basis)}


def _simulate(layout: Layout, key: Array, params: Params, data: Any) -> dict[str, Array]:
    """Return new responses for the same rows, with every effect drawn from its posterior given the SDs."""
    sd, (design, basis, response), keys = _vector(layout, params), data.rows, jax.random.split(key, 3)
    variance, athletes = core.variances(sd, data.priors), len(basis.shape.r11)
    shared, _ = core.draw_shared(sd, jax.random.normal(keys[0], data.priors.mean.shape), data.sums, data.priors)
    residual = design.y - core.expected(core.Params(sd, shared, jnp.zeros((athletes, 2))), design)
    projected: Any = [jax.ops.segment_sum(column * residual, design.who, athletes) for column in basis.q]
    noise: Any = jax.random.normal(keys[1], (2, athletes))
    own = core.athletes.draw(basis.shape, variance.athlete[0], variance.athlete[1], variance.residual, projected, noise)
    mean = core.expected(core.Params(sd, shared, jnp.stack(own, axis=1)), design) + (response - design.y)
    return {"response": mean + jnp.sqrt(variance.residual) * jax.random.normal(keys[2], mean.shape)}


def _observed(data: Any) -> dict[str, Any]:
    return {"response": data.rows.response}


@functools.cache
def mixed_model(layout: Layout, batch: int) -> Model:
    """Return the model with this layout, whose density is evaluated at about `batch` points at a time."""

    def bound(function: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(function, layout)

    return Model(
        Collapsed(bound(_log_density), bound(_draw), batch),
        bound(_init),
        constraints=Transform(bound(_constrain), bound(_unconstrain)),
        simulate=bound(_simulate),
        log_likelihood=bound(_log_likelihood),
        observed=_observed,
        sample_prior=bound(_sample_prior),
        starts=bound(_starts),
        name="mixed",
    )
