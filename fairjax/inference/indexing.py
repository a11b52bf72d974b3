"""Indices in a user's data that lie past the end of what they index. JAX would silently read the last element."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jax.extend import core

from fairjax.errors import InputError

# The operations that bring indices to a `gather` unchanged, and the operand that holds them. `select_n` is there to
# wrap negative ones around; `jnp.where` is a function of its own, and is not followed.
_CARRIERS = {"convert_element_type": 0, "broadcast_in_dim": 0, "reshape": 0, "select_n": 1}


def check_indices(traced: core.Jaxpr, arguments: Sequence[Any]) -> bool:
    """Refuse integer arrays among a function's arguments or constants that index past an axis, as in `effect[group]`.

    Indices that the function computes are not followed. Returns whether any array was used as an index.
    """
    uses = list(_uses(traced, arguments))
    for indices, size in uses:
        if indices.size and not -size <= indices.min() <= indices.max() < size:
            raise InputError(
                f"The model indexes an axis of length {size} with numbers from {indices.min()} to {indices.max()}. "
                f"Number the groups from 0 to {size - 1}, or give them in a table's column as text or categories."
            )
    return bool(uses)


def _uses(traced: core.Jaxpr, arguments: Sequence[Any]) -> Iterator[tuple[Any, int]]:
    """Yield each integer array that indexes one axis, with that axis's length."""
    given = zip([*traced.constvars, *traced.invars], [*traced.consts, *arguments], strict=True)
    integers = {name: np.asarray(value) for name, value in given if str(getattr(value, "dtype", "")).startswith("int")}
    for equation in traced.eqns:
        operands = [None if isinstance(atom, core.Literal) else integers.get(atom) for atom in equation.invars]
        name, params = equation.primitive.name, equation.params
        if name in _CARRIERS and (carried := operands[_CARRIERS[name]]) is not None:
            integers[equation.outvars[0]] = carried
        elif name == "gather" and operands[1] is not None and params["mode"].name == "PROMISE_IN_BOUNDS":
            axis, *others = params["dimension_numbers"].start_index_map
            if not others:
                indexed: Any = equation.invars[0].aval
                yield operands[1], indexed.shape[axis]
