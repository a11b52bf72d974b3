"""Default fits that were saved in formats 1 to 4: a normal mixed model of runners and races, on pseudo-times.

Those are Huber's pseudo-observations for Student-t residuals. Such fits are opened, and no new one is made.
"""

import functools
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.handicap.additive import Moments, Results
from fairjax.handicap.fixed_ability import FixedAbility
from fairjax.inference import Fit, Model, Variable
from fairjax.inference.groups import DRAW
from fairjax.mixed import core, estimation, record
from fairjax.mixed.core.priors import HALF_NORMAL
from fairjax.mixed.design import Design, make_priors
from fairjax.mixed.matrices import Factor, Matrices
from fairjax.mixed.posterior import Posterior
from fairjax.mixed.specification import COEFFICIENT_SD

# The t's degrees of freedom, and the variance of the pseudo-times over the square of its scale.
_FREEDOM, _INFLATION = 4, 7 / 5
_NOISE = 100_000
_NAMES = ("sd_runner", "sd_race", "sd_resid")


def estimates(fit: Fit, results: Results) -> FixedAbility:
    """Return what a saved fit of these results answers from."""
    moments, scale = _moments(fit, _design(fit, results)), float(fit.draws["scale_day"].mean())
    return FixedAbility(
        moments, scale, functools.partial(_half_widths, fit), lambda level: NormalDist().inv_cdf((1 + level) / 2)
    )


def _design(fit: Fit, results: Results) -> Design:
    y, ones = np.log(fit.groups["observed_data"]["pseudo_time_s"].values), np.ones((1, len(results.runner)))
    codes, spread = {"runner": results.runner, "race": results.race}, y.std(ddof=1)
    factors = tuple(Factor(name, int(levels.max()) + 1, levels, (name,), ones) for name, levels in codes.items())
    known = core.Variances(np.array([(COEFFICIENT_SD * spread) ** 2]), np.zeros(2), 0.0)
    priors = make_priors(y.mean()[None], known, core.Variances([-1], [0, 1], 2), np.full(3, spread), HALF_NORMAL)
    return Design(y, ones[0], Matrices(ones.T, factors), priors, _NAMES)


def parameter_draws(fit: Fit) -> Mapping[str, Variable]:
    """Return the draws [chain, draw] of the mixed model's parameters."""
    drawn = fit.draws | {"sd_resid": fit.draws["scale_day"] * _INFLATION**0.5}
    return {name: Variable(DRAW, drawn[name]) for name in _NAMES}


def sampled_model(fit: Fit, results: Results) -> tuple[Model, Any]:
    """Return the model that was sampled, and its data."""
    model = _design(fit, results)
    return estimation.sampled_model(_restore(fit, model), model.y)


def _restore(fit: Fit, model: Design) -> Posterior:
    parameters = np.stack([each.values for each in parameter_draws(fit).values()], axis=-1)
    effects = {**fit.groups["effects"], "fixed_effect": Variable((*DRAW, "fixed"), fit.draws["intercept"][..., None])}
    return record.from_groups(model, {**fit.groups, "effects": effects}, fit.spec, parameters)


def _moments(fit: Fit, model: Design) -> Moments:
    """Return the posterior moments of the effects. The runners' are drawn now, a block at a time."""
    posterior = _restore(fit, model).complete
    races = posterior.effects("race").T + posterior.fixed
    apart = (races - races.mean(axis=0)) / len(races) ** 0.5

    def summarise(_: slice, own: Floats) -> Floats:
        return np.c_[own[0].mean(axis=1), own[0].var(axis=1), own[0] @ apart / len(races) ** 0.5]

    runners = np.vstack(posterior.over_levels(summarise))
    return Moments(runners[:, 0], races.mean(axis=0), runners[:, 1], runners[:, 2:], apart.T @ apart)


def _half_widths(fit: Fit, variance: Floats, level: float) -> Floats:
    """Return half the width of each interval of a log time to come: a residual, plus a mean with this `variance`."""
    random, scales = np.random.default_rng(fit.seed), fit.draws["scale_day"].ravel()
    residual, normal = np.resize(scales, _NOISE) * random.standard_t(_FREEDOM, _NOISE), random.standard_normal(_NOISE)
    sds = np.linspace(np.nanmin(variance) ** 0.5, np.nanmax(variance) ** 0.5, 12)
    return np.interp(np.sqrt(variance), sds, [np.quantile(np.abs(residual + sd * normal), level) for sd in sds])
