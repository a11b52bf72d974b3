"""The host loop: drives the compiled chunks, on all cores or devices, and gathers what they record."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np

from fairjax import devices
from fairjax.inference import compilation, threads
from fairjax.inference.chains import Schedule, State, Trace
from fairjax.inference.mode import Whitening

Chunk = tuple[State, Trace]

_MAX_THREADED_SETS = 16
_LOOKAHEAD = 3


def run_chunks(
    program: tuple[Any, ...],
    precision: str,
    problem: tuple[Any, Any],
    state: State,
    schedules: Sequence[Schedule],
    report: Callable[[int, int], None],
    keep: Callable[[Trace], Any] = lambda trace: trace,
) -> tuple[State, list[Any]]:
    """Advance every chain through the schedules, calling `report(done, total)`, and give `keep` of each chunk's trace.

    `program` is a function such as `advance`, and then its static arguments. XLA runs a loop of small steps on one CPU
    core, so there a few data sets get a thread each. An accelerator takes them all in one call, and several devices
    share it. Each data set has its own seed, so the draws are the same.
    """
    sets, split = len(state.position), _split(problem, state, schedules[0])
    threaded = devices.on_cpu() and sets <= _MAX_THREADED_SETS and split is None
    parts = [slice(index, index + 1) for index in range(sets)] if threaded else [slice(None)]

    def share(tree: Any, part: slice) -> Any:
        return jax.tree.map(lambda leaf: leaf[part], tree)

    like = *share((*problem, state), parts[0]), schedules[0]
    compiled = compilation.compiled(program[0], program[1:], precision, *like, split=split)

    def work(problem: tuple[Whitening, Any], before: State | Future[Chunk], schedule: Schedule) -> Chunk:
        return compiled(*problem, before.result()[0] if isinstance(before, Future) else before, schedule)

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


def _split(problem: Any, state: State, schedule: Schedule) -> compilation.Split | None:
    """The devices share the data sets if those divide evenly, or else the chains. If neither do, one works alone."""
    among, (sets, chains) = devices.in_use(), state.position.shape[:2]
    ahead, rest = len(jax.tree.leaves(problem)), len(jax.tree.leaves(schedule))
    if len(among) == 1 or (sets % len(among) and chains % len(among)):
        return None
    if sets % len(among) == 0:
        return compilation.Split(among, (0,) * (ahead + len(state)) + (None,) * rest)
    return compilation.Split(among, (None,) * ahead + (1,) + (None,) * (len(state) - 1 + rest))
