"""From a tidy frame to a hierarchical fit."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from fairjax.errors import InputError, require_choice
from fairjax.inference import Options, compilation
from fairjax.reading.subsets import Subset
from fairjax.triathlon.core.scaling import CURVES
from fairjax.triathlon.hierarchical import estimation, problem
from fairjax.triathlon.hierarchical.cleaning import MANY_RACES, Cleaned
from fairjax.triathlon.hierarchical.reference import DEFAULT_CURVE
from fairjax.triathlon.hierarchical.reference import reference as shipped
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.thesis import inputs


def fit_races(
    frame: pd.DataFrame,
    cleaned: Cleaned,
    curve: str | None,
    reference: HierarchicalFit | bool | None,
    options: Options,
    subset: Subset,
    screen: bool,
) -> HierarchicalFit:
    """`reference` is the fit to take as the prior, whether to take the shipped one, or None to take it if needed."""
    cleaned = cleaned._replace(fields=problem.in_blocks(cleaned.fields))
    legs, km = cleaned.legs, np.array([field.km for field in cleaned.fields])
    if isinstance(reference, HierarchicalFit):
        if curve not in (None, reference.spec["curve"]):
            raise InputError(f"The fit given as the reference has a {reference.spec['curve']} curve, not {curve}.")
        reference.require_converged()
        curve = reference.spec["curve"]
    curve = curve or DEFAULT_CURVE
    require_choice("curve", curve, CURVES)
    identified = [inputs.has_curve(np.unique(distances)) for distances in km.T]
    if reference is False:
        for leg, distances in zip(legs, km.T, strict=True):
            inputs.require_curve(leg, np.unique(distances))
    if reference is None:
        reference = len(km) < MANY_RACES or not all(identified)
    prior = reference if isinstance(reference, HierarchicalFit) else shipped(curve) if reference else None

    own = prior is not None and len(km) < MANY_RACES
    arrays = problem.build(cleaned.fields, legs, curve, prior, own)
    described = {}
    for index, leg in enumerate(legs):
        source = prior and prior.source_of(leg)
        seen = [*km[:, index].tolist(), *(prior.spec["legs"][source]["range_km"] if prior and source else [])]
        described[leg] = {
            "pivot_km": float(arrays.axes.pivot[index]),
            "range_km": [min(seen), max(seen)],
            "resizable": bool(source or identified[index]),
        }
    with compilation.one_blas_thread():
        groups, sampling, diagnostics = estimation.estimate(cleaned, arrays, options, own)
    used = sum(len(field.rows) for field in cleaned.fields)
    spec = {"study": "triathlon", "model": "hierarchical", "curve": curve, "legs": described, "races": len(km)}
    spec |= {
        "reference": prior
        and f"{'a' if 'races' in prior.groups else 'the reference'} fit of {prior.spec['races']} races",
        "source": PurePath(str(frame.attrs.get("source", ""))).name,
        "rows": {"read": len(frame), "used": used, "set_aside": cleaned.set_aside, "screened": bool(screen)}
        | ({"outliers": cleaned.outliers} if cleaned.outliers else {}),
        "races_set_aside": cleaned.races_set_aside,
        "subset": {name: [*map(str, np.atleast_1d(values))] for name, values in subset.items()},
        "cautions": cleaned.cautions,
        "sampling": sampling,
        "versions": dict(compilation.versions()),
    }
    fitted = HierarchicalFit(groups, {"leg": legs, "race": [field.name for field in cleaned.fields]}, spec)
    fitted.diagnostics = diagnostics
    return fitted
