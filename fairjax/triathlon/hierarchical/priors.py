"""The normal prior on the hierarchical model's unconstrained parameters: weak, or from a reference fit, or the user's."""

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

# Each parameter's median and the SD of its normal prior, as `change` reads them. The levels' medians come from the data.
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

    def change(self, settings: Settings) -> None:
        """Set priors by pairs, under a parameter's name, under `leg.name`, or in a mapping under a leg's name.

        A positive parameter's pair is its median and the SD of its log, and any other's is a mean and an SD.
        """
        for key, pair in flattened(settings).items():
            leg, _, name = key.rpartition(".")
            require_choice("A prior's parameter", name, dict.fromkeys(self.name.tolist()))
            if leg:
                require_choice(
                    f"The leg of a prior on {name}", leg, dict.fromkeys(self.leg[self.name == name].tolist())
                )
            positive = name in hierarchy.POSITIVE
            valid = np.shape(pair) == (2,) and all(isinstance(each, Real) and abs(float(each)) < 1e9 for each in pair)
            if not valid or pair[1] < 1e-6 or (positive and pair[0] <= 0):
                need = "a positive median and the SD of its log" if positive else "a mean and a positive SD"
                raise InputError(f"The prior of {key} needs {need}; got {pair!r}.")
            chosen = (self.name == name) & ((self.leg == leg) | (not leg))
            self.set(chosen, math.log(pair[0]) if positive else pair[0], pair[1])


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
