"""The default model of a treatment's effect, in log time or in seconds.

log time = intercept + A[athlete] + C[course] + R[race day] + covariates
           + (effect + a[athlete] + c[course]) * treated
           + (trend + t[athlete]) * (date - the athlete's mean date) + cohort * that mean date + residual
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
    trends: Mapping[str, Array] | None = None,
    residuals: str = "normal",
    spread: float | None = None,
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
        trends: Under `trend`, the years from the athlete's mean date, and under `cohort`, that date [result].
        residuals: `normal`, `student` or `skewed`.
        spread: The SD within courses as a share of the response's, if the slopes' priors scale with that.
    """
    response = jnp.log(seconds) if log else seconds
    scale = prior_scale * response.std(ddof=1)

    def fixed(name: str, mean: Any, sd: Any) -> Array:
        return numpyro.deterministic(name, mean + sd * numpyro.sample(f"{name}_z", dist.Normal()))

    def random(name: str, level: Array, sd_prior: dist.Distribution) -> Any:
        if name not in levels:
            return 0.0
        sd = numpyro.sample(f"sd_{name}", sd_prior)
        with numpyro.plate(name, levels[name]):
            return sd * numpyro.sample(f"{name}_z", dist.Normal())[level]

    mean = fixed("intercept", response.mean(), 2.5 * scale)
    for name, level in {"athlete": athlete, "course": course, "race": race}.items():
        mean += random(name, level, dist.HalfNormal(scale))
    slope = fixed("effect", 0.0, 2.5 * scale)
    varies = dist.Exponential(10 / (spread * scale)) if spread else dist.HalfNormal(scale / 2)
    slope += random("athlete_slope", athlete, varies) + random("course_slope", course, varies)
    mean += slope * treated
    if covariates.shape[1]:
        with numpyro.plate("covariate", covariates.shape[1]):
            coefficient = fixed("coefficient", 0.0, 2.5 * scale / (2 * covariates.std(axis=0)))
        mean += (covariates - covariates.mean(axis=0)) @ coefficient
    for name, years in (trends or {}).items():
        mean += fixed(name, 0.0, 2.5 * scale / (2 * years.std())) * (years - years.mean())
        if name == "trend":
            mean += random("athlete_trend", athlete, dist.HalfNormal((spread or 1) * scale / (8 * years.std()))) * years

    width = numpyro.sample("sd_resid", dist.HalfNormal(scale))
    if residuals != "normal":
        # Each day has its own width. With a skew, a wide day is a slow one too, and the residual is a noncentral t.
        nu = numpyro.deterministic("nu", 1 + numpyro.sample("nu_less_1", dist.Gamma(2, 0.1)))
        skew = numpyro.sample("skew", dist.HalfNormal(2)) if residuals == "skewed" else 0.0
        with numpyro.plate("result", len(seconds)):
            day = numpyro.sample("precision", dist.Gamma(nu / 2, nu / 2)) ** -0.5
        width /= jnp.sqrt(1 + skew**2 / (2 * nu))
        mean, width = mean + width * skew * (day - 1), width * day
    with numpyro.plate("result", len(seconds)):
        numpyro.sample("seconds", (dist.LogNormal if log else dist.Normal)(mean, width), obs=seconds)


def shoes_data(fit: EffectsFit) -> dict[str, Any]:
    """Return the keyword arguments with which `shoes` has the same rows, terms and priors as a fit.

    Args:
        fit: A result of `fairjax.effects.fit` with the model `default`, `log` or `additive`. It must have one treatment
            that is yes or no, and no formula.
    """
    if not isinstance(fit, EffectsFit) or fit.design.model.kind != "default":
        raise InputError('This needs one fit of an effect, with `model="default"`, `"log"` or `"additive"`.')
    design, rows = fit.design, fit.design.observed
    if design.columns.formula or rows.continuous.any() or len(rows.continuous) > 1:
        raise InputError("This needs a fit of one treatment that is yes or no, without a formula.")
    dated = dict(zip(("trend", "cohort"), design.trends(rows), strict=True)) if "trend" in design.terms else {}
    return {
        "seconds": rows.seconds,
        "treated": rows.treated,
        **rows.codes,
        "covariates": rows.covariates,
        "levels": {term: len(rows.labels[term.partition("_")[0]]) for term in design.terms if term != "trend"},
        "log": design.model.log,
        "prior_scale": float(design.prior_scale),
        "trends": {name: dated[name] for name in design.adjustments.trends},
        "residuals": design.residuals,
        "spread": design.spread,
    }
