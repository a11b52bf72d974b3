"""The population that races are drawn from.

    log mean = f(distance) + u        log SD = g(distance) + coupling * u + v

Each of u, v, the shape and the link has a field effect that a race's legs share and a part for each leg. An event's are
jointly Student t. For u and v, its years are correlated, and the scatter widens for short races.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairjax.increments import Incremented
from fairjax.triathlon.core import race as one_race
from fairjax.triathlon.core.race import Nodes, Race
from fairjax.triathlon.core.scaling import Scaling, log_size

FREEDOM = 5
PARTS = ("mean", "sd", "shape", "link")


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
# Positive parameters are sampled as the log of their excess over a floor. No two races are more alike than the
# scatters' floors, which keeps the posterior from narrowing to a funnel when the data cannot tell races apart.
FLOORS = {name: 0.0 for name in Population._fields if name.endswith(("field", "short", "exponent"))}
FLOORS |= {"mean_scatter": 0.01, "sd_scatter": 0.02, "shape_scatter": 0.02, "link_scatter": 0.1}
CORRELATIONS = ("mean_event", "sd_event")
# Years of one event differ by at least a tenth of the variance between events.
MAX_EVENT = 0.9


class Axes(NamedTuple):
    """What a population's curves need besides its parameters: for each leg a pivot in km, and the kind of curve."""

    pivot: Any
    kind: Any


class Problem(NamedTuple):
    """All races: `Nodes` and `km` by race, and each one's `event`, numbered below the number of races.

    The population's unconstrained vector has a normal prior: `prior_root @ (vector - prior_mean)` is standard.
    `loose` is as in `log_population`.
    """

    nodes: Nodes
    km: Any
    event: Any
    axes: Axes
    prior_mean: Any
    prior_root: Any
    loose: Any = None


def unpack(vector: Any, xp: Any = jnp) -> Population:
    """The population at an unconstrained vector, which lists the scalars and then each parameter's legs."""
    by_leg = vector[..., SHARED:].reshape(*vector.shape[:-1], len(Population._fields) - SHARED, -1)
    raw = dict(
        zip(Population._fields, (*xp.unstack(vector[..., :SHARED], axis=-1), *xp.unstack(by_leg, axis=-2)), strict=True)
    )
    raw |= {name: floor + xp.exp(raw[name]) for name, floor in FLOORS.items()}
    return Population(**raw | {name: MAX_EVENT / (1 + xp.exp(-raw[name])) for name in CORRELATIONS})


def pack(population: Population) -> Any:
    """The inverse of `unpack`, on the host."""
    raw = population._asdict()
    raw |= {name: np.log(raw[name] - floor) for name, floor in FLOORS.items()}
    values = list((raw | {name: -np.log(MAX_EVENT / raw[name] - 1) for name in CORRELATIONS}).values())
    return np.concatenate([np.stack(values[:SHARED], axis=-1), *values[SHARED:]], axis=-1)


def curves(population: Population, axes: Axes) -> tuple[Scaling, Scaling]:
    """f and g."""
    p, rest = population, (None, axes.pivot, None, None, axes.kind)
    return Scaling(p.mean_level, p.mean_exponent, p.mean_bend, *rest), Scaling(
        p.sd_level, p.sd_exponent, p.sd_bend, *rest
    )


def scatters(population: Population, part: str, log_means: Array) -> tuple[Array, Array, Array]:
    """For one of PARTS, on a course with these typical log times: a factor on all its scatter, and before that factor
    the scale of its field effect and of each leg's own.
    """
    p, total = population._asdict(), jnp.sum(jnp.exp(log_means))
    own, field = (jnp.sqrt(1 + (p.get(f"{part}_{name}", 0.0) / total) ** 2) for name in ("short", "field_short"))
    return own, p[f"{part}_field"] * field / own, p[f"{part}_scatter"]


def draw_race(key: Array, population: Population, log_means: Array, log_sds: Array) -> Race:
    """A race of a new event, on a course whose typical logs are these."""

    def departure(part: str, key: Array) -> Array:
        factor, field, scatter = scatters(population, part, log_means)
        tails, shared, own = jnp.split(
            jax.random.normal(key, (FREEDOM + 1 + len(scatter),), factor.dtype), [FREEDOM, FREEDOM + 1]
        )
        return factor * (field * shared + scatter * own) / jnp.sqrt(jnp.mean(tails**2))

    p, (u, v, shape, link) = population, map(departure, PARTS, jax.random.split(key, len(PARTS)))
    return Race(log_means + u, log_sds + p.coupling * u + v, p.shape + shape, p.link + link)


def log_population(
    races: Race, population: Population, km: Array, event: Array, axes: Axes, loose: Array | None = None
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
    parts = jax.vmap(_log_t, (0, 0, 0, 0, None))(departures, field, scatter, alike, event)
    if loose is not None:
        parts = parts.at[2:].set(-jnp.sum((departures[2:] / loose[:, None]) ** 2, axis=(1, 2)) / 2)
    return jnp.sum(parts) - jnp.sum(jacobians)


def _log_t(departures: Array, field: Array, scatter: Array, alike: Array, event: Array) -> Array:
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
    return -jnp.sum(determinant + (FREEDOM + years * len(scatter)) * jnp.log1p(distance / FREEDOM)) / 2


def density_around(origin: Array, problem: Problem) -> Callable[[Array], Array]:
    """The posterior, as the samplers take it. A position is the population's vector, then each race's [4, leg].

    Any coordinates after those are padding, and standard normal.
    """
    size = len(problem.prior_mean)
    end = size + 4 * problem.km.size

    def blocks(position: Array) -> Array:
        return position[size:end].reshape(len(problem.km), 4, -1)

    def likelihood(at: Array, by: Array, nodes: Nodes) -> Array:
        """Carrying the change apart costs time, and only float32 needs it."""
        if at.dtype == jnp.float32:
            return one_race.log_likelihood(Incremented(at, by), nodes).by
        return one_race.log_likelihood(at + by, nodes)

    def log_density(step: Array) -> Array:
        position = origin + step
        races, jacobians = jax.vmap(one_race.from_position)(blocks(position), problem.nodes)
        prior = jnp.matmul(problem.prior_root, position[:size] - problem.prior_mean, precision="highest")
        above = log_population(races, unpack(position[:size]), problem.km, problem.event, problem.axes, problem.loose)
        return (
            jnp.sum(jax.vmap(likelihood)(blocks(origin), blocks(step), problem.nodes) + jacobians)
            + above
            - (jnp.sum(prior**2) + jnp.sum(position[end:] ** 2)) / 2
        )

    return log_density
