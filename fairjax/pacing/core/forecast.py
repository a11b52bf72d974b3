"""The network's forecast, corrected for the day and conditioned on a runner's not having reached the next mat."""

from statistics import NormalDist
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtr, ndtri

from fairjax.pacing.core import network, quantiles
from fairjax.pacing.core.network import Inputs, product

# The regressors of a day's correction: a constant, radial basis functions centred at these paces in SDs, this many
# linear terms, and the network's last hidden layer.
CENTRES, LINEAR = np.linspace(-2.5, 3.5, 13), 6
TERMS = 1 + len(CENTRES) + LINEAR + network.WIDTH
# The width of a radial basis function, in SDs of pace.
BANDWIDTH = 0.5
# The share by which the SD grows for runners who are slower than any that the correction was fitted to.
_EXTRAPOLATION_SD = 0.04
# No log pace ratio is further out than this: seven times the pace so far.
_MAX_LOG_RATIO = 2.0
# The highest probability at which a forecast is truncated, which float32 can still resolve.
_MAX_TRUNCATION = 0.9999
# The probability that a mat misses a runner whom another has missed, since their chip may be faulty.
MISSED_AGAIN = 0.3
# The degrees of freedom of a finish time around what a runner's earlier races suggest.
_CAREER_NU = 4
# Cells of a standard normal score, and its distribution function at their edges. The outer two are unbounded.
EDGES = np.linspace(-3.6, 3.6, 37)
EDGE_CDF = np.array([0, *map(NormalDist().cdf, EDGES[1:-1]), 1])


class Model(NamedTuple):
    """A trained network.

    Attributes:
        weights: The layers' weights.
        scales: The scaling of its features and of its output.
        stretch: The factor by which cross-validation widens its normal scores.
        link: The parameter of `correlation`, between the next mat's score and the finish's.
        dropouts: The weights of the network of drop-outs, or None if the history had none.
    """

    weights: network.Weights
    scales: network.Scales
    stretch: Any
    link: Any
    dropouts: network.Weights | None = None


class Prediction(NamedTuple):
    """What the network predicts from the history alone.

    Attributes:
        finish: Quantiles of log(pace to the finish / pace so far) [knot, runner].
        following: The same for the pace to the next mat.
        pace: The log pace so far, standardised by the history's mean and SD [runner].
        terms: The regressors of a day's correction [term, runner].
    """

    finish: Any
    following: Any
    pace: Any
    terms: Any


class Correction(NamedTuple):
    """The day at one mat: the normal scores to the finish and to the next mat are Normal(shift @ terms, scale**2).

    Attributes:
        shift: The posterior means of the coefficients [2, term].
        scale: The residual SDs [2].
        root: A square root of the posterior covariance of the finish's coefficients [term, term].
        centre: What is subtracted from the terms [term].
        bound: The size at which a centred term is clipped [term].
        reach: The slowest standardised pace among the training rows. Past it the linear and hidden terms fade out.
        doubt: The variances of the two log pace ratios that the whole field shares and has yet to resolve [2].
    """

    shift: Any
    scale: Any
    root: Any
    centre: Any
    bound: Any
    reach: Any
    doubt: Any


class Censoring(NamedTuple):
    """Why runners may have no time at the next mat.

    Attributes:
        km: The distance to that mat.
        to_go: The distance to the finish, over that from the start.
        rate: The share that it detects of those who arrive before the cut-off starts.
        ramp: The seconds from the cut-off's start to its end, after which nobody is recorded.
        transition: The probability of each cell of the next mat's score given the finish's [finish cell, next cell].
    """

    km: Any
    to_go: Any
    rate: Any
    ramp: Any
    transition: Any


class Waiting(NamedTuple):
    """What is known of runners since their last mat. All are [runner].

    Attributes:
        seconds_left: The seconds from their time at that mat until the cut-off starts.
        lower_bound: The least log ratio to the finish that is possible, since the finish has not seen them.
        late: The log ratios under which they would by now be at the next mat, and at the one after it [2, runner].
        missed: The probability that the next mat misses them.
        doubt: The variance that their log ratios have for being unlike the history's runners.
        career: What their earlier races say of log(finish / time so far): a centre and a scale [2, runner]. It is None
            if no earlier races were given, and the scale is vast for one who has none.
    """

    seconds_left: Any
    lower_bound: Any
    late: Any
    missed: Any
    doubt: Any
    career: Any = None


class Forecast(NamedTuple):
    """The rest of each runner's race.

    Attributes:
        finish, following: Quantiles of the log pace ratios to the finish and to the next mat [quantile, runner].
        under_target: The probability that the first is under each target [target, runner].
        absence: The probability that one who is still racing would not have been seen since their last mat [runner].
        odds: What `log_odds` gives [2, runner].
    """

    finish: Any
    following: Any
    under_target: Any
    absence: Any
    odds: Any


def predict(model: Model, inputs: Inputs) -> Prediction:
    """Run the network on runners at one mat, with no correction for the day."""
    encoded = network.encode(model.scales, network.features(inputs))
    finish, following, hidden = network.forward(model.weights, encoded)
    middle, pace = quantiles.MIDDLE, encoded[0]
    log_spread = jnp.log(finish[middle + 2] - finish[middle - 2])
    linear = jnp.stack([encoded[1], encoded[2], encoded[9], encoded[10], finish[middle], log_spread])
    terms = jnp.concatenate([jnp.ones_like(pace)[None], pace_basis(pace), linear, hidden])
    return Prediction(finish * model.scales.spread, following * model.scales.spread, pace, terms)


def pace_basis(pace: Array) -> Array:
    """Evaluate the Gaussian radial basis functions [basis, runner] at each standardised `pace` [runner].

    Their squares add up to about 1, so independent weights give a smooth random curve.
    """
    distance = jnp.clip(pace, CENTRES[0], CENTRES[-1])[None] - jnp.asarray(CENTRES, pace.dtype)[:, None]
    return 0.75 * _gaussian_kernel(distance)


def normal_scores(model: Model, inputs: Inputs, log_ratios: Array) -> tuple[Array, Prediction]:
    """Return the quantile residuals of observed log pace ratios, and the prediction that they are residuals of.

    `log_ratios` and the residuals are [2, runner]: to the finish, and to the next mat. The residuals are standard
    normal if the network is calibrated.
    """
    predicted = predict(model, inputs)
    scores = [quantiles.score_of(knots, ratio[None]) for knots, ratio in zip(predicted[:2], log_ratios, strict=True)]
    return jnp.concatenate(scores), predicted


def forecast(
    model: Model,
    day: Correction,
    censoring: Censoring,
    inputs: Inputs,
    waiting: Waiting,
    probabilities: Array,
    target: Array,
) -> Forecast:
    """Forecast the rest of the race, for runners who were last seen at one mat.

    The normal score of the log pace ratio to the finish has a normal prior, which is truncated below and multiplied by
    the likelihoods of not having been seen at the next mat and of the runner's earlier results. The likelihood is
    constant within each cell of `EDGES`.

    Args:
        model: The trained network.
        day: The day's correction at this mat.
        censoring: How the file's cut-off hides arrivals at the next mat.
        inputs: The runners' races so far.
        waiting: What has become of them since.
        probabilities: The probabilities at which to give quantiles [quantile, runner].
        target: Log ratios to compare with [target, runner].
    """
    predicted = predict(model, inputs)
    shift, scale = _corrected_moments(day, predicted)
    finish = _widened(predicted.finish, shift[0], scale, day.doubt[0] + waiting.doubt)
    following = _widened(predicted.following, shift[1], day.scale[1], day.doubt[1] + waiting.doubt)

    def prior_cdf(log_ratio: Array) -> Array:
        return ndtr((quantiles.score_of(finish, log_ratio) - shift[:1]) / scale[None])

    edges, edge_cdf = (jnp.asarray(part, shift.dtype)[:, None] for part in (EDGES, EDGE_CDF))
    # Fused into what uses it, this would be worked out several times, and the program would take twice as long.
    to_next_mat = lax.optimization_barrier(quantiles.value_at(following, shift[1:] + day.scale[1] * edges))
    likelihood = _chance_unseen(censoring, inputs.pace, to_next_mat, waiting.seconds_left)
    if waiting.career is not None:
        middles = quantiles.value_at(finish, shift[:1] + scale[None] * (edges[1:] + edges[:-1]) / 2)
        growth = jnp.log1p(censoring.to_go * jnp.exp(jnp.minimum(middles, 5)))
        likelihood *= (1 + ((growth - waiting.career[:1]) / waiting.career[1:]) ** 2 / _CAREER_NU) ** (
            -(_CAREER_NU + 1) / 2
        )

    # Each cell keeps the part of its prior probability that lies above the lower bound.
    truncation = jnp.minimum(prior_cdf(waiting.lower_bound[None]), _MAX_TRUNCATION)
    starts = jnp.maximum(edge_cdf[:-1], truncation)
    width = jnp.maximum(edge_cdf[1:] - starts, 0)
    mass = width * likelihood
    mass_below = product(jnp.tri(len(mass), k=-1, dtype=mass.dtype), mass)
    total = mass_below[-1] + mass[-1]

    # The posterior's distribution function is inverted cell by cell. A flat likelihood gives the prior's quantiles.
    prior_levels = truncation + sum(
        slope[None] * jnp.clip(probabilities * total[None] - start[None], 0, size[None])
        for slope, start, size in zip(1 / likelihood, mass_below, mass, strict=True)
    )
    scores = shift[:1] + scale[None] * ndtri(jnp.clip(prior_levels, 1e-6, 1 - 1e-6))
    log_ratios = jnp.clip(quantiles.value_at(finish, scores), -_MAX_LOG_RATIO, _MAX_LOG_RATIO)

    under_target = jnp.clip(prior_cdf(target)[None] - starts[:, None], 0, width[:, None])
    under_target = jnp.sum(likelihood[:, None] * under_target, axis=0) / total[None]

    # One who has not been seen is short of the next mat, or was missed there and perhaps at the one after it too.
    short = ndtr((shift[1:] - quantiles.score_of(following, waiting.late)) / day.scale[1])
    unfinished = jnp.maximum(1 - truncation[0] - short[1], 0)
    absence = short[0] + waiting.missed * (short[1] - short[0] + MISSED_AGAIN * unfinished)
    beyond = jnp.maximum(short[:1], 1 - _MAX_TRUNCATION) * (1 - probabilities)
    arrivals = quantiles.value_at(following, shift[1:] - day.scale[1] * ndtri(jnp.clip(beyond, 1e-9, 1 - 1e-6)))
    arrivals = jnp.clip(arrivals, -2 * _MAX_LOG_RATIO, 2 * _MAX_LOG_RATIO)
    return Forecast(log_ratios, arrivals, under_target, absence, log_odds(model, inputs))


def _widened(knots: Array, shift: Array, scale: Array, variance: Array) -> Array:
    """Add a `variance` [runner] to the distribution whose normal scores have this mean and SD, about its median."""
    median = quantiles.value_at(knots, shift[None])
    scores = (jnp.asarray(quantiles.SCORES, knots.dtype)[:, None] - shift[None]) / jnp.reshape(scale, (1, -1))
    return lax.optimization_barrier(
        median + jnp.sign(scores) * jnp.sqrt((knots - median) ** 2 + variance[None] * scores**2)
    )


def log_odds(model: Model, inputs: Inputs) -> Array:
    """Return the log odds of finishing and of reaching the next mat [2, runner], or NaN if the model has none."""
    if model.dropouts is None:
        return jnp.full((2, len(inputs.pace)), jnp.nan)
    return network.log_odds(model.dropouts, network.encode(model.scales, network.features(inputs)))


def _corrected_moments(day: Correction, predicted: Prediction) -> tuple[Array, Array]:
    """Return today's means of both normal scores [2, runner], and the predictive SD of the finish's [runner]."""
    fade = _gaussian_kernel(jnp.maximum(predicted.pace - day.reach, 0))
    terms = jnp.clip(predicted.terms - day.centre[:, None], -day.bound[:, None], day.bound[:, None])
    terms *= jnp.where((np.arange(TERMS) > len(CENTRES))[:, None], fade[None], 1)
    variance = day.scale[0] ** 2 + jnp.sum(product(day.root, terms) ** 2, axis=0)
    return product(day.shift, terms), jnp.sqrt(variance) * (1 + _EXTRAPOLATION_SD * (1 - fade**4))


def _chance_unseen(censoring: Censoring, pace: Array, log_ratios: Array, seconds_left: Array) -> Array:
    """Return the probability of no time at the next mat, given each cell of the finish's score [cell, runner].

    `log_ratios` [edge, runner] are the log pace ratios to the next mat, at the edges of its own score's cells.
    """
    seconds = censoring.km * pace[None] * jnp.exp(jnp.minimum(log_ratios, 5))
    in_file = (seconds_left[None] + censoring.ramp - seconds[:-1]) / (
        seconds[1:] - seconds[:-1] + censoring.ramp + 1e-3
    )
    return product(censoring.transition, 1 - censoring.rate * jnp.clip(in_file, 0, 1))


def _gaussian_kernel(distance: Array) -> Array:
    """Return exp(-(distance / BANDWIDTH)**2 / 2), with a floor that keeps it clear of subnormal numbers."""
    return jnp.exp(-jnp.minimum((distance / BANDWIDTH) ** 2 / 2, 20))


def correlation(link: Any, share: Any) -> Any:
    """Return the correlation of the two normal scores, when the next segment is this `share` of what is left."""
    return (1 - (1 - share) ** link) ** 0.5
