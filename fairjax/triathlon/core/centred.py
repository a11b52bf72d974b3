"""The thesis posterior as the samplers see it: unconstrained, and as a change from a nearby point.

At a million rows the log-density is in the millions, where float32 steps by 0.25. Its change from the mode is of
order 1, and here it is built from changes alone, so float32 keeps it.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from fairjax.triathlon.core.growth import progress, progress_growth
from fairjax.triathlon.core.priors import Gamma
from fairjax.triathlon.core.thesis import Data, Leg, Params, location

# The samplers' coordinates are the logs of these parameters, and the others as they are.
POSITIVE = Params(tau1=True, tau2=True, beta=False, sigma2=True, alpha=True)


def density_around(origin: Array, data: Data) -> Callable[[Array], Array]:
    """The function step -> log p(origin + step) - log p(origin), with the Jacobian of the logs.

    Coordinates are (log tau1, log tau2, beta, log sigma2, log alpha).
    """
    at = Params(*(jnp.exp(value) if logged else value for value, logged in zip(origin, POSITIVE, strict=True)))
    priors, weight = data.priors, data.weight
    shifted = data.time + at.alpha
    along = progress(data.distance, at.beta, priors.knots)
    residual = jnp.log(shifted) - location(Leg(at, priors.knots), data.distance)[:, None]
    count, squares = jnp.sum(weight), jnp.sum(weight * residual**2)

    def change(coordinates: Array) -> Array:
        step = Params(*coordinates)
        by = Params(*(a * jnp.expm1(s) if logged else s for a, s, logged in zip(at, step, POSITIVE, strict=True)))

        rise = by.tau2 - by.tau1
        bend = (at.tau2 - at.tau1 + rise) * progress_growth(data.distance, at.beta, by.beta, priors.knots)
        mu_change = by.tau1 + along * (rise + bend)
        log_change = jnp.log1p(by.alpha / shifted)
        moved = log_change - mu_change[:, None]
        twice_variance = 2 * at.sigma2 * jnp.exp(step.sigma2)
        likelihood = (
            squares * jnp.expm1(step.sigma2) / twice_variance
            - count * step.sigma2 / 2
            - jnp.sum(weight * (log_change + moved * (2 * residual + moved) / twice_variance))
        )

        prior = -by.beta * (at.beta - priors.beta.mean + by.beta / 2) / priors.beta.sd**2
        for gamma, log_step, plain_step in zip(priors, step, by, strict=False):
            if isinstance(gamma, Gamma):
                prior += gamma.shape * log_step - gamma.rate * plain_step
        return likelihood + prior

    return change
