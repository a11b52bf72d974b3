"""Fits saved in formats 1 and 2, in the terms of the present model. What they saved stays as it is.

They have no series, no departures and no growth of the same athletes, so they resize by their own curves. Their effects
are Student t, and those on the SD are what the coupling with the mean leaves over.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.triathlon.hierarchical import lengths
from fairjax.triathlon.hierarchical.priors import SIZES
from fairjax.triathlon.hierarchical.summaries import PARTS, link_scores

# The normal with the 90% interval of a t with 5 degrees of freedom.
_T_TO_NORMAL = 1.225


def is_needed(spec: Mapping[str, Any]) -> bool:
    """Return whether a fit with this specification is in an earlier format."""
    return "other_series" not in spec


def upgraded(old: Mapping[str, Floats], spec: Mapping[str, Any]) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Return the present model's draws [draw, ...] and specification, given an earlier fit's."""
    draws, zeros = dict(old), np.zeros(len(old["shape"]))
    for part in PARTS:
        field, scatter = (_T_TO_NORMAL * old[f"{part}_{role}"] for role in ("field", "scatter"))
        if part == "sd":
            field = np.hypot(field, old["coupling"].mean(axis=1) * draws["mean_series_field"])
            scatter = np.hypot(scatter, old["coupling"] * draws["mean_scatter"])
        # The field effect widens as a series' does now, so it becomes that of a series that every race has.
        roles = {"field": zeros, "scatter": scatter, "series_field": field, "series_scatter": zeros}
        roles |= {role: old.get(f"{part}_{role}", zeros) for role in ("short", "field_short")}
        roles["departure"] = np.zeros((*scatter.shape, lengths.KNOTS))
        draws |= {f"{part}_{role}": values for role, values in roles.items()}
    draws |= {f"{part}_growth": old[f"{part}_exponent"] for part in SIZES}
    draws["link_level"] = link_scores(old["shape"], old["link"])
    legs = {name: leg | {"usual_km": [leg["pivot_km"]]} for name, leg in spec["legs"].items()}
    return draws, {**spec, "legs": legs, "other_series": [1.0] * lengths.KNOTS, "constants": {}}
