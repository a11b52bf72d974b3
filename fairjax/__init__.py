"""Fair triathlons, shoe effects, projected finishes and handicaps from race results, with uncertainty, on JAX.

Importing this package starts nothing and changes no setting: its parts load when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairjax.errors import ConvergenceError, ConvergenceWarning, InputError

if TYPE_CHECKING:
    from fairjax import batch, datasets, devices, effects, gallery, handicap, inference, mixed, pacing, triathlon
    from fairjax.inference.model import Model
    from fairjax.inference.sampling import sample, sample_many
    from fairjax.loading import load
    from fairjax.reading import Hints, read_results

__version__ = "0.9.0"
__all__ = [
    "ConvergenceError",
    "ConvergenceWarning",
    "Hints",
    "InputError",
    "Model",
    "batch",
    "datasets",
    "devices",
    "effects",
    "gallery",
    "handicap",
    "inference",
    "load",
    "mixed",
    "pacing",
    "read_results",
    "sample",
    "sample_many",
    "triathlon",
]

_FUNCTIONS = {
    "Hints": "fairjax.reading",
    "Model": "fairjax.inference.model",
    "load": "fairjax.loading",
    "read_results": "fairjax.reading",
    "sample": "fairjax.inference.sampling",
    "sample_many": "fairjax.inference.sampling",
}


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(import_module(_FUNCTIONS[name]), name)
    if name in __all__:
        return import_module(f"fairjax.{name}")
    raise AttributeError(f"module 'fairjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
