"""One Markov transition from each library, behind one signature. The libraries load only when a kernel is traced."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_MAX_DOUBLINGS = 8


class Point(NamedTuple):
    """A chain's position, with the log-density and its gradient there."""

    position: Array
    log_density: Array
    gradient: Array


# What a transition returns: the new point, its acceptance probability, and whether the trajectory diverged.
Move = tuple[Point, Array, Array]
LogDensity = Callable[[Array], Array]
Kernel = Callable[[Array, Point, LogDensity, Array, Array], Move]


def blackjax_hmc(key: Array, point: Point, log_density: LogDensity, step_size: Array, length: Array) -> Move:
    """BlackJAX's HMC over a trajectory of the given length. All chains take equally many steps, so none waits."""
    import blackjax

    steps = jnp.minimum(jnp.ceil(length / step_size), 2**_MAX_DOUBLINGS)
    size, metric = jnp.minimum(length / steps, step_size), jnp.ones_like(point.position)
    sampler = blackjax.hmc(log_density, size, metric, steps.astype(jnp.int32), integrator=_rotating_integrator)
    state, info = sampler.step(key, blackjax.mcmc.hmc.HMCState(*point))
    return Point(*state), info.acceptance_rate, info.is_divergent


def blackjax_nuts(key: Array, point: Point, log_density: LogDensity, step_size: Array, length: Array) -> Move:
    """BlackJAX's NUTS, which chooses its own length."""
    import blackjax

    sampler = blackjax.nuts(log_density, step_size, jnp.ones_like(point.position), max_num_doublings=_MAX_DOUBLINGS)
    state, info = sampler.step(key, blackjax.mcmc.hmc.HMCState(*point))
    return Point(*state), info.acceptance_rate, info.is_divergent


def numpyro_nuts(key: Array, point: Point, log_density: LogDensity, step_size: Array, length: Array) -> Move:
    """NumPyro's NUTS, which chooses its own length."""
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
        rng_key=key,
    )
    state = transition(state)
    return Point(state.z, -state.potential_energy, -state.z_grad), state.accept_prob, state.diverging


def _rotating_integrator(log_density: LogDensity, kinetic_energy: Any) -> Callable[[Any, Array], Any]:
    """Split HMC: follow a standard normal exactly, by a rotation, and kick only by the posterior's departure from it.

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
