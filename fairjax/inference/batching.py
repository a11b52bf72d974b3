"""Many fits of one model, in as few vmapped calls as their shapes and the device allow."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from fairjax import devices
from fairjax.inference import driver
from fairjax.inference.options import DefaultChains, Options
from fairjax.inference.padding import map_pieces
from fairjax.inference.problem import Problem
from fairjax.inference.target import Target

# Each of many fits has this many chains by default.
CHAINS = DefaultChains(8)
# The most fits in one call on a CPU and on an accelerator, and the most bytes of their data.
_CPU_FITS, _ACCELERATOR_FITS = 16, 256
_CPU_BYTES, _ACCELERATOR_BYTES = 2**27, 2**31


def fits_in_a_call(data: Any) -> int:
    """Return the most fits with data like this that share a call. It is a power of two, so that programs recur."""
    fits, room = (_CPU_FITS, _CPU_BYTES) if devices.on_cpu() else (_ACCELERATOR_FITS, _ACCELERATOR_BYTES)
    size = sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(data))
    return min(fits, 2 ** (max(room // max(size, 1), 1).bit_length() - 1))


def run_batch(
    target: Target,
    data: Sequence[Any],
    seeds: Sequence[int],
    options: Options,
    metropolis: bool = True,
    fill_to: int = 1,
) -> list[driver.Run]:
    """Return a run for each data set and seed, in order. Data sets of the same shapes share a program.

    Args:
        target, data, seeds, options: The model, each fit's data and seed, and how to sample.
        metropolis: Whether a collapsed model tries independence Metropolis before the back end.
        fill_to: A call's fits are filled out with copies to a power of two, and to at least this many if they fit.
    """
    alike: dict[Any, list[int]] = {}
    for index, each in enumerate(data):
        leaves, structure = jax.tree.flatten(each)
        alike.setdefault((structure, *map(np.shape, leaves)), []).append(index)

    def work(members: Any, real: range) -> list[tuple[int, driver.Run]]:
        problem = Problem.of(target, [data[index] for index in members], options.precision)
        runs = driver.run_many(problem, options, [seeds[index] for index in members[: len(real)]], metropolis)
        return list(zip(members.tolist(), runs, strict=False))

    done: dict[int, driver.Run] = {}
    for members in alike.values():
        size = min(fits_in_a_call(data[members[0]]), max(2 ** (len(members) - 1).bit_length(), fill_to))
        for pairs in map_pieces(work, np.array(members), size):
            done.update(pairs)
    return [done[index] for index in range(len(data))]
