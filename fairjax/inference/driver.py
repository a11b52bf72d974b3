"""From a model and its data to draws that pass the convergence checks, or the last ones tried."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference import chunks, compilation
from fairjax.inference.chunks import CHUNK, Checks, Chunk
from fairjax.inference.diagnostics import MAX_BLOCK_RHAT, MIN_ESS, Diagnostics
from fairjax.inference.model import Collapsed, Model
from fairjax.inference.modes import Modes, find_modes
from fairjax.inference.options import Options
from fairjax.inference.problem import Problem
from fairjax.inference.progress import ProgressBar
from fairjax.inference.samplers import Hamiltonian, Metropolis, Sampler
from fairjax.inference.stages import Stage, chain_lengths, choose_stages

# The draws before the first check: for one fit, and for each of many. A model with blocks has the middle number.
_FIRST_TOTAL, _BLOCKS_TOTAL, _QUICK_TOTAL = 8_192, 4_096, 2_048
# A chunk of all chains holds at most this many numbers.
_MAX_HELD = 2**27
# A proposal with more than this share of all the importance weight shows a region that the others miss.
MAX_WEIGHT = 0.01


class Run(NamedTuple):
    """One fit's draws, as NumPy arrays whose axes start [chain, draw]. Independent parts are the axis after those.

    Attributes:
        draws: The posterior, the latent variables and each transition's statistics.
        statistics: R-hat, bulk ESS and tail ESS [3, ...] for each of the posterior's quantities.
        divergences: The number of divergent transitions.
        block_rhat: The largest plain R-hat in the blocks.
        sampling: How the draws were made, for a fit's specification.
    """

    draws: Chunk
    statistics: dict[str, Floats]
    divergences: int
    block_rhat: float
    sampling: dict[str, Any]


class _Attempt(NamedTuple):
    """The draws and checks of every data set after one stage, on the host, and whether each fit `passed`."""

    draws: Chunk
    checks: Checks
    passed: NDArray[np.bool_]
    sampling: dict[str, Any]


def run_one(problem: Problem, options: Options, metropolis: bool = True, modes: Modes | None = None) -> Run:
    """Sample one fit, through as many stages as it needs.

    Args:
        problem: The model and its data.
        options: How to sample.
        metropolis: Whether a collapsed model tries independence Metropolis before the back end.
        modes: The result of `find_modes`, if it is already known.
    """
    modes = find_modes(problem, [options.seed]) if modes is None else modes
    finite, found, unique = (flags.all() for flags in compilation.to_host((modes.finite, modes.found, modes.unique)))
    options, stages = _plan(problem, modes, options, metropolis and unique, found)
    split = devices.on_cpu() and options.chains % (2 * options.superchains or 2) == 0
    total = _first_total(problem.target.model, _FIRST_TOTAL)

    with ProgressBar(options.progress) as bar:
        samplers = [kind(problem, modes, [options.seed], options, 1 + split, bar) for kind in (Metropolis, Hamiltonian)]
        for stage in stages:
            attempt = _run_stage(samplers[stage.kernel is not None], stage, total, many=False)
            # No other stage can help a density that is nowhere finite, or draws that fail for being too few.
            if attempt.passed.all() or not finite or attempt.draws.acceptance[0].size <= MIN_ESS:
                break
    return _fit_of(problem, attempt, 0)


def run_many(problem: Problem, options: Options, seeds: Sequence[int], metropolis: bool = True) -> list[Run]:
    """Sample the first `len(seeds)` fits of a problem in one vmapped program. Any others are padding.

    Each fit gets about the fewest draws that can pass, which depend on its own seed and data alone. One that fails its
    checks is run again by itself, through every stage.
    """
    every_seed = [*seeds, *[seeds[-1]] * (problem.fits - len(seeds))]
    modes = find_modes(problem, every_seed)
    quick, (stage, *_) = _plan(problem, modes, options, metropolis, True)
    sampler = (Hamiltonian if stage.kernel else Metropolis)(problem, modes, every_seed, quick, 1, None)
    total = _first_total(problem.target.model, _QUICK_TOTAL)
    attempt = _run_stage(sampler, stage, total, many=True)
    finite, unique = (
        each.reshape(problem.fits, -1).all(1) for each in compilation.to_host((modes.finite, modes.unique))
    )

    def finish(index: int) -> Run:
        if not finite[index] or (attempt.passed[index] and (stage.kernel or unique[index])):
            run = _fit_of(problem, attempt, index)
            return run._replace(sampling=run.sampling | {"seed": seeds[index]})
        own = slice(index * problem.parts, (index + 1) * problem.parts)
        data = jax.tree.map(lambda leaf: np.asarray(leaf)[own], problem.data)
        alone = dataclasses.replace(options, seed=seeds[index], progress=False)
        return run_one(Problem.of_stacked(problem.target, data, 1, problem.precision), alone, metropolis)

    return [finish(index) for index in range(len(seeds))]


def _first_total(model: Model, usual: int) -> int:
    """Return the draws in all before the first check."""
    own = model.log_density.draws if isinstance(model.log_density, Collapsed) else None
    return own or (_BLOCKS_TOTAL if model.blocks else usual)


def _plan(
    problem: Problem, modes: Modes, options: Options, metropolis: bool, found: bool
) -> tuple[Options, list[Stage]]:
    """Return the options with as many chains as suit the problem's size, and its stages."""
    model, coordinates = problem.target.model, modes.highest.shape[1]
    metropolis = bool(metropolis) and isinstance(model.log_density, Collapsed)
    # Metropolis evaluates its proposals all at once, so on no device does it gain from more chains.
    most = devices.CPU_CHAINS if metropolis else _MAX_HELD // (CHUNK * coordinates * problem.parts)
    options = options.with_at_most(most)
    if options.chains * max(CHUNK * coordinates, (options.draws or 0) * modes.each.link.shape[-1]) > _MAX_HELD:
        raise InputError(
            f"With {coordinates:,} parameters, so many chains or draws would not fit in memory. Ask for fewer."
        )
    return options, choose_stages(options.backend, metropolis, coordinates, bool(model.blocks), found)


def _run_stage(sampler: Sampler, stage: Stage, first_total: int, many: bool) -> _Attempt:
    """Warm up, and then double the draws until they pass their checks or passing is out of reach.

    `many` fits are checked once. The checks are a compiled program, except for a single fit on a CPU: there NumPy reads
    the draws where they lie, which is quicker and saves compiling.
    """
    problem, options = sampler.problem, sampler.options
    sampling = options.record(stage.name)
    superchains, blocks = sampling["superchains"], problem.target.model.blocks
    lengths = chain_lengths(options, stage.doublings, first_total, bool(superchains))[: 1 if many else None]
    sampler.warm_up(stage, lengths[0])

    groups: list[list[Chunk]] = [[] for _ in range(sampler.groups)]
    for length in lengths:
        made = sum(chunk.acceptance.shape[2] for chunk in groups[0])
        groups = [old + new for old, new in zip(groups, sampler.sample(length - made), strict=True)]
        statics = length, superchains, blocks.names if blocks else ()
        if many or not devices.on_cpu():
            draws, checks = compilation.run_on_device(
                chunks.join_and_check, statics, problem.precision, groups, devices=problem.devices
            )
            checks = compilation.to_host(checks)
        else:
            draws, checks = chunks.join_and_check(*statics, compilation.to_host(groups))
        passed: Any = _passes(checks).reshape(problem.fits, -1).all(axis=1)
        in_reach = checks.scalars[:, 1:].min() * lengths[-1] / length > MIN_ESS
        if passed.all() or checks.divergences.any() or not in_reach:
            break
    return _Attempt(compilation.to_host(draws), checks, passed, sampling)


def _passes(checks: Checks) -> NDArray[np.bool_]:
    """Return whether each data set passes every check."""
    each = zip(checks.scalars, checks.divergences, strict=True)
    converged = np.array([not Diagnostics(rhat, bulk, tail, count).problems() for (rhat, bulk, tail), count in each])
    return converged & (checks.block_rhat < MAX_BLOCK_RHAT) & (checks.max_weight < MAX_WEIGHT)


def _fit_of(problem: Problem, attempt: _Attempt, index: int) -> Run:
    """Return one fit's share of an attempt."""
    own, independent = slice(index * problem.parts, (index + 1) * problem.parts), problem.target.model.independent

    def by_chain(leaf: NDArray[Any]) -> NDArray[Any]:
        """An independent part's quantities have a first axis of length 1, which the parts now fill."""
        leaf = leaf[own].astype(float, copy=False) if leaf.dtype.kind == "f" else leaf[own]
        return np.moveaxis(leaf.reshape(*leaf.shape[:3], *leaf.shape[4:]), 0, 2) if independent else leaf[0]

    draws = jax.tree.map(by_chain, attempt.draws)
    draws = draws._replace(diverging=attempt.draws.diverging[own].any(axis=0))
    checks, statistics, start = jax.tree.map(lambda leaf: leaf[own], attempt.checks), {}, 0
    for name, values in draws.posterior.items():
        end = start + math.prod(values.shape[2:]) // problem.parts
        statistics[name] = checks.scalars[..., start:end].swapaxes(0, 1).reshape(3, *values.shape[2:]).astype(float)
        start = end
    return Run(draws, statistics, int(draws.diverging.sum()), float(checks.block_rhat.max()), attempt.sampling)
