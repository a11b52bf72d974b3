"""The fairest course within an organiser's limits.

Unfairness is the posterior median of the largest leg's measure over the smallest's, and that is what is minimised. It
has kinks, so the search is a pattern search. Each choice of whole laps is searched on its own.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.inference import compilation
from fairjax.inference.intervals import interval
from fairjax.inference.padding import in_pieces
from fairjax.reading import format_duration, parse_distance, parse_duration
from fairjax.triathlon.core import resizing
from fairjax.triathlon.core.resizing import Profile
from fairjax.triathlon.hierarchical import profile

# Whole laps seldom give a total time exactly, so then it may be missed by this share.
TOTAL_TOLERANCE, _EXACT = 0.05, 1e-4
_MAX_CANDIDATES, _BLOCK, _FINALISTS, _STEPS = 1024, 64, 6, 40
_TIE_BREAK = 1e-3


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


def fairest(
    draws: Profile, legs: Sequence[str], limits: Limits, present: Floats | None, level: float, precision: str
) -> pd.DataFrame:
    """The table of `HierarchicalFit.design`, from `draws` [draw, leg] and any `present` course [leg] in km."""
    middle = profile.middle(draws)

    def best(boxes: Floats) -> Floats:
        """The fairest course in any of the boxes [box, lower or upper, leg]. The median curves rule out most."""
        if len(boxes) > _FINALISTS:
            boxes = boxes[_ranked(middle, middle, boxes, limits, precision)[1][:_FINALISTS]]
        courses, order = _ranked(draws, middle, boxes, limits, precision)
        return courses[order[0]]

    km = best(_boxes(limits))
    if limits.lap.any():
        km = best(_lap_boxes(limits, km))

    def described(course: Floats) -> tuple[dict[str, Floats], dict[str, float]]:
        placed = resizing.on_course(draws, course)
        sd, mean, measure = (size(placed, course) for size in (resizing.sd_time, resizing.mean_time, resizing.measure))
        ratio = interval(measure.max(axis=1) / measure.min(axis=1), level)
        columns = {"km": course.round(6), "sd_s": 60 * np.median(sd, axis=0), "mean_s": 60 * np.median(mean, axis=0)}
        return columns, {name: float(value) for name, value in ratio.items()}

    columns, unfairness = described(km)
    table = pd.DataFrame(columns, index=pd.Index(legs, name="leg"))
    table.insert(1, "laps", np.round(km / np.where(limits.lap > 0, limits.lap, np.nan)))
    table.attrs |= {"unfairness": unfairness, "level": level}
    if present is not None:
        columns, table.attrs["present_unfairness"] = described(present)
        for name, values in columns.items():
            table[f"present_{name}"] = values
    return table


def _boxes(limits: Limits) -> Floats:
    """The ranges [box, lower or upper, leg] to search. With no total time, some leg is held at one of its bounds."""
    whole = np.array([limits.shortest, limits.longest])
    if limits.total or np.any(limits.shortest == limits.longest):
        return whole[None]
    legs = np.arange(len(limits.lap))
    return np.array([np.where(legs == leg, end, whole) for leg in legs for end in whole[:, leg] if 0 < end < np.inf])


def _lap_boxes(limits: Limits, near: Floats) -> Floats:
    """A box for each way to fix the legs in laps at whole numbers of them, around the course `near`."""
    reach = max(int(_MAX_CANDIDATES ** (1 / np.count_nonzero(limits.lap)) / 2), 1)
    choices = []
    for lap, km, shortest, longest in zip(limits.lap, near, limits.shortest, limits.longest, strict=True):
        whole = lap * (round(km / lap) + np.arange(-reach, reach + 1)) if lap else None
        ends = (
            [(shortest, longest)]
            if whole is None
            else [(each, each) for each in np.unique(whole.clip(shortest, longest))]
        )
        choices.append(ends)
    return np.array(list(itertools.product(*choices))).transpose(0, 2, 1)


def _ranked(draws: Profile, middle: Profile, boxes: Floats, limits: Limits, precision: str) -> tuple[Floats, Any]:
    """Each box's fairest course [box, leg], and their order: the fairest that takes the total time is first."""
    slack = TOTAL_TOLERANCE - _EXACT if limits.lap.any() else 0
    totals = limits.total * np.array([1 - slack, 1 + slack])
    size = _BLOCK if draws is middle else 1
    solved = in_pieces(lambda block: compilation.run(_search, (), precision, draws, middle, block, totals), boxes, size)
    km, loss, minutes = (part.astype(float) for part in solved)
    miss = np.abs(minutes / limits.total - 1) if limits.total else np.zeros(len(km))
    if miss.min() > TOTAL_TOLERANCE:
        raise InputError(
            f"No course within the limits takes the total time, to {TOTAL_TOLERANCE:.0%}. "
            f"The nearest takes {format_duration(60 * minutes[miss.argmin()])}."
        )
    # Of courses that are equally fair, the nearest to the total time, or with none the longest.
    order = np.lexsort((-minutes, miss, np.where(miss <= TOTAL_TOLERANCE, loss.round(6), np.inf)))
    return km.clip(boxes[:, 0], boxes[:, 1]), order


def _search(draws: Profile, middle: Profile, boxes: Array, totals: Array) -> tuple[Array, Array, Array]:
    """For each box [box, lower or upper, leg]: its fairest course, that course's loss, and its mean total time.

    `draws` [draw, leg] judge a course, and the `middle` curves [1, leg] give its time, which must lie between the two
    `totals` unless they are 0.
    """
    legs = boxes.shape[-1]
    # The moves of a pattern search: no move, each leg alone, and each pair of legs together or against each other.
    units = np.eye(legs)
    pairs = [units[i] + sign * units[j] for i, j in itertools.combinations(range(legs), 2) for sign in (1, -1)]
    moves = jnp.asarray(np.vstack([np.zeros(legs), units, *pairs, -units, *np.negative(pairs)]), boxes.dtype)

    def minutes(km: Array) -> Array:
        return jnp.sum(resizing.mean_time(resizing.on_course(middle, km[None]), km[None]))

    def loss(km: Array) -> Array:
        """The log of the printed ratio. It leaves a middle leg free, so a little of the legs' variance settles that."""
        logs = resizing.log_size(resizing.on_course(draws, km[None]), draws.measure, km[None])
        return _median(logs.max(axis=1) - logs.min(axis=1)) + _TIE_BREAK * jnp.var(logs.mean(axis=0))

    def one(box: Array) -> tuple[Array, Array, Array]:
        def feasible(km: Array) -> Array:
            """The course inside the box, stretched as little as it takes to bring its time within the totals."""
            km = km.clip(*box)
            wanted = minutes(km).clip(*totals)
            factor = _bisect(lambda log: minutes((km * jnp.exp(log)).clip(*box)) < wanted, -8, 8, km.dtype)
            return jnp.where(totals[0] > 0, (km * jnp.exp(factor)).clip(*box), km)

        def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            km, reach = state
            tried = jax.vmap(feasible)(km[None] * jnp.exp(reach * moves))
            losses = jax.vmap(loss)(tried)
            gained = losses.min() < losses[0] - 1e-7
            return jnp.where(gained, tried[losses.argmin()], km), jnp.where(gained, reach, reach / 2)

        start = feasible(middle.base_km[0]), jnp.ones((), box.dtype)
        km = lax.fori_loop(0, _STEPS, step, start)[0]
        return km, loss(km), minutes(km)

    return jax.vmap(one)(boxes)


def _median(values: Array) -> Array:
    """The median to seven digits. It is found by counting, which on every device is far quicker than sorting."""
    if len(values) == 1:
        return values[0]
    return _bisect(lambda middle: 2 * jnp.sum(values <= middle) < len(values), values.min(), values.max(), values.dtype)


def _bisect(too_low: Callable[[Array], Array], low: Any, high: Any, dtype: Any) -> Array:
    """The point between `low` and `high` at which a test stops holding."""

    def halve(_: Array, ends: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = (ends[0] + ends[1]) / 2
        below = too_low(middle)
        return jnp.where(below, middle, ends[0]), jnp.where(below, ends[1], middle)

    return lax.fori_loop(0, 28, halve, (jnp.asarray(low, dtype), jnp.asarray(high, dtype)))[1]
