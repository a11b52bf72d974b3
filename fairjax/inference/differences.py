"""Modes of a density in a few dimensions, from its values alone. It saves compiling a Hessian."""

from collections.abc import Callable

import numpy as np

from fairjax.arrays import Floats
from fairjax.inference.mode import Modes, newton

# The log-density at each of some positions [point, parameter].
Values = Callable[[Floats], Floats]

_FIRST_WIDTH, _MAX_WIDTH, _REACH = 0.1, 0.5, 3.0


def find_modes_by_differences(values: Values, starts: Floats, tolerance: float) -> tuple[Modes, Floats]:
    """The modes of one data set reached from `starts` [search, parameter], and how far each search ended from its top.

    Parameters should be of order one. The differences span a share of each conditional SD, so that they suit any
    amount of data and either precision.
    """
    size = starts.shape[1]
    unit, (first, second) = np.eye(size), np.triu_indices(size, 1)
    stencil = np.concatenate([np.zeros((1, size)), unit, -unit, unit[first] + unit[second]])
    width, height = np.full((1, *starts.shape), _FIRST_WIDTH), np.full((1, len(starts)), -np.inf)

    def at(points: Floats) -> Floats:
        return values(points.reshape(-1, size)).reshape(points.shape[:-1])

    def probe(origin: Floats, steps: Floats) -> tuple[Floats, ...]:
        before = height.copy()
        if steps.any():
            best = at(origin[..., None, :] + steps).argmax(axis=-1)
            origin = origin + np.take_along_axis(steps, best[..., None, None], axis=-2)[..., 0, :]
        centre, up, down, both = np.split(
            at(origin[..., None, :] + stencil * width[..., None, :]), [1, 1 + size, 1 + 2 * size], axis=-1
        )
        hessian = unit * (up + down - 2 * centre)[..., None]
        hessian[..., first, second] = hessian[..., second, first] = both - up[..., first] - up[..., second] + centre
        gradient, hessian = (up - down) / (2 * width), hessian / width[..., None] / width[..., None, :]
        suited = np.sqrt(tolerance / np.abs(np.linalg.diagonal(hessian)))
        width[:], height[:] = np.where(suited > 0, np.minimum(suited, _MAX_WIDTH), width / 10), centre[..., 0]
        # Where a tail is straight, Newton's step has no bound. This damping gives it one, and vanishes at a top.
        damped = np.abs(np.linalg.diagonal(hessian)) + np.abs(gradient) / (_REACH + np.abs(origin) / 4)
        hessian = hessian * (1 - unit) - unit * damped[..., None]
        return origin, height - before, np.where(np.isfinite(gradient), gradient, 0), hessian

    with np.errstate(all="ignore"):
        whitening, distance = newton(probe, starts[None], tolerance)
    return Modes(whitening, height + np.linalg.slogdet(whitening.scale).logabsdet), distance[0]
