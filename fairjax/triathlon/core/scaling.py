"""How a race's mean time, or its SD, grows with a leg's distance. Distances are in km and times in minutes.

With r = distance / pivot, the log of the size is `level + exponent * h(r)`, where h(1) = 0 and h'(1) = 1:

    power      h = log r
    shifted    h = (1 + delta) log((r + delta) / (1 + delta)),  with delta = exp(bend) / 10
    thesis     h = (1 - exp(-beta (r - 1))) / beta,             with beta = (1 + bend) / 2
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from fairjax.triathlon.core.growth import decay

CURVES = ("power", "shifted", "thesis")
# The thesis's curve can grow exponentially. Past this its size is held, so that it stays finite in float32.
_MAX_GROWTH = 60.0


class Scaling(NamedTuple):
    """`kind` is a place in CURVES. Outside `shortest` to `longest`, the exponent is multiplied by exp(`drift`).

    `drift` may be None, and so may the `bend` of a power law, which then compiles much sooner.
    """

    level: Any
    exponent: Any
    bend: Any
    drift: Any
    pivot: Any
    shortest: Any
    longest: Any
    kind: Any


def log_size(curve: Scaling, km: Array) -> Array:
    """The log of the mean or SD at a distance."""

    def h(ratio: Array) -> Array:
        if curve.bend is None:
            return jnp.log(ratio)
        delta, beta = jnp.exp(curve.bend) / 10, (1 + curve.bend) / 2
        reach = jnp.where(curve.kind == 2, ratio - 1, 0)
        thesis = reach * decay(jnp.maximum(beta * reach, -_MAX_GROWTH))
        shifted = (1 + delta) * jnp.log((ratio + delta) / (1 + delta))
        return jnp.where(curve.kind == 0, jnp.log(ratio), jnp.where(curve.kind == 1, shifted, thesis))

    growth = h(km / curve.pivot)
    if curve.drift is not None:
        growth += jnp.expm1(curve.drift) * (growth - h(jnp.clip(km, curve.shortest, curve.longest) / curve.pivot))
    return curve.level + jnp.minimum(curve.exponent * growth, _MAX_GROWTH)


def size(curve: Scaling, km: Array) -> Array:
    """The mean or SD at a distance."""
    return jnp.exp(log_size(curve, km))
