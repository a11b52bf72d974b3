"""The default handicap model, in which each runner's form drifts and a day can be far slower than form.

log time = race + covariates + the runner's level, slow drift, quick drift and leanings + residual
race = the regression on distance and climb + event + day
"""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array, lax

from fairjax.errors import InputError
from fairjax.handicap import HandicapFit, terms


def handicap(
    log_time: Array,
    prior_mean: Array,
    weight: Array,
    covariates: Array,
    decay: Mapping[str, Array],
    loading: Mapping[str, Array],
    race: Array,
    courses: Array,
    event: Array,
    unmeasured: Array,
    medians: Mapping[str, float],
) -> None:
    """Model a club's log times by each runner's drifting form and each race's difficulty.

    The results must be in order of runner and then of date.

    Args:
        log_time: The logs of the times in seconds [result].
        prior_mean: What the prior expects of each, from its course and its runner's sex and age [result].
        weight: The inverse square of the multiple of the residual's scale that each has, or 0 to ignore it [result].
        covariates: Sex, age and so on, each times its coefficient's prior SD [result, covariate].
        decay: For each part of form, under the name of its SD, its correlation with the result before [result]. That
            is 0 at a runner's first result, and otherwise 1 for a part that never changes.
        loading: How much each part counts in each result [result].
        race: The number of each result's race [result], from 0.
        courses: The columns of the races' regression, each times its coefficient's prior SD [race, coefficient].
        event: The number of each race's event [race], from 0.
        unmeasured: The variance that each event has for lacking a distance [event].
        medians: The prior median of each SD.
    """
    sd = {name: numpyro.sample(name, dist.LogNormal(jnp.log(median), 0.67)) for name, median in medians.items()}

    def standard(name: str, size: int) -> Array:
        with numpyro.plate(name, size):
            return numpyro.sample(f"{name}_z", dist.Normal())

    def follow(last: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        correlation, noise = step
        return (correlation * last + jnp.sqrt(1 - correlation**2) * noise,) * 2

    with numpyro.plate("events", len(unmeasured)):
        events = numpyro.sample("event", dist.Normal(0, jnp.sqrt(sd["sd_event"] ** 2 + unmeasured)))
    expected = courses @ standard("course", courses.shape[1]) + events[event]
    with numpyro.plate("races", len(event)):
        races = numpyro.sample("race", dist.Normal(expected, sd["sd_race"]))
    mean = prior_mean + races[race] + covariates @ standard("covariate", covariates.shape[1])
    for name in decay:
        # A part of form is an Ornstein-Uhlenbeck process, seen on the days that the runner raced.
        noise = standard(name.removeprefix("sd_"), len(log_time))
        mean += sd[name] * loading[name] * lax.scan(follow, jnp.zeros(()), (decay[name], noise))[1]
    numpyro.deterministic("expected", mean)

    # Each day has its own width. A wide day is a slow one too, so the residual is a noncentral t.
    nu = numpyro.deterministic("nu", 1 + numpyro.sample("nu_less_1", dist.Gamma(2, 1 / terms.SHAPE_SCALES[0])))
    skew = numpyro.sample("skew", dist.HalfNormal(terms.SHAPE_SCALES[1]))
    width = sd["scale_day"] / jnp.sqrt(jnp.where(weight > 0, weight, 1) * (1 + skew**2 / (2 * nu)))
    with numpyro.plate("result", len(log_time)):
        day = numpyro.sample("precision", dist.Gamma(nu / 2, nu / 2)) ** -0.5
        numpyro.sample(
            "log_time", dist.Normal(mean + width * skew * (day - 1), width * day).mask(weight > 0), obs=log_time
        )


def handicap_data(fit: HandicapFit) -> dict[str, Any]:
    """Return the keyword arguments with which `handicap` models the same results as a fit.

    Args:
        fit: A result of `fairjax.handicap.fit` with the default model.
    """
    if not isinstance(fit, HandicapFit) or not fit.sampled:
        raise InputError('This needs a handicap fit with `model="default"`.')
    design = fit.design
    order, parts = np.lexsort((design.order[0], design.runner)), design.dynamics(design.order[1], design.run.course)
    decay, loading = (dict(zip(design.components, each[:, order], strict=True)) for each in parts)
    courses = design.courses()
    return {
        "log_time": design.log_times[order],
        "prior_mean": design.prior_means[order],
        "weight": design.weight[order],
        "covariates": design.covariates[1].T[order],
        "decay": decay,
        "loading": loading,
        "race": design.race[order],
        "courses": courses.columns[: len(design.races)],
        "event": design.events[0],
        "unmeasured": courses.unmeasured[: len(design.events[1])],
        "medians": dict(zip(design.names[:-2], design.priors.scale.tolist(), strict=True)),
    }
