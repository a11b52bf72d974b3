"""The prior of the races' effects: a regression on distance and climb, plus the event's effect and the day's.

    race = columns @ coefficients + event[race's event] + day

Its covariance C is never formed. Woodbury's identity takes out first the events, and then the few coefficients.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from fairjax.mixed.core.elimination import take, totals


class Courses(NamedTuple):
    """What is known of the races before any is run. There are no more events than races.

    Attributes:
        columns: The regression's columns, each times its coefficient's prior SD [race, coefficient].
        event: The number of each race's event [race].
        unmeasured: The variance to add to each event's, for a length that is not known [event].
    """

    columns: Any
    event: Any
    unmeasured: Any


class Covariance(NamedTuple):
    """C, factorised.

    Attributes:
        courses: The races.
        precision: The inverse of the variance that each race has of its own [race].
        event_prior, event_posterior: The events' variances [event], before and after seeing the races.
        columns: The courses' columns, times the inverse of the covariance without them [race, coefficient].
        coefficients: The covariance of the whitened coefficients, given the races [coefficient, coefficient].
    """

    courses: Courses
    precision: Array
    event_prior: Array
    event_posterior: Array
    columns: Array
    coefficients: Array

    def solve(self, values: Array) -> Array:
        """Return inverse(C) times `values` [race, side]."""
        return self.without_regression(values) - self.columns @ (self.coefficients @ (self.columns.T @ values))

    def without_regression(self, values: Array) -> Array:
        """Do what `solve` does, as if the coefficients were known."""
        events = self.event_posterior[:, None] * self._by_event(self.precision[:, None] * values)
        return self.precision[:, None] * (values - take(events, self.courses.event))

    def parts(self, values: Array) -> tuple[Array, Array]:
        """Return the means of the whitened coefficients and the events' effects, given the races' [race, side]."""
        scores = self.solve(values)
        return self.courses.columns.T @ scores, self.event_prior[:, None] * self._by_event(scores)

    def traces(self) -> tuple[Array, Array]:
        """Return the diagonal of inverse(C) [race], and the same for its sums over each event's races [event]."""
        by_event, weight = self._by_event(self.columns), self._by_event(self.precision)
        races = self.precision * (1 - self.precision * take(self.event_posterior, self.courses.event))
        events = weight * (1 - weight * self.event_posterior)
        return (
            races - (self.columns @ self.coefficients * self.columns).sum(axis=1),
            events - (by_event @ self.coefficients * by_event).sum(axis=1),
        )

    def _by_event(self, values: Array) -> Array:
        return totals(len(self.event_prior), self.courses.event, values)


def covariance(courses: Courses, event_variance: Array, own_variance: Array) -> Covariance:
    """Factorise C, given the events' variance and each race's `own_variance` [race]."""
    prior, precision = event_variance + courses.unmeasured, 1 / own_variance
    posterior = prior / (1 + prior * totals(len(prior), courses.event, precision))
    partial = Covariance(courses, precision, prior, posterior, courses.columns, prior)
    columns = partial.without_regression(courses.columns)
    information = jnp.eye(columns.shape[1]) + courses.columns.T @ columns
    return partial._replace(columns=columns, coefficients=_inverse(information))


def sample(key: Array, prior: Covariance, count: int) -> tuple[Array, Array, Array]:
    """Draw the whitened coefficients, the events' effects and the races' effects from the prior, each [..., count]."""
    (columns, event, _), size = prior.courses, len(prior.precision)
    events, days, coefficients = jnp.split(
        jax.random.normal(key, (2 * size + columns.shape[1], count)), [size, 2 * size]
    )
    events *= jnp.sqrt(prior.event_prior)[:, None]
    return (
        coefficients,
        events,
        columns @ coefficients + take(events, event) + days / jnp.sqrt(prior.precision)[:, None],
    )


def _inverse(matrix: Array) -> Array:
    """Invert a small positive definite matrix by sweeping, which spares the program LAPACK."""
    for index in range(len(matrix)):
        unit = jnp.arange(len(matrix)) == index
        pivot = jnp.where(unit, -1, matrix[index])
        matrix = jnp.where(unit[:, None] | unit[None], 0, matrix) - jnp.outer(pivot, pivot) / matrix[index, index]
    return -matrix
