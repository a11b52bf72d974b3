"""From a table of results to a fit."""

import warnings
from typing import Any

import pandas as pd

from fairjax import reading as reader
from fairjax.errors import ConvergenceWarning, InputError, require_choice
from fairjax.inference import Options
from fairjax.reading import subsets
from fairjax.triathlon.hierarchical.cleaning import clean
from fairjax.triathlon.hierarchical.fitting import fit_races
from fairjax.triathlon.hierarchical.reference import DEFAULT_CURVE
from fairjax.triathlon.hierarchical.reference import reference as shipped
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.thesis import fitting, inputs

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
    chains: int | None = None,
    draws: int | None = Options.draws,
    backend: str = Options.backend,
    precision: str | None = None,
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
        chains: Chains to run at once. By default 16 on a CPU, and 256 on an accelerator.
        draws: Draws for each chain. By default, as many as the convergence checks need.
        backend: `blackjax` or `numpyro`.
        precision: `float64` or `float32`. By default the first, except on a TPU.
        progress: Whether a long run shows a progress bar.

    Returns:
        A `TriathlonFit`, which for the default model is a `HierarchicalFit`.

    Warns:
        ConvergenceWarning: If the checks fail. Such a fit can be inspected, but gives no distances.
    """
    model = choose_model(model, curve, reference, priors)
    options = Options.given(
        seed=seed, chains=chains, draws=draws, backend=backend, precision=precision, progress=progress
    )
    if model == "published":
        if results is not None or priors or subset:
            raise InputError("The published model is the thesis's own estimates, so it takes no results or priors.")
        return fitting.as_published()
    if results is None and model == "hierarchical" and reference in (None, True):
        if subset:
            raise InputError("The reference fit is of all age-group athletes together. A subset needs results.")
        return shipped(curve or DEFAULT_CURVE)
    if not isinstance(results, pd.DataFrame):
        raise InputError(f"The {model} model needs a DataFrame, as from read_results; got {type(results).__name__}.")

    frame = reader.read_results(results)
    frame.attrs = dict(results.attrs)
    if model == "thesis":
        fitted = fitting.fit_one(fitting.prepare(fitting.usable(frame, subset or {}, screen), priors or {}), options)
    else:
        fitted = fit_races(frame, clean(frame, subset or {}, screen), curve, reference, options, subset or {}, screen)
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted


def choose_model(model: str | None, curve: str | None, reference: object, priors: object) -> str:
    """The model that these settings ask for, if they go together."""
    model = model or ("thesis" if priors else "hierarchical")
    require_choice("model", model, MODELS)
    if model != "hierarchical" and (curve or reference):
        raise InputError(f"The {model} model has no choice of curve, and takes no reference.")
    if model == "hierarchical" and priors:
        raise InputError("Priors can be set for the thesis model only.")
    return model
