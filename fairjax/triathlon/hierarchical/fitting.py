"""From a tidy frame to a hierarchical fit."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.inference import Options, cache
from fairjax.inference.driver import Run
from fairjax.inference.groups import labelled
from fairjax.inference.plans import Plan, run_plan
from fairjax.inference.target import Target
from fairjax.reading.subsets import Subset
from fairjax.triathlon.core import hierarchy
from fairjax.triathlon.hierarchical import covariates, data, model, priors, record, settings
from fairjax.triathlon.hierarchical.cleaning import MANY_RACES, Cleaned
from fairjax.triathlon.hierarchical.reference import DEFAULT_CURVE
from fairjax.triathlon.hierarchical.reference import reference as shipped
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.thesis.data import has_curve, require_curve


class Changes(NamedTuple):
    """The user's changes to the model, as `triathlon.fit` takes them."""

    priors: Mapping[str, Any] | None = None
    covariates: Sequence[str] = ()
    constants: Mapping[str, float] | None = None


def fit_races(
    frame: pd.DataFrame,
    cleaned: Cleaned,
    curve: str | None,
    reference: HierarchicalFit | bool | None,
    options: Options,
    subset: Subset,
    screen: bool,
) -> HierarchicalFit:
    """Sample the model as it ships. The arguments are those of `plan`."""
    return run_plan(plan(frame, cleaned, curve, reference, subset, screen, Changes()), options)


def plan(
    frame: pd.DataFrame,
    cleaned: Cleaned,
    curve: str | Callable[..., Any] | None,
    reference: HierarchicalFit | bool | None,
    subset: Subset,
    screen: bool,
    changes: Changes,
) -> Plan[HierarchicalFit]:
    """Prepare a fit.

    Args:
        frame: The tidy results.
        cleaned: Their races, after cleaning with this `subset` and `screen`.
        curve: The name of a growth curve, or the user's own.
        reference: The fit to take as the prior, whether to take the shipped one, or None to take it if it is needed.
        subset, screen: They are recorded in the fit.
        changes: The user's changes to the model.
    """
    fields, legs = data.in_blocks(cleaned.fields), cleaned.legs
    km = np.array([field.km for field in fields])
    prior = _choose_prior(curve, reference, legs, km)
    growth = prior.axes.growth if prior else settings.growth(curve or DEFAULT_CURVE)
    own, constants = prior is not None and len(km) < MANY_RACES, settings.constants(changes.constants or {})
    values, centres, _ = covariates.of_races(frame, fields, changes.covariates)
    arrays = data.build(
        fields, legs, growth, _as_prior(prior, legs), own, changes.priors, values, constants, [*centres]
    )
    sampled = model.hierarchical_model(data.years_in_a_block(arrays.event), own)

    used = sum(len(field.rows) for field in fields)
    spec = {
        "study": "triathlon",
        "model": "hierarchical",
        "curve": growth.name,
        "legs": {leg: _describe_leg(leg, km[:, i], arrays.axes.pivot[i], prior) for i, leg in enumerate(legs)},
        "races": len(km),
        "reference": prior
        and f"{'a' if 'races' in prior.groups else 'the reference'} fit of {prior.spec['races']} races",
        "priors": {name: [*map(float, pair)] for name, pair in priors.flattened(changes.priors or {}).items()},
        "covariates": centres,
        "constants": dataclasses.asdict(constants),
        "source": PurePath(str(frame.attrs.get("source", ""))).name,
        "rows": {"read": len(frame), "used": used, "set_aside": cleaned.set_aside, "screened": bool(screen)}
        | ({"outliers": cleaned.outliers} if cleaned.outliers else {}),
        "races_set_aside": cleaned.races_set_aside,
        "subset": {name: [*map(str, np.atleast_1d(chosen))] for name, chosen in subset.items()},
        "cautions": cleaned.cautions,
        "versions": dict(cache.versions()),
    } | ({"curve_fingerprint": growth.fingerprint} if growth.fingerprint else {})
    coords = {"leg": legs, "race": [field.name for field in fields]} | ({"covariate": [*centres]} if centres else {})

    def finish(run: Run) -> HierarchicalFit:
        fitted = HierarchicalFit(
            record.label(run, arrays, fields),
            coords,
            spec | {"sampling": run.sampling | {"race_rhat": run.block_rhat}},
            run.statistics,
            lambda: (sampled, arrays._replace(rows=data.rows(fields))),
            labelled(run.draws.latent),
        )
        fitted.growth = growth
        return fitted

    return Plan(Target(sampled), arrays, finish)


def _choose_prior(
    curve: str | Callable[..., Any] | None, reference: HierarchicalFit | bool | None, legs: list[str], km: Any
) -> HierarchicalFit | None:
    """Return the fit to take as the prior, if any, for races of these distances [race, leg]."""
    if isinstance(reference, HierarchicalFit):
        if curve is not None and settings.growth(curve) != reference.growth:
            wanted = settings.growth(curve).name
            raise InputError(f"The fit given as the reference has a {reference.spec['curve']} curve, not {wanted}.")
        reference.require_converged()
        return reference
    if callable(curve) and reference:
        raise InputError(
            "No reference ships for a curve of your own. Give a fit with that curve, or `reference=False`."
        )
    if reference is False or callable(curve):
        for leg, distances in zip(legs, km.T, strict=True):
            require_curve(leg, np.unique(distances))
        return None
    needed = len(km) < MANY_RACES or not all(has_curve(np.unique(distances)) for distances in km.T)
    return shipped(curve or DEFAULT_CURVE) if reference or needed else None


def _as_prior(fit: HierarchicalFit | None, legs: list[str]) -> data.Reference | None:
    """Return a fit's draws for those of the legs that it knows."""
    if fit is None or not (known := [leg for leg in legs if fit.source_of(leg) is not None]):
        return None
    fit = fit.for_legs(known)
    return data.Reference(known, fit.axes.pivot, hierarchy.unconstrain(fit.population._asdict(), fit.constants))


def _describe_leg(leg: str, km: Any, pivot: float, prior: HierarchicalFit | None) -> dict[str, Any]:
    source = prior and prior.source_of(leg)
    seen = [*km.tolist(), *(prior.spec["legs"][source]["range_km"] if prior and source else [])]
    resizable = bool(source or has_curve(np.unique(km)))
    return {"pivot_km": float(pivot), "range_km": [min(seen), max(seen)], "resizable": resizable}
