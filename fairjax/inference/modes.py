"""The posterior's modes and their curvature, which give the samplers their starting points and their scale."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from fairjax.inference import curvature, preconditioner
from fairjax.inference.noise import wrap_key
from fairjax.inference.preconditioner import Preconditioner
from fairjax.inference.problem import Problem
from fairjax.inference.target import SEARCHES, Density

_MAX_STEPS, _MAX_BACKTRACKS, _BACKTRACK, _MAX_REMEASURES = 200, 8, 0.3, 4
# A mode with less than this share of the heaviest one's mass cannot move an interval.
_MIN_MASS = 0.005
# Where no mode is found, chains start this far from the model's own starting points.
_BLIND_SCALE = 0.1


class Modes(NamedTuple):
    """Where the searches of one data set ended.

    Attributes:
        each: Every search's Laplace approximation, along a first axis.
        best: The number of the search that found the heaviest mode.
        homes: The searches [8] near which the chains start, in turn. If there is another mode that matters, every
            fourth chain starts there, so that R-hat fails unless the chains cross between the two.
        finite: Whether the density is finite at any starting point.
        found: Whether any search reached a mode. If none did, `each` is centred on the starting points.
        unique: Whether it did, and no other mode matters.
        highest: The position [coordinate] with the highest density that a search reached.
        params: The parameters there.
        distance: How many posterior SDs that is from its mode.
    """

    each: Preconditioner
    best: Any
    homes: Any
    finite: Any
    found: Any
    unique: Any
    highest: Any
    params: Any
    distance: Any

    def heaviest(self) -> Preconditioner:
        """Return the Laplace approximation at the heaviest mode."""
        return select(self.each, self.best)


class _Search(NamedTuple):
    """Newton's method under way: the best point yet with its log-density, and the step to try from it."""

    laplace: Preconditioner
    value: Any
    distance: Any
    trial: Any
    width: Any
    steps: Any
    backtracks: Any


def select(tree: Any, index: Any) -> Any:
    """Return the items at `index` along the first axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


def find_modes(problem: Problem, seeds: list[int], tolerance: float = 0.3) -> Modes:
    """Search for the modes of every data set, and return them on the device with the data sets along a first axis.

    Args:
        problem: The model and its data.
        seeds: One for each fit, for a model whose starting points are random.
        tolerance: How many posterior SDs from its mode a search may stop.
    """
    return problem.run(search, (), problem.keys(seeds, 0), shared=(tolerance,))


def search(density: Density, key: Array, tolerance: Array) -> Modes:
    """Climb from each of one data set's starting points, and weigh the modes by the Laplace approximation."""
    starts = density.starts(wrap_key(key))
    blind = jax.vmap(lambda start: preconditioner.isotropic(start, density.shared, density.blocks, _BLIND_SCALE))(
        starts
    )
    if density.diagonal:  # The Hessian would cost too much, and the joint mode of such a model is seldom typical.
        ends, distance = blind, jnp.full(len(starts), jnp.inf, starts.dtype)
        height = density.map(lambda start: density.around(start)(jnp.zeros_like(start)))(starts)
    else:
        ended = density.map(lambda start: _newton(density, start, tolerance))(blind)
        ends, distance, height = ended.laplace, ended.distance, ended.value
        if density.is_incremental(starts.dtype) and len(starts) > 1:
            height = _relative_heights(density, ends.origin, jnp.isfinite(height))

    finite = jnp.isfinite(height)
    reached = finite & (distance < 1 + math.sqrt(starts.shape[1]))
    log_mass = jnp.where(reached, height + jax.vmap(lambda end: end.log_volume)(ends), -jnp.inf)
    best = jnp.where(reached.any(), jnp.argmax(log_mass), jnp.argmax(finite))
    apart = jnp.linalg.norm(jax.vmap(select(ends, best).whiten)(ends.origin), axis=1) > 1 + distance + distance[best]
    rivals = apart & (log_mass > log_mass[best] + math.log(_MIN_MASS))
    rival = jnp.where(rivals.any(), jnp.argmax(jnp.where(rivals, log_mass, -jnp.inf)), best)

    turn = jnp.arange(SEARCHES) % len(starts)
    near_modes = jnp.where(jnp.arange(SEARCHES) % 4 == 1, rival, best)
    highest = jnp.argmax(jnp.where(finite, height, -jnp.inf))
    return Modes(
        each=jax.tree.map(lambda end, start: jnp.where(reached.any(), end, start), ends, blind),
        best=best,
        homes=jnp.where(reached.any(), near_modes, jnp.where(finite[turn], turn, best)),
        finite=finite.any(),
        found=reached.any(),
        unique=reached.any() & ~rivals.any(),
        highest=ends.origin[highest],
        params=density.constrain(ends.origin[highest])[0],
        distance=distance[highest],
    )


def _newton(density: Density, start: Preconditioner, tolerance: Array) -> _Search:
    """Climb by Newton's method with backtracking. The density is traced once, which keeps compilation short."""
    gradients = not density.collapsed

    def differentiate(origin: Array, at: Array, width: Array) -> curvature.Derivatives:
        if gradients:
            return curvature.from_gradients(density, origin, at, width)
        return curvature.from_values(density.map(density.around(origin)), origin, at, width, tolerance)

    def unfinished(state: _Search) -> Array:
        return (state.distance > tolerance) & (state.steps < _MAX_STEPS) & (state.backtracks < _MAX_BACKTRACKS)

    def advance(state: _Search) -> _Search:
        found = differentiate(state.laplace.origin, state.trial, state.width)
        position = state.laplace.origin + state.trial
        laplace = preconditioner.from_curvature(position, found.curvature)
        slope = laplace.whiten_gradient(found.gradient)
        step, distance = laplace.step(slope), jnp.linalg.norm(slope)
        step /= jnp.maximum(jnp.max(jnp.abs(step) / (2 + jnp.abs(position))), 1)

        gained = jnp.isfinite(found.value + distance) & ((found.value > found.origin_value) | ~state.trial.any())
        # Differences that were far too wide mislead, so they are taken again in the same place.
        again = (found.width < state.width / 3).any() & (state.steps < _MAX_REMEASURES)
        step, distance = jnp.where(again, 0, step), jnp.where(again, jnp.inf, distance)
        moved = _Search(laplace, found.value, distance, step, found.width, state.steps + 1, jnp.int32(0))
        stayed = state._replace(trial=_BACKTRACK * state.trial, steps=state.steps + 1, backtracks=state.backtracks + 1)
        return jax.tree.map(lambda new, old: jnp.where(gained, new, old), moved, stayed)

    far, zero = jnp.asarray(jnp.inf, start.origin.dtype), jnp.int32(0)
    width = curvature.first_width(start.origin, gradients)
    return lax.while_loop(unfinished, advance, _Search(start, -far, far, jnp.zeros_like(width), width, zero, zero))


def _relative_heights(density: Density, tops: Array, finite: Array) -> Array:
    """Return each top's log-density [search] as an increment from the highest.

    Increments from far below lose their digits, so they are taken twice, the second time from the highest found.
    """

    def from_highest(_: Array, height: Array) -> Array:
        base = tops[jnp.argmax(height)]
        height = density.map(density.around(base))(tops - base[None])
        return jnp.where(finite & jnp.isfinite(height), height, -jnp.inf)

    return lax.fori_loop(0, 2, from_highest, jnp.where(finite, 0, -jnp.inf).astype(tops.dtype))
