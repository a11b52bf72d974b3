"""A mixed model with crossed intercepts and slopes, as pure JAX functions for `jit`, `vmap` and `grad`."""

from fairjax.mixed.core import conditional, residuals
from fairjax.mixed.core.collapsed import collapsed_log_density, draw_shared, leave_one_out
from fairjax.mixed.core.elimination import Sums
from fairjax.mixed.core.joint import Data, Params, expected, log_density, simulate
from fairjax.mixed.core.priors import Covariances, Priors, Variances, constrain, covariances, log_prior, variances

__all__ = [
    "Covariances",
    "Data",
    "Params",
    "Priors",
    "Sums",
    "Variances",
    "collapsed_log_density",
    "conditional",
    "constrain",
    "covariances",
    "draw_shared",
    "expected",
    "leave_one_out",
    "log_density",
    "log_prior",
    "residuals",
    "simulate",
    "variances",
]
