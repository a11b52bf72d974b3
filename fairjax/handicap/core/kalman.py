"""Each runner's form as a linear Gaussian state-space model, with Kalman's filter and the disturbance smoother.

A runner's state has independent components, each a stationary Ornstein-Uhlenbeck process with its own variance:

    state[t] = decay[t] * state[t - 1] + N(0, variance * (1 - decay[t]^2))
    y[t] = loading[t] @ state[t] + N(0, 1 / precision[t])

A component that lasts for ever has a decay of 1. Careers lie end to end in lanes that are filtered side by side, and a
decay of 0 starts a new career. A row with no precision is padding, or a question to answer. Below, V is the covariance
of y, which is never formed. The recursions are those of Durbin and Koopman (2012), chapter 4.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax


class Careers(NamedTuple):
    """Each row's `decay` since the runner's last, and its `loading`, both [step, component, lane]."""

    decay: Any
    loading: Any


class Gains(NamedTuple):
    """The part of the filter that does not depend on y.

    Attributes:
        covariance: That of the state and the row's form, given earlier rows [step, component, lane].
        precision: That of the row's innovation [step, lane].
    """

    covariance: Array
    precision: Array


class Smoothed(NamedTuple):
    """What all of a career's rows say.

    Attributes:
        score: inverse(V) y [step, lane].
        form: The posterior mean of loading @ state [step, lane].
        disturbances: For each component, the derivative of -y' inverse(V) y / 2 in the log of its SD [component].
    """

    score: Array
    form: Array
    disturbances: Array


def gains(careers: Careers, variances: Array, precision: Array) -> Gains:
    """Filter the state's covariance, given the components' `variances` [component] and each row's `precision`."""
    stationary = jnp.diag(variances)[:, :, None]

    def step(explained: Array, row: tuple[Careers, Array]) -> tuple[Array, Gains]:
        # The state's covariance is the stationary one, less what earlier rows have explained.
        (decay, loading), own = row
        explained = decay[:, None] * explained * decay[None]
        covariance = _dot(stationary - explained, loading[:, None])
        innovation = own / (1 + own * _dot(covariance, loading))
        return explained + covariance[:, None] * (covariance * innovation[None])[None], Gains(covariance, innovation)

    return lax.scan(step, jnp.zeros((len(variances), *careers.decay.shape[1:])), (careers, precision))[1]


def innovations(careers: Careers, filtered: Gains, y: Array) -> Array:
    """Return each row of `y` [step, lane] less its prediction from the runner's earlier rows."""

    def step(state: Array, row: tuple[Careers, Gains, Array]) -> tuple[Array, Array]:
        (decay, loading), (covariance, precision), observed = row
        error = observed - _dot(decay * state, loading)
        return decay * state + covariance * (precision * error)[None], error

    return lax.scan(step, jnp.zeros(careers.decay.shape[1:]), (careers, filtered, y))[1]


def scores(careers: Careers, filtered: Gains, weighted: Array) -> tuple[Array, Array]:
    """Run the smoother back over the innovations times their precision, `weighted` [step, lane].

    Returns:
        inverse(V) y [step, lane], and the gradient of the log-density in each row's predicted state
        [step, component, lane].
    """

    def step(later: Array, row: tuple[Careers, Gains, Array]) -> tuple[Array, tuple[Array, Array]]:
        (decay, loading), (covariance, precision), own = row
        score = own - precision * _dot(covariance, later)
        gradient = later + loading * score[None]
        return decay * gradient, (score, gradient)

    return lax.scan(step, jnp.zeros(careers.decay.shape[1:]), (careers, filtered, weighted), reverse=True)[1]


def times_precision(careers: Careers, filtered: Gains, y: Array) -> Array:
    """Return inverse(V) y [step, lane]."""
    return scores(careers, filtered, filtered.precision * innovations(careers, filtered, y))[0]


def smooth(careers: Careers, variances: Array, filtered: Gains, y: Array) -> Smoothed:
    """Return the posterior means, given `y` [step, lane]."""
    errors = innovations(careers, filtered, y)
    score, gradient = scores(careers, filtered, filtered.precision * errors)
    form = y - errors + _per_row(filtered.covariance, gradient)
    return Smoothed(score, form, variances * _over_innovations(careers, gradient**2))


def smoothed_variances(careers: Careers, variances: Array, filtered: Gains) -> tuple[Array, Array]:
    """Return the posterior variance of each row's form [step, lane].

    Also return, for each component, the derivative of log det(V) / 2 in the log of its SD [component].
    """

    def step(later: Array, row: tuple[Careers, Gains]) -> tuple[Array, tuple[Array, Array]]:
        (decay, loading), (covariance, precision) = row
        # Without the barriers, XLA would work these out again for each entry of the matrix.
        pulled = lax.optimization_barrier(_dot(later, covariance[:, None]))
        square = lax.optimization_barrier(_dot(pulled, covariance))
        half = lax.optimization_barrier(precision[None] * (loading * (1 + precision * square)[None] / 2 - pulled))
        information = later + loading[:, None] * half[None] + half[:, None] * loading[None]
        diagonal = later.reshape(-1, len(square))[:: len(decay) + 1] + 2 * loading * half
        return decay[:, None] * information * decay[None], (square, diagonal)

    start = jnp.zeros((len(variances), *careers.decay.shape[1:]))
    square, diagonal = lax.scan(step, start, (careers, filtered), reverse=True)[1]
    prior = _per_row(filtered.covariance, careers.loading)
    left = 1 - prior * filtered.precision
    return left * (prior - square * left), variances * _over_innovations(careers, diagonal)


def _over_innovations(careers: Careers, values: Array) -> Array:
    """Sum `values` [step, component, lane] for each component, weighted by the share of its variance that is new."""
    return ((1 - careers.decay**2) * values).sum(axis=0).sum(axis=1)


def _per_row(left: Array, right: Array) -> Array:
    return _dot(left.swapaxes(0, 1), right.swapaxes(0, 1))


def _dot(left: Array, right: Array) -> Array:
    """Sum the products over the first axis. Written out, the few terms fuse with what is around them."""
    products = [one * other for one, other in zip(left, right, strict=True)]
    return sum(products[1:], products[0])
