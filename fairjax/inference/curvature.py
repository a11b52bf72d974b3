"""A log-density's gradient and curvature by finite differences, which saves compiling its second derivatives.

The derivatives are taken at a step `at` from some origin, with differences of some `width` [coordinate]. The widths are
a share of each conditional SD, so they suit any amount of data.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairjax.inference.preconditioner import Curvature
from fairjax.inference.target import Density

# Where a tail is straight, Newton's step has no bound. Damping holds it to about this length, and vanishes at a mode.
_REACH = 3.0


class Derivatives(NamedTuple):
    """The log-density at the origin and at the step, the gradient and curvature there, and the widths to use next."""

    origin_value: Array
    value: Array
    gradient: Array
    curvature: Curvature
    width: Array


def first_width(position: Array, gradients: bool) -> Array:
    """Return the widths [coordinate] for a first step, when nothing is known of the curvature."""
    if not gradients:
        return jnp.full_like(position, 0.1)
    return (1e-3 if position.dtype == jnp.float32 else 1e-6) * (1 + jnp.abs(position))


def from_gradients(density: Density, origin: Array, at: Array, width: Array) -> Derivatives:
    """Difference the gradient. One difference moves the same coordinate of every block, as they are independent."""
    size, (count, each) = density.shared, density.blocks
    moved_by = jnp.append(jnp.arange(size), size + jnp.tile(jnp.arange(each), count))
    differences = jnp.where(jnp.arange(size + each)[:, None] == moved_by[None], width[None], 0)
    steps = jnp.vstack([jnp.zeros_like(at), at, at[None] + differences])
    values, gradients = density.map(jax.value_and_grad(density.around(origin)))(steps)

    change = gradients[1:2] - gradients[2:]
    by_shared = change[:size] / width[:size, None]
    own = change[size:, size:].reshape(each, count, each).swapaxes(0, 1) / width[size:].reshape(count, each, 1)
    curvature = Curvature(by_shared[:, :size], by_shared[:, size:].T.reshape(count, each, size), own)

    diagonal = jnp.concatenate([jnp.diagonal(curvature.shared), jnp.diagonal(own, axis1=1, axis2=2).ravel()])
    share = 0.03 if at.dtype == jnp.float32 else 1e-4
    following = jnp.fmin(share / jnp.sqrt(jnp.abs(diagonal)), 10 * first_width(origin + at, True))
    return Derivatives(values[0], values[1], gradients[1], curvature, following)


def stencil_size(coordinates: int) -> int:
    """Return the number of steps in a `stencil`."""
    return 2 + coordinates * (coordinates + 3) // 2


def stencil(at: Array, width: Array) -> Array:
    """Return the steps [point, coordinate] at which `from_values` needs the log-density. The first is no step."""
    unit, (first, second) = np.eye(len(at), dtype=at.dtype), np.triu_indices(len(at), 1)
    offsets = np.concatenate([0 * unit[:1], unit, -unit, unit[first] + unit[second]])
    return jnp.vstack([jnp.zeros_like(at), at[None] + offsets * width[None]])


def from_values(values: Array, position: Array, width: Array, tolerance: Array) -> Derivatives:
    """Difference the values [point] on a `stencil` around a position. It suits a few coordinates of order one."""
    size, dtype = len(position), position.dtype
    first, second = np.triu_indices(size, 1)
    (origin_value, centre), up, down, both = jnp.split(values, [2, 2 + size, 2 + 2 * size])

    gradient, diagonal = (up - down) / (2 * width), jnp.abs(up + down - 2 * centre) / width**2
    pair = np.zeros((size, size), np.int32)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    mixed = (up[:, None] + up[None] - jnp.append(both, 0)[pair] - centre) / jnp.outer(width, width)
    damped = diagonal + jnp.abs(gradient) / (_REACH + jnp.abs(position) / 4)
    curvature = Curvature(
        jnp.where(np.eye(size, dtype=bool), damped[None], mixed),
        jnp.zeros((0, 0, size), dtype),
        jnp.zeros((0, 0, 0), dtype),
    )
    suited = jnp.sqrt(tolerance / diagonal)
    return Derivatives(
        origin_value, centre, gradient, curvature, jnp.where(suited > 0, suited.clip(max=0.5), width / 10)
    )
