"""A Gaussian mixed model with crossed intercepts and slopes, as pure JAX functions for `jit`, `vmap` and `grad`."""

from fairjax.mixed.core import athletes
from fairjax.mixed.core.collapsed import Sums, collapsed_log_density, draw_shared
from fairjax.mixed.core.joint import Data, Params, expected, log_density, simulate
from fairjax.mixed.core.leave_one_out import Basis, leave_one_out
from fairjax.mixed.core.priors import Priors, Variances, constrain, log_prior, variances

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
