"""The normal prior on the hierarchical model's unconstrained parameters: weak, a reference fit's, or the user's."""

import itertools
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.triathlon.core import hierarchy

Settings = Mapping[str, Any]

# Each parameter's median and the SD of its normal prior, as `change` reads them. The levels' come from the data.
WEAK = {
    "mean_field": (0.05, 0.7),
    "sd_field": (0.1, 0.7),
    "shape_field": (0.05, 0.7),
    "link_field": (0.15, 0.7),
    "mean_event": (0.0, 1.5),
    "sd_event": (0.0, 1.5),
    "mean_short": (180, 1.0),
    "sd_short": (180, 1.0),
    "mean_field_short": (180, 1.0),
    "sd_field_short": (180, 1.0),
    "mean_level": (0.0, 1.0),
    "mean_exponent": (1.0, 0.3),
    "mean_bend": (0.0, 1.0),
    "mean_scatter": (0.04, 0.7),
    "sd_level": (0.0, 1.0),
    "sd_exponent": (1.0, 0.3),
    "sd_bend": (0.0, 1.0),
    "sd_scatter": (0.08, 0.7),
    "coupling": (1.0, 0.5),
    "shape": (0.25, 0.25),
    "shape_scatter": (0.05, 0.7),
    "link": (1.0, 0.6),
    "link_scatter": (0.05, 0.7),
    "mean_coefficient": (0.0, 0.25),
    "sd_coefficient": (0.0, 0.25),
}
# The reference's variances are raised by this share, which also keeps two legs of one sport from being one.
_JITTER = 0.01


class Prior(NamedTuple):
    """A multivariate normal. Each coordinate has the `name` of its parameter, and its `leg`, or "" if it has none."""

    name: NDArray[np.str_]
    leg: NDArray[np.str_]
    mean: Floats
    covariance: Floats

    def set(self, chosen: NDArray[np.bool_], mean: Any, sd: Any) -> None:
        """Make the chosen coordinates independent normals."""
        self.mean[chosen], self.covariance[chosen], self.covariance[:, chosen] = mean, 0, 0
        self.covariance[chosen, chosen] = np.square(sd)

    def match(self, draws: Mapping[str, Floats], legs: Sequence[str]) -> None:
        """Give the parameters that have unconstrained `draws` [draw] or [draw, leg] the moments of those."""
        known = np.isin(self.name, list(draws)) & np.isin(self.leg, ["", *legs])
        table = np.column_stack([draws[name] for name in dict.fromkeys(self.name[known].tolist())])
        self.mean[known], self.covariance[np.ix_(known, known)] = table.mean(axis=0), np.cov(table.T)
        self.covariance[known, known] *= 1 + _JITTER

    def change(self, settings: Settings, covariates: Sequence[str] = ()) -> None:
        """Set priors by pairs, under a parameter's name, under `leg.name`, or in a mapping under a leg's name.

        A positive parameter's pair is its median and the SD of its log, and any other's is a mean and an SD. The
        coefficients of one of the `covariates` are set under `covariate.name` or `leg.covariate.name`.
        """
        for key, pair in flattened(settings).items():
            label, _, name = key.rpartition(".")
            chosen = self._labelled(label, name, covariates)
            positive = name in hierarchy.POSITIVE
            numbers = [isinstance(each, Real) and abs(float(each)) < 1e9 for each in pair] if np.iterable(pair) else []
            valid = isinstance(pair, Sequence | np.ndarray) and numbers == [True, True]
            if not valid or pair[1] < 1e-6 or (positive and pair[0] <= 0):
                need = "a positive median and the SD of its log" if positive else "a mean and a positive SD"
                raise InputError(f"The prior of {key} needs {need}; got {pair!r}.")
            self.set(chosen, math.log(pair[0]) if positive else pair[0], pair[1])

    def _labelled(self, label: str, name: str, covariates: Sequence[str]) -> NDArray[np.bool_]:
        """Return a mask of a parameter's coordinates: all of them, or those of the leg or covariate in `label`."""
        chosen = self.name == name
        if name in WEAK and not chosen.any():
            reason = "The power curve has no bend" if name.endswith("_bend") else "The fit has no `covariates=...`"
            raise InputError(f"{reason}, so there is no {name} to give a prior.")
        require_choice("A prior's parameter", name, dict.fromkeys(self.name.tolist()))
        if not label:
            return chosen
        legs = self.leg[chosen].tolist()
        if legs == [""]:
            raise InputError(f"{name} is shared by all legs, so its prior takes no leg; got {label!r}.")
        labels = [{leg} for leg in legs]
        if name.endswith("_coefficient"):
            labels = [{leg, each, f"{leg}.{each}"} for leg, each in zip(legs, itertools.cycle(covariates))]
        require_choice(f"What stands before {name}", label, sorted(set().union(*labels)))
        chosen[chosen.copy()] = [label in each for each in labels]
        return chosen


def weak_prior(shapes: Mapping[str, tuple[int, ...]], legs: Sequence[str]) -> Prior:
    """Return the weak prior on parameters of these shapes, whose first axis, if they have one, runs over the legs."""
    names = np.repeat(list(shapes), [math.prod(shape) for shape in shapes.values()])
    of_leg = np.concatenate([np.repeat(legs, math.prod(shape[1:])) if shape else [""] for shape in shapes.values()])
    prior = Prior(names, of_leg, np.zeros(len(names)), np.eye(len(names)))
    prior.change({name: WEAK[name] for name in shapes})
    return prior


def flattened(settings: Settings) -> dict[str, Any]:
    """Return settings with those in a mapping under a leg's name as `leg.name`."""
    if not isinstance(settings, Mapping):
        raise InputError(f"priors must map names to pairs, as in {{'sd_exponent': (1.05, 0.02)}}; got {settings!r}.")
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            {f"{key}.{name}": pair for name, pair in value.items()} if isinstance(value, Mapping) else {str(key): value}
        )
    return flat
