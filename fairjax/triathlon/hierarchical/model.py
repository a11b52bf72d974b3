"""The hierarchical model as the samplers take it.

Its parameters are a dict: the fields of `hierarchy.Population`, any coefficients of covariates, and `race_position`
[race, 4, leg], which holds each race's own parameters in the coordinates of `race.from_position`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairjax.increments import Incremented
from fairjax.inference import Blocks, Incremental, Model, Transform
from fairjax.triathlon.core import hierarchy, race, scaling
from fairjax.triathlon.core.hierarchy import Axes, Constants, Population

Params = dict[str, Any]
RACES = "race_position"
COEFFICIENTS = ("mean_coefficient", "sd_coefficient")


class Rows(NamedTuple):
    """Every athlete's `race` [row] and `minutes` [row, leg]."""

    race: Any
    minutes: Any


class Data(NamedTuple):
    """What the hierarchical model is fitted to.

    Attributes:
        nodes: Each race's compressed times, along a first axis.
        km: The distances [race, leg].
        event: The number of each race's event [race], below the number of races.
        covariates: The centred covariates [race, covariate].
        axes: Each leg's pivot, and the growth curve.
        constants: The model's fixed numbers.
        prior_mean: The mean of the normal prior on the unconstrained parameters, flattened in the order of `shapes`.
        prior_root: The matrix that takes their departure from that mean to a standard normal.
        loose: As in `hierarchy.log_population`.
        rows: The athletes one by one, which only predictions need.
    """

    nodes: race.Nodes
    km: Any
    event: Any
    covariates: Any
    axes: Axes
    constants: Constants
    prior_mean: Any
    prior_root: Any
    loose: Any = None
    rows: Rows | None = None


def shapes(legs: int, covariates: int, bends: bool) -> dict[str, tuple[int, ...]]:
    """Return the shape of each parameter but the races' own. A curve with no `bends` has no parameters for them."""
    found: dict[str, tuple[int, ...]] = {
        name: () if index < hierarchy.SHARED else (legs,) for index, name in enumerate(Population._fields)
    }
    found |= dict.fromkeys(COEFFICIENTS if covariates else (), (legs, covariates))
    return {name: shape for name, shape in found.items() if bends or not name.endswith("_bend")}


def log_density(params: Params, data: Data) -> Array:
    """Return the log joint density of the parameters and all races' times, up to a constant."""
    return log_prior(params, data) + jnp.sum(jax.vmap(race.log_likelihood)(params[RACES], data.nodes))


def log_prior(params: Params, data: Data) -> Array:
    """Return the log-density of the population's parameters, and of the races' own under that population."""
    free = hierarchy.unconstrain(params, data.constants)
    vector = jnp.concatenate([jnp.ravel(free[name]) for name in _shapes(data)])
    standard = jnp.matmul(data.prior_root, vector - data.prior_mean, precision="highest")
    hyperprior = -jnp.sum(standard**2) / 2 - hierarchy.log_jacobian(free)

    races, jacobians = jax.vmap(race.from_position)(params[RACES], data.nodes)
    if data.covariates.shape[1]:
        mean, sd = (jnp.matmul(data.covariates, params[name].T, precision="highest") for name in COEFFICIENTS)
        races = races._replace(log_mean=races.log_mean - mean, log_sd=races.log_sd - sd)
    given = population(params), data.km, data.event, data.axes, data.loose, data.constants
    return hyperprior + hierarchy.log_population(races, *given) + jnp.sum(jacobians)


def population(params: Params) -> Population:
    """Return the population among some parameters. Its bends are None if the curve has none."""
    return Population(*map(params.get, Population._fields))


def _shapes(data: Data) -> dict[str, tuple[int, ...]]:
    return shapes(data.km.shape[1], data.covariates.shape[1], data.axes.growth.bends)


def _from_vector(vector: Array, data: Data) -> Params:
    """Return the parameters but the races' own, from a vector in the order of the prior."""
    sizes = _shapes(data)
    pieces = jnp.split(jnp.asarray(vector), np.cumsum([math.prod(shape) for shape in sizes.values()])[:-1])
    free = {name: piece.reshape(shape) for (name, shape), piece in zip(sizes.items(), pieces, strict=True)}
    return hierarchy.constrain(free, data.constants)


def _constrain(free: Params, data: Data) -> tuple[Params, Array]:
    return hierarchy.constrain(free, data.constants), hierarchy.log_jacobian(free)


def _unconstrain(params: Params, data: Data) -> Params:
    return hierarchy.unconstrain(params, data.constants)


def _around(origin: Params, data: Data) -> Callable[[Params], Array]:
    """Only the likelihood grows with the rows, so only it is carried as an increment."""

    def increment(at: Array, by: Array, nodes: race.Nodes) -> Array:
        return race.log_likelihood(Incremented(at, by), nodes).by

    def log_density_at(step: Params) -> Array:
        params, log_jacobian = _constrain(jax.tree.map(jnp.add, origin, step), data)
        likelihood = jnp.sum(jax.vmap(increment)(origin[RACES], step[RACES], data.nodes))
        return likelihood + log_prior(params, data) + log_jacobian

    return log_density_at


def _init(_: Any, data: Data) -> Params:
    """Return the prior's centre, with each race near its own mean and SD."""
    low, high = data.nodes.low, data.nodes.high
    bend = jnp.minimum(0.1, -0.5 / low)
    logit = jnp.log((bend + 1 / high) / (-1 / low - bend))
    own = jnp.stack([logit, -bend / 2, jnp.zeros_like(bend), jnp.ones_like(bend)], axis=1)
    return _from_vector(data.prior_mean, data) | {RACES: own}


def _starts(data: Data) -> Params:
    return jax.tree.map(lambda leaf: leaf[None], _init(None, data))


def _own_offsets(params: Params, data: Data) -> dict[str, Array]:
    """Return the races' average [leg] of their logs' departures from the curves, of their shapes and of their links."""
    races, curves = (
        jax.vmap(race.from_position)(params[RACES], data.nodes)[0],
        hierarchy.curves(population(params), data.axes),
    )
    means, sds = (jax.vmap(functools.partial(scaling.log_size, curve))(data.km) for curve in curves)
    offsets = races._replace(log_mean=races.log_mean - means, log_sd=races.log_sd - sds)
    return {f"own_{part}": each.mean(axis=0) for part, each in zip(hierarchy.PARTS, offsets, strict=True)}


def _sample_prior(key: Array, data: Data) -> Params:
    """Return a draw of the parameters but the races' own."""
    noise = jax.random.normal(key, data.prior_mean.shape)
    return _from_vector(data.prior_mean + jax.scipy.linalg.solve_triangular(data.prior_root, noise, lower=True), data)


def _simulate(key: Array, params: Params, data: Any) -> dict[str, Array]:
    races = jax.vmap(race.from_position)(params[RACES], data.nodes)[0]
    of_rows = jax.tree.map(lambda leaf: leaf[data.rows.race], races)
    return {"minutes": jax.vmap(race.simulate_athlete)(jax.random.split(key, len(data.rows.race)), of_rows)}


def _log_likelihood(params: Params, data: Any) -> dict[str, Array]:
    """Return the joint log-density [row] of each athlete's legs, as that of a race with one node."""

    def one(number: Array, minutes: Array) -> Array:
        nodes = jax.tree.map(
            lambda leaf: jnp.asarray(leaf)[number], data.nodes._replace(time=None, root=None, overlap=None)
        )
        time = ((minutes - nodes.centre) / nodes.spread)[:, None]
        overlap = jnp.ones((len(race.pairs(len(time))), 1, 1))
        alone = nodes._replace(count=1.0, time=time, root=jnp.ones_like(time), overlap=overlap)
        return race.log_likelihood(params[RACES][number], alone)

    return {"minutes": jax.vmap(one)(*data.rows)}


def _observed(data: Any) -> dict[str, Any]:
    return {"minutes": data.rows.minutes}


@functools.cache
def hierarchical_model(years: int, own: bool) -> Model:
    """Return the model.

    Args:
        years: How many consecutive races form a block of the preconditioner, so that it can hold an event's years.
        own: Whether the posterior also has the races' average offsets from the population.
    """
    transform = Transform(_constrain, _unconstrain)
    return Model(
        Incremental(log_density, _around, transform),
        _init,
        constraints=transform,
        derived=_own_offsets if own else None,
        simulate=_simulate,
        log_likelihood=_log_likelihood,
        observed=_observed,
        sample_prior=_sample_prior,
        starts=_starts,
        blocks=Blocks((RACES,), years),
        name="hierarchical",
    )
