"""The network's answer, corrected for the day and for what a runner's absence from the next mat says."""

from statistics import NormalDist
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtr, ndtri

from fairjax.pacing.core import network, quantiles
from fairjax.pacing.core.network import Inputs, product

# The terms of a day's correction: a constant, bumps at these paces in SDs, plain terms, and the network's last layer.
PACES, PLAIN = np.linspace(-2.5, 3.5, 13), 6
TERMS = 1 + len(PACES) + PLAIN + network.WIDTH
# How far in pace, in SDs, one runner's day says much of another's.
NEAR = 0.5
# The extra spread of runners who are unlike any that have gone ahead.
_UNLIKE = 0.04
# No outcome is further out than this: seven times the pace so far.
_FARTHEST = 2.0
# The furthest into its tail that a forecast is cut, which float32 can still resolve.
_LAST_LEVEL = 0.9999
# Cells of a standard normal score, and the chance of lying below each edge. The outer two run on for ever.
EDGES = np.linspace(-3.6, 3.6, 37)
BELOW = np.array([0, *map(NormalDist().cdf, EDGES[1:-1]), 1])


class Model(NamedTuple):
    """A trained network. Its scores are too narrow by `stretch`, and `link` ties the next mat's to the finish's."""

    weights: network.Weights
    scales: network.Scales
    stretch: Any
    link: Any


class Outlook(NamedTuple):
    """Knots [knot, runner] of log(pace to come / pace so far), to the finish and the next mat.

    `pace` is the pace so far in the history's SDs, and `terms` [term, runner] are what a day's correction varies with.
    """

    finish: Any
    following: Any
    pace: Any
    terms: Any


class Correction(NamedTuple):
    """The day at one mat: the scores to the finish and to the next mat are Normal(shift @ terms, scale**2).

    `root` is a root of the covariance of the first `shift`. Terms are taken from their `centre` and held within
    `bound` of it. The plain and hidden ones fade for runners slower than `reach`, the slowest that it was learnt from.
    """

    shift: Any
    scale: Any
    root: Any
    centre: Any
    bound: Any
    reach: Any


class Absence(NamedTuple):
    """Why runners have no time at the next mat, which lies `km` on.

    It would have shown a share `rate` of those who came early, and none who came over `ramp` seconds after that.
    `mixing` [finish cell, next cell] is the chance of the second given the first.
    """

    km: Any
    rate: Any
    ramp: Any
    mixing: Any


def outlook(model: Model, inputs: Inputs) -> Outlook:
    """What the history says of these runners."""
    encoded = network.encode(model.scales, network.features(inputs))
    finish, following, hidden = network.forward(model.weights, encoded)
    middle, pace = quantiles.MIDDLE, encoded[0]
    spread = jnp.log(finish[middle + 2] - finish[middle - 2])
    plain = jnp.stack([encoded[1], encoded[2], encoded[9], encoded[10], finish[middle], spread])
    terms = jnp.concatenate([jnp.ones_like(pace)[None], bumps(pace), plain, hidden])
    return Outlook(finish * model.scales.spread, following * model.scales.spread, pace, terms)


def bumps(pace: Array) -> Array:
    """[bump, runner]. Their squares add up to about 1, so independent weights give a smooth random curve."""
    apart = jnp.clip(pace, PACES[0], PACES[-1])[None] - jnp.asarray(PACES, pace.dtype)[:, None]
    return 0.75 * jnp.exp(-jnp.minimum((apart / NEAR) ** 2 / 2, 20))


def assess(model: Model, inputs: Inputs, outcomes: Array) -> tuple[Array, Outlook]:
    """The scores [2, runner] of outcomes to the finish and the next mat, and the outlook that they are scored by."""
    seen = outlook(model, inputs)
    scores = [quantiles.score_of(knots, outcome[None]) for knots, outcome in zip(seen[:2], outcomes, strict=True)]
    return jnp.concatenate(scores), seen


def forecast(
    model: Model,
    day: Correction,
    absence: Absence,
    inputs: Inputs,
    early: Array,
    least: Array,
    chances: Array,
    target: Array,
) -> tuple[Array, Array]:
    """Quantiles of the outcome to the finish at `chances` [chance, runner], and the chances of one under `target`.

    A runner who took under `early` seconds to the next mat came early. The outcome is known to be over `least`, since
    the finish has not seen them. `target` and its chances are [target, runner].
    """
    seen = outlook(model, inputs)
    fade = jnp.exp(-jnp.minimum((jnp.maximum(seen.pace - day.reach, 0) / NEAR) ** 2 / 2, 20))
    terms = jnp.clip(seen.terms - day.centre[:, None], -day.bound[:, None], day.bound[:, None])
    terms *= jnp.where((np.arange(TERMS) > len(PACES))[:, None], fade[None], 1)
    shift = product(day.shift, terms)
    scale = jnp.sqrt(day.scale[0] ** 2 + jnp.sum(product(day.root, terms) ** 2, axis=0)) * (1 + _UNLIKE * (1 - fade**4))

    def level_of(outcome: Array) -> Array:
        return ndtr((quantiles.score_of(seen.finish, outcome) - shift[:1]) / scale[None])

    edges, below = (jnp.asarray(part, shift.dtype)[:, None] for part in (EDGES, BELOW))
    outcomes = quantiles.value_at(seen.following, shift[1:] + day.scale[1] * edges)
    seconds = absence.km * inputs.pace[None] * jnp.exp(jnp.minimum(outcomes, 5))
    shown = (early[None] + absence.ramp - seconds[:-1]) / (seconds[1:] - seconds[:-1] + absence.ramp + 1e-3)
    # Each cell keeps the part that lies above the least outcome.
    lowest = jnp.minimum(level_of(least[None]), _LAST_LEVEL)
    starts = jnp.maximum(below[:-1], lowest)
    likelihood = product(absence.mixing, 1 - absence.rate * jnp.clip(shown, 0, 1))
    width = jnp.maximum(below[1:] - starts, 0)
    mass = width * likelihood
    before = product(jnp.tri(len(mass), k=-1, dtype=mass.dtype), mass)
    total = before[-1] + mass[-1]

    # Within a cell the weights are even, so with no news of a runner these are exactly the normal's quantiles.
    stretch = 1 / likelihood
    levels = lowest + sum(
        each[None] * jnp.clip(chances * total[None] - start[None], 0, size[None])
        for each, start, size in zip(stretch, before, mass, strict=True)
    )
    scores = shift[:1] + scale[None] * ndtri(jnp.clip(levels, 1e-6, 1 - 1e-6))
    covered = jnp.clip(level_of(target)[None] - starts[:, None], 0, width[:, None])
    chance = jnp.sum(likelihood[:, None] * covered, axis=0) / total[None]
    return jnp.clip(quantiles.value_at(seen.finish, scores), -_FARTHEST, _FARTHEST), chance


def correlation(link: Any, share: Any) -> Any:
    """Between the two scores, when the next segment is this share of what is left."""
    return (1 - (1 - share) ** link) ** 0.5
