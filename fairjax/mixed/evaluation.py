"""The compiled forms of the collapsed density: many values at once for the host, and one for gradient samplers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.inference import compilation
from fairjax.inference.differences import find_modes_by_differences
from fairjax.inference.threads import in_threads
from fairjax.mixed import core, sums
from fairjax.mixed.core import centred
from fairjax.mixed.design import Design

# The matrices of one call hold about this many numbers, in batches of at most this many matrices.
_CALL_ENTRIES, _MAX_BATCH = 2**22, 32
# An accelerator wants far larger batches.
_ACCELERATOR_FACTOR = 16


class Problem(NamedTuple):
    """What the collapsed density depends on, besides the SDs. In float32 it is a change from a `centre`."""

    sums: core.Sums
    priors: core.Priors
    centre: Any = None


def density_around(origin: Array, problem: Problem) -> Callable[[Array], Array]:
    """The collapsed density as `fairjax.inference.sample` takes it."""

    def log_density(step: Array) -> Array:
        sd, jacobian = core.constrain(origin + step, problem.priors)
        if problem.centre is None:
            return core.collapsed_log_density(sd, *problem[:2]) + jacobian
        return centred.log_density(sd, *problem) + jacobian

    return log_density


def evaluate(problem: Problem, inputs: Array, batches: Array) -> Array:
    """From [batch, point, position and noise] to [batch, point, log-density, SDs and shared effects].

    Only the first `batches` are worked out, so that one program serves a few points and many.
    """
    size = len(problem.priors.scale)

    def one(row: Array) -> Array:
        sd, jacobian = core.constrain(row[:size], problem.priors)
        if problem.centre is None:
            shared, value = core.draw_shared(sd, row[size:], *problem[:2])
        else:
            shared, value = centred.draw_shared(sd, row[size:], *problem)
        return jnp.concatenate([(value + jacobian)[None], sd, shared])

    empty = jnp.zeros((*inputs.shape[:2], 1 + inputs.shape[2]), inputs.dtype)
    return lax.fori_loop(0, batches, lambda index, done: done.at[index].set(jax.vmap(one)(inputs[index])), empty)


class Evaluator:
    """`evaluate` for any number of positions, on all cores. Use it under `compilation.one_blas_thread`."""

    def __init__(self, design: Design, precision: str) -> None:
        self._offset = np.zeros(1 + len(design.sds) + design.columns)
        if precision == "float64":
            self.problem = Problem(design.sums, design.priors)
        else:
            self.problem, top, exact = _centred(design)
        self._placed = compilation.placed(self.problem, precision)
        self._on_cpu = devices.on_cpu()
        points = min(2 ** (max(_CALL_ENTRIES // design.columns**2, 1).bit_length() - 1), _MAX_BATCH**2)
        batch = min(points, _MAX_BATCH)
        self._shape = (
            points // batch,
            batch * (1 if self._on_cpu else _ACCELERATOR_FACTOR),
            len(design.sds) + design.columns,
        )
        self._program = compilation.compiled(evaluate, (), precision, self._placed, np.zeros(self._shape), np.int32(0))
        if precision != "float64":
            self._offset[0], self._offset[-design.columns :] = exact[0] - self(top)[0][0], exact[-design.columns :]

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
            outputs[part] = done.reshape(-1, 1 + width)[:used] + self._offset

        in_threads(work, range(len(parts)))
        return np.where(np.isfinite(outputs).all(axis=1), outputs[:, 0], -np.inf), outputs[:, 1:]


def _centred(design: Design) -> tuple[Problem, Floats, Floats]:
    """The problem around its top, that position, and the log-density, SDs and mean effects there."""
    with devices.host_cpu():
        exact = Evaluator(design, "float64")
        modes, _ = find_modes_by_differences(lambda at: exact(at)[0], design.starts(), tolerance=1.0)
        top = modes.whitening.origin[:, modes.log_mass.argmax()]
        (height,), (values,) = exact(top)
    data, (sd, shared) = design.data, np.split(values, [len(design.sds)])
    data = data._replace(y=data.y - np.sum(data.value * shared[data.column], axis=1))
    left = sums.summarise(sums.project(data, design.columns))
    size, last = 1 + 3 * len(left.count), left.sparse_at == left.dense.shape[1] - 1
    squares = np.bincount(np.r_[left.dense_of, left.sparse_of[last]], np.r_[left.dense[:, -1], left.sparse[last]], size)
    priors = design.priors._replace(mean=design.priors.mean - shared)
    return Problem(left, priors, centred.Centre(sd, squares)), top, np.r_[height, values]
