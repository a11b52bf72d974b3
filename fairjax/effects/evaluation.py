"""The compiled forms of the collapsed density: many values at once for the host, and one for gradient samplers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax.arrays import Floats
from fairjax.effects import core
from fairjax.effects.design import Design
from fairjax.inference import programs
from fairjax.inference.threads import in_threads

# The matrices of one call hold about this many numbers, in batches of at most this many matrices.
_CALL_ENTRIES, _MAX_BATCH = 2**22, 32
# An accelerator wants far larger batches.
_ACCELERATOR_FACTOR = 16


class Problem(NamedTuple):
    """What the collapsed density depends on, besides the SDs."""

    sums: core.Sums
    priors: core.Priors


def density_around(origin: Array, problem: Problem) -> Callable[[Array], Array]:
    """The collapsed density as `fairjax.inference.sample` takes it."""

    def log_density(step: Array) -> Array:
        sd, jacobian = core.constrain(origin + step, problem.priors)
        return core.collapsed_log_density(sd, *problem) + jacobian

    return log_density


def evaluate(problem: Problem, inputs: Array, batches: Array) -> Array:
    """From [batch, point, position and noise] to [batch, point, log-density, SDs and shared effects].

    Only the first `batches` are worked out, so that one program serves a few points and many.
    """
    size = len(problem.priors.scale)

    def one(row: Array) -> Array:
        sd, jacobian = core.constrain(row[:size], problem.priors)
        shared, value = core.draw_shared(sd, row[size:], *problem)
        return jnp.concatenate([(value + jacobian)[None], sd, shared])

    empty = jnp.zeros((*inputs.shape[:2], 1 + inputs.shape[2]), inputs.dtype)
    return lax.fori_loop(0, batches, lambda index, done: done.at[index].set(jax.vmap(one)(inputs[index])), empty)


class Evaluator:
    """`evaluate` for any number of positions, on all cores. Use it under `programs.one_blas_thread`."""

    def __init__(self, design: Design, precision: str) -> None:
        self.problem = Problem(design.sums, design.priors)
        self._placed = programs.placed(self.problem, precision)
        self._on_cpu = programs.default_device().platform == "cpu"
        points = min(2 ** (max(_CALL_ENTRIES // design.columns**2, 1).bit_length() - 1), _MAX_BATCH**2)
        batch = min(points, _MAX_BATCH)
        self._shape = (
            points // batch,
            batch * (1 if self._on_cpu else _ACCELERATOR_FACTOR),
            len(design.sds) + design.columns,
        )
        self._program = programs.compiled(evaluate, (), precision, self._placed, np.zeros(self._shape), np.int32(0))

    def __call__(self, positions: Floats, noise: Any = None) -> tuple[Floats, Floats]:
        """The log-density [point], and the SDs with the shared effects after them [point, ...].

        `noise` is standard normal [point, column], or a generator to draw it. With none, the effects are their means.
        """
        (count, size), (batches, batch, width) = positions.shape, self._shape
        # On a CPU, an even number of equal calls, so that no core waits at the end.
        calls = -(-count // (batch * batches))
        step = batch * -(-count // (batch * (calls + calls % 2 * self._on_cpu)))
        parts = [slice(start, min(start + step, count)) for start in range(0, count, step)]
        drawn, outputs = isinstance(noise, np.random.Generator), np.empty((count, 1 + width))
        seeds = noise.integers(2**63, size=len(parts)) if drawn else ()

        def work(index: int) -> None:
            part, inputs = parts[index], np.zeros((batches * batch, width))
            used = part.stop - part.start
            if drawn:
                np.random.default_rng(seeds[index]).standard_normal(out=inputs[:used])
            elif noise is not None:
                inputs[:used, size:] = noise[part]
            inputs[:used, :size] = positions[part]
            done = self._program(self._placed, inputs.reshape(self._shape), np.int32(-(-used // batch)))
            outputs[part] = done.reshape(-1, 1 + width)[:used]

        in_threads(work, range(len(parts)))
        return np.where(np.isfinite(outputs).all(axis=1), outputs[:, 0], -np.inf), outputs[:, 1:]
