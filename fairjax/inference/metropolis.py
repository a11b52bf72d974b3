"""Independence Metropolis with a fitted proposal, as compiled programs for one data set. It needs no gradient.

No proposal depends on where a chain is, so the density is evaluated in large batches and the chains are formed
afterwards. The same proposals, as importance samples, check the sampler and give the marginal likelihood.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from fairjax.inference import noise
from fairjax.inference.chunks import Chunk
from fairjax.inference.modes import Modes
from fairjax.inference.preconditioner import Root
from fairjax.inference.proposal import Proposal, fit_proposal
from fairjax.inference.target import Density

_WIDENING = 1.5
# A pilot run draws at least this share of its points from the t.
_PILOT_DEFENSIVE_WEIGHT = 0.3
_POINTS_A_COORDINATE = 24


class Points(NamedTuple):
    """Proposed positions [point, coordinate], with their log-densities and log importance weights [point]."""

    position: Any
    log_density: Any
    log_weight: Any


class State(NamedTuple):
    """A group of chains: their positions [chain, coordinate], the PRNG key's data, and their latest proposals."""

    position: Any
    key: Any
    recent: Points


def start(chains: int, remembered: int, modes: Modes, key: Array) -> tuple[Proposal, State]:
    """Return a t that is wider than the Laplace approximation, and chains at its centre.

    The state has room for `remembered` proposals, and those not yet made have the position NaN.
    """
    origin, scale, *_ = modes.heaviest()
    size, dtype = len(origin), origin.dtype
    widening = jnp.eye(size, dtype=dtype) * _WIDENING
    scale = scale.times(Root(widening, widening / _WIDENING**2, size * math.log(_WIDENING)))
    nothing = jnp.full(remembered, -jnp.inf, dtype)
    recent = Points(jnp.full((remembered, size), jnp.nan, dtype), nothing, nothing)
    return Proposal.student_t(origin, scale), State(jnp.tile(origin, (chains, 1)), key, recent)


def advance(
    density: Density, length: int, batch: int, proposal: Proposal, state: State, pilot: Array
) -> tuple[State, Chunk]:
    """Make `length` transitions of every chain, evaluating the density at `batch` points at a time."""
    chains = len(state.position)
    least = jnp.where(pilot, _PILOT_DEFENSIVE_WEIGHT, 0).astype(proposal.origin.dtype)
    proposal = proposal._replace(defensive_weight=jnp.maximum(proposal.defensive_weight, least))
    following, draw_keys, proposing, accepting = noise.random_bits(
        state.key, (2,), ((length + 1) * chains, 2), (proposal.words, length * chains), (length, chains)
    )

    # The chains' present points come first. Their effects are drawn afresh, which is a Gibbs step.
    positions = jnp.vstack([state.position, proposal.draw(proposing)])
    inputs = noise.wrap_key(draw_keys), positions
    values, *kept = lax.map(lambda each: density.draw(*each), inputs, batch_size=batch)
    values = jnp.where(jnp.isfinite(values), values, -jnp.inf)
    points = Points(positions, values, values - proposal.log_density(positions))
    log_weights = points.log_weight.reshape(length + 1, chains)
    visited = _accept(noise.uniform(accepting, values.dtype), log_weights).T

    size = len(state.recent.position)
    recent = jax.tree.map(lambda old, new: jnp.concatenate([new[chains:], old])[:size], state.recent, points)
    posterior, latent = jax.tree.map(lambda leaf: leaf[visited], kept)
    accepted = visited // chains == jnp.arange(1, length + 1)[None]
    chunk = Chunk(posterior, latent, accepted.astype(values.dtype), jnp.zeros_like(accepted), log_weights[1:].T)
    return State(positions[visited[:, -1]], following, recent), chunk


def _accept(uniforms: Array, log_weights: Array) -> Array:
    """Return which point each chain holds after each step [step, chain], counted through `log_weights` row by row."""
    numbers = jnp.arange(log_weights.size).reshape(log_weights.shape)
    thresholds = log_weights[1:] - jnp.log(uniforms)

    def step(held: tuple[Array, Array], offer: tuple[Array, ...]) -> tuple[tuple[Array, Array], Array]:
        threshold, log_weight, number = offer
        moves = threshold > held[0]
        held = jnp.where(moves, log_weight, held[0]), jnp.where(moves, number, held[1])
        return held, held[1]

    return lax.scan(step, (log_weights[0], numbers[0]), (thresholds, log_weights[1:], numbers[1:]))[1]


def refit(proposal: Proposal, recent: list[Points]) -> tuple[Proposal, Array]:
    """Fit a proposal to every group's latest points, unless too few landed in the posterior.

    Returns:
        The proposal, and the share of its draws that should be effective, or 0 if it is the old one.
    """
    position, log_density, log_weight = jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *recent)
    weights = jnp.exp(log_weight - log_weight.max())
    log_evidence = log_weight.max() + jnp.log(weights.sum() / jnp.sum(~jnp.isnan(position[:, 0]), dtype=weights.dtype))
    near = weights > 1e-7
    position = jnp.where(near[:, None], position, proposal.origin[None])
    weights = jnp.where(near, weights, 0)
    fitted, efficiency = fit_proposal(position, jnp.where(near, log_density - log_evidence, 0), weights / weights.sum())
    valid = (near.sum() >= _POINTS_A_COORDINATE * position.shape[1]) & jnp.isfinite(
        efficiency + fitted.cumulative.sum()
    )
    return jax.tree.map(lambda new, old: jnp.where(valid, new, old), fitted, proposal), jnp.where(valid, efficiency, 0)
