"""The normal priors of the hierarchical model's unconstrained parameters: weak, a reference fit's, or the user's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.triathlon.core.growth import namespace
from fairjax.triathlon.hierarchical.summaries import PARTS

Settings = Mapping[str, Any]

# The parts that grow with distance and take covariates.
SIZES = PARTS[:2]
POSITIVE = ("field", "scatter", "short", "field_short", "series_field", "series_scatter", "departure_scale")
# Other races need not scatter just as a reference's do, so the log of an SD from it is uncertain by at least this much.
_LEAST_LOG_SD = 0.3
_BY_LEG = ("scatter", "level", "exponent", "bend", "growth", "shape", "coupling")


def name_of(part: str, role: str) -> str:
    """Return the name of one part's parameter, such as `sd_level`. The typical shape is plain `shape`."""
    return "shape" if (part, role) == ("shape", "level") else f"{part}_{role}"


def role_of(name: str) -> str:
    """Return a parameter's name without its part."""
    return name.partition("_")[2] or name


def _of_part(part: str, field: float, scatter: float, level: tuple[float, float]) -> dict[str, tuple[float, float]]:
    pairs = {
        "field": (field, 0.7),
        "scatter": (scatter, 0.7),
        "event": (0.0, 1.5),
        "short": (120.0, 1.0),
        "field_short": (180.0, 1.0),
        "series_field": (field, 0.7),
        "series_scatter": (scatter / 2, 0.7),
        "departure_scale": (scatter, 0.7),
        "level": level,
    }
    if part in SIZES:
        pairs |= {"exponent": (1.0, 0.3), "bend": (0.0, 1.0), "coefficient": (0.0, 0.25), "growth": (1.0, 0.3)}
    return {name_of(part, role): pair for role, pair in pairs.items()}


# Each parameter's pair, as `Prior.change` reads it. The levels of the mean and the SD are centred on the data.
WEAK = (
    _of_part("mean", 0.05, 0.04, (0.0, 1.0))
    | _of_part("sd", 0.1, 0.08, (0.0, 1.0))
    | _of_part("shape", 0.05, 0.05, (0.25, 0.25))
    | _of_part("link", 0.15, 0.1, (0.8, 0.6))
    | {"coupling": (1.0, 0.5)}
)


def constrain(role: str, free: Any) -> Any:
    """Return a parameter from its unconstrained value: an exponential, a logistic for `event`, or else the same."""
    xp = namespace(free)
    return xp.exp(free) if role in POSITIVE else 1 / (1 + xp.exp(-free)) if role == "event" else free


def unconstrain(role: str, value: Any) -> Any:
    """Return the inverse of `constrain`."""
    xp = namespace(value)
    return xp.log(value) if role in POSITIVE else xp.log(value / (1 - value)) if role == "event" else value


@dataclass
class Prior:
    """Independent normals. `moments` has each parameter's mean and SD, as [2], [2, leg] or [2, leg, covariate]."""

    legs: Sequence[str]
    covariates: Sequence[str]
    moments: dict[str, Floats]

    @classmethod
    def weak(cls, legs: Sequence[str], covariates: Sequence[str], bends: bool) -> Self:
        """Return the weak prior. It has bends only for a curve that `bends`, and coefficients only for covariates."""
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(_BY_LEG, (len(legs),))
        shapes["coefficient"] = len(legs), len(covariates)
        absent = ["bend"] * (not bends) + ["coefficient"] * (not covariates)
        moments = {name: np.zeros((2, *shapes.get(role_of(name), ()))) for name in WEAK if role_of(name) not in absent}
        prior = cls(legs, covariates, moments)
        prior.change({name: WEAK[name] for name in moments})
        return prior

    def match(self, draws: Mapping[str, Floats], legs: Sequence[str]) -> None:
        """Give the parameters the moments of a fit's `draws` [draw] or [draw, leg], for the `legs` that it has.

        Levels and coefficients stay as they are, since other races may be of quite another field.
        """
        for name, moments in self.moments.items():
            if name in draws and role_of(name) not in ("level", "shape", "coefficient"):
                with np.errstate(divide="ignore"):  # A fit in an earlier format has some SDs of zero.
                    free = unconstrain(role_of(name), draws[name])
                if np.isfinite(free).all():
                    sd = np.maximum(free.std(axis=0), _LEAST_LOG_SD * (role_of(name) in (*POSITIVE, "event")))
                    moments[(..., np.isin(self.legs, legs))[: free.ndim]] = free.mean(axis=0), sd

    def change(self, settings: Settings) -> dict[str, Any]:
        """Set priors by pairs, under a parameter's name, under `leg.name`, or in a mapping under a leg's name.

        A positive parameter's pair is its median and the SD of its log, and any other's is a mean and an SD. The
        coefficients of one covariate are set under `covariate.name` or `leg.covariate.name`.

        Returns:
            For each parameter that was named, a mask of its values that were set.
        """
        changed: dict[str, Any] = {}
        for key, pair in flattened(settings).items():
            label, _, name = key.rpartition(".")
            chosen, positive = self._labelled(label, name), role_of(name) in POSITIVE
            numbers = [isinstance(each, Real) and abs(float(each)) < 1e9 for each in pair] if np.iterable(pair) else []
            valid = isinstance(pair, Sequence | np.ndarray) and numbers == [True, True]
            if not valid or pair[1] < 1e-6 or (positive and pair[0] <= 0):
                need = "a positive median and the SD of its log" if positive else "a mean and a positive SD"
                raise InputError(f"The prior of {key} needs {need}; got {pair!r}.")
            self.moments[name][:, chosen] = [[np.log(pair[0]) if positive else pair[0]], [pair[1]]]
            changed[name] = changed.get(name, False) | chosen
        return changed

    def draw(self, name: str, random: np.random.Generator, count: int) -> Floats:
        """Return draws [draw, ...] of one parameter."""
        mean, sd = self.moments[name]
        return constrain(role_of(name), random.normal(mean, sd, (count, *np.shape(mean))))

    def _labelled(self, label: str, name: str) -> Any:
        """Return a mask of a parameter's values: all of them, or those of the leg or covariate in `label`."""
        if name in WEAK and name not in self.moments:
            reason = "The power curve has no bend" if name.endswith("_bend") else "The fit has no `covariates=...`"
            raise InputError(f"{reason}, so there is no {name} to give a prior.")
        require_choice("A prior's parameter", name, self.moments)
        shape = self.moments[name].shape[1:]
        if not label:
            return np.ones(shape, bool)
        if not shape:
            raise InputError(f"{name} is shared by all legs, so its prior takes no leg; got {label!r}.")
        labels = [{leg} for leg in self.legs]
        if len(shape) == 2:
            labels = [{leg, each, f"{leg}.{each}"} for leg in self.legs for each in self.covariates]
        require_choice(f"What stands before {name}", label, sorted(set().union(*labels)))
        return np.reshape([label in each for each in labels], shape)


def flattened(settings: Settings) -> dict[str, Any]:
    """Return settings with those in a mapping under a leg's name as `leg.name`."""
    if not isinstance(settings, Mapping):
        raise InputError(f"priors must map names to pairs, as in {{'sd_growth': (1.05, 0.02)}}; got {settings!r}.")
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            {f"{key}.{name}": pair for name, pair in value.items()} if isinstance(value, Mapping) else {str(key): value}
        )
    return flat
