"""From tallies and prior settings to the arrays that the samplers take."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.triathlon.core import THESIS_PRIORS, Data, Gamma, Normal, Params, Priors
from fairjax.triathlon.thesis import model
from fairjax.triathlon.thesis.compression import Rule, Tally, compress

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
            if not isinstance(setting, Mapping):
                raise InputError(f"The priors of the {leg} are a mean and an SD for each parameter; got {setting!r}.")
            for name, moments in setting.items():
                _check_moments(leg, name, moments)
            setting = THESIS_PRIORS[leg].with_moments(**setting)
        resolved.append(jax.tree.map(float, setting._replace(knots=tuple(setting.knots))))
    return resolved


def _check_moments(leg: str, name: str, moments: Any) -> None:
    require_choice("A prior's parameter", name, Params._fields)
    least = -1e9 if name == "beta" else 1e-9
    pair = np.iterable(moments) and [
        np.ndim(value) == 0 and np.asarray(value).dtype.kind in "iuf" for value in moments
    ] == [True, True]
    if not pair or not (least < moments[0] < 1e9 and 1e-9 < moments[1] < 1e9):
        need = "a positive mean" if least > 0 else "a mean"
        raise InputError(f"The prior of {leg}.{name} needs {need} and a positive SD; got {moments!r}.")


def _apart(km: Floats) -> list[float]:
    apart = [km[0]]
    for distance in km:
        if distance > _APART * apart[-1]:
            apart.append(distance)
    return apart


def has_curve(km: Floats) -> bool:
    """Whether a leg's sorted distances can identify a growth curve."""
    return len(_apart(km)) >= _MIN_DISTANCES


def require_curve(leg: str, km: Floats) -> None:
    """Refuse a leg whose sorted distances cannot identify a growth curve."""
    if not has_curve(km):
        seen = " and ".join(f"{distance:g} km" for distance in _apart(km))
        raise InputError(
            f"Too few distances to identify a curve: the {leg} is seen only at about {seen}, and needs "
            f"{_MIN_DISTANCES} that differ by {_APART - 1:.0%} or more. Add races of other lengths."
        )


def model_data(rules: Sequence[Rule], priors: Sequence[Priors]) -> Data:
    """Stack compressed times and their priors into the `core.Data` that the thesis model's densities take.

    The first axis of each array runs over the legs or data sets, for `jax.vmap`. The arrays are padded with entries of
    no weight to one of a few sizes, so that compiled programs can be reused.

    Args:
        rules: The result of `compress` for each leg or data set.
        priors: A `core.Priors` for each of the rules, in miles and minutes, such as `core.THESIS_PRIORS["run"]`.
    """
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


def sampler_data(rules: Sequence[Rule], priors: Sequence[Priors]) -> model.Data:
    """Return the data of `model.MODEL` for these legs, without its rows."""
    typical, starts = map(np.array, zip(*map(starting_points, rules, priors), strict=True))
    return model.Data(model_data(rules, priors), typical, starts)


def restore(tallies: Sequence[Tally], described: Sequence[Mapping[str, Any]]) -> model.Data:
    """Return the data of `model.MODEL` from each leg's times and its entry in a fit's specification."""
    kinds: dict[str, Any] = dict.fromkeys(Params._fields, Gamma) | {"beta": Normal}
    priors = [
        Priors(**{name: kinds[name](**each) for name, each in leg["priors"].items()}, knots=leg["knots_mi"])
        for leg in described
    ]
    rows = [[np.repeat(part, tallied.weight.astype(int)) for part in tallied[:2]] for tallied in tallies]
    return sampler_data(list(map(compress, tallies)), priors)._replace(rows=model.Rows(*np.swapaxes(rows, 0, 1)))


def starting_points(rule: Rule, priors: Priors) -> tuple[Floats, Floats]:
    """The typical times that set the samplers' coordinates, and points [search, 5] in them to look for modes from.

    Real results that the curve fits badly can have two modes, which differ in alpha and beta.
    """
    count = rule.weight.sum(1)
    log_time = (rule.weight * np.log(rule.time)).sum(1) / count
    log_pace = np.interp(np.log(priors.knots), np.log(rule.distance), log_time - np.log(rule.distance))
    typical = np.append(np.exp(log_pace) * priors.knots, np.exp(np.average(log_time, weights=count)))

    alpha = priors.alpha.mean * np.repeat([1, 0.1], 3)
    beta = priors.beta.mean + priors.beta.sd * np.tile([0, -3, 4], 2)
    shift = alpha[:, None, None]
    squares = np.sum(rule.weight * np.log((rule.time + shift) / (np.exp(log_time)[:, None] + shift)) ** 2, axis=(1, 2))
    spread = (squares + priors.sigma2.mean) / (count.sum() + 1) * (typical[2] + alpha) ** 2
    return typical, np.column_stack([np.zeros((len(alpha), 2)), beta, np.log(spread), np.log(alpha)])
