"""From a table of results to a fit."""

import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from fairjax import results as reader
from fairjax.arrays import Floats
from fairjax.errors import ConvergenceWarning, InputError, require_choice
from fairjax.inference import Options, Variable, sample
from fairjax.inference.programs import default_device, versions
from fairjax.results import subsets
from fairjax.triathlon import inputs, published
from fairjax.triathlon.compression import compress, tally
from fairjax.triathlon.core import THESIS_PRIORS, Params, Priors
from fairjax.triathlon.core.centred import Problem, density_around, parameters
from fairjax.triathlon.races.cleaning import clean
from fairjax.triathlon.races.fitting import fit_races
from fairjax.triathlon.races.reference import DEFAULT_CURVE
from fairjax.triathlon.races.reference import reference as shipped
from fairjax.triathlon.races.result import HierarchicalFit
from fairjax.triathlon.result import TriathlonFit

MODELS = ("hierarchical", "thesis", "published")


def fit(
    results: pd.DataFrame | None = None,
    *,
    model: str | None = None,
    curve: str | None = None,
    reference: HierarchicalFit | bool | None = None,
    subset: subsets.Subset | None = None,
    priors: inputs.PriorSettings | None = None,
    screen: bool = True,
    seed: int = Options.seed,
    chains: int = Options.chains,
    draws: int | None = Options.draws,
    backend: str = Options.backend,
    precision: str = Options.precision,
    progress: bool = Options.progress,
) -> Any:
    """Fit how each leg's times spread as its distance grows.

    Args:
        results: A frame from `read_results`, or any with columns such as `swim_km` and `swim_s` for each leg.
            With none, the answer is the reference fit.
        model: `hierarchical`, the default, gives each race its own times. `thesis`, the default if `priors` are given,
            fits the model of Curtis (2004). `published` takes that thesis's own estimates, and no results.
        curve: How the hierarchical model grows with distance: `power` (the default), `shifted` or `thesis`.
        reference: Whether to take the reference fit as the prior, or another hierarchical fit to take. By default
            it is taken for fewer than 30 races, or too few distances.
        subset: The rows to fit, by the value or values of columns: `{"sex": "F", "age_group": ["30-34", "35-39"]}`.
        priors: Changes to the thesis's priors, as (mean, SD) in minutes and miles: `{"swim": {"alpha": (20, 10)}}`.
            A `core.Priors` replaces all of a leg's, and is needed for a leg other than swim, bike and run.
        screen: Whether to set aside impossible times. Non-finishers and rows with a missing leg always are.
        seed: The same seed, data and versions give the same draws.
        chains: Chains to run at once.
        draws: Draws for each chain. By default, as many as the convergence checks need.
        backend: `blackjax` or `numpyro`.
        precision: `float64` or `float32`.
        progress: Whether a long run shows a progress bar.

    Returns:
        A `TriathlonFit`, which for the default model is a `HierarchicalFit`.

    Warns:
        ConvergenceWarning: If the checks fail. Such a fit can be inspected, but gives no distances.
    """
    model = model or ("thesis" if priors else "hierarchical")
    require_choice("model", model, MODELS)
    if model != "hierarchical" and (curve or reference):
        raise InputError(f"The {model} model has no choice of curve, and takes no reference.")
    if model == "hierarchical" and priors:
        raise InputError("Priors can be set for the thesis model only.")
    options = Options(seed=seed, chains=chains, draws=draws, backend=backend, precision=precision, progress=progress)
    if model == "published":
        if results is not None or priors or subset:
            raise InputError("The published model is the thesis's own estimates, so it takes no results or priors.")
        return _published()
    if results is None and model == "hierarchical" and reference in (None, True):
        if subset:
            raise InputError("The reference fit is of all age-group athletes together. A subset needs results.")
        return shipped(curve or DEFAULT_CURVE)
    if not isinstance(results, pd.DataFrame):
        raise InputError(f"The {model} model needs a DataFrame, as from read_results; got {type(results).__name__}.")

    frame = reader.read_results(results)
    frame.attrs = dict(results.attrs)
    if model == "thesis":
        fitted = _thesis(frame, priors or {}, subset or {}, screen, options)
    else:
        fitted = fit_races(frame, clean(frame, subset or {}, screen), curve, reference, options, subset or {}, screen)
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted


def _thesis(
    frame: pd.DataFrame, priors: inputs.PriorSettings, subset: subsets.Subset, screen: bool, options: Options
) -> TriathlonFit:
    legs = reader.leg_names(frame)
    leg_priors = inputs.resolve_priors(legs, priors)
    keep, set_aside = reader.screen(frame, plausibility=screen, subset=subset)
    tallies = [
        tally(frame[f"{leg}_km"].to_numpy()[keep] / reader.KM_PER_MILE, frame[f"{leg}_s"].to_numpy()[keep] / 60)
        for leg in legs
    ]
    for leg, tallied in zip(legs, tallies, strict=True):
        inputs.require_curve(leg, pd.unique(tallied.distance) * reader.KM_PER_MILE)
    rules = list(map(compress, tallies))
    typical, starts = map(np.array, zip(*map(inputs.starting_points, rules, leg_priors), strict=True))
    problem = Problem(inputs.model_data(rules, leg_priors), typical)
    samples = sample(density_around, problem, starts, options, lambda x: parameters(x, typical[:, None, None]))

    groups = {
        "posterior": _posterior(samples.draws),
        "sample_stats": {
            "acceptance_rate": Variable(("chain", "draw", "leg"), np.moveaxis(samples.acceptance, 0, -1)),
            "diverging": Variable(("chain", "draw"), samples.diverging.max(axis=0)),
        },
        "observed_data": {
            f"{leg}_{name}": Variable((f"{leg}_result",), values)
            for leg, tallied in zip(legs, tallies, strict=True)
            for name, values in zip(("miles", "minutes", "count"), tallied, strict=True)
        },
    }
    spec = _spec("thesis", legs, leg_priors, [tallied.distance[[0, -1]] for tallied in tallies]) | {
        "source": PurePath(str(frame.attrs.get("source", ""))).name,
        "rows": {"read": len(frame), "used": int(keep.sum()), "set_aside": set_aside, "screened": bool(screen)},
        "compression_error": {leg: rule.error for leg, rule in zip(legs, rules, strict=True)},
        "sampling": dataclasses.asdict(options) | {"kernel": samples.kernel, "device": default_device().device_kind},
    }
    fitted = TriathlonFit(groups, {"leg": legs}, spec)
    fitted.diagnostics = samples.diagnostics
    return fitted


def _published() -> TriathlonFit:
    legs = list(published.MEANS)
    means = np.array(list(published.MEANS.values()))[:, :, None, None]
    spec = _spec("published", legs, list(THESIS_PRIORS.values()), list(published.RANGES.values()))
    return TriathlonFit({"posterior": _posterior(means)}, {"leg": legs}, spec)


def _posterior(draws: Floats) -> dict[str, Variable]:
    """Label draws [leg, parameter, chain, draw]."""
    by_parameter = zip(Params._fields, np.moveaxis(draws, 0, -1), strict=True)
    return {name: Variable(("chain", "draw", "leg"), values) for name, values in by_parameter}


def _spec(model: str, legs: Sequence[str], priors: Sequence[Priors], ranges: Sequence[Any]) -> dict[str, Any]:
    described = {
        leg: {
            "priors": {name: getattr(prior, name)._asdict() for name in Params._fields},
            "knots_mi": list(prior.knots),
            "range_mi": list(map(float, seen)),
        }
        for leg, prior, seen in zip(legs, priors, ranges, strict=True)
    }
    return {"study": "triathlon", "model": model, "legs": described, "versions": dict(versions())}
