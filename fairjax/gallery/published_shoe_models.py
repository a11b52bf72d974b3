"""The models m1 to m5 of the Bayesian re-analysis of the Vaporfly study, in minutes.

    time = alpha + (beta + b_runner + b_course) z + A + C + residual

A normal's second argument is its variance here. Each term has its own tau ~ Gamma(0.1, 0.1) and m ~ N(0, 100).

          alpha         beta          A, C          b_runner, b_course
    m1    N(m, 1/tau)   N(m, 1/tau)   N(m, 1/tau)   N(m, 1/tau)
    m2    N(0, 1/tau)   N(m, 1/tau)   N(0, 1/tau)   N(m, 1/tau)
    m3    N(0, 1/tau)   N(0, 1/tau)   N(0, 1/tau)   N(0, 1/tau)
    m4    N(0, 1000)    N(0, 1000)    N(0, 1/tau)   N(0, 1/tau)
    m5    N(0, 1000)    N(0, 1000)    N(0, 1000)    N(0, 1000)
"""

from typing import Any

import numpyro
import numpyro.distributions as dist
from jax import Array

from fairjax.effects import EffectsFit
from fairjax.errors import InputError

TERMS = ("alpha", "beta", "runner", "course", "runner_slope", "course_slope")
# The terms whose prior mean is estimated, and those whose prior variance is fixed at 1000.
OWN_MEAN = {"m1": TERMS, "m2": ("beta", "runner_slope", "course_slope"), "m3": (), "m4": (), "m5": ()}
FIXED_VARIANCE = {"m1": (), "m2": (), "m3": (), "m4": ("alpha", "beta"), "m5": TERMS}


def published_shoes(
    minutes: Array, treated: Array, runner: Array, course: Array, runners: int, courses: int, model: str = "m4"
) -> None:
    """Model marathon times by crossed intercepts and slopes, with the shoe standardised as z.

    Args:
        minutes: The times [result].
        treated: 1 with the shoe and 0 without [result].
        runner, course: The number of each result's runner and course [result], from 0.
        runners, courses: How many there are.
        model: One of `m1` to `m5`.
    """

    def prior(name: str) -> tuple[Any, Any]:
        """Return the mean and the SD of a term's normal prior."""
        mean = numpyro.sample(f"m_{name}", dist.Normal(0, 10)) if name in OWN_MEAN[model] else 0.0
        tau = 1 / 1000 if name in FIXED_VARIANCE[model] else numpyro.sample(f"tau_{name}", dist.Gamma(0.1, 0.1))
        return mean, tau**-0.5

    def random(name: str, level: Array, levels: int) -> Array:
        mean, sd = prior(name)
        with numpyro.plate(name, levels):
            return mean + sd * numpyro.sample(f"{name}_z", dist.Normal())[level]

    alpha = numpyro.sample("alpha", dist.Normal(*prior("alpha")))
    beta = numpyro.sample("beta", dist.Normal(*prior("beta")))
    level = alpha + random("runner", runner, runners) + random("course", course, courses)
    slope = beta + random("runner_slope", runner, runners) + random("course_slope", course, courses)
    tau_resid = numpyro.sample("tau_resid", dist.Gamma(0.1, 0.1))

    z = (treated - treated.mean()) / treated.std(ddof=1)
    with numpyro.plate("result", len(minutes)):
        numpyro.sample("minutes", dist.Normal(level + slope * z, tau_resid**-0.5), obs=minutes)


def published_shoes_data(fit: EffectsFit) -> dict[str, Any]:
    """Return the keyword arguments with which `published_shoes` has the same rows and model as a fit.

    Args:
        fit: A result of `fairjax.effects.fit` with one of the models `m1` to `m5`.
    """
    if not isinstance(fit, EffectsFit) or fit.design.model.kind != "published":
        raise InputError('This needs one fit of an effect, with `model="m1"` to `model="m5"`.')
    if fit.design.prior_scale != 1 or not fit.design.has_slopes:
        raise InputError("This needs a fit of the model as it was published, without `prior_scale` or `slopes=False`.")
    rows = fit.design.observed
    return {
        "minutes": rows.seconds / 60,
        "treated": rows.treated.astype(float),
        "runner": rows.codes["athlete"],
        "course": rows.codes["course"],
        "runners": len(rows.labels["athlete"]),
        "courses": len(rows.labels["course"]),
        "model": fit.spec["model"],
    }
