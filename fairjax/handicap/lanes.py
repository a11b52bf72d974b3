"""Careers of any length, laid end to end in lanes of one length, so that one loop filters them all."""

from typing import Any, NamedTuple

import numpy as np

from fairjax import devices
from fairjax.arrays import Integers
from fairjax.inference.padding import bucket

# About how many rows a chunk has: on a CPU few enough to stay in its cache, and on an accelerator all of them.
_CHUNK_ROWS = 2**13, 2**23
_LEAST_LANES, _LEAST_STEPS = 32, 24


class Lanes(NamedTuple):
    """Each row's `position` [row] in a flattened array of this `shape`, which is (chunks, steps, lanes)."""

    position: Integers
    shape: tuple[int, int, int]

    def pack(self, values: Any) -> Any:
        """Turn `values` [row] into [chunk, step, lane], or [column, row] into [chunk, step, column, lane]."""
        if values.ndim > 1:
            return np.stack([self.pack(column) for column in values], axis=2)
        packed = np.zeros(np.prod(self.shape), values.dtype)
        packed[self.position] = values
        return packed.reshape(self.shape)

    def unpack(self, packed: Any) -> Any:
        """Turn an array [chunk, step, lane, ...] back into [row, ...]."""
        return np.asarray(packed).reshape(-1, *packed.shape[3:])[self.position]


def lay_out(runner: Integers, earlier: Integers, least: tuple[int, int, int] = (1, 1, 1)) -> Lanes:
    """Give each row a place, in one of a few shapes that recur.

    Args:
        runner: The number of each row's runner [row].
        earlier: How many of that runner's rows come before it [row].
        least: A shape to keep to, if the rows fit in it.
    """
    lengths = np.bincount(runner)
    order = np.argsort(-lengths, kind="stable")
    steps, ends = max(coarse(max(int(lengths.max()), _LEAST_STEPS)), least[1]), np.r_[0, np.cumsum(lengths[order])]
    # The longest careers go first, and each lane takes as many as it has room for.
    firsts = [0]
    while firsts[-1] < len(order):
        firsts.append(int(ends.searchsorted(ends[firsts[-1]] + steps, "right")) - 1)
    lane, start = np.empty((2, len(order)), np.int64)
    lane[order] = sorted_lane = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
    start[order] = ends[:-1] - ends[firsts][sorted_lane]

    used, most = len(firsts) - 1, max(coarse(_CHUNK_ROWS[not devices.on_cpu()] // steps), _LEAST_LANES)
    width = max(min(coarse(max(used, _LEAST_LANES)), most), least[2])
    chunk, within = np.divmod(lane, width)
    position = ((chunk * steps + start) * width + within)[runner] + earlier * width
    return Lanes(position, (max(bucket(-(-used // width)), least[0]), steps, width))


def coarse(size: int) -> int:
    """Return the next of 2, 3, 4, 6, 8, 12 and so on."""
    step = 2 ** max(int(size).bit_length() - 2, 0)
    return int(-(-size // step) * step)
