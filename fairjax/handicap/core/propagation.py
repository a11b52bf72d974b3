"""The posterior of the races' effects and the runners' form at given parameters, and the likelihood's gradient.

    log time = race + covariates @ coefficients + form + residual

Expectation propagation (`fairjax.mixed.core.residuals`) makes each skewed residual a normal site. Given the sites, the
form is integrated out by the Kalman filter, and the *shared* effects, which are the races' and the coefficients, are
found by conjugate gradients. Those means are exact. The variances come from belief propagation between each career
and its races: a row's noise, as its runner sees it, includes what the other rows leave unknown of its race.

The parameters are one vector: the SDs of the form's components, of events and of races, and then the residual's scale,
degrees of freedom and skew.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from fairjax.handicap.core import courses, kalman
from fairjax.handicap.core.courses import Courses, Covariance
from fairjax.handicap.core.kalman import Careers, Gains
from fairjax.mixed.core import residuals
from fairjax.mixed.core.elimination import add_at, over_chunks, take, totals
from fairjax.mixed.core.iterative import Solution, conjugate_gradients
from fairjax.mixed.core.priors import Priors, split
from fairjax.mixed.core.residuals import Cavity, Sites


class Rows(NamedTuple):
    """The results in lanes, with a first axis of chunks.

    Attributes:
        careers: [chunk, step, component, lane].
        race: The number of each row's race [chunk, step, lane].
        covariates: Each times its coefficient's prior SD [chunk, covariate, step * lane].
        observed: The log times less their prior mean, and their weights, which are 0 for padding [chunk, step, lane].
    """

    careers: Careers
    race: Any
    covariates: Any
    observed: Sites


class Data(NamedTuple):
    """The `rows`, the `courses`, and a rough `root` of the coefficients' posterior covariance, to precondition by."""

    rows: Rows
    courses: Courses
    root: Any


class State(NamedTuple):
    """What the iteration updates.

    Attributes:
        sites: The rows' sites [chunk, step, lane].
        race_variance: The variance of each row's race, given the other rows [chunk, step, lane].
        race_shift: How far each row has moved its race's mean [chunk, step, lane].
        shared: The posterior means of the races' effects, and then of the whitened coefficients [effect].
        spread: The races' posterior SDs [race].
    """

    sites: Sites
    race_variance: Any
    race_shift: Any
    shared: Any
    spread: Any


class Evaluation(NamedTuple):
    """The model at one vector of parameters.

    Attributes:
        gradient: That of the log-likelihood [parameter].
        coefficients, covariance: The posterior moments of the whitened coefficients of the races' regression.
        events: The posterior means of the events' effects [event].
        change: The root mean square of the last update of the sites' weights, as a share of them, if undamped.
        steps: The most steps that conjugate gradients took.
        cavity: What the other rows say of each row's expected value [chunk, step, lane].
    """

    gradient: Any
    coefficients: Any
    covariance: Any
    events: Any
    change: Any
    steps: Any
    cavity: Cavity


class Variances(NamedTuple):
    """The variances of the `form`'s components [component], of each `event` and `race`, and the squared `scale`."""

    form: Any
    event: Any
    race: Any
    scale: Any


def variances(parameters: Any, priors: Priors) -> Variances:
    """Take the variances out of a vector of parameters, in NumPy or JAX."""
    squares = split(parameters, priors).sd ** 2
    return Variances(squares[:-3], *squares[-3:])


def propagate(
    data: Data, priors: Priors, parameters: Array, state: State, sweeps: Any, error: Any, damping: Any = 1.0
) -> tuple[State, Evaluation]:
    """Update the state this many times, which is at least once. Each solves for the means to about `error` SDs.

    With a `damping` over 1, the sites move that many times less far than usual, which calms any that oscillate.
    """
    rows, spreads, mixture = data.rows, variances(parameters, priors), residuals.mixture(parameters, priors)
    races = len(data.courses.event)
    prior = courses.covariance(data.courses, spreads.event, jnp.full(races, spreads.race))

    def sweep(_: Array, carry: tuple[State, Any]) -> tuple[State, Any]:
        state, (*_, steps) = carry
        weight = state.sites.weight / spreads.scale
        precision, y = weight / (1 + weight * state.race_variance), state.sites.y + state.race_shift
        filtered = _each_chunk(lambda careers, own: kalman.gains(careers, spreads.form, own), rows.careers, precision)

        def weighted(chunk: Rows, own: Gains, y: Array) -> Array:
            errors = kalman.innovations(chunk.careers, own, y - _offsets(chunk, state.shared))
            return own.precision * errors

        right = _right_side(rows, filtered, weighted, y, -_prior_precision(prior, state.shared))
        step, solution = _solve(data, filtered, prior, state.spread, right, error)
        shared = state.shared + step

        def smooth(chunk: Rows, own: Gains, y: Array) -> tuple[Array, Array, Array]:
            score, _, disturbances = kalman.smooth(chunk.careers, spreads.form, own, y - _offsets(chunk, shared))
            variance, traces = kalman.smoothed_variances(chunk.careers, spreads.form, own)
            return score, variance, disturbances - traces

        score, variance, in_form = _each_chunk(smooth, rows, filtered, y)
        form_variance = residuals.cavity_variance(precision, variance)
        message = weight / (1 + weight * form_variance)
        information = totals(races, rows.race, message) + 1e-3
        noisy = courses.covariance(data.courses, spreads.event, spreads.race + 1 / information)
        marginal = (1 - noisy.traces()[0] / information) / information
        race_variance = residuals.cavity_variance(message, take(marginal, rows.race))

        total = form_variance + race_variance
        cavity = Cavity(state.sites.y - score * (total + 1 / jnp.where(weight > 0, weight, 1)), total)

        def update(observed: Sites, cavity: Cavity, sites: Sites) -> Sites:
            return residuals.update_sites(mixture, spreads.scale, observed, cavity, sites, residuals.STEP / damping)

        sites = _each_row(update, rows.observed, cavity, state.sites)
        change = jnp.where(weight > 0, 1 - state.sites.weight / sites.weight, 0)
        found = cavity, in_form.sum(axis=0), information, (change**2).sum(), jnp.maximum(steps, solution.steps)
        return State(sites, race_variance, race_variance * score, shared, jnp.sqrt(marginal)), found

    unknown = Cavity(*state.sites), spreads.form, state.spread, spreads.scale, jnp.int32(0)
    state, (cavity, in_form, information, change, steps) = lax.fori_loop(0, sweeps, sweep, (state, unknown))

    # By Fisher's identity, the gradient in a variance is half the squared scores less their expected value.
    effects = state.shared[:races, None]
    noisy = courses.covariance(data.courses, spreads.event, spreads.race + 1 / information)
    (coefficients, events), (of_races, of_events) = prior.parts(effects), noisy.traces()
    in_events = spreads.event * ((events[:, 0] / prior.event_prior) ** 2 - of_events).sum()
    in_races = spreads.race * (prior.solve(effects)[:, 0] ** 2 - of_races).sum()
    in_logs = jnp.concatenate([in_form, jnp.stack([in_events, in_races]), jnp.zeros(3)])

    def in_residuals(observed: Sites, own: Cavity) -> Any:
        return residuals.mixture_gradient(mixture, *jax.tree.map(jnp.ravel, (observed, own)))

    in_mixture = jax.tree.map(lambda leaf: leaf.sum(axis=0), _each_chunk(in_residuals, rows.observed, cavity))
    gradient = (
        in_logs / parameters + jax.vjp(lambda each: residuals.mixture(each, priors), parameters)[1](in_mixture)[0]
    )
    change = damping * jnp.sqrt(change / (rows.observed.weight > 0).sum())
    return state, Evaluation(gradient, coefficients[:, 0], noisy.coefficients, events[:, 0], change, steps, cavity)


def draw_shared(
    data: Data, priors: Priors, parameters: Array, state: State, key: Array, error: Array
) -> tuple[Array, Array, Array]:
    """Draw the effects' deviations from their posterior means, exactly, by perturbing the prior and the data.

    Returns:
        Those of the shared effects [effect], of the regression's whitened coefficients, and of the events [event].
    """
    rows, spreads, keys = data.rows, variances(parameters, priors), jax.random.split(key, 3)
    races, weight = len(data.courses.event), state.sites.weight / spreads.scale
    prior = courses.covariance(data.courses, spreads.event, jnp.full(races, spreads.race))
    filtered = _each_chunk(lambda careers, own: kalman.gains(careers, spreads.form, own), rows.careers, weight)
    coefficients, events, effects = courses.sample(keys[0], prior, 1)
    centre = jnp.concatenate([effects[:, 0], jax.random.normal(keys[1], (len(data.root),))])

    def weighted(_: Rows, own: Gains, key: Array) -> Array:
        return jnp.sqrt(own.precision) * jax.random.normal(key, own.precision.shape)

    right = _right_side(
        rows, filtered, weighted, jax.random.split(keys[2], len(weight)), _prior_precision(prior, centre)
    )
    shared = _solve(data, filtered, prior, state.spread, right, error)[0]
    moved = prior.parts(shared[:races, None] - effects)
    return shared, (coefficients + moved[0])[:, 0], (events + moved[1])[:, 0]


def expected(chunk: Rows, form_variances: Array, mean: Array, deviations: Array) -> tuple[Array, Array]:
    """Return the posterior mean and variance [step, lane] of each row's expected log time, less its prior mean.

    Args:
        chunk: Whole careers, whose `observed` has the sites with their precisions. Rows with none are predicted.
        form_variances: Those of the form's components [component].
        mean: The shared effects' posterior means [effect].
        deviations: Draws of their deviations from those [draw, effect].
    """
    filtered = kalman.gains(chunk.careers, form_variances, chunk.observed.weight)

    def given(shared: Array, share_of_y: Array) -> Array:
        offsets = _offsets(chunk, shared)
        y = share_of_y * chunk.observed.y - offsets
        return offsets + kalman.smooth(chunk.careers, form_variances, filtered, y).form

    found = jax.vmap(given)(jnp.vstack([mean, deviations]), jnp.arange(1 + len(deviations)) == 0)
    return found[0], kalman.smoothed_variances(chunk.careers, form_variances, filtered)[0] + (found[1:] ** 2).mean(
        axis=0
    )


def _solve(
    data: Data, filtered: Gains, prior: Covariance, spread: Array, right: Array, error: Array
) -> tuple[Array, Solution]:
    """Multiply `right` [effect] by the shared effects' posterior covariance."""

    def scaled(values: Array, root: Array) -> Array:
        return jnp.concatenate([spread * values[: len(spread)], root @ values[len(spread) :]])

    def product(x: Array) -> Array:
        shared = scaled(x[:, 0], data.root)

        def weighted(chunk: Rows, own: Gains, _: None) -> Array:
            return own.precision * kalman.innovations(chunk.careers, own, _offsets(chunk, shared))

        return scaled(_right_side(data.rows, filtered, weighted, None, _prior_precision(prior, shared)), data.root.T)[
            :, None
        ]

    solution = conjugate_gradients(product, scaled(right, data.root.T)[:, None], None, error)
    return scaled(solution.x[:, 0], data.root), solution


def _right_side(rows: Rows, filtered: Gains, weighted: Any, inputs: Any, start: Array) -> Array:
    """Add to `start` [effect] the scores of some innovations, which `weighted(chunk, gains, inputs)` gives."""

    def add_chunk(total: Array, chunk: tuple[Rows, Gains, Any]) -> tuple[Array, None]:
        own = chunk[0]
        score = kalman.scores(own.careers, chunk[1], weighted(*chunk))[0]
        return add_at(total, own.race, score).at[-len(own.covariates) :].add(own.covariates @ score.ravel()), None

    return over_chunks(add_chunk, start, (rows, filtered, inputs))[0]


def _offsets(chunk: Rows, shared: Array) -> Array:
    """Return what the `shared` effects [effect] add to each row of a chunk [step, lane]."""
    return take(shared, chunk.race) + (shared[-len(chunk.covariates) :] @ chunk.covariates).reshape(chunk.race.shape)


def _prior_precision(prior: Covariance, shared: Array) -> Array:
    races = len(prior.precision)
    return jnp.concatenate([prior.solve(shared[:races, None])[:, 0], shared[races:]])


def _each_chunk(function: Any, *arguments: Any) -> Any:
    return over_chunks(lambda _, chunk: (None, function(*chunk)), None, arguments)[1]


def _each_row(function: Any, *arguments: Any) -> Any:
    """Apply a function of arrays [row] to arrays [chunk, step, lane]."""
    shape = jax.tree.leaves(arguments)[0].shape
    flat = jax.tree.map(lambda leaf: leaf.reshape(shape[0], -1), arguments)
    return jax.tree.map(lambda leaf: leaf.reshape(shape), _each_chunk(function, *flat))
