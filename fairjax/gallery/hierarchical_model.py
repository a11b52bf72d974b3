"""The hierarchical triathlon model of one summary of each race, such as each leg's log SD in minutes.

    value = level + exponent h(distance) + coefficients . covariates + departure(length)
            + series effect + event effect + race effect + noise

Each effect has a part that a race's legs share, and a part for each leg. The four summaries are fitted apart.
"""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from fairjax.errors import InputError, require_choice
from fairjax.inference import Fit
from fairjax.triathlon.hierarchical.summaries import PARTS


def hierarchical(
    value: Array,
    noise: Array,
    ratio: Array,
    minutes: Array,
    near: Array,
    knot_minutes: Array,
    covariates: Array,
    event: Array,
    series: Array,
    counts: tuple[int, int],
    priors: Mapping[str, tuple[Array, Array]],
    curve: Callable[[Array, Array], Array] | None = None,
) -> None:
    """Model how one summary of a triathlon's times, such as each leg's log SD, varies over races and distances.

    Args:
        value: The summaries [race, leg].
        noise: The covariance of their sampling error [race, leg, leg].
        ratio: Each distance over its leg's pivot [race, leg].
        minutes: The mean total time of each race's series on its course [race].
        near: The weights [race, knot] that interpolate the departure to each race's length.
        knot_minutes: The mean total time at each knot [knot].
        covariates: The centred covariates [race, covariate].
        event, series: The number of each race's event and series [race], from 0.
        counts: The numbers of events and of series. A single series has no effect.
        priors: The mean and the SD of each parameter's normal prior, on its unconstrained scale.
        curve: The growth curve h(ratio, bend). Without one it is the power law.
    """
    races, legs = value.shape

    def standard(name: str, *shape: int) -> Array:
        return numpyro.sample(f"{name}_z", dist.Normal().expand(shape).to_event())

    def parameter(name: str, constrain: Callable[[Array], Array] = lambda free: free) -> Array:
        mean, sd = priors[name]
        return numpyro.deterministic(name, constrain(mean + sd * standard(name, *jnp.shape(mean))))

    def effects(z: Array, shared: Array, own: Array) -> Array:
        """Return effects [..., leg] from standard normals [..., 1 + leg], given the SDs of their two parts."""
        return shared * z[..., :1] + own * z[..., 1:]

    def widening(short: Array, minutes: Array) -> Array:
        return jnp.hypot(1, short / minutes[:, None])

    growth = curve(ratio, parameter("bend")) if curve else jnp.log(ratio)
    expected = parameter("level") + parameter("exponent") * growth
    if covariates.shape[1]:
        expected += covariates @ parameter("coefficient").T
    field_short = parameter("field_short", jnp.exp)
    scale = parameter("departure_scale", jnp.exp) * widening(field_short, knot_minutes) / jnp.sqrt(2)
    expected += near @ effects(standard("departures", near.shape[1], 1 + legs), scale, scale)

    shared, own = (parameter(name, jnp.exp) for name in ("series_field", "series_scatter"))
    if counts[1] > 1:
        expected += effects(
            standard("series", counts[1], 1 + legs)[series], shared * widening(field_short, minutes), own
        )

    # An event's years are alike, and short races differ more.
    alike = parameter("event", jax.nn.sigmoid)
    z = jnp.sqrt(alike) * standard("events", counts[0], 1 + legs)[event]
    z += jnp.sqrt(1 - alike) * standard("races", races, 1 + legs)
    z *= widening(parameter("short", jnp.exp), minutes)
    expected += effects(z, parameter("field", jnp.exp), parameter("scatter", jnp.exp))

    with numpyro.plate("race", races):
        numpyro.sample("value", dist.MultivariateNormal(expected, noise), obs=value)


def hierarchical_data(fit: Fit, part: str = "sd") -> dict[str, Any]:
    """Return the arguments of `hierarchical` for a fit's races, priors, covariates and curve.

    Args:
        fit: A result of `fairjax.triathlon.fit` with the hierarchical model. It must not have taken the reference as
            its prior, so it needs 30 races or more, or `reference=False`.
        part: The summary of each race to model: `mean`, `sd`, `shape` or `link`. Its parameters stand in the fit's
            summary under `PART_NAME`.
    """
    require_choice("part", part, PARTS)
    if fit.model.name != "hierarchical":
        raise InputError("This needs a hierarchical fit of a population: 30 races or more, or `reference=False`.")
    design, prior, _ = jax.tree.map(lambda leaf: leaf[PARTS.index(part)], fit.data)
    real = design.finishers > 0
    event = design.event[real]
    group = design.group[event]
    columns = {"level": 0, "exponent": 1, "coefficient": slice(2, None)}
    fixed = {name: (design.prior_mean[:, column], design.prior_sd[:, column]) for name, column in columns.items()}
    return {
        "value": design.value[real],
        "noise": np.linalg.inv(design.whitening.T @ design.whitening) / design.finishers[real, None, None],
        "ratio": design.ratio[group],
        "minutes": design.minutes[group],
        "near": design.near[group],
        "knot_minutes": design.knot_minutes,
        "covariates": design.covariates[real],
        "event": event,
        "series": design.series[group],
        "counts": (int(event.max()) + 1, int(design.series.max()) + 1),
        "priors": {name: tuple(moments) for name, moments in prior.items()} | fixed,
        "curve": design.growth.function if design.growth.bends else None,
    }
