"""The thesis model of one leg: log(time + alpha) ~ Normal(growth_curve(distance), sigma2)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from fairjax.triathlon.core import lognormal
from fairjax.triathlon.core.growth import growth_curve
from fairjax.triathlon.core.priors import Priors


class Params(NamedTuple):
    """One leg's parameters. beta is per mile and alpha is in minutes."""

    tau1: Any
    tau2: Any
    beta: Any
    sigma2: Any
    alpha: Any


class Leg(NamedTuple):
    """Everything that fixes a leg's distribution of times at every distance."""

    params: Params
    knots: Any


class Data(NamedTuple):
    """Weighted times in groups of one distance, and the priors.

    `distance` is [group]; `time` and `weight` are [group, node]. Raw results are groups of one node with weight 1.
    `fairjax.triathlon.compress` gives a few nodes a group with the same likelihood. Padding has weight 0.
    """

    distance: Any
    time: Any
    weight: Any
    priors: Priors


def location(leg: Leg, distance: ArrayLike) -> Array:
    """mu(d), the mean of log(time + alpha)."""
    return growth_curve(distance, leg.params.tau1, leg.params.tau2, leg.params.beta, leg.knots)


def mean_time(leg: Leg, distance: ArrayLike) -> Array:
    """The mean time at a distance."""
    return lognormal.mean(location(leg, distance), leg.params.sigma2, leg.params.alpha)


def sd_time(leg: Leg, distance: ArrayLike) -> Array:
    """The SD of the times at a distance."""
    return lognormal.sd(location(leg, distance), leg.params.sigma2)


def simulate(key: Array, leg: Leg, distance: ArrayLike) -> Array:
    """A time for each distance. The model allows negative times, down to -alpha."""
    return lognormal.sample(key, location(leg, distance), leg.params.sigma2, leg.params.alpha)


def log_likelihood(params: Params, data: Data) -> Array:
    """The weighted sum of the times' log-densities."""
    mu = location(Leg(params, data.priors.knots), data.distance)
    return jnp.sum(data.weight * lognormal.log_pdf(data.time, mu[:, None], params.sigma2, params.alpha))


def log_prior(params: Params, priors: Priors) -> Array:
    """The joint log-density of the independent priors."""
    return jnp.stack([getattr(priors, name).log_pdf(value) for name, value in params._asdict().items()]).sum()


def log_density(params: Params, data: Data) -> Array:
    """The log joint density of parameters and times."""
    return log_prior(params, data.priors) + log_likelihood(params, data)


def sample_prior(key: Array, priors: Priors) -> Params:
    """One draw of the parameters from their priors."""
    keys = jax.random.split(key, len(Params._fields))
    return Params(*(getattr(priors, name).sample(key) for name, key in zip(Params._fields, keys, strict=True)))
