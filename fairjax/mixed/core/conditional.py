"""The posterior of the effects given the parameters, by a dense factor or by conjugate gradients, as `Sums` says.

These programs work in float64. They take covariances and not parameters, so that one serves any model of its shape.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from fairjax.mixed.core import dense, elimination, iterative, residuals
from fairjax.mixed.core.elimination import Eliminated, Sums, over_chunks, take
from fairjax.mixed.core.priors import Covariances
from fairjax.mixed.core.residuals import Cavity, Mixture, Sites

# In about one posterior SD: the error that conjugate gradients may leave in an answer, and on the way to one.
_EXACT, _ROUGH = 1e-3, 0.1


class Moments(NamedTuple):
    """The Gaussian posterior of the effects, as far as the likelihood and its gradient need it.

    Attributes:
        shared: The mean of the whitened shared effects [effect], with the coefficients last.
        coefficient_covariance: The covariance of the coefficients [coefficient, coefficient].
        partner_covariance: The covariance of each shared random effect with its `Sums.partner` [column, effect].
        own_excess: The sum over the eliminated factor's levels of E[u u'] less the identity [column, column].
        residual_excess: The sum over the rows of E[precision * residual^2] less 1.
        deviance: -2 log p(sites), less log(2 pi) for each row. By conjugate gradients it lacks log det(T' precision T).
        cavity: Each row's cavity [chunk, row].
        shared_variance: The part of each cavity's variance that the shared effects make, over the residual's.
        solution: Where conjugate gradients ended, for the response and then each probe.
    """

    shared: Any
    coefficient_covariance: Any
    partner_covariance: Any
    own_excess: Any
    residual_excess: Any
    deviance: Any
    cavity: Cavity
    shared_variance: Any
    solution: iterative.Solution | None


def eliminate(sums: Sums, prior: Covariances) -> Eliminated:
    """Eliminate the largest factor from every chunk."""
    return over_chunks(
        lambda _, each: (None, elimination.eliminate(each[0], each[1], prior)), None, (sums.rows, sums.sites)
    )[1]


def moments(sums: Sums, prior: Covariances, start: Array | None = None) -> Moments:
    """Return the posterior's moments. `start` is an earlier `solution.x`, for conjugate gradients.

    The shared effects' covariance is a sum of products `left @ right.T`, plus a dense matrix if there is one.
    """
    chunks, size, fixed = eliminate(sums, prior), sums.partner.shape[1], len(prior.coefficients)
    y, solution, covariance = sums.sites.y[..., None], None, None
    if sums.nesting is None:
        factor = dense.factorise(sums, chunks, prior, y)
        solved = dense.back_substitute(factor, jnp.hstack([factor.solved, jnp.eye(size + fixed, fixed, -size)]))
        left = right = solved[:, 1:]
        log_determinant, covariance = factor.log_determinant, dense.invert(factor.random)
    else:
        basis, probes = iterative.precondition(sums, chunks, prior), sums.nesting.probes
        sides = jnp.hstack([basis.backward(iterative.right_sides(sums, chunks, y)), probes])
        solution = iterative.solve(sums, chunks, prior, basis, sides, 0 * sides if start is None else start, _EXACT)
        solved = basis.forward(jnp.hstack([solution.x, probes]))
        left, right = jnp.split(solved[:, 1:], 2, axis=1)
        log_determinant = -2 * jnp.log(basis.scale).sum()
    count = left.shape[1]

    def products(columns: Array, others: Array) -> Array:
        """Multiply the columns that came from `left` by those that came from `right`."""
        return (columns[..., 1 : 1 + count] * others[..., -count:]).sum(axis=-1)

    def add_chunk(totals: Array, inputs: Any) -> tuple[Any, Any]:
        chunk, sites, pairs = inputs
        errors = -elimination.times(chunk.rows, solved).at[:, 0].add(-sites.y)
        own, fitted = elimination.fit_levels(chunk, errors)
        means, errors = jnp.stack(own, axis=1), errors - fitted
        levels, variance = products(means[:, :, None], means[:, None]), products(errors, errors)
        if covariance is not None:
            more = dense.propagate(chunk, pairs, covariance)
            levels, variance = levels + more[0], variance + more[1]
        root, identity = chunk.inverse_root.transpose(2, 0, 1), jnp.eye(len(own))[None]
        effects = (root * means[:, :, :1]).sum(axis=1)
        turned = ((levels + identity)[:, :, :, None] * root[:, None]).sum(axis=2)
        excess = (root[:, :, :, None] * turned[:, :, None]).sum(axis=1) + effects[:, :, None] * effects[:, None]

        real, given_shared = sites.weight > 0, (chunk.rows.own**2).sum(axis=0)
        squares = chunk.precision * errors[:, 0] ** 2
        parts = (
            (excess - identity).sum(axis=0),
            jnp.where(real, squares + chunk.precision * (given_shared + variance) - 1, 0).sum(),
            (squares - jnp.log(jnp.where(real, chunk.precision, 1))).sum() + (effects**2).sum() + chunk.log_determinant,
        )
        alone = residuals.cavity_variance(chunk.precision, given_shared)
        if covariance is None:
            whole = alone + iterative.shared_cavity_variance(chunk, basis)
        else:
            whole = residuals.cavity_variance(chunk.precision, given_shared + variance)
        cavity = residuals.cavity_of(sites, prior.residual, sites.y - errors[:, 0], whole)
        share = (whole - alone) / prior.residual
        return jax.tree.map(jnp.add, totals, parts), (cavity, share)

    zeros = jnp.zeros((sums.rows.own.shape[1],) * 2), jnp.zeros(()), jnp.zeros(())
    (own, residual, deviance), (cavity, share) = over_chunks(add_chunk, zeros, (chunks, sums.sites, sums.pairs))
    mean, partners = solved[:, 0], (left[None, :size] * take(right, sums.partner)).sum(axis=-1)
    if covariance is not None:
        partners += take(covariance.ravel(), sums.partner * size + jnp.arange(size, dtype=jnp.int32)[None])
    penalty = (mean[:size] ** 2).sum() + (mean[size:] ** 2 / prior.coefficients + jnp.log(prior.coefficients)).sum()
    coefficients = left[size:] @ right[size:].T
    symmetric = (coefficients + coefficients.T) / 2
    return Moments(
        mean, symmetric, partners, own, residual, deviance + log_determinant + penalty, cavity, share, solution
    )


class Smoothed(NamedTuple):
    """Posterior means: of the whitened `shared` effects [effect, side], and of the rows (`fitted`) [chunk, row, side].

    `x` is where conjugate gradients ended, and `variance` [chunk, row] is each row's given the shared effects.
    """

    shared: Any
    fitted: Any
    x: Any
    variance: Any


def smooth(sums: Sums, prior: Covariances, responses: Array, start: Any = None, error: float = _EXACT) -> Smoothed:
    """Return the posterior means that the model would have with other `responses` [chunk, row, side]."""
    chunks, x = eliminate(sums, prior), None
    if sums.nesting is None:
        factor = dense.factorise(sums, chunks, prior, responses)
        shared = dense.back_substitute(factor, factor.solved)
    else:
        basis = iterative.precondition(sums, chunks, prior)
        right = basis.backward(iterative.right_sides(sums, chunks, responses))
        x = iterative.solve(sums, chunks, prior, basis, right, 0 * right if start is None else start, error).x
        shared = basis.forward(x)

    def fit_chunk(_: None, inputs: tuple[Eliminated, Array]) -> tuple[None, Array]:
        part = elimination.times(inputs[0].rows, shared)
        return None, part + elimination.fit_levels(inputs[0], inputs[1] - part)[1]

    return Smoothed(shared, over_chunks(fit_chunk, None, (chunks, responses))[1], x, (chunks.rows.own**2).sum(axis=1))


def propagate(
    sums: Sums, prior: Covariances, residual: Mixture, shared_variance: Array, start: Any, sweeps: Array
) -> tuple[Sites, Any]:
    """Update every site by expectation propagation, `sweeps` times.

    `shared_variance` and `start` come from earlier `Moments`. The first changes slowly, so it is held fixed.

    Returns:
        The sites, and `start` with the response's solution brought up to date.
    """

    def update_chunk(_: None, inputs: Any) -> tuple[None, Sites]:
        data, sites, mean, variance, share = inputs
        whole = residuals.cavity_variance(sites.weight / prior.residual, variance) + share * prior.residual
        cavity = residuals.cavity_of(sites, prior.residual, mean[:, 0], whole)
        return None, residuals.update_sites(residual, prior.residual, data, cavity, sites)

    def sweep(_: Array, state: tuple[Sites, Any]) -> tuple[Sites, Any]:
        sites, x = state
        found = smooth(sums._replace(sites=sites), prior, sites.y[..., None], x, _ROUGH)
        inputs = sums.data, sites, found.fitted, found.variance, shared_variance
        return over_chunks(update_chunk, None, inputs)[1], found.x

    sites, x = lax.fori_loop(0, sweeps, sweep, (sums.sites, None if start is None else start[:, :1]))
    return sites, None if start is None else start.at[:, :1].set(x)


def log_predictive(sums: Sums, residual: Mixture, cavity: Cavity) -> Array:
    """Return each row's log-density given the other rows [chunk, row]."""
    return over_chunks(lambda _, each: (None, residuals.log_predictive(residual, *each)), None, (sums.data, cavity))[1]


def correction(sums: Sums, prior: Covariances, residual: Mixture, cavity: Cavity) -> tuple[Array, Mixture]:
    """Return what the true residuals add to the sites' log-likelihood, and its gradient in the mixture."""
    normal = Mixture(jnp.ones(1), jnp.zeros(1), prior.residual[None])

    def add_chunk(totals: Any, inputs: tuple[Sites, Sites, Cavity]) -> tuple[Any, None]:
        data, sites, own = inputs
        value = residuals.log_predictive(residual, data, own) - residuals.log_predictive(normal, sites, own)
        return jax.tree.map(jnp.add, totals, (value.sum(), residuals.mixture_gradient(residual, data, own))), None

    zeros = jnp.zeros(()), jax.tree.map(jnp.zeros_like, residual)
    return over_chunks(add_chunk, zeros, (sums.data, sums.sites, cavity))[0]


def draw_jointly(
    key: Array, sums: Sums, prior: Covariances, responses: Array, spread: Any = 1.0
) -> tuple[Array, Array]:
    """Draw from the posterior given each of some `responses` [chunk, row, side], by Matheron's rule.

    That is a draw from the prior, plus the posterior mean given what the responses have beyond a simulation from it.
    With a `spread` of 0 it is the posterior mean.

    Returns:
        The whitened shared effects [effect, side], and the rows' expected values [chunk, row, side].
    """
    keys, sides, own = jax.random.split(key, 1 + len(responses)), responses.shape[-1], sums.rows.own.shape[1]
    scales = jnp.concatenate([jnp.ones(sums.partner.shape[1]), jnp.sqrt(prior.coefficients)])
    shared = spread * scales[:, None] * jax.random.normal(keys[0], (len(scales), sides))

    def simulate(_: None, inputs: tuple[elimination.Rows, Array, Array]) -> tuple[None, tuple[Array, Array]]:
        rows, weight, chunk_key = inputs
        noise = spread * jax.random.normal(chunk_key, (len(weight) + own * len(rows.levels), sides))
        effects = jnp.tensordot(prior.root[:own, :own], noise[len(weight) :].reshape(own, -1, sides), 1)
        mean = elimination.times(rows._replace(value=prior.root[own:, own:].T @ rows.value), shared)
        mean += sum(z[:, None] * take(effect, rows.level) for z, effect in zip(rows.own, effects, strict=True))
        return None, (mean, jnp.sqrt(jnp.where(weight > 0, prior.residual / weight, 0))[:, None] * noise[: len(weight)])

    mean, noise = over_chunks(simulate, None, (sums.rows, sums.sites.weight, keys[1:]))[1]
    found = smooth(sums, prior, responses - mean - noise, error=_ROUGH / 10)
    return shared + found.shared, mean + found.fitted


def draw_random(key: Array, sums: Sums, prior: Covariances, coefficients: Array, spread: Any) -> Array:
    """Draw the whitened shared random effects [effect, draw], given the `coefficients` [coefficient, draw].

    The coefficients are counted from their prior mean. A `spread` of 1 gives draws, and 0 their mean.
    """
    size, y = sums.partner.shape[1], sums.sites.y[..., None]
    if sums.nesting is None:
        factor = dense.factorise(sums, eliminate(sums, prior), prior, y)
        noise = spread * jax.random.normal(key, (size, coefficients.shape[1]))
        return dense.random_given(factor, factor.solved[:size] + noise, coefficients)
    known = prior._replace(coefficients=jnp.full_like(prior.coefficients, 1e-30) * prior.residual)
    return draw_jointly(key, sums, known, y - jnp.einsum("cpr,pd->crd", sums.rows.fixed, coefficients), spread)[0][
        :size
    ]
