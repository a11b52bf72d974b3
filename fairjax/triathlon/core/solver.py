"""Distances at which legs are equal in some measure, such as the SD, for any monotone curves.

A curve is a function `curve(leg, distance)`. `legs` is a pytree with one leg along the first axis of each leaf.
Solutions are differentiable, by the implicit function theorem; `vmap` solves for many posterior draws at once.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

Curve = Callable[[Any, Array], Array]

# The search runs from under two millimetres to a million miles.
_LOG_RANGE = math.log(1e6)
_MAX_STEPS = 100


class Solution(NamedTuple):
    """A distance and whether it exists. Where none does, it is 0 (none is short enough) or inf (none long enough)."""

    distance: Array
    exists: Array


def distance_for(curve: Callable[[Array], Array], level: ArrayLike) -> Solution:
    """The positive distance at which `curve(distance)` equals `level`.

    Newton's method in log distance, inside a bracket that is halved whenever a step leaves it or gains too little.
    """

    def gap(log_distance: Array) -> Array:
        # asinh is a log for large values and takes negative ones, so the curves are near straight for Newton.
        return jnp.arcsinh(curve(jnp.exp(log_distance))) - jnp.arcsinh(level)

    zero = jnp.zeros((), jax.eval_shape(gap, 0.0).dtype)
    short, long = lax.stop_gradient(jax.vmap(gap)(zero + jnp.array([-_LOG_RANGE, _LOG_RANGE], zero.dtype)))
    exists = jnp.sign(short) * jnp.sign(long) < 0

    root = lax.custom_root(
        gap,
        zero,
        solve=lambda gap, start: _newton(lambda x: gap(x) * jnp.sign(long), start, exists),
        tangent_solve=lambda linear, y: y / jnp.where(exists, linear(jnp.ones_like(y)), 1),
    )
    beyond = jnp.where(jnp.abs(short) <= jnp.abs(long), zero, jnp.inf)
    return Solution(jnp.where(exists, jnp.exp(root), jnp.where(jnp.isnan(short + long), jnp.nan, beyond)), exists)


def match_level(curve: Curve, legs: Any, level: ArrayLike) -> Solution:
    """Each leg's distance at which its curve equals `level`."""
    legs = jax.tree.map(jnp.asarray, legs)  # custom_root cannot close over mapped NumPy arrays
    return jax.vmap(lambda leg: distance_for(lambda distance: curve(leg, distance), level))(legs)


def match_leg(curve: Curve, legs: Any, index: ArrayLike, distance: ArrayLike) -> Solution:
    """Each leg's distance at which its curve equals that of leg `index` over `distance`."""
    found = match_level(curve, legs, curve(jax.tree.map(lambda leaf: leaf[index], legs), jnp.asarray(distance)))
    anchored = jnp.arange(found.exists.size, dtype=jnp.result_type(index)) == index
    return Solution(jnp.where(anchored, distance, found.distance), anchored | found.exists)


def match_total(curve: Curve, time: Curve, legs: Any, total: ArrayLike) -> Solution:
    """Distances at which the curves are equal and the legs' times add up to `total`.

    The total ties the legs together, so where one leg has no distance none has.
    """

    def course_time(first: Array) -> Array:
        distances = match_leg(curve, legs, 0, first).distance
        return jnp.sum(jax.vmap(time)(legs, jnp.clip(distances, math.exp(-_LOG_RANGE), math.exp(_LOG_RANGE))))

    first = distance_for(course_time, total)
    found = match_leg(curve, legs, 0, jnp.where(first.exists, first.distance, 1))
    exists = first.exists & found.exists.all()
    beyond = jnp.where(first.exists, jnp.max(jnp.where(found.exists, 0, found.distance)), first.distance)
    return Solution(jnp.where(exists, found.distance, beyond), jnp.broadcast_to(exists, found.exists.shape))


def _newton(rising: Callable[[Array], Array], start: Array, exists: Array) -> Array:
    """The root of a function that changes from negative to positive within the search range."""
    # The error after a Newton step is about the step squared. Any tighter, and rounding would set off bisections.
    tolerance = math.sqrt(jnp.finfo(start.dtype).eps)

    def unfinished(state: tuple[Array, ...]) -> Array:
        *_, last, _, count = state
        return exists & (last > tolerance) & (count < _MAX_STEPS)

    def improve(state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, low, high, last, before, count = state
        value, slope = jax.jvp(rising, (x,), (jnp.ones_like(x),))
        low, high = jnp.where(value < 0, x, low), jnp.where(value < 0, high, x)
        guess = x - value / slope
        sound = jnp.isfinite(slope) & (low <= guess) & (guess <= high) & (2 * jnp.abs(guess - x) <= before)
        moved = jnp.where(sound, guess, (low + high) / 2)
        return moved, low, high, jnp.abs(moved - x), last, count + 1

    width = jnp.full_like(start, 2 * _LOG_RANGE)
    first: tuple[Array, ...] = start, -width / 2, width / 2, width, width, jnp.int32(0)
    return lax.while_loop(unfinished, improve, first)[0]
