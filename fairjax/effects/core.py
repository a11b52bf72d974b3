"""The shoe study's model as pure JAX functions for `jit`, `vmap` and `grad`. It is a mixed model."""

from fairjax.mixed.core import *  # noqa: F403
from fairjax.mixed.core import __all__ as __all__
