"""Labelled arrays, in ArviZ's groups."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# The first axes of every variable that has draws.
DRAW = ("chain", "draw")


class Variable(NamedTuple):
    """An array and the names of its axes.

    Attributes:
        dims: A name for each axis, such as `("chain", "draw", "leg")`.
        values: The NumPy array, with as many axes as there are names.
    """

    dims: tuple[str, ...]
    values: NDArray[Any]


Groups = Mapping[str, Mapping[str, Variable]]
Dims = Mapping[str, Sequence[str]]


def labelled(
    arrays: Mapping[str, Any], leading: tuple[str, ...] = DRAW, dims: Dims | None = None
) -> dict[str, Variable]:
    """Name the axes of some arrays: first the `leading` ones, and then each array's `dims`, or else as ArviZ would."""
    variables = {}
    for name, values in arrays.items():
        own = (dims or {}).get(name, [f"{name}_dim_{axis}" for axis in range(np.ndim(values) - len(leading))])
        variables[name] = Variable((*leading, *own), np.asarray(values))
    return variables


def sample_stats(acceptance: NDArray[Any], diverging: NDArray[Any], part: str = "part") -> dict[str, Variable]:
    """Return the group that describes each transition. A third axis of `acceptance` is called `part`."""
    return {
        "acceptance_rate": Variable((*DRAW, part)[: acceptance.ndim], acceptance),
        "diverging": Variable(DRAW, diverging),
    }
