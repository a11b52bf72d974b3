"""The user's growth curve and constants, checked."""

import dataclasses
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import jax
import numpy as np

from fairjax.errors import InputError, require_choice
from fairjax.inference import tracing
from fairjax.inference.arguments import signature_of
from fairjax.triathlon.core.scaling import CURVES, Growth


@dataclasses.dataclass(frozen=True)
class Constants:
    """The numbers in the model that are assumed, and not estimated.

    Attributes:
        freedom: The degrees of freedom of the Student t towards which each race's own figures are drawn.
        unseen_events: At each length, series that are not in the data count as this many events.
        mean_drift, sd_drift: Outside the distances that it rests on, the log of an exponent is uncertain by this much:
            for each leg alone, and as much again for all together.
        longer_excess: Above the lengths that the same athletes raced, their growth's excess over 1 is multiplied by a
            normal with mean 1 and this SD. Below those lengths it is multiplied by a uniform between 0 and 1.
        least_tiredness, most_tiredness: The share of that excess that comes from the time elapsed, and not from the
            leg's own length, is uniform between these.
    """

    freedom: float = 5
    unseen_events: float = 10
    mean_drift: float = 0.05
    sd_drift: float = 0.1
    longer_excess: float = 0.35
    least_tiredness: float = 0
    most_tiredness: float = 1


def growth(curve: str | Callable[..., Any]) -> Growth:
    """Return a named curve, or the user's function `h(ratio, bend)` once it is seen to be zero at 1 and rising."""
    if not callable(curve):
        require_choice("curve", curve, CURVES)
        return CURVES[curve]
    try:
        signature_of(curve).bind(1.0, 0.0)
    except (TypeError, ValueError):
        raise InputError(
            "A curve takes two arguments, as h(ratio, bend), even if it does not use the second."
        ) from None
    ratios = np.array([0.25, 0.5, 1, 2, 4], np.float32)
    values = np.asarray(curve(ratios, np.zeros_like(ratios)))
    if values.shape != ratios.shape or abs(values[2]) > 1e-5 or not (np.diff(values) > 0).all():
        raise InputError(
            "A curve h(ratio, bend) must be 0 at the ratio 1, and rise with it when bend is 0. "
            f"At the ratios {ratios.tolist()} this one gives {np.round(values, 3).tolist()}."
        )
    try:
        with jax.enable_x64(True):
            fingerprint = tracing.trace(curve, ratios.astype(float), ratios.astype(float)).fingerprint
    except jax.errors.JAXTypeError as error:
        raise InputError("JAX cannot trace the curve. Write it with jax.numpy, and jnp.where for a branch.") from error
    return Growth(getattr(curve, "__name__", "custom"), curve, fingerprint=fingerprint)


def constants(settings: Mapping[str, Any]) -> Constants:
    """Return the model's constants, with some changed."""
    if not isinstance(settings, Mapping):
        raise InputError(f"constants must map names to numbers, as in {{'freedom': 8}}; got {settings!r}.")
    for name, value in settings.items():
        require_choice("A constant", name, [field.name for field in dataclasses.fields(Constants)])
        least, most = {"freedom": (1, 1000), "unseen_events": (0, 10_000)}.get(name, (0, 1))
        if not (isinstance(value, Real) and least <= float(value) <= most):
            raise InputError(f"{name} must lie between {least} and {most:,}; got {value!r}.")
    return Constants(**{name: float(value) for name, value in settings.items()})
