"""The posterior's modes and their curvature, which give the samplers their starting points and their scale."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax.inference import compilation, curvature, metropolis, newton, preconditioner
from fairjax.inference.compilation import lightweight
from fairjax.inference.model import Collapsed
from fairjax.inference.newton import Search
from fairjax.inference.noise import wrap_key
from fairjax.inference.preconditioner import Preconditioner
from fairjax.inference.problem import Problem
from fairjax.inference.target import SEARCHES, Density

# A mode with less than this share of the heaviest one's mass cannot move an interval.
_MIN_MASS = 0.005
# Where no mode is found, chains start this far from the model's own starting points.
_BLIND_SCALE = 0.1
# On this many numbers of data or fewer, one fit's search takes far less time than XLA would spend optimising it.
_LITTLE_DATA = 2_048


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
        distance: How many posterior SDs that is from its mode.
    """

    each: Preconditioner
    best: Any
    homes: Any
    finite: Any
    found: Any
    unique: Any
    highest: Any
    distance: Any

    def heaviest(self) -> Preconditioner:
        """Return the Laplace approximation at the heaviest mode."""
        return select(self.each, self.best)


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
    keys, density = problem.keys(seeds, 0), problem.target.model.log_density
    if not isinstance(density, Collapsed):
        brief = problem.fits == 1 and sum(leaf.size for leaf in jax.tree.leaves(problem.data)) <= _LITTLE_DATA
        return problem.run(_search_briefly if brief else search_by_gradients, (), keys, shared=(tolerance,))

    # A collapsed density is evaluated by the sampler's own program, so that new data compiles it only once.
    starts = problem.run(_starts, (), keys)
    searches, coordinates = starts.shape[1:]
    count = searches * curvature.stencil_size(coordinates)
    shape = metropolis.Shape.of(density, metropolis.usual_chains(), count)
    state, offer = problem.run_without_model(_begin_by_values, (shape,), starts)
    climbing = True
    while climbing:
        points = problem.run(metropolis.advance, (shape,), offer, shared=(np.int32(count),))[0]
        state, offer, flags = problem.run_without_model(
            _step_by_values, (shape,), state, points.log_density, shared=(tolerance,)
        )
        climbing = compilation.to_host(flags).any()
    return problem.run_without_model(_weigh_by_values, (), starts, state)


@lightweight
def parameters_at(density: Density, position: Array) -> Any:
    """Return the parameters at a position [coordinate]."""
    return density.constrain(position)[0]


def search_by_gradients(density: Density, key: Array, tolerance: Array) -> Modes:
    """Climb from each of one data set's starting points, in one program that traces the density once."""

    def step(search: Search) -> Search:
        return newton.advance(
            search, curvature.from_gradients(density, search.laplace.origin, search.trial, search.width)
        )

    def climb(start: Preconditioner) -> Search:
        search = newton.begin(start, curvature.first_width(start.origin, gradients=True))
        if density.diagonal:  # The Hessian would cost too much, and the joint mode of such a model is seldom typical.
            return search._replace(value=density.around(start.origin)(search.trial))
        return lax.while_loop(lambda search: newton.unfinished(search, tolerance), step, search)

    blind = _blind(_starts(density, key), density.shared, density.blocks)
    ends = density.map(climb)(blind)
    if density.is_incremental(ends.value.dtype) and len(ends.value) > 1:
        ends = ends._replace(value=_relative_heights(density, ends.laplace.origin, jnp.isfinite(ends.value)))
    return _weigh(blind, ends)


@lightweight
def _search_briefly(density: Density, key: Array, tolerance: Array) -> Modes:
    return search_by_gradients(density, key, tolerance)


@lightweight
def _starts(density: Density, key: Array) -> Array:
    return density.starts(wrap_key(key))


def _blind(starts: Array, shared: int, blocks: tuple[int, int]) -> Preconditioner:
    """Return preconditioners at the starting points [search, coordinate] that know nothing of the posterior."""
    return jax.vmap(lambda start: preconditioner.isotropic(start, shared, blocks, _BLIND_SCALE))(starts)


@lightweight
def _begin_by_values(shape: metropolis.Shape, starts: Array) -> tuple[Search, metropolis.Offer]:
    searches = jax.vmap(newton.begin)(_blind(starts, starts.shape[1], (0, 0)), curvature.first_width(starts, False))
    return searches, _stencils(shape, searches)


@lightweight
def _step_by_values(
    shape: metropolis.Shape, searches: Search, values: Array, tolerance: Array
) -> tuple[Search, metropolis.Offer, Array]:
    """Advance each unfinished search by the values on its stencil, and say whether any is still unfinished."""

    def step(search: Search, values: Array) -> Search:
        found = curvature.from_values(values, search.laplace.origin + search.trial, search.width, tolerance)
        return newton.choose(newton.unfinished(search, tolerance), newton.advance(search, found), search)

    count, size = searches.trial.shape
    searches = jax.vmap(step)(searches, values[: count * curvature.stencil_size(size)].reshape(count, -1))
    return searches, _stencils(shape, searches), newton.unfinished(searches, tolerance).any()


def _stencils(shape: metropolis.Shape, searches: Search) -> metropolis.Offer:
    points = searches.laplace.origin[:, None] + jax.vmap(curvature.stencil)(searches.trial, searches.width)
    return metropolis.Offer.at(shape, points.reshape(-1, points.shape[2]))


@lightweight
def _weigh_by_values(starts: Array, ends: Search) -> Modes:
    return _weigh(_blind(starts, starts.shape[1], (0, 0)), ends)


def _weigh(blind: Preconditioner, ends: Search) -> Modes:
    """Weigh the searches' ends by the Laplace approximation, and choose where the chains start."""
    laplace, height, distance = ends[:3]
    (searches, coordinates), finite = laplace.origin.shape, jnp.isfinite(height)
    reached = finite & (distance < 1 + math.sqrt(coordinates))
    log_mass = jnp.where(reached, height + jax.vmap(lambda end: end.log_volume)(laplace), -jnp.inf)
    best = jnp.where(reached.any(), jnp.argmax(log_mass), jnp.argmax(finite))
    offsets = jax.vmap(select(laplace, best).whiten)(laplace.origin)
    apart = jnp.linalg.norm(offsets, axis=1) > 1 + distance + distance[best]
    rivals = apart & (log_mass > log_mass[best] + math.log(_MIN_MASS))
    rival = jnp.where(rivals.any(), jnp.argmax(jnp.where(rivals, log_mass, -jnp.inf)), best)

    turn = jnp.arange(SEARCHES) % searches
    near_modes = jnp.where(jnp.arange(SEARCHES) % 4 == 1, rival, best)
    highest = jnp.argmax(jnp.where(finite, height, -jnp.inf))
    return Modes(
        each=newton.choose(reached.any(), laplace, blind),
        best=best,
        homes=jnp.where(reached.any(), near_modes, jnp.where(finite[turn], turn, best)),
        finite=finite.any(),
        found=reached.any(),
        unique=reached.any() & ~rivals.any(),
        highest=laplace.origin[highest],
        distance=distance[highest],
    )


def _relative_heights(density: Density, tops: Array, finite: Array) -> Array:
    """Return each top's log-density [search] as an increment from the highest.

    Increments from far below lose their digits, so they are taken twice, the second time from the highest found.
    """

    def from_highest(_: Array, height: Array) -> Array:
        base = tops[jnp.argmax(height)]
        height = density.map(density.around(base))(tops - base[None])
        return jnp.where(finite & jnp.isfinite(height), height, -jnp.inf)

    return lax.fori_loop(0, 2, from_highest, jnp.where(finite, 0, -jnp.inf).astype(tops.dtype))
