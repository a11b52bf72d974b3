"""The two families of sampler, behind the one interface that the driver calls. Their state stays on the device.

XLA runs a loop of small steps on one CPU core, so there a fit's chains form two groups, each with its own thread.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairjax.inference import compilation, hamiltonian, metropolis
from fairjax.inference.chunks import CHUNK, Chunk
from fairjax.inference.modes import Modes
from fairjax.inference.options import Options
from fairjax.inference.problem import Problem
from fairjax.inference.progress import ProgressBar
from fairjax.inference.stages import Stage
from fairjax.inference.threads import in_threads

# The blocks' draws are thinned to about this many numbers.
_KEPT = 2**22
# Pilot runs refit the proposal until this share of its draws should be effective.
_GOOD_ENOUGH = 0.9
_PILOTS_IN_A_BATCH = 2


@dataclass
class Sampler:
    """Chains for every data set of a problem.

    Attributes:
        problem: The model and its data.
        modes: Where the chains start.
        seeds: One for each fit.
        options: How to sample.
        groups: How many groups the chains form.
        bar: Where to report progress, or None in a batch of fits.
        states: Each group's state, once it has started.
    """

    problem: Problem
    modes: Modes
    seeds: Sequence[int]
    options: Options
    groups: int
    bar: ProgressBar | None
    states: Sequence[Any] = ()

    def warm_up(self, stage: Stage, first_length: int) -> None:
        """Adapt to the posterior for a stage, whose first check comes after `first_length` draws."""
        raise NotImplementedError

    def sample(self, transitions: int) -> list[list[Chunk]]:
        """Return each group's chunks for at least this many more transitions."""
        raise NotImplementedError

    def _run(self, label: str, calls: Sequence[Callable[[Any], tuple[Any, Any]]]) -> list[list[Any]]:
        """Take every group's state through the calls, and return what each call keeps."""
        chunks: list[list[Any]] = [[] for _ in self.states]
        stopped = False

        def work(group: int) -> Any:
            state = self.states[group]
            for done, call in enumerate(calls):
                if stopped:
                    break
                if self.bar and group == 0:
                    self.bar.update(label, done, len(calls))
                state, chunk = call(state)
                chunks[group].append(chunk)
            return state

        try:
            # Programs on several devices must run in the same order on every host.
            spread = in_threads if len(self.problem.devices) == 1 else map
            self.states = list(spread(work, range(self.groups)))
        finally:
            stopped = True  # After Ctrl-C, the threads end with their present call.
        return chunks


class Hamiltonian(Sampler):
    """HMC or NUTS. Each group adapts its own preconditioner and step size."""

    def warm_up(self, stage: Stage, first_length: int) -> None:
        blocked = math.prod(self.modes.each.link.shape[2:4]) if self.problem.target.model.blocks else 0
        thinning = min(2 ** (self.options.chains * first_length * blocked // _KEPT).bit_length(), CHUNK // 2)
        self._stage, self._statics = stage, (stage.kernel, thinning)
        step_size = np.full(self.problem.fits * self.problem.parts, stage.step_size)
        started = self.states or [self._start(group, step_size) for group in range(self.groups)]
        self.states = [state._replace(step_size=step_size) for state in started]

        calls: list[Any] = []
        for index, window in enumerate(stage.windows):
            calls += [self._refit] * (index > 0)
            for done in range(0, window, CHUNK):
                # The chains' first steps are still on their way from the starting points.
                skip = min(window, CHUNK) // 4 * (index == done == 0)
                calls.append(functools.partial(self._advance, min(window - done, CHUNK), True, skip))
        self._run("Warming up", calls)

    def sample(self, transitions: int) -> list[list[Chunk]]:
        return self._run("Sampling", [functools.partial(self._advance, CHUNK, False, CHUNK)] * -(-transitions // CHUNK))

    def _start(self, group: int, step_size: Any) -> hamiltonian.State:
        """The chains of one superchain start together."""
        chains: Any = np.split(np.arange(self.options.chains, dtype=np.int32), self.groups)[group]
        distinct, chains = self.options.superchains or int(self.options.chains), np.tile(chains, (len(step_size), 1))
        keys = self.problem.keys(self.seeds, 1), self.problem.keys(self.seeds, 2, group)
        return self.problem.run_without_model(hamiltonian.start, (distinct,), self.modes, *keys, chains, step_size)

    def _advance(self, transitions: int, adapt: bool, skip: int, state: hamiltonian.State) -> Any:
        schedule = hamiltonian.Schedule(
            np.int32(transitions), adapt, 1 - self._stage.rejection, self._stage.length, np.int32(skip)
        )
        state, chunk = self.problem.run(hamiltonian.advance, self._statics, state, shared=(schedule,))
        return state, None if adapt else chunk

    def _refit(self, state: hamiltonian.State) -> tuple[hamiltonian.State, None]:
        return self.problem.run_without_model(hamiltonian.refit, (), state), None


class Metropolis(Sampler):
    """Independence Metropolis. The groups share one proposal, and a group's state is its positions and its key."""

    def warm_up(self, stage: Stage, first_length: int) -> None:
        density: Any = self.problem.target.model.log_density
        chains = self.options.chains // self.groups
        self._shape, self._defensive = metropolis.Shape.of(density, chains), stage.doublings > 0
        if not self.states:
            laplace = self.modes.each, self.modes.best
            self._proposal, position = self.problem.run_without_model(metropolis.start, (chains,), *laplace)
            self.states = [(position, self.problem.keys(self.seeds, 3, group)) for group in range(self.groups)]

        # A fit's draws must not depend on the others in its batch, so there every fit has the same pilot runs.
        for window in stage.windows[: None if self.bar else _PILOTS_IN_A_BATCH]:
            groups = self._run("Warming up", self._calls(-(-window // self.options.chains), pilot=True))
            points = [each for group in groups for each in group]
            self._proposal, efficiency = self.problem.run_without_model(
                metropolis.refit, (chains,), self._proposal, points
            )
            if self.bar and compilation.to_host(efficiency).min() > _GOOD_ENOUGH:
                break

    def sample(self, transitions: int) -> list[list[Chunk]]:
        return self._run("Sampling", self._calls(transitions, pilot=False))

    def _calls(self, transitions: int, pilot: bool) -> list[Any]:
        """A pilot run keeps its points, and any other its draws."""
        statics, count, defensive = (self._shape,), np.int32(self._shape.points), pilot or self._defensive

        def call(state: Any) -> Any:
            offer, key = self.problem.run_without_model(
                metropolis.propose, statics, self._proposal, *state, shared=(defensive,)
            )
            points, position, chunk = self.problem.run(metropolis.advance, statics, offer, shared=(count,))
            return (position, key), points if pilot else chunk

        return [call] * -(-transitions // self._shape.length)
