"""The parts of a user's data that are compiled into a program, such as sizes and names, and those that are arrays."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

# The kinds of NumPy array that are passed as arguments, in order of preference. A model that computes with its integers
# in NumPy, or with all its data, needs those as constants.
TRACED_KINDS = ("fiub", "f", "")


@jax.tree_util.register_static
@dataclass(frozen=True)
class Constant:
    """A value that is part of a pytree's structure, and so is fixed at compilation. Only `identity` is compared."""

    value: Any = field(compare=False, repr=False)
    identity: Any


def as_arrays(data: Any) -> Any:
    """Return data with the lists of numbers, data frames and columns in its dicts as NumPy arrays."""
    if isinstance(data, Mapping):
        return {name: as_arrays(value) for name, value in data.items()}
    if isinstance(data, list) and all(isinstance(leaf, int | float | np.number) for leaf in jax.tree.leaves(data)):
        return np.asarray(data)
    return np.asarray(data) if hasattr(data, "__array__") and not isinstance(data, np.generic) else data


def frozen(data: Any, traced_kinds: str) -> Any:
    """Return data with every leaf as a `Constant`, except floats and the arrays whose kind is in `traced_kinds`."""

    def freeze(leaf: Any) -> Any:
        if not isinstance(leaf, float | np.floating | np.ndarray | jax.Array):
            return Constant(leaf, (type(leaf), leaf))
        if (array := np.asarray(leaf)).dtype.kind in traced_kinds:
            return array
        content = repr(array.tolist()).encode() if array.dtype.kind == "O" else array.tobytes()
        return Constant(leaf, (array.shape, array.dtype, hashlib.sha256(content).digest()))

    return jax.tree.map(freeze, data)


def restored(data: Any) -> Any:
    """Return the data that was `frozen`."""
    return jax.tree.map(
        lambda leaf: leaf.value if isinstance(leaf, Constant) else leaf,
        data,
        is_leaf=lambda leaf: isinstance(leaf, Constant),
    )
