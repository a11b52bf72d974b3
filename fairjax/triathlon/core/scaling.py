"""How a race's mean time, or its SD, grows with a leg's distance. Distances are in km and times in minutes.

With r = distance / pivot, the log of the size is `level + exponent * h(r)`, where h(1) = 0 and h'(1) = 1:

    power      h = log r
    shifted    h = (1 + delta) log((r + delta) / (1 + delta)),  with delta = exp(bend) / 10
    thesis     h = (1 - exp(-beta (r - 1))) / beta,             with beta = (1 + bend) / 2

Given only NumPy arrays, these functions stay in NumPy.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax

from fairjax.triathlon.core.growth import decay, namespace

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
    function: Callable[[Any, Any], Any] = field(compare=False, repr=False)
    bends: bool = True
    fingerprint: str = ""


def _power(ratio: Any, _: None) -> Any:
    return namespace(ratio).log(ratio)


def _shifted(ratio: Any, bend: Any) -> Any:
    xp = namespace(ratio, bend)
    delta = xp.exp(bend) / 10
    return (1 + delta) * xp.log((ratio + delta) / (1 + delta))


def _thesis(ratio: Any, bend: Any) -> Any:
    return (ratio - 1) * decay(namespace(ratio, bend).maximum((1 + bend) / 2 * (ratio - 1), -_MAX_GROWTH))


CURVES = {
    "power": Growth("power", _power, bends=False),
    "shifted": Growth("shifted", _shifted),
    "thesis": Growth("thesis", _thesis),
}


class Scaling(NamedTuple):
    """A curve with its parameters.

    Its `exponent` is known from the distance `shortest` to `longest`. Outside them it is `below` and `above`.
    """

    level: Any
    exponent: Any
    bend: Any
    pivot: Any
    shortest: Any
    longest: Any
    below: Any
    above: Any
    growth: Growth


def log_size(curve: Scaling, km: Any) -> Any:
    """Return the log of the mean or SD at a distance. All arguments broadcast."""
    xp = namespace(km, curve.level)
    here, inside = (
        xp.asarray(curve.growth.function(each / curve.pivot, curve.bend))
        for each in (km, xp.clip(km, curve.shortest, curve.longest))
    )
    outside = xp.where(km < curve.shortest, curve.below, curve.above)
    return curve.level + xp.minimum(curve.exponent * inside + outside * (here - inside), _MAX_GROWTH)
