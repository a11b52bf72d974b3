"""Arithmetic that carries a small change apart from the large value that it changes, so that float32 keeps its digits.

A formula written with these functions works on plain arrays. Given an `Incremented`, its `by` is f(at + by) - f(at),
built from changes alone and exact for any size of change.
"""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp


@dataclass(frozen=True)
class Incremented:
    """The value `at + by`. Any other operand is a constant."""

    at: Any
    by: Any

    @property
    def now(self) -> Any:
        return self.at + self.by

    def __add__(self, other: Any) -> Incremented:
        if isinstance(other, Incremented):
            return Incremented(self.at + other.at, self.by + other.by)
        return Incremented(*jnp.broadcast_arrays(self.at + other, self.by))

    def __mul__(self, other: Any) -> Incremented:
        if isinstance(other, Incremented):
            return Incremented(self.at * other.at, self.by * other.now + self.at * other.by)
        return Incremented(self.at * other, self.by * other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Incremented:
        return Incremented(-self.at, -self.by)

    def __sub__(self, other: Any) -> Incremented:
        return self + -other

    def __rsub__(self, other: Any) -> Incremented:
        return -self + other

    def __truediv__(self, other: Any) -> Incremented:
        if isinstance(other, Incremented):
            return Incremented(ratio := self.at / other.at, (self.by - ratio * other.by) / other.now)
        return self * (1 / other)

    def __rtruediv__(self, other: Any) -> Incremented:
        return Incremented(other, 0) / self

    def __pow__(self, power: int) -> Incremented:
        return self if power == 1 else self * self ** (power - 1)

    def __getitem__(self, index: Any) -> Incremented:
        return Incremented(self.at[index], self.by[index])

    def sum(self, axis: int | None = None) -> Incremented:
        return Incremented(self.at.sum(axis), self.by.sum(axis))


def log(x: Any) -> Any:
    """The natural logarithm."""
    return Incremented(jnp.log(x.at), jnp.log1p(x.by / x.at)) if isinstance(x, Incremented) else jnp.log(x)


def product(matrix: Any, x: Any) -> Any:
    """A constant matrix times a vector."""
    if isinstance(x, Incremented):
        return Incremented(product(matrix, x.at), product(matrix, x.by))
    return jnp.matmul(matrix, x, precision="highest")


def unstack(x: Any) -> tuple[Any, ...]:
    """The parts along the first axis."""
    return (
        tuple(map(Incremented, jnp.unstack(x.at), jnp.unstack(x.by), strict=True))
        if isinstance(x, Incremented)
        else jnp.unstack(x)
    )
