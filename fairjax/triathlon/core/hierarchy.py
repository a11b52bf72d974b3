"""The population that races are drawn from.

    log mean = f(distance) + u        log SD = g(distance) + coupling * u + v

Each of u, v, the shape and the link has a field effect that a race's legs share and a part for each leg. An event's are
jointly Student t. For u and v, its years are correlated, and the scatter widens for short races.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairjax.triathlon.core.race import Race
from fairjax.triathlon.core.scaling import Growth, Scaling, log_size

PARTS = ("mean", "sd", "shape", "link")


@jax.tree_util.register_static
@dataclass(frozen=True)
class Constants:
    """The numbers in the model that are not estimated. In a pytree they are fixed at compilation.

    Attributes:
        freedom: The degrees of freedom of the Student t.
        max_event: The largest correlation between the years of one event.
        mean_floor, sd_floor, shape_floor, link_floor: The least scatter of each part. No two races are more alike,
            which keeps the posterior from narrowing to a funnel when the data cannot tell races apart.
    """

    freedom: int = 5
    max_event: float = 0.9
    mean_floor: float = 0.01
    sd_floor: float = 0.02
    shape_floor: float = 0.02
    link_floor: float = 0.1

    def floor(self, name: str) -> float:
        """Return the lower bound of a positive parameter."""
        return getattr(self, name.replace("_scatter", "_floor")) if name.endswith("_scatter") else 0.0


DEFAULTS = Constants()


class Population(NamedTuple):
    """The first ten are scalars, and the rest have a value for each leg.

    Names that start `mean_` concern u and f, and those that start `sd_` concern v and g. A leg's own scatter is
    multiplied by sqrt(1 + (short / typical total time)^2), and the field effect's likewise by `field_short`.
    """

    mean_field: Any
    sd_field: Any
    shape_field: Any
    link_field: Any
    mean_event: Any
    sd_event: Any
    mean_short: Any
    sd_short: Any
    mean_field_short: Any
    sd_field_short: Any
    mean_level: Any
    mean_exponent: Any
    mean_bend: Any
    mean_scatter: Any
    sd_level: Any
    sd_exponent: Any
    sd_bend: Any
    sd_scatter: Any
    coupling: Any
    shape: Any
    shape_scatter: Any
    link: Any
    link_scatter: Any


SHARED = 10
POSITIVE = tuple(name for name in Population._fields if name.endswith(("field", "short", "exponent", "scatter")))
CORRELATIONS = ("mean_event", "sd_event")


class Axes(NamedTuple):
    """What a population's curves need besides its parameters: each leg's `pivot` in km, and their shape."""

    pivot: Any
    growth: Growth


def constrain(free: Mapping[str, Any], constants: Constants = DEFAULTS) -> dict[str, Any]:
    """Return parameters by name from their unconstrained values, in NumPy or JAX.

    A positive parameter is its floor plus an exponential, and a correlation is a logistic. Others stay as they are.
    """
    xp = _namespace(free)
    positive = {name: constants.floor(name) + xp.exp(free[name]) for name in POSITIVE}
    return {**free, **positive, **{name: constants.max_event / (1 + xp.exp(-free[name])) for name in CORRELATIONS}}


def unconstrain(params: Mapping[str, Any], constants: Constants = DEFAULTS) -> dict[str, Any]:
    """Return the inverse of `constrain`."""
    xp = _namespace(params)
    positive = {name: xp.log(params[name] - constants.floor(name)) for name in POSITIVE}
    return {**params, **positive, **{name: -xp.log(constants.max_event / params[name] - 1) for name in CORRELATIONS}}


def log_jacobian(free: Mapping[str, Any]) -> Array:
    """Return the log-determinant of the Jacobian of `constrain`, up to a constant."""
    logits = jnp.stack([free[name] for name in CORRELATIONS])
    logs = jnp.concatenate([jnp.ravel(free[name]) for name in POSITIVE])
    return jnp.sum(logs) + jnp.sum(jax.nn.log_sigmoid(logits) + jax.nn.log_sigmoid(-logits))


def _namespace(params: Mapping[str, Any]) -> Any:
    return jnp if any(isinstance(value, jax.Array) for value in params.values()) else np


def unpack(vector: Any) -> Population:
    """Return the population at an unconstrained vector [..., value] of the scalars and then each parameter's legs."""
    xp = vector.__array_namespace__()
    by_leg = vector[..., SHARED:].reshape(*vector.shape[:-1], len(Population._fields) - SHARED, -1)
    values = *xp.unstack(vector[..., :SHARED], axis=-1), *xp.unstack(by_leg, axis=-2)
    return Population(**constrain(dict(zip(Population._fields, values, strict=True))))


def pack(population: Population) -> Any:
    """Return the inverse of `unpack`, in NumPy."""
    values = list(unconstrain(population._asdict()).values())
    return np.concatenate([np.stack(values[:SHARED], axis=-1), *values[SHARED:]], axis=-1)


def curves(population: Population, axes: Axes) -> tuple[Scaling, Scaling]:
    """Return f and g, the curves of the typical log mean and log SD."""

    def curve(level: Any, exponent: Any, bend: Any) -> Scaling:
        return Scaling(level, exponent, bend if axes.growth.bends else None, None, axes.pivot, None, None, axes.growth)

    p = population
    return curve(p.mean_level, p.mean_exponent, p.mean_bend), curve(p.sd_level, p.sd_exponent, p.sd_bend)


def scatters(population: Population, part: str, log_means: Array) -> tuple[Array, Array, Array]:
    """For one of PARTS, on a course with these typical log times: a factor on all its scatter, and before that factor
    the scale of its field effect and of each leg's own.
    """
    p, total = population._asdict(), jnp.sum(jnp.exp(log_means))
    own, field = (jnp.sqrt(1 + (p.get(f"{part}_{name}", 0.0) / total) ** 2) for name in ("short", "field_short"))
    return own, p[f"{part}_field"] * field / own, p[f"{part}_scatter"]


def draw_race(
    key: Array, population: Population, log_means: Array, log_sds: Array, constants: Constants = DEFAULTS
) -> Race:
    """Return a race of a new event, on a course whose typical logs [leg] are these."""
    freedom = constants.freedom

    def departure(part: str, key: Array) -> Array:
        factor, field, scatter = scatters(population, part, log_means)
        tails, shared, own = jnp.split(
            jax.random.normal(key, (freedom + 1 + len(scatter),), factor.dtype), [freedom, freedom + 1]
        )
        return factor * (field * shared + scatter * own) / jnp.sqrt(jnp.mean(tails**2))

    p, (u, v, shape, link) = population, map(departure, PARTS, jax.random.split(key, len(PARTS)))
    return Race(log_means + u, log_sds + p.coupling * u + v, p.shape + shape, p.link + link)


def log_population(
    races: Race,
    population: Population,
    km: Array,
    event: Array,
    axes: Axes,
    loose: Array | None = None,
    constants: Constants = DEFAULTS,
) -> Array:
    """The log-density of races [race, leg] under a population, up to a constant.

    With `loose` [2, leg], the shapes and links are instead normal around the typical ones, with those SDs.
    """
    p, (f, g) = population, curves(population, axes)

    def one(race: Race, km: Array) -> tuple[Array, Array, Array]:
        log_means = log_size(f, km)
        u = race.log_mean - log_means
        departures = jnp.stack(
            [u, race.log_sd - log_size(g, km) - p.coupling * u, race.shape - p.shape, race.link - p.link]
        )
        factor, field, _ = map(jnp.stack, zip(*(scatters(p, part, log_means) for part in PARTS), strict=True))
        return departures / factor[:, None], field, len(km) * jnp.sum(jnp.log(factor))

    departures, field, jacobians = jax.vmap(one, out_axes=(1, 1, 0))(races, km)
    scatter = jnp.stack([getattr(p, f"{part}_scatter") for part in PARTS])
    alike = jnp.pad(jnp.stack([p.mean_event, p.sd_event]), (0, 2))
    parts = jax.vmap(_log_t, (0, 0, 0, 0, None, None))(departures, field, scatter, alike, event, constants)
    if loose is not None:
        parts = parts.at[2:].set(-jnp.sum((departures[2:] / loose[:, None]) ** 2, axis=(1, 2)) / 2)
    return jnp.sum(parts) - jnp.sum(jacobians)


def _log_t(departures: Array, field: Array, scatter: Array, alike: Array, event: Array, constants: Constants) -> Array:
    """Each event's departures [race, leg] are a t with the scale (diag(scatter^2) + field^2) x ((1 - alike) I + alike).

    An event takes the mean of its races' `field`.
    """
    weighted = departures / scatter[None] ** 2
    across = jnp.sum(weighted, axis=1)
    columns = jnp.column_stack(
        [jnp.ones_like(field), field, jnp.sum(weighted * departures, axis=1), across**2, across, departures]
    )
    sums = jax.ops.segment_sum(columns, event, len(field))
    years, fields, squares, crosses, across = jnp.unstack(sums[:, :5], axis=1)
    variance = (fields / jnp.maximum(years, 1)) ** 2
    shared, together = 1 + variance * jnp.sum(scatter**-2), 1 + (years - 1) * alike
    of_sum = jnp.sum((sums[:, 5:] / scatter[None]) ** 2, axis=1) - variance / shared * across**2
    distance = (squares - variance / shared * crosses - alike / together * of_sum) / (1 - alike)
    determinant = years * (jnp.log(shared) + 2 * jnp.sum(jnp.log(scatter)))
    determinant += len(scatter) * ((years - 1) * jnp.log1p(-alike) + jnp.log(together))
    freedom = constants.freedom
    return -jnp.sum(determinant + (freedom + years * len(scatter)) * jnp.log1p(distance / freedom)) / 2
