"""Running a program over any number of runners, in pieces of a few fixed sizes."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from fairjax import devices
from fairjax.inference import compilation
from fairjax.inference.threads import in_threads

# A tracker's few runners, and a piece that stays in a CPU's cache. An accelerator wants far more at once.
_FEW, _MANY, _ACCELERATOR = 16, 1024, 65_536


def in_blocks(runners: Any) -> list[Any]:
    """Runners in groups that are each worth a thread, for the host's work as well as the device's."""
    size = _MANY * min(1 + len(runners) // (4 * _MANY), 8) if devices.on_cpu() else _ACCELERATOR
    return np.split(runners, range(size, len(runners), size))


def over_runners(
    function: Callable[..., Any],
    shared: tuple[Any, ...],
    each: tuple[Any, ...],
    precision: str = "float32",
    many: int = _MANY,
    most: int = _ACCELERATOR,
) -> Any:
    """`function(*shared, *each)`, where the runners lie along the last axis of all that is in `each` and comes back.

    A piece has `many` runners on a CPU, and `most` on an accelerator.
    """
    leaves, structure = jax.tree.flatten(each)
    count = leaves[0].shape[-1]
    size = _FEW if count <= _FEW else many if devices.on_cpu() else most

    def piece(start: int) -> Any:
        # The last is filled out with copies of a runner, which are valid inputs.
        whole = start + size <= count
        chosen = slice(start, start + size) if whole else np.minimum(np.arange(start, start + size), count - 1)
        return jax.tree.unflatten(structure, [leaf[..., chosen] for leaf in leaves])

    first = piece(0)
    if count <= size:
        return jax.tree.map(lambda leaf: leaf[..., :count], compilation.run(function, (), precision, *shared, *first))
    if not isinstance(jax.tree.leaves((shared, 0))[0], jax.Array):
        shared = compilation.placed(shared, precision)
    program = compilation.compiled(function, (), precision, *shared, *first)
    done = in_threads(lambda start: program(*shared, *piece(start)), range(0, count, size))
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1)[..., :count], *done)
