"""From a log-density to draws that pass the convergence checks, or a plain account of why they do not."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairjax.arrays import Floats
from fairjax.inference.chains import Schedule, State, Trace
from fairjax.inference.diagnostics import MIN_ESS, Diagnostics, diagnose_parts
from fairjax.inference.kernels import Kernel, blackjax_hmc, blackjax_nuts, numpyro_nuts
from fairjax.inference.mode import Density, Modes, Whitening, find_modes, starting_points
from fairjax.inference.options import MAX_TOTAL_DRAWS, Options
from fairjax.inference.progress import ProgressBar
from fairjax.inference.runner import run_chunks

CHUNK = 64
# The first look at the diagnostics comes after this many draws in all, and at least this many in each chain.
_FIRST_TOTAL, _FIRST_LENGTH = 8_192, 256


class Stage(NamedTuple):
    """A way to sample, and how often it may double its draws before the next, more careful, one takes over.

    Warm-up moves `step_size` until moves are accepted at the rate `acceptance`. `length` is that of HMC's trajectory:
    on a standard normal, pi / 2 lands on an independent point.
    """

    kernel: Kernel
    warmup: int
    step_size: float
    acceptance: float
    doublings: int
    length: float = 0.0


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


class Samples(NamedTuple):
    """`draws` is [data set, parameter, chain, draw]; `acceptance` and `diverging` are [data set, chain, draw].

    The diagnostics run over data sets and parameters, flattened in that order.
    """

    draws: Floats
    acceptance: Floats
    diverging: NDArray[np.bool_]
    diagnostics: Diagnostics
    kernel: str


def _coordinates(position: Floats) -> Sequence[Floats]:
    return np.unstack(position, axis=-1)


def sample(
    density: Density,
    data: Any,
    starts: Floats | Modes,
    options: Options,
    constrain: Callable[[Floats], Sequence[Floats]] = _coordinates,
) -> Samples:
    """Sample one posterior for each data set, all at once.

    `data` is a pytree with the data sets along the first axis of each leaf, and `starts` [data set, search,
    parameter] is where to look for modes from, or else the modes already found. `constrain` takes positions [data
    set, chain, draw, parameter] to the values to report, an array for each. A stage that fails its checks serves only
    to scale and start the next.
    """
    random = np.random.default_rng(options.seed)
    modes = starts if isinstance(starts, Modes) else find_modes(density, data, starts, options.precision)
    whitening, position = starting_points(modes, options.chains, random)
    with ProgressBar(options.progress) as bar:

        def extend(stage: Stage, state: State, count: int, adapt: bool) -> tuple[State, list[Trace]]:
            plan = schedules(stage, count, adapt, random)
            report = functools.partial(bar.update, "Warming up" if adapt else "Sampling")
            return run_chunks(density, stage.kernel, options.precision, (whitening, data), state, plan, report)

        for stage in _STAGES[options.backend]:
            seeds = random.integers(2**32, size=(len(position), 2), dtype=np.uint32)
            state = State(position, np.full(len(position), stage.step_size), seeds)
            state, _ = extend(stage, state, stage.warmup, adapt=True)
            traces: list[Trace] = []
            for length in (lengths := chain_lengths(options, stage.doublings)):
                state, more = extend(stage, state, length - CHUNK * len(traces), adapt=False)
                traces += more
                trace = Trace(
                    *(np.concatenate(part, 1)[:, :length].swapaxes(1, 2) for part in zip(*traces, strict=True))
                )
                with np.errstate(all="ignore"):  # a chain that has run away fails the checks
                    samples = _collect(constrain(whitening.positions(trace.position)), trace, stage.kernel)
                if not samples.diagnostics.problems():
                    return samples
                within_reach = samples.diagnostics.ess.min() * lengths[-1] / length > MIN_ESS
                if samples.diagnostics.divergences or not within_reach:
                    break
            if stage is _STAGES[options.backend][-1] or options.chains * length <= MIN_ESS:
                break  # no better sampler is left, or too few draws were asked for one to help
            whitening, position = _rewhiten(whitening, trace.position)
    return samples


def schedules(stage: Stage, count: int, adapt: bool, random: np.random.Generator) -> list[Schedule]:
    """Chunks that make at least `count` transitions, with jittered lengths and, if `adapt`, a falling gain."""
    steps = np.arange(CHUNK * math.ceil(count / CHUNK)).reshape(-1, CHUNK)
    lengths, gains = stage.length * random.uniform(0.85, 1.2, steps.shape), adapt * 3 / (1 + steps / 8) ** 0.7
    return [Schedule(*chunk, stage.acceptance) for chunk in zip(lengths, gains, strict=True)]


def _collect(values: Sequence[Floats], trace: Trace, kernel: Kernel) -> Samples:
    draws = np.stack(values, axis=1)
    diagnostics = diagnose_parts(list(draws), int(trace.diverging.any(axis=0).sum()))
    return Samples(draws, trace.acceptance, trace.diverging, diagnostics, kernel.__name__)


def chain_lengths(options: Options, doublings: int, first_total: int = _FIRST_TOTAL) -> list[int]:
    """The chain lengths at which to look at the diagnostics."""
    if options.draws is not None:
        return [options.draws]
    first = CHUNK * math.ceil(max(first_total / options.chains, _FIRST_LENGTH) / CHUNK)
    return [first << k for k in range(doublings + 1) if (first << k) * options.chains <= MAX_TOTAL_DRAWS]


def _rewhiten(whitening: Whitening, z: NDArray[Any]) -> tuple[Whitening, Floats]:
    """Whiten by the mean and covariance of draws [data set, chain, draw, parameter]; also give where each chain is."""
    pooled = z.reshape(len(z), -1, z.shape[-1]).astype(float)
    mean = pooled.mean(1, keepdims=True)
    root = np.linalg.cholesky((pooled - mean).mT @ (pooled - mean) / pooled.shape[1] + 1e-3 * np.eye(z.shape[-1]))
    position = np.linalg.solve(root, (z[:, :, -1] - mean).mT).mT
    return Whitening(whitening.positions(mean)[:, 0], whitening.scale @ root), position
