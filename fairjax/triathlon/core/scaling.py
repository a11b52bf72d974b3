"""How a race's mean time, or its SD, grows with a leg's distance. Distances are in km and times in minutes.

With r = distance / pivot, the log of the size is `level + exponent * h(r)`, where h(1) = 0 and h'(1) = 1:

    power      h = log r
    shifted    h = (1 + delta) log((r + delta) / (1 + delta)),  with delta = exp(bend) / 10
    thesis     h = (1 - exp(-beta (r - 1))) / beta,             with beta = (1 + bend) / 2
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.triathlon.core.growth import decay

# A curve can grow exponentially. Past this its size is held, so that it stays finite in float32.
_MAX_GROWTH = 60.0


@jax.tree_util.register_static
@dataclass(frozen=True)
class Growth:
    """The shape of a curve. In a pytree it is part of the structure, and so is fixed at compilation.

    Attributes:
        name: What fits and files call it.
        function: From `(ratio, bend)` to h, element by element.
        bends: Whether `bend` is a parameter. If not, it is None.
        fingerprint: For a user's function, a hash of what it computes.
    """

    name: str
    function: Callable[[Array, Any], Array] = field(compare=False, repr=False)
    bends: bool = True
    fingerprint: str = ""


def _power(ratio: Array, _: None) -> Array:
    return jnp.log(ratio)


def _shifted(ratio: Array, bend: Array) -> Array:
    delta = jnp.exp(bend) / 10
    return (1 + delta) * jnp.log((ratio + delta) / (1 + delta))


def _thesis(ratio: Array, bend: Array) -> Array:
    return (ratio - 1) * decay(jnp.maximum((1 + bend) / 2 * (ratio - 1), -_MAX_GROWTH))


CURVES = {
    "power": Growth("power", _power, bends=False),
    "shifted": Growth("shifted", _shifted),
    "thesis": Growth("thesis", _thesis),
}


class Scaling(NamedTuple):
    """A curve with its parameters.

    Outside the distances `shortest` to `longest`, the exponent is multiplied by exp(`drift`), unless that is None.
    """

    level: Any
    exponent: Any
    bend: Any
    drift: Any
    pivot: Any
    shortest: Any
    longest: Any
    growth: Growth


def log_size(curve: Scaling, km: Array) -> Array:
    """Return the log of the mean or SD at a distance. All arguments broadcast."""
    growth = curve.growth.function(km / curve.pivot, curve.bend)
    if curve.drift is not None:
        inside = curve.growth.function(jnp.clip(km, curve.shortest, curve.longest) / curve.pivot, curve.bend)
        growth += jnp.expm1(curve.drift) * (growth - inside)
    return curve.level + jnp.minimum(curve.exponent * growth, _MAX_GROWTH)


def size(curve: Scaling, km: Array) -> Array:
    """The mean or SD at a distance."""
    return jnp.exp(log_size(curve, km))
