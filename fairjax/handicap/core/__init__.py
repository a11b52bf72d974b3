"""The model of drifting form, as pure JAX functions for `jit`, `vmap` and `grad`."""

from fairjax.handicap.core import courses, kalman, propagation

__all__ = ["courses", "kalman", "propagation"]
