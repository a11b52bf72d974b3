"""The thesis posterior as the samplers see it: straightened, and as a change from a nearby point.

The data fix the mean and spread of the times far better than alpha, so tau1, tau2 and sigma2 follow alpha along a
curved ridge. With typical times t1 and t2 at the knots and t overall, these coordinates take the curve out:

    tau1 - log(t1 + alpha),  tau2 - log(t2 + alpha),  beta,  log(sigma2) + 2 log(t + alpha),  log(alpha)

At a million rows the log-density is in the millions, where float32 steps by 0.25. Its change from the mode is of
order 1, and here it is built from changes alone, so float32 keeps it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from fairjax.triathlon.core.growth import progress, progress_growth
from fairjax.triathlon.core.priors import Gamma
from fairjax.triathlon.core.thesis import Data, Leg, Params, location


class Problem(NamedTuple):
    """A leg's data, and the typical times (t1, t2, t) that set the coordinates. Any positive times are valid."""

    data: Data
    typical: Any


def parameters(position: Any, typical: Any) -> Params:
    """The parameters at coordinates [..., 5], for NumPy or JAX arrays."""
    xp = position.__array_namespace__()
    alpha = xp.exp(position[..., 4])
    first, second, overall = (xp.log(typical[..., index] + alpha) for index in range(3))
    sigma2 = xp.exp(position[..., 3] - 2 * overall)
    return Params(position[..., 0] + first, position[..., 1] + second, position[..., 2], sigma2, alpha)


def coordinates(params: Params, typical: Any) -> Array:
    """Return the coordinates [..., 5] of some parameters. This is the inverse of `parameters`."""
    first, second, overall = (jnp.log(typical[..., index] + params.alpha) for index in range(3))
    spread = jnp.log(params.sigma2) + 2 * overall
    return jnp.stack([params.tau1 - first, params.tau2 - second, params.beta, spread, jnp.log(params.alpha)], axis=-1)


def density_around(origin: Array, problem: Problem) -> Callable[[Array], Array]:
    """The function step -> log p(origin + step) - log p(origin), with the coordinates' Jacobian, sigma2 alpha."""
    (distance, time, weight, priors), at = problem.data, parameters(origin, problem.typical)
    shifted = time + at.alpha
    along = progress(distance, at.beta, priors.knots)
    residual = jnp.log(shifted) - location(Leg(at, priors.knots), distance)[:, None]
    count, squares = jnp.sum(weight), jnp.sum(weight * residual**2)

    def change(step: Array) -> Array:
        alpha_change = at.alpha * jnp.expm1(step[4])
        ridge = jnp.log1p(alpha_change / (problem.typical + at.alpha))
        log_sigma2_change = step[3] - 2 * ridge[2]
        sigma2_change = at.sigma2 * jnp.expm1(log_sigma2_change)
        by = Params(step[0] + ridge[0], step[1] + ridge[1], step[2], sigma2_change, alpha_change)

        rise = by.tau2 - by.tau1
        bend = (at.tau2 - at.tau1 + rise) * progress_growth(distance, at.beta, by.beta, priors.knots)
        mu_change = by.tau1 + along * (rise + bend)
        log_change = jnp.log1p(by.alpha / shifted)
        moved = log_change - mu_change[:, None]
        twice_variance = 2 * at.sigma2 * jnp.exp(log_sigma2_change)
        likelihood = (
            squares * by.sigma2 / (at.sigma2 * twice_variance)
            - count * log_sigma2_change / 2
            - jnp.sum(weight * (log_change + moved * (2 * residual + moved) / twice_variance))
        )
        prior = (
            _gamma_change(priors.tau1, by.tau1, jnp.log1p(by.tau1 / at.tau1))
            + _gamma_change(priors.tau2, by.tau2, jnp.log1p(by.tau2 / at.tau2))
            - by.beta * (at.beta - priors.beta.mean + by.beta / 2) / priors.beta.sd**2
            + _gamma_change(priors.sigma2, by.sigma2, log_sigma2_change)
            + _gamma_change(priors.alpha, by.alpha, step[4])
        )
        return likelihood + prior + log_sigma2_change + step[4]

    return change


def _gamma_change(prior: Gamma, change: Array, log_change: Array) -> Array:
    return (prior.shape - 1) * log_change - prior.rate * change
