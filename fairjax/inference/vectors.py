"""Sampling a log-density on plain vectors, for several data sets at once, with the draws as bare arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from fairjax.arrays import Floats
from fairjax.inference import batching, driver, tracing
from fairjax.inference.diagnostics import Diagnostics, diagnose
from fairjax.inference.model import Incremental, Model, Transform
from fairjax.inference.options import Options
from fairjax.inference.problem import Problem
from fairjax.inference.target import Target

# density(origin, data) is the function step -> log p(origin + step) + any constant, on unconstrained vectors.
VectorDensity = Callable[[Array, Any], Callable[[Array], Array]]


class Samples(NamedTuple):
    """The draws and checks that `sample` returns.

    The diagnostics run over data sets and parameters, flattened in that order. A transition that diverged for one data
    set is marked in all.

    Attributes:
        draws: The values that were drawn [data set, parameter, chain, draw].
        acceptance: Each transition's acceptance probability [data set, chain, draw].
        diverging: Whether each transition diverged [data set, chain, draw].
        diagnostics: The `Diagnostics` of the draws.
        kernel: The name of the sampler that was used.
    """

    draws: Floats
    acceptance: Floats
    diverging: NDArray[np.bool_]
    diagnostics: Diagnostics
    kernel: str


def _coordinates(position: Floats, data: Any = None) -> Sequence[Floats]:
    return np.unstack(position, axis=-1)


def sample(
    density: VectorDensity,
    data: Any,
    starts: Floats,
    options: Options,
    constrain: Callable[[Floats], Sequence[Floats]] = _coordinates,
) -> Samples:
    """Sample one posterior for each data set, all at once. They are parts of one fit, and pass or fail together.

    Args:
        density: From `(origin, data)` to the function `step -> log p(origin + step)`, up to a constant.
        data: A pytree with the data sets along the first axis of each leaf.
        starts: The points [data set, search, parameter] from which to search for modes.
        options: How to sample.
        constrain: From positions [data set, chain, draw, parameter] to the values to report, an array for each.
    """
    problem = Problem.of(_target(density, (data, starts), options), [(data, starts)], options.precision)
    return _samples(driver.run_one(problem, options), constrain)


def sample_many(
    density: VectorDensity,
    data: Any,
    starts: Floats,
    seeds: Sequence[int],
    options: Options,
    constrain: Callable[[Floats, Any], Sequence[Floats]] = _coordinates,
) -> list[Samples]:
    """Do as `sample` does for separate fits, one for each seed, in one vmapped program.

    Each fit has the same number of data sets, and they follow each other in `data` and `starts`. `constrain` also gets
    the data of its positions.

    The `seeds` are integers, one for each fit, and the result is a list of `Samples` in their order.
    """
    each = [
        jax.tree.map(functools.partial(np.take, indices=rows, axis=0), (data, starts))
        for rows in np.split(np.arange(len(starts)), len(seeds))
    ]
    runs = batching.run_batch(_target(density, each[0], options), each, seeds, options)
    return [_samples(run, lambda at, own=own: constrain(at, own)) for run, (own, _) in zip(runs, each, strict=True)]  # type: ignore[misc]


def _target(density: VectorDensity, data: Any, options: Options) -> Target:
    return tracing.prepare(_model(density), data, options.precision)[0]


@functools.lru_cache(64)
def _model(density: VectorDensity) -> Model:
    """Return the model whose data is the pair of the user's data and the starting points."""

    def around(origin: Array, given: Any) -> Callable[[Array], Array]:
        return lambda step: jax.vmap(lambda origin, step, data: density(origin, data)(step))(
            origin, step, given[0]
        ).sum()

    def log_density(position: Array, given: Any) -> Array:
        return around(given[1][:, 0], given)(position - given[1][:, 0])

    identity = Transform(lambda position, _: (position, 0.0), lambda position, _: position)
    return Model(
        Incremental(log_density, around, identity, ("float32", "float64")),
        lambda _, given: given[1][:, 0],
        constraints=identity,
        starts=lambda given: given[1].swapaxes(0, 1),
        independent=True,
    )


def _samples(run: driver.Run, constrain: Callable[[Floats], Sequence[Floats]]) -> Samples:
    (position,) = run.draws.posterior.values()
    with np.errstate(all="ignore"):  # A chain that has run away fails the checks.
        draws = np.stack(constrain(np.moveaxis(position, 2, 0)), axis=1)
    checks = diagnose(draws.reshape(-1, *draws.shape[2:]), run.divergences, run.sampling["superchains"])
    acceptance = np.moveaxis(run.draws.acceptance, 2, 0)
    diverging = np.broadcast_to(run.draws.diverging, acceptance.shape)
    return Samples(draws, acceptance, diverging, checks, run.sampling["kernel"])
