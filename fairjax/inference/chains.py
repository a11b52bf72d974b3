"""The one compiled sampling program: a chunk of transitions for every chain of every data set."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from fairjax.inference.kernels import Kernel, Point
from fairjax.inference.mode import Density, Whitening

_MAX_STEP_SIZE = 2.0


class State(NamedTuple):
    """For each data set: whitened positions [chain, parameter], the step size its chains share, and two seed words."""

    position: Any
    step_size: Any
    seed: Any


class Schedule(NamedTuple):
    """For each transition of a chunk: its trajectory length, and how fast the step size adapts (0 after warm-up).

    `acceptance` is the rate that adaptation aims for.
    """

    length: Any
    gain: Any
    acceptance: Any


class Trace(NamedTuple):
    """What a chunk records. Axes start [data set, draw, chain]."""

    position: Any
    acceptance: Any
    diverging: Any


def advance(
    density: Density, kernel: Kernel, whitening: Whitening, data: Any, state: State, schedule: Schedule
) -> tuple[State, Trace]:
    """Run one chunk. Warm-up and sampling differ only in the schedule's gains, so they share a compilation."""

    def one(whitening: Whitening, data: Any, state: State) -> tuple[State, Trace]:
        change = density(whitening.origin, data)

        @jax.jit
        def log_density(z: Array) -> Array:
            return change(whitening.step(z))

        def transition(carry: tuple[Point, Array], inputs: tuple[Array, ...]) -> tuple[tuple[Point, Array], Trace]:
            (points, step_size), (keys, length, gain) = carry, inputs
            move = jax.vmap(lambda key, point: kernel(key, point, log_density, step_size, length))
            points, acceptance, diverging = move(keys, points)
            step_size *= jnp.exp(gain * (jnp.mean(jnp.nan_to_num(acceptance)) - schedule.acceptance))
            return (points, jnp.minimum(step_size, _MAX_STEP_SIZE)), Trace(points.position, acceptance, diverging)

        # Philox gives the same bits on every device, like the default Threefry, and is quicker inside a CPU loop.
        key, following = jax.random.split(jax.random.wrap_key_data(state.seed, impl="philox4x32"))
        keys = jax.random.split(key, (len(schedule.gain), len(state.position)))
        points = Point(state.position, *jax.vmap(jax.value_and_grad(log_density))(state.position))
        carry, trace = lax.scan(transition, (points, state.step_size), (keys, schedule.length, schedule.gain))
        return State(carry[0].position, carry[1], jax.random.key_data(following)), trace

    return jax.vmap(one)(whitening, data, state)
