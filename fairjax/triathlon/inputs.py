"""From tallies and prior settings to the arrays that the samplers take."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from fairjax.errors import InputError, require_choice
from fairjax.results import KM_PER_MILE
from fairjax.triathlon.compression import Floats, Rule, Tally
from fairjax.triathlon.core import THESIS_PRIORS, Data, Params, Priors
from fairjax.triathlon.core.centred import POSITIVE

PriorSettings = Mapping[str, Priors | Mapping[str, tuple[float, float]]]

# The curve has three parameters. Distances closer than this ratio, such as 1.9 km and 1.2 mi, count as one.
_MIN_DISTANCES, _APART = 3, 1.1


def resolve_priors(legs: Sequence[str], settings: PriorSettings) -> list[Priors]:
    """Each leg's priors: the thesis's, changed by (mean, SD) pairs or replaced whole."""
    for leg in settings:
        require_choice("A prior's leg", leg, legs)
    resolved = []
    for leg in legs:
        setting = settings.get(leg, {})
        if not isinstance(setting, Priors):
            if leg not in THESIS_PRIORS:
                raise InputError(f"The thesis has priors for swim, bike and run only. Give a `Priors` for {leg!r}.")
            for name, moments in setting.items():
                _check_moments(leg, name, moments)
            setting = THESIS_PRIORS[leg].with_moments(**setting)
        resolved.append(jax.tree.map(float, setting._replace(knots=tuple(setting.knots))))
    return resolved


def _check_moments(leg: str, name: str, moments: Any) -> None:
    require_choice("A prior's parameter", name, Params._fields)
    least = 1e-9 if getattr(POSITIVE, name) else -1e9
    if np.shape(moments) != (2,) or not (least < moments[0] < 1e9 and 1e-9 < moments[1] < 1e9):
        need = "a positive mean" if least > 0 else "a mean"
        raise InputError(f"The prior of {leg}.{name} needs {need} and a positive SD; got {moments!r}.")


def require_curve(leg: str, results: Tally) -> None:
    """Refuse a leg whose distances cannot identify a growth curve."""
    distances = pd.unique(results.distance)
    apart = [distances[0]]
    for distance in distances:
        if distance > _APART * apart[-1]:
            apart.append(distance)
    if len(apart) < _MIN_DISTANCES:
        seen = " and ".join(f"{distance * KM_PER_MILE:g} km" for distance in apart)
        raise InputError(
            f"Too few distances to identify a curve: the {leg} is seen only at about {seen}, and needs "
            f"{_MIN_DISTANCES} that differ by {_APART - 1:.0%} or more. Add races of other lengths."
        )


def model_data(rules: Sequence[Rule], priors: Sequence[Priors]) -> Data:
    """Legs or data sets stacked along a first axis, with weightless padding to a size that is likely to recur."""
    groups = max(len(rule.distance) for rule in rules)
    unit = max(8, 2 ** (math.ceil(math.log2(groups)) - 2))
    groups, nodes = unit * math.ceil(groups / unit), max(rule.time.shape[1] for rule in rules)

    def padded(rule: Rule, prior: Priors) -> Data:
        extra = (0, groups - rule.time.shape[0]), (0, nodes - rule.time.shape[1])
        return Data(
            np.pad(rule.distance, extra[0], "edge"),
            np.pad(rule.time, extra, "edge"),
            np.pad(rule.weight, extra),
            prior._replace(knots=np.asarray(prior.knots)),
        )

    return jax.tree.map(lambda *leaves: np.array(leaves, float), *map(padded, rules, priors))


def starting_point(rule: Rule, priors: Priors) -> Floats:
    """Where the search for the mode begins: the prior means, with tau1, tau2 and sigma2 read roughly off the data."""
    count = rule.weight.sum(1)
    y = np.log(rule.time + priors.alpha.mean)
    means = (rule.weight * y).sum(1) / count
    variance = ((rule.weight * (y - means[:, None]) ** 2).sum() + priors.sigma2.mean) / (count.sum() + 1)
    tau1, tau2 = np.maximum(np.interp(priors.knots, rule.distance, means), 0.1)
    start = Params(tau1, tau2, priors.beta.mean, variance, priors.alpha.mean)
    return np.log(start, out=np.array(start), where=POSITIVE)


def constrain(position: Floats) -> Floats:
    """From the samplers' coordinates [..., parameter] to the parameters."""
    with np.errstate(over="ignore"):
        return np.where(POSITIVE, np.exp(position), position)
