"""A small network from a runner's race so far to the distribution of their pace to come.

It gives the quantiles of log(pace from here / pace so far), twice: to the finish, and to the next mat. A second network
of the same form gives the chances of getting to each.
Runners lie along the last axis of every array, which is what vectorises on a CPU.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax.pacing.core import quantiles

WINDOWS, PLACES, WIDTH = 10, 12, 64
BATCH = 256
_KNOTS = len(quantiles.SCORES)
# A change of pace this large is ordinary. Larger ones are compressed, and those past the limit are all alike.
_ORDINARY, _LIMIT = 0.03, 1.0
_USUAL_LOG_ODDS = 3.0, 4.5


class Inputs(NamedTuple):
    """What is known of runners at a mat. Paces are in seconds a km, and lengths are shares of the race.

    Attributes:
        pace: The pace so far [runner].
        windows: The paces over stretches that run back from the mat, and lastly over the opening one [window, runner].
        place: The share of the race that has been run [runner].
        gaps: The lengths of the last segment, of the mean one so far, and of the next [3, runner].
        sex: 1 for a woman, -1 for a man, and otherwise 0 [runner].
        age: The age in years, or 0 where it is unknown [runner].
        extra: A multisport race's further features, which a running race lacks [feature, runner].
    """

    pace: Any
    windows: Any
    place: Any
    gaps: Any
    sex: Any
    age: Any
    extra: Any


class Scales(NamedTuple):
    """Each feature's range, mean and SD in the history; the places trained at; and the SD of the log pace ratio."""

    low: Any
    high: Any
    centre: Any
    sd: Any
    places: Any
    spread: Any


class Weights(NamedTuple):
    """Two hidden layers, the output layer, and a skip connection from the features. A last column holds the biases."""

    first: Any
    second: Any
    output: Any
    straight: Any


def features(inputs: Inputs) -> Array:
    """Return the features [feature, runner] before scaling. The first is the log pace so far."""
    log_ratios = jnp.clip(jnp.log(inputs.windows / inputs.pace[None]), -_LIMIT, _LIMIT)
    windows = list(log_ratios)
    differences = [later - earlier for later, earlier in itertools.pairwise(windows[:-1])]
    fastest, variation = jnp.min(log_ratios, axis=0), sum(map(jnp.abs, differences))
    changes = jnp.stack([*windows, *differences, windows[1] - windows[3], fastest, variation]) / _ORDINARY
    compressed = jnp.sign(changes) * jnp.log1p(jnp.abs(changes))

    has_age = (inputs.age > 0).astype(log_ratios.dtype)
    linear = [jnp.log(inputs.pace), inputs.sex, has_age * (inputs.age - 40), has_age, windows[1], inputs.place]
    return jnp.concatenate([jnp.stack(linear), jnp.log(inputs.gaps), compressed, inputs.extra])


def encode(scales: Scales, raw: Array) -> Array:
    """Turn `raw` features [feature, runner] into the network's input [input, runner].

    They are clipped to the history's range and standardised. A piecewise linear encoding of the place follows them.
    """
    low, high, centre, sd = (part[:, None] for part in scales[:4])
    places = scales.places[:, None]
    passed = jnp.clip((raw[5][None] - places[:-1]) / (places[1:] - places[:-1]), 0, 1)
    return jnp.concatenate([(jnp.clip(raw, low, high) - centre) / sd, 2 * passed - 1])


def forward(weights: Weights, encoded: Array) -> tuple[Array, Array, Array]:
    """Apply the network to `encoded` [input, runner].

    Returns:
        The knots [knot, runner] to the finish and to the next mat, in units of `Scales.spread`, and the last hidden
            layer [unit, runner].
    """
    output, hidden = _outputs(weights, encoded)
    # Each knot is the median plus the steps that lie between them.
    knot, step = np.ogrid[:_KNOTS, :_KNOTS]
    between = (step <= knot) * (step > quantiles.MIDDLE) * 1.0 - (step >= knot) * (step < quantiles.MIDDLE)
    finish, following = (
        head[quantiles.MIDDLE][None] + product(jnp.asarray(between, head.dtype), _positive(head))
        for head in (output[:_KNOTS], output[_KNOTS:])
    )
    return finish, following, hidden


def log_odds(weights: Weights, encoded: Array) -> Array:
    """Return the log odds [2, runner] of finishing and of reaching the next mat, from the network of drop-outs."""
    return _outputs(weights, encoded)[0][:2] + jnp.asarray(_USUAL_LOG_ODDS, encoded.dtype)[:, None]


def _outputs(weights: Weights, encoded: Array) -> tuple[Array, Array]:
    hidden = jax.nn.silu(_layer(weights.second, jax.nn.silu(_layer(weights.first, encoded))))
    return _layer(weights.output, hidden) + _layer(weights.straight, encoded), hidden


def initial(random: np.random.Generator, inputs: int) -> Weights:
    """Draw initial weights for this many `inputs`. The output layer is zero, so every runner starts alike."""
    first, second = (random.normal(0, size**-0.5, (WIDTH, size + 1)) for size in (inputs, WIDTH))
    return Weights(first, second, np.zeros((2 * _KNOTS, WIDTH + 1)), np.zeros((2 * _KNOTS, inputs + 1)))


def pinball_loss(weights: Weights, batch: Array) -> Array:
    """Return the mean pinball loss of a `batch` [encoded features and then the two targets, row]."""
    finish, following, _ = forward(weights, batch[:-2])
    return jnp.mean(quantiles.pinball(finish, batch[-2]) + quantiles.pinball(following, batch[-1]) / 4)


def logistic_loss(weights: Weights, batch: Array) -> Array:
    """Return the mean log loss of a `batch` whose two targets are 1 for finishing and for reaching the next mat."""
    return jnp.mean(jax.nn.softplus((1 - 2 * batch[-2:]) * log_odds(weights, batch[:-2])))


def train(
    loss: Callable[[Weights, Array], Array], state: tuple[Weights, Any], batches: Array, rates: Array, decay: Array
) -> tuple[Weights, Any]:
    """Take an AdamW step on each batch, and return the new state.

    Args:
        loss: `pinball_loss` or `logistic_loss`.
        state: The weights, and the leaves of Adam's state.
        batches: The training rows [step, row, encoded features and then the two targets].
        rates: The learning rates [step].
        decay: The weight decay, which spares the biases.
    """
    import optax

    adam = optax.scale_by_adam(b2=0.99)
    structure = jax.tree.structure(jax.eval_shape(adam.init, state[0]))

    def step(carry: tuple[Weights, Any], given: tuple[Array, Array]) -> tuple[tuple[Weights, Any], None]:
        weights, (batch, rate) = carry[0], given
        change, moments = adam.update(jax.grad(loss)(weights, batch.T), jax.tree.unflatten(structure, carry[1]))
        moved = jax.tree.map(lambda old, new: old - rate * (new + decay * old.at[:, -1].set(0)), weights, change)
        return (moved, jax.tree.leaves(moments)), None

    return lax.scan(step, state, (batches, rates))[0]


def _positive(raw: Array) -> Array:
    """Map to positive numbers, like softplus but more cheaply."""
    return 0.003 + (raw + jnp.sqrt(raw**2 + 1)) / 4


def product(left: Any, right: Any) -> Array:
    """Multiply two matrices, keeping all of float32's digits on an accelerator."""
    return jnp.matmul(left, right, precision="highest")


def _layer(weights: Array, below: Array) -> Array:
    return product(weights[:, :-1], below) + weights[:, -1:]
