"""The user's growth curve and constants, checked."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import jax
import numpy as np

from fairjax.errors import InputError, require_choice
from fairjax.inference import tracing
from fairjax.triathlon.core.hierarchy import Constants
from fairjax.triathlon.core.scaling import CURVES, Growth


def growth(curve: str | Callable[..., Any]) -> Growth:
    """Return a named curve, or the user's function `h(ratio, bend)` once it is seen to be zero at 1 and rising."""
    if not callable(curve):
        require_choice("curve", curve, CURVES)
        return CURVES[curve]
    try:
        inspect.signature(curve).bind(1.0, 0.0)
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
        if name == "freedom" and value not in range(1, 1001):
            raise InputError(f"freedom must be a whole number from 1 to 1,000; got {value!r}.")
        if name != "freedom" and not (isinstance(value, Real) and 0 < float(value) < 1):
            raise InputError(f"{name} must lie between 0 and 1; got {value!r}.")
    return Constants(**{name: int(value) if name == "freedom" else float(value) for name, value in settings.items()})  # type: ignore[arg-type]
