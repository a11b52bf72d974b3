"""One step of Newton's method with backtracking, whatever the derivatives come from."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.inference import preconditioner
from fairjax.inference.curvature import Derivatives
from fairjax.inference.preconditioner import Preconditioner

_MAX_STEPS, _MAX_BACKTRACKS, _MAX_REMEASURES = 200, 8, 4
# A step that gains nothing is shortened by this factor.
_BACKTRACK = 0.3


class Search(NamedTuple):
    """A search for a mode.

    Attributes:
        laplace: The Laplace approximation at the best point yet.
        value: The log-density there.
        distance: How many posterior SDs that point is from the mode.
        trial: The step [coordinate] from it at which to differentiate next.
        width: The width [coordinate] of those differences.
        steps: How many steps have been tried.
        backtracks: How many have failed since the last that gained.
    """

    laplace: Preconditioner
    value: Any
    distance: Any
    trial: Any
    width: Any
    steps: Any
    backtracks: Any


def begin(start: Preconditioner, width: Array) -> Search:
    """Return a search that has yet to measure anything at its starting point."""
    far, zero = jnp.asarray(jnp.inf, width.dtype), jnp.int32(0)
    return Search(start, -far, far, jnp.zeros_like(width), width, zero, zero)


def unfinished(search: Search, tolerance: Array) -> Array:
    """Return whether a search is over `tolerance` posterior SDs from its mode, and can still come nearer."""
    return (search.distance > tolerance) & (search.steps < _MAX_STEPS) & (search.backtracks < _MAX_BACKTRACKS)


def advance(search: Search, found: Derivatives) -> Search:
    """Move to the trial point if the derivatives `found` there show a gain, and otherwise try a shorter step."""
    position = search.laplace.origin + search.trial
    laplace = preconditioner.from_curvature(position, found.curvature)
    slope = laplace.whiten_gradient(found.gradient)
    step, distance = laplace.step(slope), jnp.linalg.norm(slope)
    step /= jnp.maximum(jnp.max(jnp.abs(step) / (2 + jnp.abs(position))), 1)
    gained = jnp.isfinite(found.value + distance) & ((found.value > found.origin_value) | ~search.trial.any())

    # Differences that were far too wide mislead, so they are taken again in the same place.
    again = (found.width < search.width / 3).any() & (search.steps < _MAX_REMEASURES)
    step, distance = jnp.where(again, 0, step), jnp.where(again, jnp.inf, distance)
    moved = Search(laplace, found.value, distance, step, found.width, search.steps + 1, jnp.int32(0))
    stayed = search._replace(trial=_BACKTRACK * search.trial, steps=search.steps + 1, backtracks=search.backtracks + 1)
    return choose(gained, moved, stayed)


def choose(condition: Array, first: Any, second: Any) -> Any:
    """Return the first pytree if a scalar condition holds, and otherwise the second."""
    return jax.tree.map(lambda one, other: jnp.where(condition, one, other), first, second)
