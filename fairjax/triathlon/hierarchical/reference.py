"""The reference fits that ship in the package, one for each curve. `experiments/makers/reference.py` makes them."""

import json
from pathlib import Path

import numpy as np

from fairjax.errors import require_choice
from fairjax.inference import Variable
from fairjax.triathlon.core.scaling import CURVES
from fairjax.triathlon.hierarchical.result import HierarchicalFit

DEFAULT_CURVE = "power"


def path(curve: str) -> Path:
    """Where one is kept. It is a NumPy archive, which opens far sooner than netCDF."""
    return Path(__file__).with_name(f"reference_{curve}.npz")


def reference(curve: str = DEFAULT_CURVE) -> HierarchicalFit:
    """The population of real age-group triathlons, from sprint to triple iron. It holds no race and no athlete."""
    require_choice("curve", curve, CURVES)
    with np.load(path(curve)) as stored:
        arrays = dict(stored)
    spec = json.loads(arrays.pop("spec").item())
    variables = {
        name: Variable(
            ("chain", "draw", "leg", "knot")[: array.ndim], array if name == "diverging" else array.astype(float)
        )
        for name, array in arrays.items()
    }
    groups = {"sample_stats": {"diverging": variables.pop("diverging")}}
    groups["effects"] = {name: variables.pop(name) for name in list(variables) if name.endswith("_departure")}
    return HierarchicalFit({"posterior": variables, **groups}, {"leg": list(spec["legs"])}, spec)
