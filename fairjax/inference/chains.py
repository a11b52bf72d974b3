"""The one compiled sampling program: a chunk of transitions for every chain of every data set."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from fairjax.inference.kernels import Kernel, LogDensity, Point
from fairjax.inference.mode import Density, Whitening

_MAX_STEP_SIZE = 2.0
# The range of a factor on the length of each trajectory.
JITTER = (0.85, 1.2)


class State(NamedTuple):
    """For each data set: whitened positions [chain, parameter], its chains' step and trajectory, and two seed words."""

    position: Any
    step_size: Any
    length: Any
    seed: Any


class Schedule(NamedTuple):
    """For each transition of a chunk: a factor on its length, and how fast the step size adapts (0 after warm-up).

    `acceptance` is the rate that adaptation aims for.
    """

    jitter: Any
    gain: Any
    acceptance: Any


class Trace(NamedTuple):
    """What a chunk records. Axes start [data set, draw, chain]."""

    position: Any
    acceptance: Any
    diverging: Any


def whitened(density: Density, whitening: Whitening, data: Any) -> LogDensity:
    """One data set's log-density in its whitened coordinates."""
    change = density(whitening.origin, data)
    return jax.jit(lambda z: change(whitening.step(z)))


def advance(
    density: Density, kernel: Kernel, whitening: Whitening, data: Any, state: State, schedule: Schedule
) -> tuple[State, Trace]:
    """Run one chunk. Warm-up and sampling differ only in the schedule's gains, so they share a compilation."""

    def one(whitening: Whitening, data: Any, state: State) -> tuple[State, Trace]:
        log_density = whitened(density, whitening, data)

        def transition(carry: tuple[Point, Array], inputs: tuple[Array, ...]) -> tuple[tuple[Point, Array], Trace]:
            (points, step_size), (keys, length, gain) = carry, inputs
            move = jax.vmap(lambda key, point: kernel(key, point, log_density, step_size, length))
            points, acceptance, diverging = move(keys, points)
            step_size *= jnp.exp(gain * (jnp.mean(jnp.nan_to_num(acceptance)) - schedule.acceptance))
            return (points, jnp.minimum(step_size, _MAX_STEP_SIZE)), Trace(points.position, acceptance, diverging)

        # Threefry gives the same bits on any layout of devices. Philox cannot be sharded in jaxlib 0.10.
        key, following = jax.random.split(jax.random.wrap_key_data(state.seed, impl="threefry2x32"))
        keys = jax.random.split(key, (len(schedule.gain), len(state.position)))
        points = Point(state.position, *jax.vmap(jax.value_and_grad(log_density))(state.position))
        lengths = state.length * schedule.jitter
        carry, trace = lax.scan(transition, (points, state.step_size), (keys, lengths, schedule.gain))
        return State(carry[0].position, carry[1], state.length, jax.random.key_data(following)), trace

    return jax.vmap(one)(whitening, data, state)
