"""The thesis model as the samplers take it. Its legs are independent, and run along the first axis of every array."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.inference import Incremental, Model, Transform
from fairjax.triathlon import core
from fairjax.triathlon.core import centred, lognormal, thesis


class Rows(NamedTuple):
    """Every result's `miles` and `minutes` [leg, row]."""

    miles: Any
    minutes: Any


class Data(NamedTuple):
    """What the thesis model is fitted to.

    Attributes:
        times: The compressed times and the priors, as `core.log_density` takes them.
        typical: The times [leg, 3] that set the samplers' coordinates.
        starts: The points [leg, search, 5] in those coordinates from which to search for modes.
        rows: The results one by one, which only predictions need.
    """

    times: core.Data
    typical: Any
    starts: Any
    rows: Rows | None = None


def log_density(params: core.Params, data: Data) -> Array:
    """Return the log joint density of the parameters [leg] and the times."""
    return jnp.sum(jax.vmap(core.log_density)(params, data.times))


def _constrain(position: Array, data: Data) -> tuple[core.Params, Array]:
    params = centred.parameters(position, data.typical)
    return params, jnp.sum(jnp.log(params.sigma2) + position[..., 4])


def _unconstrain(params: core.Params, data: Data) -> Array:
    return centred.coordinates(params, data.typical)


def _around(origin: Array, data: Data) -> Any:
    def increment(origin: Array, step: Array, problem: centred.Problem) -> Array:
        return centred.density_around(origin, problem)(step)

    return lambda step: jnp.sum(jax.vmap(increment)(origin, step, centred.Problem(data.times, data.typical)))


def _starts(data: Data) -> core.Params:
    return jax.vmap(centred.parameters, (1, None))(jnp.asarray(data.starts), data.typical)


def _init(key: Array, data: Data) -> core.Params:
    """Return one of the starting points, at random."""
    return centred.parameters(jax.random.choice(key, jnp.asarray(data.starts), axis=1), data.typical)


def _sample_prior(key: Array, data: Data) -> core.Params:
    return jax.vmap(core.sample_prior)(jax.random.split(key, len(data.typical)), data.times.priors)


def _simulate(key: Array, params: core.Params, data: Any) -> dict[str, Array]:
    keys, legs = jax.random.split(key, len(data.typical)), core.Leg(params, data.times.priors.knots)
    return {"minutes": jax.vmap(core.simulate)(keys, legs, data.rows.miles)}


def _log_likelihood(params: core.Params, data: Any) -> dict[str, Array]:
    def one(leg: core.Leg, rows: Rows) -> Array:
        return lognormal.log_pdf(rows.minutes, thesis.location(leg, rows.miles), leg.params.sigma2, leg.params.alpha)

    return {"minutes": jax.vmap(one)(core.Leg(params, data.times.priors.knots), data.rows)}


def _observed(data: Any) -> dict[str, Any]:
    return {"minutes": data.rows.minutes}


_TRANSFORM = Transform(_constrain, _unconstrain)
MODEL = Model(
    Incremental(log_density, _around, _TRANSFORM),
    _init,
    constraints=_TRANSFORM,
    simulate=_simulate,
    log_likelihood=_log_likelihood,
    observed=_observed,
    sample_prior=_sample_prior,
    starts=_starts,
    independent=True,
    name="thesis",
)
