"""The default: the mixed model of `fairjax.mixed`, with runners and races and no treatment, on pseudo-times."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.handicap.additive import FREEDOM, INFLATION, Moments, Results
from fairjax.inference import Fit, Options, Variable
from fairjax.inference.compilation import one_blas_thread
from fairjax.inference.groups import DRAW
from fairjax.mixed.design import Design
from fairjax.mixed.draws import Draws
from fairjax.mixed.estimation import sample_posterior
from fairjax.mixed.models import MODELS
from fairjax.mixed.observations import Observations

_NOISE = 100_000


def design(results: Results, pseudo: Floats, coords: Mapping[str, list[str]]) -> Design:
    """Return the mixed model's design for these pseudo-times [result]. Runners are its athletes."""
    codes, labels = (
        {"athlete": results.runner, "race": results.race},
        {"athlete": coords["runner"], "race": coords["race"], "covariate": []},
    )
    observed = Observations(pseudo, np.zeros(len(pseudo), np.intp), codes, np.empty((len(pseudo), 0)), labels)
    return Design(MODELS["log"], observed, ("athlete", "race"))


def sample(model: Design, options: Options, metropolis: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the groups of a fit, and what to add to its specification."""
    with one_blas_thread():
        groups, spec, _ = sample_posterior(model, options, metropolis)
    drawn = {name: variable.values for name, variable in groups["posterior"].items()}
    scalars = {"intercept": drawn["intercept"], "sd_runner": drawn["sd_athlete"], "sd_race": drawn["sd_race"]}
    scalars["scale_day"] = drawn["sd_resid"] / INFLATION**0.5
    posterior = {name: Variable(DRAW, values) for name, values in scalars.items()}
    return {
        "posterior": posterior,
        "effects": {"race_effect": groups["effects"]["race_effect"]},
        "sample_stats": groups["sample_stats"],
    }, spec


def mixed_sds(fit: Fit) -> dict[str, Floats]:
    """Return the draws [chain, draw] of the mixed model's SDs, by term."""
    drawn = fit.draws
    return {"athlete": drawn["sd_runner"], "race": drawn["sd_race"], "resid": drawn["scale_day"] * INFLATION**0.5}


def moments(fit: Fit, model: Design) -> Moments:
    """Return the posterior moments of the effects. The runners' are drawn now, a block at a time."""
    drawn = {name: values.ravel() for name, values in fit.draws.items()}
    races, level = (
        fit.groups["effects"]["race_effect"].values.reshape(len(drawn["intercept"]), -1),
        drawn["intercept"][:, None],
    )
    sds = {name: draws.ravel() for name, draws in mixed_sds(fit).items()}
    effects = {"fixed": np.c_[level - model.response.mean(), 0 * level], "race": races}
    mean = (races + level).mean(axis=0)
    apart = (races + level - mean) / len(races) ** 0.5

    def summarise(_: slice, own: Floats) -> Floats:
        return np.c_[own[0].mean(axis=1), own[0].var(axis=1), own[0] @ apart / len(races) ** 0.5]

    with one_blas_thread():
        runners = np.vstack(Draws(model, sds, effects, fit.seed or 0, fit.precision).over_athletes(summarise))
    return Moments(runners[:, 0], mean, runners[:, 1], runners[:, 2:], apart.T @ apart)


def half_widths(fit: Fit, variance: Floats, level: float) -> Floats:
    """Return half the width of each interval of a log time to come: a residual, plus a mean with this `variance`."""
    random, scales = np.random.default_rng(fit.seed), fit.draws["scale_day"].ravel()
    residual, normal = np.resize(scales, _NOISE) * random.standard_t(FREEDOM, _NOISE), random.standard_normal(_NOISE)
    sds = np.linspace(np.nanmin(variance) ** 0.5, np.nanmax(variance) ** 0.5, 12)
    return np.interp(np.sqrt(variance), sds, [np.quantile(np.abs(residual + sd * normal), level) for sd in sds])
