"""Hamiltonian Monte Carlo and NUTS in preconditioned coordinates, as compiled programs for one data set.

A group of chains shares its preconditioner, step size and trajectory length, and adapts them together.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from fairjax.inference import noise, preconditioner
from fairjax.inference.chunks import CHUNK, Chunk
from fairjax.inference.compilation import lightweight
from fairjax.inference.kernels import Kernel, Noise, Point
from fairjax.inference.modes import Modes, select
from fairjax.inference.newton import choose
from fairjax.inference.preconditioner import Moments, Preconditioner
from fairjax.inference.target import Density

_MAX_STEP_SIZE = 2.0
# The range of a random factor on the length of each trajectory.
_JITTER = (0.85, 1.2)
# Dual averaging starts from this multiple of the last step size. Its `gamma` is twice the usual, so it swings less.
_OPTIMISM, _GAMMA = 1.5, 0.1


class State(NamedTuple):
    """A group of chains.

    Attributes:
        preconditioner: The map from the whitened coordinates to the model's.
        position: The whitened positions [chain, coordinate].
        step_size: The integrator's step.
        spread: The largest posterior SD in the whitened coordinates, by which trajectories are lengthened.
        key: The data of the PRNG key.
        count: The number of warm-up draws since the preconditioner was last fitted.
        points: The moments of those draws.
        gradients: The moments of their gradients.
    """

    preconditioner: Preconditioner
    position: Any
    step_size: Any
    spread: Any
    key: Any
    count: Any
    points: Moments
    gradients: Moments


class Schedule(NamedTuple):
    """What one call of `advance` does.

    Attributes:
        transitions: How many to make, up to `CHUNK`.
        adapt: Whether the step size adapts.
        acceptance: The mean acceptance probability that adaptation aims for.
        length: The length of HMC's trajectory. On a standard normal, pi / 2 lands on an independent point.
        skip: How many of the first transitions to leave out of the moments.
    """

    transitions: Any
    adapt: Any
    acceptance: Any
    length: Any
    skip: Any


@lightweight
def start(distinct: int, modes: Modes, scatter_key: Array, key: Array, chains: Array, step_size: Array) -> State:
    """Scatter a group's chains around the modes, more widely than the posterior.

    Args:
        distinct: The number of starting points. Chain c starts at point c modulo this number.
        modes: Where the searches ended.
        scatter_key: The data of the PRNG key that places the points, which all groups share.
        key: The data of the group's own PRNG key.
        chains: The numbers [chain] of the group's chains.
        step_size: The first step size.
    """
    heaviest = modes.heaviest()
    (bits,) = noise.random_bits(scatter_key, (distinct, len(heaviest.origin)))

    def scatter(number: Array) -> Array:
        home = select(modes.each, modes.homes[number % len(modes.homes)])
        return heaviest.whiten(home.origin + home.step(4 * noise.uniform(bits[number], step_size.dtype) - 2))

    position = jax.vmap(scatter)(chains % distinct)
    empty = Moments.of(position[:0], heaviest.link.shape[2])
    return State(heaviest, position, step_size, jnp.ones_like(step_size), key, jnp.zeros_like(step_size), empty, empty)


def advance(density: Density, kernel: Kernel, thinning: int, state: State, schedule: Schedule) -> tuple[State, Chunk]:
    """Move every chain through a schedule. Warm-up and sampling share this program, and so one compilation.

    The latent variables of every `thinning`-th draw are kept.
    """
    from blackjax.adaptation.step_size import dual_averaging_adaptation

    whitening, dtype = state.preconditioner, state.position.dtype
    change = density.around(whitening.origin)
    log_density = jax.jit(lambda z: change(whitening.step(z)))
    each, size = (CHUNK, len(state.position)), state.position.shape[1]
    following, draw_keys, keys, momenta, uniforms, jitter = noise.random_bits(
        state.key, (2,), (*each, 2), (*each, 2), (*each, size), each, (CHUNK,)
    )
    noises = Noise(keys, noise.normal(momenta, dtype), noise.uniform(uniforms, dtype))
    lengths = schedule.length * state.spread * (_JITTER[0] + (_JITTER[1] - _JITTER[0]) * noise.uniform(jitter, dtype))
    begin_tuning, tune, tuned = dual_averaging_adaptation(schedule.acceptance, gamma=_GAMMA)

    def transition(index: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        points, tuning, trace = carry
        step_size = jnp.where(schedule.adapt, jnp.exp(tuning.log_step_size), state.step_size).clip(max=_MAX_STEP_SIZE)
        move = density.map(lambda own, point: kernel(own, point, log_density, step_size, lengths[index]))
        points, acceptance, diverging = move(select(noises, index), points)
        recorded = points.position, points.gradient, acceptance, diverging
        trace = jax.tree.map(
            lambda buffer, row: lax.dynamic_update_index_in_dim(buffer, row, index, 0), trace, recorded
        )
        return points, tune(tuning, jnp.mean(jnp.nan_to_num(acceptance))), trace

    position = density.share_chains(state.position)
    points = Point(position, *density.map(jax.value_and_grad(log_density))(position))
    tuning = begin_tuning(state.step_size)._replace(mu=jnp.log(_OPTIMISM * state.step_size))
    empty = position, position, points.log_density, points.log_density > 0
    trace = jax.tree.map(lambda row: jnp.zeros((CHUNK, *row.shape), row.dtype), empty)
    points, tuning, (zs, gradients, acceptance, diverging) = lax.fori_loop(
        0, schedule.transitions, transition, (points, tuning, trace)
    )

    state = state._replace(
        position=points.position,
        step_size=jnp.where(schedule.adapt, tuned(tuning).clip(max=_MAX_STEP_SIZE), state.step_size),
        key=following,
    )
    posterior, latent = _record(density, whitening, draw_keys, zs)
    latent = jax.tree.map(lambda leaf: leaf[::thinning], latent)
    chunk = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), Chunk(posterior, latent, acceptance, diverging))
    return _add_moments(state, zs, gradients, schedule), chunk


def _record(density: Density, whitening: Preconditioner, keys: Array, zs: Array) -> tuple[Any, Any]:
    """Return the posterior's quantities and the latent variables [draw, chain, ...] at whitened points."""

    def draw(key: Array, z: Array) -> tuple[Any, Any]:
        return density.draw(noise.wrap_key(key), whitening.origin + whitening.step(z))[1:]

    over_chains = density.map(draw)
    if density.collapsed:  # Each draw factorises a matrix, so they are not all held at once.
        return lax.map(lambda row: over_chains(*row), (keys, zs))
    return density.map(over_chains)(keys, zs)


def _add_moments(state: State, zs: Array, gradients: Array, schedule: Schedule) -> State:
    """Add the warm-up draws [draw, chain, coordinate] of a chunk to the moments."""
    counted = (jnp.arange(CHUNK) >= schedule.skip) & (jnp.arange(CHUNK) < schedule.transitions)

    def add(moments: Moments, vectors: Array) -> Moments:
        rows = jnp.where(counted[:, None, None], vectors, 0).reshape(-1, vectors.shape[2])
        return jax.tree.map(jnp.add, moments, Moments.of(rows, len(moments.outer)))

    count = state.count + zs.shape[1] * jnp.sum(counted, dtype=zs.dtype)
    return state._replace(count=count, points=add(state.points, zs), gradients=add(state.gradients, gradients))


@lightweight
def refit(state: State) -> State:
    """Fit the preconditioner to the warm-up draws since the last time, and express the chains' positions anew."""
    present = state.preconditioner
    fitted, spread = preconditioner.adapted(present, state.count, state.points, state.gradients)
    position = jax.vmap(lambda z: fitted.whiten(present.origin + present.step(z)))(state.position)
    valid = jnp.isfinite(position).all() & jnp.isfinite(spread)
    fitted, position, spread = choose(valid, (fitted, position, spread), (present, state.position, state.spread))
    count, points, gradients = jax.tree.map(jnp.zeros_like, (state.count, state.points, state.gradients))
    return State(fitted, position, state.step_size, spread.clip(max=math.pi), state.key, count, points, gradients)
