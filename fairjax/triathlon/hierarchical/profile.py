"""A race, with the same athletes' growth, as the profile that resizes it."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairjax.arrays import Floats
from fairjax.inference import compilation
from fairjax.triathlon.core import race, scaling
from fairjax.triathlon.core.race import Race
from fairjax.triathlon.core.resizing import Profile, Size
from fairjax.triathlon.hierarchical.entrants import Entrants


def of_race(entrants: Entrants, base: Race, km: Floats, criterion: str, precision: str) -> Profile:
    """Return the profile [draw, leg] of the field whose race on the course `km` [leg] is `base` [draw, leg].

    A leg that no athlete was seen at two lengths of grows as the entrants' curve does.
    """
    km, constants, random = np.nan_to_num(km, nan=1), entrants.constants, entrants.random("resizing")
    ends = entrants.of_legs("paired_km", 2)
    paired, shape = np.isfinite(ends[0]), (len(entrants), 1)
    share = paired * random.uniform(constants.least_tiredness, constants.most_tiredness, shape)
    shorter, longer = random.random(shape), random.normal(1, constants.longer_excess, shape)

    def size(part: str, level: Floats) -> Size:
        curve, growth = entrants.curve(part), entrants.draws[f"{part}_growth"]
        shortest, longest = np.where(paired, ends, [curve.shortest, curve.longest])
        # A curve that bends is scaled to grow between the paired distances as that power does.
        low, high = (np.asarray(curve.growth.function(end / curve.pivot, curve.bend)) for end in (shortest, longest))
        scale = np.where(paired, np.log(longest / shortest) / np.where(paired, high - low, 1), 1)
        below, above = (
            scale * entrants.drift(part) * (1 + np.where(paired, kept, 1) * (growth - 1)) for kept in (shorter, longer)
        )
        curve = curve._replace(exponent=scale * growth, shortest=shortest, longest=longest, below=below, above=above)
        return Size(curve._replace(level=curve.level + level - scaling.log_size(curve, km)), share * (growth - 1))

    mean, sd, minutes = size("mean", base.log_mean), size("sd", base.log_sd), np.exp(base.log_mean)
    measure = mean if criterion == "mean" else sd
    if criterion == "share":
        level = sd.curve.level - compilation.run(_log_share_sds, (), precision, base.shape, base.link)
        measure = sd._replace(curve=sd.curve._replace(level=level))
    before = np.cumsum(minutes, axis=1) - minutes
    found = Profile(mean, sd, measure, base.shape, base.link, km, minutes, before + minutes / 2, before)
    return jax.tree.map(functools.partial(np.broadcast_to, shape=minutes.shape), found)


def middle(draws: Profile) -> Profile:
    """Return the profile [1, leg] of every leaf's median over draws."""
    return jax.tree.map(lambda leaf: np.median(leaf[:: -(-len(leaf) // 1024)], axis=0, keepdims=True), draws)


def _log_share_sds(shape: Array, link: Array) -> Array:
    """Return the log SDs [draw, leg], up to a constant, at which the legs have equal shares of the variance."""
    return jnp.log(jax.vmap(race.equal_share_sds)(race.correlation(shape, link)))
