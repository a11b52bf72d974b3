"""Each race's own figures: its summaries, drawn towards those of a new race on its course.

The prior is a Student t, so that a race quite unlike the others keeps its own figures. Given the t's scale the
posterior is normal, and so it is drawn from directly, in NumPy.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairjax.arrays import Floats
from fairjax.inference import Model
from fairjax.triathlon.core import race
from fairjax.triathlon.hierarchical.summaries import Summaries, as_race

SUMMARIES = "race_summaries"
# The grid of factors on the t's scale matrix, which is even in their logs.
_FACTORS = np.exp(np.linspace(-4, 10, 141))


class Data(NamedTuple):
    """Races in a basis in which their prior has the identity as its scale, and their noise is independent.

    Attributes:
        centre: The prior's centre [race, part, leg].
        root: The map [race, part, leg, leg] from that basis to departures from the centre.
        inverse_root: The map back.
        observed: The summaries in that basis [race, part, leg].
        noise: Their variances there [race, part, leg].
        freedom: The degrees of freedom of the prior.
        race: The number of each athlete's race [athlete], which only predictions need.
        minutes: Each athlete's times [athlete, leg], likewise.
    """

    centre: Any
    root: Any
    inverse_root: Any
    observed: Any
    noise: Any
    freedom: Any
    race: Any = None
    minutes: Any = None


def build(summaries: Summaries, centre: Floats, scale: Floats, freedom: float) -> Data:
    """Return races with the prior that has this `centre` [race, part, leg] and `scale` [race, part, leg, leg]."""
    inverse = np.linalg.inv(np.linalg.cholesky(scale))
    noise, vectors = np.linalg.eigh(inverse @ (summaries.noise / summaries.finishers[:, None, None, None]) @ inverse.mT)
    inverse = vectors.mT @ inverse
    observed = np.einsum("...ij,...j", inverse, summaries.value - centre)
    return Data(centre, np.linalg.inv(inverse), inverse, observed, noise, np.float64(freedom))


def posterior_mean(data: Data) -> Floats:
    """Return the mean of each race's summaries [race, part, leg]."""
    kept = _FACTORS[:, None] / (_FACTORS[:, None] + data.noise[:, :, None])
    return data.centre + np.einsum(
        "...ij,...j", data.root, np.einsum("...i,...ij", _factor_weights(data), kept) * data.observed
    )


def draw(data: Data, random: np.random.Generator, count: int) -> Floats:
    """Return independent draws [draw, race, part, leg] of each race's summaries."""
    weights = _factor_weights(data)
    factors = np.array([[random.choice(_FACTORS, count, p=part) for part in parts] for parts in weights])
    factors = np.moveaxis(factors, -1, 0)[..., None]
    kept = factors / (factors + data.noise)
    standard = kept * data.observed + np.sqrt(kept * data.noise) * random.standard_normal(kept.shape)
    return data.centre + np.einsum("...ij,...j", data.root, standard)


def _factor_weights(data: Data) -> Floats:
    """Return the posterior [race, part, factor] of the factor on the scale, whose prior is an inverse gamma."""
    variance = _FACTORS[:, None] + data.noise[:, :, None]
    logs = -np.sum(np.log(variance) + data.observed[:, :, None] ** 2 / variance, axis=-1) / 2
    logs -= data.freedom / 2 * (np.log(_FACTORS) + 1 / _FACTORS)
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def log_density(params: dict[str, Array], data: Data) -> Array:
    """Return the log joint density of the races' true and observed summaries, up to a constant."""
    standard = jnp.sum(data.inverse_root * (params[SUMMARIES] - data.centre)[:, :, None], axis=-1)
    prior = (data.freedom + standard.shape[-1]) * jnp.log1p(jnp.sum(standard**2, axis=-1) / data.freedom)
    return -(jnp.sum(prior) + jnp.sum((data.observed - standard) ** 2 / data.noise)) / 2


def _init(_: Any, data: Data) -> dict[str, Array]:
    return {SUMMARIES: data.centre + jnp.sum(data.root * data.observed[:, :, None], axis=-1)}


def _sample_prior(key: Array, data: Data) -> dict[str, Array]:
    normal, gamma = jax.random.split(key)
    factor = data.freedom / 2 / jax.random.gamma(gamma, data.freedom / 2, (*data.centre.shape[:2], 1))
    return _init(None, data._replace(observed=jnp.sqrt(factor) * jax.random.normal(normal, data.centre.shape)))


def _of_athletes(params: dict[str, Array], data: Data) -> race.Race:
    return jax.tree.map(lambda leaf: leaf[data.race], as_race(params[SUMMARIES]))


def _simulate(key: Array, params: dict[str, Array], data: Data) -> dict[str, Array]:
    keys = jax.random.split(key, len(data.race))
    return {"minutes": jax.vmap(race.simulate_athlete)(keys, _of_athletes(params, data))}


def _log_likelihood(params: dict[str, Array], data: Data) -> dict[str, Array]:
    return {"minutes": jax.vmap(race.log_density)(_of_athletes(params, data), data.minutes)}


def _observed(data: Data) -> dict[str, Any]:
    return {"minutes": data.minutes}


MODEL = Model(
    log_density,
    _init,
    simulate=_simulate,
    log_likelihood=_log_likelihood,
    observed=_observed,
    sample_prior=_sample_prior,
    name="races",
)
