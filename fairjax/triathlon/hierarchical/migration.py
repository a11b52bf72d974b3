"""Fits saved in formats 1 and 2, in the terms of the present model. What they saved stays as it is.

They have no series, no departures and no growth of the same athletes, so they resize by their own curves. Their effects
are Student t, and those on the SD are what the coupling with the mean leaves over.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.triathlon.core.hierarchy import widening
from fairjax.triathlon.hierarchical import lengths
from fairjax.triathlon.hierarchical.priors import SIZES
from fairjax.triathlon.hierarchical.summaries import PARTS, link_scores

# The normal with the 90% interval of a t with 5 degrees of freedom.
_T_TO_NORMAL = 1.225


def is_needed(spec: Mapping[str, Any]) -> bool:
    """Return whether a fit with this specification is in an earlier format."""
    return "other_series" not in spec


def upgraded(
    old: Mapping[str, Floats], spec: Mapping[str, Any], km: Floats | None
) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Return the present model's draws [draw, ...] and specification, given an earlier fit's and its races' `km`."""
    draws, zeros = dict(old), np.zeros(len(old["shape"]))
    stretch, minutes = 2.0 ** np.arange(-2, lengths.KNOTS - 2), np.exp(old["mean_level"].mean(axis=0)).sum()
    for part in PARTS:
        short, field_short = (old.get(f"{part}_{role}", zeros) for role in ("short", "field_short"))
        # The field effect had a widening of its own. It keeps its size at the pivot.
        field = _T_TO_NORMAL * old[f"{part}_field"] * widening(field_short, minutes) / widening(short, minutes)
        scatter = _T_TO_NORMAL * old[f"{part}_scatter"]
        if part == "sd":
            field = np.hypot(field, old["coupling"].mean(axis=1) * draws["mean_field"])
            scatter = np.hypot(scatter, old["coupling"] * draws["mean_scatter"])
        roles = {"field": field, "scatter": scatter, "short": short, "field_short": field_short}
        roles |= {
            "series_field": zeros,
            "series_scatter": zeros,
            "departure": np.zeros((*scatter.shape, lengths.KNOTS)),
        }
        draws |= {f"{part}_{role}": values for role, values in roles.items()}
    draws |= {f"{part}_growth": old[f"{part}_exponent"] for part in SIZES}
    draws["link_level"] = link_scores(old["shape"], old["link"])

    knots = np.outer(stretch, [leg["pivot_km"] for leg in spec["legs"].values()])
    usual = knots if km is None else lengths.usual_courses(km)[1]
    legs = {
        name: leg | {"knots_km": knots[:, index].tolist(), "usual_km": usual[:, index].tolist()}
        for index, (name, leg) in enumerate(spec["legs"].items())
    }
    at_knots = {"other_series": [0.0] * lengths.KNOTS, "knot_minutes": (minutes * stretch).tolist()}
    return draws, {**spec, **at_knots, "legs": legs, "constants": {}}
