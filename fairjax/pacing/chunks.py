"""Running a program over any number of runners, in pieces of a few fixed sizes."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from fairjax import devices
from fairjax.inference import compilation
from fairjax.inference.padding import in_pieces
from fairjax.inference.threads import in_threads

# A tracker's few runners, and a piece that stays in a CPU's cache. An accelerator wants far more at once.
_FEW, _MANY, _ACCELERATOR = 16, 1024, 65_536


def in_blocks(runners: Any) -> list[Any]:
    """Runners in groups that are each worth a thread, for the host's work as well as the device's."""
    size = _MANY * min(1 + len(runners) // (4 * _MANY), 8) if devices.on_cpu() else _ACCELERATOR
    return np.split(runners, range(size, len(runners), size))


def over_mats(work: Callable[[int], Any], wanted: Any) -> list[Any]:
    """Return `work(mat)` for each mat in the mask `wanted` [mat].

    The first runs alone, so that the field's cached arrays are worked out once. The rest run side by side.
    """
    mats = np.flatnonzero(wanted).tolist()
    return [*map(work, mats[:1]), *in_threads(work, mats[1:])]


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
    count = jax.tree.leaves(each)[0].shape[-1]
    size = _FEW if count <= _FEW else many if devices.on_cpu() else most
    if count > size and not isinstance(jax.tree.leaves((shared, 0))[0], jax.Array):
        shared = compilation.to_device(shared, precision)
    return in_pieces(lambda piece: compilation.run(function, (), precision, *shared, *piece), each, size, axis=-1)
