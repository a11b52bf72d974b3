"""The day's correction at one mat, by Bayesian linear regression of the normal scores of those who went further."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax.pacing.core import forecast, quantiles
from fairjax.pacing.core.forecast import Correction, Model
from fairjax.pacing.core.network import WIDTH, Inputs, product

# Prior SDs, in normal scores: of the day's shift for everyone, and of the pace basis, the linear and the hidden terms.
SHIFT_SD, _BASIS_SD, _LINEAR_SD, _HIDDEN_SD = 0.13, 0.1, 0.1, 0.14
# The constant and the pace basis, which are all that is learnt from few runners.
SMOOTH = 1 + len(forecast.CENTRES)
# The history's spread counts for this many of today's runners. With fewer, the shift is smooth in the pace.
HISTORY_RUNNERS = 50
# A training row must be due at the next mat before the cut-off even at this knot, or the slow would be missing.
_LATE_KNOT = quantiles.MIDDLE + 4
# The limits, in SDs, at which scores and terms are clipped. One who cut the course can be at thirty.
_MAX_SCORE, _MAX_TERM = 4.5, 3.0


class Prior(NamedTuple):
    """What is expected of the day at one mat, before its training rows are seen.

    Attributes:
        mean: That of the coefficients, for the finish and for the next mat [2, term].
        mismatch: The variance of the log pace ratio at each speed, if the network is of another length of race.
        runners: How many of today's runners the history's spread counts for.
        doubt: The variances that the whole field shares, and that nobody has yet resolved [2].
    """

    mean: Any
    mismatch: Any
    runners: Any
    doubt: Any


def unlearnt(model: Model, prior: Prior) -> Correction:
    """Return the correction of a mat that has no training rows, in NumPy."""
    sd = np.r_[SHIFT_SD, np.full(SMOOTH - 1, _BASIS_SD), np.zeros(forecast.TERMS - SMOOTH)]
    stretched = (model.stretch * part for part in (prior.mean, np.ones(2), np.diag(sd)))
    parts = *stretched, np.zeros(forecast.TERMS), np.ones(forecast.TERMS), -100, prior.doubt
    return Correction(*(np.asarray(part, np.float32) for part in parts))


def learn(model: Model, prior: Prior, inputs: Inputs, log_ratios: Array, deadline: Array) -> Correction:
    """Fit the day's correction at one mat.

    Args:
        model: The trained network.
        prior: What is expected of the day.
        inputs: The training rows' races so far.
        log_ratios: Their log pace ratios to the finish, which may be imputed, and to the next mat [2, row].
        deadline: The log ratio to the next mat at which the cut-off would hide each row [row]. Padding has -inf.
    """
    scores, predicted = forecast.normal_scores(model, inputs, log_ratios)
    used = (predicted.following[_LATE_KNOT] < deadline).astype(scores.dtype)
    count, terms = used.sum(), predicted.terms
    share = used / jnp.maximum(count, 1)
    knots = product(predicted.finish, share)
    per_score = jnp.maximum(knots[quantiles.MIDDLE + 2] - knots[quantiles.MIDDLE - 2], 1e-3) / 2

    # With few rows, the linear and hidden terms get a prior SD of 0.
    rich = (np.arange(forecast.TERMS) >= SMOOTH) & (count >= HISTORY_RUNNERS)
    centre = jnp.where(rich, product(terms, share), 0)
    bound = jnp.where(rich, _MAX_TERM * (jnp.sqrt(product((terms - centre[:, None]) ** 2, share)) + 0.02), 1)
    sizes = np.repeat([0, _LINEAR_SD / forecast.LINEAR**0.5, _HIDDEN_SD / WIDTH**0.5], [SMOOTH, forecast.LINEAR, WIDTH])
    # A mismatch can be learnt only from training rows. Without them it stays in the doubt.
    mismatch = jnp.where(count > 0, prior.mismatch / per_score**2, 0)
    prior_sd = (rich * sizes.astype(np.float32) * _MAX_TERM / bound).at[0].set(SHIFT_SD)
    prior_sd = prior_sd.at[1:SMOOTH].set(jnp.sqrt(_BASIS_SD**2 + mismatch))

    # In these units every coefficient's prior is the standard normal.
    design = jnp.clip(terms - centre[:, None], -bound[:, None], bound[:, None]) * prior_sd[:, None] * used[None]
    response = (jnp.clip(scores / model.stretch, -_MAX_SCORE, _MAX_SCORE) - product(prior.mean, terms)) * used[None]
    root = _inverse_cholesky(product(design, design.T) + jnp.eye(len(design), dtype=design.dtype))
    coefficients = product(product(product(response, design.T), root.T), root)
    squares = jnp.sum((response - product(coefficients, design)) ** 2, axis=1) + jnp.sum(coefficients**2, axis=1)
    scale = jnp.sqrt((squares + prior.runners) / (count + prior.runners))

    slowest = lax.top_k(jnp.where(used > 0, predicted.pace, -100), len(used) // 50 + 1)[0]
    reach = jnp.where(count >= HISTORY_RUNNERS, slowest[(count // 50).astype(int)], -100)
    # Imputed finishes carry the doubt into the residuals, so only the history's share of it is left to add.
    doubt = prior.doubt * jnp.stack([prior.runners / (count + prior.runners), 1])
    shift, root = prior.mean + coefficients * prior_sd[None], root * prior_sd[None]
    return Correction(model.stretch * shift, model.stretch * scale, model.stretch * root, centre, bound, reach, doubt)


def _inverse_cholesky(matrix: Array) -> Array:
    """Return the inverse of a matrix's lower Cholesky factor, by elimination, which spares the program LAPACK."""
    size = len(matrix)

    def eliminate(index: Array, rows: Array) -> Array:
        pivot = rows[index] / jnp.sqrt(rows[index, index])
        below = jnp.where(jnp.arange(size) > index, pivot[:size], 0)
        return (rows - below[:, None] * pivot[None]).at[index].set(pivot)

    return lax.fori_loop(0, size, eliminate, jnp.hstack([matrix, jnp.eye(size, dtype=matrix.dtype)]))[:, size:]
