"""The triathlon model of Curtis (2004), in minutes and miles. Its legs are independent.

log(time + alpha) ~ Normal(mu(d), sigma2)
mu(d) = tau1 + (tau2 - tau1) (1 - exp(-beta (d - d1))) / (1 - exp(-beta (d2 - d1)))
"""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions.transforms import AffineTransform

from fairjax.errors import InputError
from fairjax.inference import Fit


def thesis(miles: Array, minutes: Array, knots: Array, priors: Mapping[str, tuple[Array, Array]]) -> None:
    """Model each leg's times as a shifted lognormal whose location grows with distance.

    Args:
        miles: The distances [result, leg].
        minutes: The times [result, leg].
        knots: The distances d1 and d2 [2, leg], at which the curve equals tau1 and tau2.
        priors: For each parameter, its gamma prior's shape and rate [leg]; for beta, its normal prior's mean and SD.
    """
    legs = numpyro.plate("leg", miles.shape[1], dim=-1)
    with legs:
        tau1 = numpyro.sample("tau1", dist.Gamma(*priors["tau1"]))
        tau2 = numpyro.sample("tau2", dist.Gamma(*priors["tau2"]))
        sigma2 = numpyro.sample("sigma2", dist.Gamma(*priors["sigma2"]))
        alpha = numpyro.sample("alpha", dist.Gamma(*priors["alpha"]))
        # Samplers start between -2 and 2, where beta itself would overflow the exponential.
        mean, sd = priors["beta"]
        beta = numpyro.deterministic("beta", mean + sd * numpyro.sample("beta_z", dist.Normal()))

    d1, d2 = knots
    mu = tau1 + (tau2 - tau1) * jnp.expm1(-beta * (miles - d1)) / jnp.expm1(-beta * (d2 - d1))
    times = dist.TransformedDistribution(dist.LogNormal(mu, jnp.sqrt(sigma2)), AffineTransform(-alpha, 1))
    with legs, numpyro.plate("result", len(miles), dim=-2):
        numpyro.sample("minutes", times, obs=minutes)


def thesis_data(fit: Fit) -> dict[str, Any]:
    """Return the keyword arguments with which `thesis` has the same times and priors as a fit.

    Each leg's times are sorted separately, so a row is not one athlete.

    Args:
        fit: A result of `fairjax.triathlon.fit` with `model="thesis"`.
    """
    if fit.model.name != "thesis":
        raise InputError('This needs a triathlon fit with `model="thesis"`.')
    rows, priors = fit.data.rows, fit.data.times.priors._asdict()
    knots = priors.pop("knots")
    pairs = {name: tuple(prior) for name, prior in priors.items()}
    return {"miles": rows.miles.T, "minutes": rows.minutes.T, "knots": knots.T, "priors": pairs}
