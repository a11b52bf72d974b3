"""The fairest course within an organiser's limits.

Each candidate fixes some legs, at a bound or at a whole number of laps, and gradient descent sets the others. Those
that end outside the limits are dropped, so the best of the rest is the best course there is.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.inference import programs
from fairjax.inference.intervals import interval
from fairjax.inference.threads import in_threads
from fairjax.results import format_duration, parse_distance, parse_duration
from fairjax.triathlon.core import distance_for, scaling
from fairjax.triathlon.races import profile
from fairjax.triathlon.races.profile import Profile

# Whole laps seldom give a total time exactly, so then it may be missed by this share.
TOTAL_TOLERANCE, _EXACT = 0.05, 1e-4
_MAX_CANDIDATES, _BLOCK, _STEPS = 2048, 64, 150


class Limits(NamedTuple):
    """For each leg, in km: its bounds, and its lap (0 if it has none). `total` is in minutes, and 0 if it is free."""

    shortest: Floats
    longest: Floats
    lap: Floats
    total: float


def parse_limits(
    legs: Sequence[str],
    anchor: Mapping[str, str],
    shortest: Mapping[str, str],
    longest: Mapping[str, str],
    laps: Mapping[str, str],
    total: str | timedelta | None,
) -> Limits:
    """The limits as numbers. The bounds of a leg in laps move inwards to whole laps."""

    def kilometres(given: Mapping[str, str], default: float) -> Floats:
        for leg in given:
            require_choice("A limit's leg", leg, legs)
        return np.array([parse_distance(given[leg]) if leg in given else default for leg in legs], float)

    low = np.maximum(kilometres(shortest, 0), kilometres(anchor, 0))
    high, lap = np.minimum(kilometres(longest, np.inf), kilometres(anchor, np.inf)), kilometres(laps, 0)
    if total is None and not (anchor or shortest or longest):
        raise InputError("Give an anchor, a total time or a bound on a leg, to set the race's size.")
    for index in np.flatnonzero(lap):
        low[index] = lap[index] * max(np.ceil(low[index] / lap[index] - 1e-6), 1)
        high[index] = lap[index] * np.floor(high[index] / lap[index] + 1e-6)
    if (low > high).any():
        raise InputError(f"No {legs[int(np.argmax(low > high))]} distance meets its bounds, anchor and laps together.")
    return Limits(low, high, lap, 0.0 if total is None else parse_duration(total) / 60)


def fairest(draws: Profile, legs: Sequence[str], limits: Limits, level: float, precision: str) -> pd.DataFrame:
    """Optimise on the posterior's median curves, and judge the course found on all draws."""
    middle = jax.tree.map(lambda leaf: np.median(leaf, axis=0).astype(leaf.dtype), draws)
    bounds = [
        sorted({end for end in ends if 0 < end < np.inf}) for ends in zip(limits.shortest, limits.longest, strict=True)
    ]
    km = _best(middle, [[0.0, *ends] for ends in bounds], limits, precision)
    if limits.lap.any():
        reach = int((_MAX_CANDIDATES / 3 ** np.sum(limits.lap == 0)) ** (1 / np.count_nonzero(limits.lap)) / 2)
        choices = [[0.0, *ends] for ends in bounds]
        for index in np.flatnonzero(limits.lap):
            near = limits.lap[index] * (
                round(km[index] / limits.lap[index]) + np.arange(-max(reach, 1), max(reach, 1) + 1)
            )
            choices[index] = np.unique(near.clip(limits.shortest[index], limits.longest[index])).tolist()
        km = _best(middle, choices, limits, precision)

    sd, mean, measure = programs.run(_at, (), precision, draws, km)
    laps = np.round(km / np.where(limits.lap > 0, limits.lap, np.nan))
    columns = {
        "km": km.round(6),
        "laps": laps,
        "sd_s": 60 * np.median(sd, axis=0),
        "mean_s": 60 * np.median(mean, axis=0),
    }
    table = pd.DataFrame(columns, index=pd.Index(legs, name="leg"))
    ratio = interval(measure.max(axis=1) / measure.min(axis=1), level)
    table.attrs |= {"unfairness": {name: float(value) for name, value in ratio.items()}, "level": level}
    return table


def _best(middle: Profile, choices: list[list[float]], limits: Limits, precision: str) -> Floats:
    """Of all ways to take one choice for each leg, where 0 leaves it free, the fairest that ends within the limits."""
    fixed = np.array([course for course in itertools.product(*choices) if any(course) or limits.total])
    # With laps the best total may lie anywhere within the tolerance: at either end, or where it does not bind.
    stretches = (
        [1, 1 - TOTAL_TOLERANCE + _EXACT, 1 + TOTAL_TOLERANCE - _EXACT, 0] if limits.lap.any() and limits.total else [1]
    )
    totals, fixed = (
        np.repeat(limits.total * np.array(stretches, float), len(fixed)),
        np.tile(fixed, (len(stretches), 1)),
    )
    blocks = np.resize(np.c_[fixed, totals], (math.ceil(len(fixed) / _BLOCK), _BLOCK, len(choices) + 1))
    program = programs.compiled(_descend, (), precision, middle, blocks[0])
    solved = in_threads(lambda block: program(middle, block), list(blocks))
    km, loss, minutes = (np.concatenate(part)[: len(fixed)].astype(float) for part in zip(*solved, strict=True))
    km = np.where(fixed > 0, fixed, km)
    inside = ((limits.shortest <= km) & (km <= limits.longest)).all(axis=1) & np.isfinite(loss)
    miss = np.where(inside, np.abs(minutes / limits.total - 1) if limits.total else 0, np.inf)
    if miss.min() > TOTAL_TOLERANCE:
        nearest = f" The nearest takes {format_duration(60 * minutes[miss.argmin()])}." if inside.any() else ""
        raise InputError(f"No course within the limits takes the total time, to {TOTAL_TOLERANCE:.0%}.{nearest}")
    allowed = _EXACT if miss.min() <= _EXACT and not limits.lap.any() else TOTAL_TOLERANCE
    # Of courses that are equally fair, the nearest to the total time, or with none the longest.
    return km[np.lexsort((-minutes, miss, np.where(miss <= allowed, loss.round(6), np.inf)))[0]]


def _descend(legs: Profile, candidates: Array) -> tuple[Array, Array, Array]:
    """For each candidate, a row of choices and a total: its course, the variance of its log measures, its time."""
    import optax

    optimiser = optax.sgd(0.5, momentum=0.7, nesterov=True)

    def one(candidate: Array) -> tuple[Array, Array, Array]:
        fixed, total = candidate[:-1], candidate[-1]

        def course(logs: Array) -> Array:
            """The free legs stretch together until the total time is met."""

            def stretched(factor: Any) -> Array:
                return jnp.where(fixed > 0, fixed, factor * jnp.exp(logs))

            factor, exists = distance_for(lambda factor: jnp.sum(profile.mean_time(legs, stretched(factor))), total)
            return stretched(jnp.where(exists, factor, 1))

        def unfairness(logs: Array) -> Array:
            return jnp.var(scaling.log_size(legs.measure, course(logs)))

        def step(_: Array, state: tuple[Any, Any]) -> tuple[Any, Any]:
            updates, memory = optimiser.update(jax.grad(unfairness)(state[0]), state[1])
            return optax.apply_updates(state[0], updates), memory

        start = jnp.log(legs.sd.pivot)
        km = course(lax.fori_loop(0, _STEPS, step, (start, optimiser.init(start)))[0])
        return km, jnp.var(scaling.log_size(legs.measure, km)), jnp.sum(profile.mean_time(legs, km))

    return jax.vmap(one)(candidates)


def _at(draws: Profile, km: Array) -> list[Array]:
    return [curve(draws, km[None]) for curve in (profile.sd_time, profile.mean_time, profile.measure)]
