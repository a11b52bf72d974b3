"""Projecting with abilities: they sharpen the forecasts of runners under way, and stand in for those of the others."""

import dataclasses
from statistics import NormalDist

import numpy as np

from fairjax.arrays import Floats
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.pacing.answers import Answer, Ask
from fairjax.pacing.careers import Ability
from fairjax.pacing.field import Field
from fairjax.pacing.methods import Network

# The slope of an ability on the finish time that it foretells. With it, the ability is a measurement of that time.
_SLOPE = 0.85
# Today's runners show how good a guide the abilities are, once this many have one.
_ENOUGH = 20
# A day is more often far slower than ability than far faster. This is the Cornish-Fisher term of that skew.
_SKEW = 0.08


def project(method: Network, field: Field, ask: Ask, ability: Ability, sharpen: bool) -> Answer:
    """Project a field whose runners have an `ability`. Unless told to `sharpen`, use it only before their first mat."""
    answer = method.project(field, ask)
    finish = np.log(np.fmin(field.seconds[-1], answer.times[0]))
    both = np.isfinite(finish + ability.expected) & ask.training
    gaps, count = (finish - ability.expected)[both], both.sum()
    # Today's level is between what the abilities alone say and what these runners show, whose projections may all err.
    shown = count / (count + (np.nanmedian(ability.sd) / ability.level_sd) ** 2) if count else 0
    expected = ability.expected + shown * (np.median(gaps) if count else 0)
    level_variance = (1 - 0.7 * shown) * ability.level_sd**2

    if sharpen and count:
        centre = np.median(finish[both])
        measured = centre + (expected - centre) / _SLOPE
        spread = 1.48 * np.median(np.abs(measured - finish)[both]) if count >= _ENOUGH else 0
        scale = np.sqrt(np.maximum(ability.sd / _SLOPE, spread) ** 2 + (1 - shown) * ability.level_sd**2)
        career = np.where(np.isnan(expected), [[0], [1e4]], [measured, scale])
        learnt = dataclasses.replace(method, day=answer.day)
        answer = learnt.project(field, ask._replace(career=career, cutoff=answer.cutoff))
    waiting = np.flatnonzero((field.last < 0) & np.isfinite(expected))
    sd = np.sqrt(ability.sd[waiting] ** 2 + level_variance)
    answer.times[:, waiting] = np.exp(expected[waiting] + sd * _skewed(normal_quantiles(ask.probabilities))[:, None])
    scores = np.linspace(-5, 5, 101)
    excess = (np.log(np.maximum(ask.target[:, waiting], 1)) - expected[waiting]) / sd
    answer.chance[:, waiting] = np.interp(excess, _skewed(scores), [*map(NormalDist().cdf, scores)])
    return answer


def _skewed(scores: Floats) -> Floats:
    return scores + _SKEW * scores**2
