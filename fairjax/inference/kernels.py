"""One Markov transition from each library, behind one signature. The libraries load only when a kernel is traced."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.inference.noise import wrap_key

_MAX_DOUBLINGS = 8


class Point(NamedTuple):
    """A chain's position, with the log-density and its gradient there."""

    position: Array
    log_density: Array
    gradient: Array


class Noise(NamedTuple):
    """The randomness of one transition: the data of a PRNG `key` for NUTS, and HMC's `momentum` and `uniform`."""

    key: Array
    momentum: Array
    uniform: Array


# What a transition returns: the new point, its acceptance probability, and whether the trajectory diverged.
Move = tuple[Point, Array, Array]
LogDensity = Callable[[Array], Array]
# A kernel takes the noise, the point, the whitened log-density, the step size and the length of the trajectory.
Kernel = Callable[[Noise, Point, LogDensity, Array, Array], Move]


def blackjax_hmc(noise: Noise, point: Point, log_density: LogDensity, step_size: Array, length: Array) -> Move:
    """Make a transition of BlackJAX's HMC. All chains take equally many steps, so none waits."""
    from blackjax.mcmc import hmc, integrators

    def kinetic_energy(momentum: Array, position: Any = None) -> Array:
        return jnp.sum(momentum**2) / 2

    def accept(uniform: Array, log_ratio: Array, old: Any, new: Any) -> Any:
        probability = jnp.exp(jnp.minimum(log_ratio, 0))
        accepted = uniform < probability
        return jax.tree.map(functools.partial(jnp.where, accepted), new, old), (accepted, probability, None)

    steps = jnp.minimum(jnp.ceil(length / step_size), 2**_MAX_DOUBLINGS)
    size, integrator = jnp.minimum(length / steps, step_size), _rotating_integrator(log_density)
    propose = hmc.hmc_proposal(integrator, kinetic_energy, size, steps.astype(jnp.int32), sample_proposal=accept)
    start = integrators.IntegratorState(point.position, noise.momentum, point.log_density, point.gradient)
    state, info, _ = propose(noise.uniform, start)
    return Point(state.position, state.logdensity, state.logdensity_grad), info.acceptance_rate, info.is_divergent


def blackjax_nuts(noise: Noise, point: Point, log_density: LogDensity, step_size: Array, length: Array) -> Move:
    """Make a transition of BlackJAX's NUTS, which chooses its own length."""
    import blackjax

    sampler = blackjax.nuts(log_density, step_size, jnp.ones_like(point.position), max_num_doublings=_MAX_DOUBLINGS)
    state, info = sampler.step(wrap_key(noise.key), blackjax.mcmc.hmc.HMCState(*point))
    return Point(*state), info.acceptance_rate, info.is_divergent


def numpyro_nuts(noise: Noise, point: Point, log_density: LogDensity, step_size: Array, length: Array) -> Move:
    """Make a transition of NumPyro's NUTS, which chooses its own length."""
    from numpyro.infer.hmc import hmc
    from numpyro.infer.util import ParamInfo

    start, transition = hmc(lambda position: -log_density(position), algo="NUTS")
    state = start(
        ParamInfo(point.position, -point.log_density, -point.gradient),
        num_warmup=0,
        step_size=step_size,
        adapt_step_size=False,
        adapt_mass_matrix=False,
        max_tree_depth=_MAX_DOUBLINGS,
        rng_key=wrap_key(noise.key),
    )
    state = transition(state)
    return Point(state.z, -state.potential_energy, -state.z_grad), state.accept_prob, state.diverging


def _rotating_integrator(log_density: LogDensity) -> Callable[[Any, Array], Any]:
    """Return split HMC's step, which follows a standard normal exactly and kicks only by the departure from it.

    On a well whitened posterior one step, and so one gradient, gives an independent draw. It assumes unit mass.
    """

    def step(state: Any, size: Array) -> Any:
        momentum = state.momentum + size / 2 * (state.logdensity_grad + state.position)
        position = jnp.cos(size) * state.position + jnp.sin(size) * momentum
        momentum = jnp.cos(size) * momentum - jnp.sin(size) * state.position
        value, gradient = jax.value_and_grad(log_density)(position)
        momentum += size / 2 * (gradient + position)
        return state._replace(position=position, momentum=momentum, logdensity=value, logdensity_grad=gradient)

    return step
