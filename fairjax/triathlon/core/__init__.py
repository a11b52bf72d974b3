"""The triathlon model as pure JAX functions. The thesis's is in minutes and miles.

The hierarchical one, in `race`, `scaling`, `resizing` and `hierarchy`, is in minutes and km.

Everything here works under `jit`, `vmap` and `grad`, in the precision of its arguments.
"""

from fairjax.triathlon.core import hierarchy, lognormal, race, resizing, scaling
from fairjax.triathlon.core.growth import growth_curve
from fairjax.triathlon.core.priors import THESIS_PRIORS, Gamma, Normal, Priors
from fairjax.triathlon.core.solver import Solution, distance_for, match_leg, match_level, match_total
from fairjax.triathlon.core.thesis import (
    Data,
    Leg,
    Params,
    log_density,
    log_likelihood,
    log_prior,
    mean_time,
    sample_prior,
    sd_time,
    simulate,
)

__all__ = [
    "THESIS_PRIORS",
    "Data",
    "Gamma",
    "Leg",
    "Normal",
    "Params",
    "Priors",
    "Solution",
    "distance_for",
    "growth_curve",
    "hierarchy",
    "log_density",
    "log_likelihood",
    "log_prior",
    "lognormal",
    "match_leg",
    "match_level",
    "match_total",
    "mean_time",
    "race",
    "resizing",
    "sample_prior",
    "scaling",
    "sd_time",
    "simulate",
]
