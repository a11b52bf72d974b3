"""Hundreds of short chains, which warm up together and are checked by nested R-hat (Margossian et al. 2024)."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.inference.chains import JITTER, Schedule, State, whitened
from fairjax.inference.mode import Density, Whitening

_STEPS, _LEARNING_RATE, _ACCEPTANCE, _MAX_LEAPS = 128, 0.025, 0.9, 128


def tune(density: Density, whitening: Whitening, data: Any, state: State, _: Schedule) -> tuple[State, None]:
    """Warm up by BlackJAX's ChEES, which learns the trajectories' length from how far the ensemble moves."""
    import blackjax
    import optax

    def one(whitening: Whitening, data: Any, state: State) -> State:
        def jitter(key: Array) -> Array:
            return jax.random.uniform(key, (), state.position.dtype, *JITTER)

        warmup = blackjax.chees_adaptation(
            whitened(density, whitening, data),
            len(state.position),
            jitter_generator=jitter,
            target_acceptance_rate=_ACCEPTANCE,
            max_leapfrog_steps=_MAX_LEAPS,
            adaptation_info_fn=blackjax.adaptation.base.get_filter_adapt_info_fn(),
        )
        key, following = jax.random.split(jax.random.wrap_key_data(state.seed, impl="threefry2x32"))
        optimiser = optax.adam(_LEARNING_RATE, b1=0, b2=0.95)
        (chains, found), _ = warmup.run(key, state.position, state.step_size / 2, optimiser, _STEPS)
        # Its leaps are rounded up, by a half on average.
        length = found["step_size"] * (found["integration_steps_params"][0] + 0.5)
        length = jnp.where(jnp.isfinite(length), length, state.length)
        return State(chains.position, state.step_size, length, jax.random.key_data(following))

    return jax.vmap(one)(whitening, data, state), None
