"""The host loop: drives the compiled chunks, on all cores, and gathers what they record."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np

from fairjax.inference import programs, threads
from fairjax.inference.chains import Schedule, State, Trace, advance
from fairjax.inference.kernels import Kernel
from fairjax.inference.mode import Density, Whitening

Chunk = tuple[State, Trace]

_MAX_THREADED_SETS = 16
_LOOKAHEAD = 3


def run_chunks(
    density: Density,
    kernel: Kernel,
    precision: str,
    problem: tuple[Any, Any],
    state: State,
    schedules: Sequence[Schedule],
    report: Callable[[int, int], None],
    keep: Callable[[Trace], Any] = lambda trace: trace,
) -> tuple[State, list[Any]]:
    """Advance every chain through the schedules, calling `report(done, total)`, and give `keep` of each chunk's trace.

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

    def work(problem: tuple[Whitening, Any], before: State | Future[Chunk], schedule: Schedule) -> Chunk:
        return program(*problem, before.result()[0] if isinstance(before, Future) else before, schedule)

    # Chunks queue in turn, each behind its data set's last, so that three data sets keep two cores busy.
    # The queue stays short, so that Ctrl-C has little to wait for.
    problems = [share(problem, part) for part in parts]
    queue: list[list[Any]] = [[share(state, part) for part in parts]]
    traces = []
    for done in range(len(schedules)):
        for schedule in schedules[len(queue) - 1 : done + _LOOKAHEAD]:
            queue.append([threads.submit(work, *job, schedule) for job in zip(problems, queue[-1], strict=True)])
        report(done, len(schedules))
        state, trace = jax.tree.map(lambda *leaves: np.concatenate(leaves), *(job.result() for job in queue[done + 1]))
        traces.append(keep(trace))
        queue[done] = []  # so that its traces are freed
    return state, traces
