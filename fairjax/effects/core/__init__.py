"""A Gaussian mixed model with crossed intercepts and slopes, as pure JAX functions for `jit`, `vmap` and `grad`."""

from fairjax.effects.core import athletes
from fairjax.effects.core.collapsed import Sums, collapsed_log_density, draw_shared
from fairjax.effects.core.joint import Data, Params, expected, log_density, simulate
from fairjax.effects.core.leave_one_out import Basis, leave_one_out
from fairjax.effects.core.priors import Priors, Variances, constrain, log_prior, variances

__all__ = [
    "Basis",
    "Data",
    "Params",
    "Priors",
    "Sums",
    "Variances",
    "athletes",
    "collapsed_log_density",
    "constrain",
    "draw_shared",
    "expected",
    "leave_one_out",
    "log_density",
    "log_prior",
    "simulate",
    "variances",
]
