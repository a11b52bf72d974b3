"""The default model of a treatment's effect, in seconds or in their log.

time = intercept + A[athlete] + C[course] + R[race day] + covariates
       + (effect + a[athlete] + c[course]) * treated + residual
"""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

from fairjax.effects import EffectsFit
from fairjax.errors import InputError


def shoes(
    seconds: Array,
    treated: Array,
    athlete: Array,
    course: Array,
    race: Array,
    covariates: Array,
    levels: Mapping[str, int],
    log: bool = False,
    prior_scale: float = 1.0,
) -> None:
    """Model times by crossed random intercepts and slopes, with priors that scale with the times' SD.

    Args:
        seconds: The times [result].
        treated: 1 with the treatment and 0 without [result].
        athlete, course, race: The number of each result's athlete, course and race day [result], from 0.
        covariates: The values to adjust for [result, covariate].
        levels: The number of levels of each random term. A term that is not named is left out.
        log: Whether the model is of the log of the time.
        prior_scale: It multiplies the scale of every prior.
    """
    response = jnp.log(seconds) if log else seconds
    scale = prior_scale * response.std(ddof=1)

    def fixed(name: str, mean: Any, sd: Any) -> Array:
        return numpyro.deterministic(name, mean + sd * numpyro.sample(f"{name}_z", dist.Normal()))

    def random(name: str, level: Array, sd_scale: Array) -> Any:
        if name not in levels:
            return 0.0
        sd = numpyro.sample(f"sd_{name}", dist.HalfNormal(sd_scale))
        with numpyro.plate(name, levels[name]):
            return sd * numpyro.sample(f"{name}_z", dist.Normal())[level]

    mean = fixed("intercept", response.mean(), 2.5 * scale)
    mean += random("athlete", athlete, scale) + random("course", course, scale) + random("race", race, scale)
    slope = fixed("effect", 0.0, 2.5 * scale)
    slope += random("athlete_slope", athlete, scale / 2) + random("course_slope", course, scale / 2)
    if covariates.shape[1]:
        with numpyro.plate("covariate", covariates.shape[1]):
            coefficient = fixed("coefficient", 0.0, 2.5 * scale / (2 * covariates.std(axis=0)))
        mean += (covariates - covariates.mean(axis=0)) @ coefficient

    sd_resid = numpyro.sample("sd_resid", dist.HalfNormal(scale))
    family = dist.LogNormal if log else dist.Normal
    with numpyro.plate("result", len(seconds)):
        numpyro.sample("seconds", family(mean + slope * treated, sd_resid), obs=seconds)


def shoes_data(fit: EffectsFit) -> dict[str, Any]:
    """Return the arguments of `shoes` for the rows, terms and priors of a fit of the `default` or the `log` model."""
    if not isinstance(fit, EffectsFit) or fit.design.model.kind != "default":
        raise InputError('This needs one fit of an effect, with `model="default"` or `model="log"`.')
    design, rows = fit.design, fit.design.observed
    return {
        "seconds": rows.seconds,
        "treated": rows.treated,
        **rows.codes,
        "covariates": rows.covariates,
        "levels": {term: len(rows.labels[term.removesuffix("_slope")]) for term in design.terms},
        "log": design.model.log,
        "prior_scale": float(design.prior_scale),
    }
