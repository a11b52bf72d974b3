"""From a log-density to draws that pass the convergence checks, or a plain account of why they do not."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from fairjax.arrays import Floats
from fairjax.inference.chains import Trace
from fairjax.inference.diagnostics import MIN_ESS, Diagnostics, diagnose, diagnose_parts
from fairjax.inference.kernels import blackjax_hmc, blackjax_nuts, numpyro_nuts
from fairjax.inference.mode import Density, Modes, Whitening, find_modes, starting_points
from fairjax.inference.options import Options
from fairjax.inference.progress import ProgressBar
from fairjax.inference.stages import CHUNK, Run, Stage, chain_lengths, draw_seeds

_STAGES = {
    "blackjax": (
        Stage(blackjax_hmc, warmup=64, step_size=1.0, acceptance=0.98, doublings=1, length=0.55 * math.pi),
        Stage(blackjax_hmc, warmup=192, step_size=0.25, acceptance=0.99, doublings=2, length=0.75 * math.pi),
        Stage(blackjax_nuts, warmup=512, step_size=0.1, acceptance=0.995, doublings=4),
    ),
    "numpyro": (
        Stage(numpyro_nuts, warmup=64, step_size=0.5, acceptance=0.85, doublings=1),
        Stage(numpyro_nuts, warmup=192, step_size=0.25, acceptance=0.97, doublings=2),
        Stage(numpyro_nuts, warmup=512, step_size=0.1, acceptance=0.995, doublings=4),
    ),
}
# Among many fits, each first gets about the fewest draws that can pass.
_QUICK_TOTAL = 2_048


class Samples(NamedTuple):
    """`draws` is [data set, parameter, chain, draw]; `acceptance` and `diverging` are [data set, chain, draw].

    The diagnostics run over data sets and parameters, flattened in that order.
    """

    draws: Floats
    acceptance: Floats
    diverging: NDArray[np.bool_]
    diagnostics: Diagnostics
    kernel: str


def _coordinates(position: Floats, data: Any = None) -> Sequence[Floats]:
    return np.unstack(position, axis=-1)


def sample(
    density: Density,
    data: Any,
    starts: Floats | Modes,
    options: Options,
    constrain: Callable[[Floats], Sequence[Floats]] = _coordinates,
) -> Samples:
    """Sample one posterior for each data set, all at once. They are parts of one fit, and pass or fail together.

    `data` is a pytree with the data sets along the first axis of each leaf, and `starts` [data set, search,
    parameter] is where to look for modes from, or else the modes already found. `constrain` takes positions [data
    set, chain, draw, parameter] to the values to report, an array for each. A stage that fails its checks serves only
    to scale and start the next.
    """
    random = np.random.default_rng(options.seed)
    modes = starts if isinstance(starts, Modes) else find_modes(density, data, starts, options.precision)
    whitening, position = starting_points(modes, _scatter(modes, options, random))
    with ProgressBar(options.progress) as bar:
        for stage in _STAGES[options.backend]:
            run, problem = Run(density, stage, options, random, bar), (whitening, data)
            state, _ = run.extend(problem, run.start(problem, position), stage.warmup, adapt=True)
            traces: list[Trace] = []
            for length in (lengths := chain_lengths(options, stage.doublings, nested=bool(options.superchains))):
                state, more = run.extend(problem, state, length - CHUNK * len(traces), adapt=False)
                traces += more
                draws, trace = _gather(traces, length, whitening, constrain)
                checks = diagnose_parts(list(draws), _divergences(trace.diverging), options.superchains)
                samples = Samples(draws, trace.acceptance, trace.diverging, checks, stage.kernel.__name__)
                if not checks.problems():
                    return samples
                if checks.divergences or not checks.ess.min() * lengths[-1] / length > MIN_ESS:
                    break
            if stage is _STAGES[options.backend][-1] or options.chains * length <= MIN_ESS:
                break  # no better sampler is left, or too few draws were asked for one to help
            whitening, position = _rewhiten(whitening, trace.position)
    return samples


def sample_many(
    density: Density,
    data: Any,
    starts: Floats,
    seeds: Sequence[int],
    options: Options,
    constrain: Callable[[Floats, Any], Sequence[Floats]] = _coordinates,
) -> list[Samples]:
    """`sample` for separate fits, one for each seed, in one compiled and vmapped call.

    Each fit has the same number of data sets, and they follow each other in `data` and `starts`. `constrain` also gets
    the data of its positions. A fit's draws depend on its own seed and data alone. One that fails its checks is run
    again by itself, through every stage, and if it still fails its diagnostics say so.
    """
    size, stage = len(starts) // len(seeds), _STAGES[options.backend][0]
    modes, randoms = (
        find_modes(density, data, starts, options.precision),
        [np.random.default_rng([s, 1]) for s in seeds],
    )
    scatter = np.concatenate([_scatter(modes, options, random, size) for random in randoms])
    whitening, position = starting_points(modes, scatter)
    run, problem = Run(density, stage, options, np.random.default_rng(0), ProgressBar(False)), (whitening, data)
    state = run.start(problem, position, np.concatenate([draw_seeds(random, size) for random in randoms]))
    state, _ = run.extend(problem, state, stage.warmup, adapt=True)
    length = chain_lengths(options, 0, _QUICK_TOTAL, bool(options.superchains))[0]
    traces = run.extend(problem, state, length, adapt=False)[1]
    draws, trace = _gather(traces, length, whitening, lambda position: constrain(position, data))

    def finish(index: int) -> Samples:
        own = slice(index * size, (index + 1) * size)
        flat, diverging = draws[own].reshape(-1, *draws.shape[2:]), trace.diverging[own]
        checks = diagnose(flat, _divergences(diverging), options.superchains)
        if not checks.problems() or np.isnan(checks.rhat).all():
            return Samples(draws[own], trace.acceptance[own], diverging, checks, stage.kernel.__name__)
        its, found = jax.tree.map(lambda leaf: leaf[own], (data, modes))
        alone = dataclasses.replace(options, seed=seeds[index], progress=False)
        return sample(density, its, found, alone, lambda position: constrain(position, its))

    return [*map(finish, range(len(seeds)))]


def _scatter(modes: Modes, options: Options, random: np.random.Generator, sets: int | None = None) -> Floats:
    """Starts [data set, chain, parameter] in SDs from a mode, wider than a posterior. A superchain shares one."""
    shape = modes.whitening.origin.shape
    scatter = random.uniform(-2, 2, (sets or shape[0], options.superchains or options.chains, shape[-1]))
    return np.tile(scatter, (1, options.chains // scatter.shape[1], 1))


def _gather(traces: Sequence[Trace], length: int, whitening: Whitening, constrain: Any) -> tuple[Floats, Trace]:
    """The values to report [data set, parameter, chain, draw], and the trace with its chains before its draws."""
    trace = Trace(*(np.concatenate(part, 1)[:, :length].swapaxes(1, 2) for part in zip(*traces, strict=True)))
    with np.errstate(all="ignore"):  # a chain that has run away fails the checks
        return np.stack(constrain(whitening.positions(trace.position)), axis=1), trace


def _divergences(diverging: NDArray[np.bool_]) -> int:
    return int(diverging.any(axis=0).sum())


def _rewhiten(whitening: Whitening, z: NDArray[Any]) -> tuple[Whitening, Floats]:
    """Whiten by the mean and covariance of draws [data set, chain, draw, parameter]; also give where each chain is."""
    pooled = z.reshape(len(z), -1, z.shape[-1]).astype(float)
    mean = pooled.mean(1, keepdims=True)
    root = np.linalg.cholesky((pooled - mean).mT @ (pooled - mean) / pooled.shape[1] + 1e-3 * np.eye(z.shape[-1]))
    position = np.linalg.solve(root, (z[:, :, -1] - mean).mT).mT
    return Whitening(whitening.positions(mean)[:, 0], whitening.scale @ root), position
