"""The default handicap model, as it is really sampled: a normal mixed model on pseudo-times.

    log pseudo-time = intercept + runner + race + residual

The residual of a real time is taken to be Student's t with 4 degrees of freedom. That fit is found by EM, which turns
each time into a pseudo-time (Huber's pseudo-observation), and the normal model below approximates its posterior. To
sample the t model itself, pass the real times and put `dist.StudentT` in the last statement.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from fairjax.errors import InputError
from fairjax.handicap import HandicapFit
from fairjax.handicap.additive import INFLATION


def handicap(log_time: Array, runner: Array, race: Array, runners: int, races: int) -> None:
    """Model log times as the sum of a runner's effect and a race's.

    Args:
        log_time: The logs of the pseudo-times in seconds [result].
        runner, race: The number of each result's runner and race [result], from 0.
        runners, races: How many there are.
    """
    scale = log_time.std(ddof=1)
    intercept = numpyro.sample("intercept", dist.Normal(log_time.mean(), 2.5 * scale))
    sd_runner = numpyro.sample("sd_runner", dist.HalfNormal(scale))
    sd_race = numpyro.sample("sd_race", dist.HalfNormal(scale))
    sd_resid = numpyro.sample("sd_resid", dist.HalfNormal(scale))
    numpyro.deterministic("scale_day", sd_resid / jnp.sqrt(INFLATION))

    with numpyro.plate("runner", runners):
        runner_effect = numpyro.sample("runner_effect", dist.Normal(0, sd_runner))
    with numpyro.plate("race", races):
        race_effect = numpyro.sample("race_effect", dist.Normal(0, sd_race))
    mean = intercept + runner_effect[runner] + race_effect[race]
    with numpyro.plate("result", len(log_time)):
        numpyro.sample("log_time", dist.Normal(mean, sd_resid), obs=log_time)


def handicap_data(fit: HandicapFit) -> dict[str, Any]:
    """Return the arguments of `handicap` for the pseudo-times of a fit of the default model."""
    if not isinstance(fit, HandicapFit) or not fit.sampled:
        raise InputError('This needs a handicap fit with `model="default"`.')
    return {
        "log_time": np.log(fit.groups["observed_data"]["pseudo_time_s"].values),
        "runner": fit.results.runner,
        "race": fit.results.race,
        "runners": len(fit.coords["runner"]),
        "races": len(fit.coords["race"]),
    }
