"""Independence Metropolis with a fitted proposal, as compiled programs for one data set. It needs no gradient.

No proposal depends on where a chain is, so the density is evaluated in large batches and the chains are formed
afterwards. The same proposals, as importance samples, check the sampler and give the marginal likelihood.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from fairjax import devices
from fairjax.inference import noise
from fairjax.inference.chunks import CHUNK, Chunk
from fairjax.inference.compilation import lightweight
from fairjax.inference.model import Collapsed
from fairjax.inference.newton import choose
from fairjax.inference.preconditioner import Preconditioner, Root
from fairjax.inference.proposal import Proposal, fit_proposal
from fairjax.inference.target import Density

# The first proposal is a t with this multiple of the Laplace approximation's scale.
_WIDENING = 1.5
# A pilot run draws at least this share of its points from the t.
_PILOT_DEFENSIVE_WEIGHT = 0.3
_POINTS_A_COORDINATE = 24
# An accelerator wants far larger batches of points than a CPU.
_ACCELERATOR_FACTOR = 16


def usual_chains() -> int:
    """Return the chains in a group under the defaults, by which a CPU splits them in two."""
    return devices.CPU_CHAINS // (2 if devices.on_cpu() else 1)


class Shape(NamedTuple):
    """One call makes `length` transitions of some `chains`, and evaluates the density at `batch` points at a time."""

    length: int
    chains: int
    batch: int

    @classmethod
    def of(cls, density: Collapsed, chains: int, least_points: int = 0) -> Self:
        """Return the shape for a density. A slow one has short calls, so that Ctrl-C has little to wait for."""
        length = max(CHUNK if density.batch >= 32 else CHUNK // 4, least_points // chains)
        most = int(1.25 * density.batch * (1 if devices.on_cpu() else _ACCELERATOR_FACTOR))
        return cls(length, chains, max(size for size in range(1, most + 1) if (length + 1) * chains % size == 0))

    @property
    def points(self) -> int:
        """The number of points in a call: where the chains are, and then each transition's proposals."""
        return (self.length + 1) * self.chains


class Offer(NamedTuple):
    """All that is random in one call.

    Attributes:
        position: The points [point, coordinate].
        log_proposal: The proposal's log-density [point] at each.
        keys: The data of the PRNG keys [point, 2] by which their effects are drawn.
        uniforms: The numbers [transition, chain] by which they are accepted.
    """

    position: Any
    log_proposal: Any
    keys: Any
    uniforms: Any

    @classmethod
    def at(cls, shape: Shape, positions: Array) -> Self:
        """Return an offer that serves only to evaluate the density at some positions [point, coordinate]."""
        filled = jnp.pad(positions, ((0, shape.points - len(positions)), (0, 0)), "edge")
        zeros, keys = jnp.zeros(shape.points, filled.dtype), jnp.zeros((shape.points, 2), jnp.uint32)
        return cls(filled, zeros, keys, jnp.ones(shape[:2], filled.dtype))


class Points(NamedTuple):
    """Positions [point, coordinate], with their log-densities and log importance weights [point]."""

    position: Any
    log_density: Any
    log_weight: Any


@lightweight
def start(chains: int, laplaces: Preconditioner, best: Array) -> tuple[Proposal, Array]:
    """Return a t that is wider than the `best` Laplace approximation, and chains [chain, coordinate] at its centre."""
    origin, scale = jax.tree.map(lambda leaf: leaf[best], laplaces[:2])
    widening = jnp.eye(len(origin), dtype=origin.dtype) * _WIDENING
    scale = scale.times(Root(widening, widening / _WIDENING**2, len(origin) * math.log(_WIDENING)))
    return Proposal.student_t(origin, scale), jnp.tile(origin, (chains, 1))


def propose(shape: Shape, proposal: Proposal, position: Array, key: Array, pilot: Array) -> tuple[Offer, Array]:
    """Return the next offer for chains at `position` [chain, coordinate], and the data of the next PRNG key.

    The chains' present points come first. Their effects are drawn afresh, which is a Gibbs step.
    """
    least = jnp.where(pilot, _PILOT_DEFENSIVE_WEIGHT, 0).astype(position.dtype)
    proposal = proposal._replace(defensive_weight=jnp.maximum(proposal.defensive_weight, least))
    following, keys, proposing, accepting = noise.random_bits(
        key, (2,), (shape.points, 2), (proposal.words, shape.length * shape.chains), shape[:2]
    )
    positions = jnp.vstack([position, proposal.draw(proposing)])
    return Offer(positions, proposal.log_density(positions), keys, noise.uniform(accepting, position.dtype)), following


def advance(density: Density, shape: Shape, offer: Offer, count: Array) -> tuple[Points, Array, Chunk]:
    """Evaluate the density at an offer's first `count` points, and form the chains.

    Returns:
        The points, the chains' last positions [chain, coordinate], and their draws.
    """
    rows, unravel = _evaluate(density, shape, offer, count)
    values = jnp.where(jnp.isfinite(rows[:, 0]), rows[:, 0], -jnp.inf)
    points = Points(offer.position, values, values - offer.log_proposal)
    log_weights = points.log_weight.reshape(-1, shape.chains)
    visited = _accept(offer.uniforms, log_weights).T

    _, posterior, latent = jax.vmap(jax.vmap(unravel))(rows[visited])
    accepted = visited // shape.chains == jnp.arange(1, shape.length + 1)[None]
    chunk = Chunk(posterior, latent, accepted.astype(values.dtype), jnp.zeros_like(accepted), log_weights[1:].T)
    return points, offer.position[visited[:, -1]], chunk


def _evaluate(density: Density, shape: Shape, offer: Offer, count: Array) -> tuple[Array, Callable[[Array], Any]]:
    """Evaluate `density.draw` at the batches that hold the first `count` points, and leave zeros for the rest.

    Returns:
        Each point's results as one row [point, value], which compiles sooner than many arrays, and the function that
        takes a row apart again.
    """
    unravels = []

    def draw(key: Array, position: Array) -> Array:
        row, unravel = ravel_pytree(density.draw(noise.wrap_key(key), position))
        unravels.append(unravel)
        return row

    draw_batch = jax.jit(jax.vmap(draw))
    keys, positions = (each.reshape(-1, shape.batch, each.shape[1]) for each in (offer.keys, offer.position))
    like = draw_batch.eval_shape(keys[0], positions[0])

    def fill(index: Array, done: Array) -> Array:
        return lax.dynamic_update_index_in_dim(done, draw_batch(keys[index], positions[index]), index, 0)

    done = lax.fori_loop(0, -(-count // shape.batch), fill, jnp.zeros((len(keys), *like.shape), like.dtype))
    return done.reshape(shape.points, -1), unravels[0]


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


@lightweight
def refit(chains: int, proposal: Proposal, pilot: list[Points]) -> tuple[Proposal, Array]:
    """Fit a proposal to the points of a pilot run of some `chains`, unless too few landed in the posterior.

    Returns:
        The proposal, and the share of its draws that should be effective, or 0 if it is the old one.
    """
    proposed = jax.tree.map(lambda leaf: leaf[chains:], pilot)
    position, log_density, log_weight = jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *proposed)
    weights = jnp.exp(log_weight - log_weight.max())
    log_evidence = log_weight.max() + jnp.log(weights.mean())
    near = weights > 1e-7
    position, weights = jnp.where(near[:, None], position, proposal.origin[None]), jnp.where(near, weights, 0)
    fitted, efficiency = fit_proposal(position, jnp.where(near, log_density - log_evidence, 0), weights / weights.sum())
    enough = near.sum() >= _POINTS_A_COORDINATE * position.shape[1]
    valid = enough & jnp.isfinite(efficiency + fitted.cumulative.sum())
    return choose(valid, fitted, proposal), jnp.where(valid, efficiency, 0)
