"""Arrays of any length as a few shapes that recur, so that compiled programs are used again."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from fairjax.inference.threads import in_threads


def bucket(size: int, least: int = 1) -> int:
    """Return the next size that recurs: a multiple of `least`, and less than an eighth larger where that allows."""
    step = max(least, 2 ** max(size.bit_length() - 4, 0))
    return -(-size // step) * step


def padded(array: NDArray[Any], least: int = 1, fill: float = 0) -> NDArray[Any]:
    """Return an array with its first axis filled out to a `bucket`."""
    more = np.full((bucket(len(array), least) - len(array), *array.shape[1:]), fill, array.dtype)
    return np.concatenate([array, more])


def piece(tree: Any, start: int, size: int, axis: int = 0) -> Any:
    """Return `size` items of each leaf from `start`. Past the end they are copies of the last, which are valid."""

    def take(leaf: NDArray[Any]) -> NDArray[Any]:
        if start + size > leaf.shape[axis]:
            return leaf.take(np.arange(start, start + size), axis, mode="clip")
        return leaf[(*[slice(None)] * (axis % leaf.ndim), slice(start, start + size))]

    return jax.tree.map(take, tree)


def map_pieces(work: Callable[[Any, range], Any], tree: Any, size: int, axis: int = 0) -> list[Any]:
    """Return `work(piece, the numbers of its real items)` for each piece of `size` items, run side by side."""
    count = jax.tree.leaves(tree)[0].shape[axis]

    def one(start: int) -> Any:
        return work(piece(tree, start, size, axis), range(start, min(start + size, count)))

    return in_threads(one, range(0, count, size))


def in_pieces(program: Callable[[Any], Any], tree: Any, size: int, axis: int = 0) -> Any:
    """Apply a program that takes exactly `size` items to any number, and join its results.

    The items lie along `axis` of every leaf of `tree`, and of every leaf that `program` returns.
    """
    done = map_pieces(lambda part, items: piece(program(part), 0, len(items), axis), tree, size, axis)
    return done[0] if len(done) == 1 else jax.tree.map(lambda *parts: np.concatenate(parts, axis), *done)
