"""A hierarchical fit's arrays under their labels, as they are saved, and its model's data back again."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from fairjax.inference import Variable, compilation
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.driver import Run
from fairjax.inference.groups import DRAW, labelled, sample_stats
from fairjax.inference.model import named_leaves
from fairjax.triathlon.core import race
from fairjax.triathlon.core.hierarchy import Axes, Constants
from fairjax.triathlon.core.scaling import Growth
from fairjax.triathlon.hierarchical import model
from fairjax.triathlon.hierarchical.cleaning import Field

LEVELS = np.array([0.002, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 0.998])
_SUMMARY_DRAWS = 512


def label(run: Run, data: model.Data, fields: Sequence[Field]) -> dict[str, dict[str, Variable]]:
    """Return the groups of a fit. They hold a few figures for each race, and no athlete's row."""
    posterior = run.draws.posterior
    return {
        "posterior": {
            name: Variable((*DRAW, "leg", "covariate")[: each.ndim], each) for name, each in posterior.items()
        },
        "sample_stats": sample_stats(run.draws.acceptance, run.draws.diverging),
        "races": _races(run, data, fields),
        "model_data": labelled({name: each for name, each in named_leaves(data).items() if np.size(each)}, ()),
    }


def restore_data(stored: Any, growth: Growth, constants: Constants) -> model.Data:
    """Return the model's data, without its rows, from the group `model_data`."""
    arrays = {name: variable.values for name, variable in stored.items()}
    return model.Data(
        race.Nodes(*(arrays[f"nodes.{name}"] for name in race.Nodes._fields)),
        arrays["km"],
        arrays["event"],
        arrays.get("covariates", np.empty((len(arrays["km"]), 0))),
        Axes(arrays["axes.pivot"], growth),
        constants,
        arrays["prior_mean"],
        arrays["prior_root"],
        arrays.get("loose"),
    )


def _races(run: Run, data: model.Data, fields: Sequence[Field]) -> dict[str, Variable]:
    positions = run.draws.latent[model.RACES]
    chosen = np.unravel_index(
        np.linspace(0, np.prod(positions.shape[:2]) - 1, _SUMMARY_DRAWS).astype(int), positions.shape[:2]
    )
    given = positions[chosen], data.nodes, normal_quantiles(LEVELS)
    races, fitted = compilation.run(_posterior_means, (), run.sampling["precision"], *given)
    values = {
        "finishers": data.nodes.count.astype(int),
        "km": data.km,
        "mean_s": 60 * np.exp(races.log_mean),
        "sd_s": 60 * np.exp(races.log_sd),
        "shape": races.shape,
        "loading": np.tanh(races.link),
        "observed_s": 60 * np.array([np.quantile(field.minutes, LEVELS, axis=0).T for field in fields]),
        "fitted_s": 60 * fitted,
    }
    return {name: Variable(("race", "leg", "quantile")[: array.ndim], array) for name, array in values.items()}


def _posterior_means(positions: Array, nodes: race.Nodes, scores: Array) -> tuple[race.Race, Array]:
    """Return each race's mean over draws [draw, race, 4, leg], and its times [race, leg, score] at normal scores."""
    draws = jax.vmap(jax.vmap(race.from_position), (0, None))(positions, nodes)[0]
    races = jax.tree.map(lambda leaf: leaf.mean(axis=0), draws)
    return races, jax.vmap(race.time_at, (None, 0), 2)(races, scores)
