"""A normal model of one summary of many races, such as each leg's log SD, with every effect integrated out.

    value = level + exponent h(distance) + coefficients . covariates + departure(length)
            + series effect + event effect + race effect + noise / sqrt(finishers)

Races nest in events, events in groups and groups in series. A group is one series' events on one course. In a basis of
the legs that makes both the noise and the race effects independent, races and events are pooled by weighted means, so
the cost is linear in the races. What is left is a small dense system.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax import lapack
from fairjax.triathlon.core.growth import namespace
from fairjax.triathlon.core.scaling import Growth

_HIGHEST = lax.Precision.HIGHEST


class Scales(NamedTuple):
    """The parameters that are sampled. `scatter` and `bend` are [leg], and the others are scalars.

    Attributes:
        field: The SD of the part of a race's and its event's effects that all legs share.
        scatter: The SD of each leg's own part.
        event: The correlation between the years of one event.
        short: Both SDs are multiplied by `widening(short, minutes)`, since short races differ more.
        series_field, series_scatter: The SDs of the shared and of each leg's own part of a series' effect.
        departure_scale: The SD of the departure from the curve at each knot. Half its variance is shared by the legs.
        field_short: `series_field` and `departure_scale` are multiplied by `widening(field_short, minutes)`.
        bend: The curve's parameter, or None if it has none.
    """

    field: Any
    scatter: Any
    event: Any
    short: Any
    field_short: Any
    series_field: Any
    series_scatter: Any
    departure_scale: Any
    bend: Any = None


class Design(NamedTuple):
    """The races. Padding has no finishers, and so counts for nothing.

    Attributes:
        value: The summaries [race, leg].
        whitening: A matrix [leg, leg] that makes one finisher's noise standard normal.
        covariates: The centred covariates [race, covariate].
        finishers: The number of finishers [race].
        event: The number of each race's event [race].
        group: The number of each event's group [event].
        series: The number of each group's series [group].
        has_effect: 1 for each series [series] that has an effect, and otherwise 0.
        ratio: Each distance over its leg's pivot [group, leg].
        near: The weights [group, knot] that interpolate the departure.
        minutes: The mean total time [group].
        knot_minutes: The same at each knot [knot].
        typical: The weight [knot, group] of each group's series in the typical race at a knot.
        prior_mean, prior_sd: The normal priors [leg, 2 + covariate] of the level, the exponent and the coefficients.
        growth: The shape of the curve.
    """

    value: Any
    whitening: Any
    covariates: Any
    finishers: Any
    event: Any
    group: Any
    series: Any
    has_effect: Any
    ratio: Any
    near: Any
    minutes: Any
    knot_minutes: Any
    typical: Any
    prior_mean: Any
    prior_sd: Any
    growth: Growth


class Factors(NamedTuple):
    """The marginal `log_likelihood`, and the effects' posterior as the rows of an upper Cholesky factor.

    The effects are standardised by their priors. The columns of `shared` [row, column] are the coefficients, the
    departures and the values. Those of `series` [1 + leg, series, column] start with that series' own effects.
    """

    log_likelihood: Any
    shared: Any
    series: Any


def widening(short: Any, minutes: Any) -> Any:
    """Return the factor on an SD for a race whose mean total time is `minutes`."""
    return namespace(short, minutes).sqrt(1 + (short / minutes) ** 2)


def departure_root(legs: int) -> Any:
    """Return the Cholesky factor [leg, leg] of the correlation between the legs' departures at one knot."""
    return np.linalg.cholesky((1 + np.eye(legs)) / 2)


def factorise(scales: Scales, design: Design) -> Factors:
    """Integrate out every effect. The log-likelihood omits a constant."""
    legs, dtype = len(scales.scatter), scales.scatter.dtype
    covariance = jnp.diag(scales.scatter**2) + scales.field**2
    variances, vectors = lapack.eigh(_contract("il,lm,jm->ij", design.whitening, covariance, design.whitening))
    basis = _contract("ik,il->kl", vectors, design.whitening)

    # The last column is the value, and any before it are the covariates.
    value = design.value - _contract("rc,lc->rl", design.covariates, design.prior_mean[:, 2:])
    covariates = jnp.broadcast_to(design.covariates[:, None], (*value.shape, design.covariates.shape[1]))
    columns = jnp.concatenate([covariates, jnp.sum(value[:, None] * basis[None], axis=2)[..., None]], axis=2)
    of_event = (widening(scales.short, design.minutes[design.group]) ** 2)[:, None] * variances[None]
    of_race = (1 - scales.event) * of_event[design.event]
    events = _pool(design.finishers[:, None], columns, of_race, design.event, len(design.group))
    groups = _pool(events.precision, events.mean, scales.event * of_event, design.group, len(design.series))

    curve = design.growth.function(design.ratio, None if scales.bend is None else scales.bend[None])
    terms = jnp.stack([jnp.ones_like(curve), curve], axis=2)
    expected = _contract("glp,lp,kl->gk", terms, design.prior_mean[:, :2], basis)
    loading = _contract("kl,lm->km", basis, departure_root(legs).astype(dtype))
    of_group = [
        basis[None, :, :, None] * (terms * design.prior_sd[None, :, :2])[:, None],
        loading[None, :, :, None] * (design.near * _departure_sds(scales, design))[:, None, None],
    ]
    spread = _spread_columns(basis, design.prior_sd[:, 2:])
    of_races = _contract("gkc,kcj->gkj", groups.mean.at[..., -1].add(-expected), spread)
    rows = jnp.concatenate([*(each.reshape(*each.shape[:2], -1) for each in of_group), of_races], axis=2)

    own = _contract("kl,glj->gkj", basis, _series_loading(scales, design))
    weighted = groups.precision[..., None] * jnp.concatenate([own, rows], axis=2)
    blocks = jax.ops.segment_sum(_contract("gki,gkj->gij", own, weighted), design.series, len(design.has_effect))
    series = _cholesky_rows(blocks + jnp.eye(*blocks.shape[1:], dtype=dtype)[None], legs + 1)

    crossed, within = series[..., legs + 1 :], events.within + groups.within
    matrix = _contract("gki,gkj->ij", rows, weighted[..., legs + 1 :]) - _contract("asi,asj->ij", crossed, crossed)
    start = len(matrix) - spread.shape[2]
    matrix = matrix.at[start:, start:].add(_contract("kci,kcd,kdj->ij", spread, within, spread))
    shared = _cholesky_rows(matrix + jnp.eye(len(matrix), dtype=dtype), len(matrix))

    pivots = jnp.concatenate([jnp.diagonal(shared)[:-1], jnp.diagonal(series, axis1=0, axis2=2).ravel()])
    log_determinant = events.log_determinant + groups.log_determinant + 2 * jnp.sum(jnp.log(pivots))
    return Factors(-(log_determinant + shared[-1, -1] ** 2) / 2, shared[:-1], series)


def draw_effects(
    scales: Scales, design: Design, factors: Factors, shared_noise: Array, series_noise: Array
) -> tuple[Array, Array]:
    """Turn standard normal noise, with a number for each row of the factors, into a draw from the effects' posterior.

    Returns:
        The level, the exponent and the coefficients [leg, 2 + covariate]; and the typical race's departure from the
        curve [leg, knot], which includes the effects of the series that race at that length.
    """
    (legs, knots), dtype = (len(scales.scatter), design.near.shape[1]), scales.scatter.dtype
    shared = _back_substitute(factors.shared, shared_noise, jnp.full(1, -1, dtype))
    series = _back_substitute(factors.series, series_noise, jnp.tile(shared, (len(design.has_effect), 1)))
    curve, departure, coefficients = (
        each.reshape(legs, each.size // legs) for each in jnp.split(shared[:-1], [2 * legs, (2 + knots) * legs])
    )
    departure = _departure_sds(scales, design) * _contract("lm,mj->lj", departure_root(legs).astype(dtype), departure)
    of_groups = _contract("glj,gj->gl", _series_loading(scales, design), series[design.series, : legs + 1])
    typical = departure + _contract("jg,gl->lj", design.typical, of_groups)
    return design.prior_mean + design.prior_sd * jnp.hstack([curve, coefficients]), typical


class _Pooled(NamedTuple):
    """Each parent's `precision` [parent, leg] and weighted `mean` [parent, leg, column], and what that leaves over."""

    precision: Array
    mean: Array
    within: Array
    log_determinant: Array


def _pool(precision: Array, columns: Array, variance: Array, parent: Array, parents: int) -> _Pooled:
    """Pool children, which are known to some precision and scatter about their parent with a variance [child, leg]."""
    ratio = 1 + precision * variance
    weight = (precision / ratio)[..., None]
    sums = jax.ops.segment_sum(jnp.concatenate([weight, weight * columns], axis=2), parent, parents)
    mean = sums[..., 1:] / jnp.where(sums[..., :1] > 0, sums[..., :1], 1)
    residual = columns - mean[parent]
    within = jnp.sum((weight * residual)[..., None] * residual[..., None, :], axis=0)
    return _Pooled(sums[..., 0], mean, within, jnp.sum(jnp.log(ratio)))


def _spread_columns(basis: Array, prior_sd: Array) -> Array:
    """Return the map [leg, covariate + 1, leg * covariate + 1] from pooled columns to each leg's own coefficients."""
    legs, count = prior_sd.shape
    each = basis[:, None, :, None] * prior_sd[None, None] * jnp.eye(count, dtype=basis.dtype)[None, :, None]
    return jnp.pad(each.reshape(legs, count, legs * count), ((0, 0), (0, 1), (0, 1))).at[:, -1, -1].set(1)


def _departure_sds(scales: Scales, design: Design) -> Array:
    """Return the SD [1, knot] of each leg's departure from its curve."""
    return scales.departure_scale * widening(scales.field_short, design.knot_minutes)[None]


def _series_loading(scales: Scales, design: Design) -> Array:
    """Return the map [group, leg, 1 + leg] from a series' standardised effects to a group's legs."""
    legs, dtype = len(scales.scatter), scales.scatter.dtype
    field = scales.series_field * widening(scales.field_short, design.minutes)
    shared, own = (np.eye(1, legs + 1).repeat(legs, 0).astype(dtype), np.eye(legs, legs + 1, 1).astype(dtype))
    loading = field[:, None, None] * shared[None] + scales.series_scatter * own[None]
    return design.has_effect[design.series, None, None] * loading


def _cholesky_rows(matrix: Array, count: int) -> Array:
    """Return the first `count` rows [row, ..., column] of the upper Cholesky factor of matrices [..., row, column].

    For such small matrices this is as quick as LAPACK, and batches on every device.
    """

    def eliminate(matrix: Array, index: Array) -> tuple[Array, Array]:
        row = matrix[..., index, :]
        row *= lax.rsqrt(row[..., index, None])
        return matrix - row[..., : matrix.shape[-2], None] * row[..., None, :], row

    return lax.scan(eliminate, matrix, jnp.arange(count))[1]


def _back_substitute(rows: Array, noise: Array, known: Array) -> Array:
    """Return x [..., column], which ends with `known`, at which `rows` [row, ..., column] times x is `noise`."""

    def solve(x: Array, step: tuple[Array, Array, Array]) -> tuple[Array, None]:
        index, row, target = step
        return x.at[..., index].set((target - jnp.sum(row * x, axis=-1)) / row[..., index]), None

    start = jnp.concatenate([jnp.zeros((*known.shape[:-1], len(rows)), known.dtype), known], axis=-1)
    return lax.scan(solve, start, (jnp.arange(len(rows)), rows, noise), reverse=True)[0]


def _contract(subscripts: str, *arrays: Any) -> Array:
    return jnp.einsum(subscripts, *arrays, precision=_HIGHEST)
