"""The groups in which a hierarchical fit keeps its races and its model's data. They hold no athlete's row."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairjax.arrays import Floats
from fairjax.inference import Model, Variable
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.groups import labelled
from fairjax.inference.model import named_leaves
from fairjax.triathlon.core import race
from fairjax.triathlon.core.hierarchy import Design
from fairjax.triathlon.core.scaling import Growth
from fairjax.triathlon.hierarchical import model, races
from fairjax.triathlon.hierarchical.cleaning import Field
from fairjax.triathlon.hierarchical.summaries import as_race

LEVELS = np.array([0.002, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 0.998])


def of_races(fields: Sequence[Field], summaries: Floats) -> dict[str, Variable]:
    """Return the group `races`, given their fitted `summaries` [race, part, leg]."""
    fitted = as_race(summaries)
    quantiles = race.time_at(fitted, normal_quantiles(LEVELS)[:, None, None])
    values = {
        "finishers": np.array([len(field.minutes) for field in fields]),
        "km": np.array([field.km for field in fields]),
        "mean_s": 60 * np.exp(fitted.log_mean),
        "sd_s": 60 * np.exp(fitted.log_sd),
        "shape": fitted.shape,
        "loading": np.tanh(fitted.link),
        "observed_s": 60 * np.array([_quantiles(field.minutes) for field in fields]),
        "fitted_s": 60 * np.moveaxis(quantiles, 0, -1),
    }
    return {name: Variable(("race", "leg", "quantile")[: array.ndim], array) for name, array in values.items()}


def _quantiles(minutes: Floats) -> Floats:
    """Return the quantiles [leg, quantile] of times [athlete, leg]. One sort is far quicker than `np.quantile`."""
    places = np.arange(len(minutes))
    return np.array([np.interp(LEVELS * places[-1], places, times) for times in np.sort(minutes.T)])


def of_data(data: model.Data | races.Data) -> dict[str, Variable]:
    """Return the group `model_data`."""
    return labelled({name: each for name, each in named_leaves(data).items() if np.size(each)}, ())


def restore(stored: Mapping[str, Variable], growth: Growth) -> tuple[Model, model.Data | races.Data]:
    """Return the model and its data from the group `model_data`."""
    arrays = {name: variable.values for name, variable in stored.items()}
    if "centre" in arrays:
        return races.MODEL, races.Data(**arrays)
    design, prior = (
        {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
        for prefix in ("design.", "prior.")
    )
    design.setdefault("covariates", np.empty((*design["finishers"].shape, 0)))
    return model.MODEL, model.Data(Design(**design, growth=growth), prior, arrays["minutes"])
