"""One kind of race, as curves that give its times on any course."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.triathlon.core import hierarchy, race, scaling
from fairjax.triathlon.core.scaling import Scaling


class Profile(NamedTuple):
    """The curves of the mean and the SD, the shape and the link, and the curve that a fair course makes equal."""

    mean: Scaling
    sd: Scaling
    shape: Any
    link: Any
    measure: Scaling


def mean_time(leg: Profile, km: Array) -> Array:
    """In minutes."""
    return scaling.size(leg.mean, km)


def sd_time(leg: Profile, km: Array) -> Array:
    """In minutes."""
    return scaling.size(leg.sd, km)


def measure(leg: Profile, km: Array) -> Array:
    """What a fair course makes equal."""
    return scaling.size(leg.measure, km)


def on_course(profile: Profile, km: Array) -> race.Race:
    """The race [draw, leg] over these distances [leg]."""
    log_mean, log_sd = (scaling.log_size(curve, km[None]) for curve in (profile.mean, profile.sd))
    return race.Race(log_mean, log_sd, profile.shape, profile.link)


def log_share_sds(profile: Profile) -> Array:
    """The log SDs [draw, leg], up to a constant, at which the legs have equal shares of the variance."""
    return jnp.log(jax.vmap(race.equal_share_sds)(jax.vmap(race.correlation)(profile.shape, profile.link)))


def new_races(
    key: Array, population: hierarchy.Population, typical: race.Race, constants: hierarchy.Constants
) -> race.Race:
    """Return, for each draw, a race of a new event around the typical one. `key` is the data of a PRNG key."""
    keys = jax.random.split(jax.random.wrap_key_data(key, impl="threefry2x32"), len(typical.shape))
    return jax.vmap(hierarchy.draw_race)(keys, population, typical.log_mean, typical.log_sd, constants)
