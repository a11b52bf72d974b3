"""Warming chains up and running them on, as every gradient sampler here does."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.inference import ensemble
from fairjax.inference.chains import JITTER, Schedule, State, Trace, advance
from fairjax.inference.kernels import Kernel
from fairjax.inference.mode import Density
from fairjax.inference.options import MAX_TOTAL_DRAWS, Options
from fairjax.inference.progress import ProgressBar
from fairjax.inference.runner import run_chunks

CHUNK = 64
# The first look at the diagnostics comes after this many draws in all and, unless nested, this many in each chain.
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


@dataclass(frozen=True)
class Run:
    """A stage under way. A `problem` is a whitening and data, with the data sets along the first axis of each leaf."""

    density: Density
    stage: Stage
    options: Options
    random: np.random.Generator
    bar: ProgressBar

    def start(self, problem: Any, position: Floats, seeds: Any = None) -> State:
        """Chains at `position` [data set, chain, parameter]. An ensemble then learns its trajectories' length."""
        each = np.ones(len(position))
        seeds = draw_seeds(self.random, len(position)) if seeds is None else seeds
        state = State(position, self.stage.step_size * each, self.stage.length * each, seeds)
        if not (self.options.superchains and self.stage.length):
            return state
        plan, report = [Schedule(None, None, None)], functools.partial(self.bar.update, "Warming up")
        return run_chunks((ensemble.tune, self.density), self.options.precision, problem, state, plan, report)[0]

    def extend(
        self, problem: Any, state: State, count: int, adapt: bool, keep: Callable[[Trace], Any] = lambda trace: trace
    ) -> tuple[State, list[Any]]:
        """Chunks that make at least `count` transitions, with jittered lengths and, if `adapt`, a falling gain."""
        steps = np.arange(CHUNK * math.ceil(count / CHUNK)).reshape(-1, CHUNK)
        jitters, gains = self.random.uniform(*JITTER, steps.shape), adapt * 3 / (1 + steps / 8) ** 0.7
        plan = [Schedule(*chunk, self.stage.acceptance) for chunk in zip(jitters, gains, strict=True)]
        report = functools.partial(self.bar.update, "Warming up" if adapt else "Sampling")
        program = advance, self.density, self.stage.kernel
        return run_chunks(program, self.options.precision, problem, state, plan, report, keep)


def draw_seeds(random: np.random.Generator, sets: int) -> Any:
    """Two words for each data set."""
    return random.integers(2**32, size=(sets, 2), dtype=np.uint32)


def chain_lengths(options: Options, doublings: int, first_total: int = _FIRST_TOTAL, nested: bool = False) -> list[int]:
    """The chain lengths at which to look at the diagnostics. Short chains may double more often."""
    if options.draws is not None:
        return [options.draws]
    first = CHUNK * math.ceil(max(first_total / options.chains, CHUNK if nested else _FIRST_LENGTH) / CHUNK)
    return [first << k for k in range(doublings + 1 + nested) if (first << k) * options.chains <= MAX_TOTAL_DRAWS]
