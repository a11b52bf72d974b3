"""The host loop: drives the compiled chunks, on all cores, and gathers what they record."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from fairjax.inference import programs
from fairjax.inference.chains import Schedule, State, Trace, advance
from fairjax.inference.kernels import Kernel
from fairjax.inference.mode import Density, Whitening

# Chunks between returns to the caller's thread, which draws the progress bar and takes Ctrl-C.
_STRIDE = 4
_MAX_THREADED_SETS = 16


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_THREADED_SETS, thread_name_prefix="fairjax")


def in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """`function` of each item, side by side. It pays for work that leaves the interpreter, as XLA and NumPy do."""
    return list(_pool(os.getpid()).map(function, items))


def run_chunks(
    density: Density,
    kernel: Kernel,
    precision: str,
    problem: tuple[Whitening, Any],
    state: State,
    schedules: Sequence[Schedule],
    report: Callable[[int, int], None],
) -> tuple[State, list[Trace]]:
    """Advance every chain through the schedules, calling `report(done, total)` along the way.

    XLA runs a loop of small steps on one CPU core, so there a few data sets get a thread each.
    An accelerator takes them all in one call. Each data set has its own seed, so the draws are the same.
    """
    sets = len(state.position)
    threaded = programs.default_device().platform == "cpu" and sets <= _MAX_THREADED_SETS
    parts = [slice(index, index + 1) for index in range(sets)] if threaded else [slice(None)]

    def share(tree: Any, part: slice) -> Any:
        return jax.tree.map(lambda leaf: leaf[part], tree)

    program = programs.compiled(
        advance, (density, kernel), precision, *share((*problem, state), parts[0]), schedules[0]
    )

    def work(stride: Sequence[Schedule], state: State, part: slice) -> tuple[State, list[Trace]]:
        (whitening, data), state, traces = share(problem, part), share(state, part), []
        for schedule in stride:
            state, trace = program(whitening, data, state, schedule)
            traces.append(trace)
        return state, traces

    traces: list[Trace] = []
    for done in range(0, len(schedules), _STRIDE):
        report(done, len(schedules))
        shares = in_threads(functools.partial(work, schedules[done : done + _STRIDE], state), parts)
        state, more = jax.tree.map(lambda *leaves: np.concatenate(leaves), *shares)
        traces += more
    return state, traces
