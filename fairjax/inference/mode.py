"""The posterior's mode and curvature, which give the samplers their starting points and their scale."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from fairjax.inference import programs

# density(origin, data) is the function step -> log p(origin + step) + any constant, on unconstrained vectors.
# Taking the step apart from the origin lets a model keep its digits in float32.
Density = Callable[[Array, Any], Callable[[Array], Array]]

_LENGTHS = np.append(0.0, 0.5 ** np.arange(-1.0, 14.0))
_MAX_STEPS = 200


class Whitening(NamedTuple):
    """Coordinates z in which each posterior is nearly standard normal: position = origin + scale @ z.

    `origin` is [data set, parameter] and `scale` is [data set, parameter, parameter].
    """

    origin: Any
    scale: Any

    def positions(self, z: NDArray[Any]) -> NDArray[np.float64]:
        """From whitened points [data set, ..., parameter] to the model's coordinates."""
        flat = z.reshape(len(z), -1, z.shape[-1]).astype(float)
        return (flat @ self.scale.mT + self.origin[:, None].astype(float)).reshape(z.shape)


def find_mode(density: Density, data: Any, start: NDArray[np.float64], precision: str) -> Whitening:
    """Climb from `start` [data set, parameter] by Newton's method, and whiten by the Hessian at the top.

    The small matrix algebra stays on the host, in float64 whatever the device has.
    """
    origin, direction = start, np.zeros_like(start)
    climbing = np.ones(len(start), bool)
    for count in range(_MAX_STEPS):
        steps = direction[:, None] * _LENGTHS[:, None]
        moved, gradient, hessian = programs.run(climb, (density,), precision, origin, steps, data)
        scale = _inverse_root(-hessian.astype(float))
        whitened = np.matvec(scale.mT, np.nan_to_num(gradient))
        # Stop within a hundredth of a posterior SD of the top, or where no step gains.
        climbing &= (np.linalg.norm(whitened, axis=-1) > 0.01) & ((moved != origin).any(-1) | (count == 0))
        origin, direction = moved, np.matvec(scale, whitened) * climbing[:, None]
        if not climbing.any():
            break
    return Whitening(origin, scale)


def climb(density: Density, origin: Array, steps: Array, data: Any) -> tuple[Array, Array, Array]:
    """For each data set, take the best of the steps, and give the gradient and Hessian where it lands."""

    def one(origin: Array, steps: Array, data: Any) -> tuple[Array, Array, Array]:
        values = jax.vmap(density(origin, data))(steps)
        moved = origin + steps[jnp.argmax(jnp.where(jnp.isfinite(values), values, -jnp.inf))]
        slope = jax.grad(density(moved, data))
        hessian, gradient = jax.jacfwd(lambda step: (slope(step),) * 2, has_aux=True)(jnp.zeros_like(origin))
        return moved, gradient, hessian

    return jax.vmap(one)(origin, steps, data)


def _inverse_root(curvature: NDArray[np.float64]) -> NDArray[np.float64]:
    """S with S S' = inverse(curvature), taking the curvature as positive in every direction."""
    curvature = np.where(np.isfinite(curvature).all((1, 2), keepdims=True), curvature, np.eye(curvature.shape[-1]))
    units = np.sqrt(np.maximum(np.abs(np.linalg.diagonal(curvature)), 1e-12))
    values, vectors = np.linalg.eigh(curvature / units[:, :, None] / units[:, None, :])
    return vectors / units[:, :, None] / np.sqrt(np.maximum(np.abs(values), 1e-10))[:, None, :]
