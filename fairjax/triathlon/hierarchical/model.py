"""The population of races as the samplers take it: four independent parts, one for each of a race's summaries.

The parameters are a dict with the fields of `hierarchy.Scales`. Every leaf of them and of the data starts [part].
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.inference import Collapsed, Model, Transform, noise
from fairjax.triathlon.core import hierarchy
from fairjax.triathlon.core.hierarchy import Design, Scales
from fairjax.triathlon.hierarchical import priors

Params = dict[str, Any]


class Data(NamedTuple):
    """What the population is fitted to.

    Attributes:
        design: The races.
        prior: The mean and the SD [part, 2, ...] of each unconstrained parameter's normal prior.
        minutes: The total time [part, 2] of a middling race and of a middling series, which only the samplers use.
    """

    design: Design
    prior: Params
    minutes: Any


def log_density(params: Params, data: Data) -> Array:
    """Return the log joint density of the parameters and the races' summaries, up to a constant."""
    factors = jax.vmap(hierarchy.factorise)(Scales(**params), data.design)
    return log_prior(params, data) + jnp.sum(factors.log_likelihood)


def log_prior(params: Params, data: Data) -> Array:
    """Return the log-density of the parameters, up to a constant."""
    free = {name: priors.unconstrain(name, value) for name, value in params.items()}
    squares = sum(jnp.sum(((free[name] - prior[:, 0]) / prior[:, 1]) ** 2) for name, prior in data.prior.items())
    return -squares / 2 - _log_jacobian(free)


def _draw(key: Array, params: Params, data: Data) -> tuple[Array, Params, Params]:
    """Return the log-density of a single part, and a draw of its effects."""
    scales, design = jax.tree.map(lambda leaf: leaf[0], (Scales(**params), data.design))
    factors = hierarchy.factorise(scales, design)
    bits = noise.random_bits(jax.random.key_data(key), factors.shared.shape[:-1], factors.series.shape[:-1])
    normal = (noise.normal(each, factors.shared.dtype) for each in bits)
    coefficients, departure = hierarchy.draw_effects(scales, design, factors, *normal)
    quantities = {"level": coefficients[None, :, 0], "exponent": coefficients[None, :, 1]}
    if design.covariates.shape[1]:
        quantities["coefficient"] = coefficients[None, :, 2:]
    return log_prior(params, data) + factors.log_likelihood, quantities, {"departure": departure[None]}


def _log_jacobian(free: Params) -> Array:
    logistic = jax.nn.log_sigmoid(free["event"]) + jax.nn.log_sigmoid(-free["event"])
    return sum(jnp.sum(free[name]) for name in priors.POSITIVE) + jnp.sum(logistic)


def _constrain(position: Params, data: Data) -> tuple[Params, Array]:
    free = _sheared(position, data, -1)
    return {name: priors.constrain(name, value) for name, value in free.items()}, _log_jacobian(free)


def _unconstrain(params: Params, data: Data) -> Params:
    return _sheared({name: priors.unconstrain(name, value) for name, value in params.items()}, data, 1)


def _sheared(free: Params, data: Data, sign: int) -> Params:
    """Move the log SDs to, or with a negative `sign` from, those at the middling total time.

    Those are what the data fix, whatever the widening, so the posterior loses its curved ridges. Volume is unchanged.
    """
    race, series = (
        sign * jnp.log(hierarchy.widening(jnp.exp(free[name]), data.minutes[:, index]))
        for index, name in enumerate(("short", "field_short"))
    )
    shifts = {"field": race, "scatter": race[:, None], "series_field": series, "departure_scale": series}
    return free | {name: free[name] + shift for name, shift in shifts.items()}


def _init(_: Any, data: Data) -> Params:
    return {name: priors.constrain(name, prior[:, 0]) for name, prior in data.prior.items()}


def _starts(data: Data) -> Params:
    return jax.tree.map(lambda leaf: leaf[None], _init(None, data))


MODEL = Model(
    Collapsed(log_density, _draw, draws=4096),
    _init,
    constraints=Transform(_constrain, _unconstrain),
    starts=_starts,
    independent=True,
    name="hierarchical",
)
