"""A field's fair courses by Newton's method in NumPy, so that a first answer waits for no compiler.

Log sizes are nearly straight in log distance, so a few steps solve every draw and leg together. Where they do not, as
when a draw has no fair course, `fair.solve` brackets each distance and says which exist.
"""

import numpy as np

from fairjax.arrays import Floats
from fairjax.triathlon.core import resizing
from fairjax.triathlon.core.resizing import Profile, Size
from fairjax.triathlon.fair import Courses, Target

_MOST_STEPS = 40
# In log distance: the last step, the step of a difference quotient, the longest step, and the farthest from 1 km.
_SETTLED, _NUDGE, _LONGEST_STEP, _FARTHEST = 1e-9, 1e-6, 2.0, 12.0


def solve(field: Profile, target: Target) -> Courses | None:
    """Return the fair courses [leg, draw] of a `field` [draw, leg], or None unless every draw's is found.

    A user's own curve is written in JAX, so it is left to the compiled solver too.
    """
    if field.sd.curve.growth.fingerprint:
        return None
    km = np.array(field.base_km, float)
    if target.kind == "anchor":
        km[:, target.leg] = target.value
    for _ in range(_MOST_STEPS):
        placed = resizing.on_course(field, km)
        if (step := _step(placed, km, target)) is None:
            return None
        if np.abs(step).max() < _SETTLED:
            sd, mean = resizing.sd_time(placed, km), resizing.mean_time(placed, km)
            return Courses(km.T, np.ones(km.T.shape, bool), sd.T, mean.T)
        km = km * np.exp(step.clip(-_LONGEST_STEP, _LONGEST_STEP))
        if np.abs(np.log(km)).max() > _FARTHEST:
            return None
    return None


def _step(field: Profile, km: Floats, target: Target) -> Floats | None:
    """Return the change in log `km` [draw, leg] that meets the target on the tangents, or None unless they all rise.

    Each tangent holds the earlier legs as they are. Their effect is small, and the next step takes it up.
    """
    measure, slope = _tangent(field, field.measure, km)
    if not (slope > 0).all():
        return None
    if target.kind == "anchor":
        level = measure[:, [target.leg]]
    elif target.kind == "sd":
        level = np.log(target.value)
    else:
        log_mean, mean_slope = _tangent(field, field.mean, km)
        if not (mean_slope > 0).all():
            return None
        total = np.exp(log_mean).sum(axis=1, keepdims=True)
        weight = np.exp(log_mean) / total * mean_slope / slope  # d log total / d log measure, for each leg
        wanted = np.log(target.value / total) + (weight * measure).sum(axis=1, keepdims=True)
        level = wanted / weight.sum(axis=1, keepdims=True)
    return (level - measure) / slope


def _tangent(field: Profile, size: Size, km: Floats) -> tuple[Floats, Floats]:
    """Return the log of a `size` at `km` [draw, leg], and its slope in the log of the leg's own distance."""
    here = resizing.log_size(field, size, km)
    return here, (resizing.log_size(field, size, km * np.exp(_NUDGE)) - here) / _NUDGE
