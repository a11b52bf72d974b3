"""All the random numbers that a compiled program needs, from a single call of the generator.

On a CPU each call of Threefry is a loop of its own, which takes a third of a second to compile and is slow on few
numbers.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def wrap_key(key_data: Array) -> Array:
    """Return the PRNG key with this data [..., 2]. Threefry gives the same bits on any layout of devices."""
    return jax.random.wrap_key_data(key_data, impl="threefry2x32")


def random_bits(key_data: Array, *shapes: tuple[int, ...]) -> list[Array]:
    """Return an array of random uint32 of each shape. One whose last axis has length 2 can be the data of new keys."""
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    bits = lax.optimization_barrier(jax.random.bits(wrap_key(key_data), (int(ends[-1]),), jnp.uint32))
    return [part.reshape(shape) for part, shape in zip(jnp.split(bits, ends[:-1]), shapes, strict=True)]


def uniform(bits: Array, dtype: Any) -> Array:
    """Return uniform numbers strictly between 0 and 1, with as many of the bits as the type can hold."""
    kept = min(jnp.finfo(dtype).nmant, 32)
    return ((bits >> (32 - kept)).astype(dtype) + 0.5) * 2.0**-kept


def normal(bits: Array, dtype: Any) -> Array:
    """Return standard normal numbers. They have seven digits, which are plenty and take half the time."""
    return (math.sqrt(2) * lax.erf_inv(2 * uniform(bits, jnp.float32) - 1)).astype(dtype)
