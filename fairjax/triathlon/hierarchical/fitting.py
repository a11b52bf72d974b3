"""From cleaned races to a hierarchical fit.

Many races are a population, which is sampled. A few take the reference's population as it is, and need no sampler.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference import cache
from fairjax.inference.plans import DirectPlan, Plan
from fairjax.inference.target import Target
from fairjax.reading.subsets import Subset
from fairjax.triathlon.core.scaling import Growth
from fairjax.triathlon.hierarchical import covariates, data, lengths, model, posterior, priors, same_athletes, settings
from fairjax.triathlon.hierarchical.cleaning import MANY_RACES, Cleaned
from fairjax.triathlon.hierarchical.reference import DEFAULT_CURVE
from fairjax.triathlon.hierarchical.reference import reference as shipped
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.hierarchical.summaries import Summaries, summarise
from fairjax.triathlon.thesis.data import has_curve, require_curve

_ENTRANTS_GROWTH = (
    "Too few athletes are named at two lengths, so the {} resized by the curves of who enters, which mix the effect of "
    "distance with that of the field."
)


class Changes(NamedTuple):
    """The user's changes to the model, as `triathlon.fit` takes them."""

    priors: Mapping[str, Any] | None = None
    covariates: str | Sequence[str] = ()
    constants: Mapping[str, float] | None = None


def plan(
    frame: pd.DataFrame,
    cleaned: Cleaned,
    curve: str | Callable[..., Any] | None,
    reference: HierarchicalFit | bool | None,
    subset: Subset,
    screen: bool,
    changes: Changes = Changes(),  # noqa: B008
) -> Plan[HierarchicalFit] | DirectPlan[HierarchicalFit]:
    """Prepare a fit.

    Args:
        frame: The tidy results.
        cleaned: Their races, after cleaning with this `subset` and `screen`.
        curve: The name of a growth curve, or the user's own.
        reference: The fit to take as the prior, whether to take the shipped one, or None to take it if it is needed.
        subset, screen: They are recorded in the fit.
        changes: The user's changes to the model.
    """
    fields, legs = cleaned.fields, cleaned.legs
    km, summaries = np.array([field.km for field in fields]), summarise([field.minutes for field in fields])
    given = _choose_reference(curve, reference, legs, km)
    growth = given.growth if given else settings.growth(curve or DEFAULT_CURVE)
    constants = settings.constants(changes.constants or {})
    values, centres, formula = covariates.of_races(frame, fields, changes.covariates)
    known, own = _for_known_legs(given, legs, km), given is not None and len(km) < MANY_RACES

    knots, usual = lengths.usual_courses(km)
    described = {leg: _describe_leg(leg, km[:, i], knots[:, i], usual[:, i], known) for i, leg in enumerate(legs)}
    pivot = np.array([each["pivot_km"] for each in described.values()], float)
    prior = _prior(summaries, km / pivot, legs, dict(zip(centres, np.ptp(values, axis=0), strict=True)), growth, known)
    changed = prior.change(changes.priors or {})

    measured = None if len(km) < MANY_RACES else same_athletes.measure(frame, fields)
    paired = known if given or reference is False else _for_known_legs(shipped(), legs, km)
    growths = posterior.Growths(measured, None if measured else paired, changed)
    for index, (leg, each) in enumerate(described.items()):
        each["paired_km"] = growths.range_km(index, leg, each["range_km"])
    unpaired = [leg for leg, each in described.items() if each["resizable"] and not each["paired_km"]]
    caution = _ENTRANTS_GROWTH.format(" and ".join(unpaired) + (" is" if len(unpaired) == 1 else " are"))

    used = sum(len(field.rows) for field in fields)
    spec = {
        "study": "triathlon",
        "model": "hierarchical",
        "curve": growth.name,
        "legs": described,
        "races": len(km),
        "pairs": growths.pairs,
        "reference": known
        and f"{'a' if 'races' in known.groups else 'the reference'} fit of {known.spec['races']:,} races",
        "priors": {name: [*map(float, pair)] for name, pair in priors.flattened(changes.priors or {}).items()},
        "covariates": centres,
        "formula": formula,
        "constants": dataclasses.asdict(constants),
        "source": PurePath(str(frame.attrs.get("source", ""))).name,
        "rows": {"read": len(frame), "used": used, "set_aside": cleaned.set_aside, "screened": bool(screen)}
        | ({"outliers": cleaned.outliers} if cleaned.outliers else {}),
        "races_set_aside": cleaned.races_set_aside,
        "subset": {name: [*map(str, np.atleast_1d(chosen))] for name, chosen in subset.items()},
        "cautions": cleaned.cautions + [caution] * bool(unpaired),
        "versions": dict(cache.versions()),
    } | ({"curve_fingerprint": growth.fingerprint} if growth.fingerprint else {})
    prepared = posterior.Prepared(fields, summaries, values, prior, growths, growth, own, spec)

    needs_curve = any(each["resizable"] and not (known and leg in known.legs) for leg, each in described.items())
    if own and not (centres or needs_curve or any(priors.role_of(name) != "growth" for name in changed)):
        return DirectPlan(functools.partial(posterior.from_reference, prepared, known))
    layout = data.lay_out(fields, knots, constants.unseen_events)
    arrays = data.build(summaries, layout, values, pivot, growth, prior)
    return Plan(Target(model.MODEL), arrays, functools.partial(posterior.from_run, prepared, layout, arrays))


def _choose_reference(
    curve: str | Callable[..., Any] | None, reference: HierarchicalFit | bool | None, legs: list[str], km: Floats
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


def _for_known_legs(fit: HierarchicalFit | None, legs: list[str], km: Floats) -> HierarchicalFit | None:
    """Return a fit for those of the legs that it knows and that have a distance, or None if there are none."""
    known = [leg for leg, distance in zip(legs, km[0], strict=True) if fit and fit.source_of(leg) and distance > 0]
    return fit.for_legs(known) if fit and known else None


def _describe_leg(leg: str, km: Floats, knots: Floats, usual: Floats, known: HierarchicalFit | None) -> dict[str, Any]:
    """Return a leg's specification, given its distance in each race, at each knot and on each usual course."""
    if np.isnan(km).any():
        return dict.fromkeys(("pivot_km", "range_km", "knots_km", "usual_km")) | {"resizable": False}
    source = known.spec["legs"].get(leg, {}) if known else {}
    seen = [*km.tolist(), *source.get("range_km", [])]
    return {
        "pivot_km": source.get("pivot_km", float(np.exp(np.log(km).mean()))),
        "range_km": [min(seen), max(seen)],
        "knots_km": knots.tolist(),
        "usual_km": usual.tolist(),
        "resizable": bool(source or has_curve(np.unique(km))),
    }


def _prior(
    summaries: Summaries,
    ratio: Floats,
    legs: list[str],
    ranges: Mapping[str, float],
    growth: Growth,
    known: HierarchicalFit | None,
) -> priors.Prior:
    """Return the prior before the user's changes. `ratio` [race, leg] is each distance over its leg's pivot."""
    prior = priors.Prior.weak(legs, list(ranges), growth.bends)
    for index, part in enumerate(priors.SIZES):
        prior.moments[f"{part}_level"][0] = np.mean(summaries.value[:, index] - np.nan_to_num(np.log(ratio)), axis=0)
        if ranges:  # A covariate's range, in any unit, moves a log by about the prior's SD.
            prior.moments[f"{part}_coefficient"][1] /= list(ranges.values())
    if known:
        prior.match(known.entrants.draws, known.legs)
    return prior
