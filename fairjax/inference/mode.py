"""The posterior's modes and curvature, which give the samplers their starting points and their scale."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from fairjax.arrays import Floats
from fairjax.inference import compilation

# density(origin, data) is the function step -> log p(origin + step) + any constant, on unconstrained vectors.
# Taking the step apart from the origin lets a model keep its digits in float32.
Density = Callable[[Array, Any], Callable[[Array], Array]]

_LENGTHS = np.array([0, 2, 1, 0.5, 0.2, 0.05, 0.01, 1e-3, 1e-5])
_MAX_STEPS = 200
# A mode with less than this share of the heaviest one's mass cannot move an interval.
_MIN_MASS = 0.005


class Whitening(NamedTuple):
    """Coordinates z in which each posterior is nearly standard normal: position = origin + scale @ z.

    `origin` is [data set, parameter] and `scale` is [data set, parameter, parameter].
    """

    origin: Any
    scale: Any

    def step(self, z: Array) -> Array:
        """From one data set's whitened point to its step from the origin."""
        return jnp.matmul(self.scale, z, precision="highest")

    def positions(self, z: NDArray[Any]) -> Floats:
        """From whitened points [data set, ..., parameter] to the model's coordinates."""
        flat = z.reshape(len(z), -1, z.shape[-1]).astype(float)
        return (flat @ self.scale.mT + self.origin[:, None].astype(float)).reshape(z.shape)


class Modes(NamedTuple):
    """Where each search ended: whitenings and estimated log masses, with axes that start [data set, search]."""

    whitening: Whitening
    log_mass: Floats


def newton(probe: Callable[[Floats, Floats], Any], starts: Floats, tolerance: float) -> tuple[Whitening, Floats]:
    """Climb from `starts` [data set, search, parameter], and whiten by the Hessian at each top.

    `probe(origin, steps)` answers as `climb` does. A search stops within `tolerance` posterior SDs of its top, or
    where no step gains; that distance is given too. The small matrix algebra stays on the host, in float64.
    """
    origin, steps = starts, np.zeros((*starts.shape[:2], len(_LENGTHS), starts.shape[2]))
    climbing = np.ones(starts.shape[:2], bool)
    for count in range(_MAX_STEPS):
        origin, gain, gradient, hessian = probe(origin, steps)
        scale = inverse_root(-hessian.astype(float))
        whitened = np.matvec(scale.mT, np.nan_to_num(gradient))
        distance = np.linalg.norm(whitened, axis=-1)
        climbing &= (distance > tolerance) & ((gain > 0) | (count == 0))
        if not climbing.any():
            break
        steps = (np.matvec(scale, whitened) * climbing[..., None])[..., None, :] * _LENGTHS[:, None]
    return Whitening(origin, scale), distance


def find_modes(density: Density, data: Any, starts: Floats, precision: str) -> Modes:
    """The modes reached from `starts` [data set, search, parameter], by exact derivatives."""
    steps = np.zeros((*starts.shape[:2], len(_LENGTHS), starts.shape[2]))
    program = compilation.compiled(climb, (density,), precision, starts, steps, data)
    (origin, scale), _ = newton(lambda origin, steps: program(origin, steps, data), starts, tolerance=0.05)

    # Heights are gains on a step from one top to the others. From far below they lose digits, so step again.
    height = np.zeros(starts.shape[:2])
    for _ in range(2):
        base = np.take_along_axis(origin, height.argmax(axis=1)[:, None, None], axis=1)
        steps = np.broadcast_to((origin - base)[..., None, :], steps.shape)
        height = program(np.broadcast_to(base, origin.shape), steps, data)[1]
        if height.max() < 100:
            break
    log_mass = np.nan_to_num(height + np.linalg.slogdet(scale).logabsdet, nan=-np.inf)
    return Modes(Whitening(origin, scale), log_mass)


def rivals(modes: Modes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each data set, the search that found the heaviest mode, and the heaviest other mode that matters, if any."""
    (origin, scale), sets = modes.whitening, np.arange(len(modes.log_mass))
    best = modes.log_mass.argmax(axis=1)
    offset = np.matvec(np.linalg.inv(scale[sets, best])[:, None], origin - origin[sets, best][:, None])
    matters = modes.log_mass > modes.log_mass.max(axis=1, keepdims=True) + np.log(_MIN_MASS)
    others = matters & (np.linalg.norm(offset, axis=-1) > 1)
    return best, np.where(others.any(axis=1), np.where(others, modes.log_mass, -np.inf).argmax(axis=1), best)


def starting_points(modes: Modes, spread: Floats) -> tuple[Whitening, Floats]:
    """The heaviest mode's whitening, and in it a start [data set, chain, parameter] for each chain.

    Each is its `spread`, in SDs, from a mode. Every fourth is at the heaviest other mode, if there is one that
    matters, so that R-hat fails unless the chains cross between the two.
    """
    (origin, scale), sets = modes.whitening, np.arange(len(modes.log_mass))
    best, rival = rivals(modes)
    whitening = Whitening(origin[sets, best], scale[sets, best])
    inverse = np.linalg.inv(whitening.scale)[:, None]
    offset = np.matvec(inverse, origin - whitening.origin[:, None])
    home = sets[:, None], np.where(np.arange(spread.shape[1]) % 4 == 1, rival[:, None], best[:, None])
    return whitening, offset[home] + np.matvec(inverse, np.matvec(scale[home], spread))


def climb(density: Density, origin: Array, steps: Array, data: Any) -> tuple[Array, Array, Array, Array]:
    """For each search, take the best step. Give where it lands, the gain, and the gradient and Hessian there."""

    def one(origin: Array, steps: Array, data: Any) -> tuple[Array, Array, Array, Array]:
        stay = jnp.zeros_like(origin)
        values = jax.vmap(density(origin, data))(jnp.vstack([stay, steps]))
        gains = jnp.where(jnp.isfinite(values[1:]), values[1:] - values[0], -jnp.inf)
        moved = origin + steps[jnp.argmax(gains)]
        slope = jax.grad(density(moved, data))
        hessian, gradient = jax.jacfwd(lambda step: (slope(step),) * 2, has_aux=True)(stay)
        return moved, gains.max(), gradient, hessian

    return jax.vmap(jax.vmap(one, in_axes=(0, 0, None)))(origin, steps, data)


def inverse_root(curvature: Floats) -> Floats:
    """S with S S' = inverse(curvature), taking the curvature as positive in every direction."""
    curvature = np.where(np.isfinite(curvature).all((-2, -1), keepdims=True), curvature, np.eye(curvature.shape[-1]))
    units = np.sqrt(np.maximum(np.abs(np.linalg.diagonal(curvature)), 1e-12))
    values, vectors = np.linalg.eigh(curvature / units[..., None] / units[..., None, :])
    return vectors / units[..., None] / np.sqrt(np.maximum(np.abs(values), 1e-10))[..., None, :]
