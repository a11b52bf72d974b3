"""The hierarchical triathlon model, in minutes and km. Each race has its own mean, SD, shape and link in each leg.

    log mean = f(distance) + u        log SD = g(distance) + coupling u + v

Each of u, v, the shape and the link is a field effect that a race's legs share, plus each leg's own effect. Over the
years and legs of an event it is multivariate Student t.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from fairjax.errors import InputError
from fairjax.gallery.race_times import RaceTimes
from fairjax.inference import Fit
from fairjax.triathlon.core.hierarchy import DEFAULTS, Constants
from fairjax.triathlon.hierarchical.model import shapes


def hierarchical(
    minutes: Array,
    race: Array,
    ratio: Array,
    events: Sequence[Array],
    support: Array,
    covariates: Array,
    priors: Mapping[str, tuple[Array, Array]],
    prior_precision: Array | None = None,
    loose: Array | None = None,
    curve: Callable[[Array, Array], Array] | None = None,
    constants: Constants = DEFAULTS,
) -> None:
    """Model each athlete's times by their race's parameters, and those by a population of races.

    Args:
        minutes: The times [athlete, leg].
        race: The number of each athlete's race [athlete], from 0.
        ratio: Each distance over its leg's pivot [race, leg].
        events: For each number of years, the races [event, year] of the events that have that many.
        support: The least and the greatest time [2, race, leg] that a race's distribution must allow.
        covariates: The centred covariates [race, covariate].
        priors: The mean and the SD of each parameter's normal prior, on its unconstrained scale.
        prior_precision: For a prior from a reference fit, the inverse of its correlation matrix, by sorted name.
        loose: The SDs [2, leg] of normal shapes and links. Without them these are Student t too.
        curve: The growth curve h(ratio, bend). Without one it is the power law.
        constants: The degrees of freedom, the largest correlation between years, and each scatter's floor.
    """
    scores = {}

    def parameter(name: str, constrain: Callable[[Array], Array] = lambda value: value, floor: float = 0.0) -> Array:
        mean, sd = priors[name]
        scores[name] = numpyro.sample(f"{name}_z", dist.Normal().expand(jnp.shape(mean)).to_event())
        return numpyro.deterministic(name, floor + constrain(mean + sd * scores[name]))

    def typical(part: str) -> Array:
        growth = curve(ratio, parameter(f"{part}_bend")) if curve else jnp.log(ratio)
        return parameter(f"{part}_level") + parameter(f"{part}_exponent", jnp.exp) * growth

    def shift(part: str) -> Any:
        return covariates @ parameter(f"{part}_coefficient").T if covariates.shape[1] else 0.0

    log_mean, log_sd, shape, link = races(support)
    f = typical("mean")
    u = log_mean - f - shift("mean")
    v = log_sd - typical("sd") - shift("sd") - parameter("coupling") * u
    departures = {"mean": u, "sd": v, "shape": shape - parameter("shape"), "link": link - parameter("link")}

    total = jnp.exp(f).sum(axis=1)
    for part, departure in departures.items():
        field = parameter(f"{part}_field", jnp.exp) * jnp.ones_like(total)
        scatter = parameter(f"{part}_scatter", jnp.exp, floor=constants.floor(f"{part}_scatter"))
        widening, alike = jnp.ones_like(total), jnp.zeros(())
        if part in ("mean", "sd"):  # Short races scatter more, and an event's years are alike.
            widening = jnp.hypot(1, parameter(f"{part}_short", jnp.exp) / total)
            field *= jnp.hypot(1, parameter(f"{part}_field_short", jnp.exp) / total) / widening
            alike = parameter(f"{part}_event", lambda logit: constants.max_event * jax.nn.sigmoid(logit))
        elif loose is not None:
            numpyro.factor(f"{part}_population", dist.Normal(0, loose[int(part == "link")]).log_prob(departure).sum())
            continue
        for group in events:
            of_events = event_distribution(field[group], scatter, widening[group], alike, constants.freedom)
            log_density = of_events.log_prob(departure[group].reshape(len(group), -1))
            numpyro.factor(f"{part}_population_{group.shape[1]}", log_density.sum())

    if prior_precision is not None:
        z = jnp.concatenate([scores[name].ravel() for name in sorted(scores)])
        numpyro.factor("reference", (z @ z - z @ prior_precision @ z) / 2)

    with numpyro.plate("athlete", len(minutes)):
        times = RaceTimes(jnp.exp(log_mean)[race], jnp.exp(log_sd)[race], shape[race], link[race])
        numpyro.sample("minutes", times, obs=minutes)


def races(support: Array) -> tuple[Array, Array, Array, Array]:
    """Declare each race's log mean, log SD, shape and link [race, leg], with flat priors that the population replaces.

    A shifted lognormal ends sd / c from its mean. The shape is bounded so that this end lies outside the `support`
    [2, race, leg], which makes every point that a sampler can reach valid.
    """
    low, high = support

    def flat(name: str, constraint: Any) -> Array:
        return numpyro.sample(name, dist.ImproperUniform(constraint, (), low.shape))

    log_mean = flat("race_log_mean", constraints.interval(jnp.log(low), jnp.log(high)))
    log_sd = flat("race_log_sd", constraints.real)
    mean, sd = jnp.exp(log_mean), jnp.exp(log_sd)
    least, most = (jnp.sqrt(jnp.log1p((sd / reach) ** 2)) for reach in (high - mean, mean - low))
    shape = flat("race_shape", constraints.interval(-least, most))
    # Negating a race's links leaves its likelihood the same. Samplers start between -2 and 2, so these start positive.
    link = numpyro.deterministic("race_link", 1 + flat("race_link_offset", constraints.real) / 4)
    return log_mean, log_sd, shape, link


def event_distribution(field: Array, scatter: Array, widening: Array, alike: Array, freedom: int) -> Any:
    """Return the Student t of each event's departures [event, year * leg], whose scale is a Kronecker product.

    Args:
        field: The scale of the field effect [event, year]. An event takes the mean of its years'.
        scatter: The scale of each leg's own effect [leg].
        widening: The factor on all of a race's scatter [event, year].
        alike: The correlation between years.
        freedom: The degrees of freedom.
    """
    years = widening[:, :, None] * jnp.linalg.cholesky(alike + (1 - alike) * jnp.eye(field.shape[1]))
    legs = jnp.linalg.cholesky(jnp.diag(scatter**2) + field.mean(axis=1)[:, None, None] ** 2)
    return dist.MultivariateStudentT(freedom, 0.0, jax.vmap(jnp.kron)(years, legs))


def hierarchical_data(fit: Fit) -> dict[str, Any]:
    """Return the arguments of `hierarchical` for a fit's races, priors, covariates, curve and constants."""
    if fit.model.name != "hierarchical" or fit.data.rows is None:
        raise InputError(
            "This needs a hierarchical fit that was just made, since a saved one holds no athlete's times."
        )
    data, nodes, growth = fit.data, fit.data.nodes, fit.data.axes.growth
    events = [np.flatnonzero(data.event == event) for event in np.unique(data.event)]
    counts = sorted({len(years) for years in events})

    sizes = shapes(data.km.shape[1], data.covariates.shape[1], growth.bends)
    names = np.repeat(list(sizes), [math.prod(size) for size in sizes.values()])
    covariance = np.linalg.inv(data.prior_root.T @ data.prior_root)
    moments, order = (data.prior_mean, sd := np.sqrt(np.diag(covariance))), np.argsort(names, kind="stable")
    correlation = (covariance / np.outer(sd, sd))[np.ix_(order, order)]
    return {
        "minutes": data.rows.minutes,
        "race": data.rows.race,
        "ratio": data.km / data.axes.pivot,
        "events": tuple(np.array([years for years in events if len(years) == count]) for count in counts),
        "support": nodes.centre + nodes.spread * np.array([nodes.low, nodes.high]),
        "covariates": data.covariates,
        "priors": {name: tuple(each[names == name].reshape(size) for each in moments) for name, size in sizes.items()},
        "prior_precision": None if np.allclose(correlation, np.eye(len(sd))) else np.linalg.inv(correlation),
        "loose": data.loose,
        "curve": growth.function if growth.bends else None,
        "constants": data.constants,
    }
